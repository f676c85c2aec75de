// The guard, and libc's names. They share a file so that a program that uses the first always gets the
// second.

#include <mayfly/hook.hpp>

#include <unistd.h>

#include <functional>

#include <fmt/core.h>

#include "calls.hpp"
#include "timespec.hpp"

namespace mayfly {
namespace {

/// A hooked function that the program's calls would not reach, or null. Only inside a guard.
const char* find_bypass() {
    if (const char* name = hook::libc::first_bypassed()) return name;
    // A sanitizer or another library may stand in front. Only a call shows whether it passes calls on to
    // here.
    const unsigned before = hook::calls_served;
    pollfd nothing{.fd = -1, .events = 0, .revents = 0};
    reinterpret_cast<int (*)(pollfd*, nfds_t, int)>(hook::libc::as_linked("poll"))(&nothing, 1, 0);
    return hook::calls_served == before ? "poll" : nullptr;
}

}  // namespace

Cooperative::Cooperative() : routine_(&detail::running()) {
    unsigned& guards = ++detail::Extras::of(*routine_).cooperative_guards;
    static const char* const bypassed = find_bypass();
    if (bypassed != nullptr) {
        --guards;
        throw UsageError(
            fmt::format("mayfly: the libc hooks are not in effect: calls of {}() bypass them. Link "
                        "mayfly-hook into the executable "
                        "itself (pkg-config --libs mayfly-hook), and do not hide its symbols with "
                        "--exclude-libs or a version script",
                        bypassed));
    }
    hook::note_signal_mask();
}

Cooperative::~Cooperative() {
    // After a fork or the thread's exit, the routine is nobody's.
    if (routine_ == detail::here.running && routine_->extras != nullptr &&
        routine_->extras->cooperative_guards != 0)
        --routine_->extras->cooperative_guards;
}

namespace hook {
namespace {

/// Out of line, so that a call outside a guard is a test and a jump.
template <class Value, auto call, class First, class... Rest>
[[gnu::noinline]] Value cooperate(First first, Rest... rest) {
    const Result result = serve([&] {
        std::conditional_t<std::invocable<decltype(call), First, Rest...>, First, Target> subject(first);
        return call(subject, rest...);
    });
    if (result >= 0) return static_cast<Value>(result);
    errno = static_cast<int>(-result);
    return -1;
}

template <auto call, class Value, class... Arguments>
[[gnu::always_inline]] inline Value route(libc::Function<Value(Arguments...)> real,
                                          std::type_identity_t<Arguments>... arguments) {
    return cooperating() ? cooperate<Value, call>(arguments...) : real(arguments...);
}

Result recv(Target& fd, void* buffer, size_t size, int flags) {
    return hook::recvfrom(fd, buffer, size, flags, nullptr, nullptr);
}
Result send(Target& fd, const void* data, size_t size, int flags) {
    return hook::sendto(fd, data, size, flags, nullptr, 0);
}
Result accept(Target& fd, sockaddr* peer, socklen_t* size) { return hook::accept4(fd, peer, size, 0); }
Result nanosleep(const timespec* time, timespec* left) {
    return hook::clock_nanosleep(CLOCK_MONOTONIC, 0, time, left);
}

Result usleep(useconds_t microseconds) {
    const timespec time = detail::to_timespec(std::chrono::microseconds(microseconds));
    return hook::nanosleep(&time, nullptr);
}

}  // namespace
}  // namespace hook
}  // namespace mayfly

namespace hook = mayfly::hook;
namespace libc = hook::libc;
using hook::route;

// NOLINTBEGIN(*-inconsistent-declaration-parameter-name, *-reserved-identifier, *-identifier-naming): libc's
// names
#pragma GCC visibility push(default)
extern "C" {

ssize_t read(int fd, void* buffer, size_t size) { return route<hook::read>(libc::read, fd, buffer, size); }
ssize_t readv(int fd, const iovec* pieces, int count) {
    return route<hook::readv>(libc::readv, fd, pieces, count);
}
ssize_t recv(int fd, void* buffer, size_t size, int flags) {
    return route<hook::recv>(libc::recv, fd, buffer, size, flags);
}
ssize_t recvfrom(int fd, void* buffer, size_t size, int flags, sockaddr* from, socklen_t* from_size) {
    return route<hook::recvfrom>(libc::recvfrom, fd, buffer, size, flags, from, from_size);
}
ssize_t recvmsg(int fd, msghdr* message, int flags) {
    return route<hook::recvmsg>(libc::recvmsg, fd, message, flags);
}
int recvmmsg(int fd, mmsghdr* messages, unsigned count, int flags, timespec* timeout) {
    return route<hook::recvmmsg>(libc::recvmmsg, fd, messages, count, flags, timeout);
}

ssize_t write(int fd, const void* data, size_t size) {
    return route<hook::write>(libc::write, fd, data, size);
}
ssize_t writev(int fd, const iovec* pieces, int count) {
    return route<hook::writev>(libc::writev, fd, pieces, count);
}
ssize_t send(int fd, const void* data, size_t size, int flags) {
    return route<hook::send>(libc::send, fd, data, size, flags);
}
ssize_t sendto(int fd, const void* data, size_t size, int flags, const sockaddr* to, socklen_t to_size) {
    return route<hook::sendto>(libc::sendto, fd, data, size, flags, to, to_size);
}
ssize_t sendmsg(int fd, const msghdr* message, int flags) {
    return route<hook::sendmsg>(libc::sendmsg, fd, message, flags);
}
int sendmmsg(int fd, mmsghdr* messages, unsigned count, int flags) {
    return route<hook::sendmmsg>(libc::sendmmsg, fd, messages, count, flags);
}

int connect(int fd, const sockaddr* address, socklen_t size) {
    return route<hook::connect>(libc::connect, fd, address, size);
}
int accept(int fd, sockaddr* peer, socklen_t* size) {
    return route<hook::accept>(libc::accept, fd, peer, size);
}
int accept4(int fd, sockaddr* peer, socklen_t* size, int flags) {
    return route<hook::accept4>(libc::accept4, fd, peer, size, flags);
}

int poll(pollfd* queries, nfds_t count, int milliseconds) {
    return route<hook::poll>(libc::poll, queries, count, milliseconds);
}
int ppoll(pollfd* queries, nfds_t count, const timespec* timeout, const sigset_t* mask) {
    return route<hook::ppoll>(libc::ppoll, queries, count, timeout, mask);
}
int select(int count, fd_set* readable, fd_set* writable, fd_set* urgent, timeval* timeout) {
    return route<hook::select>(libc::select, count, readable, writable, urgent, timeout);
}
int pselect(int count, fd_set* readable, fd_set* writable, fd_set* urgent, const timespec* timeout,
            const sigset_t* mask) {
    return route<hook::pselect>(libc::pselect, count, readable, writable, urgent, timeout, mask);
}

int usleep(useconds_t microseconds) { return route<hook::usleep>(libc::usleep, microseconds); }
int nanosleep(const timespec* time, timespec* left) {
    return route<hook::nanosleep>(libc::nanosleep, time, left);
}

// These never wait. They are only noted, inside a guard or not.

int close(int fd) {
    hook::Target::rescue(fd);
    return libc::close(fd);
}
int dup2(int from, int to) noexcept {
    hook::Target::rescue(to);
    return libc::dup2(from, to);
}
int dup3(int from, int to, int flags) noexcept {
    hook::Target::rescue(to);
    return libc::dup3(from, to, flags);
}
int setsockopt(int fd, int level, int name, const void* value, socklen_t size) noexcept {
    if (level == SOL_SOCKET && name == SO_RCVLOWAT) hook::note_low_water_mark();
    return libc::setsockopt(fd, level, name, value, size);
}

// These three report failure in ways of their own.

unsigned sleep(unsigned seconds) {
    if (!hook::cooperating()) return libc::sleep(seconds);
    timespec time{.tv_sec = seconds, .tv_nsec = 0};
    if (hook::cooperate<int, hook::nanosleep>(&time, &time) == 0) return 0;
    // Rounded down, as libc does, so that a loop that sleeps for the rest comes to an end.
    return static_cast<unsigned>(time.tv_sec);
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
    if (!hook::cooperating()) return libc::clock_nanosleep(clock, flags, time, left);
    return static_cast<int>(-hook::serve([&] { return hook::clock_nanosleep(clock, flags, time, left); }));
}

int getaddrinfo(const char* node, const char* service, const addrinfo* hints, addrinfo** found) {
    if (!hook::cooperating()) return libc::getaddrinfo(node, service, hints, found);
    int status = EAI_SYSTEM;
    hook::cooperate<int, hook::getaddrinfo>(node, service, hints, found, std::ref(status));
    return status;
}

// What _FORTIFY_SOURCE calls instead. Those of libc would go on to the system call by a private way.

[[noreturn]] void __chk_fail();

ssize_t __read_chk(int fd, void* buffer, size_t size, size_t room) {
    if (size > room) __chk_fail();
    return read(fd, buffer, size);
}
ssize_t __recv_chk(int fd, void* buffer, size_t size, size_t room, int flags) {
    if (size > room) __chk_fail();
    return recv(fd, buffer, size, flags);
}
ssize_t __recvfrom_chk(int fd, void* buffer, size_t size, size_t room, int flags, sockaddr* from,
                       socklen_t* from_size) {
    if (size > room) __chk_fail();
    return recvfrom(fd, buffer, size, flags, from, from_size);
}
int __poll_chk(pollfd* queries, nfds_t count, int milliseconds, size_t room) {
    if (count > room / sizeof(pollfd)) __chk_fail();
    return poll(queries, count, milliseconds);
}
int __ppoll_chk(pollfd* queries, nfds_t count, const timespec* timeout, const sigset_t* mask, size_t room) {
    if (count > room / sizeof(pollfd)) __chk_fail();
    return ppoll(queries, count, timeout, mask);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(*-inconsistent-declaration-parameter-name, *-reserved-identifier, *-identifier-naming)
