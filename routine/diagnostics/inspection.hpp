#pragma once

#include <string>
#include <vector>

#include <mayfly/inspection.hpp>
#include <mayfly/wait.hpp>

namespace mayfly::detail {

/// See `Environment::routines`. `ended_wait` is shown as the running routine's.
std::vector<RoutineInfo> inspect(const Scheduler& scheduler, const Wait* ended_wait, bool with_high_water);

/// See `Environment::dump`.
std::string dump(const Scheduler& scheduler, const Wait* ended_wait = nullptr);

}  // namespace mayfly::detail
