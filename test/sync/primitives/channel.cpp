#include <algorithm>
#include <array>
#include <memory>
#include <random>
#include <ranges>
#include <vector>

#include <mayfly/mayfly.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"
#include "support/fragile.hpp"
#include "support/fresh_thread.hpp"

using namespace mayfly;
using namespace support;

namespace {

using Box = std::unique_ptr<int>;
using Numbers = std::vector<int>;

Box box(int number) { return std::make_unique<int>(number); }

enum class Form : std::uint8_t { plain, timed, trying };

/// Sends in the given form, again and again until it is accepted or the channel closes.
bool send_in(Form form, Channel<Box>& channel, Box& value) {
    // NOLINTBEGIN(*-use-after-move): a failed send leaves the value
    for (;; this_routine::yield()) {
        if (form == Form::plain) {
            try {
                return channel.send(std::move(value)), true;
            } catch (const ChannelClosed&) {
                return false;
            }
        }
        const auto status = form == Form::timed ? channel.send_for(std::move(value), 100us)
                                                : channel.try_send(std::move(value));
        if (status != ChannelStatus::not_ready) return status == ChannelStatus::ok;
    }
    // NOLINTEND(*-use-after-move)
}

std::optional<Box> receive_in(Form form, Channel<Box>& channel) {
    if (form == Form::plain) return channel.receive();
    for (;; this_routine::yield()) {
        auto received = form == Form::timed ? channel.receive_for(100us) : channel.try_receive();
        if (received.status != ChannelStatus::not_ready) return std::move(received.value);
    }
}

}  // namespace

static_assert(std::ranges::input_range<Channel<Box>>);
static_assert(std::ranges::input_range<Channel<Fragile>>);

TEST_CASE("every form of send and receive delivers each accepted value once, in order, up to a close") {
    const auto sending = GENERATE(Form::plain, Form::timed, Form::trying);
    const auto receiving = GENERATE(Form::plain, Form::timed, Form::trying);
    const int capacity = GENERATE(0, 1, 8);
    CAPTURE(sending, receiving, capacity);
    // Two sides that never wait can never meet.
    const bool can_meet = capacity != 0 || sending != Form::trying || receiving != Form::trying;
    Channel<Box> channel(capacity);
    Numbers accepted;
    Numbers received;
    scope([&](Scope& s) {
        s.spawn([&] {
            Box value = box(0);
            for (int number = 0; send_in(sending, channel, value); value = box(++number))
                accepted.push_back(number);
            CHECK(value != nullptr);
        });
        s.spawn([&] {
            while (const auto value = receive_in(receiving, channel)) {
                received.push_back(**value);
                if (received.size() == 30) channel.close();
            }
        });
        if (!can_meet) settle(), channel.close();
    });
    CHECK(received == accepted);
    CHECK((received.size() >= 30) == can_meet);
}

TEST_CASE("a sender waits exactly when the channel is full") {
    const std::size_t capacity = GENERATE(0, 1, 5);
    Channel<int> channel(capacity);
    std::size_t sent = 0;
    const auto sender = spawn([&] {
        for (;; ++sent) channel.send(0);
    });
    settle();
    CHECK(sent == capacity);
    channel.receive();
    settle();
    CHECK(sent == capacity + 1);
    CHECK(channel.size() == capacity);
}

TEST_CASE("parked senders and receivers are served first in, first out") {
    Channel<int> channel(GENERATE(0, 1));
    Numbers got(3);
    TaskGroup group;
    for (int& slot : got) group.spawn([&] { slot = *channel.receive(); });
    settle();
    for (const int number : {1, 2, 3}) channel.send(number);
    group.join();
    CHECK(got == Numbers{1, 2, 3});

    for (const int number : {4, 5, 6}) group.spawn([&, number] { channel.send(number); }), settle();
    for (int& slot : got) slot = *channel.receive();
    CHECK(got == Numbers{4, 5, 6});
}

TEST_CASE("timed and try calls tell nothing yet from closed") {
    const testing::VirtualClock clock;
    Channel<std::string> channel(1);
    const std::string text = "text";
    const auto start = Clock::now();
    CHECK(channel.try_receive().status == ChannelStatus::not_ready);
    CHECK(channel.receive_for(2ms).status == ChannelStatus::not_ready);
    CHECK(channel.send_until(text, start) == ChannelStatus::ok);
    CHECK(channel.try_send(text) == ChannelStatus::not_ready);
    CHECK(channel.send_for(text, 2ms) == ChannelStatus::not_ready);
    CHECK(clock.elapsed() == 4ms);
    channel.close();
    channel.close();
    CHECK(channel.try_send(text) == ChannelStatus::closed);
    CHECK(channel.send_for(text, 1h) == ChannelStatus::closed);
    CHECK(channel.receive_for(0s).value == text);
    CHECK(channel.try_receive().status == ChannelStatus::closed);
    CHECK(channel.receive_until(start + 1h).status == ChannelStatus::closed);
}

TEST_CASE("a parked send that is closed on, cancelled or broken leaves the value with the caller") {
    auto channel = std::make_unique<Channel<Box>>();
    Box value = box(7);
    auto sender = spawn([&] { channel->send(std::move(value)); });
    settle();
    SECTION("closed") {
        channel->close();
        CHECK_FALSE(channel->receive());
        CHECK_THROWS_AS(sender.join(), ChannelClosed);
    }
    SECTION("cancelled") {
        sender.cancel();
        CHECK_FALSE(channel->try_receive());
        CHECK_THROWS_AS(sender.join(), TaskCancelled);
    }
    SECTION("broken") {
        channel.reset();
        CHECK_THROWS_AS(sender.join(), BrokenWait);
    }
    CHECK(value != nullptr);
}

TEST_CASE("a hand-off stands even if the waiter is cancelled and the channel destroyed before it runs") {
    auto channel = std::make_unique<Channel<Box>>();
    SECTION("to a receiver") {
        auto first = spawn([&] { return channel->receive(); });
        auto second = spawn([&] { return channel->receive(); });
        settle();
        CHECK(channel->try_send(box(7)) == ChannelStatus::ok);
        first.cancel();
        channel.reset();
        CHECK(**first.join() == 7);
        CHECK_THROWS_AS(second.join(), BrokenWait);
    }
    SECTION("from a sender") {
        auto sender = spawn([&] { channel->send(box(7)); });
        settle();
        CHECK(**channel->try_receive().value == 7);
        sender.cancel();
        channel.reset();
        CHECK_NOTHROW(sender.join());
    }
}

TEST_CASE("a value passes over a receiver that has lost but not yet run") {
    Channel<int> channel;
    auto loser = spawn([&] { return channel.receive(); });
    auto next = spawn([&] { return channel.receive(); });
    settle();
    loser.cancel();
    CHECK(channel.try_send(7) == ChannelStatus::ok);
    CHECK(next.join() == 7);
}

TEST_CASE("a partner that times out while a call serves the loop is not met") {
    Channel<int> channel;
    const bool sending = GENERATE(false, true);
    const auto status_of = [&](bool sends, Deadline deadline) {
        return sends ? channel.send_until(1, deadline) : channel.receive_until(deadline).status;
    };
    for (int round = 0; round < 20; ++round) {
        const auto deadline = Clock::now() + 50us;
        Routine partner([&] { CHECK(status_of(!sending, deadline) == ChannelStatus::not_ready); });
        partner.resume();
        compute_for(51us);
        detail::here.slices_left = 1;  // so that this very call looks at the clock
        CHECK(status_of(sending, Deadline::at_once()) == ChannelStatus::not_ready);
        partner.join();
    }
}

TEST_CASE("whichever move throws, each value still arrives once and in order") {
    const int capacity = GENERATE(0, 1, 3);
    const bool receiver_first = GENERATE(false, true);
    const int way = GENERATE(0, 1, 2);
    for (int failing_move = 1; failing_move <= 8; ++failing_move) {
        int fuse = failing_move;
        Channel<Fragile> channel(capacity);
        Numbers received;
        auto sender = spawn([&] {
            for (int number = 0; number < 8; ++number) {
                Fragile value(number, fuse);
                retry([&] { channel.send(std::move(value)); });
            }
        });
        if (!receiver_first) settle();
        const auto note = [&](std::optional<Fragile>&& value) { received.push_back(value->number); };
        auto kept = on_receive(channel, [&](std::optional<Fragile> value) { note(std::move(value)); });
        const std::array<std::function<void()>, 3> ways{[&] { note(channel.receive()); },
                                                        [&] { select(on_receive(channel, note)); },
                                                        [&] { select(kept); }};
        while (received.size() < 8) retry(ways.at(way));
        sender.join();
        CHECK(fuse <= 0);
        CHECK(received == Numbers{0, 1, 2, 3, 4, 5, 6, 7});
    }
}

TEST_CASE("a value that fails to move into a select's handler stays in the channel") {
    int fuse = 0;
    Channel<Fragile> channel(1);
    channel.send(Fragile(7, fuse));
    int number = 0;
    const auto by_value = [&](std::optional<Fragile> value) { number = value->number; };
    fuse = 1;
    CHECK_THROWS_WITH(select(on_receive(channel, by_value)), "the move failed");
    fuse = 2;
    select(on_receive(channel, by_value));
    CHECK(number == 7);
    CHECK(channel.size() == 0);
}

TEST_CASE("a channel is a range that gives up only the values that are read") {
    Channel<int> channel(8);
    for (const int number : {1, 2, 3, 4, 5, 6}) channel.send(number);
    Numbers got;
    std::ranges::copy(channel | std::views::take(2), std::back_inserter(got));
    CHECK(channel.size() == 4);
    for (const int number : channel | std::views::drop(1) | std::views::transform(std::negate())) {
        got.push_back(number);
        if (number == -5) break;
    }
    CHECK(got == Numbers{1, 2, -4, -5});
    channel.close();
    CHECK(std::ranges::count(channel, 6) == 1);
}

TEST_CASE("a buffer keeps its order as it grows and wraps, and destroys what is left") {
    struct Wide {
        std::shared_ptr<int> token;
        std::array<int, 300> numbers;
    };
    const auto token = std::make_shared<int>();
    std::mt19937 random(GENERATE(1, 2, 3));
    {
        Channel<Wide> channel(SIZE_MAX);
        int sent = 0;
        int in_order = 0;
        int received = 0;
        for (int burst = 0; burst < 500; ++burst) {
            for (auto left = random() % 12; left != 0; --left) channel.send({token, {sent++}});
            for (auto left = random() % 12; left != 0 && channel.size() != 0; --left)
                in_order += channel.receive()->numbers[0] == received++ ? 1 : 0;
        }
        CHECK(in_order == received);
        channel.send({token, {}});
        CHECK(token.use_count() == sent - received + 2);
    }
    CHECK(token.use_count() == 1);
}

TEST_CASE("a channel that is always ready starves neither a timer nor another routine") {
    Channel<int> channel(GENERATE(0, 1));
    TaskGroup busy;
    busy.spawn([&] {
        for (;;) channel.send(0);
    });
    busy.spawn([&] {
        while (channel.receive()) {
        }
    });
    Channel<int> closed;
    closed.close();
    busy.spawn([&] {
        while (!closed.receive()) {
        }
    });
    sleep_for(10ms);
    CHECK(busy.size() == 3);
}

TEST_CASE("a negative capacity and a hand-off from another thread are refused") {
    CHECK_THROWS_WITH(Channel<int>(-1), contains("negative"));
    Channel<Box> channel;
    auto receiver = spawn([&] { return channel.receive(); });
    settle();
    Box value = box(7);
    CHECK_THROWS_AS(on_fresh_thread([&] { channel.send(std::move(value)); }), UsageError);
    CHECK_THROWS_AS(on_fresh_thread([&] { channel.close(); }), UsageError);
    channel.send(std::move(value));
    CHECK(**receiver.join() == 7);
}
