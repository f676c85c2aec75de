#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <stdexcept>
#include <utility>

#include <mayfly/detail/case_access.hpp>
#include <mayfly/detail/channel_iterator.hpp>
#include <mayfly/detail/ring.hpp>
#include <mayfly/wait.hpp>

namespace mayfly {

/// A send met a closed channel. The value is still the caller's.
class ChannelClosed : public std::runtime_error {
public:
    ChannelClosed() : std::runtime_error("mayfly: cannot send: the channel is closed") {}
};

/// How a timed or `try_` call went.
enum class ChannelStatus : std::uint8_t {
    ok,
    not_ready,  ///< nothing yet: it would have had to wait, or the deadline passed
    closed,     ///< for a receive, closed and drained
};

/// What a timed or `try_` receive gives. There is a value exactly when the status is `ok`.
template <class T>
struct [[nodiscard]] Received {
    std::optional<T> value;
    ChannelStatus status = ChannelStatus::not_ready;

    /// Whether there is a value. Never waits.
    explicit operator bool() const noexcept { return value.has_value(); }
};

/// A bounded FIFO between routines of one thread. A value that was accepted arrives exactly once, and one
/// that was not stays with the caller. If moving a value throws, the call that moved it throws and nothing is
/// lost.
template <std::move_constructible T>
class Channel : detail::Pinned {
public:
    /// A rendezvous: each send waits for its receive.
    Channel() : Channel(0) {}

    /// Holds up to `capacity` values. Memory is taken as it fills.
    template <std::integral Count>
    explicit Channel(Count capacity)
        : capacity_(static_cast<std::size_t>(capacity)),
          buffer_(capacity_ == 0 ? 0 : std::max(capacity_, capacity_ + 1)) {
        if (std::cmp_less(capacity, 0)) detail::misuse("a Channel's capacity cannot be negative");
    }

    /// Waits until the value is accepted. Throws `ChannelClosed`.
    [[gnu::always_inline]] void send(T&& value) {
        if (send_until(std::move(value), Deadline::never()) != ChannelStatus::ok) throw ChannelClosed();
    }
    [[gnu::always_inline]] void send(const T& value) { send(T(value)); }

    /// Sends if that needs no wait. Never waits.
    [[nodiscard]] ChannelStatus try_send(T&& value) {
        return can_send() ? put(value) : ChannelStatus::not_ready;
    }
    [[nodiscard]] ChannelStatus try_send(const T& value) { return try_send(T(value)); }

    /// Waits until the value is accepted, the channel closes or the deadline passes.
    [[nodiscard, gnu::always_inline]] ChannelStatus send_until(T&& value, Deadline deadline) {
        if (ready_now(senders_, [this] { return can_send(); })) return put(value);
        T* offer = std::addressof(value);
        if (!senders_.wait("Channel::send", deadline, &offer)) return ChannelStatus::not_ready;
        return offer == nullptr ? ChannelStatus::ok : ChannelStatus::closed;
    }
    [[nodiscard]] ChannelStatus send_until(const T& value, Deadline deadline) {
        return send_until(T(value), deadline);
    }

    template <Duration D>
    [[nodiscard]] ChannelStatus send_for(T&& value, D span) {
        return send_until(std::move(value), Deadline::after(span));
    }
    template <Duration D>
    [[nodiscard]] ChannelStatus send_for(const T& value, D span) {
        return send_for(T(value), span);
    }

    /// Waits for a value. Gives nothing once the channel is closed and drained.
    [[gnu::always_inline]] std::optional<T> receive() {
        std::optional<T> value;
        receive_into(value, Deadline::never());
        return value;
    }

    /// Receives if that needs no wait. Never waits.
    Received<T> try_receive() {
        Received<T> received;
        if (can_receive()) {
            take(received.value);
            received.status = status_of(received.value);
        }
        return received;
    }

    /// Waits for a value, the channel's end or the deadline.
    Received<T> receive_until(Deadline deadline) {
        Received<T> received;
        if (receive_into(received.value, deadline)) received.status = status_of(received.value);
        return received;
    }

    template <Duration D>
    Received<T> receive_for(D span) {
        return receive_until(Deadline::after(span));
    }

    /// Wakes senders and receivers; buffered values can still be received. Closing again does nothing.
    /// Never waits.
    void close() {
        receivers_.wake_all();
        senders_.wake_all();
        closed_ = true;
    }

    /// None of these waits.
    [[nodiscard]] bool closed() const noexcept { return closed_; }
    [[nodiscard]] std::size_t size() const noexcept { return buffer_.size(); }
    [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }

    using Iterator = detail::ChannelIterator<Channel, T>;

    /// With these, a range-for receives until the channel is closed and drained. Only the iterator waits.
    Iterator begin() noexcept { return Iterator(*this); }
    [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

private:
    friend detail::CaseAccess;
    friend Iterator;

    static ChannelStatus status_of(const std::optional<T>& value) noexcept {
        return value ? ChannelStatus::ok : ChannelStatus::closed;
    }

    bool can_send() { return buffer_.size() < capacity_ || receivers_.front() != nullptr || closed_; }
    bool can_receive() { return buffer_.size() != 0 || senders_.front() != nullptr || closed_; }

    [[gnu::always_inline]] bool receive_into(std::optional<T>& value, Deadline deadline) {
        if (!ready_now(receivers_, [this] { return can_receive(); })) {
            buffer_.rewind();
            return receivers_.wait("Channel::receive", deadline, &value);
        }
        take(value);
        return true;
    }

    [[gnu::always_inline]] ChannelStatus put(T& value) {
        if (closed_) return ChannelStatus::closed;
        if (auto* receiver = receivers_.front()) {
            (*receiver)->emplace(std::move(value));
            receivers_.wake_one();
        } else {
            buffer_.push(std::move(value));
        }
        return ChannelStatus::ok;
    }

    [[gnu::always_inline]] void take(std::optional<T>& value) {
        if (auto* sender = senders_.front(); sender != nullptr && buffer_.size() <= capacity_) {
            // The sender's value moves first, one past the capacity: if that throws, nothing has been taken.
            T*& offer = **sender;
            if (capacity_ == 0) {
                value.emplace(std::move(*offer));
            } else {
                buffer_.push(std::move(*offer));
            }
            offer = nullptr;
            senders_.wake_one();
        }
        if (buffer_.size() == 0) return;
        value.emplace(std::move(buffer_.front()));
        buffer_.pop();
    }

    WaitQueue<T**> senders_;  // the pointer is cleared when the value is accepted
    WaitQueue<std::optional<T>*> receivers_;
    std::size_t capacity_;
    detail::Ring<T> buffer_;
    bool closed_ = false;
};

}  // namespace mayfly
