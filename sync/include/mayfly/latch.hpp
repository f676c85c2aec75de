#pragma once

#include <cstddef>

#include <mayfly/event.hpp>

namespace mayfly {

/// A count that routines wait to reach zero, once.
class Latch {
public:
    explicit Latch(std::ptrdiff_t count) : count_(count) {
        if (count < 0) detail::misuse("a Latch's count cannot be negative");
        if (count == 0) open_.set();
    }

    /// Throws `UsageError` if `count` is negative or more than is left. Never waits.
    void count_down(std::ptrdiff_t count = 1) {
        if (count < 0 || count > count_)
            detail::misuse("a Latch cannot count down by a negative number, or below zero");
        if (count == count_) open_.set();
        count_ -= count;
    }

    /// What is left to count down. Never waits.
    [[nodiscard]] std::ptrdiff_t count() const noexcept { return count_; }
    /// Whether the count is zero. Never waits.
    [[nodiscard]] bool try_wait() const noexcept { return count_ == 0; }

    /// Waits until the count is zero.
    void wait() { wait_until(Deadline::never()); }

    /// Waits until the count is zero; false if the deadline comes first.
    bool wait_until(Deadline deadline) { return open_.wait_as("Latch", deadline); }

    template <Duration D>
    bool wait_for(D span) {
        return wait_until(Deadline::after(span));
    }

    /// Counts down, then waits for the others. The arrival stands even if that wait is cancelled.
    void arrive_and_wait(std::ptrdiff_t count = 1) {
        ready_now(detail::CaseAccess::waiters(open_), [&] { return count == count_; });
        count_down(count);
        if (count_ != 0) wait();
    }

private:
    std::ptrdiff_t count_;
    Event open_;
};

}  // namespace mayfly
