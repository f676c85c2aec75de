#pragma once

#include <fcntl.h>
#include <sys/time.h>

#include <cerrno>
#include <concepts>
#include <mutex>
#include <system_error>
#include <utility>

#include <mayfly/readiness.hpp>

#include "extras.hpp"
#include "libc.hpp"
#include "target.hpp"

#pragma GCC visibility push(hidden)

/// What all hooked calls share.
namespace mayfly::hook {

/// What the kernel would return: a count, or minus an error number.
using Result = ssize_t;

inline Result result_of(ssize_t returned) noexcept { return returned < 0 ? -errno : returned; }

/// Whether the caller is inside a guard. A signal handler that interrupts the idle loop is not.
[[gnu::always_inline]] inline bool cooperating() noexcept {
    const detail::Control* routine = detail::here.running;
    return routine != nullptr && routine->extras != nullptr && routine->extras->cooperative_guards != 0 &&
           routine->state == RoutineState::running;
}

/// Counts this thread's calls inside guards, which shows whether the hooks are reached.
extern constinit thread_local unsigned calls_served;

/// Runs `body`, and turns what a wait can throw into an error number: the caller may be C.
template <std::invocable Body>
Result contain(Body body) {
    try {
        return body();
    } catch (const Cancelled&) {
        return -ECANCELED;
    } catch (const std::system_error& error) {
        return -error.code().value();
    } catch (const std::bad_alloc&) {
        return -ENOMEM;
    } catch (const Deadlock&) {
        return -EDEADLK;
    }
}

/// `checkpoint` for a cancelled routine, whose calls no longer park: a client that retries them would keep
/// the thread.
void share_despite_cancel();

/// Runs a hooked call, during which libc is itself again, and leaves `errno` as it was.
template <std::invocable Body>
Result serve(Body body) {
    ++calls_served;
    const int saved = errno;
    unsigned& guards = detail::here.running->extras->cooperative_guards;
    const unsigned held = std::exchange(guards, 0);
    const Result result = contain(body);
    if (result == -ECANCELED) share_despite_cancel();
    guards = held;
    errno = saved;
    return result;
}

/// Notes the thread's signal mask, for `in_signal_handler`.
void note_signal_mask() noexcept;

/// Whether a signal handler has interrupted the routine, which may then be anywhere and must not switch.
/// It takes a system call.
[[nodiscard]] bool in_signal_handler() noexcept;

/// `checkpoint` for a call that is about to be tried. It does nothing if the real call could not have blocked
/// on `fd`, or in a signal handler, but spends system calls on finding that out only when it has something to
/// do.
void begin_call(Target* fd = nullptr);

/// Whether the descriptor's owner has left it blocking.
[[nodiscard]] bool is_blocking(int fd) noexcept;

/// A socket option that is an `int`, or -1.
[[nodiscard]] int socket_option(int fd, int name) noexcept;

/// Makes one call with `O_NONBLOCK` set, for calls that have no flag of their own.
template <std::invocable Call>
Result without_blocking(int fd, Call call) {
    const int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || (flags & O_NONBLOCK) != 0) return result_of(call());
    if (fcntl(fd, F_SETFL, flags | O_NONBLOCK) != 0) return -errno;
    const Result result = result_of(call());
    fcntl(fd, F_SETFL, flags);
    return result;
}

/// To be held around `without_blocking` and `is_blocking` on what threads may share, such as a listener, so
/// that none mistakes another's flag for the owner's.
[[nodiscard]] std::unique_lock<std::mutex> lock_flags();

/// Saturates.
[[nodiscard]] Clock::duration to_duration(const timespec& time) noexcept;
[[nodiscard]] Clock::duration to_duration(const timeval& time) noexcept;
[[nodiscard]] inline bool is_valid(const timespec& time) noexcept {
    return time.tv_sec >= 0 && time.tv_nsec >= 0 && time.tv_nsec < std::nano::den;
}
/// Zero once the deadline has passed.
[[nodiscard]] timespec time_left(Deadline deadline) noexcept;

}  // namespace mayfly::hook

#pragma GCC visibility pop
