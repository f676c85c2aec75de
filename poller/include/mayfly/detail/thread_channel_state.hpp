#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <mayfly/channel.hpp>
#include <mayfly/detail/remote_wait.hpp>

namespace mayfly::detail {

/// What the copies of a `ThreadChannel` share. Values move under its lock, straight to or from a waiter if
/// there is one, and the waiter is woken once the lock is free.
template <class T>
class ThreadChannelState : public std::enable_shared_from_this<ThreadChannelState<T>>, Pinned {
public:
    explicit ThreadChannelState(std::size_t capacity)
        : capacity_(capacity), buffer_(capacity == 0 ? 0 : std::max(capacity, capacity + 1)) {}

    /// Without a deadline it neither waits nor looks at cancellation.
    ChannelStatus send(T& value, std::optional<Deadline> deadline) {
        Share keep;
        Wakeup wakeup;
        Lock lock(mutex_, std::defer_lock);
        const auto ready = [this] {
            return first(receivers_) != nullptr || buffer_.size() < capacity_ || closed_;
        };
        if (!lock_and_ask(lock, keep, deadline.has_value(), ready)) {
            if (!deadline) return ChannelStatus::not_ready;
            return wait(lock, senders_, "ThreadChannel::send", *deadline, std::addressof(value), nullptr);
        }
        if (closed_) return ChannelStatus::closed;
        if (Waiter* receiver = receivers_.front()) {
            receiver->slot->emplace(std::move(value));
            wakeup = release_first(receivers_, ChannelStatus::ok);
        } else {
            buffer_.push(std::move(value));
        }
        return ChannelStatus::ok;
    }

    ChannelStatus receive_into(std::optional<T>& value, std::optional<Deadline> deadline) {
        Share keep;
        Wakeup wakeup;
        Lock lock(mutex_, std::defer_lock);
        const auto ready = [this] { return first(senders_) != nullptr || buffer_.size() != 0 || closed_; };
        if (!lock_and_ask(lock, keep, deadline.has_value(), ready)) {
            if (!deadline) return ChannelStatus::not_ready;
            return wait(lock, receivers_, "ThreadChannel::receive", *deadline, nullptr, &value);
        }
        if (Waiter* sender = senders_.front(); sender != nullptr && buffer_.size() <= capacity_) {
            // The sender's value moves first, one past the capacity: if that throws, nothing has been taken.
            if (capacity_ == 0) {
                value.emplace(std::move(*sender->offer));
            } else {
                buffer_.push(std::move(*sender->offer));
            }
            wakeup = release_first(senders_, ChannelStatus::ok);
        }
        if (buffer_.size() != 0) {
            value.emplace(std::move(buffer_.front()));
            buffer_.pop();
        }
        return value ? ChannelStatus::ok : ChannelStatus::closed;
    }

    void close() {
        // The first waiter to wake may destroy the copy that this was called on.
        const Share keep = this->shared_from_this();
        const Lock lock(mutex_);
        closed_ = true;
        while (first(receivers_) != nullptr) release_first(receivers_, ChannelStatus::closed);
        while (first(senders_) != nullptr) release_first(senders_, ChannelStatus::closed);
    }

    [[nodiscard]] bool closed() {
        const Lock lock(mutex_);
        return closed_;
    }
    [[nodiscard]] std::size_t size() {
        const Lock lock(mutex_);
        return buffer_.size();
    }
    [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }

private:
    struct Waiter {
        RemoteWait& wait;
        T* offer;
        std::optional<T>* slot;
        ChannelStatus status = ChannelStatus::not_ready;
        Links<Waiter> links{};
    };
    struct Wake {
        void operator()(RemoteWait* wait) const noexcept { wait->wake(); }
    };

    using Share = std::shared_ptr<ThreadChannelState>;
    using Lock = std::unique_lock<std::mutex>;
    using Waiters = List<Waiter, &Waiter::links>;
    using Wakeup = std::unique_ptr<RemoteWait, Wake>;

    /// `ready_now`, with the lock held while it asks and on return, but never across a yield. The
    /// caller's copy of the channel may be destroyed during one, so it fills `keep` first.
    template <std::predicate Ready>
    bool lock_and_ask(Lock& lock, Share& keep, bool can_wait, Ready ready) {
        const bool as_routine = can_wait && here.running != nullptr;
        if (as_routine) here.running->check_cancelled();
        lock.lock();
        if (!ready()) return false;
        if (!as_routine || --here.slices_left > 0) return true;
        lock.unlock();
        keep = this->shared_from_this();
        share_thread({is_same, nullptr});
        lock.lock();
        return ready();
    }

    static Waiter* first(Waiters& waiters) noexcept {
        while (!waiters.empty() && waiters.front()->wait.orphaned()) waiters.pop_front();
        return waiters.front();
    }

    static Wakeup release_first(Waiters& waiters, ChannelStatus status) noexcept {
        Waiter& waiter = *waiters.front();
        waiters.pop_front();
        waiter.status = status;
        return Wakeup(&waiter.wait);
    }

    ChannelStatus wait(Lock& lock, Waiters& waiters, const char* what, Deadline deadline, T* offer,
                       std::optional<T>* slot) {
        // The caller's copy of the channel may be destroyed meanwhile.
        const auto keep = this->shared_from_this();
        RemoteWait remote(what, RemoteWait::Cause::other_thread);
        Waiter waiter{.wait = remote, .offer = offer, .slot = slot};
        waiters.push_back(waiter);
        lock.unlock();
        remote.wait(deadline, [&] {
            const Lock again(mutex_);
            if (waiter.status != ChannelStatus::not_ready) return false;
            waiters.erase(waiter);
            return true;
        });
        return waiter.status;
    }

    std::mutex mutex_;
    Waiters senders_;
    Waiters receivers_;
    std::size_t capacity_;
    Ring<T> buffer_;
    bool closed_ = false;
};

}  // namespace mayfly::detail
