#pragma once

#include <concepts>
#include <memory>
#include <utility>

#include <mayfly/detail/callback.hpp>
#include <mayfly/detail/ref.hpp>

namespace mayfly::detail {

/// A control block with its callable stored inline. `Base::call` decides what becomes of the result.
template <std::derived_from<Control> Base, class F>
class WithBody final : public Base {
public:
    template <Body G>
    explicit WithBody(std::in_place_t /*tag*/, G&& body) : body_(std::forward<G>(body)) {}

    ~WithBody() override {
        if (!this->started()) std::destroy_at(&body_);
    }

    void run(bool skip) override {
        // Captures die with the routine, on its stack, and not with the last handle.
        const std::unique_ptr<F, Destroy> body(std::addressof(body_));
        if (!skip) this->call(*body);
    }

private:
    struct Destroy {
        void operator()(F* body) const noexcept { std::destroy_at(body); }
    };

    union {
        F body_;
    };
};

template <std::derived_from<Control> Base, Body F>
Ref<Base> launch(F&& body, const Options& options, std::source_location where) {
    refuse_null(body);
    auto control =
        Ref<Base>::adopt(new WithBody<Base, std::decay_t<F>>(std::in_place, std::forward<F>(body)));
    control->admit(options, where);
    return control;
}

}  // namespace mayfly::detail
