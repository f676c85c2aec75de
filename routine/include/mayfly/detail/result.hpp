#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

namespace mayfly::detail {

/// Room for what a callable returns, be it a value, a reference or nothing.
template <class T>
class Result {
public:
    template <std::invocable F>
    void fill(F&& callable) {
        if constexpr (std::is_void_v<T>) {
            std::forward<F>(callable)();
            held_.emplace();
        } else if constexpr (std::is_reference_v<T>) {
            T&& referent = std::forward<F>(callable)();
            held_.emplace(std::addressof(referent));
        } else {
            held_.emplace(std::forward<F>(callable)());
        }
    }

    /// `fill` with one move, so that a value stays with the caller if that throws.
    template <std::convertible_to<T> U>
    void set(U&& value) {
        if constexpr (std::same_as<std::remove_cvref_t<U>, T>) {
            held_.emplace(std::forward<U>(value));
        } else {
            fill([&]() -> T { return std::forward<U>(value); });
        }
    }

    [[nodiscard]] bool filled() const noexcept { return held_.has_value(); }
    void clear() noexcept { held_.reset(); }

    /// A value is handed out once; nothing and references are handed out any number of times.
    // NOLINTBEGIN(*-unchecked-optional-access): callers ask `filled()`
    T take() {
        if constexpr (std::is_reference_v<T>) {
            return static_cast<T>(**held_);
        } else if constexpr (!std::is_void_v<T>) {
            return take_value();
        }
    }

private:
    struct Nothing {};
    using Held = std::conditional_t<
        std::is_void_v<T>, Nothing,
        std::conditional_t<std::is_reference_v<T>, std::add_pointer_t<T>, std::remove_cv_t<T>>>;

    // By itself, because GCC elides the second move only for a variable in a function's outermost block.
    Held take_value() {
        Held value = std::move(*held_);
        held_.reset();
        return value;
    }
    // NOLINTEND(*-unchecked-optional-access)

    std::optional<Held> held_;
};

}  // namespace mayfly::detail
