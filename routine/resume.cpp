// The switches that a routine asks for by name: resume, suspend and yield.

#include <mayfly/this_routine.hpp>

#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly::detail {

void Control::resume() {
    if (state != RoutineState::suspended || scheduler != here.scheduler || scheduler == nullptr)
        [[unlikely]] {
        resume_otherwise();
        return;
    }
    here.scheduler->enter(*this);
}

[[gnu::noinline]] void Control::resume_otherwise() {
    if (!ended()) require_here(*this, "resume");
    if (state == RoutineState::ready && readied_by_cancel) {
        scheduler->disarm(*this);
    } else if (state != RoutineState::created) {
        refuse(*this, "resume", "only a created or suspended routine can be resumed");
    }
    scheduler->enter(*this);
}

void Scheduler::wake_unwinder(Control& routine) noexcept {
    // Only this watcher: those that join keep their places in line.
    for (const ClauseLink& clause : routine.watchers.clauses_) {
        if (clause.wait_->what() != unwinding.data()) continue;
        end_wait(clause.routine(), *clause.wait_, Outcome::fired);
        return;
    }
}

namespace {

[[gnu::noinline]] void suspend_carefully(Control& self) {
    self.check_cancelled();
    self.state = RoutineState::suspended;
    if (self.kind == Kind::generator) {
        if (self.resumer == nullptr) self.watchers.wake_all();
    } else if (self.cancel_requested) {
        here.scheduler->wake_unwinder(self);
    }
    here.scheduler->switch_away(self);
}

[[gnu::noinline]] void yield_carefully(Control& self) {
    self.check_cancelled();
    here.scheduler->requeue(self);
}

}  // namespace

void suspend(Control& self) {
    if (self.may_be_cancelled || self.resumer == nullptr) [[unlikely]] {
        suspend_carefully(self);
        return;
    }
    self.state = RoutineState::suspended;
    here.scheduler->return_to_resumer(self);
}

void yield(Control& self) {
    Scheduler& scheduler = *here.scheduler;
    if (self.may_be_cancelled || scheduler.watched || scheduler.timers.next_due() == nullptr) [[unlikely]] {
        yield_carefully(self);
        return;
    }
    self.state = RoutineState::ready;
    scheduler.timers.fire_idle(self);
    scheduler.switch_away(self);
}

}  // namespace mayfly::detail
