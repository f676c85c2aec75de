// A routine borrows the free part of the thread's stack from the one whose frames lie there, the lender.
// They trade stacks: should the lender's turn come early, it lands on the borrower's, and is held there.

#include <mayfly/thread_stack.hpp>

#include <cfenv>
#include <exception>

#include "diagnostics/throw_site.hpp"
#include "loan.hpp"
#include "scheduler.hpp"

namespace mayfly::detail {
namespace {

void change_stack(Scheduler& scheduler, Stack& from, void** save_to, Stack& to,
                  void* continue_from) noexcept {
    if (Sanitizers::present()) {
        scheduler.sanitizers.switch_stacks(&from, save_to, to, continue_from);
    } else {
        mayfly_switch(save_to, continue_from);
    }
}

[[gnu::noinline]] void use_loan(Loan& loan) noexcept {
    keep_frame_pointer();
    std::fesetenv(&loan.floating_point);
    try {
        MAYFLY_NOTE_THROW_SITES();
        loan.function(loan.argument);
    } catch (...) {
        loan.error = std::current_exception();
        hold_throw_site(*loan.borrower, loan.error);
    }
    std::fegetenv(&loan.floating_point);
}

}  // namespace

// Its frame never returns, so the sanitizers must leave no marks in it.
[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] void enter_loan() noexcept {
    keep_frame_pointer();
    Scheduler& scheduler = *here.scheduler;
    Loan& loan = *scheduler.loan;
    scheduler.sanitizers.arrived(scheduler.thread_stack);
    use_loan(loan);
    static thread_local void* discarded = nullptr;
    if (Sanitizers::present()) {
        scheduler.sanitizers.switch_stacks(&scheduler.thread_stack, &discarded, *loan.lender->stack,
                                           loan.lender->stack_pointer);
    }
    mayfly_switch(&discarded, loan.lender->stack_pointer);
}

const Loan* find_loan(Control* Loan::* role, const Control& routine) noexcept {
    const Loan* loan = here.scheduler != nullptr ? here.scheduler->loan : nullptr;
    while (loan != nullptr && loan->*role != &routine) loan = loan->outer;
    return loan;
}

void call_on_thread_stack(void (*function)(void*), void* argument) {
    if (here.running == nullptr || here.running == here.scheduler->on_thread_stack) {
        function(argument);
        return;
    }
    Scheduler& scheduler = *here.scheduler;
    Control& self = *here.running;
    Control& lender = *std::exchange(scheduler.on_thread_stack, &self);
    Loan loan{function, argument, &self, &lender, lender.stack_pointer, scheduler.loan, {}, {}};
    std::fegetenv(&loan.floating_point);

    scheduler.loan = &loan;
    std::swap(self.stack, lender.stack);
    change_stack(scheduler, *lender.stack, &lender.stack_pointer, *self.stack,
                 context_below(loan.lender_context, &enter_loan));
    const bool lender_is_due = here.running == &lender;
    // In no queue: only the end of the loan comes back here, and it does so as the borrower.
    if (lender_is_due) scheduler.switch_away(lender);

    std::swap(self.stack, lender.stack);
    lender.stack_pointer = loan.lender_context;
    scheduler.on_thread_stack = &lender;
    scheduler.loan = loan.outer;
    if (lender_is_due) scheduler.make_ready(lender);
    std::fesetenv(&loan.floating_point);
    if (loan.error != nullptr) std::rethrow_exception(loan.error);
}

}  // namespace mayfly::detail
