#pragma once

// What each back end provides. They differ only in the objects that are linked, so no header names one.

#include <array>
#include <cstddef>

#include "switch/cpu.hpp"

extern "C" {
/// Saves the caller's context on its stack, stores its address, and continues the other context.
[[gnu::visibility("hidden")]] void mayfly_switch(void** save_to, void* continue_from) noexcept;
/// Continues the other context, and never comes back.
[[gnu::visibility("hidden"), noreturn]] void mayfly_jump(void* continue_from) noexcept;
/// Calls `function` so that, to an unwinder, the saved context seems to have called it, through one frame.
[[gnu::visibility("hidden")]] void mayfly_call_as(void* context, void (*function)(void*),
                                                  void* argument) noexcept;
/// The scheduler's side: what `mayfly_entry`, the outermost frame of every routine, calls.
[[gnu::visibility("hidden"), noreturn]] void mayfly_run_routine() noexcept;
}

namespace mayfly::detail {

/// "assembly" or "ucontext".
[[gnu::visibility("hidden")]] extern const char* const switch_name;

/// Room for a context at the top of a stack. Its layout is the back end's.
struct alignas(16) SwitchFrame {
    std::array<std::byte, switch_frame_size> bytes;

    /// Makes this the context of every routine that starts below it, with the ABI's floating-point defaults.
    [[gnu::visibility("hidden")]] void prepare_first() noexcept;
};

/// Lays out, in the free stack below a saved context, one that calls `function` as if from `mayfly_entry`.
/// It can be continued once, and `function` must not return.
[[gnu::visibility("hidden")]] void* context_below(void* context, void (*function)()) noexcept;

/// Gives the calling function a frame pointer, so that a profiler which follows them finds the chain's end.
[[gnu::always_inline]] inline void keep_frame_pointer() noexcept {
    asm("" : : "r"(__builtin_frame_address(0)));
}

}  // namespace mayfly::detail
