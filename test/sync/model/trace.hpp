#pragma once

// What a run of a program shows, and the two ways to get it.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "program.hpp"

namespace model {

enum class Outcome : std::uint8_t {
    ok,
    skipped,    ///< the step does not apply to what its slot holds
    not_ready,  ///< the wait's own deadline passed, or a `try_` call would have had to wait
    closed,
    cancelled,
    timed_out,
    task_cancelled,
    broken,
    deadlock,
    misuse,
    failed,
    reported,  ///< no step: the error handler was given the failure of the line in `value`
};

/// What a slot's handle says.
enum class State : std::uint8_t { created, ready, running, suspended, waiting, finished, failed, empty };

struct Result {
    Outcome outcome = Outcome::ok;
    /// What was received, or the line that failed.
    int value = 0;
    /// The line of the select's case that happened.
    int chosen = 0;

    bool operator==(const Result&) const = default;
};

/// The end of one step, with all that can be seen at that moment.
struct Event {
    int line = 0;
    Result result;
    int second = 0;
    std::array<State, slots> states{};
    std::array<int, primitives> waiters{};
    std::array<int, primitives> buffered{};
    std::array<int, primitives> permits{};

    bool operator==(const Event&) const = default;
};

using Trace = std::vector<Event>;

/// Runs the program on the library, under a virtual clock.
[[nodiscard]] Trace run(const Program& program);

/// Where a trace parts from every run that the model allows, and what the closest one does there.
struct Difference {
    std::size_t index = 0;
    std::optional<Event> expected;
};

[[nodiscard]] std::optional<Difference> compare(const Program& program, const Trace& trace);

}  // namespace model
