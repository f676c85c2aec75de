#include <mayfly/event_loop.hpp>

#include <mayfly/cancel.hpp>

#include "loop.hpp"

namespace mayfly {

EventLoop& EventLoop::current() { return detail::Loop::current().facade; }

detail::Loop& EventLoop::own() const {
    if (&loop_.scheduler != detail::here.scheduler) {
        detail::misuse("this EventLoop belongs to another thread or process; reach it with LoopHandle::post");
    }
    return loop_;
}

void EventLoop::loop() {
    detail::Loop& loop = own();
    if (detail::here.running->kind != detail::Kind::thread) {
        detail::misuse(
            "loop() inside a routine: the loop runs whenever a routine waits, so wait for what you need");
    }
    loop.turn_open_ = true;
    Wait wait("EventLoop::loop");
    const Clause<> stopped(wait, loop.in_loop_);
    detail::Scheduler::end_when_stalled(wait);
    wait.park(std::exchange(loop.stop_requested_, false) ? Deadline::at_once() : Deadline::never());
    loop.stop_requested_ = false;
}

void EventLoop::stop() {
    own().stop_requested_ = true;
    loop_.in_loop_.wake_all();
}

TurnHook EventLoop::add_hook(detail::Callback callback) {
    detail::Scheduler& scheduler = own().scheduler;
    const TurnHook hook{scheduler.new_id()};
    loop_.hooks_.emplace(hook, detail::Job::create(scheduler, std::move(callback)));
    loop_.turn_open_ = true;
    return hook;
}

void EventLoop::remove(TurnHook hook) {
    // Out of the map before it is dropped, which may wait.
    const auto removed = own().hooks_.extract(hook);
}

int EventLoop::fd() {
    detail::Loop& loop = own();
    if (!std::exchange(loop.has_host_, true)) loop.settle();
    return loop.poller.fd();
}

bool EventLoop::dispatch_until(Deadline deadline) {
    detail::Loop& loop = own();
    detail::Scheduler& scheduler = loop.scheduler;
    detail::Control& self = *detail::here.running;
    const Shield shield;  // the caller is a host's C frame
    loop.poll(false);
    scheduler.timers.expire(Clock::now());
    loop.turn_open_ = true;

    detail::Loop::Dispatch dispatch{.routine = &self,
                                    .until = deadline.time(),
                                    .switches_at_entry = scheduler.switches,
                                    .done = {},
                                    .links = {}};
    // The thread's own call is the outermost, whenever it began.
    if (self.kind == detail::Kind::thread) {
        loop.dispatches_.push_front(dispatch);
    } else {
        loop.dispatches_.push_back(dispatch);
    }
    // This runs the others; it does not return to whoever resumed the caller.
    detail::Control* resumer = std::exchange(self.resumer, nullptr);
    dispatch.done.wait("EventLoop::dispatch");
    self.resumer = resumer;
    loop.dispatches_.erase(dispatch);
    return loop.settle();
}

LoopHandle EventLoop::handle() {
    detail::Job::keep_stack_in_hand(own().scheduler);
    return loop_.inbox_->handle();
}

}  // namespace mayfly
