#include <mayfly/poller.hpp>

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <system_error>

#include <fmt/format.h>

#include "report.hpp"
#include "timespec.hpp"

namespace mayfly {
namespace {

constexpr Poller::Token alarm_token = UINT64_MAX;
constexpr Poller::Token bell_token = UINT64_MAX - 1;
constexpr int batch = 512;

[[noreturn]] void cannot_start(int error, const char* call) {
    throw std::system_error(error, std::generic_category(),
                            fmt::format("mayfly: cannot start the event loop: {}", call));
}

Descriptor own(int fd, const char* call) {
    if (fd < 0) cannot_start(errno, call);
    return Descriptor(fd);
}

// Carrying on would spin or hang in silence.
[[noreturn]] void lost_descriptor(const char* call) {
    detail::abort_with(
        fmt::format("mayfly: {} failed: {}; did the program close the event loop's descriptors?", call,
                    std::generic_category().message(errno)));
}

}  // namespace

Poller::Poller()
    : epoll_(own(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      alarm_(own(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "timerfd_create")),
      bell_(own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")),
      events_(std::make_unique_for_overwrite<epoll_event[]>(batch)) {  // NOLINT(*-avoid-c-arrays)
    // Each expiry is an edge, so the alarm never has to be read.
    int error = control(EPOLL_CTL_ADD, alarm_.get(), EPOLLIN | EPOLLET, alarm_token);
    if (error == 0) error = control(EPOLL_CTL_ADD, bell_.get(), EPOLLIN, bell_token);
    if (error != 0) cannot_start(error, "epoll_ctl");
}

Poller::~Poller() = default;

int Poller::control(int operation, int fd, std::uint32_t events, Token token) noexcept {
    epoll_event event{.events = events, .data = {.u64 = token}};
    return epoll_ctl(epoll_.get(), operation, fd, &event) == 0 ? 0 : errno;
}

void Poller::set_alarm(Clock::time_point time) noexcept {
    if (time == alarm_time_) return;
    alarm_time_ = time;
    itimerspec setting{};
    if (time != Clock::time_point::max()) {
        // Zero would disarm it.
        setting.it_value = detail::to_timespec(std::max(time.time_since_epoch(), Clock::duration(1)));
    }
    if (timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &setting, nullptr) != 0)
        lost_descriptor("timerfd_settime");
}

void Poller::ring() const noexcept { eventfd_write(bell_.get(), 1); }

void Poller::silence() const noexcept {
    eventfd_t count = 0;
    eventfd_read(bell_.get(), &count);
}

bool Poller::poll(bool block, Listener* listener) noexcept {
    const int count = epoll_wait(epoll_.get(), events_.get(), batch, block ? -1 : 0);
    if (count < 0 && errno != EINTR) lost_descriptor("epoll_wait");
    bool ringing = false;
    for (const epoll_event& event : std::span(events_.get(), static_cast<std::size_t>(std::max(count, 0)))) {
        if (event.data.u64 == alarm_token) {
            alarm_time_ = Clock::time_point::max();
        } else if (event.data.u64 == bell_token) {
            ringing = true;
        } else if (listener != nullptr) {
            listener->ready(event.data.u64, event.events);
        }
    }
    return ringing;
}

}  // namespace mayfly
