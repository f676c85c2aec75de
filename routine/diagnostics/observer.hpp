#pragma once

#include <mayfly/detail/control.hpp>

namespace mayfly::detail {

/// Hears what a scheduler does. While there is none, the hot paths pay nothing for it.
class Observer : Pinned {
public:
    /// The thread passes to `to`, or to the sleeping loop if that is null. `from` ran last, and may be `to`.
    virtual void switched(const Control& from, const Control* to) noexcept = 0;
    /// `routine` became ready. `waker` is null if the loop did that.
    virtual void woke(const Control* /*waker*/, const Control& /*routine*/) noexcept {}
    /// The running routine let the loop look at its timers and descriptors.
    virtual void served_loop() noexcept {}

    Links<Observer> links{};

protected:
    /// Observes the calling thread until `stop_observing`, or until that thread ends.
    Observer();
    ~Observer() { stop_observing(); }

    void stop_observing() noexcept;
    /// The scheduler, while it is observed and belongs to this process.
    [[nodiscard]] Scheduler* observed() const noexcept;
    /// The thread is ending, with this observer still attached.
    virtual void thread_ends() noexcept {}

private:
    friend Scheduler;
    Scheduler* scheduler_;
};

}  // namespace mayfly::detail
