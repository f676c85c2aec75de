#pragma once

#include <cstddef>
#include <cstdint>

#include <mayfly/detail/case_access.hpp>
#include <mayfly/wait.hpp>

namespace mayfly {

/// A count of permits. A released permit goes straight to the routine that has waited longest.
class Semaphore {
public:
    explicit constexpr Semaphore(std::ptrdiff_t permits = 0) : permits_(permits) {
        if (permits < 0) detail::misuse("a Semaphore's count cannot be negative");
    }

    /// Waits for a permit.
    [[gnu::always_inline]] void acquire() { static_cast<void>(try_acquire_until(Deadline::never())); }

    /// Takes a permit if there is one. Never waits.
    [[nodiscard]] bool try_acquire() noexcept {
        if (permits_ == 0) return false;
        --permits_;
        return true;
    }

    /// Waits for a permit; false if the deadline comes first.
    [[nodiscard, gnu::always_inline]] bool try_acquire_until(Deadline deadline) {
        return ready_now(waiters_, [this] { return permits_ > 0; }) ? try_acquire()
                                                                    : waiters_.wait("Semaphore", deadline);
    }

    template <Duration D>
    [[nodiscard]] bool try_acquire_for(D span) {
        return try_acquire_until(Deadline::after(span));
    }

    /// Never waits.
    void release(std::ptrdiff_t count = 1) {
        if (count < 0 || count > PTRDIFF_MAX - permits_) {
            detail::misuse("a Semaphore cannot release a negative count, or more than it can count");
        }
        while (count > 0 && waiters_.wake_one()) --count;
        permits_ += count;
    }

    /// The number of free permits. Never waits.
    [[nodiscard]] std::ptrdiff_t available() const noexcept { return permits_; }

private:
    friend detail::CaseAccess;

    WaitQueue<> waiters_;
    std::ptrdiff_t permits_;
};

}  // namespace mayfly
