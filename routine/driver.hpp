#pragma once

#include <memory>

#include <mayfly/clock.hpp>
#include <mayfly/detail/pinned.hpp>

namespace mayfly::detail {

class Scheduler;

/// All that the scheduler knows of the loop. These run between routines: they fire events, and never call
/// users' code.
class Driver : Pinned {
public:
    virtual ~Driver() = default;

    /// Nothing is due: sleeps until the scheduler's `wake_time` or until something arrives. It may return
    /// early. It also wakes at `tidy_time`, which is no reason to stay. False, at once, if nothing can ever
    /// happen.
    virtual bool sleep(Clock::time_point tidy_time) noexcept = 0;

    /// Routines are busy: notices what has arrived, without sleeping. Called about every 50 us,
    /// with the real time.
    virtual void glance(Clock::time_point now) noexcept = 0;

    /// Work became due or a deadline changed, while `Scheduler::watched` was set.
    virtual void changed() noexcept = 0;

    /// From any thread: makes a host loop that sleeps on the loop's descriptor dispatch once.
    virtual void knock() noexcept = 0;
};

/// Defined by the loop.
std::unique_ptr<Driver> make_driver(Scheduler& scheduler);

}  // namespace mayfly::detail
