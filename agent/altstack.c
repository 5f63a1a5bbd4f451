#include "agent/altstack.h"

#include <sys/auxv.h>

#include "arch.h"

/* What a handler uses before it moves to the tick stack. */
#define HANDLER_ENTRY_SIZE 384

static char *allocate_tick_stack(void)
{
	char *guard = sys_allocate(MACHINE_PAGE_SIZE + TICK_STACK_SIZE);

	if (!guard)
		return NULL;
	sys(mprotect, guard, MACHINE_PAGE_SIZE, PROT_NONE);
	return guard + MACHINE_PAGE_SIZE;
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
	bool is_ready = (timer->tick_stack || (timer->tick_stack = allocate_tick_stack())) &&
			!sys(sigaltstack, NULL, &stack);

	if (is_ready && stack.ss_flags & SS_DISABLE) {
		stack = (stack_t){ .ss_sp = timer->tick_stack, .ss_size = TICK_STACK_SIZE };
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
