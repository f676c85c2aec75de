#include <mayfly/wait.hpp>

#include <fmt/format.h>

#include <mayfly/this_routine.hpp>

#include "diagnostics/inspection.hpp"
#include "report.hpp"
#include "scheduler.hpp"
#include "thread.hpp"

namespace mayfly {

// The usual case of each hot function calls nothing but the switch, so it needs no frame of its own.

inline bool Wait::unusual() const noexcept {
    return outcome_ != Outcome::pending || routine_->may_be_cancelled || routine_ != detail::here.running;
}

[[gnu::always_inline]] inline void Wait::give_up_thread() noexcept {
    detail::Control& self = *detail::here.running;
    parked_ = true;
    self.wait = this;
    self.state = RoutineState::waiting;
    detail::here.scheduler->switch_away(self);
}

void Wait::block() {
    if (unusual()) [[unlikely]] {
        block_carefully(Deadline::never());
        return;
    }
    give_up_thread();
}

void Wait::block_until(Deadline deadline) {
    if (unusual() || deadline == Deadline::at_once()) [[unlikely]] {
        block_carefully(deadline);
        return;
    }
    detail::here.scheduler->arm(*routine_, deadline);
    give_up_thread();
}

[[gnu::noinline]] void Wait::block_carefully(Deadline deadline) {
    if (routine_ != detail::here.running)
        detail::misuse("a Wait can be parked only by the routine that made it");
    if (std::exchange(parked_, true)) detail::misuse("a Wait can be parked only once; make a new one");
    if (outcome_ == Outcome::pending && this_routine::cancelled()) disarm(Outcome::cancelled);
    if (outcome_ != Outcome::pending) return;
    if (deadline == Deadline::at_once()) {
        disarm(Outcome::timed_out);
        detail::here.scheduler->requeue(*routine_);
        return;
    }
    if (deadline != Deadline::never()) detail::here.scheduler->arm(*routine_, deadline);
    give_up_thread();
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
    __builtin_prefetch(stack_pointer);
    __builtin_prefetch(static_cast<const char*>(stack_pointer) + sizeof(SwitchFrame));
    __builtin_prefetch(wait);
}

[[gnu::always_inline]] inline bool ClauseList::wake_plain_wait(Scheduler* scheduler) noexcept {
    const ClauseLink& clause = *clauses_.front();
    Control& routine = *clause.routine_;
    Wait& wait = *clause.wait_;
    if (routine.scheduler != scheduler || routine.wait != &wait || wait.clauses_ != &clause ||
        clause.sibling_ != nullptr || !routine.idle() || scheduler->watched || scheduler->observed)
        [[unlikely]] {
        return false;
    }
    clauses_.pop_front();
    if (!empty()) __builtin_prefetch(clauses_.front());
    --size_;
    wait.outcome_ = Wait::Outcome::fired;
    routine.wait = nullptr;
    routine.state = RoutineState::ready;
    ++scheduler->wakeups;
    scheduler->timers.fire_idle(routine);
    return true;
}

[[gnu::noinline]] bool ClauseList::wake_any_wait() {
    ClauseLink* clause = first();
    if (clause == nullptr) return false;
    here.scheduler->end_wait(*clause->routine_, *clause->wait_, Wait::Outcome::fired, clause);
    return true;
}

bool ClauseList::wake_first() { return wake_plain_wait(here.scheduler) || wake_any_wait(); }

void ClauseList::wake_each() {
    Scheduler* scheduler = here.scheduler;
    while (!empty()) {
        if (!wake_plain_wait(scheduler)) wake_any_wait();
    }
}

ClauseLink* ClauseList::first_of_this_thread() {
    // Routines that a forked child inherited are passed over.
    while (!empty() && !Scheduler::is_here(clauses_.front()->routine_->scheduler)) {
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
            here.scheduler->end_wait(*clause->routine_, *clause->wait_, Wait::Outcome::broken);
        }
    } catch (const UsageError&) {
        if (process_is_exiting()) return;
        abort_with("mayfly: a primitive was destroyed while a routine of another thread waits on it");
    }
}

}  // namespace detail
}  // namespace mayfly
