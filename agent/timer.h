/*
 * Timer: sends a thread a signal, a tick, as it uses the CPU. It runs only while that signal is the
 * agent's and the thread does not block it, so the host never finds a tick pending.
 */
#pragma once

#include <signal.h>

#include "agent/state.h"

#define SIGNAL_BIT(number) ((uint64_t)1 << ((number)-1))

/*
 * Both are ignored by default, so a tick cannot kill a host that resets them behind the hooks. The
 * spare is taken only from a host with a use for SIGURG: terminals send it, which then ends sleeps.
 */
#define TIMER_SPARE_SIGNAL SIGWINCH
#define TIMER_SIGNALS (SIGNAL_BIT(SIGURG) | SIGNAL_BIT(TIMER_SPARE_SIGNAL))
#define TIMER_SIGNAL_COUNT 2

/* Reasons to stand still, beside the bits of blocked TIMER_SIGNALS. */
enum timer_hold {
	HOLD_IN_HANDLER = 1 << 0, /* the host's alternate stack is in use, and may be nearly full */
	HOLD_UNFIT_STACK = 1 << 1, /* it is no place for a tick's frame at all */
	HOLD_ENDED = 1 << 2,
	HOLD_ANY = (1 << 3) - 1,
};

struct timer {
	_Atomic uint64_t holds;
	/* One of the kernel's timers for each signal, made on first use. */
	struct timer_source {
		_Atomic int id_plus_one;
		_Atomic bool is_armed;
	} sources[TIMER_SIGNAL_COUNT];
	_Atomic int tid; /* 0 while it has no thread */
	uint32_t image;
	bool is_fresh;	  /* no tick has come since it was armed */
	char *tick_stack; /* see agent/altstack.h */
	size_t tick_stack_size;
	uintptr_t frames_top; /* the thread's local variables lie below this */
	/* A writer that is taken only because a handler of the host's has interrupted its hook. */
	const struct writer *interrupted;
	_Atomic uint64_t profiler_ns; /* not yet sent */
};

extern __thread struct timer *thread_timer
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

static inline int timer_signal(unsigned index)
{
	return index ? TIMER_SPARE_SIGNAL : SIGURG;
}

/* NULL if the thread has none. A vfork child gets its parent's, but cannot change it. */
static inline struct timer *timer_own(void)
{
	struct timer *timer = thread_timer;

	return timer && timer->image == image.id && agent.is_timed ? timer : NULL;
}

static inline bool timer_sent(const siginfo_t *info)
{
	return info->si_code == SI_TIMER && info->si_ptr == &agent;
}

/* Once for each image, on its first thread. */
void timers_init(void);
/* Moves every thread's timer to one of these signals, or stops it. */
void timers_use(uint64_t signals);
/* Stops them for good, and says so. They make no system call after this. */
void timers_give_up(void);
/* Tells the collector, once, that some time will go unsampled. */
void timers_report_gap(void);

/* Gives the calling thread, which has a writer, its timer. */
void timer_start(void);

/*
 * Changes the calling thread's holds, before the mask itself changes. Returns the signal that it
 * no longer ticks with, as a bit, or 0.
 */
uint64_t timer_change_holds(uint64_t cleared, uint64_t set);

/* The same, for the arguments of sigprocmask(). */
void timer_expect_mask(int how, uint64_t signals);

/* The thread is about to jump, perhaps out of a handler. `mask` is NULL if that stays as it is. */
void timer_expect_jump(const sigset_t *mask);

/* How much CPU time a tick stands for. */
uint64_t timer_weigh(struct timer *timer, const siginfo_t *info, bool ends_system_call);

static inline uint64_t signal_bits(const sigset_t *set)
{
	return *(const uint64_t *)set;
}

/* Returns the mask that the thread had. The hooks and the timer do not see the change. */
static inline uint64_t signal_mask_change(int how, uint64_t signals)
{
	uint64_t old = 0;

	sys(rt_sigprocmask, how, &signals, &old, sizeof(old));
	return old;
}
