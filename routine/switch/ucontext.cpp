// The context switch for any CPU, on the C library's contexts. Each switch makes two system calls.
//
// It never calls swapcontext, which would give each routine a signal mask of its own, and which ASan
// intercepts to wipe the red zones of the stack that it enters.

#include <alloca.h>
#include <ucontext.h>

#include <cfenv>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "switch/switch.hpp"

namespace mayfly::detail {
namespace {

/// What every context starts with.
struct Header {
    void (*first_call)();  // null unless the context has yet to start
};

/// A call that `mayfly_call_as` asks a saved context to make.
struct Errand {
    void (*function)(void*);
    void* argument;
    std::byte* free_stack;
    ucontext_t* back;
};

// On some CPUs ucontext_t has an empty array in it.
#pragma GCC diagnostic ignored "-Wpedantic"

/// What `mayfly_switch` leaves on a stack. mayfly_gdb.py knows where the registers are.
struct Saved {
    Header header;
    const Errand* volatile errand;
    ucontext_t registers;
    std::fenv_t floating_point;  // not every CPU's ucontext_t has it
    volatile bool has_left;
};

// More than any ABI keeps below a function's last `alloca`: a red zone, links, room for arguments.
constexpr std::size_t margin = 512;

thread_local void (*first_call)() = nullptr;

std::byte* aligned_below(void* address, std::size_t bytes) {
    std::byte* below = static_cast<std::byte*>(address) - bytes;
    return below - (reinterpret_cast<std::uintptr_t>(below) % alignof(std::max_align_t));
}

[[noreturn]] void enter(const ucontext_t& registers) {
    setcontext(&registers);
    std::abort();
}

/// The outermost frame of every routine.
extern "C" [[gnu::visibility("hidden")]] void mayfly_entry() {
    // Stops unwinders and debuggers here, whichever register holds this CPU's return address.
    asm(".cfi_return_column 0\n.cfi_undefined 0");
    std::fesetenv(FE_DFL_ENV);
    first_call();
    std::abort();
}

[[noreturn]] void start(Header& header) {
    // Above the new frames, where neither a signal handler nor an ended routine that is still on this stack
    // can be.
    auto* registers = new (aligned_below(&header, sizeof(ucontext_t))) ucontext_t;
    getcontext(registers);
    registers->uc_link = nullptr;
    // Only the stack's upper end is used.
    registers->uc_stack = {.ss_sp = aligned_below(registers, margin), .ss_flags = 0, .ss_size = margin};
    makecontext(registers, mayfly_entry, 0);
    first_call = header.first_call;
    enter(*registers);
}

/// `mask` is the thread's signal mask, or null if the caller has not read it.
[[noreturn]] void go_to(void* context, const sigset_t* mask) {
    if (auto* header = static_cast<Header*>(context); header->first_call != nullptr) start(*header);
    ucontext_t& registers = static_cast<Saved*>(context)->registers;
    if (mask != nullptr) {
        registers.uc_sigmask = *mask;
    } else {
        pthread_sigmask(SIG_BLOCK, nullptr, &registers.uc_sigmask);
    }
    enter(registers);
}

}  // namespace

const char* const switch_name = "ucontext";

void SwitchFrame::prepare_first() noexcept { new (bytes.data()) Header{&mayfly_run_routine}; }

void* context_below(void* context, void (*function)()) noexcept {
    return new (aligned_below(context, margin + sizeof(Header))) Header{function};
}

}  // namespace mayfly::detail

using namespace mayfly::detail;

void mayfly_switch(void** save_to, void* continue_from) noexcept {
    // By alloca, so that all that this function has pushed lies above it.
    auto* const saved = new (alloca(sizeof(Saved))) Saved;
    saved->header = {};
    saved->errand = nullptr;
    saved->has_left = false;
    std::fegetenv(&saved->floating_point);
    getcontext(&saved->registers);
    if (!saved->has_left) {
        saved->has_left = true;
        *save_to = saved;
        go_to(continue_from, &saved->registers.uc_sigmask);
    }
    if (const Errand* errand = saved->errand) {
        // The stack below may be nearly full, or lent out. A size that wraps around takes the stack pointer
        // to the caller's, while unwinders go on finding this frame by its frame pointer.
        const auto distance =
            reinterpret_cast<std::uintptr_t>(saved) - reinterpret_cast<std::uintptr_t>(errand->free_stack);
        asm volatile("" : : "r"(alloca(distance)) : "memory");
        errand->function(errand->argument);
        enter(*errand->back);
    }
    std::fesetenv(&saved->floating_point);
}

void mayfly_jump(void* continue_from) noexcept { go_to(continue_from, nullptr); }

void mayfly_call_as(void* context, void (*function)(void*), void* argument) noexcept {
    Saved& saved = *static_cast<Saved*>(context);
    auto* const back = new (alloca(sizeof(ucontext_t))) ucontext_t;
    const Errand errand{function, argument, aligned_below(back, margin), back};
    getcontext(back);
    if (saved.errand == nullptr) {
        saved.errand = &errand;
        // No handler may run on the parked stack.
        sigfillset(&saved.registers.uc_sigmask);
        enter(saved.registers);
    }
    saved.errand = nullptr;
}
