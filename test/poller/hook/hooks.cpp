// Linked twice: against the static libraries and against the shared ones.

#include <dlfcn.h>
#include <netdb.h>
#include <poll.h>
#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <optional>

#include <mayfly/cancel.hpp>
#include <mayfly/readiness.hpp>
#include <mayfly/routine.hpp>
#include <mayfly/tcp.hpp>
#include <mayfly/this_routine.hpp>

#include "stage.hpp"
#include "support/actions.hpp"
#include "support/catch.hpp"
#include "support/forked.hpp"
#include "support/fresh_thread.hpp"
#include "support/process.hpp"

extern "C" sem_t* slow_lookup_gate();

using namespace mayfly;
using namespace hook_test;

namespace {

/// Whether another routine gets to run during `call`.
template <std::invocable Call>
bool parks(Call call) {
    bool ran = false;
    const auto other = spawn([&] { ran = true; });
    call();
    return ran;
}

bool sleeping_parks() {
    return parks([] { usleep(100); });
}

}  // namespace

TEST_CASE("a hooked call gives what the real one gives") {
    const bool hooked = GENERATE(false, true);
    for (const auto& table : {transfer_scenarios(), waiting_scenarios()}) {
        for (const Scenario& scenario : table) {
            INFO(scenario.name << (hooked ? ", hooked" : ", real"));
            Stage stage(hooked);
            std::optional<Cooperative> guard;
            if (hooked) guard.emplace();
            scenario.play(stage);
            guard.reset();
            CHECK(stage.record == scenario.record);
        }
    }
}

TEST_CASE("only the guard's own routine cooperates, and only while a guard lives") {
    CHECK_FALSE(sleeping_parks());
    {
        const Cooperative outer;
        {
            const Cooperative inner;
        }
        CHECK(sleeping_parks());
        CHECK(parks([] { std::this_thread::sleep_for(100us); }));
        CHECK_FALSE(spawn(sleeping_parks).join());
        bool resumed_parks = true;
        Routine([&] { resumed_parks = sleeping_parks(); }).resume();
        CHECK_FALSE(resumed_parks);
        bool thread_parks = true;
        std::thread([&] { thread_parks = sleeping_parks(); }).join();
        CHECK_FALSE(thread_parks);
        CHECK(support::status_of(support::fork_with([] { return !sleeping_parks(); })) == 0);
    }
    CHECK_FALSE(sleeping_parks());
}

TEST_CASE("a cancel fails each kind of call with ECANCELED, and the next wait throws") {
    auto [near, far] = unix_pair();
    auto [reader, writer] = pipe_pair();
    Bound listener(AF_UNIX);
    Bound idle;
    listen(listener.fd, 0);
    listen(idle.fd, 0);
    listener.connect(Fd(socket(AF_UNIX, SOCK_STREAM, 0)));
    while (send(near, "x", 1, MSG_DONTWAIT) == 1) continue;
    char byte = 0;
    pollfd query{.fd = near, .events = POLLIN, .revents = 0};
    const timespec hour{.tv_sec = 3600, .tv_nsec = 0};
    const std::vector<std::function<long()>> calls{
        [&] { return read(near, &byte, 1); },
        [&] { return read(reader, &byte, 1); },
        [&] { return write(near, &byte, 1); },
        [&] { return accept(idle.fd, nullptr, nullptr); },
        [&] { return listener.connect(Fd(socket(AF_UNIX, SOCK_STREAM, 0))); },
        [&] { return poll(&query, 1, -1); },
        [&] { return ::select(0, nullptr, nullptr, nullptr, nullptr); },
        [&] { return sleep(3600) > 3000 ? -1 : 0; },
        [&] { return errno = clock_nanosleep(CLOCK_MONOTONIC, 0, &hour, nullptr), -1; },
    };
    const auto limit = GENERATE(0ms, 2ms);
    for (const auto& call : calls) {
        Stage stage(true);
        const Cooperative guard;
        CHECK_THROWS_AS(with_timeout(limit, [&] { stage.note(call()), checkpoint(); }), TimedOut);
        CHECK(stage.record == "ECANCELED");
    }
}

TEST_CASE("a client that retries after a cancel still shares the thread") {
    Bound idle;
    listen(idle.fd, 0);
    const std::vector<std::function<void()>> calls{[] { usleep(1000); },
                                                   [&] { accept(idle.fd, nullptr, nullptr); }};
    const Cooperative guard;
    for (const auto& call : calls) {
        bool ran = false;
        const auto other = spawn([&] { sleep_for(1ms), ran = true; });
        with_timeout(0ms, [&] {
            for (int tries = 0; !ran && tries < 100'000; ++tries) call();
        });
        CHECK(ran);
    }
}

TEST_CASE("a cancel ends a loop that sleeps for the seconds left") {
    const Cooperative guard;
    unsigned left = 5;
    with_timeout(0ms, [&] {
        for (int tries = 0; left != 0 && tries < 5; ++tries) left = sleep(left);
    });
    CHECK(left == 0);
}

TEST_CASE("a Unix socket's send timeout starts again whenever the reader makes room") {
    auto [near, far] = unix_pair();
    set_option(near, SO_SNDBUF, 4096);
    set_option(near, SO_SNDTIMEO, timeval{.tv_sec = 0, .tv_usec = 20'000});
    std::string room(200'000, '\0');
    const auto reader = spawn([&] {
        for (;; sleep_for(2ms)) recv(far, room.data(), room.size(), MSG_DONTWAIT);
    });
    const std::string data(room.size(), 'x');
    const Cooperative guard;
    CHECK(write(near, data.data(), data.size()) == std::ssize(data));
}

TEST_CASE("a cancel loses no bytes, and spares calls that could not have blocked") {
    auto [near, far] = unix_pair();
    const Cooperative guard;
    Stage stage(true);
    put(far, "ab");
    auto reader = spawn([&] {
        const Cooperative own;
        stage.recv(near, 9, MSG_WAITALL);
        send(far, "cd", 2, MSG_DONTWAIT);
        stage.read(near);
        fcntl(near, F_SETFL, O_NONBLOCK);
        stage.read(near);
        stage.note(write(Fd(open("/dev/null", O_WRONLY)), "log", 3));
    });
    while (is_ready(near, Readiness::readable)) this_routine::yield();
    reader.cancel();
    reader.wait();
    CHECK(stage.record == "ab ECANCELED cd 3");
}

TEST_CASE("a signal handler's write goes through, even in a cancelled routine") {
    auto [reader, writer] = pipe_pair();
    static std::atomic<int> self_pipe;
    self_pipe = writer;
    std::signal(SIGUSR1, [](int) { put(self_pipe, "!"); });  // NOLINT(*-signal-handler): it only writes
    const Cooperative guard;
    with_timeout(0ms, [] { raise(SIGUSR1); });
    std::signal(SIGUSR1, SIG_DFL);
    CHECK(is_ready(reader, Readiness::readable));
}

TEST_CASE("a signal handler's calls block instead of switching from where the routine stood") {
    auto [near, far] = unix_pair();
    set_option(near, SO_RCVTIMEO, timeval{.tv_sec = 0, .tv_usec = 1000});
    static std::function<void()> in_handler;
    Stage stage(true);
    in_handler = [&] {
        timeval moment{.tv_sec = 0, .tv_usec = 100};
        stage.note(usleep(100));
        stage.note(poll(nullptr, 0, 1));
        stage.note(::select(0, nullptr, nullptr, nullptr, &moment));
        stage.read(near);
    };
    std::signal(SIGUSR1, [](int) { in_handler(); });  // NOLINT(*-signal-handler): it is raised right here
    const Cooperative guard;
    CHECK_FALSE(parks([] { raise(SIGUSR1); }));
    std::signal(SIGUSR1, SIG_DFL);
    CHECK(stage.record == "0 0 0 EAGAIN");
}

TEST_CASE("a client that blocks a signal is not taken for a handler") {
    auto [near, far] = unix_pair();
    const Cooperative guard;
    sigset_t sigpipe{};
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, nullptr);
    CHECK(sleeping_parks());
    CHECK(with_timeout(0ms, [&] { return write(near, "x", 1) < 0 ? errno : 0; }) == ECANCELED);
    pthread_sigmask(SIG_UNBLOCK, &sigpipe, nullptr);
}

TEST_CASE("a shutdown ends a parked call even if a close follows at once, on any thread") {
    const bool from_thread = GENERATE(false, true);
    const std::size_t descriptors = (support::settle(), support::count_descriptors());
    const auto outcome = [&](Fd fd, auto call) {
        Stage stage(true);
        auto caller = spawn([&, number = fd.get()] {
            const Cooperative guard;
            stage.note(call(number));
        });
        support::settle();
        const auto end = [&] { shutdown(fd, SHUT_RDWR), fd.close(); };
        from_thread ? support::on_fresh_thread(end) : end();
        caller.join();
        return stage.record;
    };
    {
        char byte = 0;
        std::array pairs{unix_pair(), unix_pair(), unix_pair()};
        CHECK(outcome(std::move(pairs[0].near), [&](int fd) { return read(fd, &byte, 1); }) == "0");
        while (send(pairs[1].near, "x", 1, MSG_DONTWAIT) == 1) continue;
        CHECK(outcome(std::move(pairs[1].near), [](int fd) { return send(fd, "x", 1, MSG_NOSIGNAL); }) ==
              "EPIPE");
        CHECK(outcome(std::move(pairs[2].near), [](int fd) {
                  pollfd query{.fd = fd, .events = POLLIN, .revents = 0};
                  return poll(&query, 1, -1);
              }) == "1");
        Bound listener;
        listen(listener.fd, 1);
        CHECK(outcome(std::move(listener.fd), [](int fd) { return accept(fd, nullptr, nullptr); }) ==
              "EINVAL");
    }
    CHECK(support::count_descriptors() == descriptors);
}

TEST_CASE("a parked call keeps its file when its number is reused, as a blocked one does") {
    auto [near, far] = unix_pair();
    auto [next_near, next_far] = unix_pair();
    const auto start_reading = [&](Stage& stage) {
        auto reader = spawn([&] {
            const Cooperative guard;
            stage.read(near);
        });
        support::settle();
        return reader;
    };
    Stage before(true);
    Stage after(true);
    auto first = start_reading(before);
    GENERATE(false, true) ? dup2(next_near, near) : dup3(next_near, near, 0);
    auto second = GENERATE(false, true) ? start_reading(after) : spawn([&] { after.read(near); });
    put(next_far, "new");
    second.join();
    put(far, "old");
    first.join();
    CHECK(before.record + after.record == "oldnew");
    after.recv(far, 1, MSG_DONTWAIT);
    CHECK(after.record == "new 0");
}

TEST_CASE("a call that can never go on keeps no file open") {
    auto [near, far] = unix_pair();
    const auto park_reader = [&] {
        auto reader = spawn([&] {
            const Cooperative guard;
            Stage(true).read(near);
        });
        support::settle();
        return reader;
    };
    const auto closes = [&] {
        const std::size_t descriptors = support::count_descriptors();
        near.close();
        return support::count_descriptors() == descriptors - 1;
    };
    SECTION("in a forked child") {
        const auto reader = park_reader();
        CHECK(support::status_of(support::fork_with(closes)) == 0);
    }
    SECTION("after its thread has ended") {
        const auto reader = support::on_fresh_thread(park_reader);
        CHECK(closes());
    }
}

TEST_CASE("calls that are always ready still share the thread, and can be timed out") {
    auto [near, far] = unix_pair();
    const Cooperative guard;
    char byte = 0;
    const auto spin = [&] {
        while (write(far, &byte, 1) == 1 && read(near, &byte, 1) == 1) continue;
    };
    CHECK(parks([&] { with_timeout(20ms, spin); }));
}

TEST_CASE("threads that accept from one listener never see each other's flag") {
    Bound listener;
    listen(listener.fd, 200);
    std::atomic<int> accepted = 0;
    const auto serve = [&] {
        const Cooperative guard;
        for (int i = 0; i < 100; ++i) accepted += close(accept(listener.fd, nullptr, nullptr)) == 0 ? 1 : 0;
    };
    {
        const std::array servers{std::jthread(serve), std::jthread(serve)};
        for (int i = 0; i < 200; ++i) listener.connect(Fd(socket(AF_INET, SOCK_STREAM, 0)));
    }
    CHECK(accepted == 200);
}

TEST_CASE("the library's own sockets work inside a guard") {
    const Cooperative guard;
    TcpListener listener = TcpListener::bind("127.0.0.1", 0);
    TcpStream client = TcpStream::connect("127.0.0.1", listener.port());
    TcpStream server = listener.accept();
    std::string text(2, ' ');
    CHECK_THROWS_AS(with_timeout(1ms, [&] { server.read_exact(text); }), TimedOut);
    client.write_all("hi");
    server.read_exact(text);
    CHECK(text == "hi");
}

TEST_CASE("a slow lookup lets others run, and a timeout abandons it") {
    const Cooperative guard;
    addrinfo* found = nullptr;
    CHECK(with_timeout(20ms, [&] {
              return getaddrinfo("slow.invalid", "1", nullptr, &found) == EAI_SYSTEM ? errno : 0;
          }) == ECANCELED);
    CHECK(found == nullptr);
    const auto opener = spawn([] { sem_post(slow_lookup_gate()), sem_post(slow_lookup_gate()); });
    REQUIRE(getaddrinfo("slow.invalid", "1", nullptr, &found) == 0);
    freeaddrinfo(found);
}

TEST_CASE("a fortified client that is loaded later is hooked, and still stopped from overflowing") {
    void* plugin = dlopen(FORTIFIED_CLIENT, RTLD_NOW | RTLD_LOCAL);
    REQUIRE(plugin != nullptr);
    auto* const wait_in =
        reinterpret_cast<long (*)(int call, int fd, std::size_t count)>(dlsym(plugin, "wait_in"));
    for (int call = 0; call < 5; ++call) {
        auto [near, far] = unix_pair();
        const Cooperative guard;
        Stage stage(true);
        stage.during([&] { stage.note(wait_in(call, near, 1)); }, [&] { put(far, "x"); });
        CHECK(stage.record == "1");
        CHECK(support::status_of(support::fork_with([&] {
                  std::signal(SIGABRT, [](int) { _exit(SIGABRT); });
                  close(STDERR_FILENO);
                  return wait_in(call, -1, 2) != 0;
              })) == SIGABRT);
    }
    dlclose(plugin);
}

TEST_CASE("a program whose calls would bypass the hooks is told how to link") {
    for (const char* program : {HIDDEN_HOOKS, INDIRECT_HOOKS}) {
        CHECK_THAT(support::run_program({program}).out,
                   contains("not in effect") && contains("Link mayfly-hook"));
    }
}

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define CLANG_SANITIZES_ADDRESSES
#endif
#endif

#if defined(__SANITIZE_ADDRESS__) || defined(CLANG_SANITIZES_ADDRESSES)
TEST_CASE("AddressSanitizer still sees a hooked read overflow its buffer") {
    const Ends ends = GENERATE(false, true) ? unix_pair() : pipe_pair();
    const bool hooked = GENERATE(false, true);
    put(ends.far, "too long");
    auto [report, error_stream] = pipe_pair();
    support::status_of(support::fork_with([&] {
        dup2(error_stream, STDERR_FILENO);
        std::optional<Cooperative> guard;
        if (hooked) guard.emplace();
        const volatile std::size_t size = 8;
        return read(ends.near, std::vector<char>(size / 2).data(), size) == 8;
    }));
    error_stream.close();
    std::string text(1000, '\0');
    CHECK(read(report, text.data(), text.size()) > 0);
    CHECK_THAT(text, contains("heap-buffer-overflow"));
}
#endif
