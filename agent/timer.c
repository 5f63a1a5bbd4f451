#include "agent/timer.h"

#include <sys/resource.h>

#include "agent/altstack.h"
#include "agent/libc.h"
#include "agent/signals.h"
#include "agent/writer.h"

#define NS_PER_S 1000000000
/* Each timer counts against RLIMIT_SIGPENDING, and most of that must stay the host's. */
#define PENDING_LIMIT_SHARE 4
/* More than a thread needs to get off a handler's stack. */
#define HANDLER_EXIT_NS 100000
/* A restart that takes longer has been preempted. */
#define RESTART_MAX_NS 5000
/* A thread that missed so many clock interrupts in a row runs between them, doing other work. */
#define MAX_SAMPLES_MISSED 16

__thread struct timer *thread_timer __attribute__((tls_model("initial-exec")));

/* The kernel looks at CPU timers only on its clock interrupt, once in a jiffy. */
static uint64_t jiffy_ns;
static uint64_t jiffies_per_sample;
static uint64_t max_timers;

static uint64_t at_most(uint64_t value, uint64_t limit)
{
	return value < limit ? value : limit;
}

static uint64_t ns_of(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
}

void timers_report_gap(void)
{
	if (!atomic_exchange(&image.lacks_timer, true))
		message_post_gap(OBSTACLE_NO_TIMER);
}

static void delete_timer(int id)
{
	sys(timer_delete, id);
	atomic_fetch_sub(&image.timer_count, 1);
}

static void create_timer(struct timer_source *source, int tid, int number)
{
	/* The kernel's name for a thread's CPU clock. */
	clockid_t clock = (clockid_t)(~(unsigned)tid << 3 | 6);
	struct sigevent event = { .sigev_value.sival_ptr = &agent,
				  .sigev_signo = number,
				  .sigev_notify = SIGEV_THREAD_ID,
				  ._sigev_un._tid = tid };
	int id = 0, none = 0;
	long error = atomic_fetch_add(&image.timer_count, 1) < max_timers ?
			     sys(timer_create, clock, &event, &id) :
			     -EAGAIN;

	if (error) {
		atomic_fetch_sub(&image.timer_count, 1);
		/* The timer of a thread that has ended is no loss. */
		if (error != -EINVAL || tid == sys(gettid))
			timers_report_gap();
	} else if (!atomic_compare_exchange_strong(&source->id_plus_one, &none, id + 1)) {
		delete_timer(id);
	}
}

/* The first tick comes at a random interrupt, so short runs get their fair share of samples. */
static struct itimerspec schedule(uint64_t delay_ns)
{
	uint64_t skipped =
		jiffies_per_sample > 1 ? rule_hash(monotonic_ns()) % jiffies_per_sample : 0;

	return (struct itimerspec){ .it_interval = timespec_of(agent.tree.timer_period_ns),
				    .it_value = timespec_of(skipped * jiffy_ns + delay_ns + 1) };
}

/*
 * A handler or another thread may do the same meanwhile. A lock would stay taken after a longjmp(),
 * so here and in update() whoever finishes last looks again.
 */
static void set_armed(struct timer *timer, unsigned index, bool is_armed, uint64_t delay_ns)
{
	struct timer_source *source = &timer->sources[index];

	if (atomic_exchange(&source->is_armed, is_armed) == is_armed)
		return;
	for (;; is_armed = !is_armed) {
		struct itimerspec when = is_armed ? schedule(delay_ns) : (struct itimerspec){ 0 };

		if (is_armed && !atomic_load(&source->id_plus_one))
			create_timer(source, atomic_load(&timer->tid), timer_signal(index));
		timer->is_fresh |= is_armed;
		if (atomic_load(&source->id_plus_one))
			sys(timer_settime, atomic_load(&source->id_plus_one) - 1, 0, &when, NULL);
		if (atomic_load(&source->is_armed) == is_armed)
			return;
	}
}

/* The signal to tick with, as a bit, or 0. */
static uint64_t choose(uint64_t holds)
{
	uint64_t usable = holds & HOLD_ANY ? 0 : atomic_load(&agent.timer_signals) & ~holds;

	return usable & -usable;
}

static void update(struct timer *timer, uint64_t delay_ns)
{
	uint64_t chosen;

	do {
		chosen = choose(atomic_load(&timer->holds));
		for (unsigned i = 0; i < TIMER_SIGNAL_COUNT; i++)
			set_armed(timer, i, chosen == SIGNAL_BIT(timer_signal(i)), delay_ns);
	} while (chosen != choose(atomic_load(&timer->holds)));
}

void timers_use(uint64_t signals)
{
	atomic_store(&agent.timer_signals, agent.is_timed ? signals : 0);
	for (struct writer *writer = atomic_load(&image.writers); writer; writer = writer->next)
		if (atomic_load(&writer->timer.tid))
			update(&writer->timer, 0);
}

void timers_give_up(void)
{
	if (!agent.is_timed || sys(getpid) != image.pid)
		return;
	agent.is_timed = false;
	timers_use(0);
	timers_report_gap();
}

static bool can_sample(void)
{
	/* A sanitizer's memcpy() is not safe in a handler. */
	return agent.tree.timer_period_ns && agent.obstacle != OBSTACLE_SANITIZER &&
	       agent.obstacle != OBSTACLE_LOADED_LATE && !libc.obstacle;
}

void timers_init(void)
{
	if (!can_sample())
		return;
	if (!image.is_fork) {
		struct timespec jiffy = { 0 };
		struct rlimit pending = { 0 };

		agent.is_timed = !agent.confined;
		sys(clock_getres, CLOCK_MONOTONIC_COARSE, &jiffy);
		jiffy_ns = ns_of(jiffy) ?: agent.tree.timer_period_ns;
		jiffies_per_sample = (agent.tree.timer_period_ns + jiffy_ns - 1) / jiffy_ns;
		sys(prlimit64, 0, RLIMIT_SIGPENDING, NULL, &pending);
		max_timers = pending.rlim_cur / PENDING_LIMIT_SHARE;
	}
	if (agent.confined) {
		agent.is_timed = false;
		timers_report_gap();
	} else if (agent.is_timed) {
		signals_init();
		timer_start();
	}
}

void timer_start(void)
{
	if (!agent.is_timed || timer_own() || !thread_writer)
		return;

	struct timer *timer = &thread_writer->timer;

	/* It may be that of a thread which has ended. */
	atomic_store(&timer->tid, 0);
	for (unsigned i = 0; i < TIMER_SIGNAL_COUNT; i++) {
		int id_plus_one = atomic_exchange(&timer->sources[i].id_plus_one, 0);

		atomic_store(&timer->sources[i].is_armed, false);
		if (id_plus_one)
			delete_timer(id_plus_one - 1);
	}
	timer->image = image.id;
	timer->interrupted = NULL;
	/* The first thread of a fork child goes on with the stacks that it had. */
	if (thread_timer) {
		timer->tick_stack = thread_timer->tick_stack;
		timer->tick_stack_size = thread_timer->tick_stack_size;
	} else {
		altstack_allocate(timer);
	}
	timer->frames_top = thread_timer ? thread_timer->frames_top :
			    (uintptr_t)&thread_writer == agent.main_thread ? agent.main_stack_top :
									     ARCH_CALLER().sp;
	atomic_store(&timer->holds,
		     (signal_mask_change(SIG_BLOCK, 0) & TIMER_SIGNALS) | altstack_provide(timer));
	atomic_store(&timer->tid, atomic_load(&thread_writer->tid));
	thread_timer = timer;
	update(timer, 0);
}

uint64_t timer_change_holds(uint64_t cleared, uint64_t set)
{
	struct timer *timer = timer_own();
	uint64_t old = timer ? atomic_load(&timer->holds) : 0, new = (old & ~cleared) | set;

	if (!timer || new == old)
		return 0;

	uint64_t start_ns = !choose(old) && choose(new) ? monotonic_ns() : 0;

	if (sys(gettid) != atomic_load(&timer->tid))
		return 0;
	atomic_store(&timer->holds, new);
	if (new == SIGNAL_BIT(SIGURG))
		signals_take_spare();
	update(timer, old & HOLD_IN_HANDLER ? HANDLER_EXIT_NS : 0);
	/* No tick can stand for this, since the timer was stopped. */
	if (start_ns)
		atomic_fetch_add(&timer->profiler_ns,
				 at_most(monotonic_ns() - start_ns, RESTART_MAX_NS));
	return choose(old) & ~choose(new);
}

void timer_expect_mask(int how, uint64_t signals)
{
	signals &= TIMER_SIGNALS;
	if (how == SIG_BLOCK)
		timer_change_holds(0, signals);
	else if (how == SIG_UNBLOCK)
		timer_change_holds(signals, 0);
	else if (how == SIG_SETMASK)
		timer_change_holds(TIMER_SIGNALS, signals);
}

void timer_expect_jump(const sigset_t *mask)
{
	timer_change_holds(HOLD_IN_HANDLER | (mask ? TIMER_SIGNALS : 0),
			   mask ? signal_bits(mask) & TIMER_SIGNALS : 0);
}

uint64_t timer_weigh(struct timer *timer, const siginfo_t *info, bool ends_system_call)
{
	uint64_t period_ns = agent.tree.timer_period_ns,
		 interval_ns = jiffies_per_sample * jiffy_ns;
	uint64_t ns = ((uint64_t)info->si_overrun + !timer->is_fresh) * period_ns;

	/* On average this makes up for the end of a run, and for the runs that no tick met. */
	if (timer->is_fresh && ns < interval_ns)
		ns = interval_ns;
	timer->is_fresh = false;
	/* A tick waits for a system call to end, however long that takes. */
	return ends_system_call || ns <= MAX_SAMPLES_MISSED * interval_ns ? ns : interval_ns;
}
