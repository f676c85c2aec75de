#pragma once

#include <concepts>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include <mayfly/detail/result.hpp>
#include <mayfly/event.hpp>

namespace mayfly {

/// The promise was destroyed before it was kept.
class BrokenPromise : public BrokenWait {
public:
    BrokenPromise() : BrokenWait("mayfly: the Promise was destroyed without a value") {}
};

namespace detail {

template <class T>
struct FutureState {
    Event settled;
    Result<T> result;
    std::exception_ptr error;
    bool broken = false;
    bool has_future = false;
};

template <class T>
FutureState<T>& checked(const std::shared_ptr<FutureState<T>>& state) {
    if (state == nullptr) misuse("this Promise or Future is empty: it was moved from or never given a state");
    return *state;
}

}  // namespace detail

template <class T>
class Promise;

/// The receiving end of a `Promise`, on the same thread.
template <class T = void>
class [[nodiscard]] Future {
public:
    Future() = default;
    Future(Future&&) noexcept = default;
    Future& operator=(Future&&) noexcept = default;
    Future(const Future&) = delete;
    Future& operator=(const Future&) = delete;
    ~Future() = default;

    /// Waits, then returns the value, rethrows the promise's exception, or throws `BrokenPromise`.
    /// A value is handed out once. If the wait is cancelled, the value is kept for the next call.
    T get() {
        const auto held = state();
        held->settled.wait_as("Future", Deadline::never());
        if (held->broken) throw BrokenPromise();
        if (held->error != nullptr) std::rethrow_exception(held->error);
        if (!held->result.filled()) detail::misuse("an earlier get() took this Future's value");
        return held->result.take();
    }

    /// Waits until `get()` would not.
    void wait() { wait_until(Deadline::never()); }

    /// `wait()`, but false if the deadline comes first.
    bool wait_until(Deadline deadline) { return state()->settled.wait_as("Future", deadline); }

    template <Duration D>
    bool wait_for(D span) {
        return wait_until(Deadline::after(span));
    }

    /// Whether `get()` would return or throw at once. Never waits.
    [[nodiscard]] bool ready() const { return state()->settled.is_set(); }
    /// False for an empty future. Never waits.
    [[nodiscard]] bool valid() const noexcept { return state_ != nullptr; }

    /// For the library's own adapters.
    [[nodiscard]] std::shared_ptr<detail::FutureState<T>> state() const {
        detail::checked(state_);
        return state_;
    }

private:
    friend Promise<T>;
    explicit Future(std::shared_ptr<detail::FutureState<T>> state) noexcept : state_(std::move(state)) {}

    std::shared_ptr<detail::FutureState<T>> state_;
};

/// Gives its `Future` one value or exception. Nothing here waits. Destroying it unkept breaks the future.
template <class T = void>
class Promise {
public:
    Promise() : state_(std::make_shared<detail::FutureState<T>>()) {}
    Promise(Promise&&) noexcept = default;
    Promise& operator=(Promise&& other) noexcept {
        Promise taken(std::move(other));
        std::swap(state_, taken.state_);
        return *this;
    }
    Promise(const Promise&) = delete;
    Promise& operator=(const Promise&) = delete;

    ~Promise() {
        if (state_ == nullptr || state_->settled.is_set()) return;
        state_->broken = true;
        state_->settled.set();
    }

    /// Can be called once.
    Future<T> get_future() {
        if (std::exchange(detail::checked(state_).has_future, true))
            detail::misuse("a Promise has only one Future");
        return Future<T>(state_);
    }

    template <std::convertible_to<T> U = T>
    void set_value(U&& value) {
        unsettled().result.set(std::forward<U>(value));
        state_->settled.set();
    }

    void set_value()
        requires std::is_void_v<T>
    {
        unsettled().result.fill([] {});
        state_->settled.set();
    }

    void set_exception(std::exception_ptr error) {
        if (error == nullptr)
            detail::misuse("set_exception needs an exception, and was given a null pointer");
        unsettled().error = std::move(error);
        state_->settled.set();
    }

private:
    detail::FutureState<T>& unsettled() {
        if (detail::checked(state_).settled.is_set()) detail::misuse("this Promise has been set already");
        // Refuses another thread before the value is moved.
        static_cast<void>(detail::CaseAccess::waiters(state_->settled).front());
        return *state_;
    }

    std::shared_ptr<detail::FutureState<T>> state_;
};

}  // namespace mayfly
