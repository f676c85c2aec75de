#include <memory>
#include <mutex>
#include <shared_mutex>

#include <fmt/format.h>

#include <mayfly/mayfly.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"
#include "support/failures.hpp"

using namespace mayfly;
using namespace support;

namespace {

/// Routines that each queue for one mutex, note their name once they have it, and hold it until told.
struct Line {
    template <template <class> class Guard>
    Child add(const char* name) {
        Child child = group.spawn([this, name] {
            const Guard<SharedMutex> guard(mutex);
            log.emplace_back(name);
            release.wait();
        });
        settle();
        return child;
    }

    /// Has the holders let go, and returns those that take over.
    Strings next() {
        log.clear();
        release.notify_all();
        settle();
        return log;
    }

    SharedMutex mutex;
    Conditional_variable release;
    Strings log;
    TaskGroup group;
};

bool is_free(Mutex& mutex) {
    return spawn([&] { return std::unique_lock(mutex, std::try_to_lock).owns_lock(); }).join();
}

}  // namespace

TEST_CASE("readers and writers are served in one line, with neighbouring readers together") {
    Line line;
    line.add<std::shared_lock>("r1");
    line.add<std::shared_lock>("r2");
    line.add<std::unique_lock>("w1");
    line.add<std::unique_lock>("w2");
    line.add<std::shared_lock>("r3");
    line.add<std::shared_lock>("r4");
    line.add<std::unique_lock>("w3");
    CHECK(line.log == Strings{"r1", "r2"});
    CHECK_FALSE(line.mutex.try_lock_shared());
    CHECK(line.next() == Strings{"w1"});
    CHECK(line.next() == Strings{"w2"});
    CHECK(line.next() == Strings{"r3", "r4"});
    CHECK(line.next() == Strings{"w3"});
}

TEST_CASE("a writer that gives up lets in the readers behind it") {
    Line line;
    line.add<std::shared_lock>("r1");
    Child writer = line.add<std::unique_lock>("w");
    line.add<std::shared_lock>("r2");
    writer.cancel();
    settle();
    CHECK(line.log == Strings{"r1", "r2"});
}

TEST_CASE("a routine that unlocks and locks again goes to the back") {
    Line line;
    line.mutex.lock();
    line.add<std::unique_lock>("waiter");
    line.mutex.unlock();
    CHECK(line.log.empty());
    CHECK_FALSE(line.mutex.try_lock());
    CHECK_FALSE(line.mutex.try_lock_shared());
}

TEST_CASE("a waiter that is handed the mutex and then cancelled passes it on") {
    Line line;
    line.mutex.lock();
    Child lost = line.add<std::unique_lock>("lost");
    Child served = line.add<std::unique_lock>("served");
    line.add<std::unique_lock>("next");
    lost.cancel();
    line.mutex.unlock();
    served.cancel();
    settle();
    CHECK(line.log == Strings{"served", "next"});
}

TEST_CASE("timed locks give up on time, and leave nothing behind") {
    const testing::VirtualClock clock;
    Line line;
    line.add<std::unique_lock>("holder");
    const auto start = Clock::now();
    CHECK_FALSE(std::unique_lock(line.mutex, 2ms).owns_lock());
    CHECK_FALSE(std::shared_lock(line.mutex, 2ms).owns_lock());
    CHECK(clock.elapsed() == 4ms);
    CHECK_FALSE(std::shared_lock(line.mutex, start).owns_lock());
    line.release.notify_all();
    CHECK(std::unique_lock(line.mutex, start + 1h).owns_lock());
    CHECK(std::shared_lock(line.mutex, 0s).owns_lock());
}

TEST_CASE("a writer that std::lock went ahead of is next") {
    Mutex other;
    Line line;
    std::unique_lock first(other);
    std::unique_lock second(line.mutex);
    line.group.spawn([&] {
        const std::scoped_lock both(other, line.mutex);
        line.log.emplace_back("both");
        line.release.wait();
    });
    line.add<std::unique_lock>("w1");
    line.add<std::unique_lock>("w2");
    first.unlock();
    second.unlock();
    settle();
    CHECK(line.log == Strings{"both"});
    CHECK(line.next() == Strings{"w1"});
    CHECK(line.next() == Strings{"w2"});
}

TEST_CASE("relocking, and unlocking what one does not hold, are refused and change nothing") {
    const testing::VirtualClock clock;
    SharedMutex mutex;
    CHECK_THROWS_WITH(mutex.unlock(), contains("does not hold"));
    CHECK_THROWS_WITH(mutex.unlock_shared(), contains("does not hold"));
    const bool shared = GENERATE(false, true);
    shared ? mutex.lock_shared() : mutex.lock();
    CHECK_THROWS_WITH(mutex.lock(), contains("not recursive"));
    CHECK_THROWS_AS(mutex.lock_shared(), UsageError);
    CHECK_THROWS_AS(mutex.try_lock(), UsageError);
    CHECK_THROWS_AS(mutex.try_lock_shared_for(1ms), UsageError);
    CHECK_THROWS_AS(shared ? mutex.unlock() : mutex.unlock_shared(), UsageError);
    CHECK_THROWS_AS(spawn([&] { mutex.unlock(); }).join(), UsageError);
    CHECK_THROWS_AS(spawn([&] { mutex.unlock_shared(); }).join(), UsageError);
    CHECK_FALSE(is_free(mutex));
    shared ? mutex.unlock_shared() : mutex.unlock();
    CHECK(is_free(mutex));
}

TEST_CASE("a lock cycle is a Deadlock that names the holders") {
    Mutex plain;
    SharedMutex shared;
    auto left = spawn(
        [&] {
            const std::lock_guard first(plain);
            settle();
            const std::lock_guard second(shared);
        },
        {.name = "left"});
    auto right = spawn(
        [&] {
            const std::shared_lock first(shared);
            settle();
            const std::lock_guard second(plain);
        },
        {.name = "right"});
    CHECK_THROWS_AS(left.join(), Deadlock);
    CHECK_THROWS_WITH(
        left.join(),
        contains(fmt::format("\"left\": waiting on SharedMutex, held up by routine {}\n", right.id())) &&
            contains(fmt::format("\"right\": waiting on Mutex, held up by routine {}\n", left.id())));
}

TEST_CASE("destroying a mutex breaks its parked waiters, and a woken one never touches it") {
    auto mutex = std::make_unique<SharedMutex>();
    mutex->lock();
    auto woken = spawn([&] { mutex->lock_shared(); });
    auto parked = spawn([&] { mutex->lock(); });
    auto cancelled = spawn([&] { mutex->lock_shared(); });
    settle();
    cancelled.cancel();
    mutex->unlock();
    mutex.reset();
    CHECK_NOTHROW(woken.join());
    CHECK_THROWS_AS(parked.join(), BrokenWait);
    CHECK_THROWS_AS(cancelled.join(), TaskCancelled);
}

TEST_CASE("a wait with a lock releases it meanwhile, and holds it again however it ends") {
    Mutex mutex;
    auto cond = std::make_unique<Conditional_variable>();
    bool held_at_end = false;
    auto waiter = spawn([&] {
        std::unique_lock lock(mutex);
        const OnExit look([&] { held_at_end = lock.owns_lock(); });
        cond->wait(lock);
    });
    settle();
    std::unique_lock lock(mutex);
    const std::string ending = GENERATE("notified", "cancelled", "destroyed");
    if (ending == "notified") cond->notify_one();
    if (ending == "destroyed") cond.reset();
    // The cancel also meets those that are already taking the lock back.
    waiter.cancel();
    settle();
    CHECK_FALSE(waiter.done());
    lock.unlock();
    if (ending == "notified") {
        CHECK_NOTHROW(waiter.join());
    } else {
        CHECK_THROWS_WITH(waiter.join(), contains(ending));
    }
    CHECK(held_at_end);
    CHECK(is_free(mutex));
}

TEST_CASE("timed and predicate waits with a lock test under that lock") {
    const testing::VirtualClock clock;
    SharedMutex mutex;
    Conditional_variable cond;
    int stage = 0;
    std::shared_lock lock(mutex);
    const auto reached = [&](int wanted) {
        return [&, wanted] { return lock.owns_lock() && stage >= wanted; };
    };
    CHECK(cond.wait_for(lock, 1ms) == std::cv_status::timeout);
    CHECK_FALSE(cond.wait_for(lock, 1ms, reached(1)));
    const auto writer = spawn([&] {
        for (;;) {
            const std::lock_guard guard(mutex);
            ++stage;
            cond.notify_all();
        }
    });
    CHECK(cond.wait_until(lock, Clock::now() + 1h) == std::cv_status::no_timeout);
    cond.wait(lock, reached(3));
    CHECK(stage >= 3);
    CHECK(cond.wait_for(lock, 1h, reached(9)));
}

TEST_CASE("waiting with a mutex that one does not hold is refused") {
    Mutex mutex;
    Conditional_variable cond;
    CHECK_THROWS_AS(cond.wait(mutex), UsageError);
    CHECK(cond.waiters() == 0);
}

TEST_CASE("call_once runs once, while the other callers wait") {
    const testing::VirtualClock clock;
    OnceFlag flag;
    int total = 0;
    const auto add = [&](std::unique_ptr<int> amount) { sleep_for(1ms), total += *amount; };
    std::vector<int> seen;
    scope([&](Scope& s) {
        for (int i = 0; i < 3; ++i)
            s.spawn([&] { call_once(flag, add, std::make_unique<int>(7)), seen.push_back(total); });
    });
    CHECK(seen == std::vector{7, 7, 7});
}

TEST_CASE("after a call_once that throws, recurses or is cancelled, the next caller tries") {
    OnceFlag flag;
    CHECK_THROWS_WITH(call_once(flag, fail_with, "first"), "first");
    CHECK_THROWS_SAYING(call_once(flag, [&] { call_once(flag, [] {}); }), UsageError,
                        "inside its own callable");
    auto stuck = spawn([&] { call_once(flag, wait_for_ever); });
    settle();
    bool ran = false;
    auto next = spawn([&] { call_once(flag, [&] { ran = true; }); });
    settle();
    stuck.cancel();
    next.join();
    CHECK(ran);
}
