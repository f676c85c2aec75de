#pragma once

#include <cstddef>

#include "stack/free_list.hpp"
#include "stack/slab.hpp"

namespace mayfly::detail {

/// Guarded stacks of one size. A routine reserves one when it is created, which can fail, and takes it when
/// it first runs, which cannot. So a batch of short tasks runs on one warm stack instead of touching many.
class StackPool : Pinned {
public:
    explicit StackPool(std::size_t stack_size) noexcept;
    /// Unmaps every slab but those with a stack that was never given back.
    ~StackPool();

    [[nodiscard]] std::size_t stack_size() const noexcept { return stack_size_; }
    [[nodiscard]] std::size_t total() const noexcept { return total_; }
    [[nodiscard]] std::size_t spare() const noexcept { return warm_.size(); }
    [[nodiscard]] bool empty() const noexcept { return total_ == 0; }

    /// Sets a stack aside, provided that `leaving` more remain.
    [[nodiscard]] bool try_reserve(std::size_t leaving) noexcept {
        if (unreserved_.count() <= leaving) return false;
        unreserved_.take();
        return true;
    }
    /// The same, and maps more if need be. Throws `std::system_error`.
    void reserve(std::size_t leaving) {
        while (!try_reserve(leaving)) grow();
    }
    void keep_in_hand(std::size_t count) {
        while (unreserved_.count() < count) grow();
    }
    void unreserve() noexcept { unreserved_.add(); }

    Stack& take() noexcept { return warm_.empty() ? take_cold() : warm_.pop(); }

    /// Undoes `take`.
    void put_back(Stack& stack) noexcept { warm_.push(stack); }

    /// Undoes `take` and `reserve`.
    void give_back(Stack& stack) noexcept {
        put_back(stack);
        unreserve();
    }

    /// Whether `trim` could find anything after a quiet period.
    [[nodiscard]] bool oversized(bool keep_some) const noexcept;
    /// Releases a little of what this period did not need. False once there is no more.
    bool trim(bool keep_some) noexcept;
    void start_period() noexcept;

private:
    using Slabs = List<Slab, &Slab::links>;

    void grow();
    Stack& take_cold() noexcept;
    void cool_down(Stack& stack) noexcept;
    void unmap(Slab& slab) noexcept;
    [[nodiscard]] bool can_unmap(std::size_t spare, std::size_t keep) const noexcept;

    FreeList<Stack> warm_;
    Spares unreserved_;
    Slabs cold_slabs_;   // every stack is cold
    Slabs mixed_slabs_;  // some are; slabs with none are found through their stacks
    Slab* unreleased_ = nullptr;
    std::size_t stack_size_;
    std::size_t kept_;
    std::size_t total_ = 0;
};

}  // namespace mayfly::detail
