#include <cstdlib>
#include <functional>
#include <new>
#include <shared_mutex>

#include <mayfly/mayfly.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"

using namespace mayfly;

namespace {

std::size_t allocations = 0;

void* allocate(std::size_t size, std::size_t alignment = alignof(std::max_align_t)) noexcept {
    ++allocations;
    void* block = nullptr;
    if (posix_memalign(&block, std::max(alignment, sizeof(void*)), size) != 0) std::abort();
    return block;
}

// Out of line, or GCC sees a `free` of what `new` gave, and warns.
[[gnu::noinline]] void release(void* block) noexcept { std::free(block); }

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
    const std::size_t before = allocations;
    for (int round = 0; round < 1000; ++round) step();
    return allocations - before;
}

}  // namespace

// NOLINTBEGIN(*-inconsistent-declaration-parameter-name): the library's names are reserved
void* operator new(std::size_t size) { return allocate(size); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept { return allocate(size); }
void* operator new(std::size_t size, std::align_val_t alignment) {
    return allocate(size, static_cast<std::size_t>(alignment));
}
void operator delete(void* block) noexcept { release(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { release(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { release(block); }
void operator delete(void* block, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
    release(block);
}
// NOLINTEND(*-inconsistent-declaration-parameter-name)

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
