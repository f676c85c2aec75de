// How a job that is due gets its routine, or waits in line for one.

#include <cerrno>
#include <thread>

#include <mayfly/detail/ref.hpp>

#include "held_time.hpp"
#include "job.hpp"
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
        if (put_off_) leave_put_off();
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
    put_off_ = false;
    auto& line = scheduler_->jobs_put_off;
    line.erase(*this);
    if (line.empty() || !line.front()->idle()) return;
    // It has been through the lane once. From the back, the line would move by one call a round.
    scheduler_->timers.fire_first(*line.front());
    scheduler_->note_change();
}

void Job::call_begins(Control& runner) noexcept {
    runner_ = &runner;
    pending_ = repeats_;
    warned_ = false;
}

}  // namespace mayfly::detail
