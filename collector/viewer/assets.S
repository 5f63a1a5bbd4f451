/* The files of page/, which the Makefile lists: each name and text with a NUL, then a last NUL. */
	.section .rodata
	.globl viewer_assets
viewer_assets:
	.irp name, PAGE_FILES
	.asciz "\name"
	.incbin "collector/viewer/page/\name"
	.byte 0
	.endr
	.byte 0

	.section .note.GNU-stack, "", %progbits
