#pragma once

#include <algorithm>
#include <cstdint>

#include "held_time.hpp"
#include "switch/switch.hpp"

namespace mayfly::detail {

/// Decides how many slices may pass between looks at the clock, which costs more than a switch.
class Pacer {
public:
    /// Whether the longest run of slices took so little time that the clock has nothing new to say. If so,
    /// starts the next run.
    bool looked_just_now(int& slices_left) noexcept {
        if (stride_ != longest_stride) return false;
        const auto ticks = cpu_ticks();
        if (ticks - last_ticks_ < few_ticks()) {
            slices_left = stride_;
            return true;
        }
        last_ticks_ = ticks;
        return false;
    }

    /// Notes a look at the clock, and returns the number of slices until the next.
    int look(Clock::time_point now, std::uint64_t switches) noexcept {
        const auto elapsed = now - last_look_;
        last_look_ = now;
        if (switches != switches_) share_start_ = now;
        switches_ = switches;
        if (elapsed > 2 * interval) {
            stride_ = std::max(1, static_cast<int>(stride_ * interval / elapsed));
        } else if (elapsed < interval / 2) {
            stride_ = std::min(2 * stride_, longest_stride);
        }
        return stride_;
    }

    /// Sleep is nobody's slice.
    void slept(Clock::time_point from, Clock::time_point until) noexcept {
        last_look_ += until - from;
        share_start_ = until;
    }

    /// Whether one routine has held the thread for its whole share, as of the last look.
    [[nodiscard]] bool share_is_over() const noexcept { return last_look_ - share_start_ >= share; }

    void end_share() noexcept { share_start_ = last_look_ - share; }

    /// True about once a millisecond.
    bool time_to_tidy() noexcept {
        if (last_look_ - last_tidy_ < std::chrono::milliseconds(1)) return false;
        last_tidy_ = last_look_;
        return true;
    }

private:
    static constexpr Clock::duration interval = std::chrono::microseconds(40);
    static constexpr Clock::duration share = std::chrono::microseconds(400);
    static constexpr int longest_stride = 64;

    Clock::time_point last_look_ = real_now();
    Clock::time_point share_start_ = last_look_;
    Clock::time_point last_tidy_ = last_look_;
    std::uint64_t switches_ = 0;
    std::uint64_t last_ticks_ = 0;
    int stride_ = 1;
};

}  // namespace mayfly::detail
