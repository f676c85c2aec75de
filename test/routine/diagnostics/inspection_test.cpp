#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <fstream>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <thread>

#include <mayfly/mayfly.hpp>
#include <mayfly/testing.hpp>

#include "support/catch.hpp"
#include "support/failures.hpp"
#include "support/fresh_thread.hpp"
#include "support/process.hpp"

using namespace mayfly;

namespace {

volatile bool always = true;

// Each does something after its call, so that the optimiser leaves its frame on the stack.
[[gnu::noinline]] void wait_for_news(Conditional_variable& news) {
    news.wait_for(1h);
    always = true;
}

[[gnu::noinline]] void throw_first() {
    if (always) throw std::runtime_error("first");
}

[[gnu::noinline]] void throw_second() {
    if (always) throw std::logic_error("second");
}

[[gnu::noinline]] void use_100_kib() {
    std::array<volatile char, 100UL * 1024> bytes;  // NOLINT(*-member-init): filled next
    for (auto& byte : bytes) byte = 1;
}

[[gnu::noinline]] void spin_until(const std::atomic<bool>& released) {
    while (!released) always = true;
}

[[gnu::noinline]] void borrow_stack(const std::function<void()>& body) {
    on_thread_stack(body);
    always = true;
}

RoutineInfo info_of(RoutineId id) {
    const auto all = Environment::current().routines();
    return *std::ranges::find(all, id, &RoutineInfo::id);
}

/// The backtrace that the error handler gets from a detached task.
std::string reported_site(const std::function<void()>& body) {
    const support::Failures failures;
    spawn(body).detach();
    EventLoop::current().loop();
    REQUIRE(failures.all.size() == 1);
    return failures.all[0].backtrace.to_string();
}

/// Runs `body` as a watched routine. It is told when the watchdog has reported it.
Stall first_stall(
    const std::function<void(const std::atomic<bool>&)>& body, const std::function<void()>& release = [] {}) {
    Stall seen;
    std::atomic<bool> reported = false;
    const Watchdog watchdog(20ms, [&](const Stall& stall) {
        if (reported || stall.name != "culprit") return;
        seen = stall;
        reported = true;
        release();
    });
    spawn([&] { body(reported); }, {.name = "culprit"}).join();
    return seen;
}

}  // namespace

TEST_CASE("a parked routine is described with its wait, its origin and the user's frames") {
    Conditional_variable news;
    const auto line = std::source_location::current().line() + 1;
    auto task = spawn([&] { wait_for_news(news); }, {.name = "reader", .stack_size = 512UL * 1024});
    CHECK(info_of(task.id()).backtrace.addresses.empty());
    this_routine::yield();

    const RoutineInfo info = info_of(task.id());
    CHECK(info.name == "reader");
    CHECK(info.state == RoutineState::waiting);
    CHECK(info.waits_on == "Conditional_variable");
    CHECK(info.has_deadline);
    CHECK(info.spawned_at.line() == line);
    CHECK(info.stack_size == 512UL * 1024);
    CHECK_THAT(info.backtrace.to_string(), contains("wait_for_news") && !contains("mayfly_run_routine"));
    CHECK(info.backtrace.frames().back().function.starts_with("mayfly_entry"));

    news.notify_one();
    CHECK_NOTHROW(task.join());
}

TEST_CASE("a routine sees the frames of the thread's own stack and its own") {
    Conditional_variable news;
    auto task = spawn([&] {
        news.notify_one();
        return info_of(0).backtrace.to_string();
    });
    wait_for_news(news);
    CHECK_THAT(task.join(), contains("wait_for_news"));
    CHECK_THAT(info_of(0).backtrace.to_string(), contains("main"));
}

TEST_CASE("routines inside on_thread_stack, and those that they hold up, show their own frames and stacks") {
    Conditional_variable news;
    auto first = spawn([&] { borrow_stack([&] { wait_for_news(news); }); }, {.stack_size = 512UL * 1024});
    auto second = spawn([&] { on_thread_stack([&] { news.wait(); }); }, {.stack_size = 128UL * 1024});
    auto onlooker = spawn([&] {
        this_routine::yield();
        const std::array seen{info_of(0), info_of(first.id()), info_of(second.id())};
        news.notify_all();
        return seen;
    });
    this_routine::yield();

    const auto [thread, outer, inner] = onlooker.join();
    CHECK(thread.waits_on == "the end of on_thread_stack");
    CHECK(thread.held_up_by == std::vector{first.id()});
    CHECK_THAT(thread.backtrace.to_string(), contains("main") && !contains("borrow_stack"));
    CHECK_THAT(outer.backtrace.to_string(), contains("wait_for_news") && contains("borrow_stack"));
    CHECK_THAT(inner.backtrace.to_string(), !contains("wait_for_news") && !contains("borrow_stack"));
    CHECK(outer.stack_size == 512UL * 1024);
    CHECK(inner.stack_size == 128UL * 1024);
}

TEST_CASE("a wait that many routines hold up names the first ten") {
    SharedMutex mutex;
    Latch reading(12);
    TaskGroup readers;
    std::vector<RoutineId> first_ten;
    for (int i = 0; i < 12; ++i) {
        const Child reader = readers.spawn([&] {
            const std::shared_lock lock(mutex);
            reading.count_down();
            sleep_for(1h);
        });
        if (i < 10) first_ten.push_back(reader.id());
    }
    reading.wait();
    const auto writer = spawn([&] { mutex.lock(); });
    const auto joiner = spawn([&] { readers.join(); });
    this_routine::yield();
    CHECK(info_of(writer.id()).held_up_by == first_ten);
    CHECK(info_of(joiner.id()).held_up_by == first_ten);
}

TEST_CASE("the high-water mark tells a deep stack from a shallow one") {
    const auto high_water = [](void (*body)()) {
        return support::on_fresh_thread([body] {
            Routine routine([body] {
                body();
                this_routine::suspend();
            });
            routine.resume();
            return info_of(routine.id()).stack_high_water;
        });
    };
    CHECK(high_water([] {}) < 32UL * 1024);
    const std::size_t deep = high_water(use_100_kib);
    CHECK(deep >= 100UL * 1024);
    CHECK(deep < 132UL * 1024);
}

TEST_CASE("routines that stand at one place share an entry of the dump") {
    Conditional_variable news;
    TaskGroup group;
    for (int i = 0; i < 2000; ++i) group.spawn([&] { wait_for_news(news); });
    group.spawn([] { sleep_for(1h); }, {.name = "odd one"});
    this_routine::yield();
    const std::string dump = Environment::current().dump();
    CHECK_THAT(dump, contains("2000 routines at one place") && contains("and 1980 more") &&
                         contains("\"odd one\": waiting on sleep"));
    CHECK(std::ranges::count(dump, '\n') < 100);
}

TEST_CASE("the reported site is that of the exception which escaped") {
    CHECK_THAT(reported_site([] {
                   try {
                       throw_first();
                   } catch (const std::runtime_error&) {
                       this_routine::yield();
                   }
                   throw_second();
               }),
               contains("throw_second") && !contains("throw_first"));
}

TEST_CASE("an exception handled during unwinding does not take the blame") {
    struct Tidy {
        ~Tidy() { REQUIRE_THROWS(throw_second()); }
    };
    CHECK_THAT(reported_site([] {
                   const Tidy tidy;
                   throw_first();
               }),
               contains("throw_first") && !contains("throw_second"));
}

TEST_CASE("an exception keeps its first site through joins, resumes and scopes") {
    CHECK_THAT(reported_site([] { spawn([] { spawn(throw_first).join(); }).join(); }),
               contains("throw_first"));
    CHECK_THAT(reported_site([] { Routine(throw_first).resume(); }), contains("throw_first"));
    CHECK_THAT(reported_site([] { scope([](Scope& s) { s.spawn(throw_first); }); }), contains("throw_first"));
    CHECK_THAT(reported_site([] {
                   CHECK_THROWS(spawn(throw_first).join());
                   throw_second();
               }),
               contains("throw_second") && !contains("throw_first"));
}

TEST_CASE("an exception keeps its first site through on_thread_stack") {
    CHECK_THAT(reported_site([] { borrow_stack(throw_first); }),
               contains("throw_first") && contains("borrow_stack"));
    CHECK_THAT(reported_site([] { borrow_stack([] { spawn(throw_first).join(); }); }),
               contains("throw_first"));
    CHECK_THAT(reported_site([] {
                   CHECK_THROWS(borrow_stack(throw_first));
                   throw_second();
               }),
               contains("throw_second") && !contains("throw_first"));
}

TEST_CASE("counters follow what happened") {
    const auto [parked, ended] = testing::run([] {
        ManualClock clock;
        auto task = spawn([] { sleep_for(1s); });
        this_routine::yield();
        const Counters then = Environment::current().counters();
        clock.advance(4s);
        task.join();
        return std::pair(then, Environment::current().counters());
    });
    CHECK(parked.switches == 2);
    CHECK(parked.wakeups == 1);
    CHECK(parked.routines == 1);
    CHECK(parked.timers_pending == 1);
    CHECK(parked.stack_bytes == parked.stacks * 256 * 1024);
    CHECK(ended.wakeups == 3);
    CHECK(ended.timers_fired == 1);
    CHECK(ended.worst_loop_lag == 3s);
    CHECK(ended.spare_stacks == parked.spare_stacks + 1);
}

TEST_CASE("stacks that are reserved but unused stay out of core files") {
    const auto hidden_kib = [] {
        std::ifstream maps("/proc/self/smaps");
        std::size_t total = 0;
        std::size_t size = 0;
        for (std::string line; std::getline(maps, line);) {
            if (line.starts_with("Size:")) size = std::stoul(line.substr(5));
            if (line.starts_with("VmFlags:") && line.find(" dd") != std::string::npos) total += size;
        }
        return total;
    };
    const std::size_t before = hidden_kib();
    TaskGroup group;
    for (int i = 0; i < 1000; ++i) group.spawn([] { sleep_for(1h); });
    CHECK(hidden_kib() > before + (900UL * 256));
    this_routine::yield();
    CHECK(hidden_kib() < before + (100UL * 256));
}

TEST_CASE("leaving stacks out of core files costs no mappings") {
    const bool run_each_at_once = GENERATE(false, true);
    // Without guard regions (advice 102) a stack takes two mappings, and ASan maps its own in between.
    const bool merged = madvise(nullptr, 0, 102) == 0 && !support::sanitized();
    const std::size_t most = support::count_mappings() + (merged ? 100 : 3 * 8000);
    TaskGroup group;
    for (int i = 0; i < 8000; ++i) {
        group.spawn([] { sleep_for(1h); });
        if (run_each_at_once) this_routine::yield();
    }
    CHECK(support::count_mappings() < most);
    this_routine::yield();
    CHECK(support::count_mappings() < most);
}

TEST_CASE("the watchdog names a hot loop, with its backtrace") {
    const Stall stall = first_stall(spin_until);
    CHECK(stall.held >= 20ms);
    CHECK_THAT(stall.to_string(), contains("\"culprit\" has held its thread") && contains("spin_until"));
}

TEST_CASE("the watchdog follows a routine out of on_thread_stack") {
    const Stall stall =
        first_stall([](const auto& reported) { borrow_stack([&] { spin_until(reported); }); });
    CHECK_THAT(stall.backtrace.to_string(), contains("spin_until") && contains("borrow_stack"));
}

TEST_CASE("the watchdog does not report a routine that sleeps in a nested host loop") {
    std::atomic<int> reports = 0;
    const Watchdog watchdog(600ms, [&](const Stall& /*stall*/) { ++reports; });
    auto closer = spawn([] { sleep_for(1s); });
    spawn([&] {
        pollfd entry{.fd = EventLoop::current().fd(), .events = POLLIN, .revents = 0};
        while (!closer.done() && poll(&entry, 1, -1) == 1) EventLoop::current().dispatch();
    }).join();
    CHECK(closer.done());
    CHECK(reports == 0);
}

TEST_CASE("the watchdog names a routine that is blocked on a std::mutex") {
    std::mutex mutex;
    std::atomic<bool> locked = false;
    std::atomic<bool> released = false;
    const std::jthread holder([&] {
        const std::lock_guard guard(mutex);
        locked = true;
        locked.notify_one();
        released.wait(false);
    });
    locked.wait(false);
    const Stall stall = first_stall([&](const auto& /*reported*/) { const std::lock_guard guard(mutex); },
                                    [&] {
                                        released = true;
                                        released.notify_one();
                                    });
    CHECK_THAT(stall.backtrace.to_string(), contains("mutex_lock"));
}

TEST_CASE("the watchdog does not cut short the blocking call that it reports") {
    std::array<int, 2> ends{};
    REQUIRE(pipe(ends.data()) == 0);
    const Descriptor reader(ends[0]);
    Descriptor writer(ends[1]);
    int result = -1;
    const Stall stall = first_stall(
        [&](const auto& /*reported*/) {
            pollfd entry{.fd = reader.get(), .events = POLLIN, .revents = 0};
            result = poll(&entry, 1, -1);
        },
        [&] { writer = {}; });
    CHECK(result == 1);
    CHECK_THAT(stall.backtrace.to_string(), contains("poll"));
}

TEST_CASE("the watchdog reports neither a sleeping loop nor the thread's own stack") {
    std::atomic<int> reports = 0;
    auto sleeper = spawn([] { sleep_for(1500ms); });
    this_routine::yield();
    const Watchdog watchdog(500ms, [&](const Stall& /*stall*/) { ++reports; });
    std::this_thread::sleep_for(750ms);
    sleeper.join();
    CHECK(reports == 0);
}

TEST_CASE("diagnostics refuse settings that make no sense") {
    CHECK_THROWS_AS(Watchdog(0ms), UsageError);
    CHECK_THROWS_AS(Trace("/dev/null", 0), UsageError);
    CHECK_THROWS_AS(DumpOnSignal(SIGKILL), UsageError);
    const Watchdog first(1h);
    CHECK_THROWS_WITH(Watchdog(1h), contains("has a Watchdog already"));
    const DumpOnSignal dumper(SIGUSR1);
    CHECK_THROWS_WITH(DumpOnSignal(SIGUSR2), contains("already"));
}
