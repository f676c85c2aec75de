#include <cerrno>
#include <functional>
#include <optional>
#include <shared_mutex>

#include <mayfly/mayfly.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"
#include "support/fresh_thread.hpp"
#include "support/injector/injector.hpp"

using namespace mayfly;

namespace {

/// What `step` allocates, once warm, while some routines loop on `other`.
std::size_t allocations_of(const std::function<void()>& step,
                           const std::function<void()>& other = support::wait_for_ever, int others = 1) {
    TaskGroup group;
    for (int i = 0; i < others; ++i) {
        group.spawn([&] {
            for (;;) other();
        });
    }
    support::settle();
    for (int round = 0; round < 1000; ++round) step();
    std::size_t allocations = 0;
    const support::Injector counter([&](const support::Call& call) {
        if (call.name == support::allocation) ++allocations;
        return 0;
    });
    for (int round = 0; round < 1000; ++round) step();
    return allocations;
}

int fail_allocations(const support::Call& call) { return call.name == support::allocation ? ENOMEM : 0; }

}  // namespace

TEST_CASE("the count sees what the library allocates") {
    CHECK(allocations_of([] { const Promise<int> promise; }) == 1000);
}

TEST_CASE("hand-offs through a channel or a select allocate nothing") {
    Channel<int> channel(GENERATE(0, 1, 64));
    Event never;
    const auto send = [&] { channel.send(1); };
    CHECK(allocations_of([&] { channel.receive(); }, send) == 0);
    const auto choose = [&] {
        select(on_event(never, [] {}), on_receive(channel, [](auto) {}), on_timeout(1h, [] {}));
    };
    CHECK(allocations_of(choose, send) == 0);
}

TEST_CASE("hand-offs of a lock or a permit allocate nothing") {
    SharedMutex mutex;
    const auto write = [&] {
        const std::lock_guard guard(mutex);
        this_routine::yield();
    };
    const auto read = [&] {
        const std::shared_lock guard(mutex);
        this_routine::yield();
    };
    CHECK(allocations_of(write, write, 8) == 0);
    CHECK(allocations_of(write, read, 8) == 0);
    Semaphore ping;
    Semaphore pong;
    CHECK(allocations_of([&] { ping.release(), pong.acquire(); }, [&] { ping.acquire(), pong.release(); }) ==
          0);
}

TEST_CASE("a generator's step and a timeout that does not fire allocate nothing") {
    Generator<int> ones([](auto& yield) {
        for (;;) yield(1);
    });
    CHECK(allocations_of([&] { ones.next(); }) == 0);
    CHECK(allocations_of([] { with_timeout(1h, [] { with_timeout(2h, this_routine::yield); }); }) == 0);
}

TEST_CASE("a notify passes over a wait that had no memory for its deadline") {
    // A new environment has yet to make room for deadlines.
    support::on_fresh_thread([] {
        Mutex mutex;
        Conditional_variable cond;
        Event locked;
        std::optional<support::Injector> no_memory;
        auto waiter = spawn([&] {
            std::unique_lock lock(mutex);
            locked.set();
            support::settle();
            no_memory.emplace(fail_allocations);
            cond.wait_for(lock, 1h);
        });
        locked.wait();
        std::unique_lock lock(mutex);
        no_memory.reset();
        CHECK(cond.waiters() == 0);
        cond.notify_one();
        support::settle();
        CHECK(waiter.state() == RoutineState::waiting);  // still, to take the lock back
        lock.unlock();
        CHECK_THROWS_AS(waiter.join(), std::bad_alloc);
    });
}

TEST_CASE("callbacks that were put off catch up, in order, beside a busy routine") {
    support::on_fresh_thread([] {
        constexpr int posts = 50;
        const LoopHandle loop = EventLoop::current().handle();
        int ran = 0;
        for (int i = 0; i < posts; ++i) loop.post([&, i] { CHECK(ran++ == i); });
        {
            // A new environment has yet to make room for routines.
            const support::Injector no_memory(fail_allocations);
            support::settle();
        }
        REQUIRE(ran == 0);
        while (ran == 0) this_routine::yield();
        this_routine::yield();
        CHECK(ran == posts);
    });
}
