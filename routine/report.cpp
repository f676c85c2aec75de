#include "report.hpp"

#include <cxxabi.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <memory>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <mayfly/cancel.hpp>

#include "scheduler.hpp"

namespace mayfly {

std::string_view to_string(RoutineState state) noexcept {
    static constexpr std::array<std::string_view, 7> names{"created", "ready",    "running", "suspended",
                                                           "waiting", "finished", "failed"};
    return names[static_cast<std::size_t>(state)];
}

std::string Failure::what() const {
    if (error == nullptr) return {};
    try {
        std::rethrow_exception(error);
    } catch (const std::exception& exception) {
        return exception.what();
    } catch (...) {
        const char* mangled = abi::__cxa_current_exception_type()->name();
        const std::unique_ptr<char, decltype(&std::free)> type(
            abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), &std::free);
        return fmt::format("an exception of type {}", type ? type.get() : mangled);
    }
}

namespace detail {
namespace {

Failure failure_of(const Control& routine) {
    return {.id = routine.id, .name = std::string(routine.name()), .error = routine.error};
}

void describe(std::string& text, const Control& routine, const Wait* wait) {
    const auto out = std::back_inserter(text);
    text += label(routine) + ": ";
    if (wait != nullptr) {
        fmt::format_to(out, "waiting on {}", wait->what());
        if (const auto ids =
                wait->holders() != nullptr ? wait->holders()->holders() : std::vector<RoutineId>();
            !ids.empty()) {
            fmt::format_to(out, ", held up by routine {}", fmt::join(ids, ", routine "));
        }
        if (routine.armed()) text += ", with a deadline";
    } else {
        text += to_string(routine.state);
    }
    if (routine.state == RoutineState::failed)
        fmt::format_to(out, ", not joined: {:?}", failure_of(routine).what());
    if (routine.cancel_requested && !routine.ended()) text += ", cancelled";
    text += '\n';
}

void print(const Failure& failure) {
    warn(fmt::format("mayfly: {} failed: {:?}", label(failure.id, failure.name), failure.what()));
}

}  // namespace

std::string label(RoutineId id, std::string_view name) {
    if (id == 0) return "routine 0 (the thread's own stack)";
    return name.empty() ? fmt::format("routine {}", id) : fmt::format("routine {} {:?}", id, name);
}

std::string dump(const Scheduler& scheduler, const Wait* ended_wait) {
    std::string text;
    const Control& thread = *scheduler.thread_routine;
    describe(text, thread, ended_wait != nullptr ? ended_wait : thread.wait);
    for (const Control& routine : scheduler.routines) {
        if (!routine.ended() || (routine.error != nullptr && !routine.error_delivered)) {
            describe(text, routine, routine.wait);
        }
    }
    return text;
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
        const Failure second{.id = 0, .name = {}, .error = std::current_exception()};
        warn(fmt::format("mayfly: the error handler failed too: {:?}", second.what()));
    }
}

void report_failure(Control& routine) noexcept {
    if (const auto failure = take_failure(routine)) report(*failure);
}

void warn(std::string_view message) noexcept {
    // One call, so that lines from several threads stay whole.
    const int length = static_cast<int>(message.size() - (message.ends_with('\n') ? 1 : 0));
    static_cast<void>(std::fprintf(stderr, "%.*s\n", length, message.data()));
}

void abort_with(std::string_view message) noexcept {
    warn(message);
    std::abort();
}

}  // namespace detail
}  // namespace mayfly
