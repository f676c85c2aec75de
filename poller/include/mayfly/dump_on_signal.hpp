#pragma once

#include <csignal>

#include <mayfly/detail/pinned.hpp>

namespace mayfly {

/// While it lives, the signal makes the loop of the thread that made it print `Environment::dump()` to
/// stderr. It does not keep the loop alive. A process can have one. A routine that never gives up the thread
/// keeps the dump from being made; a `Watchdog` names that one.
class [[nodiscard]] DumpOnSignal : detail::Pinned {
public:
    /// Throws `UsageError` if the signal has a handler or cannot have one.
    explicit DumpOnSignal(int signal = SIGQUIT);
    /// Puts back what the signal did before.
    ~DumpOnSignal();

private:
    int signal_;
    struct sigaction previous_{};
};

}  // namespace mayfly
