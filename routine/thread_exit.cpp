#include "thread_exit.hpp"

#include <atomic>
#include <vector>

#include <fmt/format.h>

#include "extras.hpp"
#include "process_exit.hpp"
#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly::detail {
namespace {

/// What can never be freed stays reachable from here, so that leak checkers report only true leaks.
struct Grave {
    std::vector<void*> pointers;
    Grave* next;
};

std::atomic<Grave*> graves{nullptr};

/// Notes what a thread leaves behind. Without the memory to, a leak checker reports it, and nothing worse.
class Remains : Pinned {
public:
    ~Remains() {
        if (grave_ != nullptr) grave_->next = graves.exchange(grave_);
    }

    void add(void* pointer) noexcept try {
        if (grave_ == nullptr) grave_ = new Grave{};
        grave_->pointers.push_back(pointer);
    } catch (const std::bad_alloc&) {  // NOLINT(*-empty-catch)
    }

    void add_frames(Scheduler& scheduler, const Control& routine) noexcept try {
        for (void* word : scheduler.sanitizers.copy_for_leak_check(*routine.stack, routine.stack_pointer))
            add(word);
    } catch (const std::bad_alloc&) {  // NOLINT(*-empty-catch)
    }

private:
    Grave* grave_ = nullptr;
};

/// Leaves a live routine where it stands, with its stack, and out of every queue.
void abandon(Scheduler& scheduler, Control& routine, Remains& remains) {
    if (routine.wait != nullptr) scheduler.end_wait(routine, *routine.wait, Scheduler::Outcome::broken);
    routine.cancel();
    routine.scheduler = nullptr;
    remains.add(&routine);
    if (routine.stack->slab != nullptr) remains.add(routine.stack->slab);
    if (&routine != here.running) remains.add_frames(scheduler, routine);
}

void report_detached(const Scheduler& scheduler) noexcept try {
    constexpr std::size_t most_named = 10;
    std::size_t count = 0;
    std::string names;
    for (const Control& routine : scheduler.routines) {
        if (routine.kind != Kind::task || routine.references > 1 || routine.ended() ||
            &routine == here.running)
            continue;
        if (++count <= most_named) names += (count > 1 ? ", " : "") + label(routine);
    }
    if (count == 0) return;
    warn(fmt::format(
        "mayfly: the thread ended and abandoned {} detached task{}: {}{}; call Environment::shutdown() first",
        count, count > 1 ? "s" : "", names, count > most_named ? ", ..." : ""));
} catch (const std::bad_alloc&) {
    warn("mayfly: the thread ended and abandoned detached tasks; call Environment::shutdown() first");
}

/// For a routine that has ended or never started.
void release(Control& routine, Remains& remains) noexcept {
    if (routine.error != nullptr && !routine.error_delivered) report_at_exit_unless_claimed(routine);
    routine.cancel();
    routine.leave_thread();
    if (routine.ended()) return;
    // A body that never ran goes with its handle. Without one, even its destructor is routine code.
    if (routine.references > 1) {
        --routine.references;
    } else {
        remains.add(&routine);
    }
}

void part_from_routines(Scheduler& scheduler) noexcept {
    Remains remains;
    while (Control* routine = scheduler.routines.front()) {
        if (routine->started() && !routine->ended()) {
            scheduler.routines.pop_front();
            abandon(scheduler, *routine, remains);
        } else {
            release(*routine, remains);
        }
    }
    const Control& own = *scheduler.thread_routine;
    if (&own != here.running || own.region != nullptr)
        abandon(scheduler, *scheduler.thread_routine.release(), remains);
}

}  // namespace

void wind_up(Scheduler& scheduler) noexcept {
    report_detached(scheduler);
    scheduler.dismiss_observers();
    scheduler.watched = false;
    Control& own = *scheduler.thread_routine;
    part_from_routines(scheduler);

    // From here on, destructors of captures and locals find no routine to unwind.
    here = {};
    if (own.extras != nullptr) own.extras->locals.clear();
    while (Job* job = scheduler.jobs.front()) job->abandon();
}

void leave_inherited(void* owner, Scheduler& scheduler) noexcept {
    Remains remains;
    remains.add(owner);
    for (const Control& routine : scheduler.routines) {
        if (routine.started() && !routine.ended() && routine.state != RoutineState::running)
            remains.add_frames(scheduler, routine);
    }
}

void refuse_thread_exit() noexcept {
    // Only what is no C++ exception has no pointer.
    if (std::current_exception() != nullptr) return;
    abort_with(
        "mayfly: pthread_exit, pthread_cancel or another language's exception cannot unwind a routine or a "
        "scope; return from it, and let the thread's own function end the thread");
}

}  // namespace mayfly::detail
