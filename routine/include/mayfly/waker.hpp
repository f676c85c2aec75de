#pragma once

#include <cstddef>
#include <cstdint>
#include <thread>

#include <mayfly/wait.hpp>

namespace mayfly {

/// Names one clause of one wait. A plain value: it may be copied, stored and kept for ever.
class Waker {
public:
    /// Names nothing.
    Waker() = default;

    /// Whether the wait is still open to this waker, so that what its routine lent out is still there. Throws
    /// `UsageError` on another thread. Never waits.
    [[nodiscard]] bool pending() const;

    /// Fires the clause. If the wait has ended, does nothing and returns false. Never waits.
    bool wake() const;  // NOLINT(*-use-nodiscard): most callers need not know

private:
    friend class WakerClause;

    [[nodiscard]] WaitQueue<>* queue() const;

    std::uint64_t serial_ = 0;
    std::size_t slot_ = 0;
    std::thread::id thread_;
};

/// A clause that is fired through a `Waker`, for code such as a callback that may outlive the wait.
class WakerClause : detail::Pinned {
public:
    explicit WakerClause(Wait& wait);
    ~WakerClause();

    /// What fires this clause. Never waits.
    [[nodiscard]] Waker waker() const noexcept { return waker_; }
    /// Whether this clause is the one that ended the wait. Never waits.
    [[nodiscard]] bool fired() const noexcept { return clause_.fired(); }

private:
    WaitQueue<> queue_;
    Clause<> clause_;
    Waker waker_;
};

}  // namespace mayfly
