// A program with an ailment for each report. The scripts beside it read what it prints and writes.

#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>

#include <fmt/format.h>

#include <mayfly/mayfly.hpp>
#include <mayfly/testing.hpp>

using namespace std::chrono_literals;

// NOLINTBEGIN(misc-use-internal-linkage): reports are matched against these qualified names
namespace patient {

constexpr std::string_view hostile_name{"{} %s \"q\" \\ \n \0 \xff\xed\xa0\x80 caf\xc3\xa9", 26};
volatile bool always = true;
mayfly::Conditional_variable never;

[[gnu::noinline]] void parse_header() {
    if (always) throw std::runtime_error("bad {header}\n%n");
}

[[gnu::noinline]] int recurse(int depth) {
    std::array<volatile char, 512> frame{};
    return always ? recurse(depth + 1) + frame[1] : 0;
}

// The stack runs out in the kernel, which needs more for a signal's frame than a call does.
[[gnu::noinline]] int recurse_under_signals(int depth) {
    static_cast<void>(raise(SIGUSR1));
    return always ? recurse_under_signals(depth + 1) + static_cast<int>(always) : 0;
}

[[gnu::noinline]] void await_order(int table) {
    const volatile int ticket = table * 111;
    never.wait();
    fmt::print("{}\n", int{ticket});
}

[[gnu::noinline]] void swallow_for_a_while() {
    for (int round = 0; round < 1000; ++round) {
        try {
            never.wait();
        } catch (...) {  // NOLINT(*-empty-catch): the fault on show
        }
    }
}

[[gnu::noinline]] void stop_here() {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (always) static_cast<void>(raise(SIGABRT));
    always = true;
}

void park_and_stop() {
    auto waiter = mayfly::spawn([] { await_order(7); }, {.name = "waiter"});
    auto odd = mayfly::spawn([] { await_order(8); }, {.name = hostile_name});
    const mayfly::Routine unstarted([] {});
    mayfly::spawn([] { stop_here(); }, {.name = "stopper"}).join();
}

[[gnu::noinline]] void borrow_stack() {
    mayfly::on_thread_stack([] { await_order(7); });
    always = true;
}

[[gnu::noinline]] void lend_and_stop() {
    auto borrower = mayfly::spawn([] { borrow_stack(); });
    mayfly::spawn([] { stop_here(); }).join();
}

void trace_hand_offs(const char* path, std::size_t capacity, int rounds) {
    mayfly::Trace trace(path, capacity);
    mayfly::Channel<int> channel;
    auto sink = mayfly::spawn(
        [&] {
            while (channel.receive()) {
            }
        },
        {.name = hostile_name});
    mayfly::spawn(
        [&] {
            for (int round = 0; round < rounds; ++round) channel.send(round);
            mayfly::sleep_for(20ms);
            channel.close();
        },
        {.name = "source"})
        .join();
    sink.join();
    trace.finish();
}

// The notify is lost if it comes first, which it never does in the order of spawning.
void lose_a_wake_up() {
    mayfly::Conditional_variable done;
    auto waiter = mayfly::spawn([&] { done.wait(); });
    auto worker = mayfly::spawn([&] { done.notify_one(); });
    waiter.join();
}

}  // namespace patient
// NOLINTEND(misc-use-internal-linkage)

int main(int /*argc*/, char** argv) try {
    using namespace patient;
    auto& loop = mayfly::EventLoop::current();
    const std::map<std::string, std::function<void()>> ailments{
        {"throw",
         [&] {
             mayfly::spawn([] { parse_header(); }, {.name = hostile_name}).detach();
             loop.loop();
         }},
        {"overflow", [] { mayfly::spawn([] { return recurse(0); }, {.name = "deep"}).join(); }},
        {"signal_frame",
         [] {
             static_cast<void>(signal(SIGUSR1, [](int /*signal*/) {}));
             mayfly::spawn([] { return recurse_under_signals(0); }, {.name = "deep"}).join();
         }},
        {"exit",
         [] {
             auto task = mayfly::spawn(parse_header, {.name = "unjoined"});
             task.wait();
             std::exit(0);
         }},
        {"deadlock", [] { mayfly::spawn([] { await_order(1); }, {.name = "waiter"}).join(); }},
        {"swallow",
         [] {
             auto task = mayfly::spawn(swallow_for_a_while, {.name = "stubborn"});
             mayfly::this_routine::yield();
         }},
        {"stall",
         [] {
             const mayfly::Watchdog watchdog(20ms);
             mayfly::spawn([] { static_cast<void>(getchar()); }, {.name = "reader"}).join();
         }},
        {"signal",
         [&] {
             const mayfly::DumpOnSignal dumper(SIGUSR1);
             auto waiter = mayfly::spawn([] { await_order(1); }, {.name = "waiter"});
             mayfly::this_routine::yield();
             std::thread([] { kill(getpid(), SIGUSR1); }).join();
             loop.loop();
         }},
        {"stop", park_and_stop},
        {"lend", lend_and_stop},
        {"trace", [&] { trace_hand_offs(argv[2], std::stoul(argv[3]), std::stoi(argv[4])); }},
        {"explore", [] { mayfly::testing::explore(lose_a_wake_up); }},
    };
    ailments.at(argv[1])();
} catch (const std::exception& error) {
    fmt::print(stderr, "caught: {}\n", error.what());
    return 1;
}
