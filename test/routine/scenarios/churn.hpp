#pragma once

#include <cstdint>

/// A checksum that keeps more values alive across `between` than there are callee-saved registers, of the
/// integer and of the floating-point kind.
std::uint64_t churn(std::uint64_t seed, int rounds, void (*between)());
