#pragma once

#include <cstddef>

namespace mayfly::detail {

/// Makes any access fault in `count` ranges of `size` bytes that begin `stride` apart, in private anonymous
/// memory. Returns 0, or the `errno` that stopped it. Guards outlast `MADV_DONTNEED`.
[[nodiscard]] int install_guards(std::byte* first, std::size_t size, std::size_t stride,
                                 unsigned count) noexcept;

}  // namespace mayfly::detail
