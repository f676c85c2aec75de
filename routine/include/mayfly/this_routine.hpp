#pragma once

#include <string_view>

#include <mayfly/clock.hpp>
#include <mayfly/wait.hpp>

namespace mayfly {
namespace detail {

// Each throws `Cancelled` before it switches; the caller checks again after.
void yield(Control& self);
void suspend(Control& self);

}  // namespace detail

namespace this_routine {

/// Goes to the back of the due-now lane, and waits for its turn. Throws `Cancelled`.
[[gnu::always_inline]] inline void yield() {
    detail::Control& self = detail::running();
    detail::yield(self);
    self.check_cancelled();
}

/// Waits until somebody calls `resume()`. Only in a `Routine`. Throws `Cancelled`.
[[gnu::always_inline]] inline void suspend() {
    detail::Control& self = detail::running();
    if (self.kind != detail::Kind::routine) {
        detail::misuse(
            self.kind == detail::Kind::generator
                ? "suspend() inside a Generator, whose reader expects an item; call its Yield, or wait"
                : "suspend() outside a Routine: nobody could resume it; use yield() or a wait");
    }
    detail::suspend(self);
    self.check_cancelled();
}

/// Unique in the process; 0 on a thread's own stack. Never waits.
[[nodiscard]] inline RoutineId id() noexcept {
    return detail::here.running != nullptr ? detail::here.running->id : 0;
}

/// The name from `Options`, or empty. Never waits.
[[nodiscard]] inline std::string_view name() { return detail::running().name(); }

/// Whether a wait would throw `Cancelled` now. Never waits.
[[nodiscard]] bool cancelled() noexcept;

}  // namespace this_routine

/// Waits until the deadline has passed.
inline void sleep_until(Deadline deadline) { Wait("sleep").park(deadline); }

/// Waits for at least `span`, counted from this call. Zero or less is a yield.
template <Duration D>
void sleep_for(D span) {
    sleep_until(Deadline::after(span));
}

}  // namespace mayfly
