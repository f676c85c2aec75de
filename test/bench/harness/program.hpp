#pragma once

#include <map>
#include <string_view>

#include "harness/meter.hpp"

namespace bench {

/// Runs at the given size, checks its result and returns its figure.
using Workload = double (*)(Count size);
using Workloads = std::map<std::string_view, Workload>;

/// The whole of a program's `main`. `WORKLOAD SIZE` prints one figure, and `--list` the workloads' names.
/// The exit status is 1 for a wrong result, 2 for bad arguments, and 3 if the system refuses a resource.
int run_program(int argc, char** argv, const Workloads& workloads);

/// Ends the process, saying which promise the workload broke.
[[noreturn]] void wrong_result(std::string_view promise);

/// Ends the process unless `kept`. Cheap enough for a timed loop.
inline void check(bool kept, std::string_view promise) {
    if (!kept) [[unlikely]] {
        wrong_result(promise);
    }
}

}  // namespace bench
