#include <mayfly/wait.hpp>

#include <fmt/core.h>

#include <mayfly/this_routine.hpp>

#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly {

inline bool Wait::may_block() {
    if (outcome_ != Outcome::pending || routine_->may_be_cancelled || routine_ != detail::here.running)
        [[unlikely]] {
        return may_block_after_all();
    }
    parked_ = true;
    return true;
}

bool Wait::may_block_after_all() {
    if (routine_ != detail::here.running)
        detail::misuse("a Wait can be parked only by the routine that made it");
    if (std::exchange(parked_, true)) detail::misuse("a Wait can be parked only once; make a new one");
    if (outcome_ == Outcome::pending && this_routine::cancelled()) disarm(Outcome::cancelled);
    return outcome_ == Outcome::pending;
}

void Wait::block() {
    if (!may_block()) return;
    detail::Control& self = *routine_;
    self.wait = this;
    self.state = RoutineState::waiting;
    self.scheduler->switch_away(self);
}

void Wait::block_until(Deadline deadline) {
    if (!may_block()) return;
    detail::Control& self = *routine_;
    detail::Scheduler& scheduler = *self.scheduler;
    if (deadline == Deadline::at_once()) [[unlikely]] {
        disarm(Outcome::timed_out);
        scheduler.make_ready(self);
    } else {
        scheduler.arm(self, deadline);
        self.wait = this;
        self.state = RoutineState::waiting;
    }
    scheduler.switch_away(self);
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
        default: throw Cancelled();
    }
}

namespace detail {

void Control::expired(TimerHeap& /*heap*/) noexcept {
    scheduler->end_wait(*this, *wait, Wait::Outcome::timed_out);
}

bool ClauseList::wake_first() {
    ClauseLink* clause = first();
    if (clause == nullptr) return false;
    here.scheduler->end_wait(*clause->routine_, *clause->wait_, Wait::Outcome::fired, clause);
    return true;
}

void ClauseList::wake_each() {
    Scheduler* scheduler = here.scheduler;
    while (ClauseLink* clause = first()) {
        scheduler->end_wait(*clause->routine_, *clause->wait_, Wait::Outcome::fired, clause);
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
    try {
        while (const ClauseLink* clause = first()) {
            here.scheduler->end_wait(*clause->routine_, *clause->wait_, Wait::Outcome::broken);
        }
    } catch (const UsageError&) {
        abort_with("mayfly: a primitive was destroyed while a routine of another thread waits on it");
    }
}

}  // namespace detail
}  // namespace mayfly
