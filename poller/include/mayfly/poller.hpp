#pragma once

#include <cstdint>
#include <memory>

#include <mayfly/clock.hpp>
#include <mayfly/descriptor.hpp>

struct epoll_event;  // NOLINT(*-identifier-naming): the kernel's

namespace mayfly {

/// An epoll set with an alarm (a timerfd) and a bell (an eventfd). It knows nothing of routines: `poll`
/// blocks the thread. `EventLoop` owns one for each thread. Nothing here waits as a routine would.
class Poller {
public:
    /// Names a descriptor in `Listener::ready`. The two highest values are the poller's own.
    using Token = std::uint64_t;

    /// What `poll` reports to.
    class Listener {
    public:
        /// `events` are epoll's.
        virtual void ready(Token token, std::uint32_t events) noexcept = 0;

    protected:
        ~Listener() = default;
    };

    /// Throws `std::system_error` if descriptors have run out.
    Poller();
    Poller(const Poller&) = delete;
    Poller& operator=(const Poller&) = delete;
    ~Poller();

    /// Readable whenever `poll` has something to report.
    [[nodiscard]] int fd() const noexcept { return epoll_.get(); }

    /// `epoll_ctl`. Returns 0 or its `errno`.
    [[nodiscard]] int control(int operation, int fd, std::uint32_t events, Token token) noexcept;

    /// Makes `poll` return at `time`, exactly; `time_point::max()` for never.
    void set_alarm(Clock::time_point time) noexcept;
    /// The time of an alarm that has yet to be reported, or `time_point::max()`.
    [[nodiscard]] Clock::time_point alarm() const noexcept { return alarm_time_; }

    /// Makes `poll` return, and go on returning until `silence`. Any thread may call it.
    void ring() const noexcept;
    void silence() const noexcept;

    /// Reports ready descriptors; with `block`, sleeps until there is something, or a signal. True if the
    /// bell is ringing.
    bool poll(bool block, Listener* listener) noexcept;

private:
    Descriptor epoll_;
    Descriptor alarm_;
    Descriptor bell_;
    Clock::time_point alarm_time_ = Clock::time_point::max();
    // NOLINTNEXTLINE(*-avoid-c-arrays): off the routine's stack, and untouched until it is used
    std::unique_ptr<epoll_event[]> events_;
};

}  // namespace mayfly
