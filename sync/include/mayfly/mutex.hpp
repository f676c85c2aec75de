#pragma once

#include <concepts>
#include <functional>
#include <mutex>
#include <utility>

#include <mayfly/detail/lock.hpp>

namespace mayfly {

/// Keeps other routines out across waits, first come, first served. It works with the standard lock guards.
/// Relocking it, or unlocking it from another routine, throws `UsageError`.
class Mutex {
public:
    constexpr Mutex() noexcept : lock_("Mutex") {}

    /// Waits for the mutex.
    [[gnu::always_inline]] void lock() { lock_.lock_until(Deadline::never()); }
    /// Never waits.
    [[nodiscard]] bool try_lock() { return lock_.try_lock(); }
    /// Waits for the mutex; false if the deadline comes first.
    [[nodiscard]] bool try_lock_until(Deadline deadline) { return lock_.lock_until(deadline); }

    template <Duration D>
    [[nodiscard]] bool try_lock_for(D span) {
        return try_lock_until(Deadline::after(span));
    }

    /// Hands the mutex to the routine that has waited longest. Never waits.
    void unlock() { lock_.unlock(); }

protected:
    explicit constexpr Mutex(const char* what) noexcept : lock_(what) {}

    detail::Lock lock_;
};

/// A `Mutex` that readers can share. Readers and writers queue in one line, so neither starves.
class SharedMutex : public Mutex {
public:
    constexpr SharedMutex() noexcept : Mutex("SharedMutex") {}

    /// Waits until no writer holds the mutex or is ahead in the line.
    void lock_shared() { lock_.lock_shared_until(Deadline::never()); }
    /// Never waits.
    [[nodiscard]] bool try_lock_shared() { return lock_.try_lock_shared(); }
    /// Waits like `lock_shared`; false if the deadline comes first.
    [[nodiscard]] bool try_lock_shared_until(Deadline deadline) { return lock_.lock_shared_until(deadline); }

    template <Duration D>
    [[nodiscard]] bool try_lock_shared_for(D span) {
        return try_lock_shared_until(Deadline::after(span));
    }

    /// Never waits.
    void unlock_shared() { lock_.unlock_shared(); }
};

/// The state of one `call_once`.
class OnceFlag : Mutex {
public:
    constexpr OnceFlag() noexcept : Mutex("call_once") {}

private:
    template <class F, class... Args>
        requires std::invocable<F, Args...>
    friend void call_once(OnceFlag& flag, F&& callable, Args&&... args);

    WaitQueue<> alive_;  // only for `ready_now`
    bool done_ = false;
};

/// Calls `callable` unless a call with this flag has returned. Waits while another is in progress; if that
/// one throws or is cancelled, the next caller tries. A call from inside `callable` throws `UsageError`.
template <class F, class... Args>
    requires std::invocable<F, Args...>
void call_once(OnceFlag& flag, F&& callable, Args&&... args) {
    if (ready_now(flag.alive_, [&] { return flag.done_; })) return;
    if (flag.lock_.caller_is_writer())
        detail::misuse("call_once was called again from inside its own callable, and would wait for itself");
    const std::lock_guard<Mutex> guard(flag);
    if (flag.done_) return;
    std::invoke(std::forward<F>(callable), std::forward<Args>(args)...);
    flag.done_ = true;
}

}  // namespace mayfly
