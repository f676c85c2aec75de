#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include <mayfly/detail/pinned.hpp>
#include <mayfly/usage_error.hpp>

namespace mayfly {

/// What a routine can run: a callable without arguments, move-only or not.
template <class F>
concept Body = std::invocable<std::decay_t<F>&> &&  // first, or moving a `Routine` would ask this again
               std::constructible_from<std::decay_t<F>, F>;

namespace detail {

/// A null function pointer would crash later, far from the mistake.
template <class F>
void refuse_null(const F& callable) {
    if constexpr (std::is_pointer_v<F>) {
        if (callable == nullptr) misuse("the callable is a null pointer");
    }
}

/// An owned callable whose result is dropped: C++20 has no `std::move_only_function`.
class Callback {
public:
    Callback() = default;

    template <class F>
        requires(!std::same_as<std::decay_t<F>, Callback>) && Body<F>
    Callback(F&& callable) {  // NOLINT(*-forwarding-reference-overload): constrained above
        refuse_null(callable);
        held_ = std::make_unique<Held<std::decay_t<F>>>(std::forward<F>(callable));
    }

    explicit operator bool() const noexcept { return held_ != nullptr; }
    void operator()() const { held_->call(); }

private:
    struct Base : Pinned {
        virtual ~Base() = default;
        virtual void call() = 0;
    };

    template <class F>
    struct Held final : Base {
        explicit Held(F&& callable) : callable(std::move(callable)) {}
        explicit Held(const F& callable) : callable(callable) {}
        void call() override { static_cast<void>(callable()); }
        F callable;
    };

    std::unique_ptr<Base> held_;
};

}  // namespace detail
}  // namespace mayfly
