#include "churn.hpp"

#include <bit>
#include <cstddef>
#include <utility>

namespace {

/// Each value is a variable of its own, which an array's elements would not be.
[[gnu::always_inline]] inline std::uint64_t mix(int rounds, void (*between)(), auto... values) {
    for (int round = 0; round < rounds; ++round) {
        ((values = static_cast<decltype(values)>(round) - values), ...);
        between();
    }
    std::uint64_t sum = 0;
    ((sum = (sum * 31) + std::bit_cast<std::uint64_t>(values)), ...);
    return sum;
}

template <std::size_t... Index>
std::uint64_t mix_both_kinds(std::uint64_t seed, int rounds, void (*between)(),
                             std::index_sequence<Index...> /*all*/) {
    const volatile std::uint64_t unknown = seed * 1000;  // so that no value can be worked out from another
    return mix(rounds, between, std::uint64_t{unknown + Index}..., static_cast<double>(unknown + Index)...);
}

}  // namespace

std::uint64_t churn(std::uint64_t seed, int rounds, void (*between)()) {
    return mix_both_kinds(seed, rounds, between, std::make_index_sequence<12>());
}
