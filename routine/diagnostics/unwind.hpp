#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <mayfly/backtrace.hpp>

namespace mayfly::detail {

/// A backtrace that needs no allocation, so that a signal handler can take one.
class Capture {
public:
    /// The caller's stack.
    void from_here() noexcept;
    /// In a signal handler: the stack that the signal interrupted.
    void from_interrupted() noexcept;
    /// The stack of a routine that has switched away. It runs nothing there, and writes nothing.
    void from_parked(void* stack_pointer) noexcept;

    [[nodiscard]] Backtrace backtrace() const { return {{addresses_.begin(), addresses_.begin() + count_}}; }

private:
    enum class Start : std::uint8_t { now, at_signal, after_call_as };

    void walk(Start start) noexcept;

    std::array<std::uintptr_t, 64> addresses_{};
    std::ptrdiff_t count_ = 0;
};

}  // namespace mayfly::detail
