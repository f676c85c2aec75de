#pragma once

#include <memory>
#include <string>

#include <mayfly/backtrace.hpp>
#include <mayfly/detail/block_allocator.hpp>
#include <mayfly/detail/control.hpp>

#include "locals.hpp"

namespace mayfly::detail {

/// What few routines have, kept out of the control block.
struct Extras {
    static Extras& of(Control& routine) {
        if (routine.extras == nullptr) routine.extras = new Extras;
        return *routine.extras;
    }

    // NOLINTNEXTLINE(*-new-delete-overloads): it pairs with the next
    static void* operator new(std::size_t size) { return allocate_block(size); }
    static void operator delete(void* block, std::size_t size) noexcept { free_block(block, size); }

    std::basic_string<char, std::char_traits<char>, BlockAllocator<char>> name;
    Locals locals;
    Backtrace throw_site;
    const void* inherited_error = nullptr;  // another routine's exception that this one rethrew
    Backtrace inherited_site;
    std::shared_ptr<void> unclaimed;  // see `report_at_exit_unless_claimed`
    unsigned cooperative_guards = 0;  // see the libc hooks
};

}  // namespace mayfly::detail
