#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <mayfly/backtrace.hpp>
#include <mayfly/clock.hpp>
#include <mayfly/options.hpp>

namespace mayfly {
namespace detail {

class Monitor;

struct DropMonitor {
    void operator()(Monitor* monitor) const noexcept;
};

}  // namespace detail

/// A routine that has held its thread too long.
struct Stall {
    RoutineId id = 0;
    /// The name and backtrace are empty if the thread blocks the watchdog's signal.
    std::string name;
    Backtrace backtrace;
    /// At least this long.
    Clock::duration held{};

    /// The default report. Never waits.
    [[nodiscard]] std::string to_string() const;
};

/// While it lives, reports each time that a routine of this thread keeps the loop from running for longer
/// than a limit. The thread's own stack is not watched, since a host loop sleeps there. It starts a thread,
/// and takes the signal `SIGRTMAX - 2`. A thread can have one. Destroying it blocks until a report in
/// progress has ended.
class [[nodiscard]] Watchdog {
public:
    /// Runs on the watchdog's thread, while the stall goes on. The default prints to stderr.
    using Handler = std::function<void(const Stall&)>;

    /// The limit must be 1 ms or more.
    template <Duration D>
    explicit Watchdog(D limit, Handler handler = {})
        : Watchdog(std::move(handler), detail::to_nanoseconds(limit)) {}

private:
    Watchdog(Handler handler, Clock::duration limit);

    std::unique_ptr<detail::Monitor, detail::DropMonitor> monitor_;
};

}  // namespace mayfly
