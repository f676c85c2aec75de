// Sleeps and timer callbacks.

#include <algorithm>
#include <memory>

#include <mayfly/task.hpp>
#include <mayfly/testing.hpp>
#include <mayfly/timer.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"
#include "support/failures.hpp"

using namespace mayfly;
using namespace support;
using this_routine::yield;

TEST_CASE("a sleep counts from the call, however long the routine computed before") {
    const auto slept = spawn([] {
                           compute_for(100ms);
                           const auto start = Clock::now();
                           sleep_for(50ms);
                           return Clock::now() - start;
                       }).join();
    CHECK(slept >= 50ms);
}

TEST_CASE("dense sleepers wake by deadline, equal ones in the order set, and none early") {
    const auto start = Clock::now() + 5ms;
    std::vector<std::pair<Clock::time_point, int>> woken;
    std::vector<Timer> timers;
    for (int i = 0; i < 300; ++i) {
        const auto deadline = start + (i * 37 % 100 * 20us);
        timers.push_back(call_at(deadline, [&woken, deadline, i] {
            CHECK(Clock::now() >= deadline);
            woken.emplace_back(deadline, i);
        }));
    }
    run_loop();
    CHECK(woken.size() == 300);
    CHECK(std::ranges::is_sorted(woken));
}

TEST_CASE("a sleep of zero or less is a yield") {
    const testing::VirtualClock clock;
    const auto span = GENERATE(0h, -1h, std::chrono::hours::min());
    std::string steps;
    const auto task = spawn([&] {
        steps += 'a';
        yield();
        steps += 'b';
    });
    sleep_for(span);
    CHECK(steps == "a");
    CHECK(clock.elapsed() == 0s);
}

TEST_CASE("sleeps of 61 seconds and of 25 days end exactly on time") {
    const testing::VirtualClock clock;
    const auto span = GENERATE(as<std::chrono::seconds>(), 61s, 25 * 24h);
    auto task = spawn([&] { return sleep_for(span), clock.elapsed(); });
    CHECK_FALSE(task.wait_for(span - 1ns));
    CHECK(task.join() == span);
    sleep_for(span);
    CHECK(clock.elapsed() == 2 * span);
}

TEST_CASE("the longest sleep outlasts a century, and can be cancelled") {
    const testing::VirtualClock clock;
    auto task = spawn([] { sleep_for(std::chrono::hours::max()); });
    CHECK_FALSE(task.wait_for(std::chrono::years(100)));
    task.cancel();
    CHECK_THROWS_AS(task.join(), TaskCancelled);
    CHECK(clock.elapsed() == std::chrono::years(100));
}

TEST_CASE("long sleeps on the real clock stay parked until they are cancelled") {
    const auto span = GENERATE(as<std::chrono::duration<double>>(), 1h, 25 * 24h, std::chrono::hours::max());
    auto task = spawn([&] { sleep_for(span); });
    CHECK_FALSE(task.wait_for(2ms));
    task.cancel();
    CHECK_THROWS_AS(task.join(), TaskCancelled);
    // No deadline is left behind to keep the loop alive.
    CHECK_THROWS_AS(wait_for_ever(), Deadlock);
}

TEST_CASE("a callback runs once, on a routine where it may wait") {
    const testing::VirtualClock clock;
    int calls = 0;
    const Timer timer = call_after(2ms, [&, move_only = std::make_unique<int>(1)] {
        CHECK(clock.elapsed() == 2ms);
        CHECK(this_routine::id() != 0);
        calls += spawn([&] { return *move_only; }).join();
    });
    CHECK(timer.pending());
    run_loop();
    CHECK(calls == 1);
    CHECK_FALSE(timer.pending());
}

TEST_CASE("a timer that is cancelled or dropped never fires, even if it was due") {
    const auto span = GENERATE(0h, 1h);
    Timer cancelled = call_after(span, fail);
    cancelled.cancel();
    static_cast<void>(call_after(span, fail));
    const Failures failures;
    run_loop();
    CHECK_FALSE(cancelled.pending());
    CHECK(failures.all.empty());
}

TEST_CASE("restart sets a timer anew, whether it is pending, fired or cancelled") {
    const testing::VirtualClock clock;
    int calls = 0;
    Timer timer = call_after(1h, [&] { ++calls; });
    timer.restart(2ms);
    run_loop();
    timer.restart();
    run_loop();
    CHECK(clock.elapsed() == 4ms);
    timer.cancel();
    timer.restart();
    timer.restart();
    run_loop();
    CHECK(calls == 3);
}

TEST_CASE("a restart for longer than the clock can tell takes the old deadline away") {
    const testing::VirtualClock clock;
    Timer timer = call_after(1h, fail);
    timer.restart(std::chrono::hours::max());
    run_loop();
    CHECK(timer.pending());
    CHECK(clock.elapsed() == 0s);
}

TEST_CASE("a callback may add an earlier timer, and cancel itself and the next") {
    std::string steps;
    const auto deadline = Clock::now();
    Timer next;
    Timer earlier;
    Timer first = call_at(deadline, [&] {
        steps += 'a';
        earlier = call_at(deadline - 1s, [&] { steps += 'b'; });
        first.cancel();
        next.cancel();
    });
    next = call_at(deadline, [&] { steps += '!'; });
    run_loop();
    CHECK(steps == "ab");
}

TEST_CASE("a callback may destroy its own timer, and its captures last until it returns") {
    const testing::VirtualClock clock;
    const auto token = std::make_shared<int>(0);
    Timer timer = call_every(1ms, [&timer, token] {
        timer = {};
        yield();
        ++*token;
    });
    run_loop();
    CHECK(*token == 1);
    CHECK(token.use_count() == 1);
}

TEST_CASE("destroying a timer unwinds a call in progress") {
    bool unwound = false;
    Timer timer = call_after(0s, [&] {
        const OnExit guard([&] { unwound = true; });
        wait_for_ever();
    });
    run_loop();
    CHECK_FALSE(unwound);
    timer = {};
    CHECK(unwound);
}

TEST_CASE("a call that restarts its timer while that is being destroyed is still the last") {
    const testing::VirtualClock clock;
    int calls = 0;
    {
        Timer timer = call_after(0s, [&] {
            if (++calls > 1) return;
            const OnExit again([&] { timer.restart(1ms); });
            wait_for_ever();
        });
        run_loop();
    }
    run_loop();
    CHECK(calls == 1);
}

TEST_CASE("a repeating callback never overlaps itself, and skips the ticks that it missed") {
    const testing::VirtualClock clock;
    std::string steps;
    std::vector<Clock::duration> starts;
    Timer timer = call_every(2ms, [&] {
        steps += '(';
        starts.push_back(clock.elapsed());
        if (steps.size() == 1) sleep_for(9ms);
        steps += ')';
        if (steps.size() == 8) timer.cancel();
    });
    run_loop();
    CHECK(steps == "()()()()");
    CHECK(starts == std::vector<Clock::duration>{2ms, 12ms, 14ms, 16ms});
}

TEST_CASE("a restart that comes due during the call waits for the call's end") {
    const testing::VirtualClock clock;
    std::string steps;
    Timer timer = call_after(0s, [&] {
        steps += '(';
        if (steps.size() == 1) timer.restart();
        sleep_for(1ms);
        steps += ')';
    });
    run_loop();
    CHECK(steps == "()()");
}

TEST_CASE("a callback's exception goes to the handler, and the timer goes on") {
    const testing::VirtualClock clock;
    const Failures failures;
    Timer timer = call_every(1ms, [&] {
        if (failures.all.size() == 1) timer.cancel();
        fail();
    });
    run_loop();
    CHECK(failures.messages() == Strings{"boom", "boom"});
}

TEST_CASE("a detached timer fires, and is then freed") {
    const testing::VirtualClock clock;
    const auto token = std::make_shared<int>(0);
    call_after(1ms, [token] { ++*token; }).detach();
    run_loop();
    CHECK(*token == 1);
    CHECK(token.use_count() == 1);
}

TEST_CASE("a period of zero and a restart of nothing are refused") {
    CHECK_THROWS_SAYING(call_every(0s, do_nothing), UsageError, "period above zero");
    Timer timer = call_every(1h, do_nothing);
    CHECK_THROWS_AS(timer.restart(-1s), UsageError);
    CHECK(timer.pending());
    CHECK_THROWS_SAYING(Timer().restart(), UsageError, "empty");
}
