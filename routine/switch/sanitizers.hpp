#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "stack/slab.hpp"

namespace mayfly::detail {

/// Tells ASan and TSan about switches. They are found at run time, so a library built without them serves a
/// program built with them.
class Sanitizers {
public:
    [[nodiscard]] static bool present() noexcept;

    /// `thread` stands for the thread's own stack.
    explicit Sanitizers(Stack& thread) noexcept;

    /// Call before the first switch to a stack that was just taken from the pool.
    static void starting(Stack& stack) noexcept;
    /// `mayfly_switch`, announced. `from` is null when the routine has ended.
    void switch_stacks(Stack* from, void** save_to, Stack& to, void* continue_from) noexcept;
    /// Call before the last switch away from a stack, while it is still the routine's.
    void ending(Stack& stack) noexcept;
    /// Call first thing in a new routine. `switch_stacks` does it for the others.
    void arrived(Stack& stack) noexcept;

    /// A copy of the live frames above `stack_pointer`, in memory that the leak checker scans.
    [[nodiscard]] std::vector<void*> copy_for_leak_check(const Stack& stack, void* stack_pointer) const;

private:
    [[nodiscard]] std::span<std::byte> bounds(const Stack& stack) const noexcept;

    Stack& thread_;
    std::span<std::byte> thread_bounds_;
    void* ended_fiber_ = nullptr;
    std::span<std::byte> ended_bounds_;
};

}  // namespace mayfly::detail
