// A routine's life: admission, its outermost frame, its end, and the release of what it held.

#include <unistd.h>

#include <system_error>

#include <mayfly/cancel.hpp>
#include <mayfly/detail/join.hpp>
#include <mayfly/task.hpp>

#include <fmt/format.h>

#include "diagnostics/throw_site.hpp"
#include "extras.hpp"
#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly::detail {
namespace {

void fail(Control& self) noexcept {
    self.error = std::current_exception();
    keep_throw_site(self);
}

void run_body(Control& self) noexcept {
    try {
        MAYFLY_NOTE_THROW_SITES();
        self.ended_by_cancel = self.cancel_requested;
        self.run(self.cancel_requested);
    } catch (const Cancelled&) {
        // One that this routine was never sent is a stray exception like any other.
        self.ended_by_cancel = self.cancel_requested;
        if (!self.cancel_requested) fail(self);
    } catch (...) {
        fail(self);
    }
}

constexpr std::uint64_t suspicious_resumes = 1'000'000;

void warn_of_endless_clean_up(const Control& routine) noexcept {
    warn(fmt::format("mayfly: {} is being destroyed, but keeps suspending inside a Shield and may never end",
                     label(routine)));
}

}  // namespace

void* Control::operator new(std::size_t size) {  // NOLINT(*-new-delete-overloads)
    return here.scheduler != nullptr ? here.scheduler->memory.allocate(size) : ::operator new(size);
}

void Control::operator delete(void* block, std::size_t size) noexcept {
    if (here.scheduler != nullptr) {
        here.scheduler->memory.deallocate(block, size);
    } else {
        ::operator delete(block);
    }
}

void Control::delete_extras() const noexcept { delete extras; }

std::string_view Control::name() const noexcept {
    return extras != nullptr ? extras->name : std::string_view();
}

[[gnu::noinline]] StackPool& Control::apply(const Options& options) {
    if (!options.name.empty()) Extras::of(*this).name = options.name;
    Memory& memory = here.scheduler->memory;
    return options.stack_size == 0 ? memory.default_pool() : memory.pool(options.stack_size);
}

void Control::admit(const Options& options, std::source_location where) {
    Scheduler& owner = Scheduler::current();
    StackPool& usual = owner.memory.default_pool();
    pool = options.name.empty() && options.stack_size == 0 ? &usual : &apply(options);
    // The last stack is left to callbacks, so that timers still fire when stacks have run out.
    const std::size_t leaving = pool == &usual && kind != Kind::callback ? 1 : 0;
    try {
        pool->reserve(leaving);
    } catch (const std::system_error&) {
        // Spare stacks of other sizes may be what is in the way. Trimming can drop this pool too.
        owner.memory.trim();
        pool = &apply(options);
        pool->reserve(leaving);
    }

    scheduler = &owner;
    id = owner.new_id();
    spawned_at = where;
    owner.routines.push_back(*this);
    ++owner.live_routines;
    ++references;  // a live routine holds itself
    if (kind == Kind::task || kind == Kind::child) owner.make_ready(*this);
}

void Control::leave_thread() noexcept {
    if (has_stack) {
        stack->pool->give_back(*stack);
        has_stack = false;
    } else if (!ended()) {
        pool->unreserve();
    }
    scheduler->forget(*this);
}

void Control::destroy() noexcept {
    if (scheduler != nullptr) {
        if (!Scheduler::is_here_or_abort(scheduler)) return;
        leave_thread();
    }
    report_failure(*this);
    delete this;
}

void Control::rethrow() {
    if (Scheduler::is_here(scheduler) && !keeps_stack()) leave_thread();
    error_delivered = true;
    if (here.running != nullptr) pass_throw_site(*this, *here.running);
    std::rethrow_exception(error);
}

void Control::unwind() noexcept {
    if (!Scheduler::is_here_or_abort(scheduler)) return;
    request_cancel();
    if (state == RoutineState::running) return;
    if (state == RoutineState::ready) {
        scheduler->disarm(*this);
        scheduler->enter(*this);
    }
    for (std::uint64_t resumes = 0; !ended();) {
        if (state == RoutineState::suspended) {
            // Shielded, and its owner is going: nobody else would resume it.
            if (++resumes == suspicious_resumes) warn_of_endless_clean_up(*this);
            scheduler->enter(*this);
            // A timeout inside the shield may be all that can end it, so the clock must be looked at.
            if (--here.slices_left <= 0) scheduler->has_had_its_share();
            continue;
        }
        try {
            const Shield shield;
            unwinder = here.running;
            watch(*this, "the clean-up of a routine being destroyed", Deadline::never());
            unwinder = nullptr;
        } catch (const Deadlock& deadlock) {
            abort_with(deadlock.what());
        }
    }
}

std::vector<RoutineId> WaitingFor::holders() const { return {routine_.id}; }

void refuse_join(const Control& routine) {
    require_here(routine, "join");
    refuse(routine, "join", "a routine cannot join itself; return from it instead");
}

void throw_instead_of_result(Control& task) {
    if (task.state == RoutineState::failed) task.rethrow();
    if (task.ended_by_cancel) throw TaskCancelled(fmt::format("mayfly: {} was cancelled", label(task)));
    refuse(task, "join", "an earlier join() took its result; use wait() to wait again");
}

}  // namespace mayfly::detail

void mayfly_run_routine() noexcept {
    using namespace mayfly;
    using namespace mayfly::detail;
    keep_frame_pointer();
    Control& self = *here.running;
    Scheduler& scheduler = *here.scheduler;
    if (scheduler.sanitized_) scheduler.sanitizers.arrived(*self.stack);

    run_body(self);
    const bool failed = self.error != nullptr;
    if (&scheduler != here.scheduler) [[unlikely]] {
        // A forked child has run off the end of the routine that forked, with no thread to return to.
        report_failure(self);
        _exit(failed ? 1 : 0);
    }
    if (self.extras != nullptr) {
        // No exception is unwinding any more, so a cancel would come out of a destructor that waits.
        const Shield shield;
        self.extras->destroy_locals();
    }
    self.conclude(self.references == 1);
    if (self.error != nullptr && self.references == 1) report_failure(self);

    self.state = failed ? RoutineState::failed : RoutineState::finished;
    --scheduler.live_routines;
    self.watchers.wake_all();
    scheduler.exit(self);
}
