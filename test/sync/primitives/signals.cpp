// Semaphore, Event, Latch, Promise and Future.

#include <memory>
#include <vector>

#include <mayfly/mayfly.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"
#include "support/fragile.hpp"

using namespace mayfly;
using namespace support;

TEST_CASE("permits go to the longest waiters, and a newcomer cannot take them") {
    Semaphore semaphore;
    std::vector<int> served;
    TaskGroup group;
    for (const int number : {1, 2, 3})
        group.spawn([&, number] { semaphore.acquire(), served.push_back(number); });
    settle();
    semaphore.release(2);
    CHECK(served.empty());
    CHECK_FALSE(semaphore.try_acquire());
    settle();
    CHECK(served == std::vector{1, 2});
    semaphore.release(3);
    CHECK(semaphore.available() == 2);
}

TEST_CASE("a permit goes to exactly one routine, whether a cancel comes before or after it") {
    auto semaphore = std::make_unique<Semaphore>();
    const auto acquire = [&] { semaphore->acquire(); };
    auto before = spawn(acquire);
    auto after = spawn(acquire);
    auto last = spawn(acquire);
    settle();
    before.cancel();
    semaphore->release();
    after.cancel();
    CHECK(semaphore->available() == 0);
    semaphore.reset();
    CHECK_THROWS_AS(before.join(), TaskCancelled);
    CHECK_NOTHROW(after.join());
    CHECK_THROWS_AS(last.join(), BrokenWait);
}

TEST_CASE("timed waits give up on time, and succeed once they can") {
    const testing::VirtualClock clock;
    Semaphore semaphore;
    Event event;
    Latch latch(1);
    Promise<> promise;
    auto future = promise.get_future();
    const auto outcomes = [&] {
        return std::vector{semaphore.try_acquire_for(1ms), event.wait_for(1ms), latch.wait_for(1ms),
                           future.wait_for(1ms)};
    };
    CHECK(outcomes() == std::vector(4, false));
    CHECK(clock.elapsed() == 4ms);
    semaphore.release();
    event.set();
    latch.count_down();
    promise.set_value();
    CHECK(outcomes() == std::vector(4, true));
}

TEST_CASE("negative and overflowing counts are refused and change nothing") {
    CHECK_THROWS_AS(Semaphore(-1), UsageError);
    CHECK_THROWS_AS(Latch(-1), UsageError);
    Semaphore semaphore(1);
    CHECK_THROWS_WITH(semaphore.release(-1), contains("negative"));
    CHECK_THROWS_AS(semaphore.release(PTRDIFF_MAX), UsageError);
    CHECK(semaphore.available() == 1);
    Latch latch(1);
    CHECK_THROWS_WITH(latch.count_down(-1), contains("negative"));
    CHECK_THROWS_AS(latch.count_down(2), UsageError);
    CHECK_THROWS_AS(latch.arrive_and_wait(2), UsageError);
    CHECK(latch.count() == 1);
}

TEST_CASE("an event wakes its waiters even if it is reset and destroyed before they run") {
    auto event = std::make_unique<Event>();
    auto first = spawn([&] { event->wait(); });
    auto second = spawn([&] { event->wait(); });
    settle();
    event->set();
    event->reset();
    CHECK_FALSE(event->is_set());
    event.reset();
    CHECK_NOTHROW(first.join());
    CHECK_NOTHROW(second.join());
}

TEST_CASE("a latch opens at zero, and the first routine through may destroy it") {
    CHECK(Latch(0).wait_for(0s));
    auto latch = std::make_unique<Latch>(4);
    int through = 0;
    TaskGroup group;
    for (int i = 0; i < 3; ++i) group.spawn([&] { latch->arrive_and_wait(), ++through; });
    settle();
    CHECK_FALSE(latch->try_wait());
    CHECK(through == 0);
    latch->arrive_and_wait();
    latch.reset();
    group.join();
    CHECK(through == 3);
}

TEST_CASE("destroying an event or a latch breaks its waits") {
    auto event = std::make_unique<Event>();
    auto latch = std::make_unique<Latch>(1);
    auto on_event = spawn([&] { event->wait(); });
    auto on_latch = spawn([&] { latch->wait_for(1h); });
    settle();
    event.reset();
    latch.reset();
    CHECK_THROWS_AS(on_event.join(), BrokenWait);
    CHECK_THROWS_WITH(on_latch.join(), contains("Latch"));
}

TEST_CASE("a future hands its value out once, even after a timeout and the promise's end") {
    const testing::VirtualClock clock;
    std::optional<Promise<std::unique_ptr<int>>> promise(std::in_place);
    auto future = promise->get_future();
    CHECK_THROWS_AS(with_timeout(1ms, [&] { return future.get(); }), TimedOut);
    CHECK_FALSE(future.ready());
    const auto keeper = spawn([&] { promise->set_value(std::make_unique<int>(7)), promise.reset(); });
    CHECK(*future.get() == 7);
    CHECK_THROWS_AS(future.get(), UsageError);
}

TEST_CASE("a future carries a reference or an exception") {
    int number = 0;
    Promise<int&> reference;
    reference.set_value(number);
    CHECK(&reference.get_future().get() == &number);

    Promise<std::string> failing;
    failing.set_exception(std::make_exception_ptr(std::runtime_error("no answer")));
    CHECK_THROWS_WITH(failing.get_future().get(), "no answer");
}

TEST_CASE("a promise that is dropped or assigned over wakes its future with an error") {
    std::optional<Promise<int>> promise(std::in_place);
    auto waiter = spawn([future = promise->get_future()]() mutable { return future.get(); });
    settle();
    SECTION("dropped") { promise.reset(); }
    SECTION("assigned over") { *promise = Promise<int>(); }
    CHECK_THROWS_AS(waiter.join(), BrokenPromise);
}

TEST_CASE("misuse of a promise or a future is refused, and the first value stands") {
    Promise<std::vector<int>> promise;
    auto future = promise.get_future();
    CHECK_THROWS_AS(promise.get_future(), UsageError);
    CHECK_THROWS_AS(promise.set_exception(nullptr), UsageError);
    promise.set_value({1, 2});
    CHECK_THROWS_WITH(promise.set_value({3}), contains("already"));
    CHECK_THROWS_AS(promise.set_exception(std::make_exception_ptr(1)), UsageError);
    CHECK(future.get() == std::vector{1, 2});
    CHECK_THROWS_WITH(Future<int>().get(), contains("empty"));
}

TEST_CASE("a value that cannot be made leaves the promise open") {
    struct Unmakeable {
        [[noreturn]] operator int() const { fail_with("no value"); }
    };
    Promise<int> promise;
    CHECK_THROWS_WITH(promise.set_value(Unmakeable()), "no value");
    promise.set_value(7);
    CHECK(promise.get_future().get() == 7);
}

TEST_CASE("whichever move throws, a future's or a task's value can still be had") {
    int fuse = GENERATE(1, 2, 3, 4);
    Promise<Fragile> promise;
    auto future = promise.get_future();
    Fragile value(7, fuse);
    retry([&] { promise.set_value(std::move(value)); });
    CHECK(retry([&] { return future.get().number; }) == 7);

    int later = 0;
    auto task = spawn([&] { return Fragile(8, later); });
    task.wait();
    later = GENERATE(1, 2);
    CHECK(retry([&] { return task.join().number; }) == 8);
}
