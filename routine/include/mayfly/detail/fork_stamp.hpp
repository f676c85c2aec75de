#pragma once

namespace mayfly::detail {

/// Remembers the process that made it, without a system call.
class ForkStamp {
public:
    ForkStamp() noexcept;

    /// Whether this process is a forked descendant of that one.
    [[nodiscard]] bool inherited() const noexcept;

private:
    unsigned forks_;
};

}  // namespace mayfly::detail
