// The model of who runs when, and of cancellation.

#include <algorithm>
#include <utility>

#include "machine.hpp"

namespace model {

using enum Action;
using enum Outcome;

std::optional<Difference> compare(const Program& program, const Trace& trace) {
    Choices choices;
    std::optional<Difference> closest;
    do {
        const auto difference = Machine(program, trace, choices).run();
        if (!difference) return std::nullopt;
        if (!closest || difference->index > closest->index) closest = difference;
    } while (choices.try_another());
    return closest;
}

Machine::Machine(const Program& program, const Trace& trace, Choices& choices)
    : program_(program), trace_(trace), choices_(choices) {
    actors_.push_back({.frames = {{program.scripts.data()}}});
    enter(actors_.front(), nullptr);
}

std::optional<Difference> Machine::run() {
    while (!difference_ && !has_ended(actors_.front())) advance(*running_);
    if (!difference_ && matched_ != trace_.size()) return Difference{matched_, std::nullopt};
    return difference_;
}

void Machine::advance(Actor& self) {
    const Frame& frame = self.frames.back();
    if (!std::exchange(self.started, true) && frame.cancelled) return end(self, {cancelled});
    if (frame.next == frame.steps->size()) return leave_frame(self, {});
    const Step& step = step_of(self);
    switch (self.phase) {
        case Phase::fresh: return step.action <= destroy ? on_slot(self, step) : call(self, step);
        case Phase::gave_way: return call_that_can_wait(self, step);
        case Phase::parked: return complete(self, self.woken);
        case Phase::paused: return finish(self, {is_cancelled(self) ? cancelled : ok});
        case Phase::resuming: return finish(self, result_of_join(*self.other));
        case Phase::destroying: return go_on_destroying(self);
    }
}

/// Ends the current step.
void Machine::finish(Actor& self, Result result) {
    const Step& step = step_of(self);
    self.phase = Phase::fresh;
    if (self.other != nullptr) let_go(*std::exchange(self.other, nullptr));
    if (result.outcome == failed && step.action > destroy) return leave_frame(self, result);
    record(step.line, result);
    ++self.frames.back().next;
    if (result.outcome == cancelled && !step.swallows) leave_frame(self, result);
}

void Machine::leave_frame(Actor& self, Result result) {
    const Frame frame = self.frames.back();
    if (frame.opened_by == nullptr) return end(self, result);
    self.frames.pop_back();
    std::erase_if(alarms_,
                  [&](const Alarm& each) { return each.actor == &self && each.depth == self.frames.size(); });
    if (const int mutex = frame.opened_by->target; frame.opened_by->action == locked) {
        const Place* next = first_in_line(locked, mutex);
        lock_holders_[mutex] = next != nullptr ? next->actor : nullptr;
        wake_first(locked, mutex);
    }
    // A timeout converts only a cancellation that is its own and nobody else's.
    if (result.outcome == cancelled && frame.cancelled && !is_cancelled(self)) result = {timed_out};
    finish(self, result);
}

void Machine::end(Actor& actor, Result result) {
    actor.end = result;
    actor.state = result.outcome == failed ? State::failed : State::finished;
    for (const Place& place : std::vector(places_)) {
        if (place.actor->other == &actor) wake(*place.actor, {});
    }
    ++actor.holders;
    let_go(actor);
    if (&actor == running_ && actor.slot != 0) switch_away(actor);
}

void Machine::let_go(Actor& actor) {
    if (--actor.holders == 0 && actor.state == State::failed && !std::exchange(actor.told, true))
        record(0, {reported, actor.end.value});
}

void Machine::record(int line, Result result) {
    Event event{.line = line, .result = result, .second = second_, .permits = permits_};
    for (int slot = 0; slot < slots; ++slot)
        event.states[slot] = handles_[slot] != nullptr ? handles_[slot]->state : State::empty;
    for (const Place& place : places_) {
        if (place.step->action == wait) ++event.waiters[place.step->target];
    }
    for (int index = 0; index < primitives; ++index)
        event.buffered[index] = static_cast<int>(channels_[index].buffer.size());
    if (difference_) return;
    if (matched_ < trace_.size() && trace_[matched_] == event) {
        ++matched_;
    } else {
        difference_ = {matched_, event};
    }
}

void Machine::make_ready(Actor& actor) {
    actor.state = State::ready;
    lane_.push_back(&actor);
}

void Machine::enter(Actor& actor, Actor* resumer) {
    std::erase(lane_, &actor);
    actor.state = State::running;
    actor.resumer = resumer;
    actor.roused = false;
    running_ = &actor;
}

/// Control goes back to the resumer, once; else to whatever is due.
void Machine::switch_away(Actor& self) {
    if (self.resumer != nullptr) {
        running_ = std::exchange(self.resumer, nullptr);
        return;
    }
    while (lane_.empty()) {
        if (alarms_.empty()) {
            wake(actors_.front(), {deadlock});
            break;
        }
        second_ = std::ranges::min(alarms_, {}, &Alarm::second).second;
        const auto first_due = [this] { return std::ranges::find(alarms_, second_, &Alarm::second); };
        for (auto due = first_due(); due != alarms_.end(); due = first_due()) {
            const Alarm alarm = *due;
            alarms_.erase(due);
            alarm.depth ? cancel_frame(*alarm.actor, *alarm.depth) : wake(*alarm.actor, {not_ready});
        }
    }
    enter(*lane_.front(), nullptr);
}

void Machine::park(Actor& self, int seconds) {
    self.state = State::waiting;
    if (seconds == 0) wake(self, {not_ready});
    if (seconds > 0) alarms_.push_back({second_ + seconds, &self, std::nullopt});
    switch_away(self);
}

/// Decides a wait, and disarms the rest of it at that moment.
void Machine::wake(Actor& actor, Result result) {
    std::erase_if(places_, [&](const Place& each) { return each.actor == &actor; });
    std::erase_if(alarms_, [&](const Alarm& each) { return each.actor == &actor && !each.depth; });
    actor.woken = result;
    make_ready(actor);
}

void Machine::cancel_frame(Actor& actor, std::size_t depth) {
    actor.frames[depth].cancelled = true;
    if (!is_cancelled(actor) || actor.phase == Phase::destroying) return;
    if (actor.state == State::waiting) wake(actor, {cancelled});
    if (actor.state == State::created || actor.state == State::suspended) {
        actor.roused = true;
        make_ready(actor);
    }
}

bool Machine::is_cancelled(const Actor& actor) {
    bool reached = false;
    for (const Frame& frame : actor.frames) {
        const Step* step = frame.opened_by;
        const bool holds_back = step != nullptr && (step->action == shield || step->action == unwinding);
        reached = frame.cancelled || (reached && !holds_back);
    }
    return reached;
}

bool Machine::has_ended(const Actor& actor) {
    return actor.state == State::finished || actor.state == State::failed;
}

const Step& Machine::step_of(const Actor& actor) {
    return (*actor.frames.back().steps)[actor.frames.back().next];
}

}  // namespace model
