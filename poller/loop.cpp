#include "loop.hpp"

#include <algorithm>

namespace mayfly::detail {
namespace {

constexpr auto busy_poll_interval = std::chrono::microseconds(500);
constexpr auto busy_turn = std::chrono::milliseconds(1);

}  // namespace

std::unique_ptr<Driver> make_driver(Scheduler& scheduler) { return std::make_unique<Loop>(scheduler); }

Loop::Loop(Scheduler& scheduler) : scheduler(scheduler), inbox_(std::make_shared<Inbox>(poller)) {}

Loop::~Loop() { inbox_->close(); }

bool Loop::sleep(Clock::time_point tidy_time) noexcept {
    if (end_turn() || end_dispatch()) return true;
    host_stands_still.wake_all();
    silence();
    if (scheduler.timers.next_due() != nullptr) {
        spare_bell();
        return true;
    }
    if (clock_may_jump()) {
        if (descriptor_waits != 0) poll(false);
        jump_clock();
        open_turn();
        return true;
    }
    // A server's earliest timeout moves later with every request. Leaving the alarm early then costs one
    // wake-up a timeout instead of a system call a request, and the heap need not even be put in order.
    const bool may_be_early = descriptor_waits != 0 && !has_host();
    const TimerHeap& timers = scheduler.timers;
    if (!may_be_early || held_time.held || timers.size() == 0 ||
        std::min(timers.none_before(), tidy_time) < poller.alarm()) {
        const auto deadline = alarm_for(scheduler.wake_time());
        if (deadline == never && descriptor_waits == 0 && !inbox_->expects_posts()) return false;
        const auto wake = std::min(deadline, tidy_time);
        if (!may_be_early || wake < poller.alarm() || wake == never) poller.set_alarm(wake);
    }
    poll(true);
    open_turn();
    return true;
}

void Loop::glance(Clock::time_point now) noexcept {
    inbox_->deliver(scheduler);
    if (descriptor_waits != 0 && now - last_poll_ >= busy_poll_interval) {
        poll(false);
        last_poll_ = now;
    }
    if (!hooks_.empty()) end_busy_turn(now);
    if (dispatches_.empty()) {
        host_stands_still.wake_all();
    } else {
        enforce_budget(now);
    }
}

void Loop::poll(bool block) noexcept {
    ringing_ = poller.poll(block, descriptors.get()) || ringing_;
    spare_bell();
    if (block && descriptor_waits != 0) last_poll_ = real_now();
    inbox_->deliver(scheduler);
    // The alarm may have been used up, and a host would not hear of its deadline.
    scheduler.note_change();
}

void Loop::silence() noexcept {
    if (std::exchange(ringing_, false)) poller.silence();
    scheduler.watched = has_host();
    inbox_->want_bell();
    // After the bell is silenced: a post that this misses rings it again.
    inbox_->deliver(scheduler);
}

void Loop::spare_bell() noexcept {
    if (!has_host()) inbox_->spare_bell();
}

Clock::time_point Loop::alarm_for(Clock::time_point deadline) const noexcept {
    if (!held_time.held) return deadline;
    return scheduler.timers.earliest() <= held_time.now ? Clock::time_point::min() : never;
}

bool Loop::clock_may_jump() const noexcept {
    return held_time.jumps && inbox_->offloads() == 0 && scheduler.timers.earliest() != never;
}

void Loop::jump_clock() noexcept {
    if (!clock_may_jump() || scheduler.timers.next_due() != nullptr) return;
    held_time.now = std::max(held_time.now, scheduler.timers.earliest());
    scheduler.timers.expire(held_time.now);
}

void Loop::open_turn() noexcept {
    if (!std::exchange(turn_open_, true) && !hooks_.empty()) last_turn_ = real_now();
}

bool Loop::end_turn() noexcept {
    if (!std::exchange(turn_open_, false) || hooks_.empty()) return false;
    last_turn_ = real_now();
    for (const auto& [id, job] : hooks_) job->schedule(Deadline::at_once());
    return true;
}

void Loop::end_busy_turn(Clock::time_point now) noexcept {
    if (here.running->id == hook_runner_) last_turn_ = now;
    if (now - last_turn_ < busy_turn || !busy()) return;
    if (std::ranges::any_of(hooks_, [](const auto& hook) { return hook.second->due(); })) return;
    turn_open_ = true;
    end_turn();
    turn_open_ = true;
}

bool Loop::busy() const noexcept {
    return scheduler.timers.next_due() != nullptr || here.running->state == RoutineState::running;
}

}  // namespace mayfly::detail
