#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include <mayfly/channel.hpp>
#include <mayfly/detail/thread_channel_state.hpp>

namespace mayfly {

/// A bounded FIFO between threads. Copies name the same channel, and every call is thread-safe.
///
/// On a thread that has an environment a wait parks the routine and keeps the loop alive; any other thread
/// blocks, and gets no environment. A value that was accepted arrives exactly once, and one that was not
/// stays with the caller: a call that was served just as it timed out or was cancelled succeeds. Destroying
/// the last copy ends the calls that wait with `BrokenWait`.
template <std::move_constructible T>
class ThreadChannel {
public:
    /// A rendezvous: each send waits for its receive.
    ThreadChannel() : ThreadChannel(0) {}

    /// Holds up to `capacity` values. Memory is taken as it fills.
    template <std::integral Count>
    explicit ThreadChannel(Count capacity) {
        if (std::cmp_less(capacity, 0)) detail::misuse("a ThreadChannel's capacity cannot be negative");
        state_ = detail::ThreadChannelState<T>::make(static_cast<std::size_t>(capacity));
    }

    // Moving copies, so that there is no empty channel.
    ThreadChannel(const ThreadChannel&) = default;
    ThreadChannel& operator=(const ThreadChannel&) = default;
    ~ThreadChannel() = default;

    /// Waits until the value is accepted. Throws `ChannelClosed`.
    void send(T&& value) const {
        if (send_until(std::move(value), Deadline::never()) != ChannelStatus::ok) throw ChannelClosed();
    }
    void send(const T& value) const { send(T(value)); }

    // NOLINTBEGIN(*-rvalue-reference-param-not-moved): moved from only if it is accepted
    /// Sends if that needs no wait. Never waits.
    [[nodiscard]] ChannelStatus try_send(T&& value) const { return state_->send(value, std::nullopt); }
    [[nodiscard]] ChannelStatus try_send(const T& value) const { return try_send(T(value)); }

    /// Waits until the value is accepted, the channel closes or the deadline passes.
    [[nodiscard]] ChannelStatus send_until(T&& value, Deadline deadline) const {
        return state_->send(value, deadline);
    }
    // NOLINTEND(*-rvalue-reference-param-not-moved)
    [[nodiscard]] ChannelStatus send_until(const T& value, Deadline deadline) const {
        return send_until(T(value), deadline);
    }

    template <std::convertible_to<T> Value, Duration D>
    [[nodiscard]] ChannelStatus send_for(Value&& value, D span) const {
        return send_until(std::forward<Value>(value), Deadline::after(span));
    }

    /// Waits for a value. Gives nothing once the channel is closed and drained.
    std::optional<T> receive() const {  // NOLINT(*-use-nodiscard): a value may be only a signal
        std::optional<T> value;
        state_->receive_into(value, Deadline::never());
        return value;
    }

    /// Receives if that needs no wait. Never waits.
    [[nodiscard]] Received<T> try_receive() const { return receive_by(std::nullopt); }

    /// Waits for a value, the channel's end or the deadline.
    [[nodiscard]] Received<T> receive_until(Deadline deadline) const { return receive_by(deadline); }

    template <Duration D>
    [[nodiscard]] Received<T> receive_for(D span) const {
        return receive_until(Deadline::after(span));
    }

    /// Wakes senders and receivers; buffered values can still be received. Closing again does nothing.
    /// Never waits.
    void close() const { state_->close(); }

    /// None of these waits.
    [[nodiscard]] bool closed() const { return state_->closed(); }
    [[nodiscard]] std::size_t size() const { return state_->size(); }
    [[nodiscard]] std::size_t capacity() const noexcept { return state_->capacity(); }

    /// It may outlive every copy of the channel. It then gives what is buffered, and throws `BrokenWait`
    /// instead of waiting.
    class Iterator : public detail::ChannelIterator<detail::ThreadChannelState<T>, T> {
    public:
        explicit Iterator(const ThreadChannel& channel) noexcept
            : Iterator::ChannelIterator(*channel.state_), state_(channel.state_->shared_from_this()) {}

        /// Drops the current value, and waits for it first if nobody has looked at it.
        Iterator& operator++() {
            Iterator::ChannelIterator::operator++();
            return *this;
        }
        void operator++(int) { ++*this; }

    private:
        std::shared_ptr<detail::ThreadChannelState<T>> state_;
    };

    /// With these, a range-for receives until the channel is closed and drained. Only the iterator waits.
    [[nodiscard]] Iterator begin() const noexcept { return Iterator(*this); }
    [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

private:
    [[nodiscard]] Received<T> receive_by(std::optional<Deadline> deadline) const {
        Received<T> received;
        received.status = state_->receive_into(received.value, deadline);
        return received;
    }

    std::shared_ptr<detail::ThreadChannelState<T>> state_;
};

}  // namespace mayfly
