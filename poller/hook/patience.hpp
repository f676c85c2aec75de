#pragma once

#include <cstddef>
#include <optional>

#include "call.hpp"

#pragma GCC visibility push(hidden)

namespace mayfly::hook {

/// Sleeps ever longer, for conditions that epoll cannot report.
class Backoff {
public:
    void sleep(Deadline limit);

private:
    Clock::duration pause_ = std::chrono::microseconds(100);
};

/// When a blocking read from a terminal ends. The defaults describe everything else that is no socket.
struct TerminalMode {
    static TerminalMode of(int fd) noexcept;

    std::size_t least = 1;      // VMIN
    Clock::duration silence{};  // VTIME
};

/// The waits of one call on one descriptor, within its own timeout.
class Patience {
public:
    /// For a socket.
    Patience(Target& fd, Readiness readiness) noexcept : fd_(fd), readiness_(readiness), is_socket_(true) {}
    /// For anything else, of which `room` bytes are asked.
    Patience(Target& fd, Readiness readiness, TerminalMode mode, std::size_t room) noexcept
        : fd_(fd), readiness_(readiness), is_socket_(false), mode_(mode), wants_few_(room < mode.least) {}

    [[nodiscard]] Target& fd() const noexcept { return fd_; }
    /// Whether the real call would wait.
    [[nodiscard]] bool blocks();
    /// Waits until another attempt is worth making. False if the real call would have given up.
    [[nodiscard]] bool wait();
    /// Notes that an attempt has moved some bytes.
    void progressed() noexcept;
    /// Whether another attempt would use up an error that the real call leaves for the next one.
    [[nodiscard]] bool would_take_error() const noexcept;

private:
    [[nodiscard]] Deadline own_timeout() const noexcept;
    void park(Deadline deadline);
    void block(Deadline deadline) const noexcept;

    Target& fd_;
    Readiness readiness_;
    bool is_socket_;
    TerminalMode mode_;
    bool wants_few_ = false;  // fewer bytes than `mode_.least` will do
    std::optional<bool> blocks_;
    std::optional<Deadline> deadline_;
    unsigned fruitless_ = 0;
    Backoff backoff_;
};

}  // namespace mayfly::hook

#pragma GCC visibility pop
