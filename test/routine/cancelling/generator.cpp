// Generator, and RoutineLocal.

#include <algorithm>
#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <ranges>
#include <vector>

#include <mayfly/mayfly.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"
#include "support/failures.hpp"
#include "support/fragile.hpp"
#include "support/fresh_thread.hpp"

using namespace mayfly;
using namespace support;

namespace {

using Numbers = std::vector<int>;

Numbers collect(std::ranges::input_range auto&& range) {
    Numbers numbers;
    std::ranges::copy(range, std::back_inserter(numbers));
    return numbers;
}

Generator<int> naturals() {
    return Generator<int>([](auto& yield) {
        for (int number = 0;; ++number) yield(number);
    });
}

Generator<int> each_of(Channel<int>& channel) {
    return Generator<int>([&](auto& yield) {
        for (const int number : channel) yield(number);
    });
}

void in_order(Generator<int>::Yield& yield, int from, int to) {
    if (from == to) return;
    const int middle = (from + to) / 2;
    in_order(yield, from, middle);
    yield(middle);
    in_order(yield, middle + 1, to);
}

}  // namespace

static_assert(std::ranges::input_range<Generator<std::unique_ptr<int>>>);

TEST_CASE("a generator yields from any call depth, and stays at its end") {
    Generator<int> tree([](auto& yield) { in_order(yield, 0, 100); });
    CHECK(collect(tree) == collect(std::views::iota(0, 100)));
    CHECK(collect(tree).empty());
    CHECK_FALSE(tree.next());
}

TEST_CASE("an item whose move out of next() throws comes with the next call") {
    int fuse = 0;
    Generator<Fragile> items([&](auto& yield) {
        for (const int number : {1, 2}) yield(Fragile(number, fuse));
    });
    fuse = 2;
    CHECK_THROWS_WITH(items.next(), "the move failed");
    CHECK(items.next()->number == 1);
    CHECK(items.next()->number == 2);
    CHECK_FALSE(items.next());
}

TEST_CASE("suspend() in a generator's body is refused, with the way out") {
    Generator<int> items([](auto& /*yield*/) { this_routine::suspend(); });
    CHECK_THROWS_SAYING(items.next(), UsageError, "inside a Generator");
}

TEST_CASE("a generator composes with views, and with other generators") {
    const auto odd = [](int number) { return number % 2 == 1; };
    const auto square = [](int number) { return number * number; };
    Generator<int> squares([&](auto& yield) {
        for (const int number : naturals() | std::views::filter(odd) | std::views::transform(square))
            yield(number);
    });
    auto some = std::move(squares) | std::views::drop(1) | std::views::take(3);
    CHECK(collect(some) == Numbers{9, 25, 49});
}

TEST_CASE("a generator makes only the items that are asked for, and a second loop goes on from there") {
    int made = 0;
    Generator<int> counter([&](auto& yield) {
        for (;;) yield(made++);
    });
    settle();
    CHECK(made == 0);
    CHECK(collect(counter | std::views::take(2)) == Numbers{0, 1});
    settle();
    CHECK(made == 2);
    CHECK(*std::ranges::find(counter, 4) == 4);
    CHECK(counter.next() == 5);
}

TEST_CASE("a generator's body and items may be move-only") {
    Generator<std::unique_ptr<int>> boxes(
        [box = std::make_unique<int>(7)](auto& yield) mutable { yield(std::move(box)); });
    CHECK(**boxes.next() == 7);
    auto moved = std::move(boxes);
    CHECK_FALSE(moved.next());
    CHECK_THROWS_AS(boxes.next(), UsageError);  // NOLINT(*-use-after-move): the point of the check
}

TEST_CASE("a generator may wait between items") {
    const testing::VirtualClock clock;
    Generator<int> slow([](auto& yield) {
        this_routine::yield();
        yield(1);
        yield(2);
        sleep_for(1ms);
        yield(3);
        sleep_for(1ms);
    });
    CHECK(collect(slow) == Numbers{1, 2, 3});
}

TEST_CASE("a generator's exception comes out of the step that met it, once") {
    const testing::VirtualClock clock;
    const bool waits = GENERATE(false, true);
    Generator<int> failing([&](auto& yield) {
        yield(1);
        if (waits) sleep_for(1ms);
        fail_with("bad item");
    });
    CHECK(failing.next() == 1);
    CHECK_THROWS_WITH(failing.next(), "bad item");
    CHECK_FALSE(failing.next());
}

TEST_CASE("leaving a generator early unwinds it, and its clean-up may wait") {
    const testing::VirtualClock clock;
    bool unwound = false;
    const auto body = [&](auto& yield) {
        const OnExit clean_up([&] { sleep_for(1ms), unwound = true; });
        for (;;) yield(1);
    };
    for (const int number : Generator<int>(body)) {
        if (number == 1) break;
    }
    CHECK(unwound);
    CHECK(Environment::current().routine_count() == 0);
}

TEST_CASE("an item that comes after its step timed out goes to the next step") {
    const testing::VirtualClock clock;
    Channel<int> channel(2);
    auto numbers = each_of(channel);
    CHECK_THROWS_AS(with_timeout(1ms, [&] { return numbers.next(); }), TimedOut);
    channel.send(1);
    channel.send(2);
    channel.close();
    settle();
    CHECK(collect(numbers) == Numbers{1, 2});
}

TEST_CASE("a failure that no step met goes to the error handler") {
    const Failures failures;
    Event go;
    {
        Generator<int> failing([&](auto& /*yield*/) { go.wait(), fail_with("unseen"); });
        auto reader = spawn([&] { failing.next(); });
        settle();
        reader.cancel();
        go.set();
        settle();
    }
    CHECK(failures.messages() == Strings{"unseen"});
}

TEST_CASE("a timeout inside a generator does not make it run ahead") {
    const testing::VirtualClock clock;
    Strings log;
    Generator<int> timed([&](auto& yield) {
        try {
            with_timeout(50ms, [&] { yield(1); });
        } catch (const TimedOut&) {
            log.emplace_back("timed out");
        }
        yield(2);
    });
    CHECK(timed.next() == 1);
    sleep_for(51ms);
    CHECK(log.empty());
    CHECK(timed.next() == 2);
    CHECK(log == Strings{"timed out"});
}

TEST_CASE("a timeout bounds a dropped generator that goes on yielding inside a Shield") {
    bool timed_out = false;
    {
        Generator<int> stubborn([&](auto& yield) {
            const Shield shield;
            yield(0);
            try {
                with_timeout(1ms, [&] {
                    for (;;) yield(1);
                });
            } catch (const TimedOut&) {
                timed_out = true;
            }
        });
        stubborn.next();
    }
    CHECK(timed_out);
}

TEST_CASE("a generator that its own body destroys ends the step that is running it") {
    const bool waits = GENERATE(false, true);
    std::optional<Generator<int>> numbers;
    numbers.emplace([&](auto& yield) {
        if (waits) this_routine::yield();
        numbers.reset();
        yield(1);
    });
    Generator<int>& doomed = *numbers;
    CHECK_THROWS_AS(doomed.next(), TaskCancelled);
    CHECK(Environment::current().routine_count() == 0);
}

TEST_CASE("a generator that is destroyed or shut down never looks complete") {
    Channel<int> channel;
    std::optional numbers = each_of(channel);
    auto reader = spawn([&] { return numbers->next(); });
    settle();
    numbers.reset();
    CHECK_THROWS_AS(reader.join(), TaskCancelled);

    auto endless = naturals();
    CHECK(endless.next() == 0);
    Environment::current().shutdown();
    CHECK_THROWS_AS(endless.next(), TaskCancelled);
}

TEST_CASE("a generator may be destroyed between its end and its reader's turn") {
    Event go;
    auto empty = std::make_unique<Generator<int>>([&](auto& /*yield*/) { go.wait(); });
    auto reader = spawn([&] { return empty->next(); });
    settle();
    go.set();
    spawn([&] { empty.reset(); }).join();
    CHECK_FALSE(reader.join());
}

TEST_CASE("a second reader never takes the item of one that is parked or just woken") {
    Channel<int> channel;
    auto numbers = each_of(channel);
    auto reader = spawn([&] { return numbers.next(); });
    settle();
    CHECK_THROWS_WITH(numbers.next(), contains("two routines"));
    CHECK(channel.try_send(7) == ChannelStatus::ok);
    // It runs after the body has yielded, and before the first reader.
    auto second = spawn([&] { return numbers.next(); });
    CHECK(reader.join() == 7);
    channel.close();
    try {
        // A yield for fairness may have let the first reader finish.
        const auto item = second.join();
        CHECK_FALSE(item);
    } catch (const UsageError& error) {
        CHECK_THAT(error.what(), contains("two routines"));
    }
}

TEST_CASE("only a generator's own routine can yield") {
    Generator<int> lent([](auto& yield) { spawn([&] { yield(1); }).join(); });
    CHECK_THROWS_AS(lent.next(), UsageError);
}

TEST_CASE("each routine and thread has its own routine local, made on first use") {
    int made = 0;
    RoutineLocal<int> local([&] { return ++made; });
    CHECK_FALSE(local.has_value());
    CHECK(*local == 1);
    const auto use = [&] {
        *local *= 10;
        this_routine::yield();
        return *local;
    };
    auto first = spawn(use);
    auto second = spawn(use);
    CHECK(first.join() == 20);
    CHECK(second.join() == 30);
    CHECK(on_fresh_thread(use) == 40);
    CHECK(*local == 1);
    local.reset();
    CHECK(*local == 5);
}

TEST_CASE("routine locals are destroyed when the routine ends, newest first, and may wait meanwhile") {
    const testing::VirtualClock clock;
    const bool cancel = GENERATE(false, true);
    Strings log;
    const auto logger = [&](const char* name) {
        return [&log, name] {
            return std::shared_ptr<void>(
                nullptr, [&log, name](void* /*null*/) { sleep_for(1ms), log.emplace_back(name); });
        };
    };
    RoutineLocal<std::shared_ptr<void>> older(logger("older"));
    RoutineLocal<std::shared_ptr<void>> newer(logger("newer"));
    Event go;
    auto task = spawn([&] { older.get(), newer.get(), go.wait(); });
    settle();
    cancel ? task.cancel() : go.set();
    task.wait();
    CHECK(log == Strings{"newer", "older"});
}

TEST_CASE("a routine local ends with its thread, and does not survive into a new body") {
    const auto token = std::make_shared<int>();
    RoutineLocal<std::shared_ptr<int>> local;
    on_fresh_thread([&] { *local = token; });
    Routine routine([&] { *local = token; });
    routine.resume();
    CHECK(token.use_count() == 1);
    routine.reset([&] { CHECK_FALSE(local.has_value()); });
    routine.resume();
}

TEST_CASE("a routine local may be over-aligned, and need not be movable") {
    struct alignas(256) Wide {
        std::atomic<int> count;
    };
    std::deque<RoutineLocal<Wide>> locals(8);
    for (auto& local : locals) {
        CHECK(reinterpret_cast<std::uintptr_t>(&local.get()) % alignof(Wide) == 0);
        CHECK(local->count == 0);
    }
}

TEST_CASE("a new routine local never sees the value of one that has gone") {
    std::optional<RoutineLocal<int>> local(std::in_place);
    Routine routine([&] {
        **local = 7;
        this_routine::suspend();
        CHECK(**local == 0);
    });
    routine.resume();
    local.emplace();
    routine.resume();
}

TEST_CASE("many routine locals keep their own values, and those whose variable has gone do not pile up") {
    const auto token = std::make_shared<int>();
    std::deque<RoutineLocal<int>> lasting(1000);
    std::optional<RoutineLocal<std::shared_ptr<int>>> brief;
    Routine routine([&] {
        for (int value = 0; auto& local : lasting) *local = ++value;
        for (;; this_routine::suspend()) {
            if (!brief) break;
            **brief = token;
        }
        int value = 0;
        CHECK(std::ranges::all_of(lasting, [&](auto& local) { return *local == ++value; }));
    });
    for (int round = 0; round < 5000; ++round) brief.emplace(), routine.resume();
    CHECK(token.use_count() < 200);
    brief.reset();
    routine.resume();
    CHECK(token.use_count() == 1);
}
