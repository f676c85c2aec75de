#pragma once

namespace mayfly::detail {

/// `pthread_atfork`, but it throws `std::system_error`.
void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

/// Remembers the process that made it, without a system call.
class ForkStamp {
public:
    ForkStamp();

    /// Whether this process is a forked descendant of that one.
    [[nodiscard]] bool inherited() const noexcept;

private:
    unsigned forks_;
};

}  // namespace mayfly::detail
