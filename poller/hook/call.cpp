#include "call.hpp"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unwind.h>

#include <csignal>
#include <cstring>

#include <mayfly/cancel.hpp>
#include <mayfly/detail/fork_stamp.hpp>
#include <mayfly/this_routine.hpp>

#include "timespec.hpp"

namespace mayfly::hook {
namespace {

constinit thread_local std::uint64_t usual_mask = 0;
constinit thread_local std::chrono::steady_clock::time_point overdue_since;
constinit std::mutex flags_mutex;

std::uint64_t signal_mask() noexcept {
    sigset_t mask{};
    pthread_sigmask(SIG_SETMASK, nullptr, &mask);
    std::uint64_t bits = 0;
    std::memcpy(&bits, &mask, sizeof bits);
    return bits;
}

/// Counts a slice. Most routines park soon, and the loop gets its look then for nothing.
bool has_kept_the_thread() noexcept {
    constexpr auto leeway = std::chrono::microseconds(200);
    int& slices = detail::here.slices_left;
    if (slices > 1) return --slices, false;
    const auto now = std::chrono::steady_clock::now();
    const bool was_overdue = std::exchange(slices, 0) <= 0;
    if (was_overdue && now - overdue_since < leeway) return false;
    overdue_since = now;
    return was_overdue;
}

bool could_block(int fd) {
    struct stat status{};
    if (fstat(fd, &status) != 0 || S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)) return false;
    if (S_ISCHR(status.st_mode) && isatty(fd) != 1) return false;
    const auto lock = lock_flags();
    return is_blocking(fd);
}

}  // namespace

constinit thread_local unsigned calls_served = 0;

void note_signal_mask() noexcept { usual_mask = signal_mask(); }

bool in_signal_handler() noexcept {
    // A handler runs with its own signal blocked. A client may block one too, so the frames must settle it.
    if ((signal_mask() & ~usual_mask) == 0) return false;
    int interrupted = 0;
    _Unwind_Backtrace(
        [](_Unwind_Context* frame, void* found) {
            _Unwind_GetIPInfo(frame, static_cast<int*>(found));
            return *static_cast<int*>(found) != 0 ? _URC_NORMAL_STOP : _URC_NO_REASON;
        },
        &interrupted);
    return interrupted != 0;
}

void begin_call(Target* fd) {
    if (!this_routine::cancelled() && !has_kept_the_thread()) return;
    if (in_signal_handler()) return;
    if (fd != nullptr) {
        if (!could_block(*fd)) return;
        fd->hold();
    }
    checkpoint();
}

void share_despite_cancel() {
    const Shield shield;
    checkpoint();
}

bool is_blocking(int fd) noexcept {
    const int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && (flags & O_NONBLOCK) == 0;
}

int socket_option(int fd, int name) noexcept {
    int value = 0;
    socklen_t size = sizeof value;
    return getsockopt(fd, SOL_SOCKET, name, &value, &size) == 0 ? value : -1;
}

std::unique_lock<std::mutex> lock_flags() {
    constexpr auto unlock = [] { flags_mutex.unlock(); };
    [[maybe_unused]] static const bool registered =
        (detail::on_fork([] { flags_mutex.lock(); }, unlock, unlock), true);
    return std::unique_lock(flags_mutex);
}

Clock::duration to_duration(const timespec& time) noexcept {
    const Clock::time_point whole(detail::to_nanoseconds(std::chrono::seconds(time.tv_sec)));
    return detail::saturating_add(whole, Clock::duration(time.tv_nsec)).time_since_epoch();
}

Clock::duration to_duration(const timeval& time) noexcept {
    return to_duration(
        timespec{.tv_sec = time.tv_sec,
                 .tv_nsec = detail::to_nanoseconds(std::chrono::microseconds(time.tv_usec)).count()});
}

timespec time_left(Deadline deadline) noexcept {
    const auto now = Clock::now();
    return detail::to_timespec(std::max(deadline.time(), now) - now);
}

}  // namespace mayfly::hook
