#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace mayfly {

/// Unique in the process. A thread's own stack has id 0.
using RoutineId = std::uint64_t;

/// How to make a routine. Each member may be left out.
struct Options {
    /// Shown in reports. It is copied.
    std::string_view name{};  // NOLINT(*-redundant-member-init): lets callers omit it without a warning
    /// In bytes, from 4 KiB to 1 GiB; rounded up to whole pages and to 16 KiB. 0 takes the thread's default.
    std::size_t stack_size = 0;
};

/// Where a routine is in its life.
enum class RoutineState : std::uint8_t {
    created,    ///< not started, and not queued
    ready,      ///< in the due-now lane
    running,    ///< on the thread, or inside a `resume()` of another routine
    suspended,  ///< stopped until somebody resumes it
    waiting,    ///< parked until its wait ends
    finished,   ///< ended by returning or by cancellation
    failed,     ///< ended by an exception
};

/// The state's name as it is spelled above. Never waits.
[[nodiscard]] std::string_view to_string(RoutineState state) noexcept;

}  // namespace mayfly
