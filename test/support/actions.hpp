#pragma once

// Small things for a routine under test to do.

#include <concepts>
#include <stdexcept>
#include <string>
#include <utility>

#include <mayfly/event_loop.hpp>
#include <mayfly/this_routine.hpp>

namespace support {

/// Calls `action` from its destructor.
template <std::invocable F>
class OnExit : mayfly::detail::Pinned {
public:
    explicit OnExit(F action) : action_(std::move(action)) {}
    ~OnExit() { action_(); }

private:
    F action_;
};

inline void do_nothing() {}
[[noreturn]] inline void fail() { throw std::runtime_error("boom"); }
[[noreturn]] inline void fail_with(const std::string& message) { throw std::runtime_error(message); }
inline void wait_for_ever() { mayfly::sleep_until(mayfly::Deadline::never()); }
inline void run_loop() { mayfly::EventLoop::current().loop(); }

/// Holds the thread without a switch.
inline void compute_for(mayfly::Clock::duration span) {
    const auto end = mayfly::Clock::now() + span;
    while (mayfly::Clock::now() < end) {
    }
}

/// Lets the other routines run until they have parked. One yield is not enough: on a busy machine a call that
/// need not wait may yield too.
inline void settle() {
    for (int turn = 0; turn < 100; ++turn) mayfly::this_routine::yield();
}

}  // namespace support
