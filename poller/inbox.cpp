#include "inbox.hpp"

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
    const std::lock_guard guard(mutex_);
    if (poller_ != nullptr) poller_->ring();
}

bool Inbox::post(Callback callback) {
    if (inherited()) return false;
    auto job = std::make_unique<Job>(std::move(callback));
    const std::lock_guard guard(mutex_);
    if (poller_ == nullptr) return false;
    const bool first = posts_.empty();
    posts_.push_back(*job.release());
    if (first) {
        has_posts_ = true;
        poller_->ring();
    }
    return true;
}

Inbox::Posts Inbox::take_all() noexcept {
    const std::lock_guard guard(mutex_);
    has_posts_ = false;
    return std::exchange(posts_, {});
}

void Inbox::deliver_all(Scheduler& scheduler) noexcept {
    Posts posts = take_all();
    while (Job* job = posts.front()) {
        posts.pop_front();
        job->attach(scheduler);
        job->schedule(Deadline::at_once());
        job->disown();
    }
}

void Inbox::close() noexcept {
    {
        const std::lock_guard guard(mutex_);
        poller_ = nullptr;
    }
    Posts posts = take_all();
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
