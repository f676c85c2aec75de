#include <mayfly/manual_clock.hpp>

#include "held_time.hpp"
#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly::detail {

ClockHold::ClockHold(bool jumps) : time_(&held_time), start_(real_now()) {
    if (held_time.held) misuse("this thread has a ManualClock or VirtualClock already; end that one first");
    held_time = {.now = start_, .held = true, .jumps = jumps};
    if (here.scheduler != nullptr) here.scheduler->note_change();
}

ClockHold::~ClockHold() {
    if (time_ != &held_time)
        abort_with("mayfly: a ManualClock or VirtualClock was destroyed on another thread");
    const auto stopped_at = std::exchange(held_time, {}).now;
    if (here.scheduler == nullptr) return;
    const auto span = real_now() - stopped_at;
    here.scheduler->timers.shift(span);
    for (Job& job : here.scheduler->jobs) job.shift(span);
    here.scheduler->note_change();
}

HeldTime& ClockHold::own() const {
    if (time_ != &held_time) misuse("this clock belongs to another thread; reach it with LoopHandle::post");
    return *time_;
}

Clock::duration ClockHold::elapsed() const { return own().now - start_; }

void ClockHold::advance_by(Clock::duration span) {
    const auto later = saturating_add(own().now, span);
    if (span.count() < 0) misuse("advance() was given a negative span; the clock cannot go back");
    if (later == Clock::time_point::max())
        misuse("advance() would overflow the clock, which ends after 292 years");
    time_->now = later;
    if (here.scheduler != nullptr) here.scheduler->timers.expire(later);
}

}  // namespace mayfly::detail
