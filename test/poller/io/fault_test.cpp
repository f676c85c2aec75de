// The system calls below take the place of libc's, so that tests can make them fail.

#undef _FORTIFY_SOURCE

#include <dlfcn.h>
#include <netdb.h>
#include <sys/epoll.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <deque>
#include <map>
#include <semaphore>
#include <vector>

#include "sockets.hpp"

using namespace mayfly;
using namespace support;

namespace {

struct Faults {
    std::map<std::string_view, std::deque<int>> errors;  // what each call's next tries fail with
    std::map<std::string_view, int> calls;
    bool erratic = false;  // every other call is interrupted, and transfers are short
};

Faults* faults = nullptr;

struct Injection : Faults, detail::Pinned {
    Injection() { faults = this; }
    ~Injection() { faults = nullptr; }
};

template <class Result, class... Arguments>
Result pass_on(const char* name, Arguments... arguments) {
    if (faults != nullptr) {
        const bool interrupt =
            ++faults->calls[name] % 2 == 1 && faults->erratic && name != std::string_view("epoll_ctl");
        if (auto& errors = faults->errors[name]; !errors.empty() || interrupt) {
            errno = interrupt ? EINTR : errors.front();
            if (!interrupt) errors.pop_front();
            return -1;
        }
    }
    return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

std::size_t shortened(std::size_t size) {
    return faults != nullptr && faults->erratic ? std::min<std::size_t>(size, 7) : size;
}

iovec shortened(const iovec* pieces) { return {pieces->iov_base, shortened(pieces->iov_len)}; }

std::binary_semaphore slow_answer(0);
std::binary_semaphore slow_lookup_began(0);
std::binary_semaphore answer_freed(0);
std::atomic<addrinfo*> late_answer;

}  // namespace

// NOLINTBEGIN(*-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" {

ssize_t recv(int fd, void* buffer, size_t size, int flags) {
    return pass_on<ssize_t>("recv", fd, buffer, size, flags);
}

ssize_t send(int fd, const void* data, size_t size, int flags) {
    return pass_on<ssize_t>("send", fd, data, shortened(size), flags);
}

ssize_t sendmsg(int fd, const msghdr* message, int flags) {
    iovec first = shortened(message->msg_iov);
    msghdr part = *message;
    part.msg_iov = &first;
    part.msg_iovlen = 1;
    return pass_on<ssize_t>("sendmsg", fd, &part, flags);
}

ssize_t pwritev64v2(int fd, const iovec* pieces, int /*count*/, off64_t offset, int flags) {
    const iovec first = shortened(pieces);
    return pass_on<ssize_t>("pwritev64v2", fd, &first, 1, offset, flags);
}

int accept4(int fd, sockaddr* peer, socklen_t* size, int flags) {
    return pass_on<int>("accept4", fd, peer, size, flags);
}
int connect(int fd, const sockaddr* peer, socklen_t size) { return pass_on<int>("connect", fd, peer, size); }

int epoll_wait(int fd, epoll_event* events, int count, int timeout) {
    return pass_on<int>("epoll_wait", fd, events, count, timeout);
}

int epoll_ctl(int epoll, int operation, int fd, epoll_event* event) noexcept {
    return pass_on<int>("epoll_ctl", epoll, operation, fd, event);
}

/// A name server that knows two names, and asks nobody.
int getaddrinfo(const char* host, const char* port, const addrinfo* hints, addrinfo** answer) {
    const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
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
    reinterpret_cast<decltype(&freeaddrinfo)>(dlsym(RTLD_NEXT, "freeaddrinfo"))(answer);
    if (late) answer_freed.release();
}
}
// NOLINTEND(*-inconsistent-declaration-parameter-name)

TEST_CASE("interrupted calls and short writes lose nothing") {
    Injection injection;
    injection.erratic = true;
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
    for (const char* call : {"recv", "send", "sendmsg", "pwritev64v2", "accept4", "connect", "epoll_wait"}) {
        INFO(call);
        CHECK(injection.calls[call] >= 2);
    }
}

TEST_CASE("a call that meets ENOMEM fails by name, and the next one works") {
    auto ends = connection();
    Injection injection;
    injection.errors = {
        {"recv", {ENOMEM}}, {"send", {ENOMEM}}, {"epoll_ctl", {ENOMEM, ENOMEM}}, {"connect", {ENOMEM}}};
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
    injection.errors["accept4"] = {ECONNABORTED, ENOMEM, EPROTO, ENOBUFS, ENFILE};
    CHECK(listener.accept().peer_address() == client.local_address());
    CHECK(injection.errors["accept4"].empty());
}

TEST_CASE("accept with no descriptors left does not spin, spares existing clients, and resumes") {
    auto listener = TcpListener::bind("127.0.0.1", 0);
    auto existing = connection();
    const auto client = TcpStream::connect(listener.local_address());
    auto idle = TcpListener::bind("127.0.0.1", 0);
    Injection injection;
    // Injected, since the sanitizers need descriptors of their own; the work queue's tests meet a real limit.
    injection.errors["accept4"].assign(1'000'000, EMFILE);

    auto nobody_comes = parked([&] { return idle.accept(); });
    CHECK(turns_in(20ms) <= 4);
    const auto start = Clock::now();
    auto accepting = parked([&] { return listener.accept(); });
    auto reader = parked([&] { return read_some(existing.server); });
    existing.client.write_all("served");
    CHECK(reader.join() == "served");
    sleep_for(100ms);
    CHECK(injection.calls["accept4"] <= 10 + ((Clock::now() - start) / 50ms));

    injection.errors.clear();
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
    CHECK(injection.calls["recv"] == 200);
    CHECK(injection.calls["send"] == 200);
    CHECK(injection.calls["epoll_ctl"] == 0);
}

TEST_CASE("connect tries each address of a name, and a failed lookup names the host") {
    const auto listener = TcpListener::bind("127.0.0.1", 0);
    const auto holder = TcpListener::bind("127.0.0.2", listener.port());
    REQUIRE(resolve("twice.test", 1) ==
            std::vector{Address::ip("127.0.0.2", 1), Address::ip("127.0.0.1", 1)});
    {
        Injection injection;
        injection.errors["connect"] = {ECONNREFUSED, ENETUNREACH, ECONNREFUSED};
        CHECK_THROWS_WITH(TcpStream::connect("twice.test", listener.port()),
                          contains(R"("twice.test" at 127.0.0.2:)") && contains("refused) or 127.0.0.1:"));
        CHECK(TcpStream::connect("twice.test", listener.port()).peer_address() == listener.local_address());
    }
    const auto error = error_of([] { return resolve("unknown\n.test", 1); });
    CHECK(error.code() == std::error_code(EAI_NONAME, lookup_category()));
    CHECK_THAT(error.what(), contains(R"(cannot look up "unknown\n.test")"));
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
