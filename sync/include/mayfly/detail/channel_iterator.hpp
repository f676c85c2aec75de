#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>

#include <mayfly/clock.hpp>

namespace mayfly::detail {

/// Receives a value only when asked about it, so `views::take` leaves the next one in the channel.
/// Comparing, dereferencing and stepping can all wait.
template <class Source, class T>
class ChannelIterator {
public:
    using value_type = T;
    using difference_type = std::ptrdiff_t;

    explicit ChannelIterator(Source& channel) noexcept : channel_(&channel) {}

    // NOLINTBEGIN(*-noexcept-move-constructor): they move a `T`
    ChannelIterator(ChannelIterator&&) = default;
    ChannelIterator& operator=(ChannelIterator&& other) {
        if (this == &other) return *this;
        channel_ = other.channel_;
        value_.reset();
        if (other.value_) value_.emplace(std::move(*other.value_));
        return *this;
    }
    // NOLINTEND(*-noexcept-move-constructor)

    /// These wait for a value, unless one has been received and not yet stepped over.
    T& operator*() const { return *current(); }  // NOLINT(*-unchecked-optional-access)
    T* operator->() const { return std::addressof(**this); }
    ChannelIterator& operator++() {
        current().reset();
        return *this;
    }
    void operator++(int) { ++*this; }
    /// Whether the channel is closed and drained. Waits for a value to find out.
    [[gnu::always_inline]] bool operator==(std::default_sentinel_t /*end*/) const {
        if (!value_) channel_->receive_into(value_, Deadline::never());
        return !value_;
    }

private:
    std::optional<T>& current() const {
        if (!value_) [[unlikely]] {
            fetch();
        }
        return value_;
    }
    [[gnu::noinline]] void fetch() const { channel_->receive_into(value_, Deadline::never()); }

    Source* channel_;
    mutable std::optional<T> value_;
};

}  // namespace mayfly::detail
