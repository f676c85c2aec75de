#pragma once

#include <chrono>

#include <mayfly/clock.hpp>

namespace mayfly::detail {

/// What stands in for a thread's clock while a `ManualClock` or a `testing::VirtualClock` lives.
struct HeldTime {
    Clock::time_point now;
    bool held;
    bool jumps;  // the loop moves it to the next deadline instead of sleeping
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local HeldTime held_time;

/// For pacing, budgets and tidying, which a held clock must not stop.
inline Clock::time_point real_now() noexcept { return std::chrono::steady_clock::now(); }

/// `Clock::now()`, for a caller that has just read the real time.
inline Clock::time_point clock_at(Clock::time_point real) noexcept {
    return held_time.held ? held_time.now : real;
}

}  // namespace mayfly::detail
