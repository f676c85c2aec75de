#include <mayfly/wait.hpp>

#include <new>

#include <fmt/format.h>

#include <mayfly/this_routine.hpp>

#include "diagnostics/inspection.hpp"
#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly {

// The usual case of each hot function calls nothing but the switch, so it needs no frame of its own.

[[gnu::always_inline]] inline void Wait::mark_waiting(detail::Control& self) noexcept {
    self.wait = this;
    self.state = RoutineState::waiting;
}

void Wait::block() {
    detail::Control& self = *detail::here.running;
    if (self.may_be_cancelled) [[unlikely]] {
        block_carefully(Deadline::never());
        return;
    }
    mark_waiting(self);
    detail::here.scheduler->switch_away(self);
}

void Wait::block_until(Deadline deadline) {
    detail::Control& self = *detail::here.running;
    detail::Scheduler& scheduler = *detail::here.scheduler;
    if (self.may_be_cancelled || scheduler.watched || deadline == Deadline::at_once() ||
        !scheduler.timers.has_room()) [[unlikely]] {
        block_carefully(deadline);
        return;
    }
    scheduler.timers.arm_idle(self, deadline.time());
    mark_waiting(self);
    scheduler.switch_away(self);
}

[[gnu::noinline]] void Wait::block_carefully(Deadline deadline) {
    detail::Control& self = *routine_;
    if (&self != detail::here.running)
        detail::misuse("a Wait can be parked only by the routine that made it");
    if (outcome_ != Outcome::pending) {
        if (std::exchange(parked_, true)) detail::misuse("a Wait can be parked only once; make a new one");
        return;
    }
    detail::Scheduler& scheduler = *self.scheduler;
    if (this_routine::cancelled()) {
        disarm(Outcome::cancelled);
    } else if (deadline == Deadline::at_once()) {
        disarm(Outcome::timed_out);
        scheduler.requeue(self);
    } else {
        try {
            if (deadline != Deadline::never()) scheduler.timers.arm(self, deadline.time());
        } catch (const std::bad_alloc&) {
            // The clauses may outlive this call, and must not wake the routine from its next wait.
            disarm(Outcome::withdrawn);
            throw;
        }
        mark_waiting(self);
        // Only now: telling a host loop may deliver the very message that ends this wait.
        scheduler.note_change();
        scheduler.switch_away_carefully(self);
    }
}

void Wait::withdraw() noexcept { routine_->scheduler->end_wait(*routine_, *this, Outcome::withdrawn); }

void Wait::throw_outcome() {
    switch (outcome_) {
        case Outcome::broken:
            throw BrokenWait(fmt::format("mayfly: the {} being waited on was destroyed", what_));
        case Outcome::stalled:
            throw Deadlock("mayfly: deadlock: nothing can end the wait on the thread's own stack\n" +
                           detail::dump(*routine_->scheduler, this));
        case Outcome::withdrawn:
            detail::misuse("a Clause was destroyed before its Wait ended; keep it until park() returns");
        default: routine_->count_cancel(); throw Cancelled();
    }
}

namespace detail {

void Control::expired(TimerHeap& /*heap*/) noexcept {
    scheduler->end_wait(*this, *wait, Wait::Outcome::timed_out);
}

void Control::prefetch() const noexcept {
    if (!started()) return;
    // The saved registers, and above them the innermost frame.
    for (const int offset : {0, 64, 128, 192})
        __builtin_prefetch(static_cast<const char*>(stack_pointer) + offset);
    if (wait != nullptr) __builtin_prefetch(wait);
}

[[gnu::always_inline]] inline Control* ClauseLink::fire_plainly(const Scheduler& scheduler) const noexcept {
    Control* routine = parked_alone_;
    if (routine == nullptr || routine->scheduler != &scheduler || !routine->cancel_cheaply()) [[unlikely]] {
        return nullptr;
    }
    wait_->outcome_ = Wait::Outcome::fired;
    routine->wait = nullptr;
    return routine;
}

[[gnu::noinline]] bool ClauseList::wake_any_wait() {
    ClauseLink* clause = first();
    if (clause == nullptr) return false;
    here.scheduler->end_wait(clause->routine(), *clause->wait_, Wait::Outcome::fired, clause);
    return true;
}

[[gnu::always_inline]] inline bool ClauseList::wake_plainly(Scheduler& scheduler) noexcept {
    Control* routine = clauses_.front()->fire_plainly(scheduler);
    if (routine == nullptr) return false;
    clauses_.pop_front();
    if (!empty()) __builtin_prefetch(clauses_.front());
    --size_;
    scheduler.make_ready_unheard(*routine);
    return true;
}

bool ClauseList::wake_first() {
    Scheduler* scheduler = here.scheduler;
    if (Scheduler::is_unheard(scheduler) && wake_plainly(*scheduler)) [[likely]] {
        return true;
    }
    return wake_any_wait();
}

void ClauseList::wake_each() {
    if (size_ == 1 || !Scheduler::is_unheard(here.scheduler)) {
        while (wake_one()) {
        }
        return;
    }
    // From both ends at once: each step misses the cache on another stack, and so two misses overlap.
    Scheduler& scheduler = *here.scheduler;
    TimerHeap::Rearguard rearguard(scheduler.timers);
    while (!empty()) {
        if (!wake_plainly(scheduler)) [[unlikely]] {
            wake_any_wait();
        }
        if (empty()) break;
        ClauseLink& last = *clauses_.back();
        if (Control* routine = last.fire_plainly(scheduler)) [[likely]] {
            clauses_.erase(last);
            --size_;
            scheduler.count_as_ready(*routine);
            rearguard.fire_first(*routine);
        }
    }
}

ClauseLink* ClauseList::first_of_this_thread() {
    // Routines that a forked child inherited are passed over.
    while (!empty() && !Scheduler::is_here(clauses_.front()->routine().scheduler)) {
        clauses_.front()->wait_->disarm(Wait::Outcome::broken);
    }
    return clauses_.front();
}

void ClauseList::break_all() noexcept {
    if (here.yielding_calls != 0) {
        // Each of these has just held the thread for a whole share, which dwarfs the search.
        for (YieldingCall& call : here.scheduler->yielding_calls) {
            call.broken = call.broken || call.queues.includes(call.queues.context, this);
        }
    }
    try {
        while (const ClauseLink* clause = first()) {
            here.scheduler->end_wait(clause->routine(), *clause->wait_, Wait::Outcome::broken);
        }
    } catch (const UsageError&) {
        if (process_is_exiting()) return;
        abort_with("mayfly: a primitive was destroyed while a routine of another thread waits on it");
    }
}

}  // namespace detail
}  // namespace mayfly
