#pragma once

#include <cstddef>
#include <memory>

namespace mayfly::detail {

/// From the thread's pool of control blocks. The first use in a thread makes its environment.
void* allocate_block(std::size_t size);
/// On any thread.
void free_block(void* block, std::size_t size) noexcept;

/// For the small things that a routine owns, so that after a burst they go back to the kernel as its control
/// block does.
template <class T>
struct BlockAllocator {
    using value_type = T;

    BlockAllocator() = default;
    template <class U>
    explicit(false) BlockAllocator(BlockAllocator<U> /*other*/) noexcept {}

    T* allocate(std::size_t count) {
        if (alignof(T) > __STDCPP_DEFAULT_NEW_ALIGNMENT__) return std::allocator<T>().allocate(count);
        return static_cast<T*>(allocate_block(count * sizeof(T)));
    }

    void deallocate(T* items, std::size_t count) noexcept {
        if (alignof(T) > __STDCPP_DEFAULT_NEW_ALIGNMENT__)
            return std::allocator<T>().deallocate(items, count);
        free_block(items, count * sizeof(T));
    }

    bool operator==(const BlockAllocator&) const = default;
};

}  // namespace mayfly::detail
