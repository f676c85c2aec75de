// A control block's life: admission, and the release of what it held.

#include <system_error>

#include <mayfly/cancel.hpp>
#include <mayfly/detail/block_allocator.hpp>
#include <mayfly/detail/join.hpp>
#include <mayfly/task.hpp>

#include <fmt/format.h>

#include "diagnostics/throw_site.hpp"
#include "extras.hpp"
#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly::detail {
namespace {

[[gnu::noinline]] void* allocate_first(std::size_t size) {
    return Scheduler::current().memory.blocks().allocate(size);
}

constexpr std::size_t in_words(std::size_t size) { return size + (-size % alignof(void*)); }

constexpr std::uint64_t suspicious_resumes = 1'000'000;

void warn_of_endless_clean_up(const Control& routine) noexcept {
    warn("mayfly: a routine that is being destroyed keeps suspending inside a Shield", [&] {
        return fmt::format(
            "mayfly: {} is being destroyed, but keeps suspending inside a Shield and may never end",
            label(routine));
    });
}

}  // namespace

void* Control::operator new(std::size_t size) {  // NOLINT(*-new-delete-overloads)
    if (here.scheduler == nullptr) [[unlikely]] {
        return allocate_first(size);
    }
    return here.scheduler->memory.blocks().allocate(size);
}

void Control::operator delete(void* block, std::size_t size) noexcept {
    if (here.scheduler != nullptr) [[likely]] {
        here.scheduler->memory.blocks().deallocate(block, size);
    } else {
        BlockPool::release(block, size);
    }
}

void* allocate_block(std::size_t size) { return Control::operator new(in_words(size)); }

void free_block(void* block, std::size_t size) noexcept { Control::operator delete(block, in_words(size)); }

void Control::delete_extras() const noexcept { delete extras; }

std::string_view Control::name() const noexcept {
    return extras != nullptr ? extras->name : std::string_view();
}

inline void Control::enrol(Scheduler& owner) noexcept {
    scheduler = &owner;
    id = owner.id_in_hand();
    owner.routines.push_back(*this);
    ++owner.live_routines;
    ++references;  // a live routine holds itself
}

void Control::admit_with_defaults() {
    Scheduler* owner = here.scheduler;
    if (!Scheduler::is_unheard(owner) || !owner->has_id() || !owner->memory.default_pool().try_reserve(1))
        [[unlikely]] {
        static constexpr Options defaults;
        admit_with(defaults);
        return;
    }
    pool = &owner->memory.default_pool();
    enrol(*owner);
    if (starts_queued()) owner->make_ready_unheard(*this);
}

[[gnu::noinline]] void Control::admit_with(const Options& options) {
    Scheduler& owner = Scheduler::current();
    if (!options.name.empty()) Extras::of(*this).name = options.name;
    Memory& memory = owner.memory;
    const auto find_pool = [&] {
        return options.stack_size == 0 ? &memory.default_pool() : &memory.pool(options.stack_size);
    };
    pool = find_pool();
    // The last stack is left to callbacks, so that timers still fire when stacks have run out.
    const std::size_t leaving = pool == &memory.default_pool() && kind != Kind::callback ? 1 : 0;
    try {
        pool->reserve(leaving);
    } catch (const std::system_error&) {
        // Spare stacks of other sizes may be what is in the way. Trimming can drop this pool too.
        memory.trim();
        pool = find_pool();
        pool->reserve(leaving);
    }

    if (!owner.has_id()) owner.take_ids();
    enrol(owner);
    if (starts_queued()) owner.make_ready(*this);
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
            watch(*this, Scheduler::unwinding.data(), Deadline::never());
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
