// What the loop does between routines: looks at the clock, starts callbacks, and sleeps.

#include <cerrno>

#include "diagnostics/inspection.hpp"
#include "held_time.hpp"
#include "kept_errno.hpp"
#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly::detail {
namespace {

// Leaves room for the kernel's own lateness within the promised 200 us.
constexpr auto batch_window = std::chrono::microseconds(150);

// With many more, each switch would wait for memory.
constexpr std::size_t stacks_in_cache = 4096;

}  // namespace

/// Marks work that the loop does on a routine's stack: its `errno` and its wake-ups are not the routine's.
class Scheduler::LoopWork : Pinned {
public:
    explicit LoopWork(Scheduler& scheduler) noexcept : scheduler_(scheduler) { scheduler.in_loop_ = true; }
    ~LoopWork() { scheduler_.in_loop_ = false; }

private:
    Scheduler& scheduler_;
    KeptErrno kept_errno_;
};

Control& Scheduler::find_next() noexcept {
    if (here.slices_left <= 0) {
        if (!pacer_.looked_just_now(here.slices_left)) look_around(switches + 1);
        if (live_routines > stacks_in_cache) timers.prefetch_due(here.slices_left);
    }
    for (;;) {
        if (explorer) [[unlikely]] {
            explorer->shuffle(timers);
        }
        auto* event = static_cast<Runnable*>(timers.pop_due());
        if (event == nullptr) [[unlikely]] {
            idle();
        } else if (event->is_routine()) [[likely]] {
            return *static_cast<Control*>(event);
        } else if (const LoopWork work(*this); Control* runner = static_cast<Job*>(event)->make_runner()) {
            return *runner;
        }
    }
}

void Scheduler::look_around(std::uint64_t switches_by_then) noexcept {
    const LoopWork work(*this);
    const auto now = real_now();
    here.slices_left = explorer ? 1 : pacer_.look(now, switches_by_then);
    for (Observer& observer : observers_) observer.served_loop();
    timers.expire(clock_at(now));
    if (pacer_.time_to_tidy()) memory.tidy(now);
    driver->glance(now);
}

bool Scheduler::has_had_its_share() noexcept {
    if (pacer_.looked_just_now(here.slices_left)) return false;
    look_around(switches);
    return (explorer ? explorer->yields() : pacer_.share_is_over()) && timers.next_due() != nullptr;
}

Clock::time_point Scheduler::wake_time() noexcept { return timers.batch_end(batch_window); }

void Scheduler::idle() noexcept {
    const LoopWork work(*this);
    const auto before = real_now();
    timers.expire(clock_at(before));
    if (timers.next_due() != nullptr) return;

    ++sleeps;
    tell_of_switch(*here.running, nullptr);
    memory.tidy(before);
    timers.shrink();
    if (!driver->sleep(memory.tidy_time())) {
        if (on_thread_stack->wait == nullptr) abort_with("mayfly: deadlock: nothing can run\n" + dump(*this));
        Wait& wait = *on_thread_stack->wait;
        end_wait(*on_thread_stack, wait, wait.stall_is_end_ ? Outcome::timed_out : Outcome::stalled);
        return;
    }
    const auto after = real_now();
    pacer_.slept(before, after);
    timers.expire(clock_at(after));
}

void share_thread(QueuesInUse queues) {
    Scheduler& scheduler = *here.scheduler;
    Control& self = *here.running;
    if (scheduler.has_had_its_share()) {
        YieldingCall call{.queues = queues, .broken = false, .links = {}};
        scheduler.yielding_calls.push_back(call);
        ++here.yielding_calls;
        scheduler.requeue(self);
        --here.yielding_calls;
        scheduler.yielding_calls.erase(call);
        self.check_cancelled();
        if (call.broken) throw BrokenWait("mayfly: the primitive that this call was using was destroyed");
    }
    // The look at the clock may have expired one of the routine's own regions.
    self.check_cancelled();
}

}  // namespace mayfly::detail
