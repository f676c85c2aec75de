// A job's schedule, and who owns it.

#include "job.hpp"

#include <memory>

#include <mayfly/detail/ref.hpp>

#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly::detail {

JobOwner Job::create(Scheduler& scheduler, Callback callback) {
    keep_stack_in_hand(scheduler);
    JobOwner job(new Job(std::move(callback)));
    job->attach(scheduler);
    return job;
}

void Job::keep_stack_in_hand(Scheduler& scheduler) { scheduler.memory.default_pool().keep_in_hand(1); }

void Job::attach(Scheduler& scheduler) noexcept {
    scheduler_ = &scheduler;
    scheduler.jobs.push_back(*this);
}

void Job::run_once(Scheduler& scheduler) noexcept {
    attach(scheduler);
    owned_ = false;
    scheduler.fire(*this);
}

void Job::set_timing(Clock::duration delay, bool repeats) {
    if (repeats && delay.count() <= 0) misuse("a repeating timer needs a period above zero");
    is_timer_ = true;
    delay_ = delay;
    repeats_ = repeats;
}

void Job::schedule(Deadline deadline) noexcept {
    if (put_off_) leave_put_off();
    unarmed_ = false;
    if (deadline == Deadline::at_once()) {
        scheduler_->fire(*this);
    } else if (deadline == Deadline::never()) {
        scheduler_->disarm(*this);
    } else {
        arm(deadline);
    }
    due_at_ = deadline.time();
    pending_ = true;
    overdue_ = false;
}

void Job::unschedule() noexcept {
    if (put_off_) leave_put_off();
    scheduler_->disarm(*this);
    pending_ = overdue_ = unarmed_ = false;
}

void Job::expired(TimerHeap& /*heap*/) noexcept { scheduler_->fire(*this); }

void Job::arm(Deadline deadline) noexcept try {
    scheduler_->arm(*this, deadline);
} catch (const std::bad_alloc&) {
    // Often nobody is there to throw to, and the call must not be lost. The lane needs no memory.
    unarmed_ = true;
    scheduler_->fire(*this);
}

void Job::call_ended() noexcept {
    runner_ = nullptr;
    if (overdue_) {
        overdue_ = false;
        scheduler_->fire(*this);
    } else if (pending_ && idle() && repeats_) {
        const auto ticks_missed = std::max<Clock::rep>((Clock::now() - due_at_) / delay_, 0);
        schedule(saturating_add(due_at_ + (ticks_missed * delay_), delay_));
    }
    delete_if_spent();
}

void Job::disown() noexcept {
    owned_ = false;
    delete_if_spent();
}

void Job::drop() noexcept {
    if (scheduler_ != nullptr && !Scheduler::is_here_or_abort(scheduler_)) return;
    if (scheduler_ != nullptr) {
        unschedule();
        if (runner_ != nullptr && runner_->state != RoutineState::running) {
            // The call may be borrowing from whoever owns the handle.
            Ref(*runner_)->unwind();
            unschedule();
        }
    }
    disown();
}

void Job::delete_if_spent() noexcept {
    if (owned_ || runner_ != nullptr || put_off_ || !idle()) return;
    if (scheduler_ != nullptr) scheduler_->jobs.erase(*this);
    constexpr std::size_t most_spares = 1024;
    if (home_ == nullptr || scheduler_ == nullptr || home_->count_ >= most_spares) {
        delete this;
        return;
    }
    // Assignment goes through two copies, which stall on one another.
    std::destroy_at(&callback_);
    std::construct_at(&callback_);
    home_->jobs_.push_front(*this);
    ++home_->count_;
}

Job& Job::Spares::pop() noexcept {
    Job& job = *jobs_.front();
    jobs_.pop_front();
    --count_;
    return job;
}

Job& Job::Spares::make(Callback& callback, Spares& home) {
    Job& job = count_ == 0 ? *new Job({}) : pop();
    std::construct_at(&job.callback_, std::move(callback));  // over an empty one
    job.home_ = &home;
    job.scheduler_ = nullptr;
    job.owned_ = true;
    return job;
}

void Job::cancel_timers(Scheduler& scheduler) noexcept {
    // Deleted after the walk: a callback's captures may own other timers.
    List<Job, &Job::put_off_links> unowned;
    for (Job& job : scheduler.jobs) {
        if (!job.is_timer_) continue;
        job.unschedule();
        if (!std::exchange(job.owned_, true)) unowned.push_back(job);
    }
    while (Job* job = unowned.front()) {
        unowned.pop_front();
        job->drop();
    }
}

void Job::abandon() noexcept {
    unschedule();
    std::exchange(scheduler_, nullptr)->jobs.erase(*this);
    delete_if_spent();
}

}  // namespace mayfly::detail
