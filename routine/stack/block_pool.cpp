#include "stack/block_pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "kept_errno.hpp"
#include "stack/slab.hpp"
#include "stack/valgrind.hpp"
#include "switch/sanitizers.hpp"

namespace mayfly::detail {
namespace {

constexpr std::size_t most_arena_pages = 128;
constexpr std::size_t blocks_per_trim = 128;
constexpr std::size_t strictest_alignment = __STDCPP_DEFAULT_NEW_ALIGNMENT__;

std::byte* page_of(void* address) {
    return static_cast<std::byte*>(address) - (reinterpret_cast<std::uintptr_t>(address) % Slab::page_size());
}

}  // namespace

// The counts are atomic because the handle of an ended task may be dropped on any thread.

/// The start of one allocation. Its whole pages follow.
struct BlockPool::Arena {
    void drop(std::size_t count) noexcept {
        if (pages.fetch_sub(count, std::memory_order_acq_rel) == count) ::operator delete(this);
    }

    std::atomic<std::size_t> pages;
};

/// The start of a page. Its blocks follow, and a released one is not used again.
struct alignas(strictest_alignment) BlockPool::Page {
    void drop() noexcept {
        if (holders.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
        Arena& owner = *arena;
        const KeptErrno kept_errno;
        madvise(this, Slab::page_size(), MADV_DONTNEED);
        owner.drop(1);
    }

    Arena* arena;
    std::atomic<unsigned> holders;  // its blocks, and the pool while that cuts from it
};

std::size_t BlockPool::pooled_classes() noexcept {
    // Reuse would hide a use after free from a checker.
    return Sanitizers::present() || RUNNING_ON_VALGRIND ? 0 : classes;
}

BlockPool::BlockPool() noexcept : pooled_classes_(pooled_classes()) {}

BlockPool::~BlockPool() {
    start_period();
    while (trim()) {
    }
    if (page_ == nullptr) return;
    if (pages_left_ != 0) page_->arena->drop(pages_left_);
    page_->drop();
}

void* BlockPool::cut(std::size_t size) {
    if (size / granule >= pooled_classes_) return ::operator new(size);
    // Only a type whose size is a multiple of an alignment can need it.
    if (size % strictest_alignment == 0) page_used_ += -page_used_ % strictest_alignment;
    if (page_ == nullptr || page_used_ + size > Slab::page_size()) open_page();
    page_->holders.fetch_add(1, std::memory_order_relaxed);
    page_used_ += size;
    return reinterpret_cast<std::byte*>(page_) + page_used_ - size;
}

void BlockPool::open_page() {
    const std::size_t page_size = Slab::page_size();
    Page* opened = nullptr;
    if (pages_left_ != 0) {
        opened = new (page_of(page_) + page_size) Page{page_->arena, 1};
    } else {
        // Arenas start small, for threads that run a few routines.
        const std::size_t count = std::clamp<std::size_t>(pages_opened_, 1, most_arena_pages);
        auto* arena = new (::operator new((count + 1) * page_size)) Arena{count};
        opened = new (page_of(arena) + page_size) Page{arena, 1};
        pages_left_ = count;
    }
    if (page_ != nullptr) page_->drop();
    page_ = opened;
    page_used_ = sizeof(Page);
    --pages_left_;
    ++pages_opened_;
}

void BlockPool::release(void* block, std::size_t size) noexcept {
    if (size / granule >= pooled_classes()) {
        ::operator delete(block);
    } else {
        reinterpret_cast<Page*>(page_of(block))->drop();
    }
}

bool BlockPool::trim() noexcept {
    std::size_t released = 0;
    for (auto& list : spares_) {
        while (Block* block = list.pop_surplus(0)) {
            --spare_count_;
            reinterpret_cast<Page*>(page_of(block))->drop();
            if (++released == blocks_per_trim) return true;
        }
    }
    return false;
}

void BlockPool::start_period() noexcept {
    for (auto& list : spares_) list.start_period();
}

}  // namespace mayfly::detail
