#include "collector/analysis/wait_bystanders.h"

#include "collector/analysis/metric.h"
#include "collector/analysis/selection.h"
#include "collector/base/pairs.h"

enum { NEARLY_ALL_PERCENT = 90, NOTABLE_PERCENT = 25 };
/* Sleeps are not counted, but each broken stretch proves one more. */
enum { MIN_BROKEN_STRETCHES = 5 };

struct thread_times {
	int64_t all_ns, asleep_ns, cpu_ns;
	int64_t work_ns;   /* all but waits for others and for work */
	int64_t behind_ns; /* waits that last as long as another thread takes */
	uint64_t end_ns, work_end_ns;
	bool may_stand_by;
};

struct process_times {
	uint64_t join_end_ns;
	uint64_t work_end_ns; /* of the threads that are surely no bystanders */
};

struct scene {
	const struct capture *capture;
	struct judged_wait *waits;
	struct thread_times *threads;
	struct process_times *processes;
	uint32_t *crowds; /* by node: the threads that wait nowhere else */
};

static struct thread_times *thread_of(const struct scene *scene, uint32_t account)
{
	return &scene->threads[scene->capture->accounts[account].thread];
}

static uint32_t process_of(const struct scene *scene, uint32_t account)
{
	return thread_process(scene->capture, scene->capture->accounts[account].thread);
}

static void add_time(struct thread_times *thread, int64_t ns, uint64_t end_ns, bool is_work)
{
	cost_add(&thread->all_ns, ns);
	thread->end_ns = MAX(thread->end_ns, end_ns);
	if (is_work) {
		cost_add(&thread->work_ns, ns);
		thread->work_end_ns = MAX(thread->work_end_ns, end_ns);
	}
}

static void add_cpu(struct scene *scene, uint32_t account, uint64_t weight, uint64_t time_ns)
{
	struct thread_times *thread = thread_of(scene, account);

	add_time(thread, (int64_t)weight, time_ns, true);
	cost_add(&thread->cpu_ns, (int64_t)weight);
}

static void sum_times(struct scene *scene, const bool *leads)
{
	const struct capture *capture = scene->capture;
	uint32_t cpu = event_named(capture, metrics[METRIC_CPU].name);

	for (uint32_t i = 1; i < capture->sample_count; i++)
		if (capture->samples[i].event == cpu)
			add_cpu(scene, capture->samples[i].account, capture->samples[i].weight,
				capture->samples[i].time_ns);
	for (uint32_t i = 1; i < capture->stretch_count; i++)
		if (capture->stretches[i].event == cpu)
			add_cpu(scene, capture->stretches[i].account, capture->stretches[i].weight,
				stretch_end_ns(&capture->stretches[i]));
	for (uint32_t i = 1; i < capture->account_count; i++) {
		const struct judged_wait *wait = &scene->waits[i];
		struct thread_times *thread = thread_of(scene, i);
		struct process_times *process = &scene->processes[process_of(scene, i)];
		bool is_behind = wait->kind == WAIT_JOIN || (wait_kinds[wait->kind].is_for_peers &&
							     leads[capture->accounts[i].thread]);

		add_time(thread, wait->ns, wait->to_ns,
			 !is_behind && wait->role != WAIT_IS_IDLE && wait->kind != WAIT_UNKNOWN);
		cost_add(&thread->asleep_ns, wait->kind == WAIT_QUEUED ? 0 : wait->ns);
		cost_add(&thread->behind_ns, is_behind ? wait->ns : 0);
		if (wait->kind == WAIT_JOIN)
			process->join_end_ns = MAX(process->join_end_ns, wait->to_ns);
	}
}

/* A main thread is excluded, since its process cannot exit without it. */
static bool is_only_wait(const struct scene *scene, uint32_t account, const bool *leads)
{
	const struct judged_wait *wait = &scene->waits[account];
	uint32_t thread = scene->capture->accounts[account].thread;

	return wait->ns > 0 && wait->role == WAIT_IS_CAUSE && !leads[thread] &&
	       !scene->capture->threads[thread].is_main &&
	       cost_reaches(wait->ns, thread_of(scene, account)->asleep_ns, NEARLY_ALL_PERCENT);
}

static bool lasts_to_the_exit(const struct scene *scene, uint32_t account)
{
	const struct judged_wait *wait = &scene->waits[account];
	const struct capture_stall *stall = &scene->capture->stalls[wait->stall];

	if (!wait->stall ||
	    scene->capture->processes[process_of(scene, account)].ending != CAPTURE_ENDING_EXIT)
		return false;
	return wait->kind == WAIT_SLEEP ||
	       (wait->kind == WAIT_READ &&
		cost_reaches(stall_length_ns(stall), wait->ns, NEARLY_ALL_PERCENT));
}

/* As in `while (!done) usleep()`, or in a pool that reads its jobs from a pipe and gets none. */
static bool marks_time(const struct scene *scene, uint32_t account)
{
	const struct judged_wait *wait = &scene->waits[account];
	struct capture_account place = scene->capture->accounts[account];
	int64_t cpu_ns = thread_of(scene, account)->cpu_ns;
	int64_t life_ns = process_life_ns(scene->capture, process_of(scene, account));
	int64_t span_ns = length_between(wait->from_ns, wait->to_ns);
	bool repeats = wait->broken_stretches >= MIN_BROKEN_STRETCHES;

	if (!cost_reaches(wait->ns, cost_sum(wait->ns, cpu_ns), NEARLY_ALL_PERCENT))
		return false;
	if (wait->kind == WAIT_SLEEP)
		return repeats && cost_reaches(span_ns, life_ns, 100 - NOTABLE_PERCENT);
	return wait->kind == WAIT_READ && !repeats && scene->crowds[place.node] > 1 &&
	       *scene->capture->causes[place.cause].object != '/' &&
	       cost_reaches(span_ns, life_ns, NEARLY_ALL_PERCENT);
}

static void find_ends_of_work(struct scene *scene)
{
	for (uint32_t i = 1; i < scene->capture->thread_count; i++) {
		const struct thread_times *thread = &scene->threads[i];
		struct process_times *process =
			&scene->processes[thread_process(scene->capture, i)];
		/* What a thread does after a join says nothing of how long the others worked. */
		uint64_t end_ns =
			MIN(thread->work_end_ns,
			    (uint64_t)length_between((uint64_t)thread->behind_ns, thread->end_ns));

		if (scene->capture->threads[i].tid && !thread->may_stand_by &&
		    cost_reaches(thread->work_ns, thread->all_ns, NOTABLE_PERCENT))
			process->work_end_ns = MAX(process->work_end_ns, end_ns);
	}
}

static bool stands_by(const struct scene *scene, uint32_t account)
{
	const struct judged_wait *wait = &scene->waits[account];
	const struct process_times *process = &scene->processes[process_of(scene, account)];
	int64_t past_work_ns = length_between(process->work_end_ns, wait->to_ns);
	bool is_beside_work = !cost_reaches(past_work_ns, wait->ns, 100 - NEARLY_ALL_PERCENT);

	if (is_beside_work && marks_time(scene, account))
		return true;

	/*
	 * One that ends just before its process may have a stall too. A join that ends with it was
	 * for it, unless other work ended then as well.
	 */
	bool is_joined = process->join_end_ns &&
			 length_between(process->join_end_ns, wait->to_ns) <= SAME_INSTANT_NS &&
			 (!is_beside_work || past_work_ns > SAME_INSTANT_NS);

	return lasts_to_the_exit(scene, account) && !is_joined;
}

static guint hash_place(const void *key)
{
	const struct capture_account *account = key;

	return HASH_OF(account->node, account->cause);
}

static gboolean is_same_place(const void *left, const void *right)
{
	const struct capture_account *a = left, *b = right;

	return a->node == b->node && a->cause == b->cause;
}

void wait_bystanders_find(const struct capture *capture, struct judged_wait *waits,
			  const bool *leads)
{
	g_autofree struct thread_times *threads =
		g_new0(struct thread_times, capture->thread_count);
	g_autofree struct process_times *processes =
		g_new0(struct process_times, capture->process_count);
	g_autoptr(GHashTable) needed = g_hash_table_new(hash_place, is_same_place);
	g_autofree uint32_t *crowds = g_new0(uint32_t, capture->node_count);
	struct scene scene = { capture, waits, threads, processes, crowds };

	sum_times(&scene, leads);
	for (uint32_t i = 1; i < capture->account_count; i++)
		crowds[capture->accounts[i].node] += is_only_wait(&scene, i, leads);
	for (uint32_t i = 1; i < capture->account_count; i++)
		if (is_only_wait(&scene, i, leads) &&
		    (lasts_to_the_exit(&scene, i) || marks_time(&scene, i)))
			thread_of(&scene, i)->may_stand_by = true;
	find_ends_of_work(&scene);
	/* Threads that wait alike share their role, and a doubt leaves them in view. */
	for (uint32_t i = 1; i < capture->account_count; i++)
		if (waits[i].ns > 0 && !(is_only_wait(&scene, i, leads) && stands_by(&scene, i)))
			g_hash_table_add(needed, (void *)&capture->accounts[i]);
	for (uint32_t i = 1; i < capture->account_count; i++)
		if (waits[i].ns > 0 && !g_hash_table_contains(needed, &capture->accounts[i]))
			waits[i].role = WAIT_IS_IDLE;
}
