#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include <mayfly/detail/remote_wait.hpp>
#include <mayfly/loop_handle.hpp>
#include <mayfly/poller.hpp>

#include "job.hpp"

namespace mayfly::detail {

/// Where other threads leave callbacks and wake-ups for a loop. It outlives the loop while they need it.
class Inbox : public std::enable_shared_from_this<Inbox> {
public:
    /// News that a signal handler leaves outside the inbox, because it cannot take the lock.
    class Source : Pinned {
    public:
        virtual ~Source() = default;
        /// Whether a routine waits for it, which keeps the loop alive.
        [[nodiscard]] virtual bool awaited() const noexcept = 0;
        /// Wakes whoever the news is for.
        virtual void collect() noexcept = 0;

        Links<Source> links{};
    };

    explicit Inbox(const Poller& poller) noexcept : poller_(&poller) {}

    LoopHandle handle();
    /// Any thread. Takes the callback, or returns false once closed.
    bool post(Callback& callback);
    /// Any thread. Does nothing once closed.
    void send(RemoteWait& wait) noexcept;
    /// Any thread or signal handler. Has the sources collected.
    void alert() noexcept;
    void add(Source& source) noexcept { sources_.push_back(source); }
    void remove(Source& source) noexcept { sources_.erase(source); }

    [[nodiscard]] bool inherited() const noexcept { return origin_.inherited(); }
    [[nodiscard]] bool closed() const noexcept { return poller_ == nullptr; }

    /// Whether a post or a wake-up is waiting, or could still come.
    [[nodiscard]] bool expects_posts() const noexcept;
    /// Offloaded calls that a routine waits for. Unlike a handle, each is sure to bring something.
    [[nodiscard]] std::size_t offloads() const noexcept { return offloads_; }
    /// The count of live waits with this cause. Only on the loop's thread.
    std::size_t& waits(RemoteWait::Cause cause) noexcept {
        return cause == RemoteWait::Cause::offload ? offloads_ : other_waits_;
    }

    /// A loop that is running finds its mail unasked, so senders are spared a system call. It wants the bell
    /// from before its last look at the inbox until it has woken.
    void want_bell() noexcept { wants_bell_ = true; }
    void spare_bell() noexcept { wants_bell_.store(false, std::memory_order_relaxed); }

    /// Makes the waiting posts and woken routines due.
    void deliver(Scheduler& scheduler) noexcept {
        if (has_posts_) deliver_all(scheduler);
    }

    /// Refuses further posts, and destroys those that wait.
    void close() noexcept;

private:
    struct Mail {
        List<Job, &Job::siblings> posts;
        List<RemoteWait, &RemoteWait::links_> wakes;
    };

    /// May unlock.
    void announce(std::unique_lock<std::mutex>& lock) noexcept;
    void ring() noexcept;
    void deliver_all(Scheduler& scheduler) noexcept;
    Mail take_all() noexcept;
    void drop_handle() noexcept;

    std::mutex mutex_;
    std::atomic<const Poller*> poller_;  // null once closed
    Mail mail_;
    Job::Spares spares_;
    Job::Spares spent_;  // the loop's own, so it needs no lock
    std::atomic<unsigned> ringers_{0};
    std::atomic<bool> has_posts_{false};
    std::atomic<bool> wants_bell_{false};
    std::atomic<std::size_t> handles_{0};
    List<Source, &Source::links> sources_;
    std::size_t offloads_ = 0;
    std::size_t other_waits_ = 0;
    ForkStamp origin_;
};

}  // namespace mayfly::detail
