#pragma once

#include <array>
#include <cstddef>
#include <new>

#include <mayfly/detail/pinned.hpp>

#include "stack/free_list.hpp"

namespace mayfly::detail {

/// Control blocks. They are cut from pages, each of which goes back to the kernel with its last block: after
/// a burst, malloc would keep everything below its highest live chunk.
class BlockPool : Pinned {
public:
    BlockPool() noexcept;
    ~BlockPool();

    void* allocate(std::size_t size) {
        const std::size_t index = size / granule;
        if (index < classes && !spares_[index].empty()) [[likely]] {
            --spare_count_;
            return &spares_[index].pop();
        }
        return cut(size);
    }

    /// Keeps a block for reuse. It may come from any thread's pool.
    void deallocate(void* block, std::size_t size) noexcept {
        if (size / granule >= pooled_classes_) [[unlikely]] {
            ::operator delete(block);
            return;
        }
        ++spare_count_;
        spares_[size / granule].push(*new (block) Block);
    }

    /// Gives a block up for good, on any thread, even after its pool has gone.
    static void release(void* block, std::size_t size) noexcept;

    /// Whether `trim` could find much after a quiet period.
    [[nodiscard]] bool oversized() const noexcept { return spare_count_ > 256; }
    /// Releases a little of what this period did not need. False once there is no more.
    bool trim() noexcept;
    void start_period() noexcept;

private:
    struct Block {
        Block* next;
    };
    struct Arena;
    struct Page;

    static constexpr std::size_t granule = alignof(void*);  // control blocks are multiples of it
    static constexpr std::size_t classes = 128;

    static std::size_t pooled_classes() noexcept;
    void* cut(std::size_t size);
    void open_page();

    std::size_t pooled_classes_;
    std::size_t spare_count_ = 0;
    Page* page_ = nullptr;  // being cut
    std::size_t page_used_ = 0;
    std::size_t pages_left_ = 0;  // in its arena
    std::size_t pages_opened_ = 0;
    std::array<FreeList<Block>, classes> spares_;
};

}  // namespace mayfly::detail
