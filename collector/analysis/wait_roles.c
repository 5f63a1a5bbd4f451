#include "collector/analysis/wait_roles.h"

#include "collector/analysis/metric.h"
#include "collector/analysis/selection.h"
#include "collector/analysis/wait_bystanders.h"
#include "collector/analysis/wait_mirrors.h"

enum { MOSTLY_PERCENT = 50, NOTABLE_PERCENT = 25 };
/* An unbroken wait fills its stretch, but for the rounding of its ends. */
enum { ROUNDING_NS = 2000 };

struct thread_facts {
	int64_t join_ns;
	int64_t active_ns; /* running, queued, or in a wait that is a cause */
	uint32_t started_count;
};

struct process_facts {
	int64_t active_ns, busy_ns;		/* the second is on a CPU or queued for one */
	int64_t active_below_ns, busy_below_ns; /* in its descendants */
	int64_t unexplained_ns; /* joins of a leading thread, while nothing else went on */
	uint32_t last_image, child_count, copy_count;
	bool is_copy;	  /* forked, and never called exec */
	uint32_t awaited; /* the idle account that those joins most likely waited for */
};

struct court {
	const struct capture *capture;
	struct judged_wait *waits;
	struct thread_facts *threads;
	struct process_facts *processes;
	bool *leads; /* by thread: the program gets no further unless it does */
	bool knows_cpu;
};

static struct thread_facts *thread_of(const struct court *court, uint32_t account)
{
	return &court->threads[court->capture->accounts[account].thread];
}

static bool is_of_leader(const struct court *court, uint32_t account)
{
	return court->leads[court->capture->accounts[account].thread];
}

static uint32_t process_of(const struct court *court, uint32_t account)
{
	return thread_process(court->capture, court->capture->accounts[account].thread);
}

static void sum_waits(struct court *court, struct blame *blame, uint32_t event)
{
	const struct capture *capture = court->capture;
	struct wait_sorter *sorter = wait_sorter_new(capture, blame);

	for (uint32_t i = 1; i < capture->stretch_count; i++) {
		const struct capture_stretch *stretch = &capture->stretches[i];
		struct judged_wait *wait = &court->waits[stretch->account];

		if (stretch->event != event)
			continue;
		wait->from_ns =
			wait->ns ? MIN(wait->from_ns, stretch->start_ns) : stretch->start_ns;
		wait->to_ns = MAX(wait->to_ns, stretch_end_ns(stretch));
		wait->broken_stretches +=
			length_between(stretch->weight, stretch->length_ns) > ROUNDING_NS;
		cost_add(&wait->ns, (int64_t)stretch->weight);
	}
	for (uint32_t i = 1; i < capture->account_count; i++) {
		struct judged_wait *wait = &court->waits[i];

		if (stack_kind(capture, capture->accounts[i].node) == CAPTURE_FRAME_PROFILER)
			wait->ns = 0;
		if (!wait->ns)
			continue;
		wait->kind = wait_sorter_kind(sorter, capture->accounts[i].node,
					      capture->accounts[i].cause);
		cost_add(&thread_of(court, i)->join_ns, wait->kind == WAIT_JOIN ? wait->ns : 0);
	}
	wait_sorter_free(sorter);
}

static void find_stalls(struct court *court)
{
	const struct capture *capture = court->capture;
	g_autofree uint32_t *by_thread = g_new0(uint32_t, capture->thread_count);

	for (uint32_t i = 1; i < capture->stall_count; i++)
		by_thread[capture->stalls[i].thread] = i;
	for (uint32_t i = 1; i < capture->account_count; i++) {
		struct capture_account account = capture->accounts[i];
		const struct capture_stall *stall = &capture->stalls[by_thread[account.thread]];

		if (stall->node == account.node && stall->cause == account.cause)
			court->waits[i].stall = by_thread[account.thread];
	}
}

static void find_families(struct court *court)
{
	const struct capture *capture = court->capture;

	for (uint32_t i = 1; i < capture->image_count; i++) {
		uint32_t index = capture->images[i].process;
		struct process_facts *process = &court->processes[index];
		uint32_t parents = court->processes[capture->processes[index].parent].last_image;

		process->is_copy = parents && !process->last_image &&
				   commands_equal(capture->images[i].command,
						  capture->images[parents].command);
		process->last_image = i;
	}
	for (uint32_t i = 1; i < capture->process_count; i++) {
		struct process_facts *parent = &court->processes[capture->processes[i].parent];

		parent->child_count++;
		parent->copy_count += court->processes[i].is_copy;
	}
}

/* Main threads lead, except in a pool of forks. A launcher like java's hands the lead on. */
static void find_leaders(struct court *court)
{
	const struct capture *capture = court->capture;

	for (uint32_t i = 1; i < capture->thread_count; i++)
		court->threads[capture->threads[i].creator].started_count++;
	for (uint32_t i = 1; i < capture->thread_count; i++) {
		uint32_t index = thread_process(capture, i);
		const struct thread_facts *creator = &court->threads[capture->threads[i].creator];
		bool is_pooled = court->processes[index].is_copy &&
				 court->processes[capture->processes[index].parent].copy_count > 1;

		court->leads[i] = capture->threads[i].is_main ?
					  !is_pooled :
					  court->leads[capture->threads[i].creator] &&
						  creator->started_count == 1 &&
						  cost_reaches(creator->join_ns,
							       process_life_ns(capture, index),
							       MOSTLY_PERCENT);
	}
}

static bool is_open_ended(enum wait_kind kind)
{
	return wait_kinds[kind].is_for_peers || wait_kinds[kind].is_for_outside;
}

static void find_idlers(struct court *court)
{
	for (uint32_t i = 1; i < court->capture->account_count; i++) {
		struct judged_wait *wait = &court->waits[i];

		if (wait->role == WAIT_IS_CAUSE && !is_of_leader(court, i) &&
		    is_open_ended(wait->kind))
			wait->role = WAIT_IS_IDLE;
	}
}

static void add_activity(struct court *court, uint32_t account, int64_t ns, bool is_busy)
{
	struct process_facts *process = &court->processes[process_of(court, account)];

	cost_add(&thread_of(court, account)->active_ns, ns);
	cost_add(&process->active_ns, ns);
	cost_add(&process->busy_ns, is_busy ? ns : 0);
}

static void sum_activity(struct court *court)
{
	const struct capture *capture = court->capture;
	uint32_t cpu = event_named(capture, metrics[METRIC_CPU].name);

	court->knows_cpu = capture->events[cpu].sampler != CAPTURE_SAMPLER_NONE;
	for (uint32_t i = 1; i < capture->sample_count; i++)
		if (capture->samples[i].event == cpu)
			add_activity(court, capture->samples[i].account,
				     (int64_t)capture->samples[i].weight, true);
	for (uint32_t i = 1; i < capture->stretch_count; i++)
		if (capture->stretches[i].event == cpu)
			add_activity(court, capture->stretches[i].account,
				     (int64_t)capture->stretches[i].weight, true);
	for (uint32_t i = 1; i < capture->account_count; i++) {
		const struct judged_wait *wait = &court->waits[i];

		if (wait->role != WAIT_IS_IDLE && wait->kind != WAIT_JOIN &&
		    wait->kind != WAIT_CHILD)
			add_activity(court, i, wait->ns, wait->kind == WAIT_QUEUED);
	}
	for (uint32_t i = capture->process_count; i-- > 1;) {
		const struct process_facts *child = &court->processes[i];
		struct process_facts *parent = &court->processes[capture->processes[i].parent];

		cost_add(&parent->active_below_ns,
			 cost_sum(child->active_ns, child->active_below_ns));
		cost_add(&parent->busy_below_ns, cost_sum(child->busy_ns, child->busy_below_ns));
	}
}

static bool is_following(const struct court *court, uint32_t account)
{
	const struct judged_wait *wait = &court->waits[account];
	const struct process_facts *process = &court->processes[process_of(court, account)];
	int64_t others_ns =
		cost_sum(cost_difference(process->active_ns, thread_of(court, account)->active_ns),
			 process->active_below_ns);

	if (wait->kind == WAIT_JOIN || wait_kinds[wait->kind].is_for_peers)
		return cost_reaches(others_ns, wait->ns, MOSTLY_PERCENT);
	/* As make does. With one child that is not busy, it is rather waiting for an answer. */
	if (wait_kinds[wait->kind].is_for_outside)
		return cost_reaches(process->child_count > 1 || wait->kind == WAIT_SIGNAL ?
					    process->active_below_ns :
					    process->busy_below_ns,
				    wait->ns, MOSTLY_PERCENT);
	return false;
}

static void find_followers(struct court *court)
{
	for (uint32_t i = 1; i < court->capture->account_count; i++) {
		struct judged_wait *wait = &court->waits[i];
		struct process_facts *process = &court->processes[process_of(court, i)];

		if (!wait->ns || wait->role != WAIT_IS_CAUSE)
			continue;

		bool is_explained = is_following(court, i);

		if (is_explained || wait->kind == WAIT_JOIN ||
		    (wait->kind == WAIT_CHILD && process->child_count))
			wait->role = WAIT_IS_FOLLOWING;
		if (!is_explained && wait->kind == WAIT_JOIN && is_of_leader(court, i) &&
		    court->knows_cpu)
			cost_add(&process->unexplained_ns, wait->ns);
	}
}

/* Workers come in numbers and wait to the end; a request is one thread's, and gets its answer. */
static int likelihood(const struct judged_wait *wait, uint32_t threads_there)
{
	return 4 * !wait->stall + 2 * (threads_there == 1) + (wait->kind == WAIT_POLL);
}

/* If a join has no other explanation, one of the threads that seem idle is what it waits for. */
static void find_awaited(struct court *court)
{
	const struct capture *capture = court->capture;
	const struct capture_account *accounts = capture->accounts;
	struct judged_wait *waits = court->waits;
	g_autofree uint32_t *crowds = g_new0(uint32_t, capture->node_count);

	for (uint32_t i = 1; i < capture->account_count; i++)
		crowds[accounts[i].node] += waits[i].role == WAIT_IS_IDLE;
	for (uint32_t i = 1; i < capture->account_count; i++) {
		struct process_facts *process = &court->processes[process_of(court, i)];
		uint32_t best = process->awaited;

		if (waits[i].role == WAIT_IS_IDLE && process->unexplained_ns > 0 &&
		    cost_reaches(waits[i].ns, process->unexplained_ns, NOTABLE_PERCENT) &&
		    (!best || likelihood(&waits[i], crowds[accounts[i].node]) >
				      likelihood(&waits[best], crowds[accounts[best].node])))
			process->awaited = i;
	}
	for (uint32_t i = 1; i < capture->account_count; i++) {
		uint32_t awaited = court->processes[process_of(court, i)].awaited;

		if (awaited && waits[i].role == WAIT_IS_IDLE &&
		    accounts[i].node == accounts[awaited].node)
			waits[i].role = WAIT_IS_CAUSE;
	}
}

struct judged_wait *wait_roles_judge(const struct capture *capture, struct blame *blame)
{
	struct judged_wait *waits = g_new0(struct judged_wait, capture->account_count);
	uint32_t event = event_named(capture, metrics[METRIC_WAIT].name);

	if (!event)
		return waits;

	g_autofree struct thread_facts *threads =
		g_new0(struct thread_facts, capture->thread_count);
	g_autofree struct process_facts *processes =
		g_new0(struct process_facts, capture->process_count);
	g_autofree bool *leads = g_new0(bool, capture->thread_count);
	struct court court = { capture, waits, threads, processes, leads, false };

	sum_waits(&court, blame, event);
	find_stalls(&court);
	find_families(&court);
	find_leaders(&court);
	wait_mirrors_find_holders(capture, blame, waits);
	find_idlers(&court);
	wait_bystanders_find(capture, waits, leads);
	sum_activity(&court);
	find_followers(&court);
	find_awaited(&court);
	wait_mirrors_find_feeders(capture, waits);
	return waits;
}
