#include "job.hpp"

#include <cerrno>
#include <memory>
#include <thread>

#include <mayfly/detail/ref.hpp>

#include "held_time.hpp"
#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly::detail {

class Job::Runner final : public Control {
public:
    explicit Runner(Job& job) noexcept : Control(Kind::callback), job_(&job) {}

    void run(bool /*skip*/) override { job_->callback_(); }

    void conclude(bool /*unheld*/) noexcept override {
        const bool failed = error != nullptr;
        if (failed) report_failure(*this);
        job_->call_ended();
        if (Job* next = next_job(); next != nullptr && !failed && is_as_new()) start_over(*next);
    }

private:
    /// The job at the front of the lane, if the scheduler would do nothing but give it a routine.
    [[nodiscard]] Job* next_job() const noexcept {
        auto* next = static_cast<Runnable*>(scheduler->timers.next_due());
        if (next == nullptr || next->is_routine() || here.slices_left <= 1 || scheduler->observed ||
            scheduler->explorer || !scheduler->jobs_put_off.empty())
            return nullptr;
        auto* job = static_cast<Job*>(next);
        return job->runner_ == nullptr && !job->unarmed_ ? job : nullptr;
    }

    /// Whether the call has left no trace on this routine, and nobody waits for its end.
    [[nodiscard]] bool is_as_new() const noexcept {
        return references == 1 && resumer == nullptr && extras == nullptr && region == nullptr &&
               !may_be_cancelled && stack->pool == &scheduler->memory.default_pool();
    }

    /// Becomes the routine of `next`, which costs less than ending and making another.
    [[noreturn]] void start_over(Job& next) noexcept {
        scheduler->timers.pop_due();
        --here.slices_left;
        ++scheduler->switches;
        scheduler->routines.erase(*this);
        scheduler->routines.push_back(*this);
        id = scheduler->new_id();
        job_ = &next;
        next.call_begins(*this);
        errno = 0;
        // The first frame has the floating-point defaults.
        mayfly_jump(&stack->first_frame);
    }

    Job* job_;
};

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
    leave_put_off();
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
    leave_put_off();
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

/// The loop does not sleep while a job goes round in the lane, so this looks at the clock and the world for
/// it.
void Job::wait_without_heap() noexcept {
    if (scheduler_->timers.next_due() == nullptr) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    scheduler_->timers.expire(Clock::now());
    scheduler_->driver->glance(real_now());
}

Control* Job::make_runner() noexcept {
    if (std::exchange(unarmed_, false)) {
        wait_without_heap();
        if (!idle()) return nullptr;  // the loop has scheduled this turn hook anew
        if (Clock::now() < due_at_) {
            arm(due_at_);
            return nullptr;
        }
    }
    if (runner_ != nullptr) {
        overdue_ = true;
        return nullptr;
    }
    // Calls begin in the order in which they came due.
    if (const Job* first = scheduler_->jobs_put_off.front(); first != nullptr && first != this) [[unlikely]] {
        put_off();
        return nullptr;
    }
    try {
        const auto runner = Ref<Runner>::adopt(new Runner(*this));
        runner->admit({}, {});
        call_begins(*runner);
        leave_put_off();
    } catch (const std::exception& error) {
        if (!std::exchange(warned_, true)) {
            warn("mayfly: a callback is put off until a routine can be had for it, because:");
            warn(error.what());
        }
        put_off();
        arm(Deadline::after(std::chrono::milliseconds(10)));
    }
    return runner_;
}

void Job::put_off() noexcept {
    if (!std::exchange(put_off_, true)) scheduler_->jobs_put_off.push_back(*this);
}

void Job::leave_put_off() noexcept {
    if (!put_off_) [[likely]] {
        return;
    }
    put_off_ = false;
    auto& line = scheduler_->jobs_put_off;
    line.erase(*this);
    if (!line.empty() && line.front()->idle()) scheduler_->fire(*line.front());
}

void Job::call_begins(Control& runner) noexcept {
    runner_ = &runner;
    pending_ = repeats_;
    warned_ = false;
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
