#include <mayfly/scope.hpp>

#include "diagnostics/throw_site.hpp"
#include "report.hpp"
#include "scheduler.hpp"
#include "thread_exit.hpp"

namespace mayfly {
namespace detail {

ChildControl::~ChildControl() {
    if (parent != nullptr) parent->remove(*this);
}

void ChildControl::conclude(bool /*unheld*/) noexcept {
    if (error != nullptr) [[unlikely]] {
        if (parent != nullptr) parent->failed(error);
        report_failure(*this);
    }
    if (parent != nullptr) parent->remove(*this);
}

void Children::check_thread() const {
    if (!children_.empty()) Scheduler::is_here(children_.front()->scheduler);
}

void Children::adopt(ChildControl& child) {
    child.parent = this;
    children_.push_back(child);
    ++size_;
    if (cancelled_) child.request_cancel();
}

void Children::remove(ChildControl& child) noexcept {
    child.parent = nullptr;
    children_.erase(child);
    if (--size_ != 0 || joiners_.empty()) return;
    joined();
    joiners_.wake_all();
}

void Children::cancel() {
    check_thread();
    if (std::exchange(cancelled_, true)) return;
    for (ChildControl& child : children_) child.request_cancel();
}

void Children::refuse_child(const char* message) const {
    const Control& self = running();
    if (self.kind == Kind::child && static_cast<const ChildControl&>(self).parent == this) misuse(message);
    check_thread();
}

void Children::join(const char* what) {
    if (ready_now(joiners_, [this] { return size_ == 0; })) {
        joined();
    } else {
        joiners_.wait(what, Deadline::never(), {}, this);
    }
}

void Children::unwind() noexcept {
    if (children_.empty()) return;
    if (Scheduler::is_here_or_abort(children_.front()->scheduler)) cancel();
    while (ChildControl* first = children_.front()) {
        const Ref child(*first);
        child->unwind();
        // It is running, or belongs to a thread that has gone.
        if (child->parent != nullptr) remove(*child);
    }
}

std::vector<RoutineId> Children::holders() const {
    std::vector<RoutineId> ids;
    ids.reserve(size_);
    for (const ChildControl& child : children_) ids.push_back(child.id);
    return ids;
}

}  // namespace detail

void TaskGroup::join() {
    refuse_child("a task cannot join its own TaskGroup: it would wait for itself");
    Children::join("TaskGroup::join");
}

void Scope::join() {
    refuse_child("a child cannot join its own Scope: it would wait for itself");
    try {
        // A child may spawn another between the last one's end and this routine's turn.
        do {
            Children::join("scope");
        } while (size() != 0);
    } catch (...) {
        unwind();
        joined();
        throw;
    }
}

void Scope::joined() noexcept {
    if (!region_.cancelled()) Children::joined();
}

void Scope::cancel() {
    if (!detail::Scheduler::is_here(region_.routine().scheduler)) return;
    Children::cancel();
    region_.cancel();
}

void Scope::failed(std::exception_ptr& error) noexcept {
    if (failure_ == nullptr) {
        detail::pass_throw_site(*detail::here.running, region_.routine());
        std::swap(failure_, error);
    }
    cancel();
}

void Scope::body_threw() noexcept {
    detail::refuse_thread_exit();
    try {
        throw;
    } catch (const Cancelled&) {
        cancelled_from_outside_ = !region_.alone_cancelled();
    } catch (...) {
        auto error = std::current_exception();
        failed(error);
        if (error != nullptr) {
            Failure further = detail::failure_of(region_.routine());
            further.error = error;
            further.backtrace = {};
            detail::report(further);
        }
    }
    unwind();
}

void Scope::rethrow() {
    if (failure_ != nullptr) std::rethrow_exception(failure_);
    if (cancelled_from_outside_) throw Cancelled();
}

}  // namespace mayfly
