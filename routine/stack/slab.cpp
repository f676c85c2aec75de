#include "stack/slab.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <new>
#include <system_error>

#include <fmt/format.h>

#include "kept_errno.hpp"
#include "stack/guard.hpp"
#include "stack/valgrind.hpp"

namespace mayfly::detail {
namespace {

// Stack tops are spread over this many cache lines; at one page offset they would share a few cache sets.
// The spread stops at half a page, so that a parked routine still fits in one.
constexpr std::size_t colours = 31;
constexpr std::size_t cache_line = 64;

// An odd number of pages. With an even one the stacks' top pages would share a few sets of the TLB.
std::size_t stride_for(std::size_t stack_size) {
    return (((Slab::guard_size + stack_size) / Slab::page_size()) | 1U) * Slab::page_size();
}

[[noreturn]] void throw_no_stack(int error, std::size_t stack_size) {
    throw std::system_error(
        error, std::generic_category(),
        fmt::format(
            "mayfly: cannot map a guarded stack of {} KiB; the process is out of address space, or out "
            "of mappings (raise vm.max_map_count: before Linux 6.13 each stack takes two)",
            stack_size / 1024));
}

}  // namespace

std::size_t Slab::page_size() noexcept { return static_cast<std::size_t>(getpagesize()); }

Slab::Slab(std::size_t stack_size, unsigned count)
    : stride_(stride_for(stack_size)), count_(count), cold_(static_cast<std::uint16_t>((1U << count) - 1)) {
    if (RUNNING_ON_VALGRIND) valgrind_ids_.resize(count);
    const std::size_t length = count * stride();
    void* memory = mmap(nullptr, length, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED) throw_no_stack(errno, stack_size);
    base_ = static_cast<std::byte*>(memory);
    // MAP_STACK implies this only since Linux 6.7, and a huge page would commit 2 MiB at the first touch.
    madvise(base_, length, MADV_NOHUGEPAGE);
    // Before the guards: unless a mapping has merged with its neighbour by then, it never can.
    show_in_cores(false);
    if (const int error = install_guards(base_, guard_size, stride(), count_); error != 0) {
        munmap(base_, length);
        throw_no_stack(error, stack_size);
    }
    for (unsigned i = 0; i < valgrind_ids_.size(); ++i) {
        valgrind_ids_[i] = VALGRIND_STACK_REGISTER(guard(i) + guard_size, guard(i + 1) - 1);
        static_cast<void>(VALGRIND_MAKE_MEM_NOACCESS(guard(i), guard_size));
    }
}

Slab::~Slab() {
    for ([[maybe_unused]] const unsigned id : valgrind_ids_) VALGRIND_STACK_DEREGISTER(id);
    // Unmapping from the middle of a merged mapping fails at vm.max_map_count; the pages can still go.
    if (munmap(base_, count_ * stride()) != 0) madvise(base_, count_ * stride(), MADV_DONTNEED);
}

Stack& Slab::warm_up(StackPool& pool) noexcept {
    if (all_cold()) show_in_cores(true);
    const auto index = static_cast<unsigned>(std::countr_zero(cold_));
    cold_ &= cold_ - 1;
    unreleased_ &= cold_;
    std::byte* top = guard(index + 1);
    const std::size_t colour = reinterpret_cast<std::uintptr_t>(top) / stride() % colours;
    auto* stack = new (top - (colour * cache_line) - sizeof(Stack)) Stack{};
    stack->first_frame.prepare_first();
    stack->slab = this;
    stack->pool = &pool;
    return *stack;
}

void Slab::cool_down(const Stack& stack) noexcept {
    const auto bit = static_cast<std::uint16_t>(1U << index_of(stack));
    cold_ |= bit;
    unreleased_ |= bit;
}

void Slab::release_pages() noexcept {
    if (all_cold()) show_in_cores(false);
    while (unreleased_ != 0) {
        const auto first = static_cast<unsigned>(std::countr_zero(unreleased_));
        const auto run = static_cast<unsigned>(std::countr_one(unsigned{unreleased_} >> first));
        // Guards of either kind outlast MADV_DONTNEED.
        madvise(guard(first), run * stride(), MADV_DONTNEED);
        unreleased_ &= static_cast<std::uint16_t>(~0U << (first + run));
    }
}

void Slab::show_in_cores(bool shown) const noexcept {
    // Whole slabs only: for each stack it would cost a mapping.
    const KeptErrno kept_errno;
    madvise(base_, count_ * stride(), shown ? MADV_DODUMP : MADV_DONTDUMP);
}

std::size_t Slab::high_water(const Stack& stack) const {
    const auto bytes = memory_of(stack);
    std::vector<unsigned char> pages(bytes.size() / page_size());
    if (mincore(bytes.data(), bytes.size(), pages.data()) != 0)
        throw std::system_error(errno, std::generic_category(), "mayfly: cannot measure a stack");
    const auto lowest = std::ranges::find_if(pages, [](unsigned char page) { return (page & 1U) != 0; });
    return static_cast<std::size_t>(pages.end() - lowest) * page_size();
}

unsigned Slab::index_of(const Stack& stack) const noexcept {
    return static_cast<unsigned>((reinterpret_cast<const std::byte*>(&stack) - base_) / stride());
}

}  // namespace mayfly::detail
