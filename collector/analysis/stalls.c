#include "collector/analysis/stalls.h"

#include <signal.h>

/* Threads are looked at one after another, so over less time busy locks may seem to form a cycle.
 */
enum { MIN_STUCK_NS = 100 * 1000 * 1000 };
/* A snapshot or a period ends at no special moment, and usually meets some wait. */
#define MIN_STUCK_RUNNING_NS INT64_C(5000000000)

static bool is_long(const struct capture_stall *stall)
{
	return stall_length_ns(stall) >= MIN_STUCK_NS;
}

/* A thread waits for one holder at most, so each walk ends in nothing, in an old walk or a cycle.
 */
static void find_cycles(const struct capture *capture, const uint32_t *by_thread,
			struct stalled_thread *all)
{
	g_autofree uint32_t *walks = g_new0(uint32_t, capture->stall_count);
	uint32_t cycles = 0;

	for (uint32_t start = 1; start < capture->stall_count; start++) {
		uint32_t at = start;

		for (; at && !walks[at] && is_long(&capture->stalls[at]);
		     at = by_thread[capture->stalls[at].holder])
			walks[at] = start;
		if (walks[at] != start)
			continue;
		for (cycles++; !all[at].cycle; at = by_thread[capture->stalls[at].holder])
			all[at].cycle = cycles;
	}
}

/* A thread that lives either runs or waits, and both leave a trace. */
static void find_exited_holders(const struct profile *profile, const uint32_t *by_thread,
				struct stalled_thread *all)
{
	const struct capture *capture = profile->capture;
	g_autofree uint64_t *last_seen_ns = g_new0(uint64_t, capture->thread_count);
	g_autofree int64_t *ownerless_ns = g_new0(int64_t, capture->image_count);

	for (uint32_t i = 1; i < capture->sample_count; i++) {
		const struct capture_sample *sample = &capture->samples[i];
		uint32_t thread = capture->accounts[sample->account].thread;

		last_seen_ns[thread] = MAX(last_seen_ns[thread], sample->time_ns);
		if (!capture->threads[thread].tid)
			cost_add(&ownerless_ns[capture->threads[thread].image],
				 (int64_t)sample->weight);
	}
	for (uint32_t i = 1; i < capture->stretch_count; i++) {
		const struct capture_stretch *stretch = &capture->stretches[i];
		uint32_t thread = capture->accounts[stretch->account].thread;

		if (&capture->events[stretch->event] == profile->samplings[METRIC_WAIT].event)
			last_seen_ns[thread] = MAX(last_seen_ns[thread], stretch_end_ns(stretch));
	}
	for (uint32_t i = 1; i < capture->stall_count; i++) {
		const struct capture_stall *stall = &capture->stalls[i];
		uint32_t holder = stall->holder;
		uint64_t unseen_ns = stall->until_ns - MIN(stall->until_ns, last_seen_ns[holder]);

		all[i].holder_has_exited =
			holder && !by_thread[holder] && is_long(stall) &&
			unseen_ns >= MIN_STUCK_NS &&
			profile->timed_processes[thread_process(capture, holder)] &&
			!cost_reaches(ownerless_ns[capture->threads[holder].image],
				      (int64_t)unseen_ns, 25);
	}
}

/* Whether somebody has given up on the process. Some signals come of its own running. */
static bool is_a_kill(uint32_t signal, bool has_threads)
{
	switch (signal) {
	case SIGSEGV:
	case SIGBUS:
	case SIGFPE:
	case SIGILL:
	case SIGTRAP:
	case SIGSYS:
	case SIGPIPE:
	case SIGXCPU:
	case SIGXFSZ:
		return false;
	case SIGABRT: /* one of them may be a watchdog */
		return has_threads;
	default:
		return signal < NSIG;
	}
}

/* Shells, and programs that catch the signal, exit with 128 more than its number. */
static bool was_cut_short(const struct capture *capture, uint32_t index, bool has_threads)
{
	const struct capture_process *process = &capture->processes[index];

	if (!process->ended)
		return !process->parent || capture->run->interrupted ||
		       capture->run->ending != CAPTURE_ENDING_EXIT || capture->run->ending_code;
	if (process->ending == CAPTURE_ENDING_UNKNOWN)
		return !process->parent ? capture->run->ending != CAPTURE_ENDING_EXIT :
					  capture->run->ending_code != 0;
	if (process->ending == CAPTURE_ENDING_SIGNAL)
		return is_a_kill(process->ending_code, has_threads);
	return process->ending_code > 128 && is_a_kill(process->ending_code - 128, has_threads);
}

static void find_stuck(const struct capture *capture, struct stalled_thread *all)
{
	g_autofree bool *is_hung = g_new0(bool, capture->process_count);
	g_autofree bool *has_threads = g_new0(bool, capture->process_count);

	for (uint32_t i = 1; i < capture->thread_count; i++) {
		const struct capture_thread *thread = &capture->threads[i];

		has_threads[thread_process(capture, i)] |=
			thread->tid && !thread->is_main && !thread->is_fiber;
	}
	for (uint32_t i = 1; i < capture->stall_count; i++) {
		uint32_t process = thread_process(capture, all[i].stall->thread);

		is_hung[process] |= all[i].cycle || all[i].holder_has_exited ||
				    (is_long(all[i].stall) && all[i].row.role != WAIT_IS_IDLE &&
				     was_cut_short(capture, process, has_threads[process]) &&
				     (!capture->run->running ||
				      stall_length_ns(all[i].stall) >= MIN_STUCK_RUNNING_NS));
	}
	for (uint32_t i = 1; i < capture->stall_count; i++)
		all[i].is_stuck = is_long(all[i].stall) &&
				  is_hung[thread_process(capture, all[i].stall->thread)];
}

static int compare_stalled(const void *left, const void *right)
{
	const struct stalled_thread *a = left, *b = right;

#define FIRST(condition) cost_order(a->condition, b->condition)
#define RISING(field) cost_order(b->field, a->field)
	return FIRST(is_stuck)			    ?:
		       FIRST(cycle > 0)		    ?:
		       RISING(cycle)		    ?:
		       FIRST(holder_has_exited)	    ?:
		       FIRST(row.kind == WAIT_LOCK) ?:
		       RISING(row.role)		    ?:
		       RISING(stall->node)	    ?:
		       RISING(stall->cause)	    ?:
		       RISING(stall->holder)	    ?:
						      FIRST(row.ns);
#undef FIRST
#undef RISING
}

static struct capture_account account_of(const struct capture_stall *stall)
{
	return (struct capture_account){ stall->thread, stall->node, stall->cause, 0 };
}

/* By thread: the cause of its latest wait for a lock. A stall may have the holder and lack that. */
static uint32_t *find_last_locks(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	uint32_t *causes = g_new0(uint32_t, capture->thread_count);
	g_autofree uint64_t *ends_ns = g_new0(uint64_t, capture->thread_count);

	for (uint32_t i = 1; i < capture->stretch_count; i++) {
		const struct capture_stretch *stretch = &capture->stretches[i];
		struct capture_account account = capture->accounts[stretch->account];

		if (&capture->events[stretch->event] ==
			    profile->samplings[METRIC_LOCK_WAIT].event &&
		    stretch_end_ns(stretch) >= ends_ns[account.thread]) {
			ends_ns[account.thread] = stretch_end_ns(stretch);
			causes[account.thread] = account.cause;
		}
	}
	return causes;
}

GArray *stalls_find(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	const struct selection *selection = profile->selection;
	GArray *selected = g_array_new(FALSE, FALSE, sizeof(struct stalled_thread));
	g_autofree struct stalled_thread *all = g_new0(struct stalled_thread, capture->stall_count);
	g_autofree uint32_t *by_thread = g_new0(uint32_t, capture->thread_count);
	struct wait_sorter *sorter = wait_sorter_new(capture, profile->blame);
	g_autofree uint32_t *last_locks = find_last_locks(profile);
	bool has_holders = false;

	for (uint32_t i = 1; i < capture->stall_count; i++) {
		const struct capture_stall *stall = all[i].stall = &capture->stalls[i];
		struct capture_account account = account_of(stall);

		if (stall->holder && !capture->causes[account.cause].lock)
			account.cause = last_locks[stall->thread] ?: account.cause;
		all[i].row = wait_row_of(profile, account,
					 wait_sorter_kind(sorter, account.node, account.cause));
		all[i].row.ns = stall_length_ns(stall);
		by_thread[stall->thread] = i;
		has_holders |= stall->holder != 0;
	}
	wait_sorter_free(sorter);
	for (uint32_t i = 1; i < capture->account_count; i++)
		if (profile->waits[i].stall && profile->waits[i].ns)
			all[profile->waits[i].stall].row.role = profile->waits[i].role;
	if (has_holders) {
		find_cycles(capture, by_thread, all);
		find_exited_holders(profile, by_thread, all);
	}
	find_stuck(capture, all);
	for (uint32_t i = 1; i < capture->stall_count; i++)
		if (selection_has_account(selection, account_of(all[i].stall)) &&
		    selection_share(selection, (uint64_t)all[i].row.ns, all[i].stall->since_ns,
				    all[i].stall->until_ns) &&
		    !(all[i].row.role == WAIT_IS_IDLE && profile->query->idle == IDLE_DROPPED))
			g_array_append_val(selected, all[i]);
	g_array_sort(selected, compare_stalled);
	return selected;
}
