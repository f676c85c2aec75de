#include "scheduler.hpp"

#include <cxxabi.h>

#include <atomic>
#include <cerrno>

#include <mayfly/this_routine.hpp>

#include "diagnostics/inspection.hpp"
#include "held_time.hpp"
#include "report.hpp"
#include "thread.hpp"

namespace mayfly::detail {
namespace {

// Leaves room for the kernel's own lateness within the promised 200 us.
constexpr auto batch_window = std::chrono::microseconds(150);

class ThreadRoutine final : public Control {
public:
    ThreadRoutine(Scheduler& owner, Stack& thread_stack) noexcept : Control(Kind::thread) {
        state = RoutineState::running;
        scheduler = &owner;
        stack = &thread_stack;
        stack_pointer = &thread_stack;  // any address marks it as started
        id = 0;
    }

    void run(bool /*skip*/) override {}
};

}  // namespace

/// Marks work that the loop does on a routine's stack: its `errno` and its wake-ups are not the routine's.
class Scheduler::LoopWork : Pinned {
public:
    explicit LoopWork(Scheduler& scheduler) noexcept : scheduler_(scheduler) { scheduler.in_loop_ = true; }
    ~LoopWork() {
        scheduler_.in_loop_ = false;
        errno = saved_errno_;
    }

private:
    Scheduler& scheduler_;
    int saved_errno_ = errno;
};

Scheduler::Scheduler()
    : observed(Sanitizers::present()),
      memory(!Sanitizers::present()),
      sanitizers(thread_stack),
      thread_routine(std::make_unique<ThreadRoutine>(*this, thread_stack)),
      errno_(&errno),
      exceptions_(reinterpret_cast<ExceptionState*>(abi::__cxa_get_globals())),
      sanitized_(Sanitizers::present()) {
    driver = make_driver(*this);
}

Scheduler::~Scheduler() = default;

bool Scheduler::is_here(const Scheduler* owner) {
    if (owner == nullptr) return false;
    if (owner == here.scheduler) return true;
    if (owner->inherited()) return false;
    misuse("a routine or timer was touched from another thread; send it work with LoopHandle::post instead");
}

bool Scheduler::is_here_or_abort(const Scheduler* owner) noexcept {
    try {
        return is_here(owner);
    } catch (const UsageError& error) {
        if (!process_is_exiting()) abort_with(error.what());
        return false;
    }
}

void Scheduler::take_ids() noexcept {
    // In blocks, so that threads do not fight over one cache line.
    constexpr RoutineId block = 4096;
    static std::atomic<RoutineId> taken{0};
    next_id_ = taken.fetch_add(block, std::memory_order_relaxed);
    last_id_ = next_id_ + block;
}

inline void Scheduler::give_stack(Control& routine) const noexcept {
    if (!routine.has_stack) {
        routine.stack = &routine.pool->take();
        routine.has_stack = true;
    }
    routine.stack_pointer = &routine.stack->first_frame;
    if (sanitized_) Sanitizers::starting(*routine.stack);
}

inline Control& Scheduler::next_due() noexcept {
    if (here.slices_left <= 0 && !pacer_.looked_just_now(here.slices_left)) [[unlikely]] {
        look_around(switches + 1);
    }
    for (;;) {
        if (explorer) [[unlikely]] {
            explorer->shuffle(timers);
        }
        auto* event = static_cast<Runnable*>(timers.pop_due());
        if (event == nullptr) [[unlikely]] {
            idle();
        } else if (event->is_routine) [[likely]] {
            return *static_cast<Control*>(event);
        } else if (const LoopWork work(*this); Control* runner = static_cast<Job*>(event)->make_runner()) {
            return *runner;
        }
    }
}

void Scheduler::switch_carefully(Control& from, Control& to) noexcept {
    // Every switch leaves the thread without exceptions, so only a routine that has some needs to come here.
    const ExceptionState own = std::exchange(*exceptions_, {});
    from.uncaught_exceptions = own.uncaught;
    from.saved_errno = *errno_;
    tell_of_switch(from, &to);
    hand_thread_to(to);
    if (sanitized_) {
        sanitizers.switch_stacks(from.stack, &from.stack_pointer, *to.stack, to.stack_pointer);
    } else {
        mayfly_switch(&from.stack_pointer, to.stack_pointer);
    }
    from.uncaught_exceptions = 0;
    *exceptions_ = own;
}

void Scheduler::start(Control& from, Control& to) noexcept {
    give_stack(to);
    switch_to(from, to);
}

void Scheduler::switch_away_slowly(Control& self) noexcept {
    Control& next = next_due();
    if (&next == &self) {
        tell_of_switch(self, &self);
        self.state = RoutineState::running;
        ++switches;
        return;
    }
    if (!next.started()) give_stack(next);
    switch_to(self, next);
}

void Scheduler::exit(Control& self) noexcept {
    // The next routine is chosen before the stack goes back, because choosing may sleep and trim the pool.
    // The reservation ends first: a callback that comes due meanwhile may need it.
    if (!self.keeps_stack()) self.stack->pool->unreserve();
    Control* next = std::exchange(self.resumer, nullptr);
    if (next == nullptr) {
        --here.slices_left;
        next = &next_due();
    }
    if (observed) [[unlikely]] {
        tell_of_switch(self, next);
        sanitizers.ending(*self.stack);
    }
    if (!self.keeps_stack()) {
        // Still in use until the switch, but only `next` can take it, and that starts from the top.
        self.stack->pool->put_back(*self.stack);
        self.has_stack = false;
        if (self.error == nullptr) forget(self);
    }
    self.unref();

    if (!next->started()) give_stack(*next);
    hand_thread_to(*next);
    if (sanitized_) sanitizers.switch_stacks(nullptr, &discarded_, *next->stack, next->stack_pointer);
    mayfly_jump(next->stack_pointer);
}

void Scheduler::look_around(std::uint64_t switches_by_then) noexcept {
    const LoopWork work(*this);
    const auto now = real_now();
    here.slices_left = explorer ? 1 : pacer_.look(now, switches_by_then);
    for (Observer& observer : observers_) observer.served_loop();
    timers.expire(clock_at(now));
    if (pacer_.time_to_tidy()) memory.tidy(now);
    driver->glance(now);
}

bool Scheduler::has_had_its_share() noexcept {
    if (pacer_.looked_just_now(here.slices_left)) return false;
    look_around(switches);
    return (explorer ? explorer->yields() : pacer_.share_is_over()) && timers.next_due() != nullptr;
}

Clock::time_point Scheduler::wake_time() noexcept { return timers.batch_end(batch_window); }

void Scheduler::idle() noexcept {
    const LoopWork work(*this);
    const auto before = real_now();
    timers.expire(clock_at(before));
    if (timers.next_due() != nullptr) return;

    ++sleeps;
    tell_of_switch(*here.running, nullptr);
    memory.tidy(before);
    timers.shrink();
    if (!driver->sleep(memory.tidy_time())) {
        if (on_thread_stack->wait == nullptr) abort_with("mayfly: deadlock: nothing can run\n" + dump(*this));
        Wait& wait = *on_thread_stack->wait;
        end_wait(*on_thread_stack, wait, wait.stall_is_end_ ? Outcome::timed_out : Outcome::stalled);
        return;
    }
    const auto after = real_now();
    pacer_.slept(before, after);
    timers.expire(clock_at(after));
}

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

void Scheduler::requeue(Control& self) noexcept {
    self.state = RoutineState::ready;
    fire(self);
    switch_away(self);
}

namespace {

[[gnu::noinline]] void suspend_carefully(Control& self) {
    self.check_cancelled();
    self.state = RoutineState::suspended;
    if (self.kind == Kind::generator) {
        if (self.resumer == nullptr) self.watchers.wake_all();
    } else if (Control* unwinder = self.unwinder; unwinder != nullptr && unwinder->wait != nullptr) {
        // Only this watcher: those that join keep their places in line.
        here.scheduler->end_wait(*unwinder, *unwinder->wait, Scheduler::Outcome::fired);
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
    if (self.may_be_cancelled || scheduler.watched) [[unlikely]] {
        yield_carefully(self);
        return;
    }
    self.state = RoutineState::ready;
    scheduler.timers.fire_idle(self);
    scheduler.switch_away(self);
}

void share_thread(QueuesInUse queues) {
    Scheduler& scheduler = *here.scheduler;
    Control& self = *here.running;
    if (scheduler.has_had_its_share()) {
        YieldingCall call{.queues = queues, .broken = false, .links = {}};
        scheduler.yielding_calls.push_back(call);
        ++here.yielding_calls;
        scheduler.requeue(self);
        --here.yielding_calls;
        scheduler.yielding_calls.erase(call);
        self.check_cancelled();
        if (call.broken) throw BrokenWait("mayfly: the primitive that this call was using was destroyed");
    }
    // The look at the clock may have expired one of the routine's own regions.
    self.check_cancelled();
}

}  // namespace mayfly::detail
