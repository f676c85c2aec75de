#include "program.hpp"

#include <algorithm>
#include <random>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace model {
namespace {

using enum Action;

enum class Target : std::uint8_t { none, slot, primitive };

struct Form {
    Action action;
    std::string_view name;
    int weight;
    Target target = Target::none;
    bool timed = false;
};

constexpr auto forms = std::to_array<Form>({
    {start, "start", 6, Target::slot},
    {resume, "resume", 6, Target::slot},
    {cancel, "cancel", 3, Target::slot},
    {join, "join", 2, Target::slot},
    {await_end, "await_end", 2, Target::slot, true},
    {detach, "detach", 1, Target::slot},
    {destroy, "destroy", 4, Target::slot},
    {suspend, "suspend", 4},
    {yield, "yield", 5},
    {sleep, "sleep", 4, Target::none, true},
    {fail, "fail", 1},
    {wait, "wait", 6, Target::primitive, true},
    {notify_one, "notify_one", 5, Target::primitive},
    {notify_all, "notify_all", 2, Target::primitive},
    {renew_condition, "renew_condition", 1, Target::primitive},
    {send, "send", 6, Target::primitive, true},
    {receive, "receive", 6, Target::primitive, true},
    {try_send, "try_send", 2, Target::primitive},
    {try_receive, "try_receive", 2, Target::primitive},
    {close, "close", 1, Target::primitive},
    {renew_channel, "renew_channel", 2, Target::primitive},
    {acquire, "acquire", 3, Target::primitive, true},
    {release, "release", 3, Target::primitive},
    {renew_semaphore, "renew_semaphore", 1, Target::primitive},
    {select, "select", 5, Target::none, true},
    {with_timeout, "with_timeout", 6, Target::none, true},
    {shield, "shield", 3},
    {unwinding, "unwinding", 2},
    {locked, "locked", 4, Target::primitive, true},
});

const Form& form_of(Action action) { return *std::ranges::find(forms, action, &Form::action); }

class Generator {
public:
    explicit Generator(std::uint64_t seed) : random_(seed) {
        // Each program leaves some actions out and stresses others, which reaches further than one even mix.
        for (const Form& form : forms) mix_.insert(mix_.end(), form.weight * (random_() % 4), form.action);
        mix_.push_back(yield);
    }

    Program program() {
        Program program;
        program.hurried = below(2) == 0;
        for (int& capacity : program.capacities) capacity = below(3);
        for (int slot = 1; slot < slots; ++slot) {
            const bool by_hand = program.by_hand[slot] = below(3) == 0;
            program.scripts[slot] = steps(1 + below(24), {.slot = slot});
            program.scripts[0].push_back(plain(start, slot));
            if (by_hand && below(4) != 0) program.scripts[0].push_back(plain(resume, slot));
        }
        for (Step& step : steps(40, {})) program.scripts[0].push_back(std::move(step));
        program.scripts[0].push_back(plain(sleep));
        program.scripts[0].back().seconds = 1000;
        for (int slot = 1; slot < slots; ++slot) program.scripts[0].push_back(plain(destroy, slot));
        return program;
    }

private:
    struct Place {
        int slot = 0;
        int depth = 0;
        bool shielded = false;
    };

    int below(std::size_t count) { return static_cast<int>(random_() % count); }

    Step plain(Action action, int target = 0) {
        Step step;
        step.action = action;
        step.line = ++lines_;
        step.target = target;
        return step;
    }

    Steps steps(int count, Place place) {
        Steps steps;
        while (std::cmp_less(steps.size(), count)) {
            const Action action = mix_[below(mix_.size())];
            if (allowed(action, place)) steps.push_back(step(action, place));
        }
        return steps;
    }

    // A clean-up that never ends aborts the process, so every shielded wait has a deadline. The thread's own
    // stack rarely goes without one either, because each `Deadlock` writes a dump.
    bool may_wait_for_ever(Place place) { return !place.shielded && (place.slot != 0 || below(64) == 0); }

    bool allowed(Action action, Place place) {
        if (action == start) return place.slot != slots - 1;
        if (action == fail) return place.slot != 0 && !place.shielded;
        if (action == join) return may_wait_for_ever(place);
        return action < with_timeout || place.depth < 3;
    }

    Step step(Action action, Place place) {
        const Form& form = form_of(action);
        Step step = plain(action);
        step.swallows = below(3) == 0;
        // A script starts only later ones, so that every program ends.
        const int first_slot = action == start ? place.slot + 1 : 1;
        if (form.target == Target::slot) step.target = first_slot + below(slots - first_slot);
        if (form.target == Target::primitive) step.target = below(primitives);
        if (form.timed && (below(action == sleep ? 16 : 3) != 0 || !may_wait_for_ever(place)))
            step.seconds = below(4);
        if (action == select) {
            constexpr std::array cases{send, receive, wait, acquire};
            for (int count = 1 + below(3); count > 0; --count)
                step.body.push_back(plain(cases[below(cases.size())], below(primitives)));
        } else if (action >= with_timeout) {
            const bool shielded = place.shielded || action == shield || action == unwinding;
            step.body = steps(1 + below(4), {place.slot, place.depth + 1, shielded});
        }
        return step;
    }

    std::mt19937_64 random_;
    std::vector<Action> mix_;
    int lines_ = 0;
};

void describe(std::string& text, const Steps& steps, int indent) {
    for (const Step& step : steps) {
        const Form& form = form_of(step.action);
        text += fmt::format("{:4}{:{}}{}", step.line, "", indent, form.name);
        if (form.target != Target::none) text += fmt::format(" {}", step.target);
        if (step.seconds != for_ever) text += fmt::format(" for {} s", step.seconds);
        text += step.swallows ? ", swallowing Cancelled\n" : "\n";
        describe(text, step.body, indent + 4);
    }
}

bool thin_out(Steps& steps, std::size_t fewest, const std::function<bool()>& still_fails) {
    bool thinned = false;
    for (std::size_t index = steps.size(); index-- > 0;) {
        if (steps.size() > fewest) {
            const Steps before = steps;
            steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(index));
            if (still_fails()) {
                thinned = true;
                continue;
            }
            steps = before;
        }
        thinned |= thin_out(steps[index].body, steps[index].action == select ? 1 : 0, still_fails);
    }
    return thinned;
}

}  // namespace

Program generate(std::uint64_t seed) { return Generator(seed).program(); }

std::string to_string(const Program& program) {
    std::string text = fmt::format("real time {}\n", program.hurried ? "races" : "stands still");
    for (int index = 0; index < primitives; ++index)
        text += fmt::format("channel {} holds {}\n", index, program.capacities[index]);
    for (int slot = 0; slot < slots; ++slot) {
        if (program.scripts[slot].empty()) continue;
        const auto* kind = program.by_hand[slot] ? "a Routine" : "a Task";
        text += fmt::format("slot {}, {}:\n", slot, slot == 0 ? "the thread" : kind);
        describe(text, program.scripts[slot], 2);
    }
    return text;
}

Program shrink(Program program, const std::function<bool(const Program&)>& fails) {
    const auto still_fails = [&] { return fails(program); };
    for (bool thinned = true; std::exchange(thinned, false);) {
        for (Steps& script : program.scripts) {
            Steps whole = std::exchange(script, {});
            if (whole.empty() || still_fails()) continue;
            script = std::move(whole);
            thinned |= thin_out(script, 0, still_fails);
        }
    }
    return program;
}

}  // namespace model
