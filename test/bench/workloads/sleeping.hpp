// Workloads in which timers fire.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include "harness/random_durations.hpp"
#include "harness/runtime.hpp"

namespace bench {

/// Nanoseconds of CPU time per sleep, while `size` routines sleep for 1 to 20 ms again and again.
template <Runtime R>
double sleepers(Count size) {
    RandomDurations durations(std::chrono::milliseconds(1), std::chrono::milliseconds(20));
    Clock::duration requested{};
    const auto start = Clock::now();
    Meter meter(size);
    run_crowd<R>(size, [&] {
        while (meter.next()) {
            const auto duration = durations.next();
            requested += duration;
            R::sleep_for(duration);
        }
    });
    // Checked in sum, because reading the clock around each sleep would show in the figure.
    check((Clock::now() - start) * size >= requested, "the sleeps take as long as was asked");
    return meter.cpu_per_operation();
}

/// The median lateness, in microseconds, of `size` sleeps of 300 us on an otherwise idle thread.
template <Runtime R>
double punctuality(Count size) {
    static constexpr std::chrono::microseconds duration{300};
    std::vector<std::chrono::duration<double, std::micro>> latenesses(static_cast<std::size_t>(size));
    run_crowd<R>(1, [&] {
        for (auto& lateness : latenesses) {
            const auto due = Clock::now() + duration;
            R::sleep_for(duration);
            lateness = Clock::now() - due;
        }
    });
    const auto median = latenesses.begin() + (size / 2);
    std::ranges::nth_element(latenesses, median);
    check(median->count() >= 0, "sleeps do not end early");
    return median->count();
}

}  // namespace bench
