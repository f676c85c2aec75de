// What streams and sockets do about particular failures. test/poller/faults fails every call in turn.

#include <netdb.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <semaphore>
#include <vector>

#include "sockets.hpp"
#include "support/injector/injector.hpp"

using namespace mayfly;
using namespace support;

namespace {

struct Injection {
    /// If `erratic`, every other call that can be is interrupted, and writes are short.
    explicit Injection(bool erratic = false)
        : injector(
              [this, erratic](const Call& call) {
                  const bool odd = ++calls[call.name] % 2 == 1;
                  if (erratic && odd && std::ranges::count(call.errors, EINTR) != 0) return EINTR;
                  auto& next = errors[call.name];
                  if (next.empty()) return 0;
                  const int error = next.front();
                  next.pop_front();
                  return error;
              },
              erratic ? 7 : 0) {}

    void fail(std::string_view call, std::deque<int> next) {
        const Spared while_it_changes;
        errors[call] = std::move(next);
    }

    [[nodiscard]] int count(std::string_view call) const { return calls.contains(call) ? calls.at(call) : 0; }

    std::map<std::string_view, std::deque<int>> errors;  // what each call's next tries fail with
    std::map<std::string_view, int> calls;
    Injector injector;
};

std::binary_semaphore slow_answer(0);
std::binary_semaphore slow_lookup_began(0);
std::binary_semaphore answer_freed(0);
std::atomic<addrinfo*> late_answer;

}  // namespace

// NOLINTBEGIN(*-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" {

/// A name server that knows two names, and asks nobody.
int getaddrinfo(const char* host, const char* port, const addrinfo* hints, addrinfo** answer) {
    const auto real = original<getaddrinfo>();
    if (host == std::string_view("slow.test")) {
        slow_lookup_began.release();
        slow_answer.acquire();
        const int code = real("127.0.0.1", port, hints, answer);
        late_answer = *answer;
        return code;
    }
    if (host != std::string_view("twice.test")) return EAI_NONAME;
    real("127.0.0.2", port, hints, answer);
    return real("127.0.0.1", port, hints, &(*answer)->ai_next);
}

void freeaddrinfo(addrinfo* answer) noexcept {
    const bool late = late_answer.exchange(nullptr) == answer;
    original<freeaddrinfo>()(answer);
    if (late) answer_freed.release();
}
}
// NOLINTEND(*-inconsistent-declaration-parameter-name)

TEST_CASE("interrupted calls and short writes lose nothing") {
    const Injection injection(true);
    auto ends = connection();
    auto pipe = make_pipe();
    const std::string data = noise(3000);
    const std::array<std::string_view, 3> pieces{data, "-", data};
    const std::array<DescriptorStream*, 2> writers{&ends.client, &pipe.writer};
    auto from_socket = parked([&] { return read_to_end(ends.server); });
    auto from_pipe = parked([&] { return read_to_end(pipe.reader); });
    for (DescriptorStream* writer : writers) {
        writer->write_all(data);
        writer->write_all(pieces);
        writer->close();
    }
    CHECK((from_socket.join() == data + data + "-" + data));
    CHECK((from_pipe.join() == data + data + "-" + data));
    for (const char* call : {"recv", "send", "sendmsg", "pwritev2", "accept4", "connect", "epoll_wait"}) {
        INFO(call);
        CHECK(injection.count(call) >= 2);
    }
}

TEST_CASE("a call that meets ENOMEM fails by name, and the next one works") {
    auto ends = connection();
    Injection injection;
    for (const char* call : {"recv", "send", "connect"}) injection.fail(call, {ENOMEM});
    injection.fail("epoll_ctl", {ENOMEM, ENOMEM});
    const auto fails = [&](auto call, const std::string& words) {
        const auto error = error_of(call);
        CHECK(error.code() == std::errc::not_enough_memory);
        CHECK_THAT(error.what(), contains(words));
    };
    fails([&] { return read_some(ends.server); }, "cannot read from 127.0.0.1:");
    fails([&] { return read_some(ends.server); }, "cannot wait for 127.0.0.1:");
    fails([&] { wait_readable(ends.server.fd()); }, "cannot wait for descriptor");
    fails([&] { ends.client.write_all("lost"); }, "cannot write to 127.0.0.1:");
    fails([&] { return connection(); }, "cannot connect to 127.0.0.1:");

    auto reader = parked([&] { return read_some(ends.server); });
    ends.client.write_all("kept");
    CHECK(reader.join() == "kept");
    CHECK_THROWS_AS(Conditional_variable().wait(), Deadlock);
}

TEST_CASE("accept rides out clients that vanish and a kernel that is short of memory") {
    auto listener = TcpListener::bind("127.0.0.1", 0);
    const auto client = TcpStream::connect(listener.local_address());
    Injection injection;
    injection.fail("accept4", {ECONNABORTED, ENOMEM, EPROTO, ENOBUFS, ENFILE});
    CHECK(listener.accept().peer_address() == client.local_address());
    CHECK(injection.errors.at("accept4").empty());
}

TEST_CASE("accept with no descriptors left does not spin, spares existing clients, and resumes") {
    auto listener = TcpListener::bind("127.0.0.1", 0);
    auto existing = connection();
    const auto client = TcpStream::connect(listener.local_address());
    auto idle = TcpListener::bind("127.0.0.1", 0);
    Injection injection;
    // Injected, since the sanitizers need descriptors of their own; the work queue's tests meet a real limit.
    injection.fail("accept4", std::deque(10'000, EMFILE));

    auto nobody_comes = parked([&] { return idle.accept(); });
    CHECK(turns_in(20ms) <= 4);
    const auto start = Clock::now();
    auto accepting = parked([&] { return listener.accept(); });
    auto reader = parked([&] { return read_some(existing.server); });
    existing.client.write_all("served");
    CHECK(reader.join() == "served");
    sleep_for(100ms);
    CHECK(injection.count("accept4") <= 10 + ((Clock::now() - start) / 50ms));

    injection.fail("accept4", {});
    CHECK(accepting.join().peer_address() == client.local_address());
    idle.close();
    CHECK(error_of([&] { return nobody_comes.join(); }).code() == std::errc::bad_file_descriptor);
}

TEST_CASE("a request and its answer cost a server one read, one write and no epoll_ctl") {
    auto ends = connection();
    const auto server = parked([&] {
        while (true) ends.server.write_all(with_timeout(1h, [&] { return read_some(ends.server); }));
    });
    const auto exchange = [&] {
        ends.client.write_all("ping");
        REQUIRE(read_some(ends.client) == "ping");
    };
    for (int i = 0; i < 10; ++i) exchange();
    Injection injection;
    for (int i = 0; i < 100; ++i) exchange();
    // The client's calls are counted too.
    CHECK(injection.count("recv") == 200);
    CHECK(injection.count("send") == 200);
    CHECK(injection.count("epoll_ctl") == 0);
}

TEST_CASE("connect tries each address of a name, and a failed lookup names the host") {
    const auto listener = TcpListener::bind("127.0.0.1", 0);
    const auto holder = TcpListener::bind("127.0.0.2", listener.port());
    REQUIRE(resolve("twice.test", 1) ==
            std::vector{Address::ip("127.0.0.2", 1), Address::ip("127.0.0.1", 1)});
    {
        Injection injection;
        injection.fail("connect", {ECONNREFUSED, ENETUNREACH, ECONNREFUSED});
        CHECK_THROWS_WITH(TcpStream::connect("twice.test", listener.port()),
                          contains(R"("twice.test" at 127.0.0.2:)") && contains("refused) or 127.0.0.1:"));
        CHECK(TcpStream::connect("twice.test", listener.port()).peer_address() == listener.local_address());
    }
    const auto error = error_of([] { return resolve("unknown\n.test", 1); });
    CHECK(error.code() == std::error_code(EAI_NONAME, lookup_category()));
    CHECK_THAT(error.what(), contains(R"(cannot look up "unknown\n.test")"));
}

TEST_CASE("bind passes over an address of a name that this machine lacks, but not one that is taken") {
    Injection injection;
    injection.fail("bind", {EADDRNOTAVAIL});
    const auto second = TcpListener::bind("twice.test", 0);
    CHECK(second.local_address() == Address::ip("127.0.0.1", second.port()));
    const auto holder = TcpListener::bind(Address::ip("127.0.0.2", 0));
    CHECK(error_of([&] { return TcpListener::bind("twice.test", holder.port()); }).code() ==
          std::errc::address_in_use);
}

TEST_CASE("a slow lookup times out while others run, and its late answer harms nothing") {
    const auto listener = TcpListener::bind("127.0.0.1", 0);
    auto connecting = spawn([&] { return TcpStream::connect("slow.test", listener.port()); });
    while (!slow_lookup_began.try_acquire()) sleep_for(1ms);
    // The answer is held back until after the timeout, however slow the machine.
    CHECK_THROWS_AS(
        with_timeout(100ms,
                     [task = std::move(connecting)]() mutable { return Task(std::move(task)).join(); }),
        TimedOut);
    slow_answer.release();
    answer_freed.acquire();
    CHECK_FALSE(wait_readable_for(listener.fd(), 10ms));
}
