// Routines that are resumed by hand, and what the switch keeps for each.

#include <cerrno>
#include <cfenv>
#include <memory>
#include <optional>
#include <set>

#include <mayfly/cancel.hpp>
#include <mayfly/routine.hpp>
#include <mayfly/testing.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"
#include "support/failures.hpp"
#include "support/fresh_thread.hpp"

using namespace mayfly;
using namespace support;
using State = Routine::State;
using this_routine::suspend;
using this_routine::yield;

TEST_CASE("a routine passes through its states") {
    const testing::VirtualClock clock;
    Routine routine([&] {
        CHECK(routine.state() == State::running);
        suspend();
        yield();
        sleep_for(1ms);
    });
    CHECK(routine.state() == State::created);
    run_loop();
    CHECK(routine.state() == State::created);
    routine.resume();
    CHECK(routine.state() == State::suspended);
    routine.resume();
    CHECK(routine.state() == State::ready);
    routine.join();
    CHECK(routine.state() == State::finished);
    routine.reset(wait_for_ever);
    routine.resume();
    CHECK(routine.state() == State::waiting);
    CHECK_FALSE(routine.done());
}

TEST_CASE("resumes nest, and each returns to its resumer") {
    std::string steps;
    Routine inner([&] {
        steps += 'b';
        suspend();
        steps += 'e';
    });
    Routine outer([&] {
        steps += 'a';
        inner.resume();
        steps += 'c';
        suspend();
        steps += 'g';
    });
    outer.resume();
    steps += 'd';
    inner.resume();
    steps += 'f';
    outer.resume();
    CHECK(steps == "abcdefg");
}

TEST_CASE("after a yield, a suspend passes control to whatever is due") {
    std::string steps;
    Routine first([&] {
        yield();
        steps += 'a';
        suspend();
        steps += 'd';
    });
    Routine second([&] {
        yield();
        steps += 'b';
    });
    first.resume();
    second.resume();
    yield();
    steps += 'c';
    first.resume();
    CHECK(steps == "abcd");
}

TEST_CASE("a suspend does not wake those who join, so they keep their places in line") {
    Routine routine([] {
        yield();
        suspend();
    });
    std::string order;
    const auto join_as = [&](char name) {
        return [&, name] {
            routine.join();
            order += name;
        };
    };
    Routine first(join_as('a'));
    Routine second(join_as('b'));
    first.resume();
    routine.resume();
    yield();
    REQUIRE(routine.state() == State::suspended);
    CHECK(first.state() == State::waiting);
    second.resume();
    settle();
    routine.resume();
    settle();
    CHECK(order == "ab");
}

TEST_CASE("reset runs a new body on the same stack, free of the old one's fate") {
    std::set<void*> frames;
    const auto body = [&] {
        frames.insert(__builtin_frame_address(0));
        suspend();
    };
    Routine routine(fail);
    routine.reset(body);
    routine.resume();
    CHECK_THROWS_SAYING(routine.reset(do_nothing), UsageError, "cancel() and join() it first");
    routine.cancel();
    routine.join();

    Routine neighbour(suspend);
    neighbour.resume();
    routine.reset(body);
    routine.resume();
    CHECK(routine.state() == State::suspended);
    CHECK(frames.size() == 1);
    CHECK(Environment::current().routine_count() == 2);
}

TEST_CASE("ids are unique across threads, and names are copied") {
    const auto take_ids = [] {
        std::set<RoutineId> ids{this_routine::id()};
        for (int i = 0; i < 5000; ++i) ids.insert(Routine(do_nothing).id());
        return ids;
    };
    auto ids = take_ids();
    ids.merge(on_fresh_thread(take_ids));
    CHECK(ids.size() == 10'001);
    CHECK(*ids.begin() == 0);

    std::string name = "parser";
    Routine routine(
        [&] {
            CHECK(this_routine::id() == routine.id());
            CHECK(this_routine::name() == "parser");
        },
        {.name = name});
    name = "others";
    routine.resume();
    CHECK(routine.name() == "parser");
}

TEST_CASE("an exception goes to the active resume, else to join, else to the handler, and only once") {
    const Failures failures;
    Routine routine(fail);
    CHECK_THROWS_WITH(routine.resume(), "boom");
    CHECK(routine.state() == State::failed);
    CHECK_NOTHROW(routine.join());

    const auto fail_later = [&] {
        routine.reset([] {
            yield();
            fail();
        });
        routine.resume();
        run_loop();
    };
    fail_later();
    CHECK_THROWS_WITH(routine.join(), "boom");
    fail_later();
    CHECK(failures.all.empty());
    fail_later();
    CHECK(failures.messages() == Strings{"boom"});
    routine = {};
    CHECK(failures.messages() == Strings{"boom", "boom"});
}

TEST_CASE("a routine that a timeout has roused may be resumed, but not again once it yields") {
    ManualClock clock;
    Routine routine([] {
        CHECK_THROWS_AS(with_timeout(1s, [] { suspend(); }), TimedOut);
        yield();
    });
    routine.resume();
    clock.advance(1s);
    REQUIRE(routine.state() == State::ready);
    routine.resume();
    REQUIRE(routine.state() == State::ready);
    CHECK_THROWS_AS(routine.resume(), UsageError);
    routine.join();
}

TEST_CASE("misuse is refused by name and changes nothing") {
    Routine routine(
        [&] {
            CHECK_THROWS_SAYING(routine.resume(), UsageError, "\"worker\", which is running");
            CHECK_THROWS_SAYING(routine.join(), UsageError, "cannot join itself");
            CHECK_THROWS_SAYING(Environment::current().shutdown(), UsageError, "thread's own stack");
            CHECK_THROWS_SAYING(run_loop(), UsageError, "inside a routine");
            yield();
        },
        {.name = "worker"});
    routine.resume();
    CHECK_THROWS_SAYING(routine.resume(), UsageError, "which is ready");
    routine.join();
    CHECK_THROWS_SAYING(routine.resume(), UsageError, "which is finished");
    routine.reset(wait_for_ever);
    routine.resume();
    CHECK_THROWS_SAYING(routine.resume(), UsageError, "which is waiting");

    CHECK_THROWS_SAYING(suspend(), UsageError, "outside a Routine");
    CHECK_THROWS_SAYING(Routine().resume(), UsageError, "empty");
    CHECK_THROWS_SAYING(Routine(static_cast<void (*)()>(nullptr)), UsageError, "null");
}

TEST_CASE("destroying a routine unwinds it there and then, and runs no other") {
    const auto stop = GENERATE(as<void (*)()>(), [] { suspend(); }, [] { yield(); }, wait_for_ever);
    std::string steps;
    Routine bystander([&] {
        yield();
        steps += "bystander";
    });
    bystander.resume();
    Routine([&] {
        const OnExit guard([&] { steps += "unwound"; });
        stop();
        steps += "went on";
    }).resume();
    CHECK(steps == "unwound");
}

TEST_CASE("a body that never started is destroyed unrun") {
    const auto token = std::make_shared<int>(0);
    Routine routine([token, move_only = std::make_unique<int>(1)] { *token = *move_only; });
    if (GENERATE(false, true)) {
        routine = {};
    } else {
        routine.cancel();
        routine.join();
        CHECK(routine.state() == State::finished);
    }
    CHECK(*token == 0);
    CHECK(token.use_count() == 1);
}

TEST_CASE("a handle dropped by its own routine, or by one that it resumed, cancels and detaches") {
    const bool nested = GENERATE(false, true);
    std::optional<Routine> routine;
    std::string steps;
    routine.emplace([&] {
        const OnExit guard([&] { steps += 'b'; });
        const auto drop = [&] { routine.reset(); };
        nested ? Routine(drop).resume() : drop();
        steps += 'a';
        suspend();
        steps += '!';
    });
    routine->resume();
    CHECK(steps == "ab");
    CHECK(Environment::current().routine_count() == 0);
}

TEST_CASE("routines that wait inside catch each rethrow their own exception") {
    const auto rethrower = [](const char* message) {
        return Routine([message] {
            try {
                throw std::runtime_error(message);
            } catch (...) {
                suspend();
                throw;
            }
        });
    };
    Routine first = rethrower("first");
    Routine second = rethrower("second");
    first.resume();
    second.resume();
    CHECK(std::current_exception() == nullptr);
    CHECK_THROWS_WITH(first.resume(), "first");
    try {
        fail();
    } catch (const std::runtime_error&) {
        Routine([] { CHECK(std::current_exception() == nullptr); }).resume();
        CHECK_THROWS_WITH(second.resume(), "second");
        CHECK_THROWS_WITH(throw, "boom");
    }
}

TEST_CASE("only the routine that is unwinding counts an uncaught exception") {
    std::vector<int> counts;
    const auto count = [&] { counts.push_back(std::uncaught_exceptions()); };
    Routine routine([&] {
        const OnExit guard([&] {
            count();
            yield();
            count();
        });
        fail();
    });
    routine.resume();
    count();
    Routine(count).resume();
    CHECK_THROWS_WITH(routine.join(), "boom");
    CHECK(counts == std::vector{1, 0, 0, 1});
}

TEST_CASE("each routine has its own errno and rounding mode") {
    const testing::VirtualClock clock;
    // fegetround reads the x87 unit; a sum of doubles shows the SSE unit's mode.
    const auto state = [] {
        const volatile double tiny = 1e-30;
        const volatile double sum = 1 + tiny;
        return std::vector{errno, std::fegetround(), sum > 1 ? FE_UPWARD : FE_TONEAREST};
    };
    std::vector<int> kept;
    std::vector<int> fresh;
    Routine routine([&] {
        errno = EDOM;
        std::fesetround(FE_UPWARD);
        Routine([&] { fresh = state(); }).resume();
        sleep_for(1ms);
        kept = state();
    });
    errno = ERANGE;
    routine.resume();
    const auto meanwhile = state();
    routine.join();
    const auto afterwards = state();
    CHECK(kept == std::vector{EDOM, FE_UPWARD, FE_UPWARD});
    CHECK(fresh == std::vector{0, FE_TONEAREST, FE_TONEAREST});
    CHECK(meanwhile == std::vector{ERANGE, FE_TONEAREST, FE_TONEAREST});
    CHECK(afterwards == meanwhile);
}

TEST_CASE("a routine that traps on division by zero is not blamed for another's") {
    volatile long double value = 0;
    Routine strict([&] {
        feenableexcept(FE_DIVBYZERO);
        suspend();
        value = 1;
        value = value + 1;
    });
    std::feclearexcept(FE_ALL_EXCEPT);
    strict.resume();
    value = 1 / value;
    strict.resume();
    CHECK(static_cast<double>(value) == 2);
}
