#pragma once

// What depends on the CPU, whichever back end switches. interrupted.hpp has the rest.

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace mayfly::detail {

/// A count that rises steadily, and is as cheap to read as time can be.
inline std::uint64_t cpu_ticks() noexcept;
/// How far it rises in some microseconds, 16 at most.
inline std::uint64_t few_ticks() noexcept;

#ifdef __x86_64__

constexpr std::size_t switch_frame_size = 64;

inline std::uint64_t cpu_ticks() noexcept { return __builtin_ia32_rdtsc(); }
inline std::uint64_t few_ticks() noexcept { return 16'000; }

#elif defined(__aarch64__)

constexpr std::size_t switch_frame_size = 176;

inline std::uint64_t cpu_ticks() noexcept {
    std::uint64_t ticks = 0;
    asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

inline std::uint64_t few_ticks() noexcept {
    std::uint64_t per_second = 0;  // from a few million to a billion
    asm("mrs %0, cntfrq_el0" : "=r"(per_second));
    return per_second >> 17U;
}

#else

constexpr std::size_t switch_frame_size = 16;

inline std::uint64_t cpu_ticks() noexcept {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}
inline std::uint64_t few_ticks() noexcept { return 8'000; }

#endif

}  // namespace mayfly::detail
