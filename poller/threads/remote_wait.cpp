#include <mayfly/detail/remote_wait.hpp>

#include <cerrno>

#include <mayfly/cancel.hpp>

#include "kept_errno.hpp"
#include "loop.hpp"
#include "timespec.hpp"

namespace mayfly::detail {

RemoteWait::RemoteWait(const char* what, Cause cause) : what_(what), cause_(cause) {
    if (here.running == nullptr) {
        sem_init(&semaphore_, 0, 0);
        return;
    }
    inbox_ = Loop::current().inbox();
    ++inbox_->waits(cause_);
}

RemoteWait::~RemoteWait() {
    if (inbox_ == nullptr) {
        sem_destroy(&semaphore_);
    } else {
        --inbox_->waits(cause_);
    }
}

bool RemoteWait::orphaned() const noexcept {
    return origin_.inherited() || (inbox_ != nullptr && inbox_->closed());
}

void RemoteWait::wake() noexcept {
    if (inbox_ == nullptr) {
        woken_.store(true, std::memory_order_release);
        sem_post(&semaphore_);
    } else if (here.scheduler != nullptr && Loop::current().inbox() == inbox_) {
        arrive();
    } else {
        // A copy, because the waiter may return, and its thread end, before the bell has been rung.
        std::shared_ptr(inbox_)->send(*this);
    }
}

void RemoteWait::arrive() noexcept {
    woken_.store(true, std::memory_order_relaxed);
    parked_.wake_one();
}

bool RemoteWait::park(Deadline deadline) {
    if (inbox_ == nullptr) return block(deadline);
    return woken_.load(std::memory_order_relaxed) || parked_.wait(what_, deadline);
}

bool RemoteWait::park_shielded() {
    if (inbox_ == nullptr) return block(Deadline::never());
    const Shield shield;
    return park(Deadline::never());
}

bool RemoteWait::block(Deadline deadline) noexcept {
    const timespec until = to_timespec(std::max(deadline.time().time_since_epoch(), Clock::duration::zero()));
    const KeptErrno kept_errno;
    int result = 0;
    do {
        result = deadline == Deadline::never() ? sem_wait(&semaphore_)
                                               : sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &until);
    } while (result != 0 && errno == EINTR);
    // The flag repeats what the semaphore says, for ThreadSanitizer, which does not know sem_clockwait.
    return result == 0 && woken_.load(std::memory_order_acquire);
}

}  // namespace mayfly::detail
