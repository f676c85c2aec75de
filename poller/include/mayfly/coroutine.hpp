#pragma once

#include <coroutine>
#include <exception>
#include <type_traits>
#include <utility>

#include <mayfly/completion.hpp>
#include <mayfly/task.hpp>

namespace mayfly {
namespace detail {

/// Resumes a coroutine, on a routine of its own, once a task has ended.
class Resumption : Pinned {
public:
    ~Resumption();
    void after(Control& task, std::coroutine_handle<> coroutine);

private:
    void watch_then_resume(Control& task);

    std::coroutine_handle<> coroutine_;
    Task<> watcher_;
};

template <class T>
class TaskAwaiter {
public:
    explicit TaskAwaiter(Task<T>& task) : task_(task.control()) {}
    explicit TaskAwaiter(Task<T>&& task) : task_(task.control()), owned_(std::move(task)) {}

    [[nodiscard]] bool await_ready() const noexcept { return task_->ended(); }
    void await_suspend(std::coroutine_handle<> coroutine) { resumption_.after(*task_, coroutine); }
    T await_resume() { return task_->take_result(); }

private:
    Ref<TaskControl<T>> task_;
    Task<T> owned_;
    Resumption resumption_;
};

/// What `co_await` finds for an operand. Only its type is used.
template <class A>
decltype(auto) awaiter_of(A&& operand) {
    if constexpr (requires { std::forward<A>(operand).operator co_await(); }) {
        return std::forward<A>(operand).operator co_await();
    } else if constexpr (requires { operator co_await(std::forward<A>(operand)); }) {
        return operator co_await(std::forward<A>(operand));
    } else {
        return std::forward<A>(operand);
    }
}

template <class A>
using Awaiter = std::remove_reference_t<decltype(awaiter_of(std::declval<A>()))>;
template <class A>
using Awaited = std::remove_cvref_t<decltype(std::declval<Awaiter<A>&>().await_resume())>;

/// A coroutine that starts at once and frees itself.
struct Relay {
    // NOLINTBEGIN(*-identifier-naming, *-to-static): the language asks for these names, as members
    struct promise_type {
        Relay get_return_object() noexcept { return {}; }
        std::suspend_never initial_suspend() noexcept { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() noexcept {}
        void unhandled_exception() noexcept { std::terminate(); }
    };
    // NOLINTEND(*-identifier-naming, *-to-static)
};

/// `A` is a reference for an lvalue. An rvalue moves into the frame, which may outlive the waiter.
template <class A, class T>
Relay relay(A awaitable, Completion<Result<T>, std::exception_ptr> done) {
    Result<T> result;
    std::exception_ptr error;
    try {
        if constexpr (std::is_void_v<T>) {
            co_await static_cast<A&&>(awaitable);
        } else {
            T value = co_await static_cast<A&&>(awaitable);
            result.fill([&] { return std::move(value); });
        }
    } catch (...) {
        error = std::current_exception();
    }
    done(std::move(result), std::move(error));
}

}  // namespace detail

/// `co_await task` gives what `join()` would. The coroutine goes on in a routine of its own, so it may wait
/// there too. After `shutdown()` it is resumed with `TaskCancelled`. It may be destroyed while suspended,
/// which cancels a task that was awaited as an rvalue.
template <class T>
detail::TaskAwaiter<T> operator co_await(Task<T>& task) {
    return detail::TaskAwaiter<T>(task);
}

template <class T>
detail::TaskAwaiter<T> operator co_await(Task<T>&& task) {
    return detail::TaskAwaiter<T>(std::move(task));
}

/// What any coroutine without an `await_transform` can `co_await`.
template <class A>
concept Awaitable = requires(detail::Awaiter<A>& awaiter) {
    { awaiter.await_ready() } -> std::convertible_to<bool>;
    awaiter.await_resume();
};

/// Waits for `awaitable`, which any thread may resume, and returns its result by value or rethrows. A cancel
/// or timeout ends the wait and leaves the awaitable to finish alone: an rvalue is kept until then, and an
/// lvalue must last that long.
template <Awaitable A>
    requires std::move_constructible<A>
detail::Awaited<A> await(A&& awaitable) {
    using T = detail::Awaited<A>;
    auto [result, error] = wait_for_callback<detail::Result<T>, std::exception_ptr>(
        [&](auto done) { detail::relay<A, T>(std::forward<A>(awaitable), std::move(done)); },
        CalledFrom::any_thread);
    if (error != nullptr) std::rethrow_exception(error);
    return result.take();
}

}  // namespace mayfly
