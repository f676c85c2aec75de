// The model of waits, and of the primitives.

#include <algorithm>
#include <span>

#include "machine.hpp"

namespace model {

using enum Action;
using enum Outcome;

namespace {

std::span<const Step> cases_of(const Step& step) {
    return step.action == select ? step.body : std::span(&step, 1);
}

/// A select says which case happened, unless it throws.
Result of_case(const Step& step, Result result) {
    const bool throws = result.outcome == broken || (result.outcome == closed && step.action == send);
    if (!throws) result.chosen = step.line;
    return result;
}

}  // namespace

void Machine::call(Actor& self, const Step& step) {
    const int target = step.target;
    switch (step.action) {
        case suspend:
        case yield:
            if (step.action == suspend && !program_.by_hand[self.slot]) return finish(self, {misuse});
            if (is_cancelled(self)) return finish(self, {cancelled});
            self.phase = Phase::paused;
            self.state = State::suspended;
            if (step.action == yield) make_ready(self);
            if (step.action == suspend) wake_destroyer(self);
            return switch_away(self);
        case fail: return finish(self, {failed, step.line});
        case notify_one: wake_first(wait, target); break;
        case notify_all: wake_all(wait, target); break;
        case renew_condition: break_waits(wait, target); break;
        case try_send:
        case try_receive: return finish(self, can_act(self, step) ? act(self, step) : Result{not_ready});
        case close:
            channels_[target].closed = true;
            wake_all(receive, target, {closed});
            wake_all(send, target, {closed});
            break;
        case renew_channel:
            channels_[target] = {};
            break_waits(receive, target);
            break_waits(send, target);
            break;
        case release: permits_[target] += wake_first(acquire, target) ? 0 : 1; break;
        case renew_semaphore:
            permits_[target] = 0;
            break_waits(acquire, target);
            break;
        case with_timeout:
            if (step.seconds > 0) alarms_.push_back({second_ + step.seconds, &self, self.frames.size()});
            [[fallthrough]];
        case shield:
        case unwinding:
            return self.frames.push_back(
                {.steps = &step.body, .opened_by = &step, .cancelled = step.seconds == 0});
        default: return call_that_can_wait(self, step);
    }
    finish(self, {});
}

/// Checks for cancellation; then parks with no switch before it, or else may give way once before it acts.
void Machine::call_that_can_wait(Actor& self, const Step& step) {
    if (is_cancelled(self)) return finish(self, {cancelled});
    if (self.phase == Phase::gave_way && self.woken.outcome == broken) return finish(self, self.woken);
    if (self.other == &self || (step.action == locked && lock_holders_[step.target] == &self))
        return finish(self, {misuse});
    std::vector<const Step*> ready;
    for (const Step& each : cases_of(step)) {
        if (can_act(self, each)) ready.push_back(&each);
    }
    if (ready.empty()) {
        for (const Step& each : cases_of(step)) places_.push_back({&self, &each, step.action == select});
        self.phase = Phase::parked;
        return park(self, step.seconds);
    }
    if (gives_way(self, step)) return;
    if (step.action != select) return complete(self, act(self, step));
    const int seen = matched_ < trace_.size() ? trace_[matched_].result.chosen : 0;
    const auto likeliest = std::ranges::find(ready, seen, &Step::line) - ready.begin();
    const Step& chosen = *ready[choices_.choose(static_cast<int>(ready.size()), static_cast<int>(likeliest))];
    finish(self, of_case(chosen, act(self, chosen)));
}

bool Machine::gives_way(Actor& self, const Step& step) {
    if (self.phase == Phase::gave_way || lane_.empty()) return false;
    const int next_line = step.action == locked && !step.body.empty() ? step.body.front().line : step.line;
    const bool seems_to = matched_ < trace_.size() && trace_[matched_].line != next_line;
    if (choices_.choose(2, program_.hurried && seems_to ? 1 : 0) == 0) return false;
    self.phase = Phase::gave_way;
    self.woken = {};
    make_ready(self);
    switch_away(self);
    return true;
}

void Machine::complete(Actor& self, Result result) {
    const Step& step = step_of(self);
    if (result.outcome != ok) return finish(self, result);
    if (step.action != locked)
        return finish(self, step.action == join ? result_of_join(*self.other) : result);
    self.phase = Phase::fresh;
    self.frames.push_back({.steps = &step.body, .opened_by = &step});
}

bool Machine::can_act(const Actor& self, const Step& step) const {
    const int target = step.target;
    if (step.action <= destroy) return has_ended(*self.other);
    const Channel& channel = channels_[target];
    switch (step.action) {
        case send:
        case try_send:
            return channel.closed || first_in_line(receive, target) != nullptr ||
                   static_cast<int>(channel.buffer.size()) < program_.capacities[target];
        case receive:
        case try_receive:
            return channel.closed || first_in_line(send, target) != nullptr || !channel.buffer.empty();
        case acquire: return permits_[target] > 0;
        case locked: return lock_holders_[target] == nullptr;
        default: return false;
    }
}

Result Machine::act(Actor& self, const Step& step) {
    if (step.action == send || step.action == try_send) return put(step);
    if (step.action == receive || step.action == try_receive) return take(step);
    if (step.action == acquire) --permits_[step.target];
    if (step.action == locked) lock_holders_[step.target] = &self;
    return {};
}

Result Machine::put(const Step& step) {
    Channel& channel = channels_[step.target];
    if (channel.closed) return {closed};
    if (!wake_first(receive, step.target, {ok, step.line})) channel.buffer.push_back(step.line);
    return {};
}

Result Machine::take(const Step& step) {
    std::deque<int>& buffer = channels_[step.target].buffer;
    if (const Place* sender = first_in_line(send, step.target)) {
        buffer.push_back(sender->step->line);
        wake_first(send, step.target);
    }
    if (buffer.empty()) return {closed};
    const int value = buffer.front();
    buffer.pop_front();
    return {ok, value};
}

const Machine::Place* Machine::first_in_line(Action action, int target) const {
    const auto place = std::ranges::find_if(places_, [&](const Place& each) {
        return each.step->action == action && each.step->target == target;
    });
    return place == places_.end() ? nullptr : &*place;
}

bool Machine::wake_first(Action action, int target, Result result) {
    const Place* place = first_in_line(action, target);
    if (place == nullptr) return false;
    wake(*place->actor, place->in_select ? of_case(*place->step, result) : result);
    return true;
}

void Machine::wake_all(Action action, int target, Result result) {
    while (wake_first(action, target, result)) {
    }
}

void Machine::break_waits(Action action, int target) {
    wake_all(action, target, {broken});
    for (Actor& actor : actors_) {
        if (actor.phase != Phase::gave_way) continue;
        for (const Step& each : cases_of(step_of(actor))) {
            if (each.action == action && each.target == target) actor.woken = {broken};
        }
    }
}

}  // namespace model
