#pragma once

#include <mayfly/clock.hpp>
#include <mayfly/detail/pinned.hpp>

namespace mayfly {
namespace detail {

struct HeldTime;

/// Stops the thread's clock at its present reading. When it ends, the clock is the real one again, and each
/// pending sleep, timeout and timer keeps the time that it had left.
class ClockHold : Pinned {
public:
    /// Moves the clock on, and makes whatever has expired due, earliest first. Never waits. Throws
    /// `UsageError` for a negative span, for one that would overflow the clock, and on another thread.
    template <Duration D>
    void advance(D span) {
        advance_by(to_nanoseconds(span));
    }

    /// How far the clock has moved since this object was made. Never waits.
    [[nodiscard]] Clock::duration elapsed() const;

protected:
    explicit ClockHold(bool jumps);
    ~ClockHold();

private:
    [[nodiscard]] HeldTime& own() const;
    void advance_by(Clock::duration span);

    HeldTime* time_;
    Clock::time_point start_;
};

}  // namespace detail

/// While it lives, this thread's `Clock` moves only by `advance`: for games and simulations, with
/// `EventLoop::step`. Deadlines do not keep the loop alive meanwhile. A thread has one such clock at a time;
/// a second throws `UsageError`.
class [[nodiscard]] ManualClock : public detail::ClockHold {
public:
    ManualClock() : ClockHold(false) {}
};

}  // namespace mayfly
