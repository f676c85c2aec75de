#include <array>
#include <deque>
#include <memory>
#include <vector>

#include <mayfly/mayfly.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"
#include "support/failures.hpp"

using namespace mayfly;
using namespace support;

namespace {

using Box = std::unique_ptr<int>;

constexpr auto ignore = [](auto&&... /*value*/) {};

}  // namespace

TEST_CASE("each kind of case ends a select, and only its own handler runs") {
    const std::size_t kind = GENERATE(0, 1, 2, 3, 4, 5, 6);
    const bool parked = GENERATE(false, true);
    CAPTURE(kind, parked);
    Channel<int> in(1);
    Channel<int> out(1);
    out.send(0);
    Event event;
    Semaphore semaphore;
    Promise<> promise;
    auto future = promise.get_future();
    auto task = spawn(wait_for_ever);
    Conditional_variable cond;
    const std::array<std::function<void()>, 7> triggers{
        [&] { in.send(7); },          [&] { out.receive(); },       [&] { event.set(); },
        [&] { semaphore.release(); }, [&] { promise.set_value(); }, [&] { task.cancel(), task.wait(); },
        [&] { cond.notify_one(); }};
    std::vector<std::size_t> handled;
    const auto note = [&](std::size_t index) { return [&, index](auto...) { handled.push_back(index); }; };

    // A notify is not kept, so it counts only for a select that is parked.
    const bool early = !parked && kind != 6;
    if (early) triggers.at(kind)();
    auto selecting = spawn([&] {
        return select(on_receive(in, note(0)), on_send(out, 8, note(1)), on_event(event, note(2)),
                      on_acquire(semaphore, note(3)), on_done(future, note(4)), on_done(task, note(5)),
                      on_notify(cond, note(6)), on_timeout(1h, note(7)));
    });
    settle();
    if (!early) triggers.at(kind)();
    CHECK(selecting.join() == kind);
    CHECK(handled == std::vector{kind});
    CHECK(in.size() == 0);
    CHECK(out.receive() == (kind == 1 ? 8 : 0));
    CHECK(semaphore.available() == 0);
    CHECK(cond.waiters() == 0);
    CHECK_THROWS_AS(wait_for_ever(), Deadlock);
}

TEST_CASE("the first case to fire disarms the others before the routine runs") {
    auto first = std::make_unique<Channel<int>>();
    auto second = std::make_unique<Channel<int>>();
    Semaphore semaphore;
    std::optional<int> got;
    auto selecting = spawn([&] {
        return select(on_acquire(semaphore, ignore), on_receive(*first, ignore),
                      on_receive(*second, [&](std::optional<int> value) { got = value; }));
    });
    settle();
    CHECK(second->try_send(7) == ChannelStatus::ok);
    CHECK(first->try_send(8) == ChannelStatus::not_ready);
    semaphore.release();
    selecting.cancel();
    first.reset();
    second.reset();
    CHECK(selecting.join() == 2);
    CHECK(got == 7);
    CHECK(semaphore.available() == 1);
}

TEST_CASE("a select that is cancelled or broken leaves every queue") {
    Channel<int> channel;
    auto event = std::make_unique<Event>();
    auto selecting = spawn([&] { select(on_receive(channel, ignore), on_event(*event, ignore)); });
    settle();
    const bool cancel = GENERATE(false, true);
    cancel ? selecting.cancel() : event.reset();
    CHECK(channel.try_send(1) == ChannelStatus::not_ready);
    CHECK_THROWS_WITH(selecting.join(), contains(cancel ? "cancelled" : "destroyed"));
}

TEST_CASE("the earliest timeout happens, on time, and only if no case is ready") {
    const testing::VirtualClock clock;
    Channel<int> channel(1);
    const auto start = Clock::now();
    CHECK(select(on_timeout(1h, ignore), on_receive(channel, ignore), on_deadline(start + 2ms, ignore)) == 2);
    CHECK(clock.elapsed() == 2ms);
    CHECK(select(on_receive(channel, ignore), on_timeout(-1s, ignore)) == 1);
    CHECK(select(on_timeout(0s, ignore), on_send(channel, 1, ignore)) == 1);
}

TEST_CASE("the default happens only instead of waiting, and polling with it starves nobody") {
    Channel<int> channel(1);
    const auto poll = [&] { return select(on_default(ignore), on_receive(channel, ignore)); };
    CHECK(poll() == 0);
    const auto sender = spawn([&] { sleep_for(1ms), channel.send(1); });
    while (poll() == 0) CHECK(channel.size() == 0);
    CHECK(sender.done());
}

TEST_CASE("ready cases take turns") {
    std::array<Event, 4> events;
    events[0].set();
    events[2].set();
    events[3].set();
    std::array<int, 4> counts{};
    for (int round = 0; round < 30; ++round) {
        ++counts.at(select(on_event(events[0], ignore), on_event(events[1], ignore),
                           on_event(events[2], ignore), on_event(events[3], ignore)));
    }
    CHECK(counts == std::array{10, 0, 10, 10});
}

TEST_CASE("selects that alternate do not fall into step and starve a case") {
    const std::size_t selects = GENERATE(2, 64, 200);
    std::deque<std::array<Event, 2>> pairs(selects);
    std::size_t fair = 0;
    std::vector<std::size_t> seconds(selects);
    for (int round = 0; round < 64; ++round) {
        for (std::size_t index = 0; auto& pair : pairs) {
            for (Event& event : pair) event.set();
            seconds[index++] += select(on_event(pair[0], ignore), on_event(pair[1], ignore));
        }
    }
    for (const std::size_t count : seconds) fair += count != 0 && count != 64 ? 1 : 0;
    CHECK(fair == selects);
}

TEST_CASE("a send case moves its value only if it happens") {
    const testing::VirtualClock clock;
    Channel<Box> channel(1);
    Channel<Box> stuck;
    Box value = std::make_unique<int>(7);
    // NOLINTBEGIN(*-use-after-move): the point of the checks
    CHECK(select(on_send(stuck, std::move(value), ignore), on_timeout(1ms, ignore)) == 1);
    CHECK(select(on_send(stuck, value, ignore), on_send(channel, value, ignore)) == 1);
    CHECK(value == nullptr);
    // NOLINTEND(*-use-after-move)
    CHECK(**channel.receive() == 7);
}

TEST_CASE("a send case copies an lvalue, and refuses to send the empty shell again") {
    Channel<std::string> channel(4);
    std::string text = "kept";
    auto send = on_send(channel, text, ignore);
    select(send);
    CHECK(text == "kept");
    CHECK_THROWS_AS(select(send), UsageError);
    select(on_send(channel, "converted", ignore));
    CHECK(channel.receive() == "kept");
    CHECK(channel.receive() == "converted");
}

TEST_CASE("a close gives a receive case nothing, and makes a send case throw") {
    Channel<Box> in;
    Channel<Box> out;
    Box value = std::make_unique<int>(7);
    const auto send = [&] { select(on_send(out, value, [] { fail_with("it was sent"); })); };
    const auto receive = [&] {
        bool ended = false;
        select(on_receive(in, [&](std::optional<Box> got) { ended = !got; }));
        return ended;
    };
    auto sender = spawn(send);
    auto receiver = spawn(receive);
    settle();
    in.close();
    out.close();
    CHECK_THROWS_AS(sender.join(), ChannelClosed);
    CHECK_THROWS_AS(send(), ChannelClosed);
    CHECK(receiver.join());
    CHECK(receive());
    CHECK(value != nullptr);
}

TEST_CASE("a select meets another select, but never itself") {
    const testing::VirtualClock clock;
    Channel<int> channel;
    const auto either = [&](auto limit) {
        return select(on_send(channel, 1, ignore), on_receive(channel, ignore), on_timeout(limit, ignore));
    };
    CHECK(either(1ms) == 2);
    auto other = spawn([&] { return either(1h); });
    const std::size_t mine = either(1h);
    CHECK(mine + other.join() == 1);
}

TEST_CASE("a select takes a run-time number of cases, which can be used again") {
    std::deque<Channel<int>> channels(64);
    int got = -1;
    const auto keep = [&](std::optional<int> value) { got = *value; };
    std::vector<decltype(on_receive(channels[0], keep))> cases;
    for (auto& channel : channels) cases.push_back(on_receive(channel, keep));  // NOLINT(*-vector-operation)
    Event stop;
    const auto sender = spawn([&] {
        for (int index = 63; index >= 0; --index) channels[index].send(index);
        stop.set();
    });
    for (int index = 63; index >= 0; --index) {
        REQUIRE(select(on_event(stop, ignore), cases) == static_cast<std::size_t>(index) + 1);
        CHECK(got == index);
    }
    CHECK(select(cases, on_event(stop, ignore)) == 64);
}

TEST_CASE("a run-time list may mix kinds of case, and may be empty beside others") {
    const testing::VirtualClock clock;
    Channel<int> channel(1);
    std::vector<AnyCase> cases;
    CHECK_THROWS_WITH(select(cases), contains("at least one case"));
    CHECK(select(cases, on_default(ignore)) == 0);
    cases.emplace_back(on_timeout(1ms, ignore));
    cases.emplace_back(on_receive(channel, ignore));
    cases.emplace_back(on_send(channel, 1, ignore));
    CHECK(select(cases) == 2);
    cases.pop_back();
    CHECK(select(cases) == 1);
    CHECK(select(cases) == 0);
}

TEST_CASE("a task's end leaves its result or exception for join") {
    auto task = spawn([] { fail_with("left"); });
    CHECK(select(on_done(task, ignore)) == 0);
    CHECK_THROWS_WITH(task.join(), "left");
    task = spawn([&] { select(on_done(task, ignore)); });
    CHECK_THROWS_AS(task.join(), UsageError);
}

TEST_CASE("a handler may wait, select again and throw") {
    const testing::VirtualClock clock;
    Channel<int> channel;
    const auto sender = spawn([&] { channel.send(1), sleep_for(1ms), channel.send(2); });
    const auto inner = [](std::optional<int> value) { fail_with(std::to_string(*value)); };
    CHECK_THROWS_WITH(select(on_receive(channel, [&](auto) { select(on_receive(channel, inner)); })), "2");
}

TEST_CASE("a case that is in another routine's select is refused, and that select is unharmed") {
    Channel<int> channel;
    std::optional<int> got;
    auto shared = on_receive(channel, [&](std::optional<int> value) { got = value; });
    auto first = spawn([&] { return select(on_timeout(1h, ignore), shared); });
    settle();
    CHECK_THROWS_WITH(select(shared), contains("two selects"));
    CHECK(channel.try_send(7) == ChannelStatus::ok);
    CHECK_THROWS_WITH(select(shared), contains("two selects"));
    CHECK(first.join() == 1);
    CHECK(got == 7);
}
