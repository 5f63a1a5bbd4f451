/* Every way to set a signal's action or stack. libc's own forms call each other past the hooks. */
#include "agent/signals.h"

#include "agent/altstack.h"
#include "preload/next.h"

#define ALIAS(name, target) \
	HOOK __typeof__(target)(name) __attribute__((alias(#target), nothrow, leaf))

static FORWARDS int change_action(int number, const struct sigaction *action, struct sigaction *old)
{
	struct signal_change change = { 0 };
	struct sigaction installed;

	if (action) {
		installed = *action;
		change = signals_begin_change(number, action->sa_handler, action->sa_flags,
					      signal_bits(&action->sa_mask));
		installed.sa_handler = change.action.handler;
		*(uint64_t *)&installed.sa_mask |= change.action.added_mask;
	}

	int result = NEXT(sigaction)(number, action ? &installed : NULL, old);

	if (!result && old)
		signals_restore_action(number, old);
	signals_end_change(&change);
	return result;
}

HOOK int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	return change_action(number, action, old);
}
ALIAS(__sigaction, sigaction);

static FORWARDS sighandler_t change_handler(__typeof__(signal) *set, int number,
					    sighandler_t handler)
{
	struct signal_change change = signals_begin_change(number, handler, 0, 0);
	struct sigaction old = { .sa_handler = set(number, change.action.handler) };

	signals_restore_action(number, &old);
	signals_end_change(&change);
	return old.sa_handler;
}

HOOK sighandler_t signal(int number, sighandler_t handler)
{
	return change_handler(NEXT(signal), number, handler);
}
ALIAS(bsd_signal, signal);
ALIAS(ssignal, signal);

HOOK sighandler_t sysv_signal(int number, sighandler_t handler)
{
	return change_handler(NEXT(sysv_signal), number, handler);
}
ALIAS(__sysv_signal, sysv_signal);

HOOK int sigignore(int number)
{
	struct signal_change change = signals_begin_change(number, SIG_IGN, 0, 0);
	int result = NEXT(sigignore)(number);

	signals_end_change(&change);
	return result;
}

/* It changes the mask as well, which must not happen in the middle of a change of action. */
HOOK sighandler_t sigset(int number, sighandler_t handler)
{
	bool holds = handler == SIG_HOLD;
	struct sigaction action = { .sa_handler = handler }, old;
	sigset_t only = { 0 }, blocked;

	if (sigaddset(&only, number) || change_action(number, holds ? NULL : &action, &old) ||
	    sigprocmask(holds ? SIG_BLOCK : SIG_UNBLOCK, &only, &blocked))
		return SIG_ERR;
	return sigismember(&blocked, number) ? SIG_HOLD : old.sa_handler;
}

HOOK int sigaltstack(const stack_t *stack, stack_t *old)
{
	return altstack_change(NEXT(sigaltstack), stack, old);
}
