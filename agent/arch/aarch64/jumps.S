/*
 * The hooks that must end in a jump, which C cannot promise. Each calls NAME_prepare() with its own
 * arguments, and jumps to the function that this returns.
 */
	.macro	jumping_hook name
	.globl	\name
	.type	\name, %function
	.balign	4
\name:
	.cfi_startproc
	hint	#34 /* bti c */
	stp	x29, x30, [sp, #-80]!
	.cfi_def_cfa_offset 80
	.cfi_offset x29, -80
	.cfi_offset x30, -72
	mov	x29, sp
	stp	x0, x1, [sp, #16]
	stp	x2, x3, [sp, #32]
	stp	x4, x5, [sp, #48]
	str	x6, [sp, #64]
	bl	\name\()_prepare
	/* A function that marks its entry admits a jump only through x16 or x17. */
	mov	x16, x0
	ldp	x0, x1, [sp, #16]
	ldp	x2, x3, [sp, #32]
	ldp	x4, x5, [sp, #48]
	ldr	x6, [sp, #64]
	ldp	x29, x30, [sp], #80
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	br	x16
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

	.section .note.GNU-stack, "", %progbits
