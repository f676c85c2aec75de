#include <functional>
#include <shared_mutex>

#include <mayfly/mayfly.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"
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
