#pragma once

#include "support/actions.hpp"

namespace support {

/// It has no default constructor, copy or assignment, and its move throws when the fuse burns down to zero.
struct Fragile {
    Fragile(int number, int& fuse) : number(number), fuse(fuse) {}
    Fragile(Fragile&& other) : number(other.number), fuse(other.fuse) {  // NOLINT(*-noexcept-move-*)
        if (--fuse == 0) fail_with("the move failed");
        other.number = -1;
    }

    int number;
    int& fuse;
};

/// Makes `step` once more if it throws, which a fuse does only once.
template <std::invocable Step>
auto retry(const Step& step) {
    try {
        return step();
    } catch (const std::runtime_error&) {
        return step();
    }
}

}  // namespace support
