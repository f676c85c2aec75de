// Scenarios that stay inside one loop.

#include <array>
#include <coroutine>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "scenario.hpp"
#include "support/actions.hpp"

using namespace mayfly;
using namespace sweep;
using support::wait_for_ever;

namespace {

constexpr auto moment = 50us;

const Scenario environment(
    "environment",
    [] {
        Environment& own = insist([] { return std::ref(Environment::current()); });
        own.set_default_stack_size(std::size_t{128} << 10);
        expect(spawn([] { return 1; }).join() == 1);
        own.trim();
    },
    Stage::bare);

const Scenario tasks("tasks", [] {
    std::array<Task<std::string>, 3> all;
    for (auto& task : all) {
        task = insist([] {
            return spawn([] { return sleep_for(moment), std::string(long_text); },
                         {.name = long_text, .stack_size = std::size_t{200} << 10});
        });
    }
    for (auto& task : all) expect(task.join() == long_text);
    expect_thrown<Planned>([] { spawn([] { spawn(fail).join(); }).join(); });
    auto cancelled = spawn(wait_for_ever);
    this_routine::yield();
    cancelled.cancel();
    expect_thrown<TaskCancelled>([&] { cancelled.join(); });
    expect(spawn([] { return on_thread_stack([] { return std::string(long_text); }); }).join() == long_text);
});

const Scenario unjoined_failures("unjoined_failures", [] {
    spawn(fail, named).detach();
    spawn(fail, named).wait();
    expect(reported() == 2);
    Routine routine([] { this_routine::yield(), fail(); }, named);
    routine.resume();
    support::settle();
    insist([&] { routine.reset([] {}); });
    expect(reported() == 3);
});

const Scenario routine_and_generator("routine_and_generator", [] {
    int steps = 0;
    Routine routine([&, text = std::string(long_text)] { ++steps, this_routine::suspend(), ++steps; }, named);
    routine.resume();
    routine.resume();
    expect(steps == 2);
    Generator<std::string> texts([](auto& yield) {
        for (;;) yield(long_text), sleep_for(moment);
    });
    for (int item = 0; item < 2; ++item) expect(texts.next() == long_text);
});

const Scenario timers("timers", [] {
    int ticks = 0;
    Latch calls(2);
    std::array<Timer, 3> others;
    const Timer once = call_after(moment, [&, text = std::string(long_text)] { calls.count_down(); });
    const Timer repeating = call_every(moment, [&] {
        // They fill the heap, so that it has to grow for the next tick.
        if (ticks < 3) others.at(ticks) = insist([] { return call_after(1h, fail); });
        if (++ticks == 4) calls.count_down();
    });
    calls.wait();
    expect(reported() == 0);
});

const Scenario restarted_timer("restarted_timer", [] {
    Event called;
    Timer timer = call_after(0s, [&] { called.set(); });
    try {
        timer.restart(moment);
    } catch (const std::bad_alloc&) {
        expect(timer.pending());
    }
    called.wait();
});

const Scenario shrinking_heap("shrinking_heap", [] {
    std::vector<Timer> burst;
    {
        const support::Spared unseen;
        while (burst.size() < 2000) burst.push_back(call_after(1h, fail));
    }
    burst.resize(1);
    sleep_for(1ms);
    Environment::current().trim();
});

const Scenario timeouts("timeouts", [] {
    expect(with_timeout(1h, [] { return this_routine::yield(), 1; }) == 1);
    expect_thrown<TimedOut>([] { with_timeout(moment, [] { with_timeout(1h, wait_for_ever); }); });
    const testing::VirtualClock clock;
    sleep_for(1h);
    expect(clock.elapsed() == 1h);
});

const Scenario scopes("scopes", [] {
    expect_thrown<Planned>([] {
        const auto body = [](Scope& children) {
            children.spawn(wait_for_ever);
            children.spawn(fail, named);
            const Shield shield;
            support::settle();
            fail();
        };
        spawn([&] { scope(body); }, named).join();
    });
    expect(reported() == 1);
    TaskGroup group;
    group.spawn(fail, named);
    group.spawn([] { sleep_for(moment); });
    group.join();
    expect(reported() == 2 || (reported() == 3 && met_fault()));
    group.spawn(wait_for_ever);
    this_routine::yield();
});

const Scenario channels("channels", [] {
    using Large = std::array<int, 600>;  // so that the buffer grows with each
    Channel<Large> channel(4);
    Event never;
    const auto sender = spawn([&] {
        for (int value = 0; value < 8; ++value)
            insist([&] { expect(channel.send_for({value}, 1h) == ChannelStatus::ok); });
        channel.close();
    });
    for (int value = 0; value < 8; ++value) {
        const auto take = [&](std::optional<Large> item) { expect(item && item->front() == value); };
        insist([&] { select(on_receive(channel, take), on_event(never, fail), on_timeout(1h, fail)); });
    }
    expect(!channel.receive());
    expect_thrown<ChannelClosed>([&] { channel.send({}); });
});

const Scenario select_over_any("select_over_any", [] {
    Channel<int> channel;
    std::vector<AnyCase> cases;
    cases.emplace_back(on_send(channel, 1, fail));
    cases.emplace_back(on_timeout(moment, [] {}));
    expect(insist([&] { return select(cases); }) == 1);
});

const Scenario locks("locks", [] {
    SharedMutex mutex;
    Conditional_variable changed;
    Semaphore permits;
    const auto read = [&] {
        std::shared_lock lock(mutex);
        expect(changed.wait_for(lock, moment) == std::cv_status::timeout);
    };
    const auto write = [&] {
        const std::unique_lock lock(mutex, 1h);
        this_routine::yield();
    };
    TaskGroup group;
    group.spawn([&] { insist(write), insist(read), permits.release(); });
    group.spawn([&] { insist(read), insist(write), permits.release(); });
    for (int task = 0; task < 2; ++task) expect(insist([&] { return permits.try_acquire_for(1h); }));
    expect(mutex.try_lock());
    mutex.unlock();
});

const Scenario futures_and_wakers("futures_and_wakers", [] {
    Promise<std::string> promise;
    auto future = promise.get_future();
    const auto keeper = spawn([&] { insist([&] { promise.set_value(std::string(long_text)); }); });
    expect(insist([&] { return future.wait_for(1h); }) && future.get() == long_text);
    expect_thrown<BrokenPromise>([] {
        auto broken = Promise<>().get_future();
        broken.get();
    });
    Wait wait("a waker");
    const WakerClause clause(wait);
    const auto waking = spawn([waker = clause.waker()] { expect(waker.wake()); });
    wait.park();
});

const Scenario locals("locals", [] {
    RoutineLocal<std::string> text([] { return std::string(long_text); });
    spawn([&] { expect(insist([&] { return *text == long_text; })); }).join();
    expect(*text == long_text);
});

const Scenario coroutines("coroutines", [] {
    expect(await(spawn([] { return this_routine::yield(), std::string(long_text); })) == long_text);
});

const Scenario shutting_down("shutting_down", [] {
    static int unwound = 0;
    unwound = 0;
    for (int task = 0; task < 3; ++task) {
        spawn([task] {
            const support::OnExit count([task] { expect(++unwound == 3 - task || met_fault()); });
            wait_for_ever();
        }).detach();
        this_routine::yield();
        call_after(1h, fail).detach();
    }
    Environment::current().shutdown();
    expect(unwound == 3 && Environment::current().counters().timers_pending == 0);
});

void leave_routines_behind() {
    auto failed = spawn(fail, named);
    spawn(wait_for_ever, named).detach();
    failed.wait();
    spawn(wait_for_ever).detach();
    static_cast<void>(new Task<>(std::move(failed)));  // NOLINT(*-NewDeleteLeaks): as after exit()
}

const Scenario thread_exit("thread_exit", leave_routines_behind, Stage::abandoning);

}  // namespace
