#pragma once

#include <mayfly/manual_clock.hpp>

namespace mayfly::testing {

/// A `ManualClock` that also jumps to the next deadline whenever every routine waits, so that sleeps cost
/// nothing and `Clock::now()` is exact. It does not jump while a descriptor is ready or an offload runs.
class [[nodiscard]] VirtualClock : public detail::ClockHold {
public:
    VirtualClock() : ClockHold(true) {}
};

}  // namespace mayfly::testing
