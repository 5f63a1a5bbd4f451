/*
 * The hooks that must end in a jump, which C cannot promise. Each calls NAME_prepare() with its two
 * arguments, and jumps to the function that this returns.
 */
	.macro	jumping_hook name
	.globl	\name
	.type	\name, @function
\name:
	.cfi_startproc
	endbr64
	push	%rdi
	.cfi_adjust_cfa_offset 8
	push	%rsi
	.cfi_adjust_cfa_offset 8
	push	%rdx
	.cfi_adjust_cfa_offset 8
	call	\name\()_prepare
	pop	%rdx
	.cfi_adjust_cfa_offset -8
	pop	%rsi
	.cfi_adjust_cfa_offset -8
	pop	%rdi
	.cfi_adjust_cfa_offset -8
	jmp	*%rax
	.cfi_endproc
	.size	\name, . - \name
	.endm

	.text
/* They search on behalf of the code that they return to. */
	jumping_hook dlopen
	jumping_hook dlmopen
/* The context that it saves may be resumed twice, by when a frame of ours would be gone. */
	jumping_hook swapcontext

	.section .note.GNU-stack, "", @progbits
