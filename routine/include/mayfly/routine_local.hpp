#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <utility>

#include <mayfly/detail/block_allocator.hpp>
#include <mayfly/detail/pinned.hpp>

namespace mayfly {
namespace detail {

/// The running routine's value for a key, or null.
void* find_local(const std::shared_ptr<void>& key) noexcept;
void* add_local(const std::shared_ptr<void>& key, std::shared_ptr<void> value);
void erase_local(const std::shared_ptr<void>& key) noexcept;

template <class T, std::invocable F>
std::shared_ptr<void> make_local(const F& make) {
    // Made in place, since `T` need not be movable.
    struct Made {
        explicit Made(const F& make) : value(make()) {}
        T value;
    };
    const auto made = std::allocate_shared<Made>(BlockAllocator<Made>(), make);
    return {made, std::addressof(made->value)};
}

}  // namespace detail

/// A variable of which each routine has its own. A value is made on first use, and destroyed, newest first
/// and on the routine's stack, when the routine ends. It may be a global that all threads share.
template <class T>
class RoutineLocal : detail::Pinned {
public:
    /// Values are value-initialised.
    RoutineLocal()
        requires std::default_initializable<T>
        : RoutineLocal([] { return T(); }) {}

    /// Values are what `make` returns.
    template <std::invocable F>
    explicit RoutineLocal(F make)
        : key_(std::make_shared<Make>([make = std::move(make)] { return detail::make_local<T>(make); })) {}

    ~RoutineLocal() { reset(); }

    /// These give the running routine's value. They wait only if making it does.
    T& get() {
        void* value = detail::find_local(key_);
        if (value == nullptr) value = detail::add_local(key_, (*static_cast<Make*>(key_.get()))());
        return *static_cast<T*>(value);
    }
    T& operator*() { return get(); }
    T* operator->() { return std::addressof(get()); }

    /// Whether the running routine has a value yet. Never waits.
    [[nodiscard]] bool has_value() const noexcept { return detail::find_local(key_) != nullptr; }
    /// Destroys the running routine's value. Waits only if its destructor does.
    void reset() noexcept { detail::erase_local(key_); }

private:
    using Make = std::function<std::shared_ptr<void>()>;

    std::shared_ptr<void> key_;
};

}  // namespace mayfly
