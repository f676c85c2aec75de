#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>

#include <mayfly/event_loop.hpp>
#include <mayfly/host_link.hpp>
#include <mayfly/poller.hpp>

#include "held_time.hpp"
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

    bool sleep(Clock::time_point tidy_time) noexcept override;
    void glance(Clock::time_point now) noexcept override;
    void changed() noexcept override;
    void knock() noexcept override { inbox_->alert(); }

    [[nodiscard]] const std::shared_ptr<Inbox>& inbox() const noexcept { return inbox_; }

    Scheduler& scheduler;
    Poller poller;
    /// Made by whoever first waits on a descriptor.
    std::unique_ptr<DescriptorTable> descriptors;
    /// Waits on descriptors. They keep the loop alive, and make a busy loop poll.
    std::size_t descriptor_waits = 0;
    /// Woken whenever routines run or sleep with no `dispatch` about to return to a host.
    WaitQueue<> host_stands_still;
    EventLoop facade{*this};

private:
    friend EventLoop;
    friend HostLink;

    static constexpr auto never = Clock::time_point::max();
    static constexpr RoutineId nobody = UINT64_MAX;

    /// A call of `dispatch` that is parked while others run.
    struct Dispatch {
        Control* routine;
        Clock::time_point until;
        std::uint64_t switches_at_entry;
        int host_depth;
        WaitQueue<> done;
        Links<Dispatch> links;
    };

    void poll(bool block) noexcept;
    void silence() noexcept;
    void spare_bell() noexcept;
    /// The real time at which the alarm must ring for a deadline.
    [[nodiscard]] Clock::time_point alarm_for(Clock::time_point deadline) const noexcept;
    [[nodiscard]] bool clock_may_jump() const noexcept;
    void jump_clock() noexcept;

    void open_turn() noexcept;
    bool end_turn() noexcept;
    void end_busy_turn(Clock::time_point now) noexcept;
    /// Whether a routine would run, or run on, if the loop did nothing.
    [[nodiscard]] bool busy() const noexcept;

    // The host's side, in hosts/dispatch.cpp.
    [[nodiscard]] bool has_host() const noexcept { return fd_taken_ || link_ != 0; }
    /// With no budget, it is a step.
    bool dispatch(std::optional<Clock::duration> budget) noexcept;
    void gather() noexcept;
    [[nodiscard]] bool may_return(const Dispatch& dispatch) const noexcept;
    bool end_dispatch() noexcept;
    void enforce_budget(Clock::time_point now) noexcept;
    /// Tells the host of due work without the descriptor, if it has a way and nobody else watches that.
    bool summon_host() noexcept;
    /// Makes sure that the host hears of work and deadlines, and takes nothing back.
    void alert(bool work_is_due) noexcept;
    /// Makes the host's descriptor say exactly whether there is work, and returns that.
    bool settle() noexcept;

    std::shared_ptr<Inbox> inbox_;
    std::map<TurnHook, JobOwner> hooks_;
    List<Dispatch, &Dispatch::links> dispatches_;  // the last one returns first
    WaitQueue<> in_loop_;
    Clock::time_point last_poll_;
    Clock::time_point last_turn_;
    RoutineId hook_runner_ = nobody;
    RoutineId modal_routine_ = nobody;  // the last to dispatch: it may still be inside a host loop
    Clock::duration grace_end_{};       // in the thread's CPU time; zero if there is no grace
    std::uint64_t link_ = 0;            // names the attached `HostLink`
    HostLink::Depth host_depth_ = nullptr;
    std::weak_ptr<void> link_alive_;
    HostLink::Summon summon_ = nullptr;
    void* summon_context_ = nullptr;
    bool turn_open_ = true;
    bool stop_requested_ = false;
    bool fd_taken_ = false;
    bool ringing_ = false;
    bool summoned_ = false;
    bool cut_short_ = false;  // the last dispatch left work behind
};

}  // namespace mayfly::detail
