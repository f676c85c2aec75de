// Tasks, their failures and cancellation, and the environment that runs them.

#include <algorithm>
#include <array>
#include <memory>

#include <fmt/format.h>

#include <mayfly/cancel.hpp>
#include <mayfly/routine.hpp>
#include <mayfly/task.hpp>
#include <mayfly/testing.hpp>
#include <mayfly/timer.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"
#include "support/failures.hpp"
#include "support/reports.hpp"

using namespace mayfly;
using namespace support;
using this_routine::yield;

TEST_CASE("tasks are queued, and take turns in order") {
    std::string steps;
    const auto worker = [&](char letter) {
        return spawn([&steps, letter] {
            steps += letter;
            yield();
            steps += letter;
        });
    };
    const std::array tasks{worker('a'), worker('b'), worker('c')};
    CHECK(steps.empty());
    CHECK(Environment::current().routine_count() == 3);
    run_loop();
    CHECK(steps == "abcabc");
    CHECK(Environment::current().routine_count() == 0);
}

TEST_CASE("join gives a value once, and a reference as it is") {
    auto task = spawn([] { return std::make_unique<int>(7); });
    task.wait();
    CHECK(task.done());
    CHECK(*task.join() == 7);
    CHECK_THROWS_SAYING(task.join(), UsageError, "took its result");
    int number = 0;
    CHECK(&spawn([&]() -> int& { return number; }).join() == &number);
}

TEST_CASE("a body may be large or over-aligned, and its captures die when it ends") {
    struct alignas(256) Big {
        std::array<char, 5000> bytes;
    };
    const auto token = std::make_shared<int>();
    auto task = spawn([token, big = Big()] { return reinterpret_cast<std::uintptr_t>(&big); });
    CHECK(task.join() % 256 == 0);
    CHECK(token.use_count() == 1);
}

TEST_CASE("handles move, and an empty one refuses to be joined") {
    Task<int> first = spawn([] { return 1; });
    Task<int> second = std::exchange(first, {});
    CHECK(first.done());
    first.cancel();
    CHECK_THROWS_SAYING(first.join(), UsageError, "empty");
    CHECK(second.join() == 1);
}

TEST_CASE("a joiner that times out or is cancelled leaves the task running") {
    const testing::VirtualClock clock;
    auto task = spawn(wait_for_ever);
    CHECK_FALSE(task.wait_for(1ms));
    auto joiner = spawn([&] { task.join(); });
    yield();
    joiner.cancel();
    CHECK_THROWS_AS(joiner.join(), TaskCancelled);
    CHECK(task.state() == RoutineState::waiting);
}

TEST_CASE("a failure reaches the handler exactly when nobody can join it") {
    const Failures failures;
    CHECK_THROWS_WITH(spawn(fail).join(), "boom");
    auto held = spawn(fail, {.name = "held"});
    const RoutineId id = held.id();
    held.wait();
    CHECK(failures.all.empty());
    held = {};
    spawn([] { throw 42; }).detach();
    spawn([] { throw Cancelled(); }).detach();
    run_loop();
    REQUIRE(failures.messages() ==
            Strings{"boom", "an exception of type int", "an exception of type mayfly::Cancelled"});
    CHECK(failures.all[0].id == id);
    CHECK(failures.all[0].name == "held");
}

TEST_CASE("a failure while a dropped task unwinds is reported") {
    const Failures failures;
    auto task = spawn([] {
        try {
            wait_for_ever();
        } catch (const Cancelled&) {
            fail();
        }
    });
    yield();
    task = {};
    CHECK(failures.messages() == Strings{"boom"});
}

TEST_CASE("the error handler may wait, and may replace itself") {
    const testing::VirtualClock clock;
    const Failures outer;
    std::string seen;
    Environment& environment = Environment::current();
    ErrorHandler previous = environment.on_error([&, suffix = std::string(40, '!')](const Failure& failure) {
        environment.on_error(previous);
        sleep_for(1ms);
        seen = failure.what() + suffix.front();
    });
    spawn(fail).detach();
    spawn(fail).detach();
    run_loop();
    CHECK(seen == "boom!");
    CHECK(outer.all.size() == 1);
}

TEST_CASE("cancel never switches, and the task ends as finished") {
    STATIC_REQUIRE_FALSE(std::is_base_of_v<std::exception, Cancelled>);
    bool unwound = false;
    auto task = spawn([&] {
        const OnExit guard([&] { unwound = true; });
        sleep_for(std::chrono::hours::max());
    });
    run_loop();
    CHECK(task.state() == RoutineState::waiting);
    task.cancel();
    CHECK_FALSE(unwound);
    CHECK_THROWS_AS(task.join(), TaskCancelled);
    CHECK(unwound);
    CHECK(task.state() == RoutineState::finished);
}

TEST_CASE("a retry loop that swallows Cancelled meets it again at every wait") {
    int swallowed = 0;
    int destroyed = 0;
    auto task = spawn([&] {
        const OnExit guard([&] { ++destroyed; });
        for (int attempt = 0; attempt < 4; ++attempt) {
            try {
                attempt % 2 == 0 ? sleep_for(1h) : yield();
            } catch (...) {
                ++swallowed;
            }
        }
        return this_routine::cancelled();
    });
    yield();
    task.cancel();
    CHECK(task.join());
    CHECK(swallowed == 4);
    CHECK(destroyed == 1);
}

TEST_CASE("dropping a task waits for a clean-up that waits, even in a cancelled routine") {
    const testing::VirtualClock clock;
    std::string steps;
    auto parent = spawn([&] {
        const OnExit guard([&] { steps += "parent"; });
        const auto child = spawn([&] {
            const OnExit slow([&] {
                sleep_for(1ms);
                steps += "child ";
            });
            wait_for_ever();
        });
        wait_for_ever();
    });
    run_loop();
    parent = {};
    CHECK(steps == "child parent");
}

TEST_CASE("a task that is dropped while another joins it gives TaskCancelled") {
    auto task = spawn(wait_for_ever);
    const auto dropper = spawn([&] { task = {}; });
    CHECK_THROWS_AS(task.join(), TaskCancelled);
}

TEST_CASE("a deadlock says who waits on what and who has failed, and the runtime goes on") {
    auto stuck = spawn(wait_for_ever, {.name = "stuck"});
    auto broken = spawn(fail, {.name = "broken"});
    for (const std::string& line : {
             fmt::format("routine 0 (the thread's own stack): waiting on join, held up by routine {}\n",
                         stuck.id()),
             fmt::format("routine {} \"stuck\": waiting on sleep\n", stuck.id()),
             fmt::format("routine {} \"broken\": failed, not joined: \"boom\"\n", broken.id()),
         }) {
        CHECK_THROWS_SAYING(stuck.join(), Deadlock, line);
    }
    CHECK_THROWS_WITH(broken.join(), "boom");
    CHECK_THAT(Environment::current().dump(), !contains("\"broken\""));
}

TEST_CASE("hostile names and messages stay text") {
    const std::string name("{} %s\"\n\x1b[2J\0\xff", 13);
    auto task = spawn([&] { throw std::runtime_error(name); }, {.name = name});
    task.wait();
    CHECK(task.name() == name);
    const std::string dump = headlines(Environment::current().dump());
    CHECK_THAT(dump, contains(R"("{} %s\"\n\x1b[2J\x00\xff": failed)"));
    CHECK(std::ranges::count_if(dump, [](char c) { return c < ' '; }) == 2);
    CHECK_THROWS_AS(task.join(), std::runtime_error);
}

TEST_CASE("shutdown unwinds everything, newest first, with what the clean-ups start") {
    const testing::VirtualClock clock;
    std::string steps;
    const auto parked = [&](char letter) {
        return [&steps, letter] {
            const OnExit guard([&] {
                steps += letter;
                spawn(wait_for_ever).detach();
                call_every(1ms, do_nothing).detach();
            });
            wait_for_ever();
        };
    };
    spawn(parked('a')).detach();
    const auto held = spawn(parked('b'));
    Routine routine(parked('c'));
    routine.resume();
    yield();
    spawn(parked('!')).detach();
    const Timer timer = call_after(1h, fail);

    Environment::current().shutdown();
    CHECK(steps == "cba");
    CHECK(held.done());
    CHECK_FALSE(timer.pending());
    CHECK(Environment::current().routine_count() == 0);
    CHECK_THROWS_AS(wait_for_ever(), Deadlock);
    CHECK(spawn([] { return 1; }).join() == 1);
}

TEST_CASE("an absurd stack size is refused, and a given one can be used") {
    Environment& environment = Environment::current();
    for (const std::size_t size : {std::size_t{1}, (std::size_t{1} << 30) + 1, SIZE_MAX}) {
        CHECK_THROWS_SAYING(spawn(do_nothing, {.stack_size = size}), UsageError, std::to_string(size));
        CHECK_THROWS_AS(environment.set_default_stack_size(size), UsageError);
    }
    CHECK(environment.routine_count() == 0);
    CHECK_THROWS_WITH(spawn(fail, {.stack_size = 4096}).join(), "boom");

    const auto use_a_megabyte = [] {
        std::array<volatile char, 1 << 20> bytes{};
        return bytes.front() + 1;
    };
    CHECK(spawn(use_a_megabyte, {.stack_size = 2 << 20}).join() == 1);
    REQUIRE(environment.default_stack_size() == std::size_t{256} * 1024);
    environment.set_default_stack_size(2 << 20);
    CHECK(spawn(use_a_megabyte).join() == 1);
    environment.set_default_stack_size(std::size_t{256} * 1024);
}
