#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <cstdint>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fuzz {

using Input = FuzzedDataProvider;

/// A property of a parser, which `--target=NAME` picks.
struct Target {
    Target(std::string_view name, void (*check)(Input&)) noexcept;
};

/// Aborts unless it holds, so that libFuzzer keeps the input.
void expect(bool holds, std::source_location where = std::source_location::current());

inline bool has_control_byte(std::string_view text) {
    return std::ranges::any_of(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; });
}

/// The sizes of the pieces in which bytes arrive, again and again.
using Cuts = std::vector<std::uint8_t>;

inline Cuts cuts_from(Input& input) {
    Cuts cuts(input.ConsumeIntegralInRange(1, 4));
    for (std::uint8_t& size : cuts) size = input.ConsumeIntegralInRange<std::uint8_t>(1, 16);
    return cuts;
}

/// A stream of bytes that it borrows. With no cuts, they arrive all at once.
class Pieces {
public:
    explicit Pieces(std::string_view bytes, Cuts cuts = {}) : rest_(bytes), cuts_(std::move(cuts)) {}

    std::string_view next(std::size_t most = SIZE_MAX) {
        if (!cuts_.empty()) most = std::min<std::size_t>(most, cuts_[turn_++ % cuts_.size()]);
        const std::string_view piece = rest_.substr(0, most);
        rest_.remove_prefix(piece.size());
        return piece;
    }

    std::size_t read_some(std::span<char> buffer) {
        return next(buffer.size()).copy(buffer.data(), buffer.size());
    }

private:
    std::string_view rest_;
    Cuts cuts_;
    std::size_t turn_ = 0;
};

}  // namespace fuzz
