#pragma once

#include <array>
#include <cstdint>

extern "C" {
/// Saves the caller's context on its stack, stores its address, and continues the other context.
[[gnu::visibility("hidden")]] void mayfly_switch(void** save_to, void* continue_from) noexcept;
/// Continues the other context, and never comes back.
[[gnu::visibility("hidden"), noreturn]] void mayfly_jump(void* continue_from) noexcept;
/// Calls `function` so that, to an unwinder, the saved context seems to have called it.
[[gnu::visibility("hidden")]] void mayfly_call_as(void* context, void (*function)(void*),
                                                  void* argument) noexcept;
/// Where the first switch to a routine lands. It calls `mayfly_run_routine`.
[[gnu::visibility("hidden")]] void mayfly_first_return();
[[gnu::visibility("hidden"), noreturn]] void mayfly_run_routine() noexcept;
}

namespace mayfly::detail {

/// A count that rises at least once a nanosecond, and is much cheaper to read than the clock.
inline std::uint64_t cpu_ticks() noexcept { return __builtin_ia32_rdtsc(); }

/// Gives the calling function a frame pointer, so that a profiler which follows them finds the chain's end.
[[gnu::always_inline]] inline void keep_frame_pointer() noexcept {
    asm("" : : "r"(__builtin_frame_address(0)));
}

/// What `mayfly_switch` leaves on a stack.
struct alignas(16) SwitchFrame {
    std::uint32_t mxcsr;
    std::uint32_t x87_control;
    std::array<void*, 6> registers;
    void (*return_address)();

    /// Makes this the frame of a routine that has yet to start, with the ABI's floating-point defaults.
    void prepare_first() noexcept {
        mxcsr = 0x1f80;
        x87_control = 0x37f;
        return_address = &mayfly_first_return;
    }
};

static_assert(sizeof(SwitchFrame) == 64);

}  // namespace mayfly::detail
