#pragma once

#include <mayfly/detail/control.hpp>

namespace mayfly::detail {

/// Call when an environment is made, so that `process_is_exiting` knows of an exit on any thread.
void watch_for_exit() noexcept;

/// For a failure that outlasts its thread. It stays with the handle, which may never be joined or destroyed.
void report_at_exit_unless_claimed(Control& routine) noexcept;

}  // namespace mayfly::detail
