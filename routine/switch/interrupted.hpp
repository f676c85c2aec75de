#pragma once

#include <ucontext.h>

#include <cerrno>
#include <cstdint>

namespace mayfly::detail {

/// A system call that a thread is blocked in.
struct BlockedCall {
    long number = -1;
    std::uintptr_t first_argument = 0;
    std::uintptr_t stack_pointer = 0;
    std::uintptr_t next_instruction = 0;
};

/// The registers of the code that a signal interrupted.
struct Interrupted {
    /// If false, this CPU's registers are not known: the stack pointer reads as 0, and nothing is repeated.
    static const bool known;

    [[nodiscard]] std::uintptr_t stack_pointer() const noexcept;
    /// If the signal made `call` fail with `EINTR`, has it made again when the handler returns.
    void repeat(const BlockedCall& call) const noexcept;

    mcontext_t& machine;
};

#ifdef __x86_64__

inline constexpr bool Interrupted::known = true;

inline std::uintptr_t Interrupted::stack_pointer() const noexcept { return machine.gregs[REG_RSP]; }

inline void Interrupted::repeat(const BlockedCall& call) const noexcept {
    auto& registers = machine.gregs;
    if (registers[REG_RAX] != -EINTR || stack_pointer() != call.stack_pointer ||
        static_cast<std::uintptr_t>(registers[REG_RIP]) != call.next_instruction)
        return;
    registers[REG_RAX] = call.number;
    registers[REG_RIP] -= 2;  // the length of `syscall`
}

#elif defined(__aarch64__)

inline constexpr bool Interrupted::known = true;

inline std::uintptr_t Interrupted::stack_pointer() const noexcept { return machine.sp; }

inline void Interrupted::repeat(const BlockedCall& call) const noexcept {
    if (static_cast<long>(machine.regs[0]) != -EINTR || stack_pointer() != call.stack_pointer ||
        machine.pc != call.next_instruction)
        return;
    machine.regs[0] = call.first_argument;
    machine.pc -= 4;  // the length of `svc`
}

#else

inline constexpr bool Interrupted::known = false;

inline std::uintptr_t Interrupted::stack_pointer() const noexcept { return 0; }

inline void Interrupted::repeat(const BlockedCall& /*call*/) const noexcept {}

#endif

}  // namespace mayfly::detail
