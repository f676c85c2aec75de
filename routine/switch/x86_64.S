// The context switch for the System V x86-64 ABI. `Saved` in x86_64.cpp mirrors what it pushes.

.macro save register
    push \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
.endm

.macro restore register
    pop \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
.endm

.macro function name
    .globl \name
    .hidden \name
    .type \name, @function
    .p2align 6
\name:
.endm

    .text

// void mayfly_switch(void** save_to, void* continue_from)
function mayfly_switch
    .cfi_startproc
    mov (%rsp), %rax
    save %rbp
    save %rbx
    save %r12
    save %r13
    save %r14
    save %r15
    // The frame's first word goes in the red zone.
    lea -8(%rsp), %rcx
    stmxcsr (%rcx)
    fnstcw 4(%rcx)
    mov %rcx, (%rdi)
    movzwl 4(%rcx), %edx

    // Both stacks hold the same frame, so the unwind data stays true across the change.
    lea 8(%rsi), %rsp

    // Loaded unconditionally: reading back what stmxcsr stored, to compare it, stalls for longer.
    ldmxcsr (%rsi)
    cmp 4(%rsi), %dx
    .cfi_remember_state
    jne .Lload_x87_control
.Lrestore_registers:
    restore %r15
    restore %r14
    restore %r13
    restore %r12
    restore %rbx
    restore %rbp

    // The CPU predicts that `ret` goes back to our caller. That is right if both routines stopped at the
    // same place; if not, an indirect jump is predicted from its history.
    cmp (%rsp), %rax
    je .Lsame_place
    .cfi_remember_state
    pop %rcx
    .cfi_adjust_cfa_offset -8
    .cfi_register %rip, %rcx
    notrack jmp *%rcx
.Lsame_place:
    .cfi_restore_state
    ret

.Lload_x87_control:
    .cfi_restore_state
    // A routine that has unmasked an x87 exception would trap on a flag that another one raised.
    cmpb $0x7f, 4(%rsi)
    jne 2f
1:  fldcw 4(%rsi)
    jmp .Lrestore_registers
2:  fnclex
    jmp 1b
    .cfi_endproc
    .size mayfly_switch, . - mayfly_switch

// void mayfly_jump(void* continue_from): the second half of a switch, for a routine that has ended.
function mayfly_jump
    .cfi_startproc
    xor %eax, %eax
    mov %rdi, %rsi
    lea 8(%rsi), %rsp
    .cfi_undefined %rip
    ldmxcsr (%rsi)
    jmp .Lload_x87_control
    .cfi_endproc
    .size mayfly_jump, . - mayfly_jump

// void mayfly_call_as(void* context, void (*function)(void*), void* argument)
// An ordinary call on the current stack, whose unwind data gives the saved context as the caller. So an unwinder
// that the function starts walks a parked routine's frames.
function mayfly_call_as
    .cfi_startproc
    save %rbx
    .cfi_remember_state
    mov %rdi, %rbx
    .cfi_def_cfa %rbx, 64
    .cfi_offset %rbp, -16
    .cfi_offset %rbx, -24
    .cfi_offset %r12, -32
    .cfi_offset %r13, -40
    .cfi_offset %r14, -48
    .cfi_offset %r15, -56
    mov %rdx, %rdi
    call *%rsi
    .cfi_restore_state
    restore %rbx
    ret
    .cfi_endproc
    .size mayfly_call_as, . - mayfly_call_as

// The outermost frame of every routine. Unwinders and debuggers stop here.
function mayfly_entry
    .cfi_startproc
    .cfi_undefined %rip
    // Unwinders look up the byte before a return address, so the first switch lands past this one.
    nop
    .globl mayfly_first_return
    .hidden mayfly_first_return
mayfly_first_return:
    xor %ebp, %ebp
    // Step over the first frame, which the next routine on this stack uses again. The red zone kept it from
    // signal handlers until now.
    sub $64, %rsp
    call mayfly_run_routine
    ud2
    .cfi_endproc
    .size mayfly_entry, . - mayfly_entry

// Claims indirect branch tracking alone. The switch does not move a shadow stack, and leaving that bit out
// makes the linker drop the claim from the whole program.
    .section .note.gnu.property, "a"
    .p2align 3
    .long 4, 16, 5  // sizes of the name and of the data; NT_GNU_PROPERTY_TYPE_0
    .asciz "GNU"
    .long 0xc0000002, 4, 1, 0  // GNU_PROPERTY_X86_FEATURE_1_AND, its size, IBT, padding

    .section .note.GNU-stack, "", @progbits
