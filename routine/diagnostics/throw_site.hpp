#pragma once

#include <mayfly/detail/control.hpp>

// Goes beside the `try` that ends a routine. The unwinder asks that function's personality routine whether it
// handles an exception while the thrower's frames still stand, and asks only if no inner handler did. So ours
// sees the throw site of an escaping exception, and costs a handled one nothing.
#define MAYFLY_NOTE_THROW_SITES() asm(".cfi_personality 0x1b, mayfly_personality")

namespace mayfly::detail {

/// Call in the handler, once the routine's `error` is set.
void keep_throw_site(Control& routine) noexcept;
/// Call in a handler that passes `error` on by rethrowing it later, so that the first site is the one to
/// show.
void hold_throw_site(Control& routine, const std::exception_ptr& error) noexcept;
/// `heir` is about to rethrow the exception of `failed`. Should it escape again, the first site is the one to
/// show.
void pass_throw_site(const Control& failed, Control& heir) noexcept;

}  // namespace mayfly::detail
