#pragma once

#include <cfenv>
#include <exception>

#include <mayfly/detail/control.hpp>

namespace mayfly::detail {

/// A call of `on_thread_stack` in progress. The lender's `stack` and `stack_pointer` are meanwhile those that
/// the borrower has left.
struct Loan {
    void (*function)(void*);
    void* argument;
    Control* borrower;
    Control* lender;
    void* lender_context;  // where the lender's own frames end
    Loan* outer;           // the one that the lender has taken
    std::fenv_t floating_point;
    std::exception_ptr error;
};

/// The loan of this thread in which `routine` has the `role`, or null.
const Loan* find_loan(Control* Loan::* role, const Control& routine) noexcept;

/// The first call of a loan.
void enter_loan() noexcept;

}  // namespace mayfly::detail
