// The loop as a guest: running routines for a host, and keeping the host's descriptor truthful.

#include <algorithm>
#include <ctime>

#include <mayfly/cancel.hpp>

#include "loop.hpp"
#include "report.hpp"

namespace mayfly::detail {
namespace {

constexpr auto modal_grace = std::chrono::milliseconds(20);

Clock::duration thread_cpu_time() noexcept {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

bool Loop::dispatch(std::optional<Clock::duration> budget) noexcept {
    Control& self = *here.running;
    const Shield shield;  // the caller is a host's C frame
    Dispatch call{.routine = &self,
                  .until = budget ? saturating_add(real_now(), *budget) : Clock::time_point::min(),
                  .switches_at_entry = scheduler.switches,
                  .host_depth = host_depth_ != nullptr ? host_depth_() : 0,
                  .done = {},
                  .links = {}};
    // The thread's own call is the outermost, whenever it began.
    if (self.kind == Kind::thread) {
        dispatches_.push_front(call);
    } else {
        dispatches_.push_back(call);
    }
    modal_routine_ = nobody;
    grace_end_ = {};
    gather();

    // This runs the others; it does not return to whoever resumed the caller.
    Control* resumer = std::exchange(self.resumer, nullptr);
    try {
        if (!budget) {
            open_turn();
            end_turn();
        }
        call.done.wait("EventLoop::dispatch", budget ? Deadline::never() : Deadline::at_once());
        while (!may_return(call)) call.done.wait("EventLoop::dispatch");
    } catch (const Deadlock& deadlock) {
        warn("mayfly: a routine waits inside a nested host loop, and the host stands still until it goes on");
        abort_with(deadlock.what());
    }
    self.resumer = resumer;
    dispatches_.erase(call);
    if (!dispatches_.empty() && host_depth_ == nullptr) modal_routine_ = self.id;
    cut_short_ = settle();
    return cut_short_;
}

void Loop::gather() noexcept {
    auto& timers = scheduler.timers;
    const TimerEvent* last_before = timers.last_due();
    scheduler.watched = false;
    const auto now = real_now();
    // Where it is plain why the host has come, epoll has nothing to add, and `settle` quiets the descriptor.
    const bool summoned = std::exchange(summoned_, false);
    if (has_host() && descriptor_waits == 0 && (ringing_ || summoned || poller.alarm() <= now)) {
        inbox_->deliver(scheduler);
    } else {
        poll(false);
    }
    timers.expire(clock_at(now));
    jump_clock();
    // Hooks that the last budget cut off belong to the turn that has ended.
    if (!cut_short_ || timers.last_due() != last_before) open_turn();
    // The first in the lane is about to run. Only a host loop that it opens needs telling, of the rest.
    alert(timers.next_due() != timers.last_due());
}

bool Loop::may_return(const Dispatch& dispatch) const noexcept {
    return &dispatch == dispatches_.back() &&
           (host_depth_ == nullptr || host_depth_() <= dispatch.host_depth);
}

bool Loop::end_dispatch() noexcept {
    Dispatch* call = dispatches_.back();
    if (call == nullptr || call->done.empty() || !may_return(*call)) return false;
    // The host needs no telling of its own return.
    const bool watched = std::exchange(scheduler.watched, false);
    call->done.wake_one();
    scheduler.timers.fire_first(*call->routine);
    scheduler.watched = watched;
    return true;
}

void Loop::enforce_budget(Clock::time_point now) noexcept {
    const bool mid_slice = here.running->state == RoutineState::running;
    // This host cannot say whether the routine has left its loop. If not, it will soon dispatch again.
    if (mid_slice && here.running->id == modal_routine_) {
        modal_routine_ = nobody;
        grace_end_ = thread_cpu_time() + modal_grace;
    }
    const Dispatch& call = *dispatches_.back();
    if (now < call.until || scheduler.switches == call.switches_at_entry || !busy()) return;
    if (grace_end_.count() != 0 && thread_cpu_time() < grace_end_) return;
    if (end_dispatch() && mid_slice) scheduler.end_share();
}

void Loop::changed() noexcept {
    if (scheduler.inherited()) return;
    if (dispatches_.empty()) {
        if (!summon_host()) settle();
    } else {
        alert(scheduler.timers.next_due() != nullptr);
    }
}

bool Loop::summon_host() noexcept {
    if (summon_ == nullptr || link_alive_.expired() || fd_taken_ || scheduler.timers.next_due() == nullptr)
        return false;
    summoned_ = summoned_ || summon_(summon_context_);
    scheduler.watched = !summoned_;
    return summoned_;
}

void Loop::alert(bool work_is_due) noexcept {
    if (!has_host()) return;
    if ((work_is_due || clock_may_jump()) && !std::exchange(ringing_, true)) poller.ring();
    // While the bell rings the host is coming anyway, so the scheduler need not tell of each change.
    scheduler.watched = !ringing_;
    if (ringing_) return;
    const auto wake = alarm_for(scheduler.wake_time());
    if (wake < poller.alarm()) poller.set_alarm(wake);
}

bool Loop::settle() noexcept {
    const auto has_work = [this] { return scheduler.timers.next_due() != nullptr || clock_may_jump(); };
    if (!has_work()) silence();
    if (has_work()) {
        alert(true);
        return true;
    }
    if (has_host())
        poller.set_alarm(std::min(alarm_for(scheduler.wake_time()), scheduler.memory.tidy_time()));
    return false;
}

}  // namespace mayfly::detail
