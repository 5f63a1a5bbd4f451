/* The ways to copy a process that run no fork handlers, of which syscall() is one. */
#include <linux/sched.h>
#include <stdarg.h>

#include "agent/memory.h"
#include "agent/writer.h"
#include "preload/confinement.h"
#include "preload/next.h"

/* A host that probes for it before glibc 2.34 finds this hook all the same. */
HOOK pid_t _Fork(void)
{
	pid_t pid = NEXT_OR(_Fork, fork)();

	if (!pid)
		writers_disown();
	return pid;
}

/* With a stack or thread-local variables of its own, a child cannot return through a hook. */
static bool is_like_fork(uint64_t flags, uint64_t stack)
{
	return !(flags & (CLONE_VM | CLONE_SETTLS)) && !stack;
}

static FORWARDS long fork_directly(long number, long first, long second, long third, long fourth,
				   long fifth)
{
	long pid = NEXT(syscall)(number, first, second, third, fourth, fifth);

	if (!pid)
		writers_disown();
	return pid;
}

static bool is_fork_call(long number, uintptr_t first, uintptr_t second)
{
	const struct clone_args *arguments = (const struct clone_args *)first;

#ifdef SYS_fork
	if (number == SYS_fork)
		return true;
#endif
	if (number != SYS_clone3)
		return number == SYS_clone && is_like_fork(first, second);
	return second >= CLONE_ARGS_SIZE_VER0 && memory_is_readable(first) &&
	       memory_is_readable((uintptr_t)&arguments->stack_size - 1) &&
	       is_like_fork(arguments->flags, arguments->stack);
}

/* Called by the syscall hook, which then jumps to the function that this returns. */
void *syscall_prepare(long number, uintptr_t first, uintptr_t second, uintptr_t third,
		      uintptr_t fourth);

FORWARDS void *syscall_prepare(long number, uintptr_t first, uintptr_t second, uintptr_t third,
			       uintptr_t fourth)
{
	if (number == SYS_seccomp)
		confinement_before_seccomp((unsigned)first, (unsigned)second, third);
	else if (number == SYS_prctl)
		confinement_before_prctl((int)first, (unsigned long[]){ second, third, fourth });
	return is_fork_call(number, first, second) ? (void *)fork_directly : (void *)NEXT(syscall);
}

struct clone_start {
	int (*start)(void *);
	void *argument;
};

/* It may jump back to its parent's stack, as those do that use clone() for a fork with flags. */
static FORWARDS int begin_copy(void *data)
{
	const struct clone_start *call = data;

	writers_disown();
	return call->start(call->argument);
}

HOOK int clone(int (*start)(void *), void *stack, int flags, void *argument, ...)
{
	va_list list;

	va_start(list, argument);
	pid_t *parent_tid = va_arg(list, pid_t *);
	void *thread_pointer = va_arg(list, void *);
	pid_t *child_tid = va_arg(list, pid_t *);
	va_end(list);

	if ((flags & (CLONE_VM | CLONE_VFORK | CLONE_SETTLS)) == CLONE_VM)
		writer_expect_twin();

	struct clone_start call = { start, argument };

	if (start && is_like_fork((unsigned)flags, 0)) {
		start = begin_copy;
		argument = &call;
	}
	return NEXT(clone)(start, stack, flags, argument, parent_tid, thread_pointer, child_tid);
}
