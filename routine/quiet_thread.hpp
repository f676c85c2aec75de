#pragma once

#include <array>
#include <concepts>
#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

#include <mayfly/detail/pinned.hpp>

namespace mayfly::detail {

/// Raised by the instruction that failed, on its own thread.
inline constexpr std::array fault_signals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};

/// Holds signals back from the calling thread while it lives.
class SignalsBlocked : Pinned {
public:
    SignalsBlocked() noexcept {
        sigset_t blocked;
        sigfillset(&blocked);
        // Blocking a fault would only keep the program's crash handler from running.
        for (const int fault : fault_signals) sigdelset(&blocked, fault);
        pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
    }
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

private:
    sigset_t previous_{};
};

/// A thread that takes none of the program's signals, from its first instruction on. Throws
/// `std::system_error`, which says `failure`.
template <std::invocable F>
std::thread quiet_thread(const char* failure, F body) try {
    const SignalsBlocked inherited;
    return std::thread(std::move(body));
} catch (const std::system_error& error) {
    throw std::system_error(error.code(), failure);
}

}  // namespace mayfly::detail
