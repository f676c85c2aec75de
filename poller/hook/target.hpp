#pragma once

#include <atomic>

#include <mayfly/detail/control.hpp>

#pragma GCC visibility push(hidden)

namespace mayfly::hook {

/// The descriptor of a call in progress. The kernel keeps a blocked call's file open even if its number is
/// closed or reused. To do the same, a target moves to a duplicate just before that happens. A parked call
/// needs no telling: epoll watches a file for as long as any descriptor names it.
class Target : detail::Pinned {
public:
    explicit Target(int fd) noexcept : fd_(fd) {}
    ~Target() {
        if (routine_ != nullptr) let_go();
    }

    operator int() const noexcept { return fd_.load(std::memory_order_relaxed); }

    /// Call before giving up the thread. A call that is ready at once need not.
    void hold();

    /// Moves every target that is held on `fd`, which is about to be closed. Any thread or signal handler.
    static void rescue(int fd) noexcept;

private:
    class Register;

    void let_go() noexcept;

    std::atomic<int> fd_;
    bool is_duplicate_ = false;
    const detail::Control* routine_ = nullptr;  // null unless it is held
    detail::Links<Target> links_{};
};

}  // namespace mayfly::hook

#pragma GCC visibility pop
