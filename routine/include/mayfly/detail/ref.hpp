#pragma once

#include <concepts>
#include <utility>

#include <mayfly/detail/control.hpp>

namespace mayfly::detail {

/// Keeps a control block in memory.
template <std::derived_from<Control> C>
class Ref {
public:
    Ref() = default;
    explicit Ref(C& control) noexcept : control_(&control) { ++control.references; }
    Ref(const Ref&) = delete;
    Ref& operator=(const Ref&) = delete;
    Ref(Ref&& other) noexcept : control_(std::exchange(other.control_, nullptr)) {}
    Ref& operator=(Ref&& other) noexcept {
        Ref taken(std::move(other));
        std::swap(control_, taken.control_);
        return *this;
    }
    ~Ref() {
        if (control_ != nullptr) control_->unref();
    }

    /// Takes over the reference that a new control block starts with.
    [[nodiscard]] static Ref adopt(C* control) noexcept {
        Ref ref;
        ref.control_ = control;
        return ref;
    }

    explicit operator bool() const noexcept { return control_ != nullptr; }
    C* operator->() const noexcept { return control_; }
    C& operator*() const noexcept { return *control_; }

    /// The control block, for a call that needs one.
    [[nodiscard]] C& checked() const {
        if (control_ == nullptr)
            misuse("this handle is empty: it was moved from, detached or never given a routine");
        return *control_;
    }

private:
    C* control_ = nullptr;
};

/// The reference that owns a routine: dropping it unwinds the routine.
template <std::derived_from<Control> C>
class Owner : public Ref<C> {
public:
    Owner() = default;
    explicit Owner(Ref<C> ref) noexcept : Ref<C>(std::move(ref)) {}
    Owner(const Owner&) = delete;
    Owner& operator=(const Owner&) = delete;
    Owner(Owner&&) noexcept = default;
    Owner& operator=(Owner&& other) noexcept {
        Owner taken(std::move(other));
        std::swap<Ref<C>>(*this, taken);
        return *this;
    }
    ~Owner() {
        // Moved out first: unwinding may destroy whatever holds this handle.
        const Ref<C> ref = std::move(*this);
        if (ref && !ref->ended()) ref->unwind();
    }
};

}  // namespace mayfly::detail
