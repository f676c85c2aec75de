#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <new>

#include <mayfly/clock.hpp>

#include "stack/free_list.hpp"
#include "stack/stack_pool.hpp"

namespace mayfly::detail {

/// What a thread keeps for its next routines, stacks and control blocks, and when it lets go of it.
class Memory : Pinned {
public:
    /// Under a sanitizer, blocks are not reused: that would hide a use after free.
    explicit Memory(bool reuse_blocks);
    ~Memory();

    /// The pool for a size that the user gave. Throws `UsageError` if it is absurd.
    StackPool& pool(std::size_t stack_size);
    [[nodiscard]] StackPool& default_pool() const noexcept { return *default_pool_; }
    void set_default_stack_size(std::size_t size) { default_pool_ = &pool(size); }

    [[nodiscard]] const std::map<std::size_t, StackPool>& pools() const noexcept { return pools_; }

    void* allocate(std::size_t size) {
        const std::size_t index = size / granule;
        if (index < classes && !blocks_[index].empty()) [[likely]] {
            --spare_blocks_;
            return &blocks_[index].pop();
        }
        return ::operator new(size);
    }

    void deallocate(void* block, std::size_t size) noexcept {
        if (size / granule >= reused_classes_) [[unlikely]] {
            ::operator delete(block);
            return;
        }
        ++spare_blocks_;
        blocks_[size / granule].push(*new (block) Block);
    }

    /// Releases surplus for a short while, if it is time to.
    void tidy(Clock::time_point now) noexcept;
    /// When `tidy` next has work; `time_point::max()` if it has none.
    [[nodiscard]] Clock::time_point tidy_time() const noexcept { return tidy_time_; }
    /// Releases all surplus now.
    void trim() noexcept;

private:
    struct Block {
        Block* next;
    };
    static constexpr std::size_t granule = alignof(void*);  // control blocks are multiples of it
    static constexpr std::size_t classes = 128;

    [[nodiscard]] bool oversized() const noexcept;
    [[nodiscard]] bool keeps_some(const StackPool& pool) const noexcept;
    bool release_surplus(Clock::time_point stop) noexcept;
    void start_period() noexcept;

    StackPool* default_pool_ = nullptr;
    std::size_t reused_classes_;
    std::size_t spare_blocks_ = 0;
    std::array<FreeList<Block>, classes> blocks_;
    std::map<std::size_t, StackPool> pools_;
    Clock::time_point tidy_time_ = Clock::time_point::max();
};

}  // namespace mayfly::detail
