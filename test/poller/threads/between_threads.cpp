#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <numeric>
#include <thread>

#include <mayfly/mayfly.hpp>
#include <mayfly/testing.hpp>

#include "support/catch.hpp"
#include "support/failures.hpp"
#include "support/forked.hpp"
#include "support/fresh_thread.hpp"

using namespace mayfly;

namespace {

using Box = std::unique_ptr<int>;

Box box(int value) { return std::make_unique<int>(value); }

std::vector<int> first_numbers(int count) {
    std::vector<int> numbers(static_cast<std::size_t>(count));
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

/// Calls `attempt` with a deadline: its own on a plain thread, and a cancelling one in a routine.
template <std::invocable<Deadline> Attempt>
void impatiently(bool as_routine, int round, Attempt attempt) {
    const auto deadline = Deadline::after(std::chrono::microseconds(round % 40));
    if (!as_routine) return attempt(deadline);
    try {
        with_deadline(deadline, [&] { attempt(Deadline::never()); });
    } catch (const TimedOut&) {
        return;
    }
}

}  // namespace

TEST_CASE("posts run on the loop's thread, each thread's in order, until the last handle goes") {
    constexpr int posts = 2000;
    const auto home = std::this_thread::get_id();
    std::array<std::vector<int>, 3> seen;
    std::vector<std::jthread> threads;
    threads.reserve(seen.size());
    for (std::vector<int>& own : seen) {
        threads.emplace_back([&own, home, handle = EventLoop::current().handle()] {
            for (int i = 0; i < posts; ++i) {
                handle.post([&own, home, held = box(i)] {
                    own.push_back(std::this_thread::get_id() == home ? *held : -1);
                });
            }
        });
    }
    EventLoop::current().loop();
    for (const std::vector<int>& own : seen) CHECK(own == first_numbers(posts));
}

TEST_CASE("a post reaches a loop that is asleep, and one that is busy") {
    const bool busy = GENERATE(false, true);
    const LoopHandle handle = EventLoop::current().handle();
    for (int round = 0; round < 50; ++round) {
        Event posted;
        const std::jthread poster([&] { handle.post([&] { posted.set(); }); });
        while (busy && !posted.is_set()) this_routine::yield();
        posted.wait();
        REQUIRE(posted.is_set());
    }
}

TEST_CASE(
    "a post never runs inside the call, may wait without holding up the next, and reports its failure") {
    const support::Failures failures;
    support::Strings order;
    Event second_ran;
    {
        const LoopHandle handle = EventLoop::current().handle();
        handle.post([&] { second_ran.wait(), order.emplace_back("first"); });
        handle.post([] { throw std::runtime_error("posted"); });
        handle.post([&] { order.emplace_back("second"), second_ran.set(); });
        CHECK(order.empty());
    }
    EventLoop::current().loop();
    CHECK(order == support::Strings{"second", "first"});
    CHECK(failures.messages() == support::Strings{"posted"});
}

TEST_CASE("what an offloaded call posts runs before its routine goes on") {
    const LoopHandle handle = EventLoop::current().handle();
    int posted = 0;
    for (int round = 1; round <= 200; ++round) {
        offload([&] { handle.post([&] { ++posted; }); });
        REQUIRE(posted == round);
    }
}

TEST_CASE("a post that its thread ends without seeing is destroyed unrun") {
    const auto runs = std::make_shared<int>(0);
    support::on_fresh_thread([&] { CHECK(EventLoop::current().handle().post([runs] { ++*runs; })); });
    CHECK(*runs == 0);
    CHECK(runs.use_count() == 1);
}

TEST_CASE("posts that race with the end of the loop's thread are destroyed, and later ones are refused") {
    const auto token = std::make_shared<int>();
    for (int round = 0; round < 30; ++round) {
        const ThreadChannel<LoopHandle> handles(1);
        std::thread home([&] { handles.send(EventLoop::current().handle()), sleep_for(100us); });
        const LoopHandle handle = handles.receive().value_or(LoopHandle());
        while (handle.post([token] {})) std::this_thread::yield();
        home.join();
        CHECK_FALSE(handle.post([token] {}));
        CHECK(token.use_count() == 1);
    }
    CHECK_FALSE(LoopHandle().post([] {}));
}

TEST_CASE("a forked child neither posts to its parent's loop nor feeds its parent's receivers", "[fork]") {
    const LoopHandle handle = EventLoop::current().handle();
    const ThreadChannel<int> channel(1);
    auto receiver = spawn([&] { return channel.receive(); });
    this_routine::yield();
    CHECK(support::status_of(support::fork_with([&] {
              channel.send(1);
              return !handle.post([] {}) && channel.receive() == 1;
          })) == 0);
    channel.send(2);
    CHECK(receiver.join() == 2);
}

TEST_CASE("closing what a routine of another thread waits on ends the process, and says why", "[fork]") {
    const bool socket = GENERATE(false, true);
    auto errors = make_pipe();
    const pid_t child = support::fork_with([&] {
        dup2(errors.writer.fd(), STDERR_FILENO);
        static_cast<void>(std::signal(SIGABRT, [](int) { _exit(7); }));
        auto ends = UnixStream::pair();
        auto condition = std::make_unique<Conditional_variable>();
        Routine waiter([&] { socket ? void(select(on_readable(ends.first, [] {}))) : condition->wait(); });
        waiter.resume();
        support::on_fresh_thread([&] { socket ? ends.first.close() : condition.reset(); });
        return true;
    });
    errors.writer.close();
    CHECK_THAT(std::string(BufferedReader(errors.reader).read_line(1000).value_or("")),
               contains("while a routine of another thread waits on it"));
    CHECK(support::status_of(child) == 7);
}

TEST_CASE("values cross between a plain thread and a routine in order, both ways") {
    const int capacity = GENERATE(0, 1, 64);
    const ThreadChannel<Box> there(capacity);
    const ThreadChannel<Box> back(capacity);
    bool stayed_plain = false;
    std::thread echo([&] {
        for (Box& value : there) back.send(std::move(value));
        stayed_plain = detail::here.scheduler == nullptr;
        back.close();
    });
    auto sender = spawn([&] {
        for (const int value : first_numbers(1000)) there.send(box(value));
        there.close();
    });
    std::vector<int> received;
    for (const Box& value : back) received.push_back(*value);
    echo.join();
    CHECK(received == first_numbers(1000));
    CHECK(stayed_plain);
}

TEST_CASE("a send that fails leaves the value with the caller, and a closed channel drains") {
    const auto check = [] {
        const ThreadChannel<Box> channel(1);
        CHECK(channel.try_receive().status == ChannelStatus::not_ready);
        const auto start = std::chrono::steady_clock::now();
        CHECK(channel.receive_for(2ms).status == ChannelStatus::not_ready);
        CHECK(std::chrono::steady_clock::now() - start >= 2ms);
        CHECK(channel.try_send(box(1)) == ChannelStatus::ok);
        // NOLINTBEGIN(*-use-after-move, *.Move): that is the promise
        Box kept = box(2);
        CHECK(channel.try_send(std::move(kept)) == ChannelStatus::not_ready);
        CHECK(channel.send_for(std::move(kept), 1ms) == ChannelStatus::not_ready);
        CHECK(channel.send_for(std::move(kept), -1ms) == ChannelStatus::not_ready);
        channel.close();
        CHECK_THROWS_AS(channel.send(std::move(kept)), ChannelClosed);
        CHECK(kept != nullptr);
        // NOLINTEND(*-use-after-move, *.Move)
        CHECK(channel.size() == 1);
        CHECK(*channel.receive().value_or(box(0)) == 1);
        CHECK(channel.try_receive().status == ChannelStatus::closed);
    };
    check();
    support::on_fresh_thread(check);
    CHECK_THROWS_AS(ThreadChannel<int>(-1), UsageError);
}

TEST_CASE("waiters are served in order, and closing from another thread wakes the rest") {
    const ThreadChannel<int> unread;
    auto sender = spawn([&] { return unread.send_for(1, 1h); });
    auto channel = std::make_unique<ThreadChannel<int>>();
    std::vector<Task<std::optional<int>>> receivers;
    receivers.reserve(3);
    for (int i = 0; i < 3; ++i) receivers.push_back(spawn([&] { return channel->receive(); }));
    this_routine::yield();
    const std::jthread other([&unread, copy = *channel] {
        copy.send(10);
        copy.send(11);
        copy.close();
        unread.close();
    });
    channel.reset();
    CHECK(receivers[0].join() == 10);
    CHECK(receivers[1].join() == 11);
    CHECK_FALSE(receivers[2].join().has_value());
    CHECK(sender.join() == ChannelStatus::closed);
}

TEST_CASE("a receiver gets the value if it was served before it noticed its cancel, and none otherwise") {
    const ThreadChannel<int> channel(1);
    std::optional<int> received;
    auto receiver = spawn([&] { received = channel.receive(); });
    this_routine::yield();
    receiver.cancel();
    const bool served = GENERATE(false, true);
    if (!served) receiver.wait();
    support::on_fresh_thread([&] { channel.send(5); });
    receiver.wait();
    CHECK(received.has_value() == served);
    CHECK(channel.size() == (served ? 0 : 1));
}

TEST_CASE("a receiver whose thread has ended takes nothing") {
    const ThreadChannel<int> channel(1);
    support::on_fresh_thread([&] {
        spawn([&] { channel.receive(); }).detach();
        this_routine::yield();
    });
    channel.send(1);
    CHECK(channel.try_receive().value == 1);
}

TEST_CASE("a routine whose channel is always ready shares the thread, and can be timed out") {
    const ThreadChannel<int> channel(1);
    const auto spin = [&] {
        for (;;) channel.send(1), channel.receive();
    };
    CHECK_THROWS_AS(with_timeout(2ms, spin), TimedOut);
}

TEST_CASE("under constant timeouts and cancels at both ends, each value arrives once") {
    constexpr int each = 1000;
    const ThreadChannel<Box> channel(GENERATE(0, 1, 8));
    const auto send = [&](bool as_routine, int first) {
        for (int value = first, round = 0; value < first + each; ++value) {
            for (Box offer = box(value); offer != nullptr;) {
                impatiently(as_routine, ++round, [&](Deadline deadline) {
                    static_cast<void>(channel.send_until(std::move(offer), deadline));
                });
            }
        }
    };
    std::array<std::vector<int>, 2> received;
    const auto receive = [&](bool as_routine) {
        auto status = ChannelStatus::ok;
        for (int round = 0; status != ChannelStatus::closed; ++round) {
            impatiently(as_routine, round, [&](Deadline deadline) {
                const Received<Box> got = channel.receive_until(deadline);
                status = got.status;
                if (got.value) received.at(as_routine ? 1 : 0).push_back(**got.value);
            });
        }
    };
    {
        const std::array receivers{std::jthread(receive, false), std::jthread(receive, true)};
        std::thread plain_sender(send, false, 0);
        send(true, each);
        plain_sender.join();
        channel.close();
    }
    received[0].insert(received[0].end(), received[1].begin(), received[1].end());
    std::ranges::sort(received[0]);
    CHECK(received[0] == first_numbers(2 * each));
}

TEST_CASE("a call that yields for fairness keeps the channel when its last copy is destroyed") {
    const bool sends = GENERATE(false, true);
    int interrupted = 0;
    int lost = 0;
    testing::explore(
        [&] {
            std::optional<ThreadChannel<std::shared_ptr<int>>> channel(40);
            const auto token = std::make_shared<int>();
            for (int i = 0; i < 20; ++i) channel->send(token);
            bool in_call = false;
            auto user = spawn([&] {
                for (int i = 0; i < 10 && channel; ++i) {
                    in_call = true;
                    sends ? channel->send(token) : static_cast<void>(channel->receive());
                    in_call = false;
                }
            });
            this_routine::yield();
            channel.reset();
            interrupted += static_cast<int>(in_call);
            lost += static_cast<int>(in_call && token.use_count() < 10);
            user.join();
        },
        {.runs = 40});
    CHECK(interrupted > 0);
    CHECK(lost == 0);
}

TEST_CASE("a range-for drains the channel even if every copy is destroyed meanwhile") {
    static_assert(std::ranges::input_range<ThreadChannel<Box>>);
    auto channel = std::make_unique<ThreadChannel<int>>(3);
    std::vector<int> received;
    auto receiver = spawn([&] {
        for (const int value : *channel) received.push_back(value);
    });
    this_routine::yield();
    for (int i = 0; i < 3; ++i) REQUIRE(channel->try_send(i) == ChannelStatus::ok);
    channel->close();
    channel.reset();
    receiver.join();
    CHECK(received == first_numbers(3));
}

TEST_CASE("destroying the last copy of a channel breaks the calls that wait on it, and loses no value") {
    std::optional<ThreadChannel<Box>> full(1);
    std::optional<ThreadChannel<Box>> empty(1);
    full->send(std::make_unique<int>(1));
    auto rest = full->begin();
    Box unsent = std::make_unique<int>(2);
    auto sender = spawn([&] { full->send(std::move(unsent)); });
    auto receiver = spawn([&] { empty->receive(); });
    std::jthread blocked([each = empty->begin()] { CHECK_THROWS_AS(*each, BrokenWait); });
    this_routine::yield();
    full.reset();
    empty.reset();
    blocked.join();
    CHECK_THROWS_SAYING(sender.join(), BrokenWait, "every copy");
    CHECK_THROWS_AS(receiver.join(), BrokenWait);
    CHECK(unsent != nullptr);
    CHECK(**rest == 1);
    CHECK_THROWS_AS(*++rest, BrokenWait);
}

TEST_CASE("a receiver may destroy the channel as soon as another thread's close has woken it") {
    for (int round = 0; round < 200; ++round) {
        auto channel = std::make_unique<ThreadChannel<int>>();
        std::jthread closer;
        auto starter =
            spawn([&] { closer = std::jthread([borrowed = channel.get()] { borrowed->close(); }); });
        REQUIRE_FALSE(channel->receive());
        channel.reset();
    }
}
