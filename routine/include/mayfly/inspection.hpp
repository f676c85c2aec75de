#pragma once

#include <cstddef>
#include <cstdint>
#include <source_location>
#include <string>
#include <vector>

#include <mayfly/backtrace.hpp>
#include <mayfly/clock.hpp>
#include <mayfly/options.hpp>

namespace mayfly {

/// One routine as `Environment::routines` found it.
struct RoutineInfo {
    RoutineId id = 0;
    std::string name;
    RoutineState state = RoutineState::created;
    bool cancelled = false;
    /// What it waits on, such as "Channel::receive"; empty unless it is waiting.
    std::string waits_on;
    /// The first ten routines that hold what it waits for, where the primitive knows them.
    std::vector<RoutineId> held_up_by;
    bool has_deadline = false;
    /// Its line is 0 for a callback and for the thread's own stack.
    std::source_location spawned_at;
    /// Where it stands, or, if it failed, where it threw. Empty before it starts.
    Backtrace backtrace;
    /// The `what()` of a failure that nobody has joined.
    std::string error;
    /// 0 for the thread's own stack.
    std::size_t stack_size = 0;
    /// The deepest that its stack has been, in whole pages. A pooled stack remembers its earlier routines.
    std::size_t stack_high_water = 0;
};

/// A thread's totals since its environment was made, and its present sizes.
struct Counters {
    std::uint64_t switches = 0;
    /// Routines made ready by a spawn or by the end of a wait.
    std::uint64_t wakeups = 0;
    /// Times that the loop had nothing due, and slept or returned to its host.
    std::uint64_t loop_sleeps = 0;
    std::uint64_t timers_fired = 0;
    std::size_t timers_pending = 0;
    /// How long after its deadline the loop noticed a timer: the last time, and the worst.
    Clock::duration loop_lag{};
    Clock::duration worst_loop_lag{};
    std::size_t routines = 0;
    /// Stacks that exist, in use or pooled, and their address space. Only touched pages cost memory.
    std::size_t stacks = 0;
    std::size_t stack_bytes = 0;
    /// Of those, the touched ones that wait in the pool.
    std::size_t spare_stacks = 0;
};

}  // namespace mayfly
