#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <string>
#include <vector>

#include <mayfly/detail/pinned.hpp>
#include <mayfly/inspection.hpp>
#include <mayfly/options.hpp>

namespace mayfly {
namespace detail {
class Scheduler;
}

/// An exception that nobody can join any more. Nothing here waits.
struct Failure {
    RoutineId id;
    std::string name;
    std::exception_ptr error;
    /// Where it was thrown.
    Backtrace backtrace;

    /// The exception's `what()`, or its type if it is no `std::exception`.
    [[nodiscard]] std::string what() const;
    /// The default report.
    [[nodiscard]] std::string to_string() const;
};

/// What `Environment::on_error` takes.
using ErrorHandler = std::function<void(const Failure&)>;

/// A thread's routines. Every call throws `UsageError` on another thread.
class Environment : detail::Pinned {
public:
    /// Made on first use in each thread, which throws `std::system_error` if descriptors have run out. Never
    /// waits.
    [[nodiscard]] static Environment& current();

    /// Routines that exist and have not ended, without the thread's own stack. Never waits.
    [[nodiscard]] std::size_t routine_count() const;

    /// These apply to routines created from now on, and to callbacks. The limits are those of
    /// `Options::stack_size`. Neither waits.
    void set_default_stack_size(std::size_t size);
    [[nodiscard]] std::size_t default_stack_size() const;

    /// Sets the handler and returns the previous one; an empty one restores the default, which prints to
    /// stderr. It runs shielded, where the last chance to join was lost, and may wait.
    ErrorHandler on_error(ErrorHandler handler);

    /// Cancels every routine and unwinds them, newest first; then cancels every timer and trims. Waits if a
    /// clean-up does. Only on the thread's own stack. The environment stays usable.
    void shutdown();

    /// Gives back pooled memory now. A running loop does so by itself soon after a burst. Never waits.
    void trim();

    /// Every live routine and every failure not yet joined: id, name, state, what it waits on, where it was
    /// spawned, and its backtrace. Routines that stand at the same place are grouped. Never waits.
    [[nodiscard]] std::string dump() const;
    /// The same as data, oldest first after the thread's own stack. Never waits.
    [[nodiscard]] std::vector<RoutineInfo> routines() const;
    /// Never waits.
    [[nodiscard]] Counters counters() const;

private:
    friend detail::Scheduler;
    explicit Environment(detail::Scheduler& scheduler) noexcept : scheduler_(scheduler) {}

    [[nodiscard]] detail::Scheduler& scheduler() const;

    detail::Scheduler& scheduler_;
};

}  // namespace mayfly
