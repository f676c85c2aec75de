#pragma once

// The random programs that both the library and the model run.

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace model {

/// Slot 0 is the thread's own stack. Each other slot has a script, and room for one handle.
constexpr int slots = 8;
/// Of conditions, channels, semaphores and mutexes alike.
constexpr int primitives = 2;
constexpr int for_ever = -1;

enum class Action : std::uint8_t {
    // On a slot.
    start,
    resume,
    cancel,
    join,
    await_end,
    detach,
    destroy,
    // On the routine itself.
    suspend,
    yield,
    sleep,
    fail,
    // On a primitive. Each `renew` destroys it and makes another.
    wait,
    notify_one,
    notify_all,
    renew_condition,
    send,
    receive,
    try_send,
    try_receive,
    close,
    renew_channel,
    acquire,
    release,
    renew_semaphore,
    select,  ///< among its body's sends, receives, waits and acquires
    // Around a body.
    with_timeout,
    shield,
    unwinding,  ///< in a destructor that an exception runs
    locked,
};

struct Step;
using Steps = std::vector<Step>;

struct Step {
    Action action = Action::yield;
    /// Unique in the program. It is also the value that a send sends.
    int line = 0;
    int target = 0;
    int seconds = for_ever;
    /// Whether the script goes on after this step has thrown `Cancelled`.
    bool swallows = false;
    Steps body;
};

struct Program {
    std::array<Steps, slots> scripts;
    /// Whether the slot holds a `Routine`, and not a `Task`.
    std::array<bool, slots> by_hand{};
    std::array<int, primitives> capacities{};
    /// Whether real time races, so that calls yield for fairness, or stands still.
    bool hurried = false;
};

[[nodiscard]] Program generate(std::uint64_t seed);
[[nodiscard]] std::string to_string(const Program& program);
/// Removes what it can while the program still `fails`.
[[nodiscard]] Program shrink(Program program, const std::function<bool(const Program&)>& fails);

}  // namespace model
