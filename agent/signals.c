#include "agent/signals.h"

#include "agent/modules.h"
#include "agent/sample.h"
#include "agent/stubs.h"

/*
 * The host's own CPU timers run out on the same interrupt as ours. If a tick's handler blocked
 * their signals, the kernel would hand those to another thread, which is probably asleep.
 */
#define CPU_TIME_SIGNALS (SIGNAL_BIT(SIGPROF) | SIGNAL_BIT(SIGVTALRM))

/* What rt_sigaction takes. */
struct kernel_action {
	sighandler_t handler;
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};
#define KERNEL_SA_RESTORER 0x04000000

/* Those of them that a tick's handler starts with unblocked. */
static _Atomic uint64_t left_open;
/* The host's own actions for the signals that the timer has. */
static struct kernel_action hosts_actions[TIMER_SIGNAL_COUNT];
/* Some thread has blocked SIGURG, but not the spare. */
static _Atomic bool needs_spare;
/* Set before the agent had started. */
static _Atomic uint64_t early_signals;

static struct kernel_action read_action(int number)
{
	struct kernel_action action = { .handler = SIG_ERR };

	sys(rt_sigaction, number, NULL, &action, sizeof(action.mask));
	return action;
}

static bool write_action(int number, struct kernel_action action)
{
	return !sys(rt_sigaction, number, &action, NULL, sizeof(action.mask));
}

static void handle_tick(int number, siginfo_t *info, void *context)
{
	(void)number;
	if (!timer_sent(info) || !agent.is_timed)
		return;
	if (atomic_load(&left_open))
		signal_mask_change(SIG_BLOCK, ~0ull);
	sample_take(info, context);
}

static bool is_tick_handler(sighandler_t handler)
{
	return (void *)handler == (void *)handle_tick;
}

bool signals_is_in_tick(int number, const ucontext_t *context)
{
	/* No mask of the host's is so full: libc keeps two signals out of it. */
	uint64_t unblockable = SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP);

	return SIGNAL_BIT(number) & CPU_TIME_SIGNALS &&
	       module_is_own(arch_interrupted_address(context)) &&
	       !~(signal_bits(&context->uc_sigmask) | CPU_TIME_SIGNALS | unblockable);
}

/* Only a relay can put a signal off until the tick's end, and only if its action lasts. */
static uint64_t bit_if_deferrable(int number)
{
	struct kernel_action action = read_action(number);

	return relay_starts_at((uintptr_t)action.handler) && !(action.flags & SA_RESETHAND) ?
		       SIGNAL_BIT(number) :
		       0;
}

static void take_free_signals(void)
{
	uint64_t open = bit_if_deferrable(SIGPROF) | bit_if_deferrable(SIGVTALRM), taken = 0;
	struct kernel_action ours = { .handler = (sighandler_t)(void *)handle_tick,
				      .flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK |
					       KERNEL_SA_RESTORER,
				      .restorer = arch_return_from_signal,
				      .mask = ~open };

	atomic_store(&left_open, open);
	for (unsigned i = 0; i < TIMER_SIGNAL_COUNT; i++) {
		struct kernel_action found = read_action(timer_signal(i));
		bool is_ours = is_tick_handler(found.handler);
		bool is_needed = !taken || atomic_load(&needs_spare);

		if (found.handler == SIG_DFL)
			hosts_actions[i] = found;
		if (is_needed && (is_ours || found.handler == SIG_DFL) &&
		    write_action(timer_signal(i), ours))
			taken |= SIGNAL_BIT(timer_signal(i));
		else if (is_ours)
			write_action(timer_signal(i), hosts_actions[i]);
	}
	timers_use(taken);
	if (!taken)
		timers_report_gap();
}

void signals_init(void)
{
	for (uint64_t early = atomic_exchange(&early_signals, 0); early; early &= early - 1) {
		int number = __builtin_ctzll(early) + 1;
		struct kernel_action action = read_action(number);
		struct relayed relayed =
			relay_wrap(number, action.handler, (int)action.flags, action.mask);

		if (relayed.handler == action.handler)
			continue;
		action.handler = relayed.handler;
		action.mask |= relayed.added_mask;
		write_action(number, action);
	}
	/* A fork child has its parent's, unless it was made in the middle of a change. */
	if (!atomic_load(&agent.timer_signals))
		take_free_signals();
}

/* Returns false if this thread has the lock already: the next definition may call another hook. */
static bool lock(void)
{
	int tid = (int)sys(gettid);

	for (int owner = 0; !atomic_compare_exchange_strong(&image.signals_owner, &owner, tid);
	     owner = 0) {
		if (owner == tid)
			return false;
		sys(nanosleep, &(struct timespec){ .tv_nsec = 10000 }, NULL);
	}
	return true;
}

struct signal_change signals_begin_change(int number, sighandler_t handler, int flags,
					  uint64_t mask)
{
	struct signal_change change = { .action.handler = handler };

	if (number < 1 || number >= NSIG)
		return change;
	if (atomic_load(&agent.status) != AGENT_CONNECTED)
		atomic_fetch_or(&early_signals, SIGNAL_BIT(number));
	if (!agent.is_timed)
		return change;
	change.action = relay_wrap(number, handler, flags, mask);
	if (!(SIGNAL_BIT(number) & (TIMER_SIGNALS | CPU_TIME_SIGNALS)))
		return change;
	/* A vfork child has actions of its own and no timer. A new fork child must look again. */
	if (sys(getpid) != image.pid) {
		if (!image.pid)
			atomic_store(&agent.timer_signals, 0);
		return change;
	}
	/* Block before locking: a handler that jumps away would leave the lock taken. */
	change.saved_mask = signal_mask_change(SIG_BLOCK, ~0ull);
	if ((change.is_locked = lock()))
		timers_use(atomic_load(&agent.timer_signals) & ~SIGNAL_BIT(number));
	return change;
}

void signals_end_change(const struct signal_change *change)
{
	if (!change->is_locked)
		return;
	take_free_signals();
	atomic_store(&image.signals_owner, 0);
	signal_mask_change(SIG_SETMASK, change->saved_mask);
}

void signals_take_spare(void)
{
	if (!(atomic_load(&agent.timer_signals) & SIGNAL_BIT(SIGURG)) ||
	    atomic_exchange(&needs_spare, true))
		return;

	struct signal_change change = signals_begin_change(TIMER_SPARE_SIGNAL, SIG_DFL, 0, 0);

	signals_end_change(&change);
}

void signals_restore_action(int number, struct sigaction *action)
{
	struct relayed relayed = relay_unwrap(action->sa_handler);
	uint64_t *mask = (uint64_t *)&action->sa_mask;

	action->sa_handler = relayed.handler;
	*mask &= ~relayed.added_mask;
	if (is_tick_handler(action->sa_handler)) {
		const struct kernel_action *hosts = &hosts_actions[number != SIGURG];

		action->sa_handler = SIG_DFL;
		action->sa_flags = (int)hosts->flags;
		action->sa_restorer = hosts->restorer;
		*mask = hosts->mask;
	}
}
