#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

#include <mayfly/detail/pinned.hpp>

namespace mayfly::detail {

/// A FIFO in a circle of segments. It grows with its contents without moving them, so a throwing move can
/// lose nothing, and it never allocates again for a size that it has held.
template <class T>
class Ring : Pinned {
public:
    /// Up to a few KiB of `expected` items fit from the start.
    explicit Ring(std::size_t expected) : length_(std::min(expected, longest)) {
        if (expected == 0) return;
        first_ = std::make_unique<Segment>(length_);
        first_->next = std::make_unique<Segment>(length_);
        reader_.enter(*first_);
        writer_.enter(*first_);
    }

    ~Ring() {
        while (size_ != 0) pop();
        while (first_ != nullptr) first_ = std::move(first_->next);
    }

    [[nodiscard]] std::size_t size() const noexcept { return size_; }

    void push(T&& item) {
        if (writer_.at == writer_.end) [[unlikely]] {
            advance_writer();
        }
        std::construct_at(writer_.at, std::move(item));
        ++writer_.at;
        ++size_;
    }

    T& front() noexcept {
        if (reader_.at == reader_.end) [[unlikely]] {
            reader_.enter(after(*reader_.segment));
        }
        return *reader_.at;
    }

    void pop() noexcept {
        std::destroy_at(std::addressof(front()));
        ++reader_.at;
        --size_;
    }

    /// Starts an empty ring from its first item again, so that short bursts cross no segment's end.
    void rewind() noexcept {
        if (first_ == nullptr) return;
        reader_.enter(*first_);
        writer_ = reader_;
    }

private:
    static constexpr std::size_t longest = std::max<std::size_t>(4096 / sizeof(T), 1);

    struct Segment : Pinned {
        explicit Segment(std::size_t length)
            : items(std::allocator<T>().allocate(length)), end(items + length) {}
        ~Segment() { std::allocator<T>().deallocate(items, static_cast<std::size_t>(end - items)); }

        T* items;
        T* end;
        std::unique_ptr<Segment> next;
    };

    struct Cursor {
        void enter(Segment& entered) noexcept { *this = {entered.items, entered.end, &entered}; }

        T* at = nullptr;
        T* end = nullptr;
        Segment* segment = nullptr;
    };

    Segment& after(Segment& segment) const noexcept { return segment.next ? *segment.next : *first_; }

    [[gnu::noinline]] void advance_writer() {
        Segment& full = *writer_.segment;
        if (reader_.at == reader_.end && reader_.segment != &full) reader_.enter(after(*reader_.segment));
        if (&after(full) == reader_.segment) {
            auto added = std::make_unique<Segment>(length_);
            added->next = std::move(full.next);
            full.next = std::move(added);
        }
        writer_.enter(after(full));
    }

    Cursor reader_;
    Cursor writer_;
    std::size_t size_ = 0;
    std::size_t length_;
    std::unique_ptr<Segment> first_;
};

}  // namespace mayfly::detail
