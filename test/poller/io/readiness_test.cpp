#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "sockets.hpp"
#include "support/fresh_thread.hpp"
#include "support/process.hpp"

using namespace mayfly;
using namespace support;

namespace {

/// Two ends that the library knows nothing of.
struct RawPair {
    RawPair() {
        std::array<int, 2> ends{};
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
        near = Descriptor(ends[0]);
        far = Descriptor(ends[1]);
    }
    void poke() const { REQUIRE(write(far.get(), "x", 1) == 1); }

    Descriptor near;
    Descriptor far;
};

void nothing() {}

/// Makes the loop register the stream, by a wait that times out.
void register_with_loop(DescriptorStream& stream) {
    REQUIRE_THROWS_AS(with_timeout(1ms, [&] { return read_some(stream); }), TimedOut);
}

}  // namespace

TEST_CASE("a borrowed descriptor wakes its waiters in order, and keeps its flags") {
    const RawPair pair;
    const int flags = fcntl(pair.near.get(), F_GETFL);
    CHECK_FALSE(wait_readable_for(pair.near.get(), 1ms));
    CHECK(wait_writable_for(pair.near.get(), 0ms));
    std::string order;
    TaskGroup waiters;
    for (const char name : {'a', 'b', 'c'}) {
        waiters.spawn([&, name] {
            wait_readable(pair.near.get());
            order += name;
        });
    }
    sleep_for(1ms);
    pair.poke();
    waiters.join();
    CHECK(order == "abc");
    CHECK(fcntl(pair.near.get(), F_GETFL) == flags);
    // Unread data is no reason to wake a loop in which nobody waits for it.
    CHECK(turns_in(20ms) <= 4);
}

TEST_CASE("a reader and a writer of one borrowed descriptor each get their own event") {
    const RawPair pair;
    std::array<char, 4096> block{};
    while (send(pair.near.get(), block.data(), block.size(), MSG_DONTWAIT) > 0) {
    }
    auto reader = parked([&] { wait_readable(pair.near.get()); });
    auto writer = parked([&] { wait_writable(pair.near.get()); });
    pair.poke();
    reader.join();
    CHECK(turns_in(10ms) <= 4);
    CHECK_FALSE(writer.done());
    while (recv(pair.far.get(), block.data(), block.size(), MSG_DONTWAIT) > 0) {
    }
    writer.join();
}

TEST_CASE("a borrowed number may name another file by the next wait") {
    const bool old_file_survives = GENERATE(false, true);
    const bool first_wait_fires = GENERATE(false, true);
    const RawPair old;
    const RawPair fresh;
    const int fd = old.near.get();
    const Descriptor duplicate(old_file_survives ? dup(fd) : -1);
    auto first = parked([&] { return wait_readable_for(fd, first_wait_fires ? 1h : 1ms); });
    if (first_wait_fires) old.poke();
    CHECK(first.join() == first_wait_fires);

    if (!first_wait_fires) old.poke();
    REQUIRE(dup2(fresh.near.get(), fd) == fd);
    auto second = parked([&] { wait_readable(fd); });
    sleep_for(5ms);
    CHECK_FALSE(second.done());
    fresh.poke();
    second.join();
}

TEST_CASE("a file that lost its number during a wait does not end the next wait on that number") {
    const RawPair old;
    const RawPair fresh;
    const int fd = old.near.get();
    // The duplicate keeps the old file in the epoll set, where its number can no longer reach it.
    const Descriptor duplicate(dup(fd));
    auto first = parked([&] { wait_readable(fd); });
    REQUIRE(dup2(fresh.near.get(), fd) == fd);
    first = {};

    auto second = parked([&] { wait_readable(fd); });
    old.poke();
    CHECK_FALSE(second.wait_for(5ms));
    fresh.poke();
    second.join();
}

TEST_CASE("a borrowed descriptor whose wait has timed out wakes nobody") {
    on_fresh_thread([] {
        const RawPair pair;
        CHECK_FALSE(wait_readable_for(pair.near.get(), 1ms));
        pollfd loop{.fd = EventLoop::current().fd(), .events = POLLIN, .revents = 0};
        EventLoop::current().dispatch();
        pair.poke();
        CHECK(poll(&loop, 1, 0) == 0);
    });
}

TEST_CASE("files are always ready, and bad descriptors are errors that name them") {
    const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
    wait_readable(fileno(file.get()));
    wait_writable(fileno(file.get()));
    CHECK(select(on_hangup(fileno(file.get()), nothing), on_timeout(1ms, nothing)) == 1);
    for (const int fd : {-1, 1'000'000'000}) {
        const auto error = error_of([&] { wait_readable(fd); });
        CHECK(error.code() == std::errc::bad_file_descriptor);
        CHECK_THAT(error.what(), contains("descriptor " + std::to_string(fd)));
    }
}

TEST_CASE("a descriptor wait keeps the loop alive only while it lasts") {
    const RawPair pair;
    std::jthread other([&] {
        std::this_thread::sleep_for(10ms);
        send(pair.far.get(), "x", 1, 0);
    });
    wait_readable(pair.near.get());
    auto [client, server] = connection();
    register_with_loop(server);
    CHECK_THROWS_AS(Conditional_variable().wait(), Deadlock);
}

TEST_CASE("a cancelled timer does not wake a loop that waits on a descriptor alone") {
    on_fresh_thread([] {
        const RawPair first;
        const RawPair second;
        Timer timer = call_after(30ms, nothing);
        const std::jthread other([&] {
            std::this_thread::sleep_for(5ms);
            send(first.far.get(), "x", 1, 0);
            std::this_thread::sleep_for(60ms);
            send(second.far.get(), "x", 1, 0);
        });
        wait_readable(first.near.get());
        timer.cancel();
        const auto before = Environment::current().counters().loop_sleeps;
        wait_readable(second.near.get());
        CHECK(Environment::current().counters().loop_sleeps <= before + 1);
    });
}

TEST_CASE("select tells data, room and a hang-up apart, on streams and on borrowed numbers") {
    auto ends = connection();
    const auto target = GENERATE(false, true) ? detail::WaitTarget(ends.server) : ends.server.fd();
    CHECK(select(on_readable(target, nothing), on_hangup(target, nothing), on_default(nothing)) == 2);
    CHECK(select(on_readable(target, nothing), on_writable(target, nothing)) == 1);

    std::vector<AnyCase> cases;
    cases.emplace_back(on_hangup(target, nothing));
    cases.emplace_back(on_readable(target, nothing));
    auto hangup = parked([&] { select(on_hangup(target, nothing)); });
    auto data = parked([&] { return select(cases); });
    ends.client.write_all("data");
    CHECK(data.join() == 1);
    CHECK(turns_in(10ms) <= 4);
    CHECK_FALSE(hangup.done());

    ends.client.shutdown_write();
    hangup.join();
    CHECK(read_to_end(ends.server) == "data");
}

TEST_CASE("a read that follows a ready select does not wait for the loop to hear of the data") {
    auto ends = UnixStream::pair();
    // Short reads tell the stream that it has been drained.
    for (int round = 0; round < 3; ++round) {
        auto reader = parked([&] { return read_some(ends.first); });
        ends.second.write_all("early");
        CHECK(reader.join() == "early");
    }
    ends.second.write_all("late");
    Routine reader([&] {
        select(on_readable(ends.first, nothing));
        CHECK(read_some(ends.first) == "late");
    });
    reader.resume();
    CHECK(reader.done());
}

TEST_CASE("closing a socket that has never waited fails those who borrowed its number") {
    auto ends = UnixStream::pair();
    auto borrower = parked([&] { return wait_readable_for(ends.first.fd(), 10s); });
    ends.first.close();
    CHECK(error_of([&] { return borrower.join(); }).code() == std::errc::bad_file_descriptor);
}

TEST_CASE("closing a socket fails its waiters, who get nothing from the socket that reuses its number") {
    const bool already_woken = GENERATE(false, true);
    auto old = std::make_optional(connection());
    auto fresh = connection();
    const int fd = old->server.fd();
    const std::string peer = old->server.peer_address().to_string();
    const auto replace = [&] {
        old.reset();
        REQUIRE(dup2(fresh.server.fd(), fd) == fd);
        fresh.server = TcpStream::adopt(Descriptor(fd));
        fresh.client.write_all("secret");
    };
    // First in the queue, so it runs when the others have been woken but have not run.
    auto closer = parked([&] {
        if (!already_woken) return;
        select(on_readable(old->server, nothing));
        replace();
    });
    auto reader = parked([&] { return read_some(old->server); });
    auto selector = parked([&] { select(on_readable(old->server, nothing)); });
    auto borrower = parked([&] { wait_readable(fd); });
    if (already_woken) {
        old->client.write_all("old");
    } else {
        replace();
    }

    const auto error = error_of([&] { return reader.join(); });
    CHECK(error.code() == std::errc::bad_file_descriptor);
    CHECK_THAT(error.what(), contains("cannot read from " + peer + ", which has been closed"));
    CHECK(error_of([&] { selector.join(); }).code() == std::errc::bad_file_descriptor);
    CHECK(error_of([&] { borrower.join(); }).code() == std::errc::bad_file_descriptor);
    closer.join();
    CHECK(read_some(fresh.server) == "secret");
}

TEST_CASE("a watched descriptor that is duplicated and then closed wakes nobody") {
    on_fresh_thread([] {
        auto [client, server] = connection();
        register_with_loop(server);
        const Descriptor duplicate(dup(server.fd()));
        server.close();
        // The loop's own descriptor is readable whenever epoll has anything to report.
        pollfd loop{.fd = EventLoop::current().fd(), .events = POLLIN, .revents = 0};
        EventLoop::current().dispatch();
        client.write_all("x");
        CHECK(poll(&loop, 1, 20) == 0);
        CHECK(wait_readable_for(duplicate.get(), 1min));
    });
}

TEST_CASE("readiness and a deadline in the same turn wake the reader once, and lose nothing") {
    auto ends = connection();
    int wakes = 0;
    auto reader = parked([&] {
        std::string got;
        try {
            got = with_timeout(2ms, [&] { return read_some(ends.server); });
        } catch (const TimedOut&) {  // NOLINT(*-empty-catch): either may come first
        }
        ++wakes;
        // A second wake-up would end this early.
        CHECK(Conditional_variable().wait_for(5ms) == std::cv_status::timeout);
        return got;
    });
    ends.client.write_all("bytes");
    ends.client.close();
    std::this_thread::sleep_for(5ms);
    const std::string first = reader.join();
    CHECK(wakes == 1);
    CHECK(first + read_to_end(ends.server) == "bytes");
}

TEST_CASE("a socket is served beside routines that hand off for ever, and one that is always ready shares") {
    auto ends = connection();
    auto zeros = PipeStream(Descriptor(open("/dev/zero", O_RDONLY | O_CLOEXEC)));
    auto reader = parked([&] { return read_some(ends.server); });
    Channel<int> channel;
    TaskGroup busy;
    busy.spawn([&] {
        while (true) channel.send(0);
    });
    busy.spawn([&] {
        while (channel.receive()) {
        }
    });
    busy.spawn([&] {
        while (!read_some(zeros).empty()) {
        }
    });
    sleep_for(2ms);
    ends.client.write_all("served");
    CHECK(reader.join() == "served");
}

TEST_CASE("a 10 ms timer and a socket are served within 1 ms and 64 slices of routines that hand off") {
    const RawPair pair;
    const auto due = Clock::now() + 10ms;
    auto poked = Clock::time_point::max() - 1s;
    auto sleeper = parked([&] { sleep_until(due); });
    auto reader = parked([&] { wait_readable(pair.near.get()); });
    // Lateness is counted in slices, which the machine's load does not change.
    int timer_late = 0;
    int socket_late = 0;
    Conditional_variable turn;
    const auto hand_off = [&] {
        for (;; turn.notify_one(), turn.wait()) {
            timer_late += static_cast<int>(!sleeper.done() && Clock::now() > due + 1ms);
            socket_late += static_cast<int>(!reader.done() && Clock::now() > poked + 1ms);
        }
    };
    const std::array busy{spawn(hand_off), spawn(hand_off)};
    sleeper.join();
    pair.poke();
    poked = Clock::now();
    reader.join();
    // A few more run because they were in the lane already.
    CHECK(timer_late <= 70);
    CHECK(socket_late <= 70);
}

TEST_CASE("a forked child that tears its objects down leaves the parent's readers alone") {
    auto ends = connection();
    const RawPair pair;
    auto reader = parked([&] { return read_some(ends.server); });
    auto borrower = parked([&] { wait_readable(pair.near.get()); });
    const pid_t child = fork();
    if (child == 0) {
        // It may also wait on what it inherited, in a loop of its own.
        const bool timed_out = select(on_readable(ends.server, nothing), on_timeout(1ms, nothing)) == 1;
        reader = {};
        borrower = {};
        ends = {};
        _exit(timed_out ? 0 : 1);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child);
    CHECK(status == 0);
    ends.client.write_all("still here");
    pair.poke();
    CHECK(reader.join() == "still here");
    borrower.join();
}

TEST_CASE("a stream moves between threads, and outlives the thread that last waited on it") {
    auto ends = connection();
    for (int round = 0; round < 3; ++round) {
        const auto exchange = [&] {
            auto reader = parked([&] { return read_some(ends.server); });
            ends.client.write_all("ping");
            CHECK(reader.join() == "ping");
        };
        exchange();
        on_fresh_thread(exchange);
    }
    auto reader = parked([&] { return read_some(ends.server); });
    CHECK_THROWS_AS(on_fresh_thread([&] { return read_some(ends.server); }), UsageError);
    ends.client.write_all("mine");
    CHECK(reader.join() == "mine");
    on_fresh_thread([&] { ends.server.close(); });
    CHECK(read_some(ends.client).empty());
}

TEST_CASE("a thousand environments that shut down with routines parked on everything leave nothing behind") {
    const std::string flood(1 << 17, 'x');
    const auto live_and_end = [&] {
        auto listener = TcpListener::bind("127.0.0.1", 0);
        auto udp = UdpSocket::bind("127.0.0.1", 0);
        auto sockets = UnixStream::pair();
        auto pipe = make_pipe();
        Channel<int> channel;
        Conditional_variable cond;
        Mutex mutex;
        const std::lock_guard held(mutex);
        const auto handle = EventLoop::current().handle();
        const auto timer = call_after(1h, nothing);
        parked([&] { return listener.accept(); }).detach();
        parked([&] { return udp.receive({}); }).detach();
        parked([&] { return BufferedReader(sockets.first).read_line(100); }).detach();
        parked([&] { wait_readable(sockets.second.fd()); }).detach();
        parked([&] { pipe.writer.write_all(flood); }).detach();
        parked([&] { select(on_hangup(pipe.reader, nothing), on_timeout(1h, nothing)); }).detach();
        parked([&] { return channel.receive(); }).detach();
        parked([&] { cond.wait(); }).detach();
        parked([&] { mutex.lock(); }).detach();
        parked([&] { sleep_for(1h); }).detach();
        const auto parked_count = Environment::current().routine_count();
        Environment::current().shutdown();
        return parked_count - Environment::current().routine_count();
    };
    for (int warm_up = 0; warm_up < 10; ++warm_up) on_fresh_thread(live_and_end);
    const auto descriptors = count_descriptors();
    const auto mappings = count_mappings();
    const auto heap = mallinfo2().uordblks;
    std::size_t unwound = 0;
    for (int round = 0; round < 1000; ++round) unwound += on_fresh_thread(live_and_end);
    // The slack is less than the smallest leak in every round would take.
    CHECK(mallinfo2().uordblks < heap + 8000);
    CHECK(count_mappings() < mappings + 200);
    CHECK(count_descriptors() == descriptors);
    CHECK(unwound == 10'000);
}
