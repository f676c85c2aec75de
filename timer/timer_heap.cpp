#include <mayfly/timer_heap.hpp>

#include <algorithm>

namespace mayfly {
namespace {

constexpr std::size_t arity = 4;
constexpr std::size_t dense = 16;

constexpr std::size_t parent_of(std::size_t position) { return (position - 1) / arity; }
constexpr std::size_t first_child_of(std::size_t position) { return (position * arity) + 1; }

}  // namespace

void TimerEvent::expired(TimerHeap& heap) noexcept { heap.fire(*this); }

TimerHeap::~TimerHeap() {
    for (const Entry& entry : entries_) entry.event->position_ = TimerEvent::nowhere;
    while (pop_due() != nullptr) {
    }
}

Clock::time_point TimerHeap::earliest() noexcept {
    for (; ordered_ < entries_.size(); ++ordered_) sift_up(ordered_, entries_[ordered_]);
    none_before_ = entries_.empty() ? Clock::time_point::max() : entries_.front().deadline;
    return none_before_;
}

std::span<std::uint32_t> TimerHeap::find_until(Clock::time_point limit,
                                               std::span<std::uint32_t> room) const noexcept {
    std::size_t count = 0;
    if (ordered_ != 0 && entries_.front().deadline <= limit) room[count++] = 0;
    for (std::size_t visited = 0; visited < count; ++visited) {
        const std::size_t first = first_child_of(room[visited]);
        for (std::size_t child = first; child < std::min(first + arity, ordered_); ++child) {
            if (count == room.size()) return room;
            room[count] = static_cast<std::uint32_t>(child);
            count += entries_[child].deadline <= limit ? 1 : 0;
        }
    }
    return room.first(count);
}

Clock::time_point TimerHeap::batch_end(Clock::duration window) noexcept {
    const auto first = earliest();
    const auto limit = detail::saturating_add(first, window);
    const auto found = find_until(limit, std::span(scratch_).first(dense));
    auto latest = first;
    for (const std::uint32_t position : found) latest = std::max(latest, entries_[position].deadline);
    // The search is bounded: where this many deadlines share a window, its end is as good as the last one.
    return found.size() == dense && latest != first ? limit : latest;
}

void TimerHeap::shift(Clock::duration span) noexcept {
    for (Entry& entry : entries_) entry.deadline = detail::saturating_add(entry.deadline, span);
    none_before_ = Clock::time_point::min();
}

void TimerHeap::prefetch_due(int count) const noexcept {
    for (const TimerEvent* event = lane_.front(); event != nullptr && count-- > 0;
         event = Lane::after(*event))
        event->prefetch();
}

void TimerHeap::grow() { entries_.reserve(std::max(2 * entries_.capacity(), dense)); }

void TimerHeap::shrink() noexcept {
    if (entries_.capacity() > 1024 && entries_.size() < entries_.capacity() / 8) entries_.shrink_to_fit();
}

void TimerHeap::expire_some(Clock::time_point now) noexcept {
    if (earliest() > now || entries_.empty()) return;
    // A deadline that was set in the past says nothing about how late this call is.
    expiries_.last_lag = now - std::max(earliest(), std::min(last_told_, now));
    expiries_.worst_lag = std::max(expiries_.worst_lag, expiries_.last_lag);
    for (std::size_t prefetched = 0; earliest() <= now && !entries_.empty(); --prefetched) {
        if (prefetched == 0) {
            const auto due = find_until(now, scratch_);
            for (const std::uint32_t position : due) entries_[position].event->prefetch();
            prefetched = due.size();
        }
        // Taken off the heap before it fires: it may arm or cancel others.
        TimerEvent& event = *entries_.front().event;
        remove(event);
        ++expiries_.count;
        event.expired(*this);
    }
}

void TimerHeap::remove(TimerEvent& event) noexcept {
    std::size_t hole = event.position_;
    event.position_ = TimerEvent::nowhere;
    if (hole == TimerEvent::in_lane) {
        lane_.erase(event);
        return;
    }
    if (hole < ordered_) {
        const Entry last = entries_[--ordered_];
        if (hole < ordered_) {
            if (hole > 0 && before(last, entries_[parent_of(hole)])) {
                sift_up(hole, last);
            } else {
                sift_down(hole, last);
            }
        }
        hole = ordered_;
    }
    if (hole + 1 < entries_.size()) place(hole, entries_.back());
    entries_.pop_back();
}

bool TimerHeap::before(const Entry& left, const Entry& right) noexcept {
    if (left.deadline == right.deadline) [[unlikely]] {
        return left.event->sequence_ < right.event->sequence_;
    }
    return left.deadline < right.deadline;
}

void TimerHeap::place(std::size_t position, Entry entry) noexcept {
    entries_[position] = entry;
    entry.event->position_ = static_cast<std::uint32_t>(position);
}

void TimerHeap::sift_up(std::size_t position, Entry entry) noexcept {
    while (position > 0 && before(entry, entries_[parent_of(position)])) {
        place(position, entries_[parent_of(position)]);
        position = parent_of(position);
    }
    place(position, entry);
}

void TimerHeap::sift_down(std::size_t position, Entry entry) noexcept {
    // Arithmetic instead of a branch: which child is earlier is a coin toss.
    const auto earlier = [this](std::size_t left, std::size_t right) {
        return left + ((right - left) * static_cast<std::size_t>(before(entries_[right], entries_[left])));
    };
    for (std::size_t first = 0; (first = first_child_of(position)) < ordered_;) {
        std::size_t child = first;
        if (first + arity <= ordered_) {
            child = earlier(earlier(first, first + 1), earlier(first + 2, first + 3));
        } else {
            for (std::size_t other = first + 1; other < ordered_; ++other) child = earlier(child, other);
        }
        if (!before(entries_[child], entry)) break;
        place(position, entries_[child]);
        position = child;
    }
    place(position, entry);
}

}  // namespace mayfly
