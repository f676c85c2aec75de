#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include <mayfly/clock.hpp>
#include <mayfly/descriptor.hpp>
#include <mayfly/detail/pinned.hpp>

namespace mayfly {

/// What an adapter for a host loop is built on: a claim on the thread's loop, and a descriptor to watch.
/// It may outlive the thread's environment. Destroy it on its own thread.
class HostLink : detail::Pinned {
public:
    /// Says how many of the host's loops or callbacks are in progress on this thread. With it, a `dispatch`
    /// never returns into the host underneath a nested loop that a routine has opened.
    using Depth = int (*)() noexcept;
    /// Has the host call `dispatch` in its next iteration, or returns false. It is called on this thread,
    /// outside any `dispatch`, and must not use mayfly.
    using Summon = bool (*)(void* context) noexcept;

    static constexpr std::chrono::milliseconds default_budget{1};

    /// Throws `UsageError` if the thread has a host already, and `std::system_error` if descriptors have run
    /// out. Never waits.
    explicit HostLink(Clock::duration budget = default_budget, Depth depth = nullptr);
    ~HostLink();

    /// Like `EventLoop::fd`, but open for as long as this object lives. Never waits.
    [[nodiscard]] int fd() const noexcept { return fd_.get(); }

    /// Offers a way to tell the host of work that its own code has made due, which saves the descriptor's
    /// three system calls. The descriptor must still be watched. Never waits.
    void summon_with(Summon summon, void* context) noexcept;

    /// `EventLoop::dispatch`. A routine may destroy this object meanwhile. Throws `UsageError` on another
    /// thread. The caller waits while routines run.
    void dispatch() const;
    /// `dispatch` for a callback that a host's C frames call: on another thread it says so and aborts. Waits
    /// as that does.
    void dispatch_or_abort() const noexcept;

private:
    [[nodiscard]] bool is_here() const noexcept;

    Descriptor fd_;
    Clock::duration budget_;
    std::uint64_t serial_;
    std::shared_ptr<void> alive_;  // tells the loop of an end on another thread
};

}  // namespace mayfly
