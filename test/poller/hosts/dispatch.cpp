#include <pthread.h>
#include <cfenv>

#include <array>
#include <stdexcept>
#include <thread>

#include <mayfly/mayfly.hpp>

#include "host_loop.hpp"
#include "support/catch.hpp"
#include "support/fresh_thread.hpp"

using namespace mayfly;
using hosts::loop;
using hosts::poll_until;
using hosts::readable;
using Log = std::vector<std::string>;

namespace {

bool is_on_thread_stack() {
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    void* low = nullptr;
    std::size_t size = 0;
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) -
               reinterpret_cast<std::uintptr_t>(low) <
           size;
}

[[gnu::noinline]] int use_stack(int kibibytes) {
    std::array<volatile char, 1024> frame{};
    return kibibytes == 0 ? 0 : use_stack(kibibytes - 1) + 1 + frame[0];
}

}  // namespace

TEST_CASE("the descriptor is readable exactly while there is work, and a spurious dispatch is harmless") {
    CHECK_FALSE(loop().dispatch());
    CHECK_FALSE(readable());
    auto task = spawn([] {});
    CHECK(readable());
    while (loop().dispatch()) CHECK(readable());
    CHECK(task.done());
    CHECK_FALSE(readable());
}

TEST_CASE("a yield by a routine that host code resumed reaches the host") {
    loop().dispatch();
    CHECK_FALSE(readable());
    Routine routine([] { this_routine::yield(); });
    routine.resume();
    CHECK(readable());
}

TEST_CASE("a deadline set by a routine that host code resumed reaches the host") {
    loop().dispatch();
    CHECK_FALSE(readable());
    Routine routine([] { sleep_for(1ms); });
    routine.resume();
    poll_until([&] { return routine.state() == RoutineState::finished; });
    CHECK_FALSE(readable());
}

TEST_CASE("a message that is delivered while the host is told of a wait's deadline ends that wait") {
    const auto fired = Environment::current().counters().timers_fired;
    CHECK_FALSE(readable());
    detail::RemoteWait message("a message", detail::RemoteWait::Cause::other_thread);
    std::thread([&] { message.wake(); }).join();
    CHECK(message.wait(Deadline::after(std::chrono::seconds(10)), [] { return true; }));
    CHECK(Environment::current().counters().timers_fired == fired);
}

TEST_CASE("a dispatch with no budget still makes progress") {
    const auto budget = GENERATE(0h, -1h, std::chrono::hours::min());
    int rounds = 0;
    const auto busy = spawn([&] {
        for (;; this_routine::yield()) ++rounds;
    });
    CHECK(loop().dispatch(budget));
    CHECK(rounds > 0);
}

TEST_CASE("a routine that never parks gives way when the budget ends, not when its share does") {
    int fewest = 1000;
    int slices = 0;
    const auto busy = spawn([&] {
        for (;; checkpoint()) {
            ++slices;
            for (const auto start = Clock::now(); Clock::now() - start < 100us;) {
            }
        }
    });
    for (int call = 0; call < 10; ++call) {
        slices = 0;
        CHECK(loop().dispatch(0ms));
        fewest = std::min(fewest, slices);
    }
    CHECK(fewest == 1);
}

TEST_CASE("turn hooks do not keep the descriptor readable, however slow they are") {
    const auto budget = GENERATE(0ms, 1ms);
    Conditional_variable signal;
    const auto listener = spawn([&] {
        for (;;) signal.wait();
    });
    int calls = 0;
    const auto slow = [&] {
        ++calls;
        signal.notify_one();
        std::this_thread::sleep_for(2ms);
    };
    const std::array hooks{loop().on_turn(slow), loop().on_turn(slow)};
    for (int call = 0; call < 100 && readable(); ++call) loop().dispatch(budget);
    CHECK_FALSE(readable());
    CHECK(calls >= 2);
    for (const auto hook : hooks) loop().remove(hook);
}

TEST_CASE("a routine's own host loop sees the work and the deadlines that it left behind") {
    bool fired = false;
    Timer timer;
    Task<> other;
    const auto dialog = spawn([&] {
        sleep_for(1ms);
        poll_until([&] { return fired; });
    });
    SECTION("a deadline") {
        timer = call_after(10ms, [&] { fired = true; });
    }
    SECTION("a routine that the same wake-up made due") {
        other = spawn([&] {
            sleep_for(1ms);
            fired = true;
        });
        loop().step();
        std::this_thread::sleep_for(2ms);
    }
    poll_until([&] { return dialog.done(); });
    CHECK(fired);
}

TEST_CASE("a yield for fairness inside a routine's own host loop does not end the outer dispatch") {
    const auto busy = spawn([] {
        for (;;) this_routine::yield();
    });
    bool opened = false;
    const auto dialog = spawn([&] {
        opened = true;
        for (int round = 0; round < 3; ++round) {
            loop().dispatch(0ms);
            for (const auto start = Clock::now(); Clock::now() - start < 2ms;) checkpoint();
        }
    });
    poll_until([&] { return opened; });
    CHECK(dialog.done());
}

TEST_CASE("a routine that computes after its own host loop has ended gives the host its turn") {
    bool left = false;
    const auto dialog = spawn([&] {
        loop().dispatch();
        for (left = true;;) checkpoint();
    });
    poll_until([&] { return left; });
    CHECK(readable());
}

TEST_CASE("a step does not return underneath a routine's own host loop") {
    const auto dialog = spawn([] {
        const auto sleeper = spawn([] { sleep_for(2ms); });
        poll_until([&] { return sleeper.done(); });
    });
    loop().step();
    CHECK(dialog.done());
}

TEST_CASE("shutdown lets a parked dispatch return, and its caller sees the cancel") {
    auto dialog = spawn([] {
        while (!this_routine::cancelled()) loop().dispatch();
        checkpoint();
    });
    this_routine::yield();
    REQUIRE(dialog.state() == RoutineState::waiting);
    Environment::current().shutdown();
    CHECK_THROWS_AS(dialog.join(), TaskCancelled);
    CHECK_FALSE(loop().dispatch());
}

TEST_CASE("a thread may end with a dispatch parked, and its link may outlive it") {
    std::optional<HostLink> link;
    Task<> dialog;
    support::on_fresh_thread([&] {
        link.emplace();
        dialog = spawn([] { loop().dispatch(); });
        this_routine::yield();
        CHECK(dialog.state() == RoutineState::waiting);
    });
    pollfd watch{.fd = link->fd(), .events = POLLIN, .revents = 0};
    CHECK(poll(&watch, 1, 0) == 0);
    CHECK_THROWS_AS(link->dispatch(), UsageError);
}

TEST_CASE("driving the loop from another thread is refused") {
    EventLoop& mine = loop();
    const HostLink link;
    support::on_fresh_thread([&] {
        CHECK_THROWS_WITH(mine.dispatch(), contains("another thread"));
        CHECK_THROWS_WITH(mine.step(), contains("another thread"));
        CHECK_THROWS_WITH(link.dispatch(), contains("another thread"));
    });
}

TEST_CASE("a link that another thread has destroyed is not summoned, and makes room for the next") {
    support::on_fresh_thread([] {  // where nothing has taken fd()
        int summons = 0;
        std::optional<HostLink> link(std::in_place);
        link->summon_with([](void* count) noexcept { return ++*static_cast<int*>(count) != 0; }, &summons);
        std::thread([&] { link.reset(); }).join();
        auto task = spawn([] {});
        CHECK(summons == 0);
        link.emplace();
        link->dispatch();
        CHECK(task.done());
    });
}

TEST_CASE("on_thread_stack runs the calling routine on the thread's deep stack") {
    spawn([] {
        const auto id = this_routine::id();
        CHECK_FALSE(is_on_thread_stack());
        CHECK(on_thread_stack(is_on_thread_stack));
        CHECK(on_thread_stack([] { return on_thread_stack(is_on_thread_stack); }));
        CHECK(on_thread_stack([] { return use_stack(1000); }) == 1000);
        CHECK(on_thread_stack(this_routine::id) == id);
        CHECK_FALSE(is_on_thread_stack());
    }).join();
    CHECK(on_thread_stack(is_on_thread_stack));
}

TEST_CASE("results, exceptions and the rounding mode pass through on_thread_stack") {
    spawn([] {
        int value = 0;
        CHECK(&on_thread_stack([&]() -> int& { return value; }) == &value);
        CHECK(*on_thread_stack([] { return std::make_unique<int>(3); }) == 3);
        CHECK_THROWS_WITH(on_thread_stack([] { throw std::runtime_error("deep"); }), "deep");
        std::fesetround(FE_UPWARD);
        CHECK(on_thread_stack(std::fegetround) == FE_UPWARD);
        on_thread_stack([] { std::fesetround(FE_DOWNWARD); });
        CHECK(std::fegetround() == FE_DOWNWARD);
    }).join();
    CHECK(std::fegetround() == FE_TONEAREST);
}

TEST_CASE("waits on the thread's stack end newest first, while other routines run") {
    const testing::VirtualClock clock;
    Log log;
    const auto sleep_and_log = [&](const char* name, std::chrono::seconds span) {
        sleep_for(span);
        log.emplace_back(name);
    };
    const auto older = spawn([&] { on_thread_stack([&] { sleep_and_log("older", 2s); }); });
    const auto newer = spawn([&] { on_thread_stack([&] { sleep_and_log("newer", 4s); }); });
    const auto bystander = spawn([&] { sleep_and_log("bystander", 3s); });
    sleep_and_log("main", 1s);
    CHECK(log == Log{"bystander", "newer", "older", "main"});
}

TEST_CASE("a resumer goes on only once its routine has left the thread's stack") {
    bool left = false;
    Routine routine([&] {
        on_thread_stack([] { sleep_for(1ms); });
        left = true;
    });
    routine.resume();
    CHECK(left);
}

TEST_CASE("a wait inside on_thread_stack can time out, and meets Deadlock if nothing can end it") {
    Conditional_variable never;
    const auto stuck = [&] { on_thread_stack([&] { never.wait(); }); };
    CHECK_THROWS_AS(spawn([&] { with_timeout(1ms, stuck); }).join(), TimedOut);
    CHECK_THROWS_AS(spawn(stuck).join(), Deadlock);
}
