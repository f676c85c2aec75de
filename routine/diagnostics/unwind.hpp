#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <mayfly/backtrace.hpp>
#include <mayfly/detail/control.hpp>

namespace mayfly::detail {

/// A backtrace that needs no allocation, so that a signal handler can take one. It follows a routine
/// from inside `on_thread_stack` back to its own stack.
class Capture {
public:
    /// The caller's stack.
    void from_here() noexcept;
    /// In a signal handler: the stack that the signal interrupted.
    void from_interrupted() noexcept;
    /// The frames of a routine that has started. It needs no room on a parked stack.
    void from(const Control& routine) noexcept;

    [[nodiscard]] Backtrace backtrace() const { return {{addresses_.begin(), addresses_.begin() + count_}}; }

private:
    enum class Start : std::uint8_t { now, at_signal, after_call_as };

    void from_running(Start start) noexcept;
    void walk(Start start) noexcept;
    void walk_parked(void* context) noexcept;
    /// Adds the frames that `routine` left behind, if the walk has ended where its loan began.
    void leave_loan(const Control& routine) noexcept;

    std::array<std::uintptr_t, 64> addresses_{};
    std::ptrdiff_t count_ = 0;
    std::uintptr_t call_as_ = 0;  // the address in the last frame that is not the parked routine's
    bool at_loan_ = false;
};

}  // namespace mayfly::detail
