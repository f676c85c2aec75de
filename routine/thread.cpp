// Where an environment begins and ends: first use and thread exit.

#include <cxxabi.h>

#include "process_exit.hpp"
#include "scheduler.hpp"
#include "stack/overflow.hpp"
#include "thread_exit.hpp"

extern "C"
    [[gnu::visibility("hidden")]] void* __dso_handle;  // NOLINT(*-reserved-identifier, *-identifier-naming)

namespace mayfly::detail {

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState here{};

namespace {

struct Thread {
    OverflowReporter overflow_reporter;
    Scheduler scheduler;
};

void end_thread(void* pointer) noexcept {
    auto* thread = static_cast<Thread*>(pointer);
    if (thread->scheduler.inherited()) {
        leave_inherited(thread, thread->scheduler);
    } else {
        wind_up(thread->scheduler);
        delete thread;
    }
}

}  // namespace

void create_environment() {
    watch_for_exit();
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
