#include <set>
#include <stdexcept>
#include <string>

#include <mayfly/mayfly.hpp>
#include <mayfly/testing.hpp>

#include "support/catch.hpp"

using namespace mayfly;

namespace {

/// Three routines each write their letter twice, and a select picks among channels that are all ready.
std::string interleaving() {
    std::string order;
    scope([&](Scope& s) {
        for (const char letter : {'a', 'b', 'c'}) {
            s.spawn([&order, letter] {
                order += letter;
                sleep_for(1h);
                order += letter;
            });
        }
    });
    Channel<char> left(1);
    Channel<char> right(1);
    left.send('<');
    right.send('>');
    const auto take = [&](std::optional<char> letter) { order += *letter; };
    select(on_receive(left, take), on_receive(right, take));
    return order;
}

}  // namespace

TEST_CASE("run gives a test an environment of its own, and returns its result") {
    auto outside = spawn([] { sleep_for(1h); });
    CHECK(testing::run([] { return Environment::current().routine_count(); }) == 0);
}

TEST_CASE("run rethrows the test's exception and a failure that nobody joined") {
    CHECK_THROWS_WITH(testing::run([] { throw std::runtime_error("own"); }), "own");
    CHECK_THROWS_WITH(testing::run([] {
                          spawn([] { throw std::runtime_error("unjoined"); }).detach();
                          this_routine::yield();
                      }),
                      "unjoined");
    CHECK_THROWS_AS(testing::run([] { Event().wait(); }), Deadlock);
}

TEST_CASE("run fails on a routine left behind, names it and unwinds it") {
    const auto token = std::make_shared<int>();
    CHECK_THROWS_WITH(testing::run([&] {
                          spawn([token] { sleep_for(1h); }, {.name = "straggler"}).detach();
                          this_routine::yield();
                      }),
                      contains("left routines behind") && contains("\"straggler\": waiting on sleep"));
    CHECK(token.use_count() == 1);
}

TEST_CASE("explore finds a lost wake-up that first in, first out hides") {
    const auto notify_once = [](bool with_predicate) {
        Conditional_variable changed;
        bool done = false;
        auto waiter = spawn([&] { with_predicate ? changed.wait([&] { return done; }) : changed.wait(); });
        auto worker = spawn([&] {
            done = true;
            changed.notify_one();
        });
        waiter.join();
        worker.join();
    };
    CHECK_NOTHROW(testing::run([&] { notify_once(false); }));
    CHECK_THROWS_AS(testing::explore([&] { notify_once(false); }), Deadlock);
    CHECK_NOTHROW(testing::explore([&] { notify_once(true); }));
}

TEST_CASE("explore tries many orders, and a seed always gives the same one") {
    std::vector<std::string> orders;
    testing::explore([&] { orders.push_back(interleaving()); }, {.runs = 200});
    REQUIRE(orders.size() == 200);
    CHECK(std::set(orders.begin(), orders.end()).size() > 50);  // of 72
    for (const std::uint64_t seed : {1, 17, 200}) {
        testing::explore(
            [&](std::uint64_t given) {
                CHECK(given == seed);
                CHECK(interleaving() == orders[seed - 1]);
            },
            {.seed = seed});
    }
    CHECK_THROWS_AS(testing::explore([] {}, {.runs = 0}), UsageError);
}

TEST_CASE("a call that yields for fairness survives its primitive being destroyed meanwhile") {
    using Use = void (*)(Channel<int>&);
    const Use use =
        GENERATE(Use([](Channel<int>& channel) { channel.receive(); }), Use([](Channel<int>& channel) {
                     select(on_timeout(1h, [] {}), on_receive(channel, [](std::optional<int>) {}));
                 }));
    int broken = 0;
    testing::explore([&] {
        auto channel = std::make_unique<Channel<int>>();
        channel->close();  // so that no call on it ever parks
        auto user = spawn([&] {
            while (channel != nullptr) use(*channel);
        });
        this_routine::yield();
        channel.reset();
        try {
            user.join();
        } catch (const BrokenWait&) {
            ++broken;
        }
    });
    CHECK(broken > 0);
}

TEST_CASE("explore keeps callbacks in the order set") {
    testing::explore([] {
        std::string order;
        const Timer first = call_after(1s, [&] { order += '1'; });
        const Timer second = call_after(1s, [&] { order += '2'; });
        EventLoop::current().loop();
        CHECK(order == "12");
    });
}
