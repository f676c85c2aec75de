#include <thread>
#include <vector>

#include <mayfly/mayfly.hpp>

#include "host_loop.hpp"
#include "support/catch.hpp"
#include "support/failures.hpp"
#include "support/fresh_thread.hpp"

using namespace mayfly;
using hosts::loop;
using std::chrono::steady_clock;
using support::Strings;
using testing::VirtualClock;

TEST_CASE("a year of hourly sleeps lands on each hour exactly") {
    const VirtualClock clock;
    const auto start = Clock::now();
    int exact = 0;
    spawn([&] {
        for (int hour = 1; hour <= 8760; ++hour) {
            sleep_for(1h);
            if (Clock::now() == start + (hour * 1h)) ++exact;
        }
    }).join();
    CHECK(exact == 8760);
    CHECK(clock.elapsed() == 8760h);
}

TEST_CASE("virtual time does not batch close deadlines") {
    const VirtualClock clock;
    std::vector<Clock::duration> woken;
    scope([&](Scope& sleepers) {
        for (const auto span : {3ns, 1ns, 2ns}) {
            sleepers.spawn([&, span] {
                sleep_for(span);
                woken.push_back(clock.elapsed());
            });
        }
    });
    CHECK(woken == std::vector{1ns, 2ns, 3ns});
}

TEST_CASE("virtual time stands still while a routine can run, and busy routines still share the thread") {
    const VirtualClock clock;
    bool other_ran = false;
    auto sleeper = spawn([] { sleep_for(1ns); });
    auto busy = spawn([&] {
        while (!other_ran) checkpoint();
    });
    auto other = spawn([&] { other_ran = true; });
    busy.join();
    CHECK(clock.elapsed() == 0ns);
    sleeper.join();
    CHECK(clock.elapsed() == 1ns);
}

TEST_CASE("virtual time does not jump past a running offload") {
    const VirtualClock clock;
    with_timeout(1ns, [] { offload([] { std::this_thread::sleep_for(20ms); }); });
    CHECK(clock.elapsed() == 0ns);
}

TEST_CASE("virtual time does not jump past a ready descriptor") {
    const VirtualClock clock;
    auto pipe = make_pipe();
    char byte = 0;
    auto reader = spawn([&] { with_timeout(2s, [&] { return pipe.reader.read_some({&byte, 1}); }); });
    sleep_for(1s);
    pipe.writer.write_all("x");
    reader.join();
    CHECK(clock.elapsed() == 1s);
}

TEST_CASE("virtual time does not jump past a post, but does past an idle handle") {
    const VirtualClock clock;
    const auto handle = loop().handle();
    auto seen = Clock::duration::max();
    handle.post([&] { seen = clock.elapsed(); });
    sleep_for(1h);
    CHECK(seen == 0ns);
}

TEST_CASE("giving memory back neither moves virtual time nor delays Deadlock") {
    const VirtualClock clock;
    scope([](Scope& burst) {
        for (int i = 0; i < 500; ++i) burst.spawn([] { this_routine::yield(); });
    });
    CHECK_THROWS_AS(sleep_for(std::chrono::hours::max()), Deadlock);
    CHECK(clock.elapsed() == 0ns);
}

TEST_CASE("a timer set before a virtual clock fires at its own deadline") {
    const auto deadline = Clock::now() + 1h;
    Clock::time_point fired;
    const auto timer = call_at(deadline, [&] { fired = Clock::now(); });
    const VirtualClock clock;
    loop().loop();
    CHECK(fired == deadline);
}

TEST_CASE("when a virtual clock ends, time is real again and timers keep what they had left") {
    Task<> sleeper;
    Timer ticker;
    Timer distant;
    Semaphore ticks(0);
    steady_clock::time_point end;
    {
        const VirtualClock clock;
        distant = call_after(101h, [] { FAIL("an hour early"); });
        sleep_for(100h);
        ticker = call_every(2ms, [&] { ticks.release(); });
        sleeper = spawn([] { sleep_for(20ms); });
        this_routine::yield();
        end = steady_clock::now();
    }
    CHECK(Clock::now() < end + 1h);
    sleeper.join();
    CHECK(steady_clock::now() - end >= 20ms);
    for (int tick = 0; tick < 3; ++tick) ticks.acquire();
}

TEST_CASE("a held clock is its own thread's alone") {
    ManualClock clock;
    clock.advance(1000h);
    support::on_fresh_thread([&] {
        CHECK(Clock::now() < steady_clock::now() + 1h);
        CHECK_THROWS_WITH(clock.advance(1s), contains("another thread"));
    });
}

TEST_CASE("a second clock, a step back and an overflow are refused") {
    ManualClock clock;
    CHECK_THROWS_WITH(VirtualClock(), contains("already"));
    CHECK_THROWS_WITH(clock.advance(-1ns), contains("negative"));
    CHECK_THROWS_WITH(clock.advance(std::chrono::hours::max()), contains("overflow"));
    CHECK(clock.elapsed() == 0ns);
}

TEST_CASE("a manual clock moves only by hand") {
    ManualClock clock;
    auto sleeper = spawn([] { sleep_for(1ms); });
    loop().step();
    std::this_thread::sleep_for(3ms);
    clock.advance(1ms - 1ns);
    loop().loop();
    CHECK_THROWS_AS(sleeper.join(), Deadlock);
    clock.advance(1ns);
    CHECK_FALSE(sleeper.done());
    loop().step();
    CHECK(sleeper.done());
}

TEST_CASE("a host hears of a manual clock's deadlines when they are reached, and not before") {
    support::on_fresh_thread([] {
        ManualClock clock;
        int calls = 0;
        const auto timer = call_after(1ms, [&] { ++calls; });
        CHECK_FALSE(hosts::readable(5));
        clock.advance(1ms);
        CHECK(hosts::readable());
        hosts::poll_until([&] { return calls == 1; });
        const auto overdue = call_at(Clock::now(), [&] { ++calls; });
        hosts::poll_until([&] { return calls == 2; });
    });
}

TEST_CASE("a virtual clock jumps under a host too") {
    support::on_fresh_thread([] {
        const VirtualClock clock;
        auto sleeper = spawn([] {
            for (int i = 0; i < 3; ++i) sleep_for(1h);
        });
        hosts::poll_until([&] { return sleeper.done(); });
        CHECK(clock.elapsed() == 3h);
        CHECK_FALSE(hosts::readable());
    });
}

TEST_CASE("a step runs each ready routine once, then the hooks") {
    Strings log;
    const auto actor = [&](const char* name) {
        return spawn([&log, name] {
            for (int frame = 0; frame < 2; ++frame) {
                log.emplace_back(name);
                this_routine::yield();
            }
        });
    };
    const auto first = actor("a");
    const auto second = actor("b");
    const auto hook = loop().on_turn([&] { log.emplace_back("hook"); });
    CHECK(loop().step());
    CHECK(log == Strings{"a", "b", "hook"});
    CHECK(loop().step());
    CHECK(log == Strings{"a", "b", "hook", "a", "b", "hook"});
    loop().remove(hook);
    CHECK_FALSE(loop().step());
    CHECK(second.done());
}

TEST_CASE("a routine woken during a step runs in the next") {
    Conditional_variable signal;
    auto waiter = spawn([&] { signal.wait(); });
    auto notifier = spawn([&] { signal.notify_one(); });
    CHECK(loop().step());
    CHECK_FALSE(waiter.done());
    CHECK_FALSE(loop().step());
    CHECK(waiter.done());
}

TEST_CASE("a slow frame still runs each hook once") {
    int hooks = 0;
    const auto hook = loop().on_turn([&] { ++hooks; });
    TaskGroup slow;
    for (int i = 0; i < 70; ++i) {
        slow.spawn([] {
            for (;; this_routine::yield()) std::this_thread::sleep_for(50us);
        });
    }
    for (int frame = 0; frame < 3; ++frame) loop().step();
    loop().remove(hook);
    CHECK(hooks == 3);
}
