#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <mayfly/detail/list.hpp>
#include <mayfly/detail/pinned.hpp>

#include "switch/switch.hpp"

namespace mayfly::detail {

class Slab;
class StackPool;

/// The header at the top of a stack that has been touched. Frames grow down from it.
struct Stack {
    SwitchFrame first_frame;  // every routine that runs here starts from it, and leaves it as it is
    Stack* next;
    Slab* slab;
    StackPool* pool;
    void* asan_fake_stack;
    void* tsan_fiber;
};

/// One mapping that holds a few stacks, each above its own guard. A stack is cold while it has no header.
class Slab : Pinned {
public:
    static constexpr std::size_t guard_size = std::size_t{64} * 1024;
    static constexpr unsigned most_stacks = 16;

    [[nodiscard]] static std::size_t page_size() noexcept;

    /// Throws `std::system_error` unless every stack can be had with its guard.
    Slab(std::size_t stack_size, unsigned count);
    ~Slab();

    [[nodiscard]] unsigned count() const noexcept { return count_; }
    [[nodiscard]] bool has_cold() const noexcept { return cold_ != 0; }
    [[nodiscard]] bool all_cold() const noexcept { return cold_ == (1U << count_) - 1; }

    /// Writes a header on a cold stack.
    Stack& warm_up(StackPool& pool) noexcept;
    /// Makes a stack cold. Its pages stay until `release_pages`, so that one call serves its neighbours too.
    void cool_down(const Stack& stack) noexcept;
    void release_pages() noexcept;

    [[nodiscard]] std::span<std::byte> memory(unsigned index) const noexcept {
        return {guard(index) + guard_size, stride_ - guard_size};
    }
    [[nodiscard]] std::span<std::byte> memory_of(const Stack& stack) const noexcept {
        return memory(index_of(stack));
    }

    /// The bytes from the top of a stack to the end of its lowest page that has memory.
    [[nodiscard]] std::size_t high_water(const Stack& stack) const;

    Links<Slab> links{};

private:
    [[nodiscard]] std::size_t stride() const noexcept { return stride_; }
    [[nodiscard]] std::byte* guard(unsigned index) const noexcept { return base_ + (index * stride()); }
    [[nodiscard]] unsigned index_of(const Stack& stack) const noexcept;
    void show_in_cores(bool shown) const noexcept;

    std::byte* base_ = nullptr;
    std::size_t stride_;
    unsigned count_;
    std::uint16_t cold_;
    std::uint16_t unreleased_ = 0;
    std::vector<unsigned> valgrind_ids_;
};

}  // namespace mayfly::detail
