// The workloads on mayfly, with those that no C++ peer can run. Figures are nanoseconds per operation.
#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "programs/mayfly_runtime.hpp"
#include "workloads/common.hpp"

namespace bench {
namespace {

/// One item through a `select` over `size` rendezvous channels, which one sender serves in turn.
double select_among(Count size) {
    std::deque<mayfly::Channel<Count>> channels;
    for (Count i = 0; i < size; ++i) channels.emplace_back(0);
    Meter meter(size);
    Count sum = 0;
    bool open = true;
    const auto take = [&](std::optional<Count> item) {
        sum += item.value_or(0);
        open = item.has_value();
    };
    const auto sender = [&] {
        for (Count item = 0; meter.next(size);) {
            for (auto& channel : channels) channel.send(item++);
        }
        channels.front().close();
    };
    const auto receiver = [&] {
        auto& first = channels.front();
        auto& last = channels.back();
        if (size == 2) {  // as a user would write it
            while (open) mayfly::select(mayfly::on_receive(first, take), mayfly::on_receive(last, take));
            return;
        }
        std::vector<decltype(mayfly::on_receive(first, take))> cases;
        cases.reserve(channels.size());
        for (auto& channel : channels) cases.push_back(mayfly::on_receive(channel, take));
        while (open) mayfly::select(cases);
    };
    run_pair<Mayfly>(sender, receiver);
    check(sum == sum_below(meter.total()), "every item arrives once");
    return meter.elapsed_per_operation();
}

/// Timeouts that end after every one of `scattered_timeouts()`.
struct LatestTimeouts {
    static auto next() { return 2 * long_timeout; }
};

/// Timeouts that end among those of `scattered_timeouts()`.
struct RandomTimeouts : RandomDurations {
    RandomTimeouts() : RandomDurations(scattered_timeouts()) {}
};

/// One `with_timeout` around a body that does not wait, beside `size` timed waits.
template <class Timeouts>
double timeout(Count size) {
    return among_timed_waits<Mayfly>(size, [] {
        Timeouts timeouts;
        Meter meter;
        Count sum = 0;
        run_crowd<Mayfly>(1, [&] {
            for (Count item = 0; meter.next(); ++item) {
                sum += mayfly::with_timeout(timeouts.next(), [item] { return item; });
            }
        });
        check(sum == sum_below(meter.total()), "every result comes back");
        return meter.elapsed_per_operation();
    });
}

/// One hand-off whose wait is inside `with_timeout`, beside `size` timed waits.
template <class Timeouts>
double timeout_parked(Count size) {
    return among_timed_waits<Mayfly>(size, [] {
        Timeouts timeouts;
        return pass_turns<Mayfly>(
            [&](auto& condition) { mayfly::with_timeout(timeouts.next(), [&] { condition.wait(); }); });
    });
}

/// Cancelling, unwinding and freeing one of `size` parked tasks.
double cancel(Count size) {
    const auto cancel_parked = [](Count tasks) {
        mayfly::Conditional_variable never;
        const auto token = std::make_shared<int>();
        mayfly::TaskGroup group;
        for (Count i = 0; i < tasks; ++i) {
            group.spawn([&] {
                const std::shared_ptr<const int> held = token;
                never.wait();
            });
        }
        mayfly::this_routine::yield();
        check(token.use_count() == tasks + 1, "every task is parked");
        const auto start = Clock::now();
        group.cancel();
        group.join();
        const Nanoseconds elapsed = Clock::now() - start;
        check(token.use_count() == 1, "every task is unwound");
        return elapsed.count() / static_cast<double>(tasks);
    };
    cancel_parked((size / 10) + 1);  // the warm-up
    return cancel_parked(size);
}

/// One `notify_one` and wait, in a ring of `size` waiters on one condition.
double notify_one(Count size) {
    mayfly::Conditional_variable turn;
    Meter meter(size);
    Count arrivals = 0;
    run_crowd<Mayfly>(size + 1, [&] {
        if (arrivals++ < size) turn.wait();
        while (meter.next()) {
            const Count before = meter.total();
            turn.notify_one();
            turn.wait();
            check(meter.total() == before + size || meter.over(), "every other waiter has a turn first");
        }
        turn.notify_all();
    });
    return meter.elapsed_per_operation();
}

class OnePermit {
public:
    void lock() { semaphore_.acquire(); }
    void unlock() { semaphore_.release(); }

private:
    mayfly::Semaphore semaphore_{1};
};

/// One child among `size`. Each yields once, so that all are alive together.
/// `supervise(spawn_all)` passes `spawn_all` a parent for the children, and waits for them.
double children(Count size, auto supervise) {
    Count runs = 0;
    Meter meter(size);
    while (meter.next(size)) {
        supervise([&](auto& parent) {
            for (Count i = 0; i < size; ++i) {
                parent.spawn([&] {
                    mayfly::this_routine::yield();
                    ++runs;
                });
            }
        });
        check(runs == meter.total(), "no child outlives its parent");
    }
    return meter.elapsed_per_operation();
}

double scope(Count size) {
    return children(size, [](auto spawn_all) { mayfly::scope(spawn_all); });
}

double task_group(Count size) {
    return children(size, [](auto spawn_all) {
        mayfly::TaskGroup group;
        spawn_all(group);
        group.join();
    });
}

/// Setting a timer with a random deadline and cancelling the oldest of `size`.
double call_after(Count size) {
    auto timeouts = scattered_timeouts();
    std::vector<mayfly::Timer> timers(static_cast<std::size_t>(size));
    Count fired = 0;
    const auto callback = [&] { ++fired; };
    Meter meter(size);
    while (meter.next(size)) {
        for (auto& timer : timers) timer = mayfly::call_after(timeouts.next(), callback);
    }
    timers.resize(1);
    timers.front() = mayfly::call_after(std::chrono::seconds(0), callback);
    mayfly::EventLoop::current().loop();
    check(fired == 1, "only the timer that was not cancelled fires");
    return meter.elapsed_per_operation();
}

/// One switch of two yielding routines while a trace records.
double traced_yield(Count size) {
    const mayfly::Trace trace("/dev/null", 100'000);
    return yield<Mayfly>(size);
}

/// One routine's share of a dump of `size` parked routines.
double dump(Count size) {
    return among_timed_waits<Mayfly>(size, [size] {
        const auto start = Clock::now();
        const std::string text = mayfly::Environment::current().dump();
        const Nanoseconds elapsed = Clock::now() - start;
        check(text.find(std::to_string(size) + " routines at one place") != std::string::npos,
              "the dump groups them");
        return elapsed.count() / static_cast<double>(size);
    });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    return run_program(argc, argv,
                       with_common_workloads<Mayfly>({
                           {"resume", resume<Mayfly>},
                           {"generator", generator<Mayfly>},
                           {"rendezvous", rendezvous<Mayfly>},
                           {"buffered", buffered<Mayfly>},
                           {"select", select_among},
                           {"timeout_latest", timeout<LatestTimeouts>},
                           {"timeout_latest_parked", timeout_parked<LatestTimeouts>},
                           {"timeout_random", timeout<RandomTimeouts>},
                           {"timeout_random_parked", timeout_parked<RandomTimeouts>},
                           {"cancel", cancel},
                           {"traced_yield", traced_yield},
                           {"dump", dump},
                           {"notify_one", notify_one},
                           {"semaphore", contended<Mayfly, OnePermit>},
                           {"scope", scope},
                           {"task_group", task_group},
                           {"call_after", call_after},
                       }));
}
