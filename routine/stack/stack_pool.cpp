#include "stack/stack_pool.hpp"

#include <algorithm>

namespace mayfly::detail {
namespace {

// A pool keeps this much stack for good, and no slab of several stacks is larger.
constexpr std::size_t kept_bytes = std::size_t{4} << 20;

}  // namespace

StackPool::StackPool(std::size_t stack_size) noexcept
    : stack_size_(stack_size),
      kept_(std::clamp<std::size_t>(kept_bytes / stack_size, 1, Slab::most_stacks)) {}

StackPool::~StackPool() {
    while (!warm_.empty()) cool_down(warm_.pop());
    while (!cold_slabs_.empty()) unmap(*cold_slabs_.front());
    for (Slab& slab : mixed_slabs_) slab.release_pages();
}

void StackPool::grow() {
    // Slabs start small, for programs that use many sizes once each.
    const auto count = static_cast<unsigned>(std::clamp<std::size_t>(total_, 1, kept_));
    cold_slabs_.push_back(*new Slab(stack_size_, count));
    total_ += count;
    unreserved_.add(count);
}

Stack& StackPool::take_cold() noexcept {
    // Mixed slabs go first, so that cold ones stay free to unmap.
    Slabs& list = mixed_slabs_.empty() ? cold_slabs_ : mixed_slabs_;
    Slab& slab = *list.front();
    list.pop_front();
    Stack& stack = slab.warm_up(*this);
    if (slab.has_cold()) mixed_slabs_.push_front(slab);
    return stack;
}

bool StackPool::oversized(bool keep_some) const noexcept {
    const std::size_t keep = keep_some ? kept_ : 0;
    return warm_.size() > keep || can_unmap(unreserved_.count(), keep);
}

bool StackPool::trim(bool keep_some) noexcept {
    const std::size_t keep = keep_some ? kept_ : 0;
    if (can_unmap(unreserved_.surplus(), keep)) {
        unreserved_.discard(cold_slabs_.front()->count());
        unmap(*cold_slabs_.front());
        return true;
    }
    Stack* stack = warm_.pop_surplus(keep);
    Slab* slab = stack != nullptr ? stack->slab : nullptr;
    // Neighbours tend to come in a row. Their pages go together, or with the whole slab.
    if (unreleased_ != nullptr && unreleased_ != slab) unreleased_->release_pages();
    unreleased_ = slab;
    if (stack != nullptr) cool_down(*stack);
    return stack != nullptr;
}

void StackPool::start_period() noexcept {
    warm_.start_period();
    unreserved_.start_period();
}

void StackPool::cool_down(Stack& stack) noexcept {
    Slab& slab = *stack.slab;
    if (slab.has_cold()) mixed_slabs_.erase(slab);
    slab.cool_down(stack);
    (slab.all_cold() ? cold_slabs_ : mixed_slabs_).push_back(slab);
}

bool StackPool::can_unmap(std::size_t spare, std::size_t keep) const noexcept {
    return !cold_slabs_.empty() && spare >= cold_slabs_.front()->count() + keep;
}

void StackPool::unmap(Slab& slab) noexcept {
    if (unreleased_ == &slab) unreleased_ = nullptr;
    cold_slabs_.erase(slab);
    total_ -= slab.count();
    delete &slab;
}

}  // namespace mayfly::detail
