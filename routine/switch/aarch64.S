// The context switch for the arm64 procedure call standard. A context is 176 bytes on its own stack: FPCR, a
// word of padding, d8-d15, x19-x28, and a frame record whose return address is signed.
//
// The instructions for pointer authentication and branch targets do nothing on a CPU that lacks them.

#define CONTEXT_SIZE 176

// Applies `action` to each pair of registers that a callee must preserve, with its place in a context.
.macro each_pair action
    \action d8, d9, 16
    \action d10, d11, 32
    \action d12, d13, 48
    \action d14, d15, 64
    \action x19, x20, 80
    \action x21, x22, 96
    \action x23, x24, 112
    \action x25, x26, 128
    \action x27, x28, 144
    \action x29, x30, 160
.endm

.macro describe first, second, offset
    .cfi_offset \first, \offset - CONTEXT_SIZE
    .cfi_offset \second, \offset + 8 - CONTEXT_SIZE
.endm

.macro save first, second, offset
    stp \first, \second, [sp, #\offset]
    describe \first, \second, \offset
.endm

.macro restore first, second, offset
    ldp \first, \second, [sp, #\offset]
    .cfi_restore \first
    .cfi_restore \second
.endm

// It serves as a function's branch target too.
.macro sign_return
    paciasp
    .cfi_negate_ra_state
.endm

.macro checked_return
    autiasp
    .cfi_negate_ra_state
    ret
.endm

.macro function name
    .globl \name
    .hidden \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro end_function name
    .cfi_endproc
    .size \name, . - \name
.endm

    .text

// void mayfly_switch(void** save_to, void* continue_from)
function mayfly_switch
    sign_return
    sub sp, sp, #CONTEXT_SIZE
    .cfi_def_cfa_offset CONTEXT_SIZE
    mrs x9, fpcr
    str x9, [sp]
    each_pair save

    // Both stacks hold the same frame, so the unwind data stays true across the change.
    mov x10, sp
    str x10, [x0]
    mov sp, x1
.Lcontinue:

    // Writing FPCR can drain the pipeline, and it seldom differs.
    ldr x10, [sp]
    cmp x9, x10
    .cfi_remember_state
    b.ne .Lload_control
.Lload_registers:
    each_pair restore
    add sp, sp, #CONTEXT_SIZE
    .cfi_def_cfa_offset 0
    // Never `br`, which would need a branch target after every call that can switch.
    checked_return

.Lload_control:
    .cfi_restore_state
    msr fpcr, x10
    b .Lload_registers
end_function mayfly_switch

// void mayfly_jump(void* continue_from): the second half of a switch, for a routine that has ended.
function mayfly_jump
    bti c
    mrs x9, fpcr
    mov sp, x0
    .cfi_undefined x30
    b .Lcontinue
end_function mayfly_jump

// void mayfly_call_as(void* context, void (*function)(void*), void* argument)
// An ordinary call on the current stack, whose unwind data gives the saved context as the caller. So an unwinder
// that the function starts walks a parked routine's frames.
function mayfly_call_as
    sign_return
    sub sp, sp, #CONTEXT_SIZE
    .cfi_def_cfa_offset CONTEXT_SIZE
    save x19, x20, 80
    save x29, x30, 160
    add x29, sp, #160
    mov x19, x0
    .cfi_remember_state
    .cfi_def_cfa_register x19
    each_pair describe
    mov x0, x2
    blr x1
    .cfi_restore_state
    restore x19, x20, 80
    restore x29, x30, 160
    add sp, sp, #CONTEXT_SIZE
    .cfi_def_cfa_offset 0
    checked_return
end_function mayfly_call_as

// void mayfly_write_context(void* context, void (*function)())
function mayfly_write_context
    bti c
    adr x17, .Lfirst_return
    add x16, x0, #CONTEXT_SIZE
    pacia1716
    str xzr, [x0]              // FPCR as a process starts with it
    str x1, [x0, #80]          // x19
    stp xzr, x17, [x0, #160]   // the end of the chain of frame records
    ret
end_function mayfly_write_context

// The outermost frame of every routine. Unwinders and debuggers stop here.
function mayfly_entry
    .cfi_undefined x30
    // Unwinders look up the byte before a return address, so the first switch lands past this one.
    nop
.Lfirst_return:
    // The next routine on this stack starts from the same context. There is no red zone, so a signal handler
    // may have overwritten it just now.
    sub sp, sp, #CONTEXT_SIZE
    mov x0, sp
    mov x1, x19
    bl mayfly_write_context
    blr x19
    brk #0
end_function mayfly_entry

// Claims branch targets and signed returns. The switch does not move a guarded control stack, and leaving that
// bit out makes the linker drop the claim from the whole program.
    .section .note.gnu.property, "a"
    .p2align 3
    .long 4, 16, 5  // sizes of the name and of the data; NT_GNU_PROPERTY_TYPE_0
    .asciz "GNU"
    .long 0xc0000000, 4, 3, 0  // GNU_PROPERTY_AARCH64_FEATURE_1_AND, its size, BTI and PAC, padding

    .section .note.GNU-stack, "", %progbits
