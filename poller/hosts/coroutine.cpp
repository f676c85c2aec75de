#include <mayfly/coroutine.hpp>

#include <mayfly/cancel.hpp>

#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly::detail {

Resumption::~Resumption() {
    coroutine_ = nullptr;
    watcher_ = {};
}

void Resumption::after(Control& task, std::coroutine_handle<> coroutine) {
    require_here(task, "await");
    coroutine_ = coroutine;
    watcher_ = spawn([this, &task] { watch_then_resume(task); }, {.name = "co_await"});
    // Started now: a cancel would skip a body that has not, and strand the coroutine.
    here.scheduler->disarm(watcher_.control());
    here.scheduler->enter(watcher_.control());
}

void Resumption::watch_then_resume(Control& task) {
    const auto wait_for_task = [&task] {
        while (!task.ended()) watch(task, "co_await", Deadline::never());
    };
    try {
        wait_for_task();
    } catch (const Cancelled&) {
        if (!coroutine_) throw;
        // Only `shutdown()` gets here, and it has cancelled the task too.
        const Shield shield;
        wait_for_task();
    }
    if (!coroutine_) return;
    // The coroutine destroys this object as it goes on.
    watcher_.detach();
    coroutine_.resume();
}

}  // namespace mayfly::detail
