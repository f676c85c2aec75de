// The first contexts for aarch64.S.

#include "switch/switch.hpp"

/// Writes a context that has `mayfly_entry` call `function`. It is signed for its address, and cannot move.
extern "C" [[gnu::visibility("hidden")]] void mayfly_write_context(void* context,
                                                                   void (*function)()) noexcept;

namespace mayfly::detail {

const char* const switch_name = "assembly";

void SwitchFrame::prepare_first() noexcept { mayfly_write_context(bytes.data(), &mayfly_run_routine); }

void* context_below(void* context, void (*function)()) noexcept {
    void* below = static_cast<std::byte*>(context) - switch_frame_size;
    mayfly_write_context(below, function);
    return below;
}

}  // namespace mayfly::detail
