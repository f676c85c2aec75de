#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include <mayfly/conditional_variable.hpp>
#include <mayfly/detail/cases.hpp>
#include <mayfly/event.hpp>
#include <mayfly/future.hpp>
#include <mayfly/semaphore.hpp>
#include <mayfly/task.hpp>

// The cases for `select`. Making one does nothing; it may be kept and used again.

namespace mayfly {

/// Receives. The handler gets nothing once the channel is closed and drained. If `T`'s move can throw, take
/// `std::optional<T>&&`, or keep the case: a value that fails to move into the handler may be left in it.
/// Making it never waits.
template <class T, std::invocable<std::optional<T>> Handler>
[[nodiscard]] auto on_receive(Channel<T>& channel, Handler handler) {
    return detail::ReceiveCase<T, Handler>(channel, std::move(handler));
}

/// Sends; `select` throws `ChannelClosed` if the channel is closed. A copyable lvalue is copied now. An
/// rvalue or a move-only lvalue is borrowed, and moved from only if this case happens. Making it never waits.
template <class T, std::convertible_to<const T&> Value, std::invocable Handler>
[[nodiscard]] auto on_send(Channel<T>& channel, Value&& value, Handler handler) {
    constexpr bool plain = std::is_trivially_copyable_v<T>;
    using Held = std::conditional_t < std::same_as<Value, T> && !plain, detail::Temporary<T>,
          std::conditional_t < std::same_as<Value, T&> && !std::copy_constructible<T>,
          std::reference_wrapper<T>, T >>
        ;
    return detail::SendCase<T, Held, Handler>(channel, std::forward<Value>(value), std::move(handler));
}

/// Happens if no other case has by the deadline. Making it never waits.
template <std::invocable Handler>
[[nodiscard]] auto on_deadline(Deadline deadline, Handler handler) {
    return detail::FallbackCase([deadline] { return deadline; }, false, std::move(handler));
}

/// Happens if no other case has within `span` of the select. Making it never waits.
template <Duration D, std::invocable Handler>
[[nodiscard]] auto on_timeout(D span, Handler handler) {
    return detail::FallbackCase([span] { return Deadline::after(span); }, false, std::move(handler));
}

/// Happens instead of waiting. Making it never waits.
template <std::invocable Handler>
[[nodiscard]] auto on_default(Handler handler) {
    return detail::FallbackCase([] { return Deadline::never(); }, true, std::move(handler));
}

/// Takes a notify that comes during the select. Making it never waits.
template <std::invocable Handler>
[[nodiscard]] auto on_notify(Conditional_variable& cond, Handler handler) {
    return detail::SignalCase(
        detail::CaseAccess::waiters(cond), [] { return false; }, [] {}, std::move(handler));
}

/// Happens when the event is set. Making it never waits.
template <std::invocable Handler>
[[nodiscard]] auto on_event(Event& event, Handler handler) {
    return detail::SignalCase(
        detail::CaseAccess::waiters(event), [&event] { return event.is_set(); }, [] {}, std::move(handler));
}

/// Takes a permit. Making it never waits.
template <std::invocable Handler>
[[nodiscard]] auto on_acquire(Semaphore& semaphore, Handler handler) {
    return detail::SignalCase(
        detail::CaseAccess::waiters(semaphore), [&semaphore] { return semaphore.available() > 0; },
        [&semaphore] { static_cast<void>(semaphore.try_acquire()); }, std::move(handler));
}

/// Happens when the task has ended. Its result or exception is left for `join()`. Making it never waits.
template <class T, std::invocable Handler>
[[nodiscard]] auto on_done(Task<T>& task, Handler handler) {
    auto& watchers = task.control().watchers;
    auto ended = [control = detail::Ref(task.control())] {
        if (!control->ended()) detail::check_joinable(*control);
        return control->ended();
    };
    return detail::SignalCase(watchers, std::move(ended), [] {}, std::move(handler));
}

/// Happens when the future has its value or error, which is left for `get()`. Making it never waits.
template <class T, std::invocable Handler>
[[nodiscard]] auto on_done(Future<T>& future, Handler handler) {
    auto state = future.state();
    auto& waiters = detail::CaseAccess::waiters(state->settled);
    return detail::SignalCase(
        waiters, [state = std::move(state)] { return state->settled.is_set(); }, [] {}, std::move(handler));
}

}  // namespace mayfly
