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

Failure failure_of(const Control& routine) noexcept {
    Failure failure{.id = routine.id, .name = {}, .error = routine.error, .backtrace = {}};
    try {
        failure.name = routine.name();
        if (routine.extras != nullptr) failure.backtrace = routine.extras->throw_site;
    } catch (const std::bad_alloc&) {  // NOLINT(*-empty-catch): the exception matters most
    }
    return failure;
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

std::optional<Failure> take_failure(Control& routine) noexcept {
    std::optional<Failure> failure;
    if (routine.error != nullptr && !routine.error_delivered) failure = failure_of(routine);
    routine.error = nullptr;
    return failure;
}

void print(const Failure& failure) noexcept try { warn(failure.to_string()); } catch (const std::bad_alloc&) {
    std::array<char, 40> event{};
    warn_of({event.data(), fmt::format_to(event.data(), "routine {} failed", failure.id)}, failure.error);
}

void report(const Failure& failure) noexcept {
    if (here.scheduler == nullptr || !here.scheduler->error_handler) {
        print(failure);
        return;
    }
    try {
        const Shield shield;
        // Held here: the handler may replace itself.
        const auto handler = here.scheduler->error_handler;
        (*handler)(failure);
    } catch (...) {
        print(failure);
        warn_of("the error handler failed too", std::current_exception());
    }
}

void report_failure(Control& routine) noexcept {
    if (const auto failure = take_failure(routine)) report(*failure);
}

void warn_of(std::string_view event, const std::exception_ptr& error) noexcept try {
    warn(fmt::format("mayfly: {}: {:?}", event, what_of(error)));
} catch (const std::bad_alloc&) {
    const char* what = "an exception that is no std::exception";
    try {
        std::rethrow_exception(error);
    } catch (const std::exception& exception) {
        what = exception.what();
    } catch (...) {  // NOLINT(*-empty-catch): its type's name would need memory
    }
    std::array<char, 1024> text{};
    warn({text.data(), fmt::format_to_n(text.data(), text.size(), "mayfly: {}: {:?}", event, what).out});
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
