// The loop's life, its turns and its fairness, and the poller beneath it.

#include <sys/epoll.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <csignal>
#include <ctime>
#include <functional>
#include <set>
#include <thread>

#include <mayfly/conditional_variable.hpp>
#include <mayfly/poller.hpp>
#include <mayfly/readiness.hpp>
#include <mayfly/routine_local.hpp>
#include <mayfly/task.hpp>
#include <mayfly/testing.hpp>
#include <mayfly/timer.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"
#include "support/failures.hpp"
#include "support/fresh_thread.hpp"
#include "support/process.hpp"

using namespace mayfly;
using namespace support;
using this_routine::yield;

namespace {

/// How often the thread has gone to sleep.
long sleeps() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

struct Recorder final : Poller::Listener {
    void ready(Poller::Token token, std::uint32_t events) noexcept override {
        seen.emplace_back(token, events);
    }
    std::vector<std::pair<Poller::Token, std::uint32_t>> seen;
};

}  // namespace

TEST_CASE("the loop runs until nothing can happen any more") {
    const testing::VirtualClock clock;
    run_loop();
    auto sleeper = spawn([] { sleep_for(2ms); });
    auto stuck = spawn(wait_for_ever);
    run_loop();
    CHECK(sleeper.done());
    CHECK_FALSE(stuck.done());
    CHECK(clock.elapsed() == 2ms);
}

TEST_CASE("stop ends the loop once what is due has run, and the loop can run again") {
    EventLoop& loop = EventLoop::current();
    std::string steps;
    const auto stopper = spawn([&] {
        for (;;) {
            steps += 'a';
            loop.stop();
            yield();
        }
    });
    const auto due = spawn([&] { steps += 'b'; });
    loop.loop();
    CHECK(steps == "ab");
    loop.loop();
    CHECK(steps == "aba");
}

TEST_CASE("a stop before the loop ends the next loop, and only that one") {
    const testing::VirtualClock clock;
    const Timer timer = call_after(1h, do_nothing);
    EventLoop::current().stop();
    run_loop();
    bool stopped = false;
    const Timer stopper = call_after(1ms, [&] {
        stopped = true;
        EventLoop::current().stop();
    });
    run_loop();
    CHECK(stopped);
    CHECK(clock.elapsed() == 1ms);
}

TEST_CASE("a turn hook runs before each sleep, until it is removed") {
    const testing::VirtualClock clock;
    EventLoop& loop = EventLoop::current();
    Conditional_variable turned;
    int turns = 0;
    const TurnHook hook = loop.on_turn([&] {
        ++turns;
        turned.notify_all();
    });
    const Timer ticks = call_every(2ms, do_nothing);
    for (int i = 0; i < 3; ++i) turned.wait();
    loop.remove(hook);
    loop.remove(hook);
    const int before = turns;
    sleep_for(5ms);
    CHECK(turns == before);
}

TEST_CASE("turn hooks do not keep the loop alive, however slow they are") {
    const auto span = GENERATE(0ms, 3ms);
    on_fresh_thread([&] {
        int turns = 0;
        const auto hook = [&] {
            compute_for(span);
            if (++turns == 100) EventLoop::current().stop();
        };
        EventLoop::current().on_turn(hook);
        EventLoop::current().on_turn(hook);
        run_loop();
        CHECK(turns >= 2);
        CHECK(turns < 100);
    });
}

TEST_CASE("a hook may remove itself and fail") {
    const testing::VirtualClock clock;
    const Failures failures;
    const TurnHook hook = EventLoop::current().on_turn([&] {
        EventLoop::current().remove(hook);
        fail();
    });
    sleep_for(2ms);
    run_loop();
    CHECK(failures.messages() == Strings{"boom"});
}

TEST_CASE("busy routines starve neither timers nor turn hooks") {
    Conditional_variable condition;
    const std::array<std::function<void()>, 6> slices{
        [] { yield(); },
        [] { sleep_for(0s); },
        [] { checkpoint(); },
        [] { spawn(do_nothing).join(); },
        [&] { condition.wait([] { return true; }); },
        [&] {
            condition.notify_one();
            condition.wait();
        },
    };
    for (const auto& slice : slices) {
        const auto busy = [&] {
            for (;;) slice();
        };
        const std::array tasks{spawn(busy), spawn(busy)};
        Conditional_variable turned;
        const TurnHook hook = EventLoop::current().on_turn([&] { turned.notify_all(); });
        sleep_for(3ms);
        for (int i = 0; i < 2; ++i) CHECK(turned.wait_for(1min) == std::cv_status::no_timeout);
        EventLoop::current().remove(hook);
    }
}

TEST_CASE("a due timer is noticed within 64 slices, and after one where slices are long") {
    const auto long_slice = [] {
        compute_for(1ms);
        yield();
    };
    const auto slices_until_noticed = [&] {
        const Timer timer = call_at(Clock::now(), do_nothing);
        int slices = 0;
        for (; timer.pending(); ++slices) long_slice();
        // The callback joins the lane behind this routine, which costs one slice more.
        return slices - 1;
    };
    for (int i = 0; i < 10'000; ++i) yield();
    CHECK(slices_until_noticed() <= 64);
    for (int i = 0; i < 70; ++i) long_slice();
    CHECK(slices_until_noticed() <= 1);
}

TEST_CASE("an idle loop sleeps in one piece") {
    on_fresh_thread([] {
        const auto parked = spawn([] { sleep_for(1h); });
        int turns = 0;
        EventLoop::current().on_turn([&] { ++turns; });
        sleep_for(1ms);
        const long before = sleeps();
        const std::clock_t start = std::clock();
        turns = 0;
        sleep_for(600ms);
        // Page faults and a busy machine can add one or two.
        CHECK(sleeps() - before <= 3);
        CHECK(turns <= 4);
        CHECK(std::clock() - start < CLOCKS_PER_SEC / 10);
    });
}

TEST_CASE("posts that run back to back each start afresh, whatever the last one left behind") {
    constexpr std::size_t count = 600;
    std::vector<std::size_t> fresh;
    std::set<RoutineId> ids;
    RoutineLocal<int> local;
    const LoopHandle handle = EventLoop::current().handle();
    const Failures failures;
    for (std::size_t i = 0; i < count; ++i) {
        handle.post([&, i] {
            if (errno == 0 && std::fegetround() == FE_TONEAREST && !this_routine::cancelled() &&
                (i % 5 > 1 || ++*local == 1))
                fresh.push_back(i);
            ids.insert(this_routine::id());
            if (i % 7 == 0) yield();
            errno = EDOM;
            std::fesetround(FE_UPWARD);
            if (i % 11 == 0) throw std::runtime_error("a post failed");
        });
    }
    while (EventLoop::current().dispatch()) {
    }
    CHECK(fresh.size() == count);
    CHECK(std::ranges::is_sorted(fresh));
    CHECK(ids.size() == count);
    CHECK(failures.all.size() == 55);
}

TEST_CASE("a long run of posts lets a dispatch keep its budget") {
    constexpr int count = 2000;
    int ran = 0;
    const LoopHandle handle = EventLoop::current().handle();
    for (int i = 0; i < count; ++i) {
        handle.post([&] {
            ++ran;
            for (const auto until = Clock::now() + 2us; Clock::now() < until;) {
            }
        });
    }
    CHECK(EventLoop::current().dispatch(0ms));
    CHECK(ran < count);
    while (EventLoop::current().dispatch()) {
    }
    CHECK(ran == count);
}

TEST_CASE("routines of threads that begin with a turn hook have ids of their own") {
    std::array<RoutineId, 2> ids{};
    for (RoutineId& id : ids) {
        std::thread([&] {
            EventLoop::current().on_turn([] {});
            id = spawn(this_routine::id).join();
        }).join();
    }
    CHECK(ids[0] != ids[1]);
}

TEST_CASE("a post that a running loop was spared the bell for still reaches a host that comes later") {
    std::array<bool, 3> seen{};
    std::thread([&] {
        auto& loop = EventLoop::current();
        const LoopHandle handle = loop.handle();
        sleep_for(100us);
        handle.post([&] { seen[1] = true; });
        seen[0] = is_ready(loop.fd(), Readiness::readable);
        while (loop.dispatch()) {
        }
        handle.post([] {});
        seen[2] = is_ready(loop.fd(), Readiness::readable);
    }).join();
    CHECK(seen == std::array{true, true, true});
}

TEST_CASE("signals neither end a sleep early nor change errno") {
    const auto previous = std::signal(SIGUSR1, [](int) {});
    std::jthread sender([target = pthread_self()](const std::stop_token& stop) {
        for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms)) pthread_kill(target, SIGUSR1);
    });
    const auto start = Clock::now();
    errno = EDOM;
    sleep_for(30ms);
    const int kept = errno;
    CHECK(Clock::now() - start >= 30ms);
    CHECK(kept == EDOM);
    sender = {};
    static_cast<void>(std::signal(SIGUSR1, previous));
}

TEST_CASE("the loop's descriptors are closed on exec") {
    const auto inherited = [] { return run_program({"ls", "/proc/self/fd"}).out; };
    const std::string before = inherited();
    on_fresh_thread([&] {
        yield();
        CHECK(inherited() == before);
    });
}

TEST_CASE("a poller's alarm ends a poll once, and not early") {
    Poller poller;
    const auto time = Clock::now() + 2ms;
    poller.set_alarm(time + 1h);
    poller.set_alarm(time);
    CHECK(poller.alarm() == time);
    CHECK_FALSE(poller.poll(true, nullptr));
    CHECK(Clock::now() >= time);
    CHECK(poller.alarm() == Clock::time_point::max());

    for (const auto past : {time, Clock::time_point(), Clock::time_point::min()}) {
        poller.set_alarm(past);
        poller.poll(true, nullptr);
        CHECK(poller.alarm() == Clock::time_point::max());
    }
}

TEST_CASE("a poller's bell rings from any thread until it is silenced") {
    Poller poller;
    CHECK_FALSE(poller.poll(false, nullptr));
    const std::jthread ringer([&] { poller.ring(); });
    CHECK(poller.poll(true, nullptr));
    CHECK(poller.poll(true, nullptr));
    poller.silence();
    CHECK_FALSE(poller.poll(false, nullptr));
}

TEST_CASE("a poller reports a ready descriptor by its token") {
    Poller poller;
    Poller watched;
    Recorder recorder;
    REQUIRE(poller.control(EPOLL_CTL_ADD, watched.fd(), EPOLLIN, 42) == 0);
    CHECK(poller.control(EPOLL_CTL_ADD, watched.fd(), EPOLLIN, 43) == EEXIST);
    poller.poll(false, &recorder);
    CHECK(recorder.seen.empty());
    watched.ring();
    poller.poll(true, &recorder);
    CHECK(recorder.seen == decltype(recorder.seen){{42, EPOLLIN}});
}
