#pragma once

#include "harness/program.hpp"
#include "workloads/sleeping.hpp"
#include "workloads/spawning.hpp"
#include "workloads/switching.hpp"
#include "workloads/waiting.hpp"

namespace bench {

/// Adds the workloads that every `Runtime` can run to a program's own, which win where both have a name.
template <Runtime R>
Workloads with_common_workloads(Workloads own) {
    own.insert({
        {"yield", yield<R>},
        {"hand_off", hand_off<R>},
        {"timed_hand_off", timed_hand_off<R>},
        {"broadcast", broadcast<R>},
        {"mutex", contended<R>},
        {"spawn_singly", spawn_singly<R>},
        {"spawn_batch", spawn_batch<R>},
        {"skynet", skynet<R>},
        {"memory", memory<R>},
        {"sleepers", sleepers<R>},
        {"punctuality", punctuality<R>},
    });
    return own;
}

}  // namespace bench
