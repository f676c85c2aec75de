#pragma once

#include <sys/types.h>
#include <ucontext.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>

#include <mayfly/detail/pinned.hpp>
#include <mayfly/watchdog.hpp>

#include "diagnostics/unwind.hpp"
#include "switch/interrupted.hpp"

namespace mayfly::detail {

/// Lets another thread ask the one that made it, by a signal, where it stands.
class Probe : Pinned {
public:
    /// Throws `UsageError` if the thread has a probe, or the program has taken the signal.
    Probe();
    ~Probe();

    /// From the other thread: fills in the name and backtrace, if `stall.id` is still the running routine.
    void ask(Stall& stall);

private:
    enum class Phase : std::uint8_t { quiet, asked, answering, answered };

    static void on_signal(int signal, siginfo_t* info, void* context);
    void answer(ucontext_t& context) noexcept;
    [[nodiscard]] BlockedCall blocked_call() const;

    pid_t thread_;
    std::atomic<Phase> phase_{Phase::quiet};
    BlockedCall call_;  // when the thread was asked
    RoutineId routine_ = 0;
    std::array<char, 200> name_{};
    std::size_t name_length_ = 0;
    Capture capture_;
};

}  // namespace mayfly::detail
