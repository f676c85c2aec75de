#pragma once

#include <memory>

#include "stack/slab.hpp"

namespace mayfly::detail {

/// While it lives, a routine of this thread that runs into its guard is named before the process dies.
/// It stands aside where the program handles SIGSEGV itself.
class OverflowReporter : Pinned {
public:
    OverflowReporter();
    ~OverflowReporter();

private:
    std::unique_ptr<Slab> signal_stack_;
};

}  // namespace mayfly::detail
