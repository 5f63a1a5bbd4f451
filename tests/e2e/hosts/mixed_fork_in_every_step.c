// A fiber in a plugin is stepped through an allocation and a zone, and its handler forks after each
// instruction, in each way in turn. The children finish what was interrupted much later, while
// their parent allocates.
//
// build: cc -O2 -g -shared -fPIC -DLIBRARY {src} -o {dir}/libstepped.so -Wl,-z,now
// build: cc -O2 -g {src} -o {out}
// run: {out} {dir}/libstepped.so
// expect: allocs fiber_main;parent_works == 250000
// expect: alloc-bytes parent_works == 6000000
// expect: live-allocs parent_works == 0
#include "tests/e2e/host.h"

#ifdef LIBRARY
#include <linux/sched.h>
#include <sched.h>
#include <setjmp.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "agent/prof.h"
#include "tests/e2e/stepping.h"

enum { CHILDREN_MAX = 250, WARM_UP = 50 };

static int gate[2];
static volatile sig_atomic_t children, is_child;

static int jump_back(void *target)
{
	longjmp(target, 1);
}

static long fork_by_clone(void)
{
	static char stack[16 * KIB] __attribute__((aligned(16)));
	jmp_buf target;

	if (setjmp(target))
		return 0;
	return clone(jump_back, stack + sizeof stack, SIGCHLD, target);
}

static long fork_somehow(int way)
{
	struct clone_args arguments = { .exit_signal = SIGCHLD };
	long pid = way == 0 ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) :
		   way == 1 ? syscall(SYS_clone3, &arguments, sizeof arguments) :
		   way == 2 ? fork_by_clone() :
			      -1;

	/* Containers refuse clone3. */
	return pid >= 0 ? pid : _Fork();
}

static void fork_in_step(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	char byte;

	(void)number, (void)info;
	if (!is_stepping || children == CHILDREN_MAX) {
		end_steps(context);
		return;
	}
	if (fork_somehow(children++ % 4) == 0) {
		is_child = true;
		end_steps(context);
		CHECK(read(gate[0], &byte, 1) == 1);
	}
	errno = saved_errno;
}

NOINLINE void stepped(int signal_number)
{
	kill(getpid(), signal_number);
	prof_zone_begin("a zone with a name of several words");
	CHURN(1, 1000);
	prof_zone_end();
	is_stepping = false;
}

NOINLINE void parent_works(void)
{
	CHURN(1000, 24);
}

NOINLINE void fiber_main(void)
{
	for (int i = 0; i <= WARM_UP; i++)
		stepped(opaque(i) == WARM_UP ? SIGUSR1 : 0);
	if (is_child)
		_exit(0);
	for (int i = 0; i < CHILDREN_MAX; i++) {
		int status;

		parent_works();
		if (i < children)
			CHECK(write(gate[1], "", 1) == 1 && wait(&status) > 0 && status == 0);
	}
	CHECK(children > 10);
}

void run(void)
{
	ucontext_t home, fiber;

	CHECK(!pipe(gate));
	handle_steps(fork_in_step);
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = guarded_stack(64 * KIB), .ss_size = 64 * KIB };
	fiber.uc_link = &home;
	makecontext(&fiber, fiber_main, 0);
	swapcontext(&home, &fiber);
}
#else
int main(int argc, char **argv)
{
	CHECK(argc == 2);
	find(dlopen(argv[1], RTLD_NOW), "run")();
	return ok();
}
#endif
