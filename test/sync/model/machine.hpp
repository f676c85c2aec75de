#pragma once

// The documented rules as a plain state machine. It uses nothing of the library.

#include <array>
#include <deque>
#include <vector>

#include "trace.hpp"

namespace model {

/// The rules leave two things open: whether a call that need not wait yields, and which ready case a select
/// takes. This goes through every way to settle them, one run of the machine at a time.
class Choices {
public:
    /// A number below `count`: at first, `likeliest`.
    int choose(int count, int likeliest) {
        if (next_ == path_.size()) path_.push_back({0, count});
        return (likeliest + path_[next_++].tried) % count;
    }

    /// Prepares the next run; false if none is left.
    bool try_another() {
        next_ = 0;
        while (!path_.empty() && ++path_.back().tried == path_.back().count) path_.pop_back();
        return !path_.empty();
    }

private:
    struct Fork {
        int tried;
        int count;
    };

    std::vector<Fork> path_;
    std::size_t next_ = 0;
};

class Machine {
public:
    Machine(const Program& program, const Trace& trace, Choices& choices);

    /// Runs until the program ends or does something else than the trace.
    std::optional<Difference> run();

private:
    /// How far a routine has got with its current step.
    enum class Phase : std::uint8_t { fresh, gave_way, parked, paused, resuming, destroying };

    /// A script or a body that a routine is in.
    struct Frame {
        const Steps* steps;
        const Step* opened_by = nullptr;
        std::size_t next = 0;
        bool cancelled = false;
    };

    struct Actor {
        int slot = 0;
        State state = State::created;
        bool started = false;
        std::vector<Frame> frames{};  // NOLINT(*-redundant-member-init): may then be left out of a list
        Phase phase = Phase::fresh;
        /// What ended its wait.
        Result woken{};  // NOLINT(*-redundant-member-init): likewise
        Actor* resumer = nullptr;
        /// The routine that its current step is about.
        Actor* other = nullptr;
        /// Its handle, and the steps that are about it.
        int holders = 1;
        /// It is ready only because it was cancelled while created or suspended, so it may still be resumed.
        bool roused = false;
        /// How its body ended, and whether anyone has been told.
        Result end{};  // NOLINT(*-redundant-member-init): likewise
        bool told = false;
    };

    /// A place in the line for a primitive, or for the end of `actor->other`.
    struct Place {
        Actor* actor;
        const Step* step;
        bool in_select;
    };

    /// The deadline of a wait, or else of the frame at `depth`.
    struct Alarm {
        int second = 0;
        Actor* actor = nullptr;
        std::optional<std::size_t> depth;
    };

    struct Channel {
        std::deque<int> buffer;
        bool closed = false;
    };

    // scheduling.cpp: who runs when, and cancellation.
    void advance(Actor& self);
    void finish(Actor& self, Result result);
    void leave_frame(Actor& self, Result result);
    void end(Actor& actor, Result result);
    void let_go(Actor& actor);
    void record(int line, Result result);
    void make_ready(Actor& actor);
    void enter(Actor& actor, Actor* resumer);
    void switch_away(Actor& self);
    void park(Actor& self, int seconds);
    void wake(Actor& actor, Result result);
    void cancel_frame(Actor& actor, std::size_t depth);
    static bool is_cancelled(const Actor& actor);
    static bool has_ended(const Actor& actor);
    static const Step& step_of(const Actor& actor);

    // handles.cpp: steps on a slot.
    void on_slot(Actor& self, const Step& step);
    void go_on_destroying(Actor& self);
    void wake_destroyer(const Actor& actor);
    Result result_of_join(Actor& actor);

    // calls.cpp: the other steps.
    void call(Actor& self, const Step& step);
    void call_that_can_wait(Actor& self, const Step& step);
    void complete(Actor& self, Result result);
    bool gives_way(Actor& self, const Step& step);
    [[nodiscard]] bool can_act(const Actor& self, const Step& step) const;
    Result act(Actor& self, const Step& step);
    Result put(const Step& step);
    Result take(const Step& step);
    [[nodiscard]] const Place* first_in_line(Action action, int target) const;
    bool wake_first(Action action, int target, Result result = {});
    void wake_all(Action action, int target, Result result = {});
    void break_waits(Action action, int target);

    const Program& program_;
    const Trace& trace_;
    Choices& choices_;
    std::size_t matched_ = 0;
    std::optional<Difference> difference_;

    std::deque<Actor> actors_;
    Actor* running_ = nullptr;
    std::deque<Actor*> lane_;
    std::vector<Place> places_;
    std::vector<Alarm> alarms_;
    int second_ = 0;

    std::array<Actor*, slots> handles_{};
    std::array<Channel, primitives> channels_;
    std::array<int, primitives> permits_{};
    std::array<Actor*, primitives> lock_holders_{};
};

}  // namespace model
