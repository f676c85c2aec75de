#include <mayfly/timer.hpp>

#include "job.hpp"
#include "scheduler.hpp"

namespace mayfly {
namespace detail {

void DropJob::operator()(Job* job) const noexcept { job->drop(); }

JobOwner start_timer(Callback callback, Deadline first, Clock::duration delay, bool repeats) {
    JobOwner job = Job::create(Scheduler::current(), std::move(callback));
    job->set_timing(delay, repeats);
    job->schedule(first);
    return job;
}

}  // namespace detail

void Timer::cancel() {
    if (job_ && detail::Scheduler::is_here(job_->scheduler())) job_->unschedule();
}

void Timer::restart() { restart_with(job_ ? job_->delay() : Clock::duration()); }

void Timer::restart_with(Clock::duration span) {
    if (!job_ || !detail::Scheduler::is_here(job_->scheduler())) {
        detail::misuse(
            "cannot restart a Timer that is empty or whose thread has ended; make one with call_after");
    }
    job_->set_timing(span, job_->repeats());
    job_->schedule(Deadline::after(span));
}

bool Timer::pending() const noexcept { return job_ && job_->pending(); }

void Timer::detach() {
    if (job_ && detail::Scheduler::is_here(job_->scheduler())) job_.release()->disown();
    job_.reset();
}

}  // namespace mayfly
