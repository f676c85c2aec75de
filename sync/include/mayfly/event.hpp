#pragma once

#include <mayfly/detail/case_access.hpp>
#include <mayfly/wait.hpp>

namespace mayfly {

/// A flag that routines can wait for. Unlike a notify, it stays set until `reset()`.
class Event {
public:
    /// Wakes every waiter; a `reset()` before they run does not take that back. Never waits.
    void set() {
        waiters_.wake_all();
        set_ = true;
    }
    /// Neither of these waits.
    void reset() noexcept { set_ = false; }
    [[nodiscard]] bool is_set() const noexcept { return set_; }

    /// Waits until the event is set.
    void wait() { wait_until(Deadline::never()); }

    /// Waits until the event is set; false if the deadline comes first.
    bool wait_until(Deadline deadline) { return wait_as("Event", deadline); }

    template <Duration D>
    bool wait_for(D span) {
        return wait_until(Deadline::after(span));
    }

    /// `wait_until` for a primitive that is built on an event and wants its own name in reports.
    bool wait_as(const char* what, Deadline deadline) {
        return ready_now(waiters_, [this] { return set_; }) || waiters_.wait(what, deadline);
    }

private:
    friend detail::CaseAccess;

    WaitQueue<> waiters_;
    bool set_ = false;
};

}  // namespace mayfly
