#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <mayfly/clock.hpp>
#include <mayfly/detail/list.hpp>
#include <mayfly/detail/pinned.hpp>

namespace mayfly {

class TimerHeap;

/// An intrusive event. It is idle, armed (in a heap, at a deadline) or due (in that heap's due-now lane).
/// Nothing here waits.
class TimerEvent : detail::Pinned {
public:
    TimerEvent() noexcept {}  // NOLINT(*-member-init, *-equals-default): the rest is set on queueing
    /// Cancels the event.
    virtual ~TimerEvent() { cancel(); }

    [[nodiscard]] bool idle() const noexcept { return position_ == nowhere; }
    [[nodiscard]] bool due() const noexcept { return position_ == in_lane; }
    [[nodiscard]] bool armed() const noexcept { return position_ < in_lane; }

    /// Takes the event out of its heap or lane, if it is in one.
    void cancel() noexcept;
    /// `cancel` if the event is idle or was the last to be armed, which needs no call; else false.
    [[nodiscard]] bool cancel_cheaply() noexcept;

private:
    friend class TimerHeap;

    /// Called, with the event idle again, once its deadline has passed. By default it joins the lane.
    virtual void expired(TimerHeap& heap) noexcept;
    /// Called shortly before, for many events in a row, so that their cache misses overlap.
    virtual void prefetch() const noexcept {}

    static constexpr std::uint32_t nowhere = UINT32_MAX;
    static constexpr std::uint32_t in_lane = UINT32_MAX - 1;

    union {
        detail::Links<TimerEvent> links_;  // while due
        std::uint64_t sequence_;           // while armed: orders equal deadlines
    };
    TimerHeap* heap_;
    std::uint32_t position_ = nowhere;
};

/// An indexed 4-ary min-heap of deadlines, and a FIFO lane of events that are due now. It is told the time
/// and never reads a clock. Nothing here waits.
class TimerHeap : detail::Pinned {
public:
    using Lane = detail::List<TimerEvent, &TimerEvent::links_>;

    TimerHeap() = default;
    /// Leaves every event idle.
    ~TimerHeap();

    /// Sets an event's deadline, replacing whatever it had. Equal deadlines expire in the order set.
    [[gnu::always_inline]] void arm(TimerEvent& event, Clock::time_point deadline) {
        event.cancel();
        if (!has_room()) grow();
        arm_idle(event, deadline);
    }

    /// Whether another deadline fits without an allocation.
    [[nodiscard]] bool has_room() const noexcept { return entries_.size() != entries_.capacity(); }

    /// `arm` for an event that the caller knows to be idle, in a heap that it knows to have room.
    [[gnu::always_inline]] void arm_idle(TimerEvent& event, Clock::time_point deadline) noexcept {
        if (!has_room()) __builtin_unreachable();
        entries_.push_back({deadline, &event});
        event.heap_ = this;
        event.sequence_ = next_sequence_++;
        event.position_ = static_cast<std::uint32_t>(entries_.size() - 1);
        if (deadline < none_before_) none_before_ = deadline;
    }

    /// Moves an event to the back of the lane, unless it is due already.
    void fire(TimerEvent& event) noexcept {
        if (!event.idle()) [[unlikely]] {
            if (event.due()) return;
            event.cancel();
        }
        fire_idle(event);
    }

    /// `fire` for an event that the caller knows to be idle.
    void fire_idle(TimerEvent& event) noexcept {
        mark_due(event);
        lane_.push_back(event);
    }

    /// Events that join the back of the lane when this ends, behind any that are fired meanwhile. Until then
    /// they must not be cancelled.
    class Rearguard : detail::Pinned {
    public:
        explicit Rearguard(TimerHeap& heap) noexcept : heap_(heap) {}
        ~Rearguard() { heap_.lane_.append(events_); }

        /// Puts an idle event in front of the others here.
        void fire_first(TimerEvent& event) noexcept {
            heap_.mark_due(event);
            events_.push_front(event);
        }

    private:
        TimerHeap& heap_;
        Lane events_;
    };

    /// Moves an event to the front of the lane.
    void fire_first(TimerEvent& event) noexcept {
        event.cancel();
        mark_due(event);
        lane_.push_front(event);
    }

    /// Expires every event whose deadline is at or before `now`, earliest first.
    void expire(Clock::time_point now) noexcept {
        if (now >= none_before_) expire_some(now);
        last_told_ = now;
    }

    /// The event that has been due longest, or null.
    [[nodiscard]] TimerEvent* next_due() const noexcept { return lane_.front(); }

    /// The event that became due last, or null.
    [[nodiscard]] TimerEvent* last_due() const noexcept { return lane_.back(); }

    /// Takes `next_due()` out of the lane and returns it.
    TimerEvent* pop_due() noexcept {
        TimerEvent* event = lane_.front();
        if (event != nullptr) {
            lane_.pop_front();
            event->position_ = TimerEvent::nowhere;
        }
        return event;
    }

    /// The earliest deadline, or `time_point::max()` if nothing is armed.
    [[nodiscard]] Clock::time_point earliest() noexcept;

    /// A time that is not after the earliest deadline. Unlike `earliest`, it costs nothing.
    [[nodiscard]] Clock::time_point none_before() const noexcept { return none_before_; }

    /// When to wake so that one wake-up serves every deadline within `window` of the earliest. For a lone
    /// deadline that is the deadline itself.
    [[nodiscard]] Clock::time_point batch_end(Clock::duration window) noexcept;

    /// Moves every deadline by `span`, which keeps their order.
    void shift(Clock::duration span) noexcept;

    /// Has the first `count` events in the lane fetch what they will touch, so that their cache misses
    /// overlap.
    void prefetch_due(int count) const noexcept;

    /// The lane, to iterate over.
    [[nodiscard]] const Lane& due_events() const noexcept { return lane_; }

    /// How many deadlines have expired, and how long after the earliest of them `expire` was called.
    struct Expiries {
        std::uint64_t count = 0;
        Clock::duration last_lag{};
        Clock::duration worst_lag{};
    };
    [[nodiscard]] const Expiries& expiries() const noexcept { return expiries_; }

    /// The number of armed events.
    [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }

    /// Gives back the memory of a heap that has shrunk to a fraction of its peak.
    void shrink() noexcept;

private:
    friend class TimerEvent;

    struct Entry {
        Clock::time_point deadline;
        TimerEvent* event;
    };

    void mark_due(TimerEvent& event) noexcept {
        event.heap_ = this;
        event.position_ = TimerEvent::in_lane;
    }

    static bool before(const Entry& left, const Entry& right) noexcept;
    void grow();
    void expire_some(Clock::time_point now) noexcept;
    [[nodiscard]] std::span<std::uint32_t> find_until(Clock::time_point limit,
                                                      std::span<std::uint32_t> room) const noexcept;
    void remove(TimerEvent& event) noexcept;
    void place(std::size_t position, Entry entry) noexcept;
    void sift_up(std::size_t position, Entry entry) noexcept;
    void sift_down(std::size_t position, Entry entry) noexcept;

    Lane lane_;
    // Only the first `ordered_` entries form the heap. Most timeouts are cancelled before anybody asks for
    // the earliest one, so new entries wait behind the heap, where they come and go in O(1).
    std::vector<Entry> entries_;
    std::size_t ordered_ = 0;
    Clock::time_point none_before_ = Clock::time_point::max();
    std::uint64_t next_sequence_ = 0;
    Expiries expiries_;
    Clock::time_point last_told_ = Clock::time_point::max();
    std::array<std::uint32_t, 256> scratch_{};  // not on the stack, which may be a routine's
};

[[gnu::always_inline]] inline bool TimerEvent::cancel_cheaply() noexcept {
    if (idle()) [[likely]] {
        return true;
    }
    if (position_ + std::size_t{1} != heap_->entries_.size() || position_ < heap_->ordered_) return false;
    heap_->entries_.pop_back();
    position_ = nowhere;
    return true;
}

[[gnu::always_inline]] inline void TimerEvent::cancel() noexcept {
    if (!cancel_cheaply()) heap_->remove(*this);
}

}  // namespace mayfly
