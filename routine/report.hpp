#pragma once

#include <concepts>
#include <new>
#include <optional>
#include <string>
#include <string_view>

#include <mayfly/environment.hpp>
#include <mayfly/wait.hpp>

namespace mayfly::detail {

/// Such as `routine 12 "parser"`. The name is quoted and escaped.
std::string label(RoutineId id, std::string_view name);
inline std::string label(const Control& routine) { return label(routine.id, routine.name()); }

/// The exception's `what()`, or its type if it is no `std::exception`.
std::string what_of(const std::exception_ptr& error);
/// Leaves out the name and the backtrace if there is no memory for them.
Failure failure_of(const Control& routine) noexcept;

/// Throws `UsageError`: "cannot <verb> <routine>, which is <state>: <way out>".
[[noreturn, gnu::cold]] void refuse(const Control& routine, std::string_view verb, std::string_view way_out);
/// Throws `UsageError` unless the routine can still run on this thread.
void require_here(const Control& routine, std::string_view verb);

/// Clears the routine's exception, and returns it if nobody has seen it.
std::optional<Failure> take_failure(Control& routine) noexcept;
/// What the default error handler does.
void print(const Failure& failure) noexcept;
/// Calls the error handler, shielded.
void report(const Failure& failure) noexcept;
/// `take_failure`, then `report`.
void report_failure(Control& routine) noexcept;

/// Writes a line to stderr.
void warn(std::string_view message) noexcept;
/// Writes what `in_full` returns, or only the gist if there is no memory for that.
template <std::invocable Compose>
void warn(std::string_view gist, Compose in_full) noexcept try {
    warn(in_full());
} catch (const std::bad_alloc&) {
    warn(gist);
}
/// Writes "mayfly: <event>: <what the exception says>", even if no memory is left.
void warn_of(std::string_view event, const std::exception_ptr& error) noexcept;
[[noreturn]] void abort_with(std::string_view message) noexcept;

}  // namespace mayfly::detail
