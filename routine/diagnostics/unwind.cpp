#include "diagnostics/unwind.hpp"

#include <unwind.h>

#include "switch/switch.hpp"

namespace mayfly::detail {

// Frames are skipped by what they are, never by how many: that depends on the optimiser and the sanitizers.
void Capture::walk(Start start) noexcept {
    struct Walk {
        Capture& capture;
        Start start;
    } walk{*this, start};
    count_ = 0;
    const auto step = [](_Unwind_Context* context, void* argument) {
        auto& [capture, start] = *static_cast<Walk*>(argument);
        int interrupted = 0;
        const std::uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
        if (start == Start::at_signal && interrupted != 0) start = Start::now;
        if (start == Start::now && address != 0) {
            // A return address belongs to the statement after the call.
            capture.addresses_[capture.count_++] = interrupted != 0 ? address : address - 1;
        }
        if (start == Start::after_call_as &&
            _Unwind_GetRegionStart(context) == reinterpret_cast<std::uintptr_t>(&mayfly_call_as)) {
            start = Start::now;
        }
        return capture.count_ == std::ssize(capture.addresses_) ? _URC_END_OF_STACK : _URC_NO_REASON;
    };
    _Unwind_Backtrace(step, &walk);
}

void Capture::from_here() noexcept { walk(Start::now); }

void Capture::from_interrupted() noexcept { walk(Start::at_signal); }

void Capture::from_parked(void* stack_pointer) noexcept {
    mayfly_call_as(
        stack_pointer, [](void* self) { static_cast<Capture*>(self)->walk(Start::after_call_as); }, this);
}

}  // namespace mayfly::detail
