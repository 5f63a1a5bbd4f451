// Allocates below assembly that has no unwind tables. One routine keeps a frame
// pointer and can be crossed; the other switches stacks and leaves a wild rbp, so the walk
// must stop without a fault and admit that it stopped.
//
// expect: allocs main;keeps_frame_pointer;below_frame_pointer == 40
// expect: allocs leaves_no_trail;below_dead_end == 25
// expect-json: coverage.truncated_stacks >= 1
#include "tests/e2e/host.h"

void keeps_frame_pointer(action callback);
void leaves_no_trail(action callback, char *stack_top);
#ifdef __aarch64__
__asm__(".pushsection .text\n"
	".globl keeps_frame_pointer; .type keeps_frame_pointer, %function\n"
	"keeps_frame_pointer:\n"
	"  stp x29, x30, [sp, #-48]!; mov x29, sp\n"
	"  blr x0\n"
	"  ldp x29, x30, [sp], #48; ret\n"
	"  .size keeps_frame_pointer, . - keeps_frame_pointer\n"
	".globl leaves_no_trail; .type leaves_no_trail, %function\n"
	"leaves_no_trail:\n"
	"  stp x29, x30, [sp, #-32]!; str x19, [sp, #16]; mov x19, sp\n"
	"  mov sp, x1; add x29, x1, #64\n"
	"  blr x0\n"
	"  mov sp, x19; ldr x19, [sp, #16]; ldp x29, x30, [sp], #32\n"
	"  ret\n"
	"  .size leaves_no_trail, . - leaves_no_trail\n"
	".popsection");
#else
__asm__(".lcomm saved_registers, 16\n"
	".pushsection .text\n"
	".globl keeps_frame_pointer; .type keeps_frame_pointer, @function\n"
	"keeps_frame_pointer:\n"
	"  push %rbp; mov %rsp, %rbp; sub $48, %rsp\n"
	"  call *%rdi\n"
	"  leave; ret\n"
	"  .size keeps_frame_pointer, . - keeps_frame_pointer\n"
	".globl leaves_no_trail; .type leaves_no_trail, @function\n"
	"leaves_no_trail:\n"
	"  mov %rsp, saved_registers(%rip); mov %rbp, saved_registers+8(%rip)\n"
	"  mov %rsi, %rsp; lea 64(%rsi), %rbp\n"
	"  call *%rdi\n"
	"  mov saved_registers(%rip), %rsp; mov saved_registers+8(%rip), %rbp\n"
	"  ret\n"
	"  .size leaves_no_trail, . - leaves_no_trail\n"
	".popsection");
#endif

NOINLINE void below_frame_pointer(void)
{
	CHURN(1, 64);
}
NOINLINE void below_dead_end(void)
{
	CHURN(1, 72);
}

int main(void)
{
	char *top = guarded_stack(64 * KIB) + 64 * KIB;
	for (int i = 0; i < 40; i++)
		keeps_frame_pointer(below_frame_pointer);
	for (int i = 0; i < 25; i++)
		leaves_no_trail(below_dead_end, top);
	return ok();
}
