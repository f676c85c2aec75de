// The table through which the gdb commands find routines, with or without debug information.

#include <fmt/format.h>

#include <array>

#include "extras.hpp"
#include "loan.hpp"
#include "scheduler.hpp"

// JSON, so that the script and the library need agree on names alone.
extern "C" {
[[gnu::used, gnu::visibility("default")]] std::array<char, 512> mayfly_debug_layout;
}

namespace mayfly::detail {

// Not standard-layout, but without virtual bases the offsets are constants all the same.
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

void describe_layout_for_debugger() noexcept {
    // Initial-exec storage lies at the same distance from every thread's pointer.
    const auto from_thread = [](void* variable) {
        return static_cast<char*>(variable) - static_cast<char*>(__builtin_thread_pointer());
    };
    fmt::format_to_n(
        mayfly_debug_layout.data(), mayfly_debug_layout.size() - 1,
        R"({{"running":{},"scheduler":{},"routines":{},"thread_routine":{},"next":{},"id":{},"state":{},)"
        R"("stack_pointer":{},"wait":{},"what":{},"extras":{},"name":{},"switch":"{}",)"
        R"("loan":{},"borrower":{},"lender":{},"lender_context":{},"outer":{}}})",
        from_thread(static_cast<void*>(&here.running)), from_thread(static_cast<void*>(&here.scheduler)),
        offsetof(Scheduler, routines), offsetof(Scheduler, thread_routine), offsetof(Control, siblings),
        offsetof(Control, id), offsetof(Control, state), offsetof(Control, stack_pointer),
        offsetof(Control, wait), offsetof(Wait, what_), offsetof(Control, extras), offsetof(Extras, name),
        switch_name, offsetof(Scheduler, loan), offsetof(Loan, borrower), offsetof(Loan, lender),
        offsetof(Loan, lender_context), offsetof(Loan, outer));
}

}  // namespace mayfly::detail
