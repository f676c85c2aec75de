#pragma once

#include <concepts>
#include <cstdint>
#include <utility>
#include <vector>

#include <mayfly/clock.hpp>
#include <mayfly/detail/control.hpp>
#include <mayfly/errors.hpp>
#include <mayfly/wait_queue.hpp>

namespace mayfly {
namespace detail {
void describe_layout_for_debugger() noexcept;
}

/// Lets a primitive name the routines that its waiters are held up by, for dumps and `Deadlock`.
class Holders {
public:
    /// Must not wait.
    [[nodiscard]] virtual std::vector<RoutineId> holders() const = 0;

protected:
    ~Holders() = default;
};

/// One wait of the running routine: make it, add a `Clause` for each way it can end, and park, once.
/// The first of its clauses, its deadline or a cancel decides the outcome and disarms the rest there and
/// then.
class Wait : detail::Pinned {
public:
    /// `what` completes "waiting on ..." in reports. It and `holders` must last until the wait ends.
    explicit Wait(const char* what, const Holders* holders = nullptr)
        : routine_(&detail::running()), what_(what), holders_(holders) {}

    /// Waits until a clause fires (true) or the deadline passes (false). Returns at once if a clause fired
    /// already. Throws `Cancelled`, `BrokenWait` or, on the thread's own stack, `Deadlock`.
    [[gnu::always_inline]] bool park(Deadline deadline = Deadline::never()) {
        // Inline, so that for a wait made on the spot the compiler knows the answers.
        if (outcome_ != Outcome::pending || routine_ != detail::here.running) [[unlikely]] {
            block_carefully(deadline);
        } else {
            parked_ = true;
            if (clauses_ != nullptr && clauses_->sibling_ == nullptr) clauses_->parked_alone_ = routine_;
            if (deadline == Deadline::never()) {
                block();
            } else {
                block_until(deadline);
            }
        }
        if (outcome_ == Outcome::fired) [[likely]] {
            return true;
        }
        if (outcome_ != Outcome::timed_out) throw_outcome();
        return false;
    }

    /// These give what the wait was made with. Neither waits.
    [[nodiscard]] const char* what() const noexcept { return what_; }
    [[nodiscard]] const Holders* holders() const noexcept { return holders_; }

private:
    friend detail::ClauseLink;
    friend detail::ClauseList;
    friend detail::Scheduler;
    friend detail::Control;
    friend void detail::describe_layout_for_debugger() noexcept;

    enum class Outcome : std::uint8_t { pending, fired, timed_out, cancelled, broken, stalled, withdrawn };

    void block();
    void block_until(Deadline deadline);
    void block_carefully(Deadline deadline);
    void mark_waiting(detail::Control& self) noexcept;
    [[gnu::cold]] void withdraw() noexcept;
    [[noreturn, gnu::cold]] void throw_outcome();

    void disarm(Outcome outcome) noexcept {
        outcome_ = outcome;
        for (auto* clause = clauses_; clause != nullptr; clause = clause->sibling_) {
            clause->list_->clauses_.erase(*clause);
            --clause->list_->size_;
        }
    }

    detail::Control* routine_;
    detail::ClauseLink* clauses_ = nullptr;  // after a clause has fired, that clause
    const char* what_;
    const Holders* holders_;
    Outcome outcome_ = Outcome::pending;
    bool parked_ = false;
    bool stall_is_end_ = false;
};

template <std::movable Record>
inline bool WaitQueue<Record>::wait(const char* what, Deadline deadline, Record record,
                                    const Holders* holders) {
    Wait wait(what, holders);
    Clause<Record> clause(wait, *this, std::move(record));
    return wait.park(deadline);
}

namespace detail {

/// The queues that a call will look at again after it has yielded.
struct QueuesInUse {
    bool (*includes)(const void* context, const void* queue);
    const void* context;
};

/// Ends a run of slices: serves the loop, and yields if the routine has had its share.
void share_thread(QueuesInUse queues);

inline bool is_same(const void* used, const void* queue) noexcept { return used == queue; }

/// `before_sharing` lets go of whatever `ready` took and must not be held across a yield.
template <std::predicate Ready, std::invocable... Prepare>
[[gnu::always_inline]] inline bool begin_call(QueuesInUse queues, Ready& ready, Prepare... before_sharing) {
    running().check_cancelled();
    if (!ready()) return false;
    if (--here.slices_left > 0) [[likely]] {
        return true;
    }
    (before_sharing(), ...);
    // Even without a yield, serving the loop may have timed out the very waiter that made the call ready.
    share_thread(queues);
    return ready();
}

}  // namespace detail

/// How every call that can wait begins. Throws `Cancelled` if the routine is cancelled; then says whether
/// `ready()` holds. If so the call counts as a slice, and may yield and ask again, so that a routine that
/// never has to park cannot starve the loop. On true, act; on false, park in `queue`: nothing runs in
/// between. If `queue` is destroyed during the yield, it throws `BrokenWait`, as a parked call would.
template <class Record, std::predicate Ready>
[[gnu::always_inline]] inline bool ready_now(const WaitQueue<Record>& queue,
                                             Ready&& ready) {  // NOLINT(*-std-forward)
    return detail::begin_call({detail::is_same, &queue}, ready);
}

/// The same for a call that depends on nothing that could be destroyed meanwhile. It too may wait for its
/// turn.
template <std::predicate Ready>
[[gnu::always_inline]] inline bool ready_now(Ready&& ready) {  // NOLINT(*-std-forward): called twice
    return detail::begin_call({detail::is_same, nullptr}, ready);
}

/// `ready_now` for a call that is always ready. Lets a long computation be cancelled and share the thread. It
/// may wait for its turn.
inline void checkpoint() {
    ready_now([] { return true; });
}

namespace detail {

// NOLINTNEXTLINE(*-member-init): the list sets the links
inline ClauseLink::ClauseLink(Wait& wait, ClauseList& list) noexcept : wait_(&wait) {
    if (wait.outcome_ != Wait::Outcome::pending) return;
    list_ = &list;
    parked_alone_ = nullptr;
    sibling_ = std::exchange(wait.clauses_, this);
    if (wait.parked_ && sibling_ != nullptr) sibling_->parked_alone_ = nullptr;
    list.clauses_.push_back(*this);
    ++list.size_;
}

inline ClauseLink::~ClauseLink() {
    if (wait_->outcome_ == Wait::Outcome::pending) [[unlikely]] {
        wait_->withdraw();
    }
}

inline Control& ClauseLink::routine() const noexcept { return *wait_->routine_; }

inline bool ClauseLink::fired() const noexcept {
    return wait_->outcome_ == Wait::Outcome::fired && wait_->clauses_ == this;
}

inline ClauseLink* ClauseList::first() {
    ClauseLink* clause = clauses_.front();
    if (clause != nullptr && clause->routine().scheduler != here.scheduler) [[unlikely]] {
        return first_of_this_thread();
    }
    return clause;
}

}  // namespace detail
}  // namespace mayfly
