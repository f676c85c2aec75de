#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <new>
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

/// An owned callable whose result is dropped: C++20 has no `std::move_only_function`. A small, plain one is
/// kept in place, and any other behind a pointer.
class Callback {
public:
    Callback() = default;

    template <class F>
        requires(!std::same_as<std::decay_t<F>, Callback>) && Body<F>
    Callback(F&& callable) {  // NOLINT(*-forwarding-reference-overload): constrained above
        using Held = std::decay_t<F>;
        refuse_null(callable);
        if constexpr (fits<Held>) {
            new (held_.room.data()) Held(std::forward<F>(callable));
            held_.call = [](void* room) { static_cast<void>((*std::launder(static_cast<Held*>(room)))()); };
        } else {
            new (held_.room.data()) Held*(new Held(std::forward<F>(callable)));
            held_.call = [](void* room) { static_cast<void>((**std::launder(static_cast<Held**>(room)))()); };
            held_.destroy = [](void* room) { delete *std::launder(static_cast<Held**>(room)); };
        }
    }

    Callback(Callback&& other) noexcept : held_(std::exchange(other.held_, {})) {}
    Callback& operator=(Callback&& other) noexcept {
        Callback taken(std::move(other));
        std::swap(held_, taken.held_);
        return *this;
    }
    Callback(const Callback&) = delete;
    Callback& operator=(const Callback&) = delete;
    ~Callback() {
        if (held_.destroy != nullptr) held_.destroy(held_.room.data());
    }

    explicit operator bool() const noexcept { return held_.call != nullptr; }
    void operator()() const { held_.call(held_.room.data()); }

private:
    using Room = std::array<std::byte, 2 * sizeof(void*)>;

    template <class F>
    static constexpr bool fits =
        std::is_trivially_copyable_v<F> && sizeof(F) <= sizeof(Room) && alignof(F) <= alignof(void*);

    struct Erased {
        void (*call)(void*);
        void (*destroy)(void*);
        Room room;
    };

    mutable Erased held_{};
};

}  // namespace detail
}  // namespace mayfly
