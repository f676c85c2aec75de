// A user's program, built outside the tree. It throws, cancels and reuses stacks; an argument plants a bug.

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <fmt/format.h>

#include <mayfly/conditional_variable.hpp>
#include <mayfly/environment.hpp>
#include <mayfly/routine.hpp>
#include <mayfly/task.hpp>

namespace {

using namespace std::chrono_literals;
using mayfly::this_routine::yield;

/// Waits beneath frames with buffers, whose red zones the stack's next routine must not inherit.
int wait_deep(mayfly::Conditional_variable& condition, int depth, bool fails) {
    std::array<char, 100> buffer{};
    const std::string text(buffer.data(), fmt::format_to(buffer.data(), "{:40}", depth));
    if (depth > 0) return wait_deep(condition, depth - 1, fails) + (text.empty() ? 0 : 1);
    condition.wait();
    if (fails) throw std::runtime_error(text);
    return 0;
}

/// Returns the number of tasks that ended as they should.
int exercise() {
    int right = 0;
    for (int round = 0; round < 4; ++round) {
        mayfly::Conditional_variable condition;
        std::vector<mayfly::Task<int>> tasks(30);
        for (int i = 0; i < 30; ++i) {
            tasks[i] = mayfly::spawn([&, i] { return wait_deep(condition, (i + round) % 7, i % 3 == 1); });
        }
        mayfly::sleep_for(1ms);
        yield();
        for (int i = 2; i < 30; i += 3) tasks[i].cancel();
        condition.notify_all();
        for (int i = 0; i < 30; ++i) {
            try {
                right += tasks[i].join() == (i + round) % 7 && i % 3 == 0 ? 1 : 0;
            } catch (const mayfly::TaskCancelled&) {
                right += i % 3 == 2 ? 1 : 0;
            } catch (const std::runtime_error&) {
                right += i % 3 == 1 ? 1 : 0;
            }
        }
        mayfly::Routine routine([&] { wait_deep(condition, round, false); });
        routine.resume();
        routine.cancel();
        routine.join();
        routine.reset([&] { wait_deep(condition, round + 3, false); });
        routine.resume();
        mayfly::Environment::current().trim();
    }
    return right;
}

// NOLINTBEGIN(clang-analyzer-*): these are the planted bugs
volatile int* volatile escaped = nullptr;

[[gnu::noinline]] void let_local_escape() {
    volatile int local = 1;
    escaped = &local;
    yield();
}

[[gnu::noinline]] void use_large_frame() {
    std::array<volatile char, 400'000> frame;  // NOLINT(*-member-init): only its far end is used
    frame.front() = 1;
}

void plant(std::string_view bug) {
    if (bug == "use-after-return") {
        let_local_escape();
        *escaped = 2;
    } else if (bug == "use-after-free") {
        escaped = new int();
        delete escaped;
        yield();
        *escaped = 2;
    } else if (bug == "leak") {
        for (int i = 0; i < 10; ++i) escaped = new int();
    } else if (bug == "race") {
        std::atomic<bool> written = false;  // relaxed, so it orders nothing
        const std::jthread other([&] {
            mayfly::spawn([] { escaped = nullptr; }).join();
            written.store(true, std::memory_order_relaxed);
        });
        while (!written.load(std::memory_order_relaxed)) std::this_thread::yield();
        escaped = nullptr;
    } else if (bug == "overflow") {
        use_large_frame();
    }
}
// NOLINTEND(clang-analyzer-*)

mayfly::Task<std::string> parked;

}  // namespace

extern "C" int run(const char* bug) {
    int elsewhere = 0;
    std::jthread other([&] { elsewhere = exercise(); });
    const int here = exercise();
    other.join();
    mayfly::spawn([bug] { plant(bug); }, {.name = "buggy"}).join();

    // Still parked at exit: what its frames own is no leak.
    parked = mayfly::spawn([] {
        const auto owned = std::make_unique<std::string>(100, 'x');
        mayfly::sleep_for(1h);
        return *owned;
    });
    yield();
    return here + elsewhere == 240 ? 0 : 1;
}

int main(int argc, char** argv) { return run(argc > 1 ? argv[1] : ""); }
