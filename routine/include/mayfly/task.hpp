#pragma once

#include <string_view>
#include <type_traits>
#include <utility>

#include <mayfly/detail/join.hpp>
#include <mayfly/detail/result.hpp>
#include <mayfly/detail/with_body.hpp>
#include <mayfly/this_routine.hpp>

namespace mayfly {
namespace detail {

/// Throws whatever stands in for the result of an ended task.
[[noreturn]] void throw_instead_of_result(Control& task);

template <class T>
class TaskControl : public Control {
public:
    TaskControl() noexcept : Control(Kind::task) {}

    void conclude(bool unheld) noexcept final {
        if (unheld) result.clear();
    }

    T take_result() {
        if (state == RoutineState::failed || !result.filled()) throw_instead_of_result(*this);
        return result.take();
    }

    Result<T> result;

protected:
    template <std::invocable F>
    void call(F& body) {
        result.fill(body);
    }
};

}  // namespace detail

/// Owns a routine that the environment runs, and its result. The handle belongs to the thread that made it.
/// Destroying it, or assigning to it, cancels a live task and unwinds it there and then.
template <class T = void>
class [[nodiscard]] Task {
public:
    /// An empty handle. `done()` is true and `cancel()` and `detach()` do nothing; the rest throw
    /// `UsageError`.
    Task() = default;
    explicit Task(detail::Ref<detail::TaskControl<T>> control) noexcept : control_(std::move(control)) {}

    /// Waits for the end, then returns the result, rethrows the task's exception, or throws `TaskCancelled`.
    /// A value is handed out once. If the caller is cancelled instead, the task goes on.
    [[gnu::always_inline]] T join() {
        const detail::Ref task(control_.checked());
        detail::wait_for_end(*task, Deadline::never());
        return task->take_result();
    }

    /// Waits for the end, and leaves the result or exception for `join()`.
    void wait() { wait_until(Deadline::never()); }

    /// `wait()`, but false if the deadline comes first. The task goes on.
    bool wait_until(Deadline deadline) {
        const detail::Ref task(control_.checked());
        return detail::wait_for_end(*task, deadline);
    }

    template <Duration D>
    bool wait_for(D span) {
        return wait_until(Deadline::after(span));
    }

    /// Makes the task's current and later waits throw `Cancelled`; a body that has not started never runs.
    /// Never waits.
    void cancel() {
        if (control_) control_->request_cancel();
    }

    /// Lets the task run on alone and empties the handle. Its exception goes to the error handler. Never
    /// waits.
    void detach() noexcept { const detail::Ref<detail::TaskControl<T>> dropped = std::move(control_); }

    /// None of these waits.
    [[nodiscard]] bool done() const noexcept { return !control_ || control_->ended(); }
    [[nodiscard]] RoutineId id() const { return control_.checked().id; }
    [[nodiscard]] std::string_view name() const { return control_.checked().name(); }
    [[nodiscard]] RoutineState state() const { return control_.checked().state; }
    /// Whether the handle holds a task. Never waits.
    explicit operator bool() const noexcept { return static_cast<bool>(control_); }

    /// For the library's own adapters.
    [[nodiscard]] detail::TaskControl<T>& control() const { return control_.checked(); }

private:
    detail::Owner<detail::TaskControl<T>> control_;
};

/// Queues `body` at the back of the due-now lane. Never waits. Throws `std::system_error` if no guarded stack
/// can be had.
template <Body F, class T = std::invoke_result_t<std::decay_t<F>&>>
[[nodiscard]] Task<T> spawn(F&& body, const Options& options = {},
                            std::source_location where = std::source_location::current()) {
    return Task<T>(detail::launch<detail::TaskControl<T>>(std::forward<F>(body), options, where));
}

}  // namespace mayfly
