#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <mayfly/this_routine.hpp>
#include <mayfly/wait.hpp>

namespace mayfly::detail {

/// The queueing of `Mutex` and `SharedMutex`: first come, first served, by direct hand-over.
class Lock : Holders {
public:
    explicit constexpr Lock(const char* what) noexcept : what_(what) {}
    ~Lock();

    [[gnu::always_inline]] bool lock_until(Deadline deadline) {
        if (!ready_now(queue_, [this] { return is_free(); })) return wait_for_turn(false, deadline);
        writer_ = this_routine::id();
        return true;
    }

    bool try_lock();
    [[nodiscard]] bool caller_is_writer() const noexcept { return writer_ == this_routine::id(); }

    void unlock() {
        if (!caller_is_writer()) misuse("cannot unlock a mutex that this routine does not hold");
        if (tickets_.empty()) [[likely]] {
            writer_ = nobody;
        } else {
            hand_over();
        }
        if (just_served == this_routine::id()) just_served = nobody;
    }

    bool lock_shared_until(Deadline deadline);
    bool try_lock_shared();
    void unlock_shared();

private:
    static constexpr RoutineId nobody = UINT64_MAX;

    /// Lasts for a whole blocked call, and so tells a woken routine whether the lock still exists.
    struct Ticket {
        Lock* lock;
        RoutineId routine;
        bool shared;
        bool holding;
        bool passed_over;
        Links<Ticket> links;
    };
    class Readers;

    [[nodiscard]] bool is_free() const noexcept { return writer_ == nobody && (reading_ | woken_) == 0; }
    [[nodiscard]] bool is_free_to_read() const noexcept {
        return writer_ == nobody && !writer_woken_ && queue_.empty() && passed_over_.empty();
    }
    [[nodiscard]] bool may_go_ahead() const noexcept;
    [[nodiscard]] std::vector<RoutineId> holders() const override;
    bool wait_for_turn(bool shared, Deadline deadline);
    bool claim(Ticket& ticket) noexcept;
    void leave(Ticket& ticket) noexcept;
    void refuse_relock() const;
    void hand_over();
    void serve();
    Readers& readers();

    /// The routine that was last woken with a lock, until it unlocks one.
    [[gnu::tls_model("initial-exec")]] static constinit thread_local RoutineId just_served;

    RoutineId writer_ = nobody;
    std::size_t reading_ = 0;
    std::size_t woken_ = 0;        // routines that the lock is kept for, and that have yet to run
    std::size_t woken_again_ = 0;  // those of them that were passed over before
    bool writer_woken_ = false;
    WaitQueue<Ticket*> queue_;
    WaitQueue<Ticket*> passed_over_;  // served before the queue
    List<Ticket, &Ticket::links> tickets_;
    Readers* readers_ = nullptr;
    const char* what_;
};

}  // namespace mayfly::detail
