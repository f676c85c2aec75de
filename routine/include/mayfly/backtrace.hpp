#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

namespace mayfly {

/// One call in a backtrace. What the program's symbols do not tell is empty, or 0.
struct Frame {
    std::uintptr_t address = 0;
    std::string function;
    std::string file;
    int line = 0;
};

/// The innermost 64 calls of a stack, as addresses. Names are looked up only when they are asked for.
struct Backtrace {
    std::vector<std::uintptr_t> addresses;

    /// Innermost first, with inlined calls. Never waits.
    [[nodiscard]] std::vector<Frame> frames() const;
    /// An indented line for each frame, without mayfly's internals and with recursion folded. Never waits.
    [[nodiscard]] std::string to_string() const;

    auto operator<=>(const Backtrace&) const = default;
};

}  // namespace mayfly
