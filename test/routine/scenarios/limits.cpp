// Bursts, and running out of things.

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>
#include <vector>

#include <fmt/core.h>

#include <mayfly/conditional_variable.hpp>
#include <mayfly/environment.hpp>
#include <mayfly/routine_local.hpp>
#include <mayfly/task.hpp>
#include <mayfly/timer.hpp>

#include "scenario.hpp"
#include "support/actions.hpp"
#include "support/fresh_thread.hpp"
#include "support/process.hpp"

using namespace mayfly;
using namespace support;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;

void limit(int resource, rlim_t value) {
    rlimit limits{};
    getrlimit(resource, &limits);
    limits.rlim_cur = value;
    setrlimit(resource, &limits);
}

[[gnu::noinline]] void use_deep_stack() {
    std::array<volatile char, 200'000> frame;  // NOLINT(*-member-init): a byte a page is enough
    for (std::size_t i = 0; i < frame.size(); i += 4096) frame[i] = 1;
}

/// Parks 100,000 routines, or as many as can be had, and then lets them end.
void burst() {
    Conditional_variable go;
    int parked = 0;
    int ended = 0;
    try {
        for (; parked < 100'000; ++parked) {
            spawn([&, deep = parked % 100 == 0] {
                if (deep) use_deep_stack();
                go.wait();
                ++ended;
            }).detach();
        }
        fmt::print("all parked\n");
    } catch (const std::system_error& error) {
        fmt::print("{}\n", error.what());
    }
    int ticks = 0;
    Timer timer = call_every(1ms, [&] {
        if (++ticks < 3) return;
        timer.cancel();
        go.notify_all();
    });
    run_loop();
    fmt::print("all ended: {}\n", parked > 0 && ended == parked);
}

const Scenario many("a burst", [] {
    // The Deadlock below has a backtrace, and the symbols loaded for the first one stay in memory.
    static_cast<void>(Environment::current().dump());
    const std::size_t resident = resident_bytes();
    const std::size_t mapped = mapped_bytes();
    burst();
    const auto start = Clock::now();
    try {
        wait_for_ever();
    } catch (const Deadlock&) {
        fmt::print("kept for now: {}\n", resident_bytes() > resident + (100 * mebibyte));
    }
    while (mapped_bytes() > mapped + (64 * mebibyte) && Clock::now() < start + 1min) sleep_for(300ms);
    fmt::print("given back: {}\n", resident_bytes() < resident + (32 * mebibyte));

    int turns = 0;
    EventLoop::current().on_turn([&] { ++turns; });
    for (int tries = 0; tries < 5 && (turns == 0 || turns > 3); ++tries) {
        turns = 0;
        sleep_for(800ms);
    }
    fmt::print("quiet again: {}\n", turns <= 3);
});

const Scenario survivors("a few survivors", [] {
    const std::size_t resident = resident_bytes();
    std::vector<Task<>> kept;
    // The handles outlive their thread, and with it the pool that their blocks came from.
    on_fresh_thread([&] {
        std::vector<Task<>> tasks;
        for (int i = 0; i < 30'000; ++i) {
            tasks.push_back(spawn([cargo = std::array<char, 800>{}] { static_cast<void>(cargo); }));
            tasks.back().join();
        }
        fmt::print("taken: {}\n", resident_bytes() > resident + (20 * mebibyte));
        for (std::size_t i = 99; i < tasks.size(); i += 100) kept.push_back(std::move(tasks[i]));
        tasks.clear();
        Environment::current().trim();
        const std::size_t pinned = kept.size() * static_cast<std::size_t>(getpagesize());
        fmt::print("given back: {}\n", resident_bytes() < resident + pinned + (4 * mebibyte));
    });
    fmt::print("intact: {}\n", std::ranges::all_of(kept, &Task<>::done));
});

const Scenario named("names and locals", [] {
    RoutineLocal<std::array<char, 400>> local;
    const std::string name(400, 'n');
    const std::size_t resident = resident_bytes();
    Conditional_variable go;
    std::vector<Task<>> tasks(10'000);
    for (auto& task : tasks) task = spawn([&] { local.get(), go.wait(); }, {.name = name});
    run_loop();
    // Were they on the heap, the newest routine's would keep malloc from giving back any below.
    const Task<> survivor = std::move(tasks.back());
    tasks.clear();
    Environment::current().trim();
    fmt::print("given back: {}\n", resident_bytes() < resident + (2 * mebibyte));
});

const Scenario no_memory("no address space", [] {
    limit(RLIMIT_AS, mapped_bytes() + (64 * mebibyte));
    burst();
    // There is room only if the pool parts with the stacks that the burst left.
    fmt::print("another size: {}\n", spawn([] { return true; }, {.stack_size = 16 * mebibyte}).join());
});

const Scenario no_descriptors("no descriptors", [] {
    auto existing = spawn([] { sleep_for(1ms); });
    on_fresh_thread([] {
        const std::size_t before = count_descriptors();
        for (rlim_t most = 0;; ++most) {
            limit(RLIMIT_NOFILE, most);
            try {
                spawn(do_nothing).join();
                break;
            } catch (const std::system_error& error) {
                fmt::print("{}\n", error.what());
            }
        }
        limit(RLIMIT_NOFILE, 256);
        fmt::print("took {}\n", count_descriptors() - before);
    });
    existing.join();
});

}  // namespace
