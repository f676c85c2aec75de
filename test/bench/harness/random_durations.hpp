#pragma once

#include <chrono>
#include <cstdint>

namespace bench {

/// Durations spread evenly over a range. The sequence is the same in every run and every program, and
/// costs two multiplications a step, where the standard engines would show in the figures.
class RandomDurations {
public:
    using Duration = std::chrono::microseconds;

    /// The range may span up to an hour.
    RandomDurations(Duration shortest, Duration longest)
        : shortest_(shortest), span_(static_cast<std::uint64_t>((longest - shortest).count())) {}

    /// The next in the sequence. Never waits.
    Duration next() {
        state_ = (state_ * 6364136223846793005U) + 1;  // Knuth's multiplier for a 64-bit generator
        return shortest_ + Duration(((state_ >> 32U) * span_) >> 32U);
    }

private:
    Duration shortest_;
    std::uint64_t span_;
    std::uint64_t state_ = 1;
};

}  // namespace bench
