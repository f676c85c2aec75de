#include "patience.hpp"

#include <sys/ioctl.h>
#include <termios.h>

#include <mayfly/this_routine.hpp>

namespace mayfly::hook {
namespace {

constexpr Clock::duration longest_pause = std::chrono::milliseconds(10);

}  // namespace

TerminalMode TerminalMode::of(int fd) noexcept {
    termios mode{};
    if (tcgetattr(fd, &mode) != 0 || (mode.c_lflag & ICANON) != 0) return {};
    // A pseudoterminal's master reports the other end's settings, and does not obey them.
    if (unsigned number = 0; ioctl(fd, TIOCGPTN, &number) == 0) return {};
    return {.least = mode.c_cc[VMIN], .silence = std::chrono::duration<int, std::deci>(mode.c_cc[VTIME])};
}

void Backoff::sleep(Deadline limit) {
    sleep_until(std::min(limit.time(), Deadline::after(pause_).time()));
    pause_ = std::min(2 * pause_, longest_pause);
}

bool Patience::blocks() {
    if (!blocks_) {
        const auto lock = is_socket_ ? std::unique_lock<std::mutex>() : lock_flags();
        blocks_ = is_blocking(fd_);
    }
    return *blocks_;
}

Deadline Patience::own_timeout() const noexcept {
    // With a VMIN, VTIME counts only from the first byte.
    if (!is_socket_) return mode_.least == 0 ? Deadline::after(mode_.silence) : Deadline::never();
    const bool reads = readiness_ == Readiness::readable;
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
    // After a timeout there is one more attempt, as in the kernel, in case the loop was late.
    if (in_signal_handler()) {
        block(*deadline_);
    } else {
        park(*deadline_);
    }
    return true;
}

void Patience::park(Deadline deadline) {
    fd_.hold();
    const int number = fd_;
    // Some things claim to be ready and are not: a Unix socket whose peer has a full backlog, a device that
    // epoll cannot watch. A socket is given the benefit of the doubt once, which saves a system call.
    // A terminal with no VTIME errs the other way, and claims nothing short of a whole VMIN.
    if ((wants_few_ && mode_.silence.count() == 0) ||
        ((fruitless_++ != 0 || !is_socket_) && is_ready(number, readiness_))) {
        backoff_.sleep(deadline);
        return;
    }
    Wait wait("a blocking libc call");
    const DescriptorClause clause(wait, number, readiness_);
    wait.park(deadline);
    if (clause.closed() && fd_ == number) throw std::system_error(EBADF, std::generic_category());
}

void Patience::block(Deadline deadline) const noexcept {
    pollfd query{.fd = fd_, .events = static_cast<short>(readiness_), .revents = 0};
    const timespec left = time_left(std::min(deadline.time(), Deadline::after(longest_pause).time()));
    libc::ppoll(&query, 1, &left, nullptr);
}

void Patience::progressed() noexcept {
    fruitless_ = 0;
    if (!is_socket_) {
        wants_few_ = mode_.least > 1;
        if (mode_.silence.count() != 0) deadline_ = Deadline::after(mode_.silence);
        return;
    }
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

}  // namespace mayfly::hook
