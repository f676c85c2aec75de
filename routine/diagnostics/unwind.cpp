#include "diagnostics/unwind.hpp"

#include <unwind.h>

#include <utility>

#include "loan.hpp"
#include "switch/switch.hpp"

namespace mayfly::detail {

// Frames are skipped by what they are, never by how many: that depends on the optimiser and the sanitizers.
void Capture::walk(Start start) noexcept {
    struct Walk {
        Capture& capture;
        Start start;
    } walk{*this, start};
    const auto step = [](_Unwind_Context* context, void* argument) {
        auto& [capture, start] = *static_cast<Walk*>(argument);
        int interrupted = 0;
        const std::uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
        if (start == Start::at_signal && interrupted != 0) start = Start::now;
        if (start == Start::now && address != 0) {
            // A return address belongs to the statement after the call.
            capture.addresses_[capture.count_++] = interrupted != 0 ? address : address - 1;
        }
        if (_Unwind_GetRegionStart(context) == reinterpret_cast<std::uintptr_t>(&enter_loan))
            capture.at_loan_ = true;
        if (start == Start::after_call_as && address == capture.call_as_) start = Start::now;
        return capture.count_ == std::ssize(capture.addresses_) ? _URC_END_OF_STACK : _URC_NO_REASON;
    };
    _Unwind_Backtrace(step, &walk);
}

void Capture::walk_parked(void* context) noexcept {
    const auto walk_on = [](void* self) {
        auto& capture = *static_cast<Capture*>(self);
        capture.call_as_ =
            reinterpret_cast<std::uintptr_t>(__builtin_extract_return_addr(__builtin_return_address(0)));
        capture.walk(Start::after_call_as);
    };
    mayfly_call_as(context, walk_on, this);
}

void Capture::leave_loan(const Control& routine) noexcept {
    if (!std::exchange(at_loan_, false) || count_ == std::ssize(addresses_)) return;
    const Loan* loan = find_loan(&Loan::borrower, routine);
    if (loan == nullptr) return;
    if (loan->lender == here.running) {
        walk(Start::now);
    } else {
        walk_parked(loan->lender->stack_pointer);
    }
}

void Capture::from_running(Start start) noexcept {
    count_ = 0;
    walk(start);
    if (here.running != nullptr) leave_loan(*here.running);
}

void Capture::from_here() noexcept { from_running(Start::now); }

void Capture::from_interrupted() noexcept { from_running(Start::at_signal); }

void Capture::from(const Control& routine) noexcept {
    const Loan* lent = find_loan(&Loan::lender, routine);
    if (lent == nullptr && &routine == here.running) {
        from_here();
        return;
    }
    count_ = 0;
    walk_parked(lent != nullptr ? lent->lender_context : routine.stack_pointer);
    leave_loan(routine);
}

}  // namespace mayfly::detail
