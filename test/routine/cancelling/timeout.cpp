#include <memory>
#include <type_traits>

#include <mayfly/mayfly.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"
#include "support/failures.hpp"

using namespace mayfly;
using namespace support;

namespace {

/// Whether `call` throws `Cancelled`, which is swallowed.
template <std::invocable F>
bool is_cancelled(F call) {
    try {
        call();
    } catch (const Cancelled&) {
        return true;
    }
    return false;
}

}  // namespace

static_assert(!std::is_base_of_v<std::exception, Cancelled>);

TEST_CASE("with_timeout returns a value, a reference or nothing, and passes on other exceptions") {
    int number = 0;
    CHECK(*with_timeout(1h, [] { return std::make_unique<int>(7); }) == 7);
    CHECK(&with_timeout(1h, [&]() -> int& { return number; }) == &number);
    with_timeout(std::chrono::hours::max(), [&] { number = 1; });
    CHECK(number == 1);
    CHECK_THROWS_WITH(with_timeout(1h, [] { fail_with("its own"); }), "its own");
}

TEST_CASE("a timeout never ends early, on the thread's own stack or in a task") {
    const auto timed = [] {
        const auto start = Clock::now();
        CHECK_THROWS_AS(with_timeout(5ms, wait_for_ever), TimedOut);
        CHECK_THROWS_AS(with_deadline(start + 10ms, wait_for_ever), TimedOut);
        return Clock::now() - start;
    };
    CHECK(timed() >= 10ms);
    CHECK(spawn(timed).join() >= 10ms);
}

TEST_CASE("a deadline that has passed ends the first wait") {
    CHECK_THROWS_AS(with_timeout(0s, this_routine::yield), TimedOut);
    CHECK_THROWS_AS(with_timeout(-1h, wait_for_ever), TimedOut);
    CHECK_THROWS_AS(with_deadline(Clock::now() - 1s, wait_for_ever), TimedOut);
    CHECK_THROWS_AS(with_deadline(std::chrono::system_clock::now() - 1s, wait_for_ever), TimedOut);
}

TEST_CASE("a timeout that has ended leaves no timer and no cancellation behind") {
    const testing::VirtualClock clock;
    with_timeout(1h, this_routine::yield);
    CHECK_THROWS_AS(with_timeout(1ms, wait_for_ever), TimedOut);
    CHECK_FALSE(this_routine::cancelled());
    CHECK_THROWS_AS(wait_for_ever(), Deadlock);
}

TEST_CASE("a late result is never discarded") {
    const testing::VirtualClock clock;
    CHECK(with_timeout(1ms, [] { return is_cancelled(wait_for_ever) ? 7 : 0; }) == 7);
    CHECK_FALSE(this_routine::cancelled());
}

TEST_CASE("a timeout reaches code that only computes, yields or suspends") {
    const auto for_ever = [](auto step) {
        with_timeout(2ms, [&] {
            for (;;) step();
        });
    };
    CHECK_THROWS_AS(for_ever([] { checkpoint(); }), TimedOut);
    CHECK_THROWS_AS(for_ever([] { this_routine::yield(); }), TimedOut);
    Routine routine([&] {
        with_timeout(2ms, [] {
            is_cancelled([] { this_routine::suspend(); });
            wait_for_ever();
        });
    });
    CHECK_THROWS_AS((routine.resume(), routine.join()), TimedOut);
}

TEST_CASE("of timeouts nested to any depth, the one that fired converts") {
    const testing::VirtualClock clock;
    const int firing = GENERATE(0, 1, 50, 99);
    int converted_at = -1;
    const auto nest = [&](auto& self, int depth) -> void {
        if (depth == 100) wait_for_ever();
        try {
            with_timeout(depth == firing ? 1ms : 1h, [&] { self(self, depth + 1); });
        } catch (const TimedOut&) {
            converted_at = depth;
        }
    };
    nest(nest, 0);
    CHECK(converted_at == firing);
    CHECK(clock.elapsed() == 1ms);
}

TEST_CASE("when two nested timeouts have both fired, the outer one converts") {
    bool inner_passed_it_on = false;
    const auto inner = [&] { inner_passed_it_on = is_cancelled([] { with_timeout(0s, wait_for_ever); }); };
    CHECK_THROWS_AS(with_timeout(0s, [&] { inner(), wait_for_ever(); }), TimedOut);
    CHECK(inner_passed_it_on);
}

TEST_CASE("a task's cancel passes through with_timeout, and the task counts as finished") {
    auto task = spawn([] { with_timeout(1h, wait_for_ever); });
    settle();
    task.cancel();
    CHECK_THROWS_AS(task.join(), TaskCancelled);
    CHECK(task.state() == RoutineState::finished);
}

TEST_CASE("a timeout around a join leaves the task running") {
    const testing::VirtualClock clock;
    Event go;
    auto task = spawn([&] { return go.wait(), 7; });
    CHECK_THROWS_AS(with_timeout(1ms, [&] { return task.join(); }), TimedOut);
    go.set();
    CHECK(task.join() == 7);
}

TEST_CASE("a retry loop that swallows Cancelled meets it at every later wait, and destructors run once") {
    const testing::VirtualClock clock;
    int swallowed = 0;
    int destroyed = 0;
    const auto retry = [&] {
        const OnExit count([&] { ++destroyed; });
        for (int attempt = 0; attempt < 5; ++attempt) {
            try {
                wait_for_ever();
            } catch (...) {
                ++swallowed;
            }
        }
        wait_for_ever();
    };
    SECTION("in a timeout") { CHECK_THROWS_AS(with_timeout(1ms, retry), TimedOut); }
    SECTION("in a task") {
        const auto task = spawn(retry);
        settle();
    }
    CHECK(swallowed == 5);
    CHECK(destroyed == 1);
}

TEST_CASE("a Shield holds outer cancellation back until it ends") {
    const testing::VirtualClock clock;
    Strings log;
    Event go;
    auto task = spawn([&] {
        {
            const Shield outer;
            {
                const Shield inner;
                go.wait();
            }
            sleep_for(1ms);
            log.emplace_back(this_routine::cancelled() ? "exposed" : "shielded");
        }
        log.emplace_back(is_cancelled(wait_for_ever) ? "cancelled" : "woken");
    });
    settle();
    task.cancel();
    settle();
    CHECK(log.empty());
    go.set();
    task.join();
    CHECK(log == Strings{"shielded", "cancelled"});
}

TEST_CASE("a timeout begun inside a Shield fires, whatever is held back outside") {
    const testing::VirtualClock clock;
    CHECK_THROWS_AS(with_timeout(0s,
                                 [] {
                                     {
                                         const Shield shield;
                                         CHECK_THROWS_AS(with_timeout(1ms, wait_for_ever), TimedOut);
                                     }
                                     wait_for_ever();
                                 }),
                    TimedOut);
}

TEST_CASE("with_timeout waits for destructors, which can wait and have timeouts of their own") {
    const testing::VirtualClock clock;
    Strings log;
    const auto body = [&] {
        const OnExit clean_up([&] {
            sleep_for(2ms);
            log.emplace_back("slept");
            try {
                with_timeout(1ms, wait_for_ever);
            } catch (const TimedOut&) {
                log.emplace_back("gave up");
            }
            this_routine::yield();
            log.emplace_back("done");
        });
        wait_for_ever();
    };
    CHECK_THROWS_AS(with_timeout(1ms, body), TimedOut);
    CHECK(log == Strings{"slept", "gave up", "done"});
    CHECK(clock.elapsed() == 4ms);
}

TEST_CASE("a cancel that comes while another exception unwinds waits until that is caught") {
    Event go;
    Strings log;
    auto task = spawn([&] {
        try {
            const OnExit clean_up([&] { go.wait(), log.emplace_back("cleaned up"); });
            fail_with("first");
        } catch (const std::runtime_error&) {
            log.emplace_back(is_cancelled(wait_for_ever) ? "cancelled" : "woken");
        }
    });
    settle();
    task.cancel();
    settle();
    go.set();
    task.join();
    CHECK(log == Strings{"cleaned up", "cancelled"});
}

TEST_CASE("a call that could finish at once checks for cancellation first, and takes nothing") {
    Channel<int> channel(2);
    channel.send(1);
    Semaphore semaphore(1);
    SharedMutex mutex;
    Event event;
    event.set();
    Latch latch(1);
    Conditional_variable cond;
    OnceFlag once;
    Promise<int> promise;
    auto future = promise.get_future();
    promise.set_value(7);
    TaskGroup group;
    with_timeout(0s, [&] {
        CHECK(is_cancelled([&] { channel.send(2); }));
        CHECK(is_cancelled([&] { channel.receive(); }));
        CHECK(is_cancelled([&] { select(on_receive(channel, [](auto) {}), on_default([] {})); }));
        CHECK(is_cancelled([&] { semaphore.acquire(); }));
        CHECK(is_cancelled([&] { mutex.lock(); }));
        CHECK(is_cancelled([&] { mutex.lock_shared(); }));
        CHECK(is_cancelled([&] { event.wait(); }));
        CHECK(is_cancelled([&] { latch.arrive_and_wait(); }));
        CHECK(is_cancelled([&] { cond.wait([] { return true; }); }));
        CHECK(is_cancelled([&] { call_once(once, [] {}); }));
        CHECK(is_cancelled([&] { future.get(); }));
        CHECK(is_cancelled([&] { group.join(); }));
    });
    CHECK(channel.size() == 1);
    CHECK(semaphore.available() == 1);
    CHECK(std::unique_lock(mutex, std::try_to_lock).owns_lock());
    CHECK(latch.count() == 1);
    CHECK(future.get() == 7);
}

TEST_CASE("calls that never wait work in a cancelled region") {
    Channel<int> channel(1);
    with_timeout(0s, [&] {
        CHECK(channel.try_send(1) == ChannelStatus::ok);
        CHECK(channel.try_receive().value == 1);
    });
}

TEST_CASE("nothing runs between a test and the wait that follows it") {
    Conditional_variable cond;
    auto notifier = spawn([&] { cond.notify_one(); });
    // Far more than a routine's share, so that any call that may yield for fairness would.
    compute_for(5ms);
    CHECK_NOTHROW(cond.wait());
}

TEST_CASE("a shield that outlives its routine is reported, shields nothing, and is safe to destroy") {
    const Failures failures;
    std::unique_ptr<Shield> stray;
    const auto leave_one = [&] { return stray = std::make_unique<Shield>(), 7; };
    CHECK(spawn(leave_one, {.name = "careless"}).join() == 7);
    stray.reset();
    REQUIRE(failures.all.size() == 1);
    CHECK(failures.all[0].name == "careless");
    CHECK_THAT(failures.all[0].what(), contains("a Shield outlived the routine that made it"));

    Routine routine(leave_one);
    routine.resume();
    routine.reset([] { this_routine::suspend(); });
    routine.resume();
    routine.cancel();
    CHECK(routine.state() == Routine::State::ready);
}

TEST_CASE("a shield that another routine destroys lets the held-back cancel through") {
    std::optional<Shield> shield;
    auto task = spawn([&] {
        shield.emplace();
        wait_for_ever();
    });
    settle();
    task.cancel();
    shield.reset();
    CHECK_THROWS_AS(task.join(), TaskCancelled);
}
