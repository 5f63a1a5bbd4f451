#include <sys/syscall.h>

#include "stubs.h"

	.macro	begin name
	.globl	\name
	.hidden	\name
	.type	\name, @function
\name:
	.cfi_startproc
	.endm

	.macro	end name
	.cfi_endproc
	.size	\name, . - \name
	.endm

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

/* Debuggers and unwinders know a signal frame by exactly these bytes, where no table covers them. */
	nop
	.globl	arch_return_from_signal
	.hidden	arch_return_from_signal
arch_return_from_signal:
	movq	$SYS_rt_sigreturn, %rax
	syscall

	.section .note.GNU-stack, "", @progbits
