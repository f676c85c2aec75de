#include "loop.hpp"

#include <algorithm>

namespace mayfly::detail {
namespace {

constexpr auto never = Clock::time_point::max();
constexpr auto busy_poll_interval = std::chrono::microseconds(500);
constexpr auto busy_turn = std::chrono::milliseconds(1);

}  // namespace

std::unique_ptr<Driver> make_driver(Scheduler& scheduler) { return std::make_unique<Loop>(scheduler); }

Loop::Loop(Scheduler& scheduler) : scheduler(scheduler), inbox_(std::make_shared<Inbox>(poller)) {}

Loop::~Loop() { inbox_->close(); }

bool Loop::sleep(Clock::time_point deadline, Clock::time_point tidy_time) noexcept {
    if (turn_open_ && end_turn()) return true;
    if (!dispatches_.empty()) {
        end_dispatch(*dispatches_.back());
        return true;
    }
    silence();
    if (scheduler.timers.next_due() != nullptr) return true;
    if (deadline == never && descriptor_waits == 0 && !inbox_->expects_posts()) return false;

    // A server's earliest timeout moves later with every request. Leaving the alarm early then costs one
    // wake-up a timeout instead of a system call a request.
    const auto wake = std::min(deadline, tidy_time);
    if (wake < poller.alarm() || wake == never || descriptor_waits == 0 || has_host_) poller.set_alarm(wake);
    poll(true);
    turn_open_ = true;
    return true;
}

void Loop::glance(Clock::time_point now) noexcept {
    inbox_->deliver(scheduler);
    if (descriptor_waits != 0 && now - last_poll_ >= busy_poll_interval) {
        poll(false);
        last_poll_ = now;
    }
    if (!hooks_.empty() && now - last_turn_ >= busy_turn) {
        end_turn();
        turn_open_ = true;
    }
    if (Dispatch* dispatch = dispatches_.back();
        dispatch != nullptr && now >= dispatch->until && scheduler.switches > dispatch->switches_at_entry) {
        end_dispatch(*dispatch);
    }
}

void Loop::changed() noexcept {
    if (!scheduler.inherited()) settle();
}

void Loop::poll(bool block) noexcept {
    ringing_ = poller.poll(block, descriptors.get()) || ringing_;
    if (block && descriptor_waits != 0) last_poll_ = Clock::now();
    inbox_->deliver(scheduler);
    // The alarm may have been used up, and a host would not hear of its deadline.
    scheduler.note_change();
}

bool Loop::end_turn() noexcept {
    turn_open_ = false;
    if (hooks_.empty()) return false;
    last_turn_ = Clock::now();
    for (const auto& [id, job] : hooks_) job->schedule(Deadline::at_once());
    return true;
}

void Loop::end_dispatch(Dispatch& dispatch) noexcept {
    if (dispatch.done.wake_one()) scheduler.timers.fire_first(*dispatch.routine);
}

void Loop::silence() noexcept {
    if (std::exchange(ringing_, false)) poller.silence();
    scheduler.watched = has_host_;
    // After the bell is silenced: a post that this misses rings it again.
    inbox_->deliver(scheduler);
}

bool Loop::settle() noexcept {
    auto& timers = scheduler.timers;
    if (timers.next_due() == nullptr) silence();
    if (timers.next_due() == nullptr) {
        poller.set_alarm(std::min(scheduler.wake_time(), scheduler.memory.tidy_time()));
        return false;
    }
    // While the bell rings the host is coming anyway, so the scheduler need not tell of each change.
    scheduler.watched = false;
    if (has_host_ && !std::exchange(ringing_, true)) poller.ring();
    return true;
}

}  // namespace mayfly::detail
