#include "collector/export/charges.h"

#include "collector/analysis/sample_costs.h"
#include "collector/base/order.h"

/* The charges are gone through twice: to count those of each thread, and to put them in place. */
struct gatherer {
	const struct profile *profile;
	bool by_thread;
	struct charge *all;
	size_t *next; /* by thread */
};

static void add(const struct gatherer *gatherer, struct charge charge)
{
	const struct selection *selection = gatherer->profile->selection;
	uint32_t thread = selection->capture->accounts[charge.account].thread;
	size_t *next = &gatherer->next[gatherer->by_thread ? selection->last_threads[thread] : 0];

	if (!charge.cost)
		return;
	charge.start_ns = selection_clamp(selection, charge.start_ns);
	charge.end_ns = selection_clamp(selection, charge.end_ns);
	if (gatherer->all)
		gatherer->all[*next] = charge;
	++*next;
}

static void add_stretch(const struct gatherer *gatherer, const struct capture_stretch *stretch,
			bool is_cpu)
{
	uint64_t end_ns = stretch_end_ns(stretch);

	add(gatherer, (struct charge){ stretch->start_ns, end_ns,
				       selection_share(gatherer->profile->selection,
						       stretch->weight, stretch->start_ns, end_ns),
				       stretch->account, is_cpu });
}

/* `part` is the metric itself, or one of the two that make up `wall`. */
static void add_event(const struct gatherer *gatherer, enum metric metric, enum metric part)
{
	const struct profile *profile = gatherer->profile;
	const struct capture *capture = profile->capture;
	const int64_t *costs = profile_by_account(profile, metric);
	uint32_t event = (uint32_t)(profile->samplings[part].event - capture->events);
	g_autofree uint64_t *booked_ns = g_new0(uint64_t, capture->account_count);
	bool is_cpu = part == METRIC_CPU;

	for (uint32_t i = 1; i < capture->sample_count; i++) {
		const struct capture_sample *sample = &capture->samples[i];
		uint64_t length_ns = is_cpu ? MIN(sample->weight, sample->time_ns) : 0;

		if (sample->event != event || !costs[sample->account])
			continue;
		if (sample_account_is_rest(capture, sample->account)) {
			struct capture_stretch rest = sample_rest_stretch(
				profile->selection, sample, &booked_ns[sample->account]);

			add_stretch(gatherer, &rest, is_cpu);
		} else if (selection_has_time(profile->selection, sample->time_ns)) {
			add(gatherer,
			    (struct charge){ sample->time_ns - length_ns, sample->time_ns,
					     (int64_t)sample->weight, sample->account, is_cpu });
		}
	}
	for (uint32_t i = 1; i < capture->stretch_count; i++)
		if (capture->stretches[i].event == event && costs[capture->stretches[i].account])
			add_stretch(gatherer, &capture->stretches[i], is_cpu);
}

static void add_rows(const struct gatherer *gatherer, enum metric metric)
{
	const struct selection *selection = gatherer->profile->selection;
	const int64_t *costs = profile_by_account(gatherer->profile, metric);

	for (uint32_t i = selection->from.slice; i < selection->to.slice; i++) {
		const struct capture_slice *slice = &selection->capture->slices[i];
		struct capture_rows rows = capture_rows_begin(slice);
		struct capture_heap_row row;

		while (capture_rows_next(&rows, &row)) {
			int64_t cost = metric == METRIC_ALLOCS	    ? (int64_t)row.allocs :
				       metric == METRIC_ALLOC_BYTES ? (int64_t)row.alloc_bytes :
								      row.temp_allocs;

			if (costs[row.account])
				add(gatherer, (struct charge){ slice->start_ns, slice->end_ns, cost,
							       .account = row.account });
		}
	}
}

/* When the account had its part of a metric that describes an instant. */
static uint64_t instant_of(const struct profile *profile, enum metric metric, uint32_t account)
{
	const struct capture *capture = profile->capture;
	const struct capture_process *process =
		&capture->processes[thread_process(capture, capture->accounts[account].thread)];

	if (metrics[metric].source == METRIC_SOURCE_SNAPSHOTS) {
		const struct capture_snapshot *snapshot = memory_view_of(profile, metric)->snapshot;

		return snapshot ? snapshot->time_ns : 0;
	}
	if (metrics[metric].moment == METRIC_AT_PEAK)
		return time_between(profile->peak.from_ns, profile->peak.to_ns);
	if (metrics[metric].moment == METRIC_AT_END && profile->selection->has_live_border)
		return profile->selection->live.ns;
	return process->ended ? process->end_ns : profile->selection->duration_ns;
}

static void add_instants(const struct gatherer *gatherer, enum metric metric)
{
	const int64_t *costs = profile_by_account(gatherer->profile, metric);

	for (uint32_t i = 1; i < gatherer->profile->capture->account_count; i++) {
		uint64_t ns = costs[i] ? instant_of(gatherer->profile, metric, i) : 0;

		add(gatherer, (struct charge){ ns, ns, costs[i], .account = i });
	}
}

static void gather(const struct gatherer *gatherer, enum metric metric)
{
	if (metric == METRIC_WALL) {
		add_event(gatherer, metric, METRIC_CPU);
		add_event(gatherer, metric, METRIC_WAIT);
	} else if (metric_is_sampled(metric)) {
		add_event(gatherer, metric, metric);
	} else if (metrics[metric].moment == METRIC_OVER_WINDOW) {
		add_rows(gatherer, metric);
	} else {
		add_instants(gatherer, metric);
	}
}

static int compare_ends(const void *left, const void *right)
{
	const struct charge *a = left, *b = right;

	return ORDER(a->end_ns, b->end_ns);
}

static void sort_by_end(struct charge *charges, size_t count)
{
	size_t sorted = 1;

	while (sorted < count && charges[sorted - 1].end_ns <= charges[sorted].end_ns)
		sorted++;
	if (sorted < count)
		qsort(charges, count, sizeof(*charges), compare_ends);
}

struct charges charges_new(const struct profile *profile, enum metric metric, bool by_thread)
{
	if (!profile_has(profile, metric))
		return (struct charges){ 0 };

	uint32_t threads = profile->capture->thread_count;
	g_autofree size_t *next = g_new0(size_t, threads);
	struct gatherer gatherer = { profile, by_thread, .next = next };
	struct charges charges = { .starts = g_new0(size_t, (size_t)threads + 1) };

	gather(&gatherer, metric);
	for (uint32_t i = 0; i < threads; i++) {
		charges.starts[i + 1] = charges.starts[i] + next[i];
		next[i] = charges.starts[i];
	}
	charges.count = charges.starts[threads];
	charges.all = gatherer.all = g_new(struct charge, charges.count + 1);
	gather(&gatherer, metric);
	for (uint32_t i = 0; i < threads; i++)
		sort_by_end(charges.all + charges.starts[i],
			    charges.starts[i + 1] - charges.starts[i]);
	return charges;
}

static bool continues(const struct charge *last, const struct charge *next)
{
	/* Times are stored to the microsecond. */
	return last->account == next->account && next->start_ns <= last->end_ns + 2000 &&
	       charge_is_whole(last) == charge_is_whole(next);
}

struct charges charges_of_waits(const struct profile *profile)
{
	struct charges charges = charges_new(profile, METRIC_WAIT, true);
	uint32_t threads = profile->capture->thread_count;
	size_t kept = 0;

	if (!charges.count)
		return charges;
	for (uint32_t thread = 0; thread < threads; thread++) {
		size_t first = charges.starts[thread], end = charges.starts[thread + 1];

		charges.starts[thread] = kept;
		for (size_t i = first; i < end; i++) {
			struct charge next = charges.all[i];

			if (i > first && continues(&charges.all[kept - 1], &next)) {
				next.start_ns = MIN(next.start_ns, charges.all[kept - 1].start_ns);
				cost_add(&next.cost, charges.all[--kept].cost);
			}
			charges.all[kept++] = next;
		}
	}
	charges.count = charges.starts[threads] = kept;
	return charges;
}

void charges_clear(struct charges *charges)
{
	g_free(charges->all);
	g_free(charges->starts);
}
