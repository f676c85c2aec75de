#include <mayfly/offload.hpp>

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <numeric>

#include <mayfly/cancel.hpp>
#include <mayfly/environment.hpp>
#include <mayfly/event_loop.hpp>
#include <mayfly/file.hpp>
#include <mayfly/pipe.hpp>
#include <mayfly/scope.hpp>
#include <mayfly/task.hpp>
#include <mayfly/this_routine.hpp>

#include "support/catch.hpp"
#include "support/forked.hpp"
#include "support/fresh_thread.hpp"

using namespace mayfly;

namespace {

/// Holds workers until it is opened.
class Gate {
public:
    void pass() {
        ++arrived_;
        while (!open_) std::this_thread::sleep_for(100us);
    }
    void await_arrivals(int count) const {
        while (arrived_ < count) sleep_for(100us);
    }
    void open() { open_ = true; }
    [[nodiscard]] int arrived() const { return arrived_; }

private:
    std::atomic<int> arrived_ = 0;
    std::atomic<bool> open_ = false;
};

class Limit : detail::Pinned {
public:
    explicit Limit(std::size_t limit) { set_offload_limit(limit); }
    ~Limit() { set_offload_limit(previous_); }

private:
    std::size_t previous_ = offload_limit();
};

struct Folder : detail::Pinned {
    Folder() { std::filesystem::create_directory(path); }
    ~Folder() { std::filesystem::remove_all(path); }

    std::filesystem::path path =
        std::filesystem::temp_directory_path() / ("mayfly-files-" + std::to_string(getpid()));
};

std::ptrdiff_t count_threads() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

}  // namespace

TEST_CASE("offload gives back a value, a reference, nothing or an exception") {
    int local = 0;
    CHECK(offload([] { return std::this_thread::get_id(); }) != std::this_thread::get_id());
    CHECK(*offload([held = std::make_unique<int>(7)]() mutable { return std::move(held); }) == 7);
    CHECK(&offload([&]() -> int& { return local; }) == &local);
    offload([&] { local = 3; });
    CHECK(local == 3);
    CHECK(offload_abandonable([text = std::string("owned")] { return text; }) == "owned");
    CHECK_THROWS_WITH(offload([] { throw std::runtime_error("far away"); }), "far away");
    CHECK_THROWS_WITH(offload_abandonable([] { throw std::runtime_error("far away"); }), "far away");
    CHECK_THROWS_AS(offload(static_cast<void (*)()>(nullptr)), UsageError);
    CHECK_THROWS_AS(set_offload_limit(0), UsageError);
}

TEST_CASE("an offload keeps the loop alive, and other routines run meanwhile") {
    Gate gate;
    auto blocked = spawn([&] { offload([&] { gate.pass(), std::this_thread::sleep_for(20ms); }); });
    auto other = spawn([&] { gate.await_arrivals(1), gate.open(); });
    EventLoop::current().loop();
    CHECK(blocked.done());
}

TEST_CASE("an offload ends while the loop never has time to sleep") {
    auto task = spawn([] { return offload([] { return 1; }); });
    while (!task.done()) this_routine::yield();
    CHECK(task.join() == 1);
}

TEST_CASE("no more calls run at once than the limit, and raising it starts the rest") {
    const Limit limit(3);
    Gate gate;
    scope([&](Scope& calls) {
        for (int i = 0; i < 10; ++i) calls.spawn([&] { offload([&] { gate.pass(); }); });
        gate.await_arrivals(3);
        sleep_for(20ms);
        CHECK(gate.arrived() == 3);
        set_offload_limit(10);
        gate.await_arrivals(10);
        gate.open();
    });
}

TEST_CASE("queued calls start in order, and a cancelled one never does") {
    const Limit limit(1);
    Gate gate;
    std::vector<int> ran;
    auto blocker = spawn([&] { offload([&] { gate.pass(); }); });
    std::vector<Task<void>> queued;
    queued.reserve(4);
    for (int i = 0; i < 4; ++i) queued.push_back(spawn([&, i] { offload([&] { ran.push_back(i); }); }));
    this_routine::yield();
    queued[1].cancel();
    CHECK_THROWS_AS(queued[1].join(), TaskCancelled);
    CHECK_THROWS_AS(with_timeout(1ms, [&] { offload_abandonable([&] { ran.push_back(-1); }); }), TimedOut);
    gate.open();
    queued.back().join();
    CHECK(ran == std::vector{0, 2, 3});
}

TEST_CASE("a started call is told of a cancel and awaited, and its result is kept") {
    Gate gate;
    gate.open();
    const bool gives_up = GENERATE(false, true);
    int result = 0;
    auto task = spawn([&] {
        result = offload([&](const std::stop_token& stop) {
            while (!stop.stop_requested()) gate.pass();
            std::this_thread::sleep_for(5ms);
            return gives_up ? throw Cancelled() : 42;
        });
        this_routine::yield();
    });
    gate.await_arrivals(1);
    task.cancel();
    CHECK_THROWS_AS(task.join(), TaskCancelled);
    CHECK(result == (gives_up ? 0 : 42));
}

TEST_CASE("an abandoned call frees its routine and its loop at once, and is destroyed later") {
    Gate gate;
    auto owned = std::make_shared<int>(1);
    const std::weak_ptr<int> watched = owned;
    support::on_fresh_thread([&] {
        auto task = spawn(
            [&] { offload_abandonable([&gate, owned = std::move(owned)] { return gate.pass(), owned; }); });
        gate.await_arrivals(1);
        task.cancel();
        EventLoop::current().loop();
        CHECK_THROWS_AS(task.join(), TaskCancelled);
    });
    CHECK_FALSE(watched.expired());
    const Limit limit(1);
    gate.open();
    offload([] {});
    CHECK(watched.expired());
}

TEST_CASE("a call that races with a timeout has either run and been reported, or not run") {
    std::atomic<int> ran = 0;
    std::atomic<int> reported = 0;
    const auto race = [&] {
        for (int i = 0; i < 1000; ++i) {
            const auto limit = std::chrono::microseconds(i % 50);
            try {
                reported += with_timeout(limit, [&] { return offload([&] { return ++ran, 1; }); });
                with_timeout(limit, [] { offload_abandonable([] { return std::string(100, 'x'); }); });
            } catch (const TimedOut&) {
                continue;
            }
        }
    };
    std::thread rival(race);
    race();
    rival.join();
    CHECK(ran == reported);
}

TEST_CASE("a thread may end under its calls: a started one finishes and a queued one is dropped") {
    const Limit limit(1);
    Gate gate;
    std::atomic<int> finished = 0;
    support::on_fresh_thread([&] {
        for (int i = 0; i < 2; ++i) spawn([&] { offload([&] { gate.pass(), ++finished; }); }).detach();
        gate.await_arrivals(1);
    });
    gate.open();
    offload([] {});
    CHECK(finished == 1);
}

TEST_CASE("workers block signals, but not faults, and the caller's mask stays") {
    const auto blocked = [](int signal) {
        sigset_t mask;
        pthread_sigmask(SIG_SETMASK, nullptr, &mask);
        return sigismember(&mask, signal) == 1;
    };
    const bool before = blocked(SIGUSR1);
    CHECK(offload([&] { return blocked(SIGINT) && blocked(SIGUSR1) && !blocked(SIGSEGV); }));
    CHECK(blocked(SIGUSR1) == before);
}

TEST_CASE("a forked child starts its own worker when it needs one, and runs none of its parent's calls",
          "[fork]") {
    const Limit limit(1);
    Gate gate;
    std::atomic<int> ran = 0;
    auto blocker = spawn([&] { offload([&] { gate.pass(); }); });
    auto queued = spawn([&] { offload([&] { ++ran; }); });
    gate.await_arrivals(1);
    CHECK(support::status_of(support::fork_with([&] {
              sleep_for(1ms);
              const bool alone = count_threads() == 1;
              set_offload_limit(8);
              for (int i = 0; i < 100; i += 1) offload([] {});
              return alone && count_threads() == 2 && ran == 0;
          })) == 0);
    gate.open();
    queued.join();
    CHECK(ran == 1);
}

TEST_CASE("exit does not wait for a call that never ends", "[fork]") {
    CHECK(support::status_of(support::fork_with([]() -> bool {
              static Gate never_opened;
              static auto task = spawn([] { offload([] { never_opened.pass(); }); });
              never_opened.await_arrivals(1);
              std::exit(7);
          })) == 7);
}

TEST_CASE("whole files are written and read back, at every size") {
    const Folder folder;
    std::string data(GENERATE(0, 1, 4096, 9'000'001), '\0');
    std::iota(data.begin(), data.end(), '\0');
    write_file(folder.path / "f", "an older and longer content");
    write_file(folder.path / "f", data);
    CHECK((read_file(folder.path / "f", data.size()) == data));
    CHECK_THAT(read_file("/proc/self/status"), contains("Threads:"));
}

TEST_CASE("a File reads and writes in order, at offsets and at the end") {
    const Folder folder;
    std::string buffer(8, '.');
    File file(folder.path / "f", File::Mode::update);
    file.write_all("hello");
    file.write_at(1, "ipp");
    CHECK(file.write_some("s") == 1);
    file.sync();
    CHECK(file.read_at(2, buffer) == 4);
    CHECK(buffer == "ppos....");
    file.close();
    file.close();
    CHECK_THROWS_AS(file.size(), UsageError);

    file = File(folder.path / "f", File::Mode::append);
    file.write_all("!");
    CHECK_THROWS_AS(file.write_at(0, "?"), UsageError);
    CHECK(file.size() == 7);

    file = File(folder.path / "f");
    auto reader = spawn([&] { return file.read_some(buffer); });
    this_routine::yield();
    file.close();
    CHECK(reader.join() == 7);
    CHECK(buffer == "hippos!.");
}

TEST_CASE("a file reads the same whether the page cache has all of it, some or none") {
    const Folder folder;
    std::string data(200'001, '\0');
    for (std::size_t i = 0; i < data.size(); ++i) data[i] = static_cast<char>(i % 251);
    write_file(folder.path / "f", data);
    File file(folder.path / "f");
    file.sync();
    PipeStream stream(Descriptor(open((folder.path / "f").c_str(), O_RDONLY | O_CLOEXEC)));
    const off_t cached = GENERATE(0, 65536, 1 << 20);
    const auto read_cold = [&](auto read) {
        REQUIRE(posix_fadvise(stream.fd(), cached, 0, POSIX_FADV_DONTNEED) == 0);
        std::string got(data.size() + 1, '\0');
        std::size_t done = 0;
        while (const std::size_t count = read(done, std::span(got).subspan(done))) done += count;
        return got.substr(0, done);
    };
    CHECK((read_cold([&](auto done, auto room) { return done == 0 ? file.read_at(0, room) : 0; }) == data));
    CHECK((read_cold([&](auto /*done*/, auto room) { return file.read_some(room); }) == data));
    CHECK((read_cold([&](auto /*done*/, auto room) { return stream.read_some(room); }) == data));
    CHECK_THROWS_WITH(file.read_at(UINT64_MAX, data), contains("Invalid argument"));
}

TEST_CASE("a routine whose file is always in the page cache shares the thread, and can be timed out") {
    File file("/proc/self/exe");
    std::array<char, 4> magic{};
    const auto read_for_ever = [&] {
        while (file.read_at(0, magic) == magic.size()) {
        }
    };
    CHECK_THROWS_AS(with_timeout(2ms, read_for_ever), TimedOut);
    CHECK_THROWS_AS(with_timeout(0ms, [&] { return file.read_some(magic); }), TimedOut);
    CHECK(file.read_some(magic) == 4);
    CHECK(magic == std::array{'\x7f', 'E', 'L', 'F'});
}

TEST_CASE("a file's errors name the operation and the path") {
    const Folder folder;
    REQUIRE(mkfifo((folder.path / "fifo").c_str(), 0600) == 0);
    write_file(folder.path / "f", "12345");
    CHECK_THROWS_WITH(read_file(folder.path / "no\nne"),
                      contains("cannot open") && contains("no\\nne\": No such"));
    CHECK_THROWS_WITH(read_file(folder.path), contains("Is a directory"));
    CHECK_THROWS_WITH(read_file(folder.path / "fifo"), contains("use PipeStream"));
    CHECK_THROWS_WITH(read_file(folder.path / std::string("f\0g", 3)), contains("NUL"));
    CHECK_THROWS_WITH(read_file(folder.path / "f", 4), contains("over 4 bytes"));
    CHECK_THROWS_WITH(read_file("/dev/zero", 100'000), contains("over 100000 bytes"));
    CHECK_THROWS_WITH(write_file("/dev/full", "x"), contains("cannot write \"/dev/full\": No space"));
    CHECK_THROWS_WITH(File(folder.path / "f").write_all("x"), contains("cannot write"));
    CHECK_THROWS_AS(with_timeout(0ms, [&] { write_file(folder.path / "f", ""); }), TimedOut);
    CHECK(read_file(folder.path / "f") == "12345");
}
