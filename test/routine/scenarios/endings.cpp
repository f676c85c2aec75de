// Reports on stderr, the ends of threads and processes, and fork.

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <thread>

#include <fmt/core.h>

#include <mayfly/cancel.hpp>
#include <mayfly/conditional_variable.hpp>
#include <mayfly/environment.hpp>
#include <mayfly/routine.hpp>
#include <mayfly/scope.hpp>
#include <mayfly/task.hpp>
#include <mayfly/thread_channel.hpp>
#include <mayfly/timer.hpp>

#include "scenario.hpp"
#include "support/actions.hpp"
#include "support/fresh_thread.hpp"

using namespace mayfly;
using namespace support;
using namespace std::chrono_literals;
using this_routine::yield;

namespace {

// One primitive is destroyed before the handles, and one after.
Conditional_variable condition;
Task<> waiter;
Task<> sleeper;
Routine suspended;
Routine created;
Timer timer;
Conditional_variable early_condition;

void say_if_unwound(void (*stop)()) {
    const OnExit guard([] { std::puts("unwound"); });
    const auto owned = std::make_unique<int>();
    stop();
}

void park_on_globals() {
    waiter = spawn([] { say_if_unwound([] { condition.wait(); }); });
    sleeper = spawn([] { say_if_unwound([] { with_timeout(1h, [] { early_condition.wait_for(1h); }); }); });
    suspended = Routine([] { say_if_unwound([] { this_routine::suspend(); }); });
    suspended.resume();
    created = Routine([] { std::puts("started"); });
    timer = call_after(1h, [] { std::puts("fired"); });
    yield();
}

/// Plays `child` in a forked process, which then calls exit(), and prints its status.
template <std::invocable F>
void in_child(F child) {
    const pid_t pid = fork();
    if (pid == 0) {
        child();
        std::exit(0);
    }
    int status = 0;
    waitpid(pid, &status, 0);
    fmt::print("child: {}\n", status);
}

void sleep_in_a_task() {
    spawn([] {
        sleep_for(2ms);
        std::puts("slept");
    }).join();
}

const Scenario by_default("the default handler", [] {
    spawn([] { throw std::runtime_error("{} %s\n\x1b"); }, {.name = "a\"b"}).detach();
    sleep_in_a_task();
});

const Scenario failing_handler("a handler that throws", [] {
    Environment::current().on_error([](const Failure&) { throw std::runtime_error("again"); });
    spawn(fail).detach();
    sleep_in_a_task();
});

const Scenario stuck("a deadlock in a destructor", [] {
    const auto task = spawn(
        [] {
            const Shield shield;
            condition.wait();
        },
        {.name = "stubborn"});
    yield();
});

const Scenario shielded("a dropped routine keeps suspending inside a shield", [] {
    Routine routine(
        [] {
            const Shield shield;
            for (int turn = 0; turn < 1'000'001; ++turn) this_routine::suspend();
        },
        {.name = "stubborn"});
    routine.resume();
});

const Scenario foreign("a live handle destroyed on another thread", [] {
    park_on_globals();
    on_fresh_thread([] { waiter = {}; });
});

const Scenario abandoned("a thread abandons detached tasks", [] {
    on_fresh_thread([] {
        spawn([] { say_if_unwound(wait_for_ever); }, {.name = "parked"}).detach();
        yield();
        spawn([] { std::puts("started"); }, {.name = "queued"}).detach();
    });
});

const Scenario returns("main returns", park_on_globals);

const Scenario from_routine("exit from a routine", [] {
    park_on_globals();
    with_timeout(
        1h, [] { spawn([] { Routine([] { say_if_unwound([] { std::exit(0); }); }).resume(); }).join(); });
});

const Scenario from_callback("exit from a callback", [] {
    park_on_globals();
    timer = call_after(1ms, [] { std::exit(0); });
    condition.wait();
});

const Scenario from_thread("exit from another thread", [] {
    park_on_globals();
    // Made after the environment, and so destroyed before any exit handler of the library's has run.
    static Conditional_variable late_condition;
    static const Task late_waiter = spawn([] { late_condition.wait(); });
    static Conditional_variable latest_condition;
    spawn([] { latest_condition.wait(); }).detach();
    yield();
    on_fresh_thread([] { std::exit(0); });
});

const Scenario blocked_at_exit("exit while a thread waits on a static channel", [] {
    static const OnExit linger([] { usleep(20'000); });
    static const ThreadChannel<int> channel;
    std::thread([] {
        for (const int number : channel) fmt::print("{}\n", number);
    }).detach();
    channel.send(1);
    usleep(20'000);
});

const Scenario thread_exit("pthread_exit in a routine", [] { spawn([] { pthread_exit(nullptr); }).join(); });

const Scenario scope_exit("pthread_exit in a scope", [] { scope([](Scope&) { pthread_exit(nullptr); }); });

const Scenario handed_out("failures outlast their thread", [] {
    const auto failed = [](const char* message) {
        return on_fresh_thread([message] {
            auto task = spawn([message] { fail_with(message); }, {.name = message});
            task.wait();
            return task;
        });
    };
    auto joined = failed("joined");
    const auto forgotten = failed("forgotten");
    try {
        joined.join();
    } catch (const std::runtime_error& error) {
        std::puts(error.what());
    }
    in_child(do_nothing);
    std::exit(0);
});

const Scenario late("a global's destructor uses routines", [] {
    static const OnExit last([] {
        condition.notify_all();
        sleep_in_a_task();
    });
    park_on_globals();
});

const Scenario early_fork("fork before first use", [] { in_child(sleep_in_a_task); });

const Scenario late_fork("fork with routines", [] {
    park_on_globals();
    Routine ready([] {
        sleep_for(10ms);
        std::puts("the parent's routine");
    });
    ready.resume();
    const Timer parents = call_after(20ms, [] { std::puts("the parent's timer"); });
    EventLoop& loop = EventLoop::current();
    in_child([&] {
        condition.notify_all();
        waiter.cancel();
        ready = {};
        for (const auto& use : std::array<std::function<void()>, 3>{
                 [] { suspended.resume(); }, [] { waiter.join(); }, [&] { loop.loop(); }}) {
            try {
                use();
            } catch (const UsageError&) {
                std::puts("refused");
            }
        }
        sleep_for(30ms);
    });
    ready.join();
    sleep_for(20ms);
    fmt::print("waiters: {}\n", condition.waiters());
});

const Scenario routine_fork("fork in a routine", [] {
    pid_t pid = 0;
    auto forker = spawn([&] {
        pid = fork();
        if (pid == 0) sleep_in_a_task();
    });
    const auto next = spawn([&] {
        int status = 0;
        waitpid(pid, &status, 0);
        fmt::print("child: {}\n", status);
    });
    forker.join();
});

}  // namespace
