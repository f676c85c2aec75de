#pragma once

#include <chrono>
#include <ctime>

#include <mayfly/clock.hpp>

namespace mayfly::detail {

/// What stands in for a thread's clock while a `ManualClock` or a `testing::VirtualClock` lives.
struct HeldTime {
    Clock::time_point now;
    bool held = false;
    bool jumps = false;  // the loop moves it to the next deadline instead of sleeping
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local HeldTime held_time;

/// For pacing, budgets and tidying, which a held clock must not stop.
inline Clock::time_point real_now() noexcept {
    // What steady_clock reads, without the detour through the C++ library.
    timespec time;  // NOLINT(*-member-init): the call fills it
    clock_gettime(CLOCK_MONOTONIC, &time);
    return Clock::time_point(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
}

/// `Clock::now()`, for a caller that has just read the real time.
inline Clock::time_point clock_at(Clock::time_point real) noexcept {
    return held_time.held ? held_time.now : real;
}

}  // namespace mayfly::detail
