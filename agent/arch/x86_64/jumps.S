/*
 * The hooks that must end in a jump, which C cannot promise. Each calls NAME_prepare() with its own
 * arguments, and jumps to the function that this returns.
 */
	.macro	jumping_hook name
	.globl	\name
	.type	\name, @function
\name:
	.cfi_startproc
	endbr64
	/* Before a variadic call, rax counts the vector arguments. */
	.irp	register, rax, rdi, rsi, rdx, rcx, r8, r9
	push	%\register
	.cfi_adjust_cfa_offset 8
	.endr
	call	\name\()_prepare
	mov	%rax, %r11
	.irp	register, r9, r8, rcx, rdx, rsi, rdi, rax
	pop	%\register
	.cfi_adjust_cfa_offset -8
	.endr
	jmp	*%r11
	.cfi_endproc
	.size	\name, . - \name
	.endm

	.text
/* They search on behalf of the code that they return to. */
	jumping_hook dlopen
	jumping_hook dlmopen
/* The context that it saves may be resumed twice, by when a frame of ours would be gone. */
	jumping_hook swapcontext
/* It may return on another stack. */
	jumping_hook syscall

	.section .note.GNU-stack, "", @progbits
