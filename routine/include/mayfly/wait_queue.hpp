#pragma once

#include <concepts>
#include <cstddef>
#include <utility>

#include <mayfly/clock.hpp>
#include <mayfly/detail/list.hpp>
#include <mayfly/detail/pinned.hpp>
#include <mayfly/detail/thread_state.hpp>

namespace mayfly {

class Holders;
class Wait;

namespace detail {

class ClauseList;
class Control;
class Scheduler;

/// The part of a `Clause` that does not depend on its record.
class ClauseLink : Pinned {
public:
    /// Whether this clause is the one that ended the wait. Never waits.
    [[nodiscard]] bool fired() const noexcept;

protected:
    ClauseLink(Wait& wait, ClauseList& list) noexcept;
    ~ClauseLink();

private:
    friend Wait;
    friend ClauseList;
    friend class Scheduler;

    [[nodiscard]] Control& routine() const noexcept;
    /// Ends the wait if that needs no call, and returns its routine for the caller to queue; else null.
    [[nodiscard]] Control* fire_plainly(const Scheduler& scheduler) const noexcept;

    Links<ClauseLink> links_;
    Control* parked_alone_;  // the routine, once it is parked with no other clause
    Wait* wait_;
    ClauseList* list_;
    ClauseLink* sibling_;
};

/// The part of a `WaitQueue` that does not depend on its record.
class ClauseList : Pinned {
public:
    ClauseList() = default;
    /// Ends the waits that are still parked here with `BrokenWait`.
    ~ClauseList() {
        if (!empty() || here.yielding_calls != 0) break_all();
    }

    /// Neither of these waits.
    [[nodiscard]] bool empty() const noexcept { return clauses_.empty(); }
    [[nodiscard]] std::size_t size() const noexcept { return size_; }

    /// Wakes the routine that has waited longest. False if there is none. Never waits.
    bool wake_one() { return !empty() && wake_first(); }

    /// Wakes every routine that waits now, in order. Never waits.
    void wake_all() {
        if (!empty()) wake_each();
    }

protected:
    ClauseLink* first();

private:
    friend ClauseLink;
    friend Wait;
    friend class Scheduler;

    bool wake_first();
    bool wake_plainly(Scheduler& scheduler) noexcept;
    bool wake_any_wait();
    void wake_each();
    [[gnu::cold]] ClauseLink* first_of_this_thread();
    void break_all() noexcept;

    List<ClauseLink, &ClauseLink::links_> clauses_;
    std::size_t size_ = 0;
};

}  // namespace detail

/// The record of a clause that carries nothing.
struct NoRecord {};

template <std::movable Record>
class Clause;

/// Parked waits, first in, first out; use it through <mayfly/wait.hpp>. A wait that has ended is in no queue,
/// so a wake-up is never wasted. Waking a routine of another thread throws `UsageError`.
template <std::movable Record = NoRecord>
class WaitQueue : public detail::ClauseList {
public:
    /// The record of the clause that `wake_one` would fire, or null. Never waits.
    [[nodiscard]] Record* front() {
        detail::ClauseLink* clause = first();
        return clause != nullptr ? &static_cast<Clause<Record>*>(clause)->record : nullptr;
    }

    /// Waits with this queue as the only clause; see `Wait`.
    [[gnu::always_inline]] inline bool wait(const char* what, Deadline deadline = Deadline::never(),
                                            Record record = {}, const Holders* holders = nullptr);
};

/// A wait's place in a queue. Its record is how waker and waiter exchange a value, so that a woken routine
/// need not touch the primitive again. Destroying a clause before its wait has ended withdraws the whole
/// wait.
template <std::movable Record = NoRecord>
class Clause : public detail::ClauseLink {
public:
    Clause(Wait& wait, WaitQueue<Record>& queue, Record record = {}) noexcept
        : ClauseLink(wait, queue), record(std::move(record)) {}

    [[no_unique_address]] Record record;
};

}  // namespace mayfly
