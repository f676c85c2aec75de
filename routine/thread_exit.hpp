#pragma once

#include <mayfly/detail/control.hpp>

namespace mayfly::detail {

/// Parts an ending thread's scheduler from its routines, running none of them. It can then be destroyed.
void wind_up(Scheduler& scheduler) noexcept;

/// Keeps `owner`, and the frames of the scheduler that a forked child inherited, from a leak checker's
/// report.
void leave_inherited(void* owner, Scheduler& scheduler) noexcept;

/// For a `catch (...)` that cannot rethrow: aborts with a message if what it caught is the thread's exit.
void refuse_thread_exit() noexcept;

}  // namespace mayfly::detail
