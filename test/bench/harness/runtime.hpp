#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <vector>

#include "harness/program.hpp"

namespace bench {

/// The stack size that every C++ runtime is given, which is mayfly's default.
inline constexpr std::size_t stack_size = std::size_t{256} * 1024;

/// What the shared workloads need of a runtime. An adapter only renames: it inlines to the runtime's own
/// calls. A body outlives its task, so `spawn` may copy it or keep its address.
template <class R>
concept Runtime = requires(R::Task task, R::Condition condition, R::Mutex mutex, void (*body)(),
                           std::chrono::microseconds duration) {
    task = R::spawn(body);
    task.join();
    R::spawn_detached(body);
    R::yield();
    R::sleep_for(duration);
    condition.wait();
    { R::notified_within(condition, duration) } -> std::same_as<bool>;
    condition.notify_one();
    condition.notify_all();
    mutex.lock();
    mutex.unlock();
};

/// Many tasks with one body.
template <Runtime R>
class Crowd {
public:
    /// Adds `size` tasks. `body` must last until `join()`.
    void spawn(Count size, std::invocable auto& body) {
        tasks_.reserve(tasks_.size() + static_cast<std::size_t>(size));
        for (Count i = 0; i < size; ++i) tasks_.push_back(R::spawn(body));
    }

    /// Waits for them all, and leaves the crowd empty.
    void join() {
        for (auto& task : tasks_) task.join();
        tasks_.clear();
    }

private:
    std::vector<typename R::Task> tasks_;
};

/// Runs `body` in `size` tasks and waits for them.
template <Runtime R>
void run_crowd(Count size, std::invocable auto body) {
    Crowd<R> crowd;
    crowd.spawn(size, body);
    crowd.join();
}

/// Runs two bodies side by side and waits for both.
template <Runtime R>
void run_pair(std::invocable auto first, std::invocable auto second) {
    auto first_task = R::spawn(first);
    auto second_task = R::spawn(second);
    first_task.join();
    second_task.join();
}

/// Returns `measure()`, called while `size` other routines are parked in `wait(condition)`.
template <Runtime R>
double among_parked(Count size, std::invocable<typename R::Condition&> auto wait,
                    std::invocable auto measure) {
    typename R::Condition release;
    Count parked = 0;
    auto bystander = [&] {
        ++parked;
        wait(release);
        --parked;
    };
    Crowd<R> crowd;
    crowd.spawn(size, bystander);
    R::yield();
    check(parked == size, "one yield lets every new routine park");
    const double figure = measure();
    check(parked == size, "the bystanders stay parked");
    release.notify_all();
    crowd.join();
    return figure;
}

/// 0 + 1 + ... + (count - 1).
constexpr Count sum_below(Count count) { return count * (count - 1) / 2; }

}  // namespace bench
