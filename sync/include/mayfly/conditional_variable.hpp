#pragma once

#include <concepts>
#include <condition_variable>
#include <cstddef>

#include <mayfly/cancel.hpp>
#include <mayfly/detail/case_access.hpp>
#include <mayfly/wait.hpp>

namespace mayfly {

/// A lock that a wait can release and take back, such as a `Mutex` or a `std::unique_lock`.
template <class T>
concept Lockable = requires(T& lock) {
    lock.lock();
    lock.unlock();
};

/// Parks routines until they are notified, first in, first out. It needs no mutex, since nothing else runs
/// between a test and the wait, and it has no spurious wake-ups. It may be a global.
class Conditional_variable {  // NOLINT(*-identifier-naming)
public:
    /// Wakes the routine that has waited longest, if there is one. Never waits.
    void notify_one() { waiters_.wake_one(); }
    /// Wakes every routine that waits now. Never waits.
    void notify_all() { waiters_.wake_all(); }
    /// The number of routines that a notify could wake. Never waits.
    [[nodiscard]] std::size_t waiters() const noexcept { return waiters_.size(); }

    /// Waits for a notify.
    [[gnu::always_inline]] void wait() { wait_until(Deadline::never()); }

    /// Waits for a notify or the deadline. Whichever comes first decides; a notify is never spent on a
    /// timeout.
    [[gnu::always_inline]] std::cv_status wait_until(Deadline deadline) {
        return status(waiters_.wait(what, deadline));
    }

    template <Duration D>
    [[gnu::always_inline]] std::cv_status wait_for(D span) {
        return wait_until(Deadline::after(span));
    }

    /// Waits until `predicate()` holds.
    template <std::predicate Predicate>
    [[gnu::always_inline]] void wait(Predicate predicate) {
        wait_until(Deadline::never(), std::move(predicate));
    }

    /// Waits until `predicate()` holds or the deadline passes, and returns the predicate's last value.
    template <std::predicate Predicate>
    [[gnu::always_inline]] bool wait_until(Deadline deadline, Predicate predicate) {
        NoLock none;
        return wait_until(none, deadline, std::move(predicate));
    }

    template <Duration D, std::predicate Predicate>
    [[gnu::always_inline]] bool wait_for(D span, Predicate predicate) {
        return wait_until(Deadline::after(span), std::move(predicate));
    }

    /// The same waits with a lock, which is released meanwhile and held again even when they throw.
    template <Lockable Lock>
    void wait(Lock& lock) {
        wait_until(lock, Deadline::never());
    }

    template <Lockable Lock>
    std::cv_status wait_until(Lock& lock, Deadline deadline) {
        detail::running().check_cancelled();
        Wait wait(what);
        const Clause<> notified(wait, waiters_);
        lock.unlock();
        bool fired = false;
        try {
            fired = wait.park(deadline);
        } catch (...) {
            relock(lock);
            throw;
        }
        relock(lock);
        return status(fired);
    }

    template <Lockable Lock, Duration D>
    std::cv_status wait_for(Lock& lock, D span) {
        return wait_until(lock, Deadline::after(span));
    }

    template <Lockable Lock, std::predicate Predicate>
    void wait(Lock& lock, Predicate predicate) {
        wait_until(lock, Deadline::never(), std::move(predicate));
    }

    template <Lockable Lock, std::predicate Predicate>
    [[gnu::always_inline]] bool wait_until(Lock& lock, Deadline deadline, Predicate predicate) {
        if (ready_now(waiters_, predicate)) return true;
        while (wait_until(lock, deadline) == std::cv_status::no_timeout) {
            if (predicate()) return true;
        }
        return static_cast<bool>(predicate());
    }

    template <Lockable Lock, Duration D, std::predicate Predicate>
    bool wait_for(Lock& lock, D span, Predicate predicate) {
        return wait_until(lock, Deadline::after(span), std::move(predicate));
    }

private:
    friend detail::CaseAccess;

    struct NoLock {
        void lock() {}
        void unlock() {}
    };

    static constexpr const char* what = "Conditional_variable";

    [[gnu::always_inline]] std::cv_status wait_until(NoLock& /*none*/, Deadline deadline) {
        return wait_until(deadline);
    }

    static std::cv_status status(bool notified) noexcept {
        return notified ? std::cv_status::no_timeout : std::cv_status::timeout;
    }

    template <Lockable Lock>
    static void relock(Lock& lock) {
        const Shield shield;
        lock.lock();
    }

    WaitQueue<> waiters_;
};

}  // namespace mayfly
