#include <mayfly/testing.hpp>

#include <charconv>
#include <cstdlib>
#include <future>
#include <string_view>
#include <thread>

#include <fmt/format.h>

#include "diagnostics/explorer.hpp"
#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly {
namespace {

void run_here(const std::function<void()>& test) {
    Environment& environment = Environment::current();
    const auto first_error = std::make_shared<std::exception_ptr>();
    // Each is printed too: only the first can be rethrown, and its backtrace would be lost.
    environment.on_error([first_error](const Failure& failure) {
        detail::warn(failure.to_string());
        if (*first_error == nullptr) *first_error = failure.error;
    });
    std::string left_behind;
    try {
        test();
        if (environment.routine_count() != 0) left_behind = environment.dump();
    } catch (...) {
        if (*first_error == nullptr) {
            *first_error = std::current_exception();
        } else {
            detail::warn(fmt::format("mayfly: the test then failed too: {:?}",
                                     detail::what_of(std::current_exception())));
        }
    }
    environment.shutdown();
    if (*first_error != nullptr) std::rethrow_exception(*first_error);
    if (!left_behind.empty())
        throw testing::RoutinesLeftBehind("mayfly: the test left routines behind\n" + left_behind);
}

void on_new_thread(const std::function<void()>& function) {
    std::packaged_task<void()> task(function);
    auto result = task.get_future();
    std::thread(std::move(task)).join();
    result.get();
}

std::optional<std::uint64_t> seed_from_environment() {
    const char* variable = std::getenv("MAYFLY_SEED");
    if (variable == nullptr || *variable == '\0') return std::nullopt;
    const std::string_view text = variable;
    std::uint64_t seed = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), seed);
    if (error != std::errc() || end != text.end()) {
        throw UsageError(
            fmt::format("mayfly: MAYFLY_SEED must be the number that a failed run printed, not {:?}", text));
    }
    return seed;
}

}  // namespace

void detail::run_test(const std::function<void()>& test) {
    on_new_thread([&] { run_here(test); });
}

void detail::explore_test(const std::function<void(std::uint64_t)>& test,
                          const testing::Exploration& settings) {
    if (settings.runs < 1) misuse("explore needs at least one run");
    const auto only = settings.seed ? settings.seed : seed_from_environment();
    for (int run = 1; run <= (only ? 1 : settings.runs); ++run) {
        const std::uint64_t seed = only.value_or(run);
        try {
            on_new_thread([&] {
                Scheduler::current().explorer.emplace(seed);
                const testing::VirtualClock clock;
                run_here([&] { test(seed); });
            });
        } catch (...) {
            warn(fmt::format("mayfly: explore failed with seed {0}; replay it with MAYFLY_SEED={0}", seed));
            throw;
        }
    }
}

}  // namespace mayfly
