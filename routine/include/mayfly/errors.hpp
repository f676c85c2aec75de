#pragma once

#include <stdexcept>

#include <mayfly/usage_error.hpp>

namespace mayfly {

/// Unwinds a cancelled routine or region. It is no `std::exception`, so that ordinary handlers let it pass.
/// It is sticky: if it is swallowed, the next wait throws it again.
class Cancelled {};

/// The task that was joined ended by cancellation, so it has no result.
class TaskCancelled : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// The deadline of `with_timeout` or `with_deadline` passed.
class TimedOut : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// The primitive was destroyed during the wait.
class BrokenWait : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Nothing can ever end this wait on the thread's own stack. The message says who waits on what.
class Deadlock : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

}  // namespace mayfly
