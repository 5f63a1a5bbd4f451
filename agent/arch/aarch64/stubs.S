#include <sys/syscall.h>

#include "agent/arch/functions.inc"
#include "agent/stubs.h"

	.text
	.balign	RELAY_STUB_SIZE
begin	arch_relay_stubs
	.set	.Lindex, 0
	.rept	RELAY_STUB_COUNT
	hint	#34 /* bti c */
	mov	w3, #.Lindex
	b	relay_signal
	.balign	RELAY_STUB_SIZE
	.set	.Lindex, .Lindex + 1
	.endr
end	arch_relay_stubs

begin	arch_call_on_stack
	stp	x29, x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov	x29, sp
	.cfi_def_cfa_register x29
	mov	sp, x3
	blr	x2
	mov	sp, x29
	ldp	x29, x30, [sp], #16
	.cfi_def_cfa sp, 0
	.cfi_restore x29
	.cfi_restore x30
	ret
end	arch_call_on_stack

/* The halves of vector registers that survive a call may hold pointers. They stand in for x8-x15. */
begin	arch_save_registers
	.irp	number, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18
	str	xzr, [x0, #8 * \number]
	.endr
	.irp	number, 8, 9, 10, 11, 12, 13, 14, 15
	str	d\number, [x0, #8 * \number]
	.endr
	.irp	number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
	str	x\number, [x0, #8 * \number]
	.endr
	mov	x1, sp
	stp	x1, x30, [x0, #8 * 31]
	ret
end	arch_save_registers

/* Lazy binding and variadic functions spill the scratch registers to the stack. */
begin	arch_wipe_stack
	.irp	number, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17
	mov	x\number, #0
	.endr
	.irp	number, 0, 1, 2, 3, 4, 5, 6, 7
	movi	v\number\().2d, #0
	.endr
	/* Frames are about twice as large as on x86-64. */
	sub	sp, sp, #2 * WIPED_STACK_SIZE
	.cfi_def_cfa_offset 2 * WIPED_STACK_SIZE
	mov	x1, sp
	.rept	2 * WIPED_STACK_SIZE / 32
	stp	q0, q0, [x1], #32
	.endr
	mov	sp, x1
	.cfi_def_cfa_offset 0
	ret
end	arch_wipe_stack

/* Debuggers and unwinders know a signal frame by exactly these bytes, where no table covers them. */
	nop
	.globl	arch_return_from_signal
	.hidden	arch_return_from_signal
arch_return_from_signal:
	mov	x8, #SYS_rt_sigreturn
	svc	#0

	.section .note.GNU-stack, "", %progbits
