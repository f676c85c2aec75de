#include "scheduler.hpp"

#include <cxxabi.h>

#include <atomic>
#include <cerrno>

#include "report.hpp"

namespace mayfly::detail {
namespace {

class ThreadRoutine final : public Control {
public:
    ThreadRoutine(Scheduler& owner, Stack& thread_stack) noexcept : Control(Kind::thread) {
        state = RoutineState::running;
        scheduler = &owner;
        stack = &thread_stack;
        stack_pointer = &thread_stack;  // any address marks it as started
        id = 0;
    }

    // It is made before the pool that the others come from.
    static void* operator new(std::size_t size) { return ::operator new(size); }
    static void operator delete(void* block) noexcept { ::operator delete(block); }

    void run(bool /*skip*/) override {}
};

}  // namespace

Scheduler::Scheduler()
    : observed(Sanitizers::present()),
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

void Scheduler::switch_carefully(Control& from, Control& to) noexcept {
    // Every switch leaves the thread without exceptions, so only a routine that has some needs to come here.
    const ExceptionState own = std::exchange(*exceptions_, {});
    from.uncaught_exceptions = static_cast<std::uint16_t>(own.uncaught);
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

void Scheduler::start_next(Control& self) noexcept {
    auto& next = *static_cast<Runnable*>(timers.next_due());
    if (!next.is_routine()) {
        switch_to_next(self);
        return;
    }
    timers.pop_due();
    start(self, static_cast<Control&>(next));
}

void Scheduler::switch_away_carefully(Control& self) noexcept {
    if (self.resumer != nullptr) {
        return_to_resumer(self);
        return;
    }
    --here.slices_left;
    switch_to_next(self);
}

void Scheduler::switch_to_next(Control& self) noexcept {
    Control& next = find_next();
    if (&next == &self) {
        tell_of_switch(self, &self);
        self.state = RoutineState::running;
        ++switches;
        return;
    }
    if (!next.started()) give_stack(next);
    switch_to(self, next);
}

void Scheduler::requeue(Control& self) noexcept {
    self.state = RoutineState::ready;
    fire(self);
    switch_away_carefully(self);
}

}  // namespace mayfly::detail
