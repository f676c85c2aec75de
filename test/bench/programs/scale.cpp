// Up to a million routines or timers.
#include <algorithm>
#include <chrono>
#include <ctime>
#include <utility>
#include <vector>

#include "programs/mayfly_runtime.hpp"
#include "workloads/switching.hpp"
#include "workloads/waiting.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

/// Nanoseconds per timer, when `size` are set for `deadline()` and one in `kept` is left to fire.
double timers(Count size, Count kept, std::invocable auto deadline) {
    const mayfly::testing::VirtualClock clock;
    std::vector<mayfly::Timer> all;
    Count fired = 0;
    Meter meter;
    while (meter.next(size)) {
        for (Count i = 0; i < size; ++i) all.push_back(mayfly::call_at(deadline(), [&] { ++fired; }));
        mayfly::sleep_for(1ms);  // makes the heap sort them
        for (Count i = 0; i < size; ++i) {
            if (i % kept != 0) all[i].cancel();
        }
        mayfly::EventLoop::current().loop();
        all.clear();
    }
    check(fired * kept == meter.total(), "exactly the timers that were left fire");
    return meter.elapsed_per_operation();
}

template <Count kept>
double scattered_timers(Count size) {
    auto timeouts = scattered_timeouts();
    return timers(size, kept, [&] { return mayfly::Deadline::after(timeouts.next()); });
}

double equal_timers(Count size) {
    return timers(size, 1, [] { return mayfly::Deadline::after(long_timeout); });
}

/// Nanoseconds to push back one of `size` idle timeouts, in a loop that sleeps after every hundred.
double restart(Count size) {
    const mayfly::testing::VirtualClock clock;
    std::vector<mayfly::Timer> all;
    all.reserve(static_cast<std::size_t>(size));
    bool fired = false;
    for (Count i = 0; i < size; ++i) all.push_back(mayfly::call_after(1h, [&] { fired = true; }));
    Meter meter(size);
    while (meter.next(size)) {
        for (Count i = 0; i < size; ++i) {
            all[i].restart();
            if (i % 100 == 0) mayfly::sleep_for(1us);
        }
    }
    check(!fired && all.back().pending(), "every timer is still pending");
    return meter.elapsed_per_operation();
}

/// Nanoseconds per sleep among `size` routines that sleep for `duration()`, in virtual time.
double sleeps(Count size, std::invocable auto duration) {
    const mayfly::testing::VirtualClock clock;
    Meter meter(size);
    run_crowd<Mayfly>(size, [&] {
        while (meter.next()) {
            const auto due = mayfly::Clock::now() + duration();
            mayfly::sleep_until(due);
            check(mayfly::Clock::now() == due, "every sleep ends at its deadline");
        }
    });
    return meter.elapsed_per_operation();
}

double scattered_sleeps(Count size) {
    auto timeouts = scattered_timeouts();
    return sleeps(size, [&] { return timeouts.next(); });
}

double equal_sleeps(Count size) {
    return sleeps(size, [] { return long_timeout; });
}

/// Nanoseconds to follow a pointer from one parked stack to the next: what the memory alone costs.
double visit_stacks(Count size) {
    struct Node {
        const Node* next;
    };
    const Node* newest = nullptr;
    const auto link_and_wait = [&](auto& release) {
        const Node node{std::exchange(newest, &node)};
        release.wait();
    };
    return among_parked<Mayfly>(size, link_and_wait, [&] {
        Count visits = 0;
        Meter meter(size);
        while (meter.next(size)) {
            for (const Node* node = newest; node != nullptr; node = node->next) ++visits;
        }
        check(visits == meter.total(), "every stack is visited");
        return meter.elapsed_per_operation();
    });
}

/// What a burst leaves behind.
struct Aftermath {
    double bytes_per_routine = 0;
    double megabytes = 0;
    double longest_stall = 0;  // in microseconds of CPU time
};

/// Parks `size` routines in timed waits, ends all but one in `living`, if any, and watches for `span`.
Aftermath burst(Count size, Count living, std::chrono::seconds span) {
    Aftermath result;
    const Count before = bytes_in_use();
    mayfly::Conditional_variable go;
    mayfly::Conditional_variable later;
    mayfly::TaskGroup brief;
    mayfly::TaskGroup lasting;
    RandomDurations dice(1us, std::chrono::microseconds(std::max<Count>(living, 1)));
    for (Count i = 0; i < size; ++i) {
        const bool lasts = living != 0 && dice.next() == 1us;
        (lasts ? lasting : brief).spawn([condition = lasts ? &later : &go] {
            check(condition->wait_for(1h) == std::cv_status::no_timeout, "no wait times out");
        });
    }
    mayfly::this_routine::yield();
    check(std::cmp_equal(go.waiters() + later.waiters(), size), "every routine is parked");
    result.bytes_per_routine = static_cast<double>(bytes_in_use() - before) / static_cast<double>(size);
    go.notify_all();
    brief.join();

    for (const auto end = Clock::now() + span; Clock::now() < end;) {
        const std::clock_t asleep = std::clock();
        mayfly::sleep_for(100us);
        result.longest_stall = std::max(result.longest_stall, static_cast<double>(std::clock() - asleep));
    }
    result.megabytes = static_cast<double>(bytes_in_use()) / 1e6;
    later.notify_all();
    lasting.join();
    return result;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    return run_program(
        argc, argv,
        {
            {"scattered_timers", scattered_timers<1>},
            {"cancelled_timers", scattered_timers<100>},
            {"equal_timers", equal_timers},
            {"restart", restart},
            {"scattered_sleeps", scattered_sleeps},
            {"equal_sleeps", equal_sleeps},
            {"yield", yield<Mayfly>},
            {"broadcast", broadcast<Mayfly>},
            {"visit_stacks", visit_stacks},
            {"parked_bytes", [](Count size) { return burst(size, 0, 0s).bytes_per_routine; }},
            {"after_burst", [](Count size) { return burst(size, 0, 2s).megabytes; }},
            {"after_burst_some_live", [](Count size) { return burst(size, 100, 4s).megabytes; }},
            {"stall_after_burst", [](Count size) { return burst(size, 100, 3s).longest_stall; }},
        });
}
