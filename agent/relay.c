#include "agent/relay.h"

#include "agent/altstack.h"
#include "agent/signals.h"
#include "agent/stubs.h"
#include "agent/writer.h"

/*
 * Each has a stub of its own and never changes. So sigaction() stays one atomic step, and the
 * address of a stub means the same in a vfork child, or to code that saves and calls it.
 */
union relay {
	struct {
		uint64_t handler : 61;
		uint64_t wants_info : 1;
		uint64_t adds_first : 1, adds_spare : 1;
	};
	uint64_t bits;
};

static _Atomic uint64_t relays[RELAY_STUB_COUNT];

static uint64_t added_mask(union relay relay)
{
	return (relay.adds_first ? SIGNAL_BIT(SIGURG) : 0) |
	       (relay.adds_spare ? SIGNAL_BIT(TIMER_SPARE_SIGNAL) : 0);
}

static uintptr_t stub_offset(uintptr_t address)
{
	return address - (uintptr_t)arch_relay_stubs;
}

bool relay_starts_at(uintptr_t address)
{
	return stub_offset(address) < RELAY_STUB_COUNT * RELAY_STUB_SIZE;
}

struct relayed relay_wrap(int number, sighandler_t handler, int flags, uint64_t mask)
{
	/* No tick may land on an alternate stack before the relay has seen whose that is. */
	uint64_t added = flags & SA_ONSTACK ? TIMER_SIGNALS & ~mask & ~SIGNAL_BIT(number) : 0;
	union relay relay = { .handler = (uintptr_t)handler,
			      .wants_info = !!(flags & SA_SIGINFO),
			      .adds_first = !!(added & SIGNAL_BIT(SIGURG)),
			      .adds_spare = !!(added & SIGNAL_BIT(TIMER_SPARE_SIGNAL)) };

	if ((intptr_t)handler <= (intptr_t)SIG_HOLD || relay_starts_at((uintptr_t)handler))
		return (struct relayed){ handler, 0 };
	for (size_t i = 0; i < RELAY_STUB_COUNT; i++) {
		uint64_t found = 0;

		if (atomic_compare_exchange_strong(&relays[i], &found, relay.bits) ||
		    found == relay.bits)
			return (struct relayed){
				(sighandler_t)(arch_relay_stubs + i * RELAY_STUB_SIZE), added
			};
	}
	/* The timer could not follow this handler. */
	timers_give_up();
	return (struct relayed){ handler, 0 };
}

struct relayed relay_unwrap(sighandler_t installed)
{
	if (!relay_starts_at((uintptr_t)installed))
		return (struct relayed){ installed, 0 };

	union relay relay = {
		.bits = atomic_load(&relays[stub_offset((uintptr_t)installed) / RELAY_STUB_SIZE])
	};

	return (struct relayed){ (sighandler_t)(uintptr_t)relay.handler, added_mask(relay) };
}

/* Sends the calling thread a signal that it has just received. `info` may be NULL. */
static void resend(int number, const siginfo_t *info)
{
	if (info)
		sys(rt_tgsigqueueinfo, sys(getpid), sys(gettid), number, info);
	else
		sys(tgkill, sys(getpid), sys(gettid), number);
}

/* The kernel blocked the signal before the timer could be stopped. */
static COLD void discard_tick(uint64_t signal_bit)
{
	siginfo_t info = { 0 };
	long number =
		sys(rt_sigtimedwait, &signal_bit, &info, &(struct timespec){ 0 }, sizeof(uint64_t));

	if (number > 0 && !timer_sent(&info))
		resend((int)number, &info);
}

static void enter_handler(union relay relay, const ucontext_t *context)
{
	const struct timer *timer = timer_own();
	uint64_t extra = added_mask(relay) & ~signal_bits(&context->uc_sigmask);

	if (timer) {
		const stack_t *alternate = &context->uc_stack;
		bool is_on_hosts =
			(uintptr_t)context - (uintptr_t)alternate->ss_sp < alternate->ss_size &&
			!altstack_holds(timer, context);
		uint64_t blocked = signal_mask_change(SIG_BLOCK, 0) & TIMER_SIGNALS & ~extra;
		uint64_t stopped = timer_change_holds(
			TIMER_SIGNALS, blocked | (is_on_hosts ? HOLD_IN_HANDLER : 0));

		if (stopped)
			discard_tick(stopped);
	}
	if (extra)
		signal_mask_change(SIG_UNBLOCK, extra);
}

FORWARDS void relay_signal(int number, siginfo_t *info, void *argument, unsigned index)
{
	union relay relay = { .bits = atomic_load(&relays[index]) };
	void (*handler)(int, siginfo_t *, void *) = (void *)(uintptr_t)relay.handler;
	ucontext_t *context = agent.is_timed ? arch_kernel_context(ARCH_CALLER(), argument) : NULL;

	/* Another handler may be calling this one, with any arguments. */
	if (!context)
		return handler(number, info, argument);
	/* It was on its way when the host took the signal over. */
	if (relay.wants_info && timer_sent(info))
		return;
	/* Blocked until the tick ends, so that the handler interrupts the host's own code. */
	if (signals_is_in_tick(number, context)) {
		*(uint64_t *)&context->uc_sigmask |= SIGNAL_BIT(number);
		/* With SA_NODEFER it would come back at once, for ever. */
		signal_mask_change(SIG_BLOCK, SIGNAL_BIT(number));
		return resend(number, relay.wants_info ? info : NULL);
	}

	struct timer *timer = timer_own();
	uint64_t holds = timer ? atomic_load(&timer->holds) : 0;
	uint64_t mask = signal_bits(&context->uc_sigmask);
	const struct writer *interrupted = timer ? timer->interrupted : NULL;

	if (timer && thread_writer->is_taken)
		timer->interrupted = thread_writer;
	enter_handler(relay, context);
	handler(number, info, context);

	/* The handler may have forked, moved to another thread, or edited the mask to return to. */
	uint64_t edited = (mask ^ signal_bits(&context->uc_sigmask)) & TIMER_SIGNALS;

	if (!timer)
		holds = mask & TIMER_SIGNALS;
	timer_change_holds(TIMER_SIGNALS | HOLD_IN_HANDLER,
			   ((holds & ~edited) | (~mask & edited)) &
				   (TIMER_SIGNALS | HOLD_IN_HANDLER));
	if (timer && timer == timer_own())
		timer->interrupted = interrupted;
}
