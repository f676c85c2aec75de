#pragma once

#include <chrono>
#include <cstdint>

namespace bench {

using Count = std::int64_t;
using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::duration<double, std::nano>;

/// Drives a workload's loop through a warm-up and then a timed pass: `while (meter.next()) operation();`.
/// Any number of routines may share one. Starting and ending them falls outside the timed pass.
class Meter {
public:
    /// Each pass lasts a fixed time, or two operations for each of `participants` if that is longer.
    explicit Meter(Count participants = 1) : least_operations_(2 * participants) {}

    /// Counts the operations that the caller is about to do, or returns false: it must stop. Never waits.
    bool next(Count operations = 1) {
        if (total_ >= next_checkpoint_ && !checkpoint()) [[unlikely]] {
            return false;
        }
        total_ += operations;
        return true;
    }

    /// The operations counted so far, in both passes.
    [[nodiscard]] Count total() const { return total_; }
    /// Whether `next()` has returned false.
    [[nodiscard]] bool over() const { return pass_ == Pass::over; }
    /// Elapsed nanoseconds per operation of the timed pass, once it is over.
    [[nodiscard]] double elapsed_per_operation() const { return per_operation(end_.wall - start_.wall); }
    /// The same in CPU time, user and system.
    [[nodiscard]] double cpu_per_operation() const { return per_operation(end_.cpu - start_.cpu); }

private:
    enum class Pass : std::uint8_t { warm_up, timed, over };
    struct Reading {
        Clock::time_point wall;
        Nanoseconds cpu;
        Count operations;
    };

    bool checkpoint();
    [[nodiscard]] Reading read() const;
    [[nodiscard]] double per_operation(Nanoseconds time) const;

    Count total_ = 0;
    Count next_checkpoint_ = 0;
    Count least_operations_;
    Pass pass_ = Pass::warm_up;
    Reading start_ = read();
    Reading end_ = start_;
};

/// The process's resident memory plus its page tables.
Count bytes_in_use();

}  // namespace bench
