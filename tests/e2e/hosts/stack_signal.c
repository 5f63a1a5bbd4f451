// Allocates in handlers of synchronous signals on a small alternate stack. The walk
// must cross the trampoline to another stack, and must not subtract one from the address
// of a trap on a function's very first instruction.
//
// expect: allocs main;raises;...;on_user_signal == 30
// expect: allocs main;traps_at_entry;...;on_trap == 20
// expect: allocs before_the_trap == 0
// expect-json: coverage.truncated_stacks == 0
#include "tests/e2e/host.h"

#include "tests/e2e/processor.h"

void traps_at_entry(void);
#ifdef __aarch64__
__asm__(".pushsection .text\n"
	".type before_the_trap, %function\n"
	"before_the_trap: .cfi_startproc\n"
	"  sub sp, sp, #80; .cfi_adjust_cfa_offset 80\n"
	"  brk #0\n"
	"  .cfi_endproc; .size before_the_trap, . - before_the_trap\n"
	".globl traps_at_entry; .type traps_at_entry, %function\n"
	"traps_at_entry: .cfi_startproc\n"
	"  udf #0\n"
	"  ret\n"
	"  .cfi_endproc; .size traps_at_entry, . - traps_at_entry\n"
	".popsection");
#else
__asm__(".pushsection .text\n"
	".type before_the_trap, @function\n"
	"before_the_trap: .cfi_startproc\n"
	"  sub $72, %rsp; .cfi_adjust_cfa_offset 72\n"
	"  hlt\n"
	"  .cfi_endproc; .size before_the_trap, . - before_the_trap\n"
	".globl traps_at_entry; .type traps_at_entry, @function\n"
	"traps_at_entry: .cfi_startproc\n"
	"  ud2\n"
	"  ret\n"
	"  .cfi_endproc; .size traps_at_entry, . - traps_at_entry\n"
	".popsection");
#endif

static stack_t alternate;
static volatile sig_atomic_t handled;

NOINLINE void on_user_signal(int number)
{
	CHECK((size_t)((char *)&number - (char *)alternate.ss_sp) < alternate.ss_size);
	CHURN(1, 48);
	handled++;
}

NOINLINE void on_trap(int number, siginfo_t *info, void *context)
{
	CHECK(number == SIGILL && info->si_addr == (void *)traps_at_entry);
	CHURN(1, 56);
	INTERRUPTED_AT(context) += TRAP_SIZE;
	handled++;
}

NOINLINE void raises(void)
{
	CHECK(raise(SIGUSR1) == 0);
}

int main(void)
{
	alternate.ss_size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 16 * KIB;
	alternate.ss_sp = guarded_stack(alternate.ss_size);
	CHECK(sigaltstack(&alternate, NULL) == 0);
	struct sigaction user = { .sa_handler = on_user_signal, .sa_flags = SA_ONSTACK };
	struct sigaction trap = { .sa_sigaction = on_trap, .sa_flags = SA_ONSTACK | SA_SIGINFO };
	CHECK(sigaction(SIGUSR1, &user, NULL) == 0 && sigaction(SIGILL, &trap, NULL) == 0);
	for (int i = 0; i < 30; i++)
		raises();
	for (int i = 0; i < 20; i++)
		traps_at_entry();
	CHECK(handled == 50);
	return ok();
}
