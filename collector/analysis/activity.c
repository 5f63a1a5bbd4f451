#include "collector/analysis/activity.h"

uint64_t activity_border_ns(const struct selection *selection, unsigned part, unsigned count)
{
	uint64_t span_ns = selection->exact_to_ns - selection->exact_from_ns;

	return selection->exact_from_ns + (uint64_t)((unsigned __int128)span_ns * part / count);
}

struct parts {
	unsigned count;
	uint64_t *borders_ns;
	double per_ns;
	int64_t *costs;
};

/*
 * A sample of time stands for the stretch that it ends. Were it all put in one part, a thread would
 * seem to run for longer than that part lasts.
 */
static void add_sample(const struct parts *parts, const struct capture_sample *sample, bool is_time)
{
	uint64_t end_ns = sample->time_ns, left = sample->weight;
	unsigned part = (unsigned)MIN((double)(end_ns - parts->borders_ns[0]) * parts->per_ns,
				      parts->count - 1);

	for (; is_time && part > 0 && left; part--) {
		uint64_t within = MIN(left, end_ns - MIN(end_ns, parts->borders_ns[part]));

		cost_add(&parts->costs[part], (int64_t)within);
		left -= within;
		end_ns -= within;
	}
	cost_add(&parts->costs[part], (int64_t)left);
}

int64_t *activity_over_time(const struct profile *profile, enum metric metric, unsigned count)
{
	const struct capture *capture = profile->capture;
	const struct selection *selection = profile->selection;
	const struct sampling *sampling = &profile->samplings[metric];
	uint32_t event = (uint32_t)(sampling->event - capture->events);
	bool is_time = metrics[metric].unit == UNIT_NANOSECONDS;
	g_autofree bool *is_shown = g_new(bool, capture->account_count);
	g_autofree uint64_t *borders_ns = g_new(uint64_t, count + 1);
	struct parts parts = {
		.count = count,
		.borders_ns = borders_ns,
		.per_ns = count / (double)MAX(selection->exact_to_ns - selection->exact_from_ns, 1),
		.costs = g_new0(int64_t, count),
	};

	for (unsigned i = 0; i <= count; i++)
		borders_ns[i] = activity_border_ns(selection, i, count);
	for (uint32_t i = 0; i < capture->account_count; i++)
		is_shown[i] = sampling->by_account[i] &&
			      stack_kind(capture, capture->accounts[i].node) == CAPTURE_FRAME_CODE;
	for (uint32_t i = 1; i < capture->sample_count; i++) {
		const struct capture_sample *sample = &capture->samples[i];

		if (sample->event == event && is_shown[sample->account] &&
		    selection_has_time(selection, sample->time_ns))
			add_sample(&parts, sample, is_time);
	}
	return parts.costs;
}
