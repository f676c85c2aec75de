#pragma once

#include <semaphore.h>

#include <atomic>
#include <concepts>
#include <cstdint>
#include <memory>

#include <mayfly/detail/fork_stamp.hpp>
#include <mayfly/wait.hpp>

namespace mayfly::detail {

class Inbox;

/// One wait that another thread ends. A thread with an environment parks a routine; one without blocks.
///
/// The primitive decides under a lock of its own who came first. A waker that did must call `wake`; a waiter
/// that came second stays until it has, so the waker needs no lock for that and nothing handed over is lost.
class RemoteWait : Pinned {
public:
    enum class Cause : std::uint8_t { offload, other_thread };

    /// `what` completes "waiting on ..." in reports. It keeps the loop alive while it lives.
    RemoteWait(const char* what, Cause cause);
    ~RemoteWait();

    /// Waits for `wake` (true). At the deadline (false) or a cancel, `withdraw` says whether it can still
    /// leave.
    template <std::predicate Withdraw>
    bool wait(Deadline deadline, Withdraw withdraw) {
        try {
            if (park(deadline)) return true;
        } catch (...) {
            if (withdraw()) throw;
            return park_shielded();
        }
        return !withdraw() && park_shielded();
    }

    /// Any thread, once. The object may be gone as soon as this begins.
    void wake() noexcept;

    /// Whether the waiter will never run again: its thread has ended, or belongs to a parent process.
    [[nodiscard]] bool orphaned() const noexcept;

private:
    friend Inbox;

    bool park(Deadline deadline);
    bool park_shielded();
    bool block(Deadline deadline) noexcept;
    /// On the waiter's thread.
    void arrive() noexcept;

    const char* what_;
    Cause cause_;
    ForkStamp origin_;
    std::shared_ptr<Inbox> inbox_;  // null for a plain thread
    std::atomic<bool> woken_{false};
    WaitQueue<> parked_;
    Links<RemoteWait> links_{};
    sem_t semaphore_{};
};

}  // namespace mayfly::detail
