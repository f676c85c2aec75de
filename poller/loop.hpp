#pragma once

#include <cstddef>
#include <map>
#include <memory>

#include <mayfly/event_loop.hpp>
#include <mayfly/poller.hpp>

#include "inbox.hpp"
#include "scheduler.hpp"

namespace mayfly::detail {

/// The thread's descriptors, as the loop sees them.
class DescriptorTable : public Poller::Listener, Pinned {
public:
    virtual ~DescriptorTable() = default;
};

/// The scheduler's driver on a real kernel: what lies behind `EventLoop`.
class [[gnu::visibility("hidden")]] Loop final : public Driver {
public:
    explicit Loop(Scheduler& scheduler);
    ~Loop() override;

    static Loop& current() { return static_cast<Loop&>(*Scheduler::current().driver); }

    bool sleep(Clock::time_point deadline, Clock::time_point tidy_time) noexcept override;
    void glance(Clock::time_point now) noexcept override;
    void changed() noexcept override;

    [[nodiscard]] const std::shared_ptr<Inbox>& inbox() const noexcept { return inbox_; }

    Scheduler& scheduler;
    Poller poller;
    /// Made by whoever first waits on a descriptor.
    std::unique_ptr<DescriptorTable> descriptors;
    /// Waits on descriptors. They keep the loop alive, and make a busy loop poll.
    std::size_t descriptor_waits = 0;
    EventLoop facade{*this};

private:
    friend EventLoop;

    /// A call of `dispatch` that is parked while others run.
    struct Dispatch {
        Control* routine;
        Clock::time_point until;
        std::uint64_t switches_at_entry;
        WaitQueue<> done;
        Links<Dispatch> links;
    };

    void poll(bool block) noexcept;
    bool end_turn() noexcept;
    void end_dispatch(Dispatch& dispatch) noexcept;
    /// Makes the host's descriptor say whether there is work, and returns that.
    bool settle() noexcept;
    void silence() noexcept;

    std::shared_ptr<Inbox> inbox_;
    std::map<TurnHook, JobOwner> hooks_;
    List<Dispatch, &Dispatch::links> dispatches_;  // the last one returns first
    WaitQueue<> in_loop_;
    Clock::time_point last_poll_;
    Clock::time_point last_turn_;
    bool turn_open_ = true;
    bool stop_requested_ = false;
    bool has_host_ = false;
    bool ringing_ = false;
};

}  // namespace mayfly::detail
