// Busy routines under a plain poll loop.
#include <algorithm>
#include <ctime>
#include <vector>

#include <mayfly/conditional_variable.hpp>
#include <mayfly/scope.hpp>
#include <mayfly/task.hpp>

#include "../../poller/hosts/host_loop.hpp"
#include "harness/program.hpp"

namespace bench {
namespace {

double hand_off(bool in_host) {
    mayfly::Conditional_variable turn;
    Meter meter;
    Count turns = 0;
    const auto play = [&] {
        for (; meter.next(); turn.wait()) {
            ++turns;
            turn.notify_one();
        }
        turn.notify_one();
    };
    const auto first = mayfly::spawn(play);
    const auto second = mayfly::spawn(play);
    const auto done = [&] { return first.done() && second.done(); };
    in_host ? hosts::poll_until(done) : hosts::loop().loop();
    check(done() && turns == meter.total(), "every turn is taken");
    return meter.elapsed_per_operation();
}

/// A hand-off under `dispatch`, the host's own time included, as a percentage of one in `loop()`.
double hand_off_ratio(Count pairs) {
    double in_loop = 0;
    double in_host = 0;
    // In this order: a loop that has had a host keeps its descriptor up to date for good.
    for (Count i = 0; i < pairs; ++i) in_loop += hand_off(false);
    for (Count i = 0; i < pairs; ++i) in_host += hand_off(true);
    return 100 * in_host / in_loop;
}

/// The 99th percentile, in microseconds of CPU time, of `calls` dispatches.
double dispatch_time(Count calls, int routines, std::invocable auto slice) {
    mayfly::TaskGroup busy;
    for (int i = 0; i < routines; ++i) {
        busy.spawn([slice] {
            for (;;) slice();
        });
    }
    std::vector<std::clock_t> times;
    for (Count i = 0; i < calls; ++i) {
        check(hosts::readable(), "the host hears of busy routines");
        const auto start = std::clock();
        hosts::loop().dispatch();
        times.push_back(std::clock() - start);
    }
    std::ranges::sort(times);
    return 1e6 * static_cast<double>(times[times.size() * 99 / 100]) / CLOCKS_PER_SEC;
}

double budget_yielding(Count calls) {
    return dispatch_time(calls, 100, [] { mayfly::this_routine::yield(); });
}

double budget_slices(Count calls) {
    return dispatch_time(calls, 100, [] {
        for (const auto end = Clock::now() + std::chrono::microseconds(20); Clock::now() < end;) {
        }
        mayfly::this_routine::yield();
    });
}

double budget_computing(Count calls) {
    return dispatch_time(calls, 2, [] { mayfly::checkpoint(); });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    return run_program(argc, argv,
                       {{"hand_off_ratio", hand_off_ratio},
                        {"budget_yielding", budget_yielding},
                        {"budget_slices", budget_slices},
                        {"budget_computing", budget_computing}});
}
