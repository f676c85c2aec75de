#include "stack/overflow.hpp"

#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <csignal>
#include <ctime>

#include <fmt/format.h>

#include "diagnostics/unwind.hpp"
#include "scheduler.hpp"
#include "switch/interrupted.hpp"

namespace mayfly::detail {
namespace {

constexpr std::size_t signal_stack_size = std::size_t{1024} * 1024;

constexpr std::size_t red_zone = 128;

// Runs in a signal handler: no allocation, no stdio.
void report_overflow(const Control& routine, std::size_t stack_size) {
    std::array<char, 2048> text{};
    char* end = fmt::format_to(text.data(), "mayfly: routine {}", routine.id);
    if (!routine.name().empty()) end = fmt::format_to(end, " {:?}", routine.name().substr(0, 200));
    end = fmt::format_to(end, " overflowed its {} KiB stack; give it more with Options::stack_size\n",
                         stack_size / 1024);
    [[maybe_unused]] const auto written = write(STDERR_FILENO, text.data(), end - text.data());
}

// Looking up names allocates, and the stack may have run out inside malloc, with its lock held. A timer ends
// the process with the same signal if this hangs.
void report_backtrace() {
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGSEGV;
    timer_t timer{};
    const itimerspec patience{.it_interval = {}, .it_value = {.tv_sec = 10, .tv_nsec = 0}};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
        timer_settime(timer, 0, &patience, nullptr) != 0)
        return;
    Capture capture;
    capture.from_interrupted();
    const std::string text = capture.backtrace().to_string();
    [[maybe_unused]] const auto written = write(STDERR_FILENO, text.data(), text.size());
}

void on_fault(int signal, siginfo_t* info, void* context) {
    // Every routine is searched: a switch changes the running one just before it last pushes.
    if (here.scheduler != nullptr && info->si_code > 0) {
        const auto* address = static_cast<const std::byte*>(info->si_addr);
        if (info->si_code == SI_KERNEL && Interrupted::known) {
            // There is no address when it was another signal's frame that did not fit.
            const auto stack_pointer =
                Interrupted{static_cast<ucontext_t*>(context)->uc_mcontext}.stack_pointer();
            address = std::bit_cast<const std::byte*>(stack_pointer) - sysconf(_SC_MINSIGSTKSZ) - red_zone;
        }
        for (const Control& routine : here.scheduler->routines) {
            if (!routine.has_stack || routine.stack->slab == nullptr) continue;
            const auto memory = routine.stack->slab->memory_of(*routine.stack);
            if (address < memory.data() && address >= memory.data() - Slab::guard_size) {
                report_overflow(routine, routine.stack->pool->stack_size());
                report_backtrace();
            }
        }
    }
    // SA_RESETHAND has restored the default. A fault repeats on return; a signal that was sent does not.
    if (info->si_code <= 0 || info->si_code == SI_KERNEL) static_cast<void>(raise(signal));
}

}  // namespace

OverflowReporter::OverflowReporter() {
    struct sigaction action{};
    sigaction(SIGSEGV, nullptr, &action);
    if (action.sa_handler == SIG_DFL) {
        action.sa_sigaction = on_fault;
        action.sa_flags = static_cast<int>(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND | SA_NODEFER);
        sigaction(SIGSEGV, &action, nullptr);
    }
    stack_t stack{};
    sigaltstack(nullptr, &stack);
    if (action.sa_sigaction != on_fault || (stack.ss_flags & SS_DISABLE) == 0) return;

    signal_stack_ = std::make_unique<Slab>(signal_stack_size, 1);
    stack = {.ss_sp = signal_stack_->memory(0).data(), .ss_flags = 0, .ss_size = signal_stack_size};
    sigaltstack(&stack, nullptr);
}

OverflowReporter::~OverflowReporter() {
    stack_t stack{};
    sigaltstack(nullptr, &stack);
    if (signal_stack_ == nullptr || stack.ss_sp != signal_stack_->memory(0).data()) return;
    stack.ss_flags = SS_DISABLE;
    // It fails if a handler that runs on this stack called exit().
    if (sigaltstack(&stack, nullptr) != 0)
        static_cast<void>(signal_stack_.release());  // NOLINT(*-unused-return-value)
}

}  // namespace mayfly::detail
