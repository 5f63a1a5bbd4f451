#include "collector/analysis/sample_costs.h"

/* One event's samples at one account. */
struct tally {
	int64_t weight; /* within the window */
	uint32_t count; /* within the window */
	bool is_used;	/* at any time */
};

static void find_events(struct profile *profile)
{
	const struct capture *capture = profile->capture;

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		for (uint32_t i = 1; i < capture->event_count && metric_is_sampled(metric); i++)
			if (g_str_equal(capture->events[i].name, metrics[metric].name))
				profile->samplings[metric].event = &capture->events[i];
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
		if (selection_has_time(selection, sample->time_ns)) {
			cost_add(&tally->weight, (int64_t)sample->weight);
			tally->count++;
		}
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

	cost_add(&sampling->by_kind[kind], tally.weight);
	if (kind == CAPTURE_FRAME_PROFILER)
		return;
	if (kind == CAPTURE_FRAME_CODE)
		add_code(profile, metric, account.node, tally);
	sampling->by_account[index] = tally.weight;
	cost_add(&profile->by_thread[profile->selection->last_threads[account.thread]].of[metric],
		 tally.weight);
	cost_add(&profile->total.of[metric], tally.weight);
}

static void add_metric(struct profile *profile, enum metric metric, const struct tally *tallies)
{
	const struct capture *capture = profile->capture;

	profile->samplings[metric].by_account = g_new0(int64_t, capture->account_count);
	for (uint32_t i = 1; i < capture->account_count; i++) {
		struct capture_account account = capture->accounts[i];

		if (tallies[i].is_used)
			profile->timed_processes[thread_process(capture, account.thread)] = true;
		if (tallies[i].count && selection_has_account(profile->selection, account))
			add_account(profile, metric, i, tallies[i]);
	}
}

void sample_costs_add(struct profile *profile)
{
	const struct capture *capture = profile->capture;
	g_autofree struct tally **tallies = g_new0(struct tally *, capture->event_count);

	find_events(profile);
	for (uint32_t i = 1; i < capture->process_count; i++)
		profile->timed_processes[i] =
			capture->processes[i].user_ns || capture->processes[i].system_ns;
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (sampling_ran(&profile->samplings[metric]))
			tallies[profile->samplings[metric].event - capture->events] =
				g_new0(struct tally, capture->account_count);
	count_samples(profile->selection, tallies);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (sampling_ran(&profile->samplings[metric])) {
			g_autofree struct tally *own =
				tallies[profile->samplings[metric].event - capture->events];

			add_metric(profile, metric, own);
		}
	}
}
