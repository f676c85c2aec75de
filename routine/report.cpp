#include "report.hpp"

#include <cxxabi.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include <fmt/format.h>

#include <mayfly/cancel.hpp>

#include "diagnostics/symbols.hpp"
#include "extras.hpp"
#include "scheduler.hpp"

namespace mayfly {

std::string_view to_string(RoutineState state) noexcept {
    static constexpr std::array<std::string_view, 7> names{"created", "ready",    "running", "suspended",
                                                           "waiting", "finished", "failed"};
    return names[static_cast<std::size_t>(state)];
}

std::string Failure::what() const { return detail::what_of(error); }

std::string Failure::to_string() const {
    return fmt::format("mayfly: {} failed: {:?}\n{}", detail::label(id, name), what(), backtrace.to_string());
}

namespace detail {

std::string what_of(const std::exception_ptr& error) {
    if (error == nullptr) return {};
    try {
        std::rethrow_exception(error);
    } catch (const std::exception& exception) {
        return exception.what();
    } catch (...) {
        return "an exception of type " + demangle_type(abi::__cxa_current_exception_type()->name());
    }
}

Failure failure_of(const Control& routine) {
    return {.id = routine.id,
            .name = std::string(routine.name()),
            .error = routine.error,
            .backtrace = routine.extras != nullptr ? routine.extras->throw_site : Backtrace()};
}

std::string label(RoutineId id, std::string_view name) {
    if (id == 0) return "routine 0 (the thread's own stack)";
    return name.empty() ? fmt::format("routine {}", id) : fmt::format("routine {} {:?}", id, name);
}

void refuse(const Control& routine, std::string_view verb, std::string_view way_out) {
    throw UsageError(fmt::format("mayfly: cannot {} {}, which is {}: {}", verb, label(routine),
                                 to_string(routine.state), way_out));
}

void require_here(const Control& routine, std::string_view verb) {
    if (!Scheduler::is_here(routine.scheduler)) {
        refuse(routine, verb, "its thread has ended, or it belongs to the parent of this process");
    }
}

std::optional<Failure> take_failure(Control& routine) {
    std::optional<Failure> failure;
    if (routine.error != nullptr && !routine.error_delivered) failure = failure_of(routine);
    routine.error = nullptr;
    return failure;
}

namespace {

void warn_without_memory(RoutineId id) noexcept {
    std::array<char, 100> text{};
    const char* end =
        fmt::format_to(text.data(), "mayfly: routine {} failed, and there is no memory left to say more", id);
    warn({text.data(), end});
}

}  // namespace

void report(const Failure& failure) noexcept try {
    if (here.scheduler == nullptr || !here.scheduler->error_handler) {
        warn(failure.to_string());
        return;
    }
    try {
        const Shield shield;
        // Held here: the handler may replace itself.
        const auto handler = here.scheduler->error_handler;
        (*handler)(failure);
    } catch (...) {
        warn(failure.to_string());
        warn(fmt::format("mayfly: the error handler failed too: {:?}", what_of(std::current_exception())));
    }
} catch (const std::bad_alloc&) {
    warn_without_memory(failure.id);
}

void report_failure(Control& routine) noexcept try {
    if (const auto failure = take_failure(routine)) report(*failure);
} catch (const std::bad_alloc&) {
    routine.error = nullptr;
    warn_without_memory(routine.id);
}

void warn(std::string_view message) noexcept {
    // One call, so that lines from several threads stay whole.
    const int length = static_cast<int>(message.size() - (message.ends_with('\n') ? 1 : 0));
    // NOLINTNEXTLINE(*-stringview-data-usage): the length goes with it
    static_cast<void>(std::fprintf(stderr, "%.*s\n", length, message.data()));
}

void abort_with(std::string_view message) noexcept {
    warn(message);
    std::abort();
}

}  // namespace detail
}  // namespace mayfly
