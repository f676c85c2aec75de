#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <mayfly/wait.hpp>
#include <mayfly/watched_descriptor.hpp>

// Waits for descriptors. A plain `int` is borrowed: its flags are left alone, and its owner may close and
// replace it at any time between waits, but not during one. Bad descriptors throw `std::system_error`.

namespace mayfly {
namespace detail {
class Table;
}

/// What to wait for; combine them with `|`. The values are those of `poll`. An error, or a hang-up in both
/// directions, counts as all of them.
enum class Readiness : std::uint16_t {
    readable = 0x1,   ///< a read would not block, if only because the stream has ended
    urgent = 0x2,     ///< out-of-band data, or another exceptional condition
    writable = 0x4,   ///< a write would not block
    hangup = 0x2000,  ///< the peer has closed its end or finished writing; unread data may remain
};

/// Either of the two. Never waits.
constexpr Readiness operator|(Readiness left, Readiness right) noexcept {
    // NOLINTNEXTLINE(*EnumCastOutOfRange): a set of flags
    return Readiness{static_cast<std::uint16_t>(static_cast<unsigned>(left) | static_cast<unsigned>(right))};
}

/// Whether the descriptor is ready now. A regular file is always readable and writable. Never waits.
[[nodiscard]] bool is_ready(int fd, Readiness readiness);

/// Waits until the descriptor is ready (true) or the deadline passes (false).
bool wait_ready(int fd, Readiness readiness, Deadline deadline = Deadline::never());

/// `wait_ready` for reading.
inline void wait_readable(int fd) { wait_ready(fd, Readiness::readable); }
[[nodiscard]] inline bool wait_readable_until(int fd, Deadline deadline) {
    return wait_ready(fd, Readiness::readable, deadline);
}
template <Duration D>
[[nodiscard]] bool wait_readable_for(int fd, D span) {
    return wait_readable_until(fd, Deadline::after(span));
}

/// `wait_ready` for writing.
inline void wait_writable(int fd) { wait_ready(fd, Readiness::writable); }
[[nodiscard]] inline bool wait_writable_until(int fd, Deadline deadline) {
    return wait_ready(fd, Readiness::writable, deadline);
}
template <Duration D>
[[nodiscard]] bool wait_writable_for(int fd, D span) {
    return wait_writable_until(fd, Deadline::after(span));
}

/// A clause of a `Wait` that a descriptor fires, for waits of your own on several things at once. It keeps
/// the loop alive. It never fires for what epoll cannot watch, such as a regular file: ask `is_ready` first.
class DescriptorClause : detail::Pinned {
public:
    /// Never waits.
    DescriptorClause(Wait& wait, int fd, Readiness readiness);
    DescriptorClause(Wait& wait, detail::Watch& watch, Readiness readiness);
    ~DescriptorClause();

    /// Whether this clause is the one that ended the wait. Never waits.
    [[nodiscard]] bool fired() const noexcept { return clause_.fired(); }
    /// Whether the descriptor was found closed, or could be watched no longer, which also fires the clause.
    /// Its number may be another's now. Never waits.
    [[nodiscard]] bool closed() const noexcept { return error_ != 0; }
    /// The `errno` for that; otherwise 0. Never waits.
    [[nodiscard]] int error() const noexcept { return error_; }

private:
    friend detail::Table;

    WaitQueue<> queue_;
    Clause<> clause_;
    detail::Links<DescriptorClause> links_{};
    detail::Table* table_ = nullptr;  // null unless it is in that table
    detail::Watch* watch_ = nullptr;
    int fd_;
    Readiness readiness_;
    int error_ = 0;
};

namespace detail {

/// A borrowed descriptor, or one of the library's own objects.
class WaitTarget {
public:
    WaitTarget(int fd) noexcept : fd_(fd) {}
    WaitTarget(const WatchedDescriptor& owner) : watch_(owner.share()), fd_(owner.fd()) {}

    [[nodiscard]] bool is_ready(Readiness readiness) const;
    void enlist(std::optional<DescriptorClause>& clause, Wait& wait, Readiness readiness) const;
    [[noreturn]] void fail(int error) const;
    [[nodiscard]] int fd() const noexcept { return fd_; }

private:
    std::shared_ptr<Watch> watch_;
    int fd_;
};

template <std::invocable Handler>
class DescriptorCase {
public:
    DescriptorCase(WaitTarget target, Readiness readiness, Handler handler)
        : target_(std::move(target)), readiness_(readiness), handler_(std::move(handler)) {}

    bool ready() { return target_.is_ready(readiness_); }
    void take() noexcept { error_ = 0; }

    Deadline enlist(Wait& wait) {
        target_.enlist(place_.clause, wait, readiness_);
        return Deadline::never();
    }

    bool delist() noexcept {
        const bool fired = place_.clause && place_.clause->fired();
        error_ = place_.clause ? place_.clause->error() : 0;
        place_.clause.reset();
        return fired;
    }

    void finish() {
        if (error_ != 0) target_.fail(error_);
        handler_();
    }

    [[nodiscard]] static bool is_default() noexcept { return false; }
    [[nodiscard]] const void* source() const noexcept {
        // NOLINTNEXTLINE(*-no-int-to-ptr): it is only compared
        return reinterpret_cast<const void*>(static_cast<std::intptr_t>(target_.fd()));
    }

private:
    // A case is moved only between selects, when it has no clause.
    struct Place {
        Place() = default;
        Place(Place&& /*other*/) noexcept {}
        Place& operator=(Place&& /*other*/) noexcept { return *this; }
        std::optional<DescriptorClause> clause;
    };

    WaitTarget target_;
    Place place_;
    Readiness readiness_;
    int error_ = 0;
    Handler handler_;
};

}  // namespace detail

/// A case for `select` that happens when a read would not block. `target` is a borrowed descriptor, or a
/// stream, listener or socket; `select` throws `std::system_error` if that object is closed. It transfers
/// nothing. Making it never waits.
template <std::invocable Handler>
[[nodiscard]] auto on_readable(detail::WaitTarget target, Handler handler) {
    return detail::DescriptorCase(std::move(target), Readiness::readable, std::move(handler));
}

/// `on_readable`, for a write. Making it never waits.
template <std::invocable Handler>
[[nodiscard]] auto on_writable(detail::WaitTarget target, Handler handler) {
    return detail::DescriptorCase(std::move(target), Readiness::writable, std::move(handler));
}

/// Happens once the peer has closed or finished writing, whether or not there is data left to read. Making it
/// never waits.
template <std::invocable Handler>
[[nodiscard]] auto on_hangup(detail::WaitTarget target, Handler handler) {
    return detail::DescriptorCase(std::move(target), Readiness::hangup, std::move(handler));
}

}  // namespace mayfly
