#pragma once

#include <memory>
#include <utility>

#include <mayfly/descriptor.hpp>

namespace mayfly {
namespace detail {
class WaitTarget;
class Watch;
}  // namespace detail

/// What streams, listeners and sockets have in common: each owns a descriptor that the loop can watch. One
/// may be moved or destroyed while routines wait on it, and handed to another thread while none does.
class WatchedDescriptor {
public:
    WatchedDescriptor(const WatchedDescriptor&) = delete;
    WatchedDescriptor& operator=(const WatchedDescriptor&) = delete;

    /// The number, for calls that the library lacks, or -1 once closed. Never waits.
    [[nodiscard]] int fd() const noexcept;
    /// Never waits.
    [[nodiscard]] bool is_open() const noexcept { return fd() >= 0; }

    /// Calls that wait on it now, and later ones, throw `std::system_error` with `EBADF`. Closing again does
    /// nothing. Never waits.
    void close() noexcept;

    /// Like `close`, but gives the descriptor to the caller, still open. Never waits.
    [[nodiscard]] Descriptor release() noexcept;

protected:
    WatchedDescriptor() = default;
    explicit WatchedDescriptor(std::shared_ptr<detail::Watch> watch) noexcept : watch_(std::move(watch)) {}
    WatchedDescriptor(WatchedDescriptor&&) noexcept = default;
    WatchedDescriptor& operator=(WatchedDescriptor&& other) noexcept {
        WatchedDescriptor taken(std::move(other));
        std::swap(watch_, taken.watch_);
        return *this;
    }
    ~WatchedDescriptor() { close(); }

    /// A call that can wait keeps a share, since this object may be gone when it wakes. Throws `UsageError`
    /// if the object is empty.
    [[nodiscard]] std::shared_ptr<detail::Watch> share() const;

private:
    friend detail::WaitTarget;

    std::shared_ptr<detail::Watch> watch_;
};

}  // namespace mayfly
