// Environments on several threads: misuse across them, and what is left when one ends.

#include <malloc.h>

#include <memory>

#include <mayfly/conditional_variable.hpp>
#include <mayfly/routine.hpp>
#include <mayfly/task.hpp>
#include <mayfly/timer.hpp>
#include <mayfly/waker.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"
#include "support/failures.hpp"
#include "support/fresh_thread.hpp"
#include "support/process.hpp"
#include "support/reports.hpp"

using namespace mayfly;
using namespace support;
using this_routine::yield;

namespace {

/// A routine parked on each thing that the core offers.
struct Parked {
    Parked() {
        suspended.resume();
        yield();
    }

    Conditional_variable condition;
    Waker waker;
    bool unwound = false;
    Routine created{do_nothing};
    Routine suspended{[] { this_routine::suspend(); }};
    Task<> waiter = spawn([this] {
        const OnExit guard([this] { unwound = true; });
        condition.wait_for(1h);
    });
    Task<> joiner = spawn([this] { waiter.wait(); });
    Task<> lender = spawn([this] {
        Wait wait("a waker");
        const WakerClause clause(wait);
        waker = clause.waker();
        wait.park();
    });
    Timer timer = call_every(1h, do_nothing);
    Timer calling = call_after(0s, wait_for_ever);
};

}  // namespace

TEST_CASE("every touch from another thread is refused, and changes nothing") {
    Parked parked;
    Environment& environment = Environment::current();
    EventLoop& loop = EventLoop::current();
    const std::string before = headlines(environment.dump());
    const bool has_environment = GENERATE(false, true);
    on_fresh_thread([&] {
        if (has_environment) CHECK(&Environment::current() != &environment);
        const auto refused = [](auto touch) { CHECK_THROWS_SAYING(touch(), UsageError, "another thread"); };
        refused([&] { parked.condition.notify_one(); });
        refused([&] { parked.condition.notify_all(); });
        refused([&] { parked.waker.wake(); });
        refused([&] { parked.created.resume(); });
        refused([&] { parked.created.reset(do_nothing); });
        refused([&] { parked.suspended.resume(); });
        refused([&] { parked.waiter.cancel(); });
        refused([&] { parked.timer.cancel(); });
        refused([&] { parked.timer.restart(); });
        refused([&] { parked.timer.detach(); });
        refused([&] { environment.shutdown(); });
        refused([&] { loop.stop(); });
        refused([&] { loop.loop(); });
        refused([&] { parked.waiter.join(); });
    });
    CHECK(headlines(environment.dump()) == before);
    parked.condition.notify_one();
    CHECK_NOTHROW(parked.joiner.join());
}

TEST_CASE("threads run their own routines side by side") {
    const auto work = [] {
        int sum = 0;
        for (int i = 0; i < 300; ++i) sum += spawn([i] { return i; }).join();
        return sum;
    };
    std::vector<std::future<int>> sums(4);
    for (auto& sum : sums) sum = std::async(std::launch::async, work);
    for (auto& sum : sums) CHECK(sum.get() == 44'850);
}

TEST_CASE("thread exit runs no routine code, and handles that outlast it stay safe") {
    auto parked = on_fresh_thread([] { return std::make_unique<Parked>(); });
    CHECK(parked->condition.waiters() == 0);
    CHECK_FALSE(parked->timer.pending());
    parked->waiter.cancel();
    parked->timer.cancel();
    CHECK_THROWS_SAYING(parked->waiter.join(), UsageError, "thread has ended");
    CHECK_THROWS_SAYING(parked->suspended.resume(), UsageError, "thread has ended");
    CHECK_THROWS_SAYING(parked->created.resume(), UsageError, "thread has ended");
    CHECK_THROWS_SAYING(parked->timer.restart(), UsageError, "thread has ended");
    parked->waiter = {};
    CHECK_FALSE(parked->unwound);
}

TEST_CASE("a result or failure outlasts its thread") {
    const auto ended = [](auto body) {
        return on_fresh_thread([body] {
            auto task = spawn(body);
            task.wait();
            return task;
        });
    };
    const Failures failures;
    CHECK(ended([] { return 7; }).join() == 7);
    CHECK_THROWS_WITH(ended(fail).join(), "boom");
    CHECK(failures.all.empty());
    static_cast<void>(ended(fail));
    CHECK(failures.messages() == Strings{"boom"});
}

TEST_CASE("a thread-local's destructor may use routines after the environment has gone") {
    int result = 0;
    on_fresh_thread([&] {
        thread_local const OnExit late([&] { result = spawn([] { return 7; }).join(); });
        yield();
    });
    CHECK(result == 7);
}

TEST_CASE("a thousand environments that shut down leave nothing behind") {
    const auto come_and_go = [] {
        const Parked parked;
        spawn(wait_for_ever, {.stack_size = 20'000}).detach();
        call_after(1h, do_nothing).detach();
        EventLoop::current().on_turn(do_nothing);
        yield();
        Environment::current().shutdown();
    };
    on_fresh_thread(come_and_go);
    const std::size_t descriptors = count_descriptors();
    const std::size_t mapped = mapped_bytes();
    const std::size_t heap = mallinfo2().uordblks;
    for (int i = 0; i < (sanitized() ? 50 : 1000); ++i) on_fresh_thread(come_and_go);
    CHECK(mallinfo2().uordblks < heap + 16'000);
    CHECK(count_descriptors() == descriptors);
    // Bytes, because leaked mappings merge. A sanitizer maps memory of its own as it goes.
    if (!sanitized()) CHECK(mapped_bytes() == mapped);
}
