#include "inbox.hpp"

#include <thread>

#include "scheduler.hpp"

namespace mayfly {
namespace detail {

LoopHandle Inbox::handle() {
    ++handles_;
    // Copies of the handle share one count. If this allocation fails, the deleter still runs.
    return LoopHandle(
        std::shared_ptr<Inbox>(this, [keep = shared_from_this()](Inbox* inbox) { inbox->drop_handle(); }));
}

void Inbox::drop_handle() noexcept {
    if (--handles_ == 0 && !inherited()) ring();
}

bool Inbox::post(Callback& callback) {
    if (inherited()) return false;
    std::unique_lock lock(mutex_);
    if (closed()) return false;
    mail_.posts.push_back(spares_.make(callback, spent_));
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
    // Or the loop would wake only to block on the lock.
    lock.unlock();
    ring();
}

void Inbox::alert() noexcept {
    has_posts_ = true;
    ring();
}

void Inbox::ring() noexcept {
    if (!wants_bell_) return;
    ++ringers_;
    if (const Poller* poller = poller_) poller->ring();
    --ringers_;
}

bool Inbox::expects_posts() const noexcept {
    for (const Source& source : sources_) {
        if (source.awaited()) return true;
    }
    // A post is made before its handle is dropped, so they are read the other way round.
    return offloads_ != 0 || other_waits_ != 0 || handles_ != 0 || has_posts_;
}

Inbox::Mail Inbox::take_all() noexcept {
    const std::lock_guard guard(mutex_);
    has_posts_ = false;
    if (spares_.size() < spent_.size()) spares_.swap(spent_);
    return std::exchange(mail_, {});
}

void Inbox::deliver_all(Scheduler& scheduler) noexcept {
    // Posts go first, so that what an offloaded call has posted runs before its routine goes on.
    auto [posts, wakes] = take_all();
    while (Job* job = posts.front()) {
        posts.pop_front();
        job->run_once(scheduler);
    }
    while (RemoteWait* wait = wakes.front()) {
        wakes.pop_front();
        wait->arrive();
    }
    for (Source& source : sources_) source.collect();
}

void Inbox::close() noexcept {
    {
        const std::lock_guard guard(mutex_);
        poller_ = nullptr;
    }
    // The poller is about to go.
    while (ringers_ != 0) std::this_thread::yield();
    auto posts = take_all().posts;
    while (Job* job = posts.front()) {
        posts.pop_front();
        job->disown();
    }
}

}  // namespace detail

bool LoopHandle::post_callback(detail::Callback callback) const {
    return inbox_ != nullptr && inbox_->post(callback);
}

}  // namespace mayfly
