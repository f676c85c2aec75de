#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <type_traits>

#include <mayfly/detail/result.hpp>
#include <mayfly/manual_clock.hpp>

namespace mayfly::testing {

/// A `ManualClock` that also jumps to the next deadline whenever every routine waits, so that sleeps cost
/// nothing and `Clock::now()` is exact. It does not jump while a descriptor is ready or an offload runs.
class [[nodiscard]] VirtualClock : public detail::ClockHold {
public:
    VirtualClock() : ClockHold(true) {}
};

/// A test returned while routines were still alive. The message has their dump.
class RoutinesLeftBehind : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Which seeds `explore` tries.
struct Exploration {
    /// Seeds from 1 up to this are tried.
    int runs = 100;
    /// Replays this seed alone. Without it, so does the environment variable `MAYFLY_SEED`.
    std::optional<std::uint64_t>
        seed{};  // NOLINT(*-redundant-member-init): lets callers omit it without a warning
};

}  // namespace mayfly::testing

namespace mayfly::detail {

void run_test(const std::function<void()>& test);
void explore_test(const std::function<void(std::uint64_t)>& test, const testing::Exploration& settings);

}  // namespace mayfly::detail

namespace mayfly::testing {

/// Calls `test` in a fresh environment, on a new thread, and blocks until that has shut down. Returns its
/// result. Throws the first exception that the test threw or that reached the error handler; or else
/// `RoutinesLeftBehind`.
template <std::invocable F>
std::invoke_result_t<F&> run(F test) {
    detail::Result<std::invoke_result_t<F&>> result;
    detail::run_test([&] { result.fill(test); });
    return result.take();
}

/// `run`s the test once for each seed, under a `VirtualClock`, with the ready routines taking turns in an
/// order that the seed decides. At the first exception, prints the seed to stderr and rethrows. The test may
/// take the seed. It blocks the thread, as `run` does.
template <class F>
    requires std::invocable<F&> || std::invocable<F&, std::uint64_t>
void explore(F test, const Exploration& settings = {}) {
    detail::explore_test(
        [&]([[maybe_unused]] std::uint64_t seed) {
            if constexpr (std::invocable<F&>) {
                test();
            } else {
                test(seed);
            }
        },
        settings);
}

}  // namespace mayfly::testing
