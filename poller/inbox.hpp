#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include <mayfly/loop_handle.hpp>
#include <mayfly/poller.hpp>

#include "job.hpp"

namespace mayfly::detail {

/// Where other threads leave callbacks for a loop. It outlives the loop for as long as a handle does.
class Inbox : public std::enable_shared_from_this<Inbox> {
public:
    explicit Inbox(const Poller& poller) noexcept;

    LoopHandle handle();
    /// Any thread. False once closed.
    bool post(Callback callback);

    /// Whether a post is waiting, or could still come.
    [[nodiscard]] bool expects_posts() const noexcept { return handles_ != 0 || has_posts_; }

    /// Makes the waiting posts due.
    void deliver(Scheduler& scheduler) noexcept {
        if (has_posts_.load(std::memory_order_acquire)) deliver_all(scheduler);
    }

    /// Refuses further posts, and destroys those that wait.
    void close() noexcept;

private:
    using Posts = List<Job, &Job::siblings>;

    void deliver_all(Scheduler& scheduler) noexcept;
    Posts take_all() noexcept;
    void drop_handle() noexcept;
    [[nodiscard]] bool inherited() const noexcept;

    std::mutex mutex_;
    const Poller* poller_;  // null once closed
    Posts posts_;
    std::atomic<bool> has_posts_{false};
    std::atomic<std::size_t> handles_{0};
    unsigned forks_at_creation_;
};

}  // namespace mayfly::detail
