#pragma once

#include <memory>
#include <utility>

#include <mayfly/clock.hpp>
#include <mayfly/detail/callback.hpp>

namespace mayfly {
namespace detail {

class Job;

struct DropJob {
    void operator()(Job* job) const noexcept;
};
using JobOwner = std::unique_ptr<Job, DropJob>;

JobOwner start_timer(Callback callback, Deadline first, Clock::duration delay, bool repeats);

}  // namespace detail

/// Owns a callback that runs later, on a pooled routine, where it may do anything, even wait. It never
/// overlaps itself, and its exceptions go to the error handler. Destroying the handle cancels the timer and
/// unwinds a call in progress, unless that call is what destroys it.
class [[nodiscard]] Timer {
public:
    /// An empty handle. `restart` throws `UsageError`; the rest do nothing.
    Timer() = default;
    explicit Timer(detail::JobOwner job) noexcept : job_(std::move(job)) {}

    /// Prevents every call that has not begun. Never waits.
    void cancel();

    /// Sets the timer anew, with its delay or period counted from now, whether it is pending, has fired or
    /// was cancelled. Never waits.
    void restart();

    /// `restart()` with a new delay or period. Never waits.
    template <Duration D>
    void restart(D span) {
        restart_with(detail::to_nanoseconds(span));
    }

    /// Whether a call is yet to begin. Never waits.
    [[nodiscard]] bool pending() const noexcept;

    /// Lets the timer go on alone and empties the handle. `shutdown()` still cancels it. Never waits.
    void detach();

private:
    void restart_with(Clock::duration span);

    detail::JobOwner job_;
};

/// Calls `callback` once, at least `span` from now. Never waits.
template <Duration D, Body F>
[[nodiscard]] Timer call_after(D span, F&& callback) {
    return Timer(detail::start_timer(std::forward<F>(callback), Deadline::after(span),
                                     detail::to_nanoseconds(span), false));
}

/// Calls `callback` once the deadline has passed. Never waits.
template <Body F>
[[nodiscard]] Timer call_at(Deadline deadline, F&& callback) {
    const auto delay = detail::saturating_add(deadline.time(), -Clock::now().time_since_epoch());
    return Timer(detail::start_timer(std::forward<F>(callback), deadline, delay.time_since_epoch(), false));
}

/// Calls `callback` at each multiple of `period` from now, without drift. Ticks that pass before a call has
/// ended are skipped. The period must be positive. Never waits.
template <Duration D, Body F>
[[nodiscard]] Timer call_every(D period, F&& callback) {
    return Timer(detail::start_timer(std::forward<F>(callback), Deadline::after(period),
                                     detail::to_nanoseconds(period), true));
}

}  // namespace mayfly
