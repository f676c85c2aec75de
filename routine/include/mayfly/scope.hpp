#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <type_traits>
#include <utility>

#include <mayfly/cancel.hpp>
#include <mayfly/detail/children.hpp>
#include <mayfly/detail/join.hpp>

namespace mayfly {

/// Refers to a child of a `Scope` or a `TaskGroup` without owning it: dropping it changes nothing.
class Child {
public:
    /// An empty handle. `done()` is true and `cancel()` does nothing; the rest throw `UsageError`.
    Child() = default;
    explicit Child(detail::Ref<detail::ChildControl> control) noexcept : control_(std::move(control)) {}

    /// Cancels this child alone, which is no failure. Never waits.
    void cancel() {
        if (control_) control_->request_cancel();
    }

    /// Waits until the child has ended, however it ends.
    void wait() {
        const detail::Ref child(control_.checked());
        detail::wait_for_end(*child, Deadline::never());
    }

    /// Neither of these waits.
    [[nodiscard]] bool done() const noexcept { return !control_ || control_->ended(); }
    [[nodiscard]] RoutineId id() const { return control_.checked().id; }

private:
    detail::Ref<detail::ChildControl> control_;
};

/// Independent tasks, such as a server's clients. A failure goes to the error handler at once and spares the
/// rest. Destroying the group cancels its tasks and unwinds them.
class TaskGroup final : detail::Children {
public:
    TaskGroup() = default;
    ~TaskGroup() { unwind(); }

    /// Queues `body`, and frees it as soon as it ends. Its result is dropped. Never waits.
    template <Body F>
    Child spawn(F&& body, const Options& options = {},
                std::source_location where = std::source_location::current()) {
        return Child(Children::spawn(std::forward<F>(body), options, where));
    }

    /// Waits until the group is empty. If the caller is cancelled instead, the tasks go on.
    void join();

    /// Cancels every task, and every one that is spawned before the group has been joined. Never waits.
    using Children::cancel;
    /// The number of tasks that have not ended.
    using Children::size;
};

/// The children of one `scope` call.
class Scope final : detail::Children {
public:
    /// Queues `body`, and frees it as soon as it ends. Its result is dropped. Never waits.
    template <Body F>
    Child spawn(F&& body, const Options& options = {},
                std::source_location where = std::source_location::current()) {
        return Child(Children::spawn(std::forward<F>(body), options, where));
    }

    /// Waits until every child has ended. Even when it throws, it has cancelled and unwound them first, so
    /// children may borrow the locals of a body that ends with this call.
    void join();

    /// Cancels the body and every child, present or future; `scope` then returns normally. Never waits.
    void cancel();

    /// The number of children that have not ended.
    using Children::size;

private:
    template <std::invocable<Scope&> F>
        requires std::is_void_v<std::invoke_result_t<F, Scope&>>
    friend void scope(F&& body);

    Scope() : region_(false) {}
    ~Scope() = default;

    void failed(std::exception_ptr& error) noexcept override;
    void joined() noexcept override;
    /// For a `catch (...)` around the body.
    void body_threw() noexcept;
    void rethrow();

    detail::Region region_;
    std::exception_ptr failure_;
    bool cancelled_from_outside_ = false;
};

/// Calls `body`, and waits until it and all its children have ended. A failure cancels the rest and is then
/// rethrown; further failures go to the error handler.
template <std::invocable<Scope&> F>
    requires std::is_void_v<std::invoke_result_t<F, Scope&>>
void scope(F&& body) {
    Scope children;
    try {
        std::forward<F>(body)(children);
        if (children.size() != 0) children.join();
    } catch (...) {
        children.body_threw();
    }
    children.rethrow();
}

}  // namespace mayfly
