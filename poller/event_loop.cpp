#include <mayfly/event_loop.hpp>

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
    loop.open_turn();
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
    // A hook's own time does not count towards the next turn, or a slow one would run for ever.
    auto timed = [&loop = loop_, callback = std::move(callback)] {
        loop.hook_runner_ = detail::here.running->id;
        callback();
        loop.last_turn_ = detail::real_now();
    };
    loop_.hooks_.emplace(hook, detail::Job::create(scheduler, std::move(timed)));
    loop_.open_turn();
    return hook;
}

void EventLoop::remove(TurnHook hook) {
    // Out of the map before it is dropped, which may wait.
    const auto removed = own().hooks_.extract(hook);
}

int EventLoop::fd() {
    detail::Loop& loop = own();
    if (!std::exchange(loop.fd_taken_, true)) loop.settle();
    return loop.poller.fd();
}

bool EventLoop::dispatch_for(Clock::duration budget) { return own().dispatch(budget); }

bool EventLoop::step() { return own().dispatch(std::nullopt); }

LoopHandle EventLoop::handle() {
    detail::Job::keep_stack_in_hand(own().scheduler);
    return loop_.inbox_->handle();
}

}  // namespace mayfly
