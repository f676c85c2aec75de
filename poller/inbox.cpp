#include "inbox.hpp"

#include <thread>

#include "scheduler.hpp"
#include "thread.hpp"

namespace mayfly {
namespace detail {

Inbox::Inbox(const Poller& poller) noexcept : poller_(&poller), forks_at_creation_(fork_count()) {}

bool Inbox::inherited() const noexcept { return forks_at_creation_ != fork_count(); }

LoopHandle Inbox::handle() {
    ++handles_;
    // Copies of the handle share one count. If this allocation fails, the deleter still runs.
    return LoopHandle(
        std::shared_ptr<Inbox>(this, [keep = shared_from_this()](Inbox* inbox) { inbox->drop_handle(); }));
}

void Inbox::drop_handle() noexcept {
    if (--handles_ != 0 || inherited()) return;
    std::unique_lock lock(mutex_);
    if (!closed()) ring(lock);
}

bool Inbox::post(Callback callback) {
    if (inherited()) return false;
    auto job = std::make_unique<Job>(std::move(callback));
    std::unique_lock lock(mutex_);
    if (closed()) return false;
    mail_.posts.push_back(*job.release());
    announce(lock);
    return true;
}

void Inbox::send(RemoteWait& wait) noexcept {
    std::unique_lock lock(mutex_);
    if (closed()) return;
    mail_.wakes.push_back(wait);
    announce(lock);
}

void Inbox::announce(std::unique_lock<std::mutex>& lock) noexcept {
    if (has_posts_.load(std::memory_order_relaxed)) return;
    has_posts_ = true;
    ring(lock);
}

void Inbox::ring(std::unique_lock<std::mutex>& lock) noexcept {
    // Outside the lock, or the loop would wake only to block on it. `close` waits for the ringers.
    const Poller* poller = poller_;
    ++ringers_;
    lock.unlock();
    poller->ring();
    --ringers_;
}

Inbox::Mail Inbox::take_all() noexcept {
    const std::lock_guard guard(mutex_);
    has_posts_ = false;
    return std::exchange(mail_, {});
}

void Inbox::deliver_all(Scheduler& scheduler) noexcept {
    // Posts go first, so that what an offloaded call has posted runs before its routine goes on.
    auto [posts, wakes] = take_all();
    while (Job* job = posts.front()) {
        posts.pop_front();
        job->attach(scheduler);
        job->schedule(Deadline::at_once());
        job->disown();
    }
    while (RemoteWait* wait = wakes.front()) {
        wakes.pop_front();
        wait->arrive();
    }
}

void Inbox::close() noexcept {
    {
        const std::lock_guard guard(mutex_);
        poller_ = nullptr;
    }
    while (ringers_ != 0) std::this_thread::yield();
    auto posts = take_all().posts;
    while (Job* job = posts.front()) {
        posts.pop_front();
        job->disown();
    }
}

}  // namespace detail

bool LoopHandle::post_callback(detail::Callback callback) const {
    return inbox_ != nullptr && inbox_->post(std::move(callback));
}

}  // namespace mayfly
