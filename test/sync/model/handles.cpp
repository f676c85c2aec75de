// The model of `Routine` and `Task` handles.

#include <utility>

#include "machine.hpp"

namespace model {

using enum Action;
using enum Outcome;

void Machine::on_slot(Actor& self, const Step& step) {
    Actor*& handle = handles_[step.target];
    const bool by_hand = program_.by_hand[step.target];
    if ((handle == nullptr) != (step.action == start)) return finish(self, {skipped});
    if (by_hand ? step.action == detach || step.action == await_end : step.action == resume)
        return finish(self, {skipped});
    if (step.action == start) {
        handle =
            &actors_.emplace_back(Actor{.slot = step.target, .frames = {{&program_.scripts[step.target]}}});
        if (!by_hand) make_ready(*handle);
        return finish(self, {});
    }

    Actor& other = *handle;
    self.other = &other;
    ++other.holders;
    switch (step.action) {
        case resume:
            if (other.state != State::created && other.state != State::suspended && !other.roused)
                return finish(self, {misuse});
            self.phase = Phase::resuming;
            return enter(other, &self);
        case cancel: cancel_frame(other, 0); return finish(self, {});
        case detach: let_go(*std::exchange(handle, nullptr)); return finish(self, {});
        case destroy:
            if (step.target < self.slot && other.state != State::running) return finish(self, {skipped});
            let_go(*std::exchange(handle, nullptr));
            cancel_frame(other, 0);
            if (other.state == State::running) return finish(self, {});
            self.phase = Phase::destroying;
            if (other.state == State::ready) enter(other, &self);
            return;
        default: return call_that_can_wait(self, step);
    }
}

/// Waits for a clean-up that waits, and resumes one that suspends.
void Machine::go_on_destroying(Actor& self) {
    Actor& other = *self.other;
    if (has_ended(other)) return finish(self, {});
    if (other.state == State::suspended) return enter(other, &self);
    places_.push_back({&self, &step_of(self), false});
    park(self, for_ever);
}

void Machine::wake_destroyer(const Actor& actor) {
    for (Actor& each : actors_) {
        if (each.other == &actor && each.phase == Phase::destroying && each.state == State::waiting)
            wake(each, {});
    }
}

/// What `join()` gives once the routine has ended, and what `resume()` gives.
Result Machine::result_of_join(Actor& actor) {
    const bool by_hand = program_.by_hand[actor.slot];
    if (actor.state != State::failed)
        return {actor.end.outcome == cancelled && !by_hand ? task_cancelled : ok};
    const bool again = std::exchange(actor.told, true);
    return again && by_hand ? Result{} : actor.end;
}

}  // namespace model
