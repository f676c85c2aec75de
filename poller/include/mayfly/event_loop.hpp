#pragma once

#include <chrono>
#include <cstdint>
#include <utility>

#include <mayfly/clock.hpp>
#include <mayfly/detail/callback.hpp>
#include <mayfly/loop_handle.hpp>

namespace mayfly {
namespace detail {
class Loop;
}

/// Names a callback given to `EventLoop::on_turn`.
enum class TurnHook : std::uint64_t {};

/// The thread's loop. Any wait on the thread's own stack runs it too. Every call throws `UsageError` on
/// another thread; `handle()` gives what other threads may use.
class EventLoop : detail::Pinned {
public:
    /// Made with the thread's environment. Never waits.
    [[nodiscard]] static EventLoop& current();

    /// Runs routines until `stop()`, or until nothing can happen any more: nothing is due, and there is no
    /// deadline, descriptor wait, offload or live `LoopHandle`. Only on the thread's own stack.
    void loop();

    /// Makes `loop()` return once what is due now has run. If it is not running, the next one does. Never
    /// waits.
    void stop();

    /// Calls `callback` on a pooled routine at the end of each turn: before the loop sleeps, and about once a
    /// millisecond while it has no time to. It does not keep the loop alive. Never waits.
    template <Body F>
    TurnHook on_turn(F&& callback) {
        return add_hook(std::forward<F>(callback));
    }

    /// Ends a hook as destroying a `Timer` would. Removing it again does nothing. Waits if the clean-up of a
    /// call in progress does.
    void remove(TurnHook hook);

    /// For a host loop to watch: readable whenever `dispatch()` has work, and quiet otherwise. Never waits.
    [[nodiscard]] int fd();

    /// Runs what is due for about `budget` of real time at most, and never sleeps. True if work is still due.
    /// It is never cancelled, and no routine's exception comes out of it. A routine may call it too. The
    /// caller waits while they run.
    template <Duration D>
    bool dispatch(D budget) {
        return dispatch_for(detail::to_nanoseconds(budget));
    }
    bool dispatch() { return dispatch(std::chrono::milliseconds(1)); }

    /// A `dispatch` for one frame: runs each routine that is ready now once, and then the turn hooks.
    /// Whatever yields or is woken meanwhile runs in the next step. The caller waits while they run.
    bool step();

    /// A handle through which any thread can post. The loop stays alive while one exists. Never waits.
    [[nodiscard]] LoopHandle handle();

private:
    friend detail::Loop;
    explicit EventLoop(detail::Loop& loop) noexcept : loop_(loop) {}

    [[nodiscard]] detail::Loop& own() const;
    TurnHook add_hook(detail::Callback callback);
    bool dispatch_for(Clock::duration budget);

    detail::Loop& loop_;
};

}  // namespace mayfly
