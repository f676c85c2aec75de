// The first contexts for x86_64.S.

#include <cstdint>
#include <new>

#include "switch/switch.hpp"

/// The place in `mayfly_entry` where the first switch to a routine lands.
extern "C" [[gnu::visibility("hidden")]] void mayfly_first_return();

namespace mayfly::detail {
namespace {

/// What `mayfly_switch` leaves on a stack.
struct Saved {
    std::uint32_t mxcsr = 0x1f80;
    std::uint32_t x87_control = 0x37f;
    std::array<void*, 6> registers{};
    void (*return_address)() = &mayfly_first_return;
};

static_assert(sizeof(Saved) == switch_frame_size);

}  // namespace

const char* const switch_name = "assembly";

void SwitchFrame::prepare_first() noexcept { new (bytes.data()) Saved; }

void* context_below(void* context, void (*function)()) noexcept {
    using Address = void (*)();
    auto* top = static_cast<std::byte*>(context) - (reinterpret_cast<std::uintptr_t>(context) % 16);
    // The switch returns into the function, which finds above it the return address that a call leaves.
    new (top - sizeof(Address)) Address(&mayfly_first_return);
    return new (top - sizeof(Address) - sizeof(Saved)) Saved{.return_address = function};
}

}  // namespace mayfly::detail
