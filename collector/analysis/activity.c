#include "collector/analysis/activity.h"

uint64_t activity_border_ns(const struct selection *selection, unsigned part, unsigned count)
{
	uint64_t span_ns = selection->exact_to_ns - selection_history_ns(selection);

	return selection_history_ns(selection) +
	       (uint64_t)((unsigned __int128)span_ns * part / count);
}

struct parts {
	unsigned count;
	uint64_t *borders_ns;
	double per_ns;
	int64_t *costs;
};

static unsigned part_at(const struct parts *parts, uint64_t ns)
{
	return (unsigned)MIN((double)(ns - MIN(ns, parts->borders_ns[0])) * parts->per_ns,
			     parts->count - 1);
}

/*
 * A sample of time stands for the stretch that it ends. Were it all put in one part, a thread would
 * seem to run for longer than that part lasts.
 */
static void add_sample(const struct parts *parts, const struct capture_sample *sample, bool is_time)
{
	uint64_t end_ns = sample->time_ns, left = sample->weight;
	unsigned part = part_at(parts, end_ns);

	for (; is_time && part > 0 && left; part--) {
		uint64_t within = MIN(left, end_ns - MIN(end_ns, parts->borders_ns[part]));

		cost_add(&parts->costs[part], (int64_t)within);
		left -= within;
		end_ns -= within;
	}
	cost_add(&parts->costs[part], (int64_t)left);
}

/* By differences of a running sum, so that rounding loses nothing. */
static void add_stretch(const struct parts *parts, const struct selection *selection,
			const struct capture_stretch *stretch)
{
	uint64_t start_ns = stretch->start_ns, end_ns = stretch_end_ns(stretch);
	uint64_t done = cost_before(stretch->weight, start_ns, end_ns, parts->borders_ns[0]);
	uint64_t all =
		done + (uint64_t)selection_share(selection, stretch->weight, start_ns, end_ns);

	for (unsigned part = part_at(parts, start_ns); done < all; part++) {
		uint64_t sum = part + 1 == parts->count ?
				       all :
				       cost_before(stretch->weight, start_ns, end_ns,
						   parts->borders_ns[part + 1]);

		cost_add(&parts->costs[part], (int64_t)(sum - done));
		done = sum;
	}
}

static void add_event(const struct parts *parts, const struct profile *profile, enum metric metric)
{
	const struct capture *capture = profile->capture;
	const struct sampling *sampling = &profile->samplings[metric];
	uint32_t event = (uint32_t)(sampling->event - capture->events);
	g_autofree bool *is_shown = g_new(bool, capture->account_count);

	for (uint32_t i = 0; i < capture->account_count; i++)
		is_shown[i] =
			sampling->by_account[i] &&
			(metric_is_of_waits(metric) ||
			 stack_kind(capture, capture->accounts[i].node) == CAPTURE_FRAME_CODE);
	for (uint32_t i = 1; i < capture->sample_count; i++) {
		const struct capture_sample *sample = &capture->samples[i];

		if (sample->event == event && is_shown[sample->account] &&
		    selection_has_time(profile->selection, sample->time_ns))
			add_sample(parts, sample, metrics[metric].unit == UNIT_NANOSECONDS);
	}
	for (uint32_t i = 1; i < capture->stretch_count; i++)
		if (capture->stretches[i].event == event && is_shown[capture->stretches[i].account])
			add_stretch(parts, profile->selection, &capture->stretches[i]);
}

int64_t *activity_over_time(const struct profile *profile, enum metric metric, unsigned count)
{
	const struct selection *selection = profile->selection;
	g_autofree uint64_t *borders_ns = g_new(uint64_t, count + 1);
	struct parts parts = {
		.count = count,
		.borders_ns = borders_ns,
		.per_ns = count /
			  (double)MAX(selection->exact_to_ns - selection_history_ns(selection), 1),
		.costs = g_new0(int64_t, count),
	};

	for (unsigned i = 0; i <= count; i++)
		borders_ns[i] = activity_border_ns(selection, i, count);
	if (metric == METRIC_WALL)
		add_event(&parts, profile, METRIC_CPU);
	add_event(&parts, profile, metric == METRIC_WALL ? METRIC_WAIT : metric);
	return parts.costs;
}
