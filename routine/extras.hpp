#pragma once

#include <memory>
#include <string>
#include <vector>

#include <mayfly/backtrace.hpp>
#include <mayfly/detail/control.hpp>

namespace mayfly::detail {

/// What few routines have, kept out of the control block.
struct Extras {
    struct Local {
        std::weak_ptr<void> key;
        const void* key_address;
        std::shared_ptr<void> value;
    };

    static Extras& of(Control& routine) {
        if (routine.extras == nullptr) routine.extras = new Extras;
        return *routine.extras;
    }

    /// Newest first. A destructor may wait, or use another local.
    void destroy_locals() noexcept {
        while (!locals.empty()) {
            const Local last = std::move(locals.back());
            locals.pop_back();
        }
    }

    std::string name;
    std::vector<Local> locals;
    Backtrace throw_site;
    const void* inherited_error = nullptr;  // another routine's exception that this one rethrew
    Backtrace inherited_site;
    unsigned cooperative_guards = 0;  // see the libc hooks
};

}  // namespace mayfly::detail
