#include <mayfly/environment.hpp>

#include <new>
#include <vector>

#include <mayfly/detail/ref.hpp>

#include "diagnostics/inspection.hpp"
#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly {
namespace {

/// Newest first: a child may borrow from its parent.
void unwind_all(detail::Scheduler& scheduler) {
    auto& routines = scheduler.routines;
    // From null, it gives the newest.
    const auto older_live = [&](detail::Control* routine) -> detail::Control* {
        while (routine != routines.front()) {
            routine = routine != nullptr ? routine->siblings.previous : routines.back();
            if (!routine->ended()) return routine;
        }
        return nullptr;
    };
    for (detail::Control* each = nullptr; (each = older_live(each)) != nullptr;) each->request_cancel();

    std::vector<detail::Ref<detail::Control>> live;
    try {
        live.reserve(scheduler.live_routines);
    } catch (const std::bad_alloc&) {
        // Slower, but this is how a program gets its memory back.
        while (detail::Control* newest = older_live(nullptr)) detail::Ref(*newest)->unwind();
        return;
    }
    for (detail::Control& routine : routines) {
        if (!routine.ended()) live.emplace_back(routine);
    }
    for (; !live.empty(); live.pop_back()) {
        if (!live.back()->ended()) live.back()->unwind();
    }
}

}  // namespace

Environment& Environment::current() { return detail::Scheduler::current().environment; }

detail::Scheduler& Environment::scheduler() const {
    if (&scheduler_ != detail::here.scheduler) {
        detail::misuse("this Environment belongs to another thread or process; use Environment::current()");
    }
    return scheduler_;
}

std::size_t Environment::routine_count() const { return scheduler().live_routines; }

void Environment::set_default_stack_size(std::size_t size) {
    scheduler().memory.set_default_stack_size(size);
}

std::size_t Environment::default_stack_size() const { return scheduler().memory.default_pool().stack_size(); }

ErrorHandler Environment::on_error(ErrorHandler handler) {
    auto& installed = scheduler().error_handler;
    ErrorHandler previous = installed ? *installed : nullptr;
    installed = handler ? std::make_shared<ErrorHandler>(std::move(handler)) : nullptr;
    return previous;
}

void Environment::shutdown() {
    detail::Scheduler& owner = scheduler();
    if (detail::here.running->kind != detail::Kind::thread) {
        detail::misuse(
            "shutdown() from inside a routine would unwind its caller; stop the loop, and call it from the "
            "thread's own stack");
    }
    // Clean-ups may start more routines and timers, and may need the timers that exist.
    do {
        unwind_all(owner);
        detail::Job::cancel_timers(owner);
    } while (owner.live_routines != 0);
    trim();
}

void Environment::trim() {
    scheduler().memory.trim();
    scheduler_.timers.shrink();
    scheduler_.note_change();
}

std::string Environment::dump() const { return detail::dump(scheduler()); }

std::vector<RoutineInfo> Environment::routines() const { return detail::inspect(scheduler(), nullptr, true); }

Counters Environment::counters() const {
    const detail::Scheduler& owner = scheduler();
    const auto& expiries = owner.timers.expiries();
    Counters counters{.switches = owner.switches,
                      .wakeups = owner.wakeups,
                      .loop_sleeps = owner.sleeps,
                      .timers_fired = expiries.count,
                      .timers_pending = owner.timers.size(),
                      .loop_lag = expiries.last_lag,
                      .worst_loop_lag = expiries.worst_lag,
                      .routines = owner.live_routines};
    for (const auto& [size, pool] : owner.memory.pools()) {
        counters.stacks += pool.total();
        counters.stack_bytes += pool.total() * size;
        counters.spare_stacks += pool.spare();
    }
    return counters;
}

}  // namespace mayfly
