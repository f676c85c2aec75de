#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <mayfly/detail/fork_stamp.hpp>
#include <mayfly/environment.hpp>
#include <mayfly/timer_heap.hpp>
#include <mayfly/wait.hpp>

#include "diagnostics/explorer.hpp"
#include "diagnostics/observer.hpp"
#include "driver.hpp"
#include "job.hpp"
#include "pacer.hpp"
#include "stack/memory.hpp"
#include "switch/sanitizers.hpp"
#include "switch/switch.hpp"

namespace mayfly::detail {

/// The per-thread state of C++ exceptions, as the Itanium ABI lays it out.
struct ExceptionState {
    void* caught;
    unsigned uncaught;
};

/// A call that could have finished at once, while it yields for fairness.
struct YieldingCall {
    QueuesInUse queues;
    bool broken;
    Links<YieldingCall> links;
};

struct Loan;

struct WakerSlot {
    WaitQueue<>* queue;
    std::uint64_t serial;
    std::size_t next_free;
};

/// A thread's environment: decides who runs next, and switches straight from one routine to the other.
class [[gnu::visibility("hidden")]] Scheduler : Pinned {
public:
    using Outcome = Wait::Outcome;

    Scheduler();
    ~Scheduler();

    static Scheduler& current() {
        if (here.scheduler == nullptr) [[unlikely]] {
            create_environment();
        }
        return *here.scheduler;
    }

    /// Whether a parent process made this scheduler. Its routines never run here.
    [[nodiscard]] bool inherited() const noexcept { return origin_.inherited(); }
    /// Whether `owner` is this thread's. False if it is gone or inherited; throws `UsageError` for another
    /// thread's.
    static bool is_here(const Scheduler* owner);
    /// `is_here` for destructors, which abort instead of throwing.
    static bool is_here_or_abort(const Scheduler* owner) noexcept;

    // Every change to the heap goes through these, so that a host loop hears of it.
    void fire(TimerEvent& event) noexcept {
        timers.fire(event);
        note_change();
    }
    [[gnu::always_inline]] void arm(TimerEvent& event, Deadline deadline) {
        timers.arm(event, deadline.time());
        note_change();
    }
    void disarm(TimerEvent& event) noexcept {
        event.cancel();
        note_change();
    }
    // NOLINTNEXTLINE(*-make-member-function-const): the driver changes the scheduler
    void note_change() noexcept {
        if (watched) [[unlikely]] {
            driver->changed();
        }
    }

    void count_as_ready(Control& routine) noexcept {
        routine.state = RoutineState::ready;
        ++wakeups;
    }

    void make_ready(Control& routine) noexcept {
        count_as_ready(routine);
        if (observed) [[unlikely]] {
            tell_of_wake(routine);
        }
        fire(routine);
    }

    /// Whether there is a scheduler, and no host loop, observer or sanitizer is to hear of its wake-ups.
    [[nodiscard]] static bool is_unheard(const Scheduler* scheduler) noexcept {
        return scheduler != nullptr && !scheduler->watched && !scheduler->observed;
    }

    /// `make_ready` for an idle routine, when nobody is to hear of it. It calls nothing.
    void make_ready_unheard(Control& routine) noexcept {
        count_as_ready(routine);
        timers.fire_idle(routine);
    }

    /// Decides a pending wait and, if its routine is parked on it, makes that routine due.
    void end_wait(Control& routine, Wait& wait, Outcome outcome, ClauseLink* winner = nullptr) noexcept {
        wait.disarm(outcome);
        wait.clauses_ = winner;
        if (routine.wait != &wait) [[unlikely]] {
            return;
        }
        routine.wait = nullptr;
        make_ready(routine);
    }

    /// Passes control to the resumer, or else to whatever is due. The caller has set its own state, and is
    /// not at the front of the lane.
    [[gnu::always_inline]] void switch_away(Control& self) noexcept {
        if (self.resumer != nullptr) [[unlikely]] {
            return_to_resumer(self);
            return;
        }
        auto* next = static_cast<Runnable*>(timers.next_due());
        if (--here.slices_left <= 0 || next == nullptr) [[unlikely]] {
            switch_to_next(self);
        } else if (next->stack_pointer == nullptr) [[unlikely]] {
            start_next(self);
        } else {
            timers.pop_due();
            switch_to(self, *static_cast<Control*>(next));
        }
    }

    /// `switch_away` for a caller that may be at the front.
    void switch_away_carefully(Control& self) noexcept;

    [[gnu::always_inline]] void return_to_resumer(Control& self) noexcept {
        switch_to(self, *std::exchange(self.resumer, nullptr));
    }

    /// What a routine waits on while it destroys another, which it must resume should that one suspend.
    static constexpr auto unwinding = std::to_array("the clean-up of a routine being destroyed");
    void wake_unwinder(Control& routine) noexcept;

    /// Sends the running routine to the back of the lane.
    void requeue(Control& self) noexcept;

    /// Runs `routine` as a nested resume.
    [[gnu::always_inline]] void enter(Control& routine) noexcept {
        routine.resumer = here.running;
        if (!routine.started()) [[unlikely]] {
            start(*here.running, routine);
            return;
        }
        switch_to(*here.running, routine);
    }

    void forget(Control& routine) noexcept {
        routines.erase(routine);
        routine.scheduler = nullptr;
    }

    /// Makes a wait end as if it had timed out, not with `Deadlock`, when nothing can happen any more.
    static void end_when_stalled(Wait& wait) noexcept { wait.stall_is_end_ = true; }

    /// When the loop should next wake for a deadline.
    [[nodiscard]] Clock::time_point wake_time() noexcept;

    /// See `detail::share_thread`.
    bool has_had_its_share() noexcept;
    /// For `Driver::glance`: makes a routine that is only looking at the clock yield.
    void end_share() noexcept { pacer_.end_share(); }

    /// For thread exit.
    void dismiss_observers() noexcept;

    [[nodiscard]] bool has_id() const noexcept { return next_id_ != last_id_; }
    void take_ids() noexcept;
    /// Only if `has_id`.
    RoutineId id_in_hand() noexcept { return ++next_id_; }
    RoutineId new_id() noexcept {
        if (!has_id()) take_ids();
        return id_in_hand();
    }

    TimerHeap timers;
    bool watched = false;  // a host loop is asleep on the loop's descriptor
    bool observed;         // an observer or a sanitizer hears of each switch
    std::size_t live_routines = 0;
    std::uint64_t switches = 0;
    std::uint64_t wakeups = 0;
    std::uint64_t sleeps = 0;
    std::optional<Explorer> explorer;
    List<Control, &Control::siblings> routines;  // live, or holding a stack or an undelivered exception
    List<Job, &Job::siblings> jobs;
    List<Job, &Job::put_off_links> jobs_put_off;  // for want of a routine; only the first tries again
    List<YieldingCall, &YieldingCall::links> yielding_calls;
    Memory memory;
    Stack thread_stack{};
    Sanitizers sanitizers;
    std::unique_ptr<Control> thread_routine;
    Control* on_thread_stack = thread_routine.get();  // whose frames are the newest there
    Loan* loan = nullptr;                             // the innermost
    std::vector<WakerSlot> waker_slots;
    std::size_t free_waker_slot = SIZE_MAX;
    std::shared_ptr<ErrorHandler> error_handler;
    Environment environment{*this};
    std::unique_ptr<Driver> driver;

private:
    // Everything is restored before the switch, so that it is a tail call straight back into users' code.
    [[gnu::always_inline]] void switch_to(Control& from, Control& to) noexcept {
        if (exceptions_->caught != nullptr || (exceptions_->uncaught | unsigned{observed}) != 0)
            [[unlikely]] {
            switch_carefully(from, to);
            return;
        }
        void* continue_from = to.stack_pointer;
        from.saved_errno = *errno_;
        hand_thread_to(to);
        mayfly_switch(&from.stack_pointer, continue_from);
    }

    [[gnu::always_inline]] void hand_thread_to(Control& to) noexcept {
        *errno_ = to.saved_errno;
        to.state = RoutineState::running;
        here.running = &to;
        ++switches;
    }

    void give_stack(Control& routine) const noexcept {
        if (!routine.has_stack) {
            routine.stack = &routine.pool->take();
            routine.has_stack = true;
        }
        routine.stack_pointer = &routine.stack->first_frame;
        if (sanitized_) Sanitizers::starting(*routine.stack);
    }

    [[gnu::noinline]] void switch_to_next(Control& self) noexcept;
    [[gnu::noinline]] void start_next(Control& self) noexcept;
    [[gnu::noinline]] void start(Control& from, Control& to) noexcept;
    [[gnu::noinline]] void switch_carefully(Control& from, Control& to) noexcept;
    /// The last act of a routine.
    [[noreturn, gnu::always_inline]] inline void exit(Control& self) noexcept;
    void tell_of_switch(const Control& from, const Control* to) const noexcept;
    void tell_of_wake(const Control& routine) const noexcept;
    [[gnu::always_inline]] inline Control& next_due() noexcept;
    [[gnu::noinline]] Control& find_next() noexcept;
    void look_around(std::uint64_t switches_by_then) noexcept;
    void idle() noexcept;

    class LoopWork;
    friend Observer;
    friend void ::mayfly_run_routine() noexcept;

    int* errno_;
    ExceptionState* exceptions_;
    bool sanitized_;
    bool in_loop_ = false;
    List<Observer, &Observer::links> observers_;
    void* discarded_ = nullptr;
    Pacer pacer_;
    RoutineId next_id_ = 0;
    RoutineId last_id_ = 0;
    ForkStamp origin_;
};

}  // namespace mayfly::detail
