#include <sys/syscall.h>

#include "agent/arch/functions.inc"
#include "agent/stubs.h"

	.text
	.balign	RELAY_STUB_SIZE
begin	arch_relay_stubs
	.set	.Lindex, 0
	.rept	RELAY_STUB_COUNT
	endbr64
	mov	$.Lindex, %ecx
	jmp	relay_signal
	.balign	RELAY_STUB_SIZE
	.set	.Lindex, .Lindex + 1
	.endr
end	arch_relay_stubs

begin	arch_call_on_stack
	push	%rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov	%rcx, %rsp
	call	*%rdx
	leave
	.cfi_def_cfa %rsp, 8
	ret
end	arch_call_on_stack

begin	arch_save_registers
	.irp	number, 0, 1, 2, 4, 5, 8, 9, 10, 11
	movq	$0, 8 * \number(%rdi)
	.endr
	mov	%rbx, 8 * 3(%rdi)
	mov	%rbp, 8 * 6(%rdi)
	.irp	number, 12, 13, 14, 15
	mov	%r\number, 8 * \number(%rdi)
	.endr
	lea	8(%rsp), %rax
	mov	%rax, 8 * 7(%rdi)
	mov	(%rsp), %rax
	mov	%rax, 8 * 16(%rdi)
	ret
end	arch_save_registers

/* Lazy binding and variadic functions spill the scratch registers to the stack. */
begin	arch_wipe_stack
	mov	%rdi, %rax
	.irp	name, edi, esi, edx, ecx, r8d, r9d, r10d, r11d
	xor	%\name, %\name
	.endr
	.irp	number, 0, 1, 2, 3
	pxor	%xmm\number, %xmm\number
	.endr
	mov	%rcx, -8(%rsp)
	.set	.Loffset, 8
	.rept	WIPED_STACK_SIZE / 16
	.set	.Loffset, .Loffset + 16
	movups	%xmm0, -.Loffset(%rsp)
	.endr
	ret
end	arch_wipe_stack

/* Debuggers and unwinders know a signal frame by exactly these bytes, where no table covers them. */
	nop
	.globl	arch_return_from_signal
	.hidden	arch_return_from_signal
arch_return_from_signal:
	movq	$SYS_rt_sigreturn, %rax
	syscall

	.section .note.GNU-stack, "", @progbits
