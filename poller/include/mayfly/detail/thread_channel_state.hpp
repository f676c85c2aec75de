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

    /// What the copies hold. A call in progress and an iterator keep the state too, but do not count as one.
    static std::shared_ptr<ThreadChannelState> make(std::size_t capacity) {
        auto state = std::make_shared<ThreadChannelState>(capacity);
        ThreadChannelState* address = state.get();
        return {address, [state = std::move(state)](ThreadChannelState* left) {
                    // A thread that outlives a global channel is about to end, and an exception would abort
                    // it.
                    if (state.use_count() > 1 && !process_is_exiting()) left->abandon();
                }};
    }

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
        release_all(ChannelStatus::closed);
    }

    /// For when the last copy has gone, and with it whoever could end a wait.
    void abandon() noexcept {
        const Lock lock(mutex_);
        abandoned_ = true;
        release_all(ChannelStatus::not_ready);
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
        std::optional<ChannelStatus> status = std::nullopt;  // set by whoever releases it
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
        const auto ask = [&] { return lock.lock(), ready(); };
        if (!can_wait || here.running == nullptr) return ask();
        return begin_call({is_same, nullptr}, ask, [&] {
            lock.unlock();
            keep = this->shared_from_this();
        });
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

    void release_all(ChannelStatus status) noexcept {
        while (first(receivers_) != nullptr) release_first(receivers_, status);
        while (first(senders_) != nullptr) release_first(senders_, status);
    }

    [[noreturn]] static void throw_broken() {
        throw BrokenWait("mayfly: every copy of the ThreadChannel being waited on was destroyed");
    }

    ChannelStatus wait(Lock& lock, Waiters& waiters, const char* what, Deadline deadline, T* offer,
                       std::optional<T>* slot) {
        if (abandoned_) throw_broken();
        // The caller's copy of the channel may be destroyed meanwhile.
        const auto keep = this->shared_from_this();
        RemoteWait remote(what, RemoteWait::Cause::other_thread);
        Waiter waiter{.wait = remote, .offer = offer, .slot = slot};
        waiters.push_back(waiter);
        lock.unlock();
        remote.wait(deadline, [&] {
            const Lock again(mutex_);
            if (waiter.status) return false;
            waiters.erase(waiter);
            return true;
        });
        if (waiter.status == ChannelStatus::not_ready) throw_broken();
        return waiter.status.value_or(ChannelStatus::not_ready);
    }

    std::mutex mutex_;
    Waiters senders_;
    Waiters receivers_;
    std::size_t capacity_;
    Ring<T> buffer_;
    bool closed_ = false;
    bool abandoned_ = false;
};

}  // namespace mayfly::detail
