#include "agent/altstack.h"

#include <sys/auxv.h>

#include "agent/memory.h"
#include "agent/writer.h"

/* What a handler uses before it moves to the tick stack. */
#define HANDLER_ENTRY_SIZE 384

#define TICK_STACK_MIN ((size_t)128 << 10)
#define TICK_STACK_MAX ((size_t)8 << 20)
/* Of a limit on memory, where there is one. Only addresses are taken, but those count. */
#define LIMIT_SHARE 4096

/* The host's SA_ONSTACK handlers end up on it too, and expect the room that the thread has. */
static size_t wanted_size(void)
{
	static const int resources[] = { RLIMIT_AS, RLIMIT_DATA };
	size_t size = thread_writer->stack.size < TICK_STACK_MAX ? thread_writer->stack.size :
								   TICK_STACK_MAX;

	for (size_t i = 0; i < LENGTH(resources) && size > TICK_STACK_MIN; i++) {
		struct rlimit limit = { 0 };

		sys(prlimit64, 0, resources[i], NULL, &limit);
		size = size < limit.rlim_cur / LIMIT_SHARE ? size : limit.rlim_cur / LIMIT_SHARE;
	}
	return size > TICK_STACK_MIN ? size & -(size_t)MACHINE_PAGE_SIZE : TICK_STACK_MIN;
}

void altstack_allocate(struct timer *timer)
{
	size_t size = wanted_size();
	char *guard =
		size > timer->tick_stack_size ? memory_allocate(MACHINE_PAGE_SIZE + size) : NULL;

	if (!guard)
		return;
	if (timer->tick_stack)
		sys(munmap, timer->tick_stack - MACHINE_PAGE_SIZE,
		    MACHINE_PAGE_SIZE + timer->tick_stack_size);
	sys(mprotect, guard, MACHINE_PAGE_SIZE, PROT_NONE);
	timer->tick_stack = guard + MACHINE_PAGE_SIZE;
	timer->tick_stack_size = size;
	sys(madvise, timer->tick_stack, size, MADV_NOHUGEPAGE);
}

static bool is_fit(const struct timer *timer, const stack_t *stack)
{
	int saved_errno = errno;
	size_t frame_size = getauxval(AT_MINSIGSTKSZ) ?: ARCH_SIGNAL_FRAME_SIZE;
	uintptr_t start = (uintptr_t)stack->ss_sp;

	errno = saved_errno;
	/* A local variable goes out of scope unannounced, and other frames take its place. */
	if (start > ARCH_CALLER().sp && start < timer->frames_top)
		return false;
	/* The host's SIGPROF may come on top of a tick. */
	return stack->ss_size >= 2 * (frame_size + HANDLER_ENTRY_SIZE);
}

uint64_t altstack_provide(struct timer *timer)
{
	stack_t stack = { 0 };
	bool is_ready = timer->tick_stack && !sys(sigaltstack, NULL, &stack);

	if (is_ready && stack.ss_flags & SS_DISABLE) {
		stack = (stack_t){ .ss_sp = timer->tick_stack, .ss_size = timer->tick_stack_size };
		is_ready = !sys(sigaltstack, &stack, NULL);
	}
	if (is_ready && (stack.ss_sp == timer->tick_stack || is_fit(timer, &stack)))
		return 0;
	timers_report_gap();
	return HOLD_UNFIT_STACK;
}

FORWARDS int altstack_change(altstack_setter *set, const stack_t *new, stack_t *old)
{
	struct timer *timer = new ? timer_own() : NULL;

	if (timer)
		timer_change_holds(0, HOLD_UNFIT_STACK);

	int result = set(new, old);

	if (!result && old && thread_timer && altstack_holds(thread_timer, old->ss_sp))
		*old = (stack_t){ .ss_flags = SS_DISABLE };
	if (timer)
		timer_change_holds(HOLD_UNFIT_STACK, altstack_provide(timer));
	return result;
}
