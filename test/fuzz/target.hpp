#pragma once

#include <algorithm>
#include <cstdint>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace fuzz {

/// One of libFuzzer's inputs. Texts come from its front and numbers from its back, so that they mutate apart.
class Input {
public:
    explicit Input(std::string_view bytes) noexcept : rest_(bytes) {}

    [[nodiscard]] bool empty() const noexcept { return rest_.empty(); }

    int number(int least, int most) {
        int value = 0;
        for (int range = most - least; range != 0 && !empty(); range >>= 8) {
            value = (value << 8) | static_cast<unsigned char>(rest_.back());
            rest_.remove_suffix(1);
        }
        return least + (value % (most - least + 1));
    }

    std::string text(std::size_t longest = SIZE_MAX) {
        std::string taken(rest_.substr(0, longest));
        rest_.remove_prefix(taken.size());
        return taken;
    }

private:
    std::string_view rest_;
};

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
using Cuts = std::vector<std::size_t>;

inline Cuts cuts_from(Input& input) {
    Cuts cuts(input.number(1, 4));
    for (std::size_t& size : cuts) size = input.number(1, 16);
    return cuts;
}

/// A stream of bytes that it borrows. With no cuts, they arrive all at once.
class Pieces {
public:
    explicit Pieces(std::string_view bytes, Cuts cuts = {}) : rest_(bytes), cuts_(std::move(cuts)) {}

    std::string_view next(std::size_t most = SIZE_MAX) {
        if (!cuts_.empty()) most = std::min(most, cuts_[turn_++ % cuts_.size()]);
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
