#include <mayfly/cancel.hpp>

#include <mayfly/this_routine.hpp>

#include <fmt/format.h>

#include "diagnostics/unwind.hpp"
#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly {
namespace detail {

bool Region::reaches(const Control& routine, const Region* region) noexcept {
    // A region that an exception is unwinding holds its cancellation back, so that destructors can wait.
    const int exceptions =
        &routine == here.running ? std::uncaught_exceptions() : static_cast<int>(routine.uncaught_exceptions);
    for (; region != nullptr; region = region->outer_) {
        if (region->shields_) return false;
        if (region->cancelled_ && exceptions <= region->exceptions_at_entry_) return true;
    }
    return routine.cancel_requested && exceptions == 0;
}

void Region::cancel() noexcept {
    cancelled_ = true;
    routine_->may_be_cancelled = true;
    routine_->interrupt();
}

bool Region::alone_cancelled() const noexcept { return cancelled_ && !reaches(*routine_, outer_); }

void Region::leave() noexcept {
    if (routine_ == nullptr) return;
    routine_->may_be_cancelled = routine_->cancel_requested;
    for (Region** link = &routine_->region; *link != nullptr;) {
        if (*link == this) {
            *link = outer_;
        } else {
            routine_->may_be_cancelled |= (*link)->cancelled_;
            link = &(*link)->outer_;
        }
    }
    if (!routine_->may_be_cancelled) routine_->cancels_thrown = 0;
    // A shield that somebody else destroys may have been all that held a cancel back.
    if (shields_ && routine_ != here.running && Scheduler::is_here_or_abort(routine_->scheduler))
        routine_->interrupt();
}

void Region::cut_loose(Control& routine) noexcept {
    for (Region* each = std::exchange(routine.region, nullptr); each != nullptr; each = each->outer_) {
        each->routine_ = nullptr;
        each->cancelled_ = true;  // sends its destructor to `leave`
    }
    Failure failure = failure_of(routine);
    failure.backtrace = {};
    try {
        misuse("a Shield outlived the routine that made it; make it a local variable");
    } catch (...) {
        failure.error = std::current_exception();
    }
    report(failure);
}

TimedRegion::TimedRegion(Deadline deadline) : Region(false) {
    if (deadline == Deadline::at_once()) {
        Region::cancel();
    } else if (deadline != Deadline::never()) {
        routine().scheduler->arm(*this, deadline);
    }
}

TimedRegion::~TimedRegion() {
    if (armed()) routine().scheduler->disarm(*this);
}

void TimedRegion::convert() const {
    if (alone_cancelled()) throw TimedOut("mayfly: timed out");
    throw;
}

void Control::request_cancel() {
    if (!Scheduler::is_here(scheduler) || ended()) return;
    cancel_requested = may_be_cancelled = true;
    interrupt();
}

void Control::interrupt() noexcept {
    if (!Region::reaches(*this, region)) return;
    // A timeout inside a generator waits for the next item to be asked for: it must not run ahead.
    const bool paused = state == RoutineState::suspended && (kind != Kind::generator || cancel_requested);
    if (state == RoutineState::waiting) {
        scheduler->end_wait(*this, *wait, Wait::Outcome::cancelled);
    } else if (paused || state == RoutineState::created) {
        readied_by_cancel = true;
        scheduler->make_ready(*this);
    }
}

void Control::throw_if_cancelled() {
    readied_by_cancel = false;
    if (!Region::reaches(*this, region)) return;
    count_cancel();
    throw Cancelled();
}

void Control::count_cancel() noexcept {
    constexpr std::uint8_t suspicious = 100;
    if (cancels_thrown == suspicious) return;
    if (++cancels_thrown < suspicious) return;
    Capture capture;
    capture.from_here();
    warn("mayfly: a routine has swallowed Cancelled many times and may never end", [&] {
        return fmt::format(
            "mayfly: {} has swallowed Cancelled {} times and may never end; rethrow it from catch (...)\n{}",
            label(*this), suspicious - 1, capture.backtrace().to_string());
    });
}

}  // namespace detail

bool this_routine::cancelled() noexcept {
    const detail::Control* self = detail::here.running;
    return self != nullptr && self->may_be_cancelled && detail::Region::reaches(*self, self->region);
}

}  // namespace mayfly
