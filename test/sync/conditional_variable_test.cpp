#include <array>
#include <memory>
#include <mutex>

#include <mayfly/conditional_variable.hpp>
#include <mayfly/mutex.hpp>
#include <mayfly/routine.hpp>
#include <mayfly/task.hpp>
#include <mayfly/testing.hpp>
#include <mayfly/timer.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"

using namespace mayfly;
using namespace support;
using std::cv_status;
using this_routine::yield;

TEST_CASE("waiters wake first in, first out, and a notify never switches") {
    Conditional_variable condition;
    std::string woken;
    const auto waiter = [&](char letter) {
        return spawn([&, letter] {
            for (;;) {
                condition.wait();
                woken += letter;
            }
        });
    };
    const std::array tasks{waiter('a'), waiter('b'), waiter('c')};
    yield();
    CHECK(condition.waiters() == 3);
    condition.notify_one();
    CHECK(condition.waiters() == 2);
    CHECK(woken.empty());
    run_loop();
    CHECK(woken == "a");
    condition.notify_all();
    CHECK(condition.waiters() == 0);
    run_loop();
    CHECK(woken == "abca");
}

TEST_CASE("a notify with no waiter is not remembered") {
    const testing::VirtualClock clock;
    Conditional_variable condition;
    condition.notify_one();
    condition.notify_all();
    CHECK(condition.wait_for(2ms) == cv_status::timeout);
    CHECK(clock.elapsed() == 2ms);
    CHECK(condition.wait_for(-1s) == cv_status::timeout);
    CHECK(condition.wait_until(std::chrono::system_clock::now() + 1ms) == cv_status::timeout);
    CHECK_THROWS_SAYING(condition.wait(), Deadlock, "waiting on Conditional_variable");
    CHECK(condition.waiters() == 0);
}

TEST_CASE("a notify passes over a waiter that has already timed out") {
    const testing::VirtualClock clock;
    Conditional_variable condition;
    const auto deadline = Clock::now() + 1ms;
    // Set first for the same time, the callback runs between the timeout and its waiter.
    const Timer notifier = call_at(deadline, [&] { condition.notify_one(); });
    Routine late([&] { CHECK(condition.wait_until(deadline) == cv_status::timeout); });
    Routine next([&] { CHECK(condition.wait_for(1h) == cv_status::no_timeout); });
    late.resume();
    next.resume();
    next.join();
    CHECK(late.done());
}

TEST_CASE("a notify that came first stands, however late the waiter runs") {
    testing::VirtualClock clock;
    Conditional_variable condition;
    Routine waiter([&] { CHECK(condition.wait_for(1ms) == cv_status::no_timeout); });
    waiter.resume();
    condition.notify_one();
    clock.advance(2ms);
    waiter.join();
}

TEST_CASE("a notify that meets a cancel is never lost") {
    Conditional_variable condition;
    std::string woken;
    const auto waiter = [&](char letter) {
        return spawn([&, letter] {
            condition.wait();
            woken += letter;
        });
    };
    std::array tasks{waiter('a'), waiter('b')};
    yield();
    const bool cancel_first = GENERATE(false, true);
    if (cancel_first) tasks[0].cancel();
    condition.notify_one();
    tasks[0].cancel();
    run_loop();
    CHECK(woken == (cancel_first ? "b" : "a"));
}

TEST_CASE("a predicate wait goes on until its predicate holds") {
    const testing::VirtualClock clock;
    Conditional_variable condition;
    int count = 0;
    const Timer timer = call_every(1ms, [&] {
        ++count;
        condition.notify_one();
    });
    condition.wait([&] { return count >= 3; });
    CHECK(count == 3);
    CHECK(condition.wait_for(1h, [&] { return count >= 6; }));
    // Notifies do not start the time anew.
    CHECK_FALSE(condition.wait_for(5ms, [] { return false; }));
    CHECK(clock.elapsed() == 11ms);
}

TEST_CASE("a timed predicate wait returns the predicate's last value") {
    const testing::VirtualClock clock;
    Conditional_variable condition;
    bool ready = false;
    const Timer silent = call_after(0s, [&] { ready = true; });
    CHECK(condition.wait_for(1ms, [&] { return ready; }));
    CHECK(condition.wait_for(-1s, [&] { return ready; }));
}

TEST_CASE("a woken predicate wait tests its predicate before it looks for cancellation") {
    Conditional_variable condition;
    bool ready = false;
    auto task = spawn([&] { condition.wait([&] { return ready; }); });
    yield();
    ready = true;
    condition.notify_one();
    task.cancel();
    CHECK_NOTHROW(task.join());
}

TEST_CASE("nothing runs between a test and the wait") {
    Conditional_variable condition;
    int turn = 0;
    const auto player = [&](int side) {
        return spawn([&, side] {
            for (int i = 0; i < 5000; ++i) {
                if (turn % 2 != side) condition.wait();
                ++turn;
                condition.notify_one();
            }
        });
    };
    for (auto& task : std::array{player(0), player(1)}) task.join();
    CHECK(turn == 10'000);
}

TEST_CASE("a condition may be destroyed straight after its notify, and breaks the waits left on it") {
    auto condition = std::make_unique<Conditional_variable>();
    auto woken = spawn([&] { return condition->wait_for(1h); });
    auto left = spawn([&] { return condition->wait_for(1h); });
    yield();
    condition->notify_one();
    condition.reset();
    CHECK(woken.join() == cv_status::no_timeout);
    CHECK_THROWS_SAYING(left.join(), BrokenWait, "Conditional_variable");
}

TEST_CASE("a wait with a lock releases it, and takes it back even when cancelled") {
    Conditional_variable condition;
    Mutex mutex;
    bool held_at_end = false;
    auto task = spawn([&] {
        std::unique_lock lock(mutex);
        const OnExit guard([&] { held_at_end = lock.owns_lock(); });
        CHECK(condition.wait_for(lock, 0s) == cv_status::timeout);
        condition.wait(lock, [] { return false; });
    });
    run_loop();
    REQUIRE(mutex.try_lock());
    task.cancel();
    run_loop();
    CHECK_FALSE(task.done());
    mutex.unlock();
    CHECK_THROWS_AS(task.join(), TaskCancelled);
    CHECK(held_at_end);
}
