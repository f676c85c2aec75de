#pragma once

#include <mayfly/detail/pinned.hpp>
#include <mayfly/usage_error.hpp>

// Needs the library `mayfly-hook`.

namespace mayfly {
namespace detail {
class Control;
}

/// While it lives, this routine's blocking libc calls park it and let the others run: reads and writes, sends
/// and receives, `connect`, `accept`, `poll`, `select`, sleeps and `getaddrinfo`. Other routines, its
/// children among them, are not affected. A cancel makes such a call fail with `ECANCELED`, and the next
/// mayfly wait throw. Make it a local variable; guards nest.
class [[nodiscard]] Cooperative : detail::Pinned {
public:
    /// Throws `UsageError` if the program is linked so that calls would bypass the hooks. Never waits.
    Cooperative();
    ~Cooperative();

private:
    detail::Control* routine_;
};

}  // namespace mayfly
