#pragma once

#include <span>

#include "patience.hpp"

#pragma GCC visibility push(hidden)

namespace mayfly::hook {

using Pieces = std::span<const iovec>;

/// What is left of a caller's buffers, which are neither copied nor changed.
class Remainder {
public:
    explicit Remainder(Pieces pieces) noexcept : pieces_(pieces) {}

    /// For the next attempt: all of it, unless a piece is half done.
    [[nodiscard]] Pieces next() const noexcept { return rest_.iov_len != 0 ? Pieces(&rest_, 1) : pieces_; }

    /// False once nothing is left.
    bool advance(std::size_t count) noexcept {
        while (count >= rest_.iov_len) {
            if (pieces_.empty()) return false;
            count -= rest_.iov_len;
            rest_ = pieces_.front();
            pieces_ = pieces_.subspan(1);
        }
        rest_ = {.iov_base = static_cast<char*>(rest_.iov_base) + count, .iov_len = rest_.iov_len - count};
        return true;
    }

private:
    Pieces pieces_;
    iovec rest_{};
};

/// Makes a blocking read or write out of `attempt`s that never block, each of which is told whether it is the
/// first to move bytes. After a short one it goes on if `wants_more` than it has. Bytes that have moved are
/// reported in place of any error.
template <std::invocable<Pieces, bool> Attempt, std::predicate<std::size_t> WantsMore>
Result transfer(Patience& patience, Pieces pieces, Attempt attempt, WantsMore wants_more) {
    Remainder remainder(pieces);
    Result done = 0;
    const Result last = contain([&]() -> Result {
        do {
            const Result result = attempt(remainder.next(), done == 0);
            if (result > 0) {
                done += result;
                if (!remainder.advance(static_cast<std::size_t>(result)) ||
                    !wants_more(static_cast<std::size_t>(done)) || !patience.blocks())
                    break;
                patience.progressed();
                begin_call(&patience.fd());
            } else if (result != -EAGAIN || !patience.wait()) {
                return result;
            }
        } while (done == 0 || !patience.would_take_error());
        return 0;
    });
    return done != 0 ? done : last;
}

}  // namespace mayfly::hook

#pragma GCC visibility pop
