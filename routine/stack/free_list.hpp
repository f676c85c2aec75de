#pragma once

#include <algorithm>
#include <cstddef>

namespace mayfly::detail {

/// A count of spare things that remembers how low it fell. What lay unused for a whole period is surplus.
class Spares {
public:
    [[nodiscard]] std::size_t count() const noexcept { return count_; }
    void add(std::size_t count = 1) noexcept { count_ += count; }
    void take(std::size_t count = 1) noexcept {
        count_ -= count;
        lowest_ = std::min(lowest_, count_);
    }

    [[nodiscard]] std::size_t surplus() const noexcept { return lowest_; }
    void start_period() noexcept { lowest_ = count_; }
    /// Gives up surplus that may not be at the low mark yet.
    void discard(std::size_t count = 1) noexcept {
        count_ -= count;
        lowest_ -= std::min(lowest_, count);
    }

private:
    std::size_t count_ = 0;
    std::size_t lowest_ = 0;
};

/// A LIFO list, so that what comes out is still in the cache.
template <class Node>
class FreeList {
public:
    [[nodiscard]] bool empty() const noexcept { return head_ == nullptr; }
    [[nodiscard]] std::size_t size() const noexcept { return spares_.count(); }

    void push(Node& node) noexcept {
        node.next = head_;
        head_ = &node;
        spares_.add();
    }

    Node& pop() noexcept {
        spares_.take();
        return unlink();
    }

    /// A node that the last period did not need, beyond the first `keep`; or null.
    Node* pop_surplus(std::size_t keep) noexcept {
        if (spares_.surplus() <= keep) return nullptr;
        spares_.discard();
        return &unlink();
    }

    void start_period() noexcept { spares_.start_period(); }

private:
    Node& unlink() noexcept {
        Node& node = *head_;
        head_ = node.next;
        return node;
    }

    Node* head_ = nullptr;
    Spares spares_;
};

}  // namespace mayfly::detail
