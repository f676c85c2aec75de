// The public wait primitive, used as the author of a new primitive would.

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <fmt/format.h>

#include <mayfly/cancel.hpp>
#include <mayfly/environment.hpp>
#include <mayfly/routine.hpp>
#include <mayfly/task.hpp>
#include <mayfly/waker.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"
#include "support/reports.hpp"

using namespace mayfly;
using namespace support;
using this_routine::yield;

namespace {

/// Waits for a value, which arrives in the clause's record.
int take(WaitQueue<int>& queue) {
    Wait wait("a value");
    const Clause<int> clause(wait, queue);
    wait.park();
    return clause.record;
}

bool give(WaitQueue<int>& queue, int value) {
    if (int* record = queue.front()) *record = value;
    return queue.wake_one();
}

bool wait_for_waker(Waker& waker, Deadline deadline = Deadline::never()) {
    Wait wait("a waker");
    const WakerClause clause(wait);
    waker = clause.waker();
    return wait.park(deadline) && clause.fired();
}

}  // namespace

TEST_CASE("the first clause to fire disarms the others before the routine runs") {
    WaitQueue<> left;
    WaitQueue<> right;
    auto task = spawn([&] {
        Wait wait("either");
        const Clause<> on_left(wait, left);
        const Clause<> on_right(wait, right);
        CHECK(wait.park(Deadline::after(1h)));
        CHECK_FALSE(on_left.fired());
        CHECK(on_right.fired());
    });
    yield();
    CHECK(left.size() == 1);
    CHECK(right.wake_one());
    CHECK(left.empty());
    CHECK_FALSE(left.wake_one());
    CHECK(task.state() == RoutineState::ready);
    task.join();
    CHECK_THROWS_AS(wait_for_ever(), Deadlock);
}

TEST_CASE("a clause that fires before the park makes it return at once") {
    WaitQueue<> queue;
    const auto bystander = spawn(do_nothing);
    Wait wait("early");
    const Clause<> first(wait, queue);
    queue.wake_one();
    const Clause<> too_late(wait, queue);
    CHECK(queue.empty());
    CHECK(wait.park());
    CHECK(first.fired());
    CHECK_FALSE(too_late.fired());
    CHECK_FALSE(bystander.done());
}

TEST_CASE("exactly one routine gets a value, whether the cancel comes before or after it") {
    WaitQueue<int> queue;
    auto first = spawn([&] { return take(queue); });
    auto second = spawn([&] { return take(queue); });
    yield();
    SECTION("before") {
        first.cancel();
        CHECK(give(queue, 7));
        CHECK_THROWS_AS(first.join(), TaskCancelled);
        CHECK(second.join() == 7);
    }
    SECTION("after") {
        CHECK(give(queue, 7));
        first.cancel();
        CHECK(first.join() == 7);
        CHECK(second.state() == RoutineState::waiting);
    }
}

TEST_CASE("destroying a queue breaks its waits, but not one that was already woken") {
    auto queue = std::make_unique<WaitQueue<int>>();
    auto woken = spawn([&] { return take(*queue); });
    auto parked = spawn([&] { return take(*queue); });
    yield();
    give(*queue, 7);
    queue.reset();
    CHECK(woken.join() == 7);
    CHECK_THROWS_SAYING(parked.join(), BrokenWait, "a value");
}

TEST_CASE("a wait that is given up leaves its queues") {
    WaitQueue<> queue;
    Wait wait("given up");
    const Clause<> kept(wait, queue);
    std::make_unique<Clause<>>(wait, queue).reset();
    CHECK(queue.empty());
    CHECK_THROWS_SAYING(wait.park(), UsageError, "Clause was destroyed");
}

TEST_CASE("a wait is parked once, by the routine that made it") {
    Wait wait("mine");
    CHECK_THROWS_SAYING(spawn([&] { wait.park(); }).join(), UsageError, "routine that made it");
    CHECK_FALSE(wait.park(Deadline::after(1us)));
    CHECK_THROWS_SAYING(wait.park(), UsageError, "only once");
}

TEST_CASE("a waker wakes its wait once") {
    Waker waker;
    CHECK_FALSE(waker.wake());
    auto task = spawn([&] { return wait_for_waker(waker); });
    yield();
    CHECK(waker.pending());
    CHECK(waker.wake());
    CHECK_FALSE(waker.pending());
    CHECK_FALSE(waker.wake());
    CHECK(task.join());
}

TEST_CASE("a stale waker does nothing to the next wait, or to the stack's next routine") {
    Waker stale;
    Waker current;
    const auto time_out = [&] { CHECK_FALSE(wait_for_waker(stale, Deadline::at_once())); };
    const bool same_routine = GENERATE(false, true);
    if (!same_routine) spawn(time_out).join();
    auto task = spawn([&] {
        if (same_routine) time_out();
        return wait_for_waker(current);
    });
    run_loop();
    CHECK_FALSE(stale.wake());
    CHECK(task.state() == RoutineState::waiting);
    CHECK(current.wake());
    CHECK(task.join());
}

TEST_CASE("the dump shows a primitive's own word, its holders and the deadline") {
    struct Owners final : Holders {
        [[nodiscard]] std::vector<RoutineId> holders() const override { return {3, 5}; }
    } owners;
    WaitQueue<> queue;
    const auto task = spawn([&] { queue.wait("the gate", Deadline::after(1h), {}, &owners); });
    const Routine unstarted(do_nothing, {.name = "later"});
    yield();
    CHECK(headlines(Environment::current().dump()) ==
          fmt::format("routine 0 (the thread's own stack): running\n"
                      "routine {}: waiting on the gate, held up by routine 3, routine 5, with a deadline\n"
                      "routine {} \"later\": created\n",
                      task.id(), unstarted.id()));
}

TEST_CASE("a call that notices its own timeout while it serves the loop throws, and does not act") {
    const auto compute = [] {
        while (!this_routine::cancelled()) checkpoint();
    };
    CHECK_THROWS_AS(with_timeout(1ms, compute), TimedOut);
}

TEST_CASE("ready_now checks for cancellation first, and asks again after it has yielded") {
    bool open = true;
    auto greedy = spawn([&] {
        while (ready_now([&] { return open; })) {
            if (!open) fail();
        }
    });
    Task<> cancelled = spawn([&] {
        open = false;
        cancelled.cancel();
        ready_now([]() -> bool { fail(); });
    });
    greedy.join();
    CHECK_THROWS_AS(cancelled.join(), TaskCancelled);
}

TEST_CASE("wake_all keeps the order for every mix of plain, timed and two-clause waits") {
    constexpr std::size_t kinds = 3;
    // The digits of `mix` in bijective base three give every sequence of up to five kinds.
    for (std::size_t mix = 0; mix < 364; ++mix) {
        WaitQueue<> queue;
        WaitQueue<> other;
        std::vector<std::size_t> woken;
        std::vector<std::size_t> expected;
        std::vector<Routine> waiters;
        for (std::size_t rest = mix; rest != 0; rest = (rest - 1) / kinds) {
            expected.push_back(waiters.size());
            waiters.emplace_back([&, kind = rest % kinds, place = waiters.size()] {
                Wait wait("the test");
                const Clause<> clause(wait, queue);
                std::optional<Clause<>> second;
                if (kind == 1) second.emplace(wait, other);
                if (wait.park(kind == 2 ? Deadline::after(std::chrono::hours(1)) : Deadline::never()))
                    woken.push_back(place);
            });
            waiters.back().resume();
        }
        queue.wake_all();
        CHECK(queue.size() + other.size() + Environment::current().counters().timers_pending == 0);
        // Taking one out of the lane early shows that its links there are sound.
        if (!waiters.empty()) {
            const auto middle = expected.begin() + (std::ssize(waiters) / 2);
            waiters[*middle] = {};
            std::rotate(expected.begin(), middle, middle + 1);
        }
        yield();
        CHECK(woken == expected);
    }
}

TEST_CASE("a clause that is added to a parked wait is disarmed with the first") {
    WaitQueue<> first;
    WaitQueue<> second;
    std::function<void()> add_clause;
    Routine waiter([&] {
        Wait wait("the test");
        const Clause<> early(wait, first);
        std::optional<Clause<>> late;
        add_clause = [&] { late.emplace(wait, second); };
        wait.park();
        CHECK(early.fired());
    });
    waiter.resume();
    add_clause();
    first.wake_one();
    CHECK(second.empty());
    waiter.join();
}
