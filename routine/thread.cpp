// Where an environment begins and ends: first use and thread exit.

#include "thread.hpp"

#include <cxxabi.h>

#include <atomic>
#include <cstdlib>
#include <vector>

#include <fmt/format.h>

#include "extras.hpp"
#include "report.hpp"
#include "scheduler.hpp"
#include "stack/overflow.hpp"

extern "C"
    [[gnu::visibility("hidden")]] void* __dso_handle;  // NOLINT(*-reserved-identifier, *-identifier-naming)

namespace mayfly::detail {

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState here{};

namespace {

struct Thread {
    OverflowReporter overflow_reporter;
    Scheduler scheduler;
};

/// What can never be freed stays reachable from here, so that leak checkers report only true leaks.
struct Grave {
    std::vector<void*> pointers;
    Grave* next;
};

std::atomic<Grave*> graves{nullptr};
std::atomic<bool> exiting{false};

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

void end_thread(void* pointer) noexcept {
    auto* thread = static_cast<Thread*>(pointer);
    Scheduler& scheduler = thread->scheduler;
    Remains remains;
    if (scheduler.inherited()) {
        remains.add(thread);
        for (const Control& routine : scheduler.routines) {
            if (!routine.started() || routine.ended() || routine.state == RoutineState::running) continue;
            remains.add_frames(scheduler, routine);
        }
        return;
    }
    report_detached(scheduler);
    scheduler.dismiss_observers();
    // After exit() their handles may never be destroyed.
    for (Control& routine : scheduler.routines) {
        if (routine.state == RoutineState::failed && routine.error != nullptr &&
            !std::exchange(routine.error_delivered, true)) {
            print(failure_of(routine));
        }
    }

    scheduler.watched = false;
    while (Control* routine = scheduler.routines.front()) {
        if (routine->started() && !routine->ended()) {
            scheduler.routines.pop_front();
            abandon(scheduler, *routine, remains);
            continue;
        }
        routine->cancel();
        routine->leave_thread();
        if (routine->ended()) continue;
        // A body that never ran goes with its handle. Without one, even its destructor is routine code.
        if (routine->references > 1) {
            --routine->references;
        } else {
            remains.add(routine);
        }
    }
    Control& own = *scheduler.thread_routine;
    if (&own != here.running || own.region != nullptr)
        abandon(scheduler, *scheduler.thread_routine.release(), remains);

    // From here on, destructors of captures and locals find no routine to unwind.
    here = {};
    if (own.extras != nullptr) own.extras->locals.clear();
    while (Job* job = scheduler.jobs.front()) job->abandon();
    delete thread;
}

}  // namespace

bool process_is_exiting() noexcept { return exiting; }

void create_environment() {
    [[maybe_unused]] static const int at_exit = std::atexit([] { exiting = true; });
    [[maybe_unused]] static const bool described = (describe_layout_for_debugger(), true);
    auto* thread = new Thread;
    // Unlike a thread_local object, this can be registered again by code that runs during thread exit.
    abi::__cxa_thread_atexit(end_thread, thread, static_cast<void*>(&__dso_handle));
    here = {.running = thread->scheduler.thread_routine.get(),
            .scheduler = &thread->scheduler,
            .yielding_calls = 0,
            .slices_left = 1};
}

}  // namespace mayfly::detail
