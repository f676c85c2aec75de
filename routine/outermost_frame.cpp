// What every routine runs: its body, its end, and the jump to the next.

#include <unistd.h>

#include <mayfly/cancel.hpp>

#include "diagnostics/throw_site.hpp"
#include "extras.hpp"
#include "report.hpp"
#include "scheduler.hpp"
#include "thread_exit.hpp"

namespace mayfly::detail {
namespace {

[[gnu::noinline]] void fail(Control& self) noexcept {
    refuse_thread_exit();
    self.error = std::current_exception();
    keep_throw_site(self);
}

void run_body(Control& self) noexcept {
    try {
        MAYFLY_NOTE_THROW_SITES();
        self.ended_by_cancel = self.cancel_requested;
        self.run(self.cancel_requested);
    } catch (const Cancelled&) {
        // One that this routine was never sent is a stray exception like any other.
        self.ended_by_cancel = self.cancel_requested;
        if (!self.cancel_requested) fail(self);
    } catch (...) {
        fail(self);
    }
}

[[gnu::noinline]] void clear_leftovers(Control& self) noexcept {
    if (self.extras != nullptr) {
        // No exception is unwinding any more, so a cancel would come out of a destructor that waits.
        const Shield shield;
        self.extras->locals.clear();
    }
    if (self.region != nullptr) Region::cut_loose(self);
}

}  // namespace

inline Control& Scheduler::next_due() noexcept {
    auto* next = static_cast<Runnable*>(timers.next_due());
    if (here.slices_left <= 0 || next == nullptr || !next->is_routine()) [[unlikely]] {
        return find_next();
    }
    timers.pop_due();
    return *static_cast<Control*>(next);
}

inline void Scheduler::exit(Control& self) noexcept {
    // The next routine is chosen before the stack goes back, because choosing may sleep and trim the pool.
    // The reservation ends first: a callback that comes due meanwhile may need it.
    StackPool* const pool = self.keeps_stack() ? nullptr : self.stack->pool;
    if (pool != nullptr) pool->unreserve();
    Control* next = std::exchange(self.resumer, nullptr);
    if (next == nullptr) [[likely]] {
        --here.slices_left;
        next = &next_due();
    }
    if (observed) [[unlikely]] {
        tell_of_switch(self, next);
        sanitizers.ending(*self.stack);
    }
    if (pool != nullptr) {
        // Still in use until the switch, but only `next` can take it, and that starts from the top.
        if (!next->started() && !next->has_stack && next->pool == pool) {
            next->stack = self.stack;
            next->has_stack = true;
        } else {
            pool->put_back(*self.stack);
        }
        self.has_stack = false;
        if (self.error == nullptr) forget(self);
    }
    self.unref();

    if (!next->started()) give_stack(*next);
    hand_thread_to(*next);
    if (sanitized_) sanitizers.switch_stacks(nullptr, &discarded_, *next->stack, next->stack_pointer);
    mayfly_jump(next->stack_pointer);
}

}  // namespace mayfly::detail

void mayfly_run_routine() noexcept {
    using namespace mayfly;
    using namespace mayfly::detail;
    keep_frame_pointer();
    Control& self = *here.running;
    Scheduler& scheduler = *here.scheduler;
    if (scheduler.sanitized_) scheduler.sanitizers.arrived(*self.stack);

    run_body(self);
    const bool failed = self.error != nullptr;
    if (&scheduler != here.scheduler) [[unlikely]] {
        // A forked child has run off the end of the routine that forked, with no thread to return to.
        report_failure(self);
        _exit(failed ? 1 : 0);
    }
    if (self.extras != nullptr || self.region != nullptr) [[unlikely]] {
        clear_leftovers(self);
    }
    if (self.kind != Kind::task || self.references == 1) self.conclude(self.references == 1);
    if (self.error != nullptr && self.references == 1) [[unlikely]] {
        report_failure(self);
    }

    self.state = failed ? RoutineState::failed : RoutineState::finished;
    --scheduler.live_routines;
    self.watchers.wake_all();
    scheduler.exit(self);
}
