#include "collector/analysis/sample_costs.h"

/* The collector holds each process's samples against its charge at least this often. */
#define BOOKING_INTERVAL_NS 1000000000

/* One event's samples at one account. */
struct tally {
	int64_t weight;	    /* within the window */
	uint64_t count;	    /* within the window */
	bool is_used;	    /* at any time */
	bool is_rest;	    /* its samples are sums, booked now and then */
	uint64_t booked_ns; /* the time of its last such sum */
};

static void find_events(struct profile *profile)
{
	const struct capture *capture = profile->capture;

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		uint32_t event = event_named(capture, metrics[metric].name);

		if (event && metric_is_sampled(metric))
			profile->samplings[metric].event = &capture->events[event];
	}
	profile->samplings[METRIC_WALL].event = sampling_ran(&profile->samplings[METRIC_CPU]) ?
							profile->samplings[METRIC_WAIT].event :
							NULL;
}

struct capture_stretch sample_rest_stretch(const struct selection *selection,
					   const struct capture_sample *sample, uint64_t *booked_ns)
{
	const struct capture *capture = selection->capture;
	uint32_t thread = capture->accounts[sample->account].thread;
	uint64_t to_ns = MIN(sample->time_ns, selection->duration_ns);
	const struct capture_image *image = &capture->images[capture->threads[thread].image];
	const struct capture_process *process = &capture->processes[image->process];
	uint64_t from_ns = MAX(*booked_ns, image->start_ns);
	bool is_last = to_ns <= *booked_ns || (process->ended && to_ns + 1000 >= process->end_ns);

	/* The last sum has the exit's work, and may follow the one before it at once. */
	if (is_last)
		from_ns = MIN(from_ns, MAX(to_ns - MIN(to_ns, sample->weight), image->start_ns));
	/* That of the whole tree is booked once, at the end. */
	if (thread && to_ns > BOOKING_INTERVAL_NS)
		from_ns = MAX(from_ns, to_ns - BOOKING_INTERVAL_NS);
	*booked_ns = to_ns;
	from_ns = MIN(from_ns, to_ns);
	return (struct capture_stretch){ from_ns, to_ns - from_ns, sample->weight,
					 .account = sample->account, .event = sample->event };
}

/*
 * A window gets its share of the stretch in which a sum built up. Going by the time of booking
 * would give a short window more CPU time than it has room for, and the windows before it none.
 */
static void count_rest(const struct selection *selection, const struct capture_sample *sample,
		       struct tally *tally)
{
	struct capture_stretch rest = sample_rest_stretch(selection, sample, &tally->booked_ns);

	cost_add(&tally->weight,
		 selection_share(selection, rest.weight, rest.start_ns, stretch_end_ns(&rest)));
}

static struct tally *tallies_new(const struct capture *capture)
{
	struct tally *tallies = g_new0(struct tally, capture->account_count);

	for (uint32_t i = 1; i < capture->account_count; i++)
		tallies[i].is_rest = sample_account_is_rest(capture, i);
	return tallies;
}

/* `tallies` is by event and then by account, and NULL for events that are of no use. */
static void count_samples(const struct selection *selection, struct tally *const *tallies)
{
	const struct capture *capture = selection->capture;

	for (uint32_t i = 1; i < capture->sample_count; i++) {
		const struct capture_sample *sample = &capture->samples[i];

		if (!tallies[sample->event])
			continue;

		struct tally *tally = &tallies[sample->event][sample->account];

		tally->is_used = true;
		if (tally->is_rest) {
			count_rest(selection, sample, tally);
		} else if (selection_has_time(selection, sample->time_ns)) {
			cost_add(&tally->weight, (int64_t)sample->weight);
			tally->count++;
		}
	}
}

static void count_stretches(const struct selection *selection, struct tally *const *tallies)
{
	const struct capture *capture = selection->capture;

	for (uint32_t i = 1; i < capture->stretch_count; i++) {
		const struct capture_stretch *stretch = &capture->stretches[i];

		if (!tallies[stretch->event])
			continue;

		struct tally *tally = &tallies[stretch->event][stretch->account];
		int64_t share = selection_share(selection, stretch->weight, stretch->start_ns,
						stretch_end_ns(stretch));

		tally->is_used = true;
		if (share)
			tally->count +=
				stretch_is_of_samples(capture, stretch) ? stretch->count : 1;
		cost_add(&tally->weight, share);
	}
}

static void add_code(struct profile *profile, enum metric metric, uint32_t node, struct tally tally)
{
	struct sampling *sampling = &profile->samplings[metric];
	struct site site = site_of_sample(profile->capture, profile->blame, node,
					  !profile->query->keep_wrappers);
	uint8_t flags = profile->selection->stack_flags[node];

	cost_add(&sites_intern(profile->sites, site)->costs.of[metric], tally.weight);
	sampling->samples += tally.count;
	if (flags & STACK_TRUNCATED)
		sampling->truncated_samples += tally.count;
	if (flags & STACK_IN_KERNEL)
		cost_add(&sampling->sampled_in_kernel, tally.weight);
}

static void add_account(struct profile *profile, enum metric metric, uint32_t index,
			struct tally tally)
{
	struct capture_account account = profile->capture->accounts[index];
	enum capture_frame_kind kind = stack_kind(profile->capture, account.node);
	struct sampling *sampling = &profile->samplings[metric];
	enum idle idle = metrics[metric].source == METRIC_SOURCE_WAITS &&
					 profile->waits[index].role == WAIT_IS_IDLE ?
				 profile->query->idle :
				 IDLE_KEPT;

	if (idle == IDLE_DROPPED)
		return;
	if (idle != IDLE_UNRANKED)
		cost_add(&sampling->by_kind[kind], tally.weight);
	if (kind == CAPTURE_FRAME_PROFILER)
		return;
	if (idle != IDLE_UNRANKED) {
		if (kind == CAPTURE_FRAME_CODE)
			add_code(profile, metric, account.node, tally);
		cost_add(&sampling->by_account[index], tally.weight);
	}
	cost_add(&profile->by_thread[profile->selection->last_threads[account.thread]].of[metric],
		 tally.weight);
	if (metric == METRIC_CPU && kind == CAPTURE_FRAME_UNSAMPLED &&
	    !profile->capture->threads[account.thread].tid)
		cost_add(&profile->threadless_ns[thread_process(profile->capture, account.thread)],
			 tally.weight);
	cost_add(&profile->by_scope[account.scope].of[metric], tally.weight);
	cost_add(&profile->total.of[metric], tally.weight);
	profile_charge_image(profile, metric, index, tally.weight);
}

static void note_seen(struct profile *profile, enum metric metric, uint32_t thread)
{
	const struct capture *capture = profile->capture;

	if (metric_is_of_cpu(metric))
		profile->timed_processes[thread_process(capture, thread)] = true;
	else if (metric == METRIC_WAIT)
		profile->watched_processes[thread_process(capture, thread)] = true;
}

/* A busy thread may have a moment of idleness, such as a wait for a lock whose stack was missed. */
static void count_idle(struct profile *profile, const struct tally *tallies)
{
	enum { LEAST_PERCENT = 10 };
	const struct capture *capture = profile->capture;
	g_autofree struct {
		int64_t ns, idle_ns;
	} *threads = g_malloc0_n(capture->thread_count, sizeof(*threads));

	for (uint32_t i = 1; i < capture->account_count; i++) {
		struct capture_account account = capture->accounts[i];

		if (!tallies[i].weight || !selection_has_account(profile->selection, account))
			continue;
		cost_add(&threads[account.thread].ns, tallies[i].weight);
		if (profile->waits[i].role == WAIT_IS_IDLE) {
			cost_add(&threads[account.thread].idle_ns, tallies[i].weight);
			cost_add(&profile->idle_ns, tallies[i].weight);
		}
	}
	for (uint32_t i = 0; i < capture->thread_count; i++)
		if (threads[i].idle_ns &&
		    cost_reaches(threads[i].idle_ns, threads[i].ns, LEAST_PERCENT))
			thread_tally_add(&profile->idle_threads, &capture->threads[i]);
	/* What is hidden is always someone's. */
	profile->idle_threads.count = MAX(profile->idle_threads.count, profile->idle_ns != 0);
}

/* A cost without a stack is in no zone or function, and often in no thread. */
static int64_t count_left_out(const struct selection *selection, const struct tally *tallies)
{
	enum { LEAST_PERCENT = 5 };
	const struct capture *capture = selection->capture;
	int64_t all = 0, left_out = 0;

	for (uint32_t i = 1; i < capture->account_count; i++) {
		struct capture_account account = capture->accounts[i];
		const struct capture_thread *thread = &capture->threads[account.thread];

		if (!tallies[i].weight || !selection->images[thread->image])
			continue;

		enum capture_frame_kind kind = stack_kind(capture, account.node);

		cost_add(&all, tallies[i].weight);
		if ((kind == CAPTURE_FRAME_KERNEL || kind == CAPTURE_FRAME_UNSAMPLED) &&
		    (selection->threads[account.thread] || !thread->tid) &&
		    !(selection->stack_flags[account.node] & STACK_IGNORED) &&
		    !selection_has_account(selection, account))
			cost_add(&left_out, tallies[i].weight);
	}
	return cost_reaches(left_out, all, LEAST_PERCENT) ? left_out : 0;
}

static void add_metric(struct profile *profile, enum metric metric, const struct tally *tallies)
{
	const struct capture *capture = profile->capture;
	bool is_part_of_wall = (metric == METRIC_CPU || metric == METRIC_WAIT) &&
			       sampling_ran(&profile->samplings[METRIC_WALL]);

	if (metric == METRIC_WAIT)
		count_idle(profile, tallies);
	if (metric_is_of_cpu(metric) && filter_narrows(profile->selection->filter))
		profile->samplings[metric].left_out = count_left_out(profile->selection, tallies);
	for (uint32_t i = 1; i < capture->account_count; i++) {
		struct capture_account account = capture->accounts[i];

		if (tallies[i].is_used)
			note_seen(profile, metric, account.thread);
		if (!(tallies[i].weight || tallies[i].count) ||
		    !selection_has_account(profile->selection, account))
			continue;
		add_account(profile, metric, i, tallies[i]);
		if (is_part_of_wall)
			add_account(profile, METRIC_WALL, i, tallies[i]);
	}
}

void sample_costs_add(struct profile *profile)
{
	const struct capture *capture = profile->capture;
	g_autofree struct tally **by_event = g_new0(struct tally *, capture->event_count);
	struct tally *by_metric[METRIC_COUNT] = { 0 };

	find_events(profile);
	for (uint32_t i = 1; i < capture->process_count; i++)
		profile->timed_processes[i] = capture->processes[i].user_ns ||
					      capture->processes[i].system_ns ||
					      paused_time_covers(capture, i) ||
					      /* It may well have slept through its period, or begun
						 just before the end. */
					      capture->run->period;
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		struct sampling *sampling = &profile->samplings[metric];

		if (!sampling_ran(sampling))
			continue;
		sampling->by_account = g_new0(int64_t, capture->account_count);
		if (metric != METRIC_WALL)
			by_event[sampling->event - capture->events] = by_metric[metric] =
				tallies_new(capture);
	}
	count_samples(profile->selection, by_event);
	count_stretches(profile->selection, by_event);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (by_metric[metric])
			add_metric(profile, metric, by_metric[metric]);
		g_free(by_metric[metric]);
	}
}
