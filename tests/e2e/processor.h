/* What test programs need to know of the processor. FRAMED_CALL calls its argument from a frame. */
#pragma once

#include <ucontext.h>

#ifdef __aarch64__
#define INTERRUPTED_AT(context) (((ucontext_t *)(context))->uc_mcontext.pc)
#define TRAP_SIZE 4
/* libc passes the kernel whatever was on its stack. */
#define SETS_RESTORER 0
/* stp x29, x30, [sp, #-32]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #32; ret */
#define FRAMED_CALL \
	"\xfd\x7b\xbe\xa9\xfd\x03\x00\x91\x00\x00\x3f\xd6\xfd\x7b\xc2\xa8\xc0\x03\x5f\xd6"
#else
#define INTERRUPTED_AT(context) (((ucontext_t *)(context))->uc_mcontext.gregs[REG_RIP])
#define TRAP_SIZE 2
#define SETS_RESTORER 1
/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
#define FRAMED_CALL "\x55\x48\x89\xe5\xff\xd7\x5d\xc3"
#endif
