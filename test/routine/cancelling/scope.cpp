#include <memory>
#include <optional>

#include <mayfly/mayfly.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"
#include "support/failures.hpp"

using namespace mayfly;
using namespace support;

namespace {

/// A body that parks, and whose clean-up waits before it is counted.
auto slow_to_stop(int& stopped) {
    return [&stopped] {
        const OnExit clean_up([&] { sleep_for(1ms), ++stopped; });
        wait_for_ever();
    };
}

/// A body that parks, and fails once it is cancelled.
void fail_when_stopped() {
    try {
        wait_for_ever();
    } catch (const Cancelled&) {
        fail_with("second");
    }
}

}  // namespace

TEST_CASE("a scope returns when its children, and those that they spawn, have ended") {
    const testing::VirtualClock clock;
    Strings log;
    scope([&](Scope& s) {
        s.spawn([&] {
            log.emplace_back("child");
            s.spawn([&] { sleep_for(1ms), log.emplace_back("late child"); });
        });
        s.spawn([] { return std::make_unique<int>(); });
        log.emplace_back("body");
    });
    CHECK(log == Strings{"body", "child", "late child"});
}

TEST_CASE("a scope waits for a child that is spawned between the last one's end and the scope's turn") {
    Task<> outsider;
    bool ended = false;
    scope([&](Scope& s) {
        const auto late = [&] {
            settle();
            ended = true;
        };
        s.spawn([&, late] { outsider = spawn([&s, late] { s.spawn(late); }); });
    });
    CHECK(ended);
}

TEST_CASE("a child's failure cancels the body and the siblings, and is rethrown once they have ended") {
    const testing::VirtualClock clock;
    int stopped = 0;
    const auto body = [&](Scope& s) {
        s.spawn(slow_to_stop(stopped));
        s.spawn([] { fail_with("first"); });
        slow_to_stop(stopped)();
    };
    CHECK_THROWS_WITH(scope(body), "first");
    CHECK(stopped == 2);
    CHECK_FALSE(this_routine::cancelled());
}

TEST_CASE("the body's failure cancels the children, and those that have not started never run") {
    const testing::VirtualClock clock;
    int stopped = 0;
    const auto body = [&](Scope& s) {
        s.spawn(slow_to_stop(stopped));
        settle();
        s.spawn([] { fail_with("it ran"); });
        fail_with("body");
    };
    CHECK_THROWS_WITH(scope(body), "body");
    CHECK(stopped == 1);
}

TEST_CASE("further failures, of a child or of the body, go to the error handler") {
    const Failures failures;
    const auto body = [](Scope& s) {
        s.spawn(fail_when_stopped);
        s.spawn([] { fail_with("first"); });
        fail_when_stopped();
    };
    CHECK_THROWS_WITH(scope(body), "first");
    CHECK(failures.messages() == Strings{"second", "second"});
}

TEST_CASE("after cancel a scope returns normally, and later children never run") {
    const testing::VirtualClock clock;
    const bool from_child = GENERATE(false, true);
    int stopped = 0;
    scope([&](Scope& s) {
        s.spawn(slow_to_stop(stopped));
        settle();
        const auto stop = [&s] { s.cancel(), s.spawn([] { fail_with("it ran"); }); };
        if (from_child) {
            s.spawn(stop);
        } else {
            stop();
        }
        wait_for_ever();
    });
    CHECK(stopped == 1);
    CHECK_FALSE(this_routine::cancelled());
}

TEST_CASE("a failure during clean-up is not hidden by a cancel or a timeout") {
    const auto body = [](Scope& s) { s.spawn(fail_when_stopped), settle(), s.cancel(); };
    CHECK_THROWS_WITH(scope(body), "second");

    auto task = spawn([] { scope([](Scope& s) { s.spawn(fail_when_stopped); }); });
    settle();
    task.cancel();
    CHECK_THROWS_WITH(task.join(), "second");
}

TEST_CASE("a child's handle cancels that child alone, and outlives the scope") {
    const testing::VirtualClock clock;
    int stopped = 0;
    bool sibling_ended = false;
    Child child;
    scope([&](Scope& s) {
        child = s.spawn(slow_to_stop(stopped));
        s.spawn([&] { child.wait(), sibling_ended = true; });
        settle();
        CHECK_FALSE(child.done());
        child.cancel();
    });
    CHECK(stopped == 1);
    CHECK(sibling_ended);
    child.cancel();
    CHECK(child.done());
    CHECK_THROWS_AS(Child().wait(), UsageError);
}

TEST_CASE("children may borrow the locals of a body that ends with join, however it ends") {
    const testing::VirtualClock clock;
    const int way = GENERATE(0, 1, 2);
    Strings log;
    auto task = spawn([&] {
        scope([&](Scope& s) {
            const OnExit local([&] { log.emplace_back("local"); });
            s.spawn([&] {
                const OnExit clean_up([&] { sleep_for(1ms), log.emplace_back("child"); });
                wait_for_ever();
            });
            if (way == 0) s.spawn([&s] { s.cancel(); });
            if (way == 1) s.spawn([] { fail_with("sibling"); });
            s.join();
        });
    });
    settle();
    if (way == 2) task.cancel();
    if (way == 0) CHECK_NOTHROW(task.join());
    if (way == 1) CHECK_THROWS_WITH(task.join(), "sibling");
    if (way == 2) CHECK_THROWS_AS(task.join(), TaskCancelled);
    CHECK(log == Strings{"child", "local"});
}

TEST_CASE("a timeout unwinds scopes nested to any depth, innermost first") {
    const testing::VirtualClock clock;
    constexpr int deepest = 200;
    int next_to_end = deepest;
    const auto nest = [&](auto& self, int depth) -> void {
        const OnExit in_order([&] { next_to_end -= next_to_end == depth ? 1 : 0; });
        if (depth == deepest) wait_for_ever();
        scope([&](Scope& s) { s.spawn([&] { with_timeout(1h, [&] { self(self, depth + 1); }); }); });
    };
    scope([&](Scope& s) {
        s.spawn([&] { nest(nest, 0); });
        while (Environment::current().routine_count() <= deepest) this_routine::yield();
        CHECK_THROWS_AS(with_timeout(1ms, [&] { s.join(); }), TimedOut);
    });
    CHECK(next_to_end == -1);
}

TEST_CASE("cancelling an outer scope passes through an inner one, but not the other way") {
    Strings log;
    scope([&](Scope& outer) {
        scope([](Scope& inner) { inner.cancel(), wait_for_ever(); });
        log.emplace_back("after the first");
        scope([&](Scope& inner) { inner.cancel(), outer.cancel(), wait_for_ever(); });
        log.emplace_back("after the second");
    });
    CHECK(log == Strings{"after the first"});
}

TEST_CASE("a scope works in a destructor while a cancel unwinds") {
    const testing::VirtualClock clock;
    int ran = 0;
    const auto body = [&] {
        const OnExit clean_up([&] { scope([&](Scope& s) { s.spawn([&] { sleep_for(1ms), ++ran; }); }); });
        wait_for_ever();
    };
    CHECK_THROWS_AS(with_timeout(1ms, body), TimedOut);
    CHECK(ran == 1);
}

TEST_CASE("ended children are freed at once") {
    const auto token = std::make_shared<int>();
    const auto check = [&](auto& parent) {
        parent.spawn([token] {});
        parent.spawn([held = token]() mutable { return std::move(held); });
        settle();
        CHECK(parent.size() == 0);
        CHECK(token.use_count() == 1);
        CHECK(Environment::current().routine_count() == 0);
    };
    scope([&](Scope& s) { check(s); });
    TaskGroup group;
    check(group);
}

TEST_CASE("a child cannot join its own parent") {
    CHECK_THROWS_AS(scope([](Scope& s) { s.spawn([&s] { s.join(); }); }), UsageError);
    TaskGroup group;
    group.spawn([&] { CHECK_THROWS_AS(group.join(), UsageError); });
    group.join();
}

TEST_CASE("a scope that can never end names its children, and unwinds them") {
    const testing::VirtualClock clock;
    int stopped = 0;
    const auto body = [&](Scope& s) { s.spawn(slow_to_stop(stopped), {.name = "stuck"}); };
    CHECK_THROWS_WITH(scope(body), contains("waiting on scope, held up by routine") && contains("stuck"));
    CHECK(stopped == 1);
}

TEST_CASE("a failure in a TaskGroup is reported at once and spares the rest") {
    const Failures failures;
    Event go;
    bool spared = false;
    TaskGroup group;
    group.spawn([&] { go.wait(), spared = true; });
    const Child failing = group.spawn([] { fail_with("one client"); });
    settle();
    REQUIRE(failures.messages() == Strings{"one client"});
    CHECK(failures.all[0].id == failing.id());
    go.set();
    group.join();
    CHECK(spared);
}

TEST_CASE("a cancelled TaskGroup starts nothing until it has been joined") {
    const testing::VirtualClock clock;
    int stopped = 0;
    Strings log;
    TaskGroup group;
    group.spawn(slow_to_stop(stopped));
    settle();
    group.cancel();
    CHECK(stopped == 0);
    group.spawn([&] { log.emplace_back("before"); });
    group.join();
    CHECK(stopped == 1);
    group.spawn([&] { log.emplace_back("after"); });
    group.join();
    CHECK(log == Strings{"after"});
}

TEST_CASE("a cancelled TaskGroup starts tasks again after a join that had nothing to wait for") {
    TaskGroup group;
    group.cancel();
    group.join();
    bool ran = false;
    group.spawn([&] { ran = true; });
    group.join();
    CHECK(ran);
}

TEST_CASE("a TaskGroup outlasts a join that times out, and its destructor cancels and waits") {
    const testing::VirtualClock clock;
    int stopped = 0;
    {
        TaskGroup group;
        for (int i = 0; i < 1000; ++i) group.spawn(slow_to_stop(stopped));
        settle();
        CHECK_THROWS_AS(with_timeout(1ms, [&] { group.join(); }), TimedOut);
        CHECK(group.size() == 1000);
    }
    CHECK(stopped == 1000);
}

TEST_CASE("a TaskGroup may be destroyed by one of its own tasks, or under a joiner") {
    const testing::VirtualClock clock;
    int stopped = 0;
    std::optional<TaskGroup> group(std::in_place);
    group->spawn(slow_to_stop(stopped));
    auto joiner = spawn([&] { group->join(); });
    settle();
    Child last = group->spawn([&] { group.reset(), wait_for_ever(); });
    last.wait();
    CHECK_NOTHROW(joiner.join());
    CHECK(stopped == 1);
}
