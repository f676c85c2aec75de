#pragma once

#include <cstddef>
#include <cstdint>

#include <mayfly/detail/control.hpp>

namespace mayfly::detail {

/// Makes, from a seed, the choices that the scheduler otherwise leaves to the order of arrival and to the
/// clock.
class Explorer {
public:
    explicit Explorer(std::uint64_t seed) noexcept : state_(seed) {}

    /// A number below `count`. SplitMix64, so that a seed means the same with every standard library.
    std::size_t choose(std::size_t count) noexcept {
        std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
        bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
        return (bits ^ (bits >> 31)) % count;
    }

    /// Moves one of the first ready routines to the front. Callbacks keep their order among themselves.
    void shuffle(TimerHeap& timers) noexcept {
        constexpr std::size_t reach = 64;
        std::size_t count = 0;
        TimerEvent* chosen = nullptr;
        for (TimerEvent& event : timers.due_events()) {
            if (choose(++count) == 0) chosen = &event;
            if (count == reach) break;
        }
        if (chosen != nullptr && static_cast<Runnable*>(chosen)->is_routine()) timers.fire_first(*chosen);
    }

    /// Whether a call that need not wait yields all the same, as it may on a busy thread.
    bool yields() noexcept { return choose(4) == 0; }

private:
    std::uint64_t state_;
};

}  // namespace mayfly::detail
