#pragma once

namespace mayfly::detail {

template <class Node>
struct Links {
    Node* next;
    Node* previous;
};

/// An intrusive FIFO with O(1) removal. The head's `previous` and an empty list's tail are left stale, so
/// that taking the front touches no other node: neighbours are rarely in the cache.
template <class Node, Links<Node> Node::* links>
class List {
public:
    [[nodiscard]] bool empty() const noexcept { return head_ == nullptr; }
    [[nodiscard]] Node* front() const noexcept { return head_; }
    [[nodiscard]] Node* back() const noexcept { return empty() ? nullptr : tail_; }
    [[nodiscard]] static Node* after(const Node& node) noexcept { return (node.*links).next; }

    void push_back(Node& node) noexcept {
        (node.*links).next = nullptr;
        if (empty()) [[likely]] {
            head_ = &node;
        } else {
            (node.*links).previous = tail_;
            (tail_->*links).next = &node;
        }
        tail_ = &node;
    }

    /// Takes over the nodes of a list that is not used again.
    void append(const List& other) noexcept {
        if (other.empty()) return;
        (other.head_->*links).previous = tail_;
        (empty() ? head_ : (tail_->*links).next) = other.head_;
        tail_ = other.tail_;
    }

    void push_front(Node& node) noexcept {
        (node.*links).next = head_;
        (empty() ? tail_ : (head_->*links).previous) = &node;
        head_ = &node;
    }

    void pop_front() noexcept { head_ = after(*head_); }

    void erase(Node& node) noexcept {
        if (&node == head_) [[likely]] {
            pop_front();
            return;
        }
        const auto [next, previous] = node.*links;
        (previous->*links).next = next;
        (next != nullptr ? (next->*links).previous : tail_) = previous;
    }

    class Iterator {
    public:
        explicit Iterator(Node* node) noexcept : node_(node) {}
        Node& operator*() const noexcept { return *node_; }
        void operator++() noexcept { node_ = after(*node_); }
        bool operator==(const Iterator&) const = default;

    private:
        Node* node_;
    };

    [[nodiscard]] Iterator begin() const noexcept { return Iterator(head_); }
    [[nodiscard]] Iterator end() const noexcept { return Iterator(nullptr); }

private:
    Node* head_ = nullptr;
    Node* tail_ = nullptr;
};

}  // namespace mayfly::detail
