/*
 * The hooks that must end in a jump, which C cannot promise. Each calls NAME_prepare() with its two
 * arguments, and jumps to the function that this returns.
 */
	.macro	jumping_hook name
	.globl	\name
	.type	\name, %function
	.balign	4
\name:
	.cfi_startproc
	hint	#34 /* bti c */
	stp	x29, x30, [sp, #-48]!
	.cfi_def_cfa_offset 48
	.cfi_offset x29, -48
	.cfi_offset x30, -40
	mov	x29, sp
	stp	x0, x1, [sp, #16]
	str	x2, [sp, #32]
	bl	\name\()_prepare
	/* A function that marks its entry admits a jump only through x16 or x17. */
	mov	x16, x0
	ldp	x0, x1, [sp, #16]
	ldr	x2, [sp, #32]
	ldp	x29, x30, [sp], #48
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

	.section .note.GNU-stack, "", %progbits
