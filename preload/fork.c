/* The ways to copy a process that run no fork handlers. */
#include <stdarg.h>

#include "agent/writer.h"
#include "preload/next.h"

/* A host that probes for it before glibc 2.34 finds this hook all the same. */
HOOK pid_t _Fork(void)
{
	pid_t pid = NEXT_OR(_Fork, fork)();

	if (!pid)
		writers_disown();
	return pid;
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
	return NEXT(clone)(start, stack, flags, argument, parent_tid, thread_pointer, child_tid);
}
