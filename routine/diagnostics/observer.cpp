#include "diagnostics/observer.hpp"

#include "scheduler.hpp"

namespace mayfly::detail {

Observer::Observer() : scheduler_(&Scheduler::current()) {
    scheduler_->observers_.push_back(*this);
    scheduler_->observed = true;
}

void Observer::stop_observing() noexcept {
    Scheduler* scheduler = std::exchange(scheduler_, nullptr);
    if (!Scheduler::is_here_or_abort(scheduler)) return;
    scheduler->observers_.erase(*this);
    scheduler->observed = scheduler->sanitized_ || !scheduler->observers_.empty();
}

Scheduler* Observer::observed() const noexcept {
    return scheduler_ != nullptr && !scheduler_->inherited() ? scheduler_ : nullptr;
}

void Scheduler::dismiss_observers() noexcept {
    while (Observer* observer = observers_.front()) {
        observer->thread_ends();
        observer->stop_observing();
    }
}

void Scheduler::tell_of_switch(const Control& from, const Control* to) const noexcept {
    for (Observer& observer : observers_) observer.switched(from, to);
}

void Scheduler::tell_of_wake(const Control& routine) const noexcept {
    for (Observer& observer : observers_) observer.woke(in_loop_ ? nullptr : here.running, routine);
}

}  // namespace mayfly::detail
