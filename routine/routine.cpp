#include <mayfly/routine.hpp>

#include <mayfly/detail/join.hpp>

#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly {
namespace detail {

Owner<Resumable> make_resumable(Kind kind, Callback body, const Options& options,
                                std::source_location where) {
    auto control = Ref<Resumable>::adopt(new Resumable(kind, std::move(body)));
    control->admit(options, where);
    return Owner(std::move(control));
}

void Resumable::run(bool skip) {
    const Callback body = std::move(body_);
    if (!skip) body();
}

void Resumable::reset(Callback body) {
    require_here(*this, "reset");
    if (started() && !ended()) refuse(*this, "reset", "cancel() and join() it first");
    // Reported last: the handler may do anything, even drop this routine.
    const auto unjoined = take_failure(*this);
    if (ended()) {
        ++references;
        ++scheduler->live_routines;
    }
    scheduler->disarm(*this);
    state = RoutineState::created;
    stack_pointer = nullptr;
    may_be_cancelled = cancel_requested = readied_by_cancel = error_delivered = false;
    saved_errno = 0;
    cancels_thrown = 0;
    std::swap(body_, body);
    if (unjoined) report(*unjoined);
}

}  // namespace detail

void Routine::join() {
    const detail::Ref routine(control_.checked());
    detail::wait_for_end(*routine, Deadline::never());
    if (routine->error != nullptr && !routine->error_delivered) routine->rethrow();
}

}  // namespace mayfly
