#include "call.hpp"

#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include <mayfly/cancel.hpp>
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

/// When a read from a terminal gives up, if nothing comes.
Deadline terminal_timeout(int fd) noexcept {
    termios mode{};
    if (tcgetattr(fd, &mode) != 0 || (mode.c_lflag & ICANON) != 0 || mode.c_cc[VMIN] != 0)
        return Deadline::never();
    // A pseudoterminal's master reports the other end's settings, and does not obey them.
    if (unsigned number = 0; ioctl(fd, TIOCGPTN, &number) == 0) return Deadline::never();
    return Deadline::after(std::chrono::duration<int, std::deci>(mode.c_cc[VTIME]));
}

}  // namespace

constinit thread_local unsigned calls_served = 0;

void note_signal_mask() noexcept { usual_mask = signal_mask(); }

void begin_call(int fd) {
    if (!this_routine::cancelled() && !has_kept_the_thread()) return;
    // A handler runs with its own signal blocked.
    if ((signal_mask() & ~usual_mask) == 0 && (fd == no_descriptor || could_block(fd))) checkpoint();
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
    [[maybe_unused]] static const int registered = pthread_atfork([] { flags_mutex.lock(); }, unlock, unlock);
    return std::unique_lock(flags_mutex);
}

void Backoff::sleep(Deadline limit) {
    constexpr Clock::duration longest = std::chrono::milliseconds(10);
    sleep_until(std::min(limit.time(), Deadline::after(pause_).time()));
    pause_ = std::min(2 * pause_, longest);
}

bool Patience::blocks() {
    if (!blocks_) {
        const auto lock = is_socket_ ? std::unique_lock<std::mutex>() : lock_flags();
        blocks_ = is_blocking(fd_);
    }
    return *blocks_;
}

Deadline Patience::own_timeout() const noexcept {
    const bool reads = readiness_ == Readiness::readable;
    if (!is_socket_) return reads ? terminal_timeout(fd_) : Deadline::never();
    timeval timeout{};
    socklen_t size = sizeof timeout;
    getsockopt(fd_, SOL_SOCKET, reads ? SO_RCVTIMEO : SO_SNDTIMEO, &timeout, &size);
    return timerisset(&timeout) ? Deadline::after(to_duration(timeout)) : Deadline::never();
}

bool Patience::wait() {
    if (!blocks()) return false;
    if (!deadline_) {
        deadline_ = own_timeout();
    } else if (*deadline_ != Deadline::never() && Clock::now() >= deadline_->time()) {
        return false;
    }
    // Some things claim to be ready and are not: a Unix socket whose peer has a full backlog, a device that
    // epoll cannot watch. A socket is given the benefit of the doubt once, which saves a system call.
    if ((fruitless_++ != 0 || !is_socket_) && is_ready(fd_, readiness_)) {
        backoff_.sleep(*deadline_);
        return true;
    }
    Wait wait("a blocking libc call");
    const DescriptorClause clause(wait, fd_, readiness_);
    // After a timeout there is one more attempt, as in the kernel, in case the loop was late.
    wait.park(*deadline_);
    if (clause.closed()) throw std::system_error(EBADF, std::generic_category());
    return true;
}

void Patience::progressed() noexcept {
    fruitless_ = 0;
    // A Unix socket's SO_SNDTIMEO limits each wait for room, where TCP's limits them all together.
    if (deadline_ && *deadline_ != Deadline::never() && readiness_ == Readiness::writable &&
        socket_option(fd_, SO_DOMAIN) == AF_UNIX)
        deadline_.reset();
}

bool Patience::would_take_error() const noexcept {
    pollfd query{.fd = fd_, .events = 0, .revents = 0};
    if (!is_socket_ || libc::poll(&query, 1, 0) <= 0 || (query.revents & POLLERR) == 0) return false;
    // Without a hang-up it is only a message in the error queue.
    if ((query.revents & POLLHUP) == 0) return false;
    int unread = 0;
    return readiness_ != Readiness::readable || (ioctl(fd_, FIONREAD, &unread) == 0 && unread == 0);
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
