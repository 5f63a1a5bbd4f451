/* About how many bytes the formats take that repeat whole stacks: see analysis/bulk.h. */
#include "collector/analysis/activity.h"
#include "collector/analysis/bulk.h"
#include "collector/analysis/timeline.h"
#include "collector/export/charges.h"
#include "collector/export/stack_walk.h"
#include "collector/export/writers.h"

enum {
	BY_NAME,
	JSON_INDEX_BYTES = 4,
	BOX_BYTES = 8,
	EVENT_BYTES = 80,	/* of an event or a node in a trace, without its name */
	PPROF_FRAME_BYTES = 16, /* in its reader, since the file is compressed */
};

/* By place. Free with g_free(). */
static double *weigh_places(const struct capture *capture, unsigned call_bytes)
{
	double *weights = g_new(double, capture->place_count);

	for (uint32_t i = 0; i < capture->place_count; i++)
		weights[i] = call_bytes ?: (double)strlen(place_name(capture, i)) + 1;
	return weights;
}

/* By node: the bytes of the stack that ends there. Free with g_free(). */
static double *weigh_stacks(const struct function_tree *tree, unsigned call_bytes)
{
	g_autofree double *places = weigh_places(tree->capture, call_bytes);
	double *weights = g_new0(double, tree->node_count);

	for (uint32_t i = 1; i < tree->node_count; i++)
		weights[i] = weights[tree->nodes[i].parent] + places[tree->nodes[i].place];
	return weights;
}

static double weigh_shares(const struct export_job *job, const double *weights)
{
	const struct stacks *stacks = job->stacks;
	const struct capture *capture = job->profile->capture;
	double most = 0, bytes = 0;

	for (uint32_t i = 1; i < capture->account_count; i++)
		most += stacks->metrics.count *
			MAX(weights[stacks->heap_leaves[i]], weights[stacks->sample_leaves[i]]);
	/* The exact weight takes a sort for each metric. */
	if (most <= bulk_limit(capture->file_size))
		return 0;
	for (unsigned i = 0; i < stacks->metrics.count; i++) {
		g_autoptr(GArray) shares =
			shares_of_metric(stacks, stacks->metrics.of[i], job->options, NULL);

		for (guint j = 0; j < shares->len; j++)
			bytes += weights[g_array_index(shares, struct share, j).leaf];
	}
	return bytes;
}

double folded_weigh(const struct export_job *job)
{
	g_autofree double *weights = weigh_stacks(job->stacks->tree, BY_NAME);

	return weigh_shares(job, weights);
}

/* Its boxes are few, but it goes through the callers again for each thread or process. */
double svg_weigh(const struct export_job *job)
{
	if (!job->options->process_frames && !job->options->thread_frames)
		return 0;

	g_autofree double *weights = weigh_stacks(job->stacks->tree, BOX_BYTES);

	return weigh_shares(job, weights);
}

double speedscope_weigh(const struct export_job *job)
{
	const struct stacks *stacks = job->stacks;
	g_autofree double *weights = weigh_stacks(stacks->tree, JSON_INDEX_BYTES);
	g_auto(charges) samples = charges_new(job->profile, activity_metric(job->profile), true);
	double bytes = weigh_shares(job, weights);

	for (uint32_t thread = 1; thread < job->profile->capture->thread_count; thread++) {
		struct charge_run run = charges_of_thread(&samples, thread);

		/* A thread's samples in a row at one stack become one. */
		for (size_t i = 0, last = 0; i < run.count; i++) {
			uint32_t leaf = stacks->sample_leaves[run.first[i].account];

			bytes += leaf != last ? weights[leaf] : 0;
			last = leaf;
		}
	}
	return bytes;
}

/* Each event has its name. Only a name longer than the rest of an event can make that matter. */
static double weigh_item_names(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	g_autofree size_t *lengths = g_new(size_t, capture->tag_count);
	struct timeline timeline;
	bool has_long = false;
	double bytes = 0;

	for (uint32_t i = 0; i < capture->tag_count; i++)
		has_long |= (lengths[i] = strlen(capture->tags[i].text)) > EVENT_BYTES;
	timeline_begin(&timeline, profile->selection, TIMELINE_ALL);
	for (struct capture_item item; has_long && timeline_next(&timeline, &item);)
		bytes += (double)lengths[item.name];
	return bytes;
}

/* Each thread describes the calls of its samples anew. Stops counting at the limit. */
static double weigh_profile_nodes(const struct stacks *stacks)
{
	const struct capture *capture = stacks->profile->capture;
	const struct function_node *nodes = stacks->tree->nodes;
	g_auto(charges) samples = charges_new(stacks->profile, METRIC_CPU, true);
	g_autofree double *places = weigh_places(capture, BY_NAME);
	g_autofree uint32_t *describers = g_new0(uint32_t, stacks->tree->node_count);
	double bytes = 0;

	for (uint32_t thread = 1;
	     thread < capture->thread_count && bytes <= bulk_limit(capture->file_size); thread++) {
		struct charge_run run = charges_of_thread(&samples, thread);

		for (size_t i = 0; i < run.count; i++)
			for (uint32_t node = stacks->sample_leaves[run.first[i].account];
			     node && describers[node] != thread; node = nodes[node].parent) {
				describers[node] = thread;
				bytes += EVENT_BYTES + places[nodes[node].place];
			}
	}
	return bytes;
}

double chrome_weigh(const struct export_job *job)
{
	const struct stacks *stacks = job->stacks;
	double bytes = weigh_item_names(job->profile);
	g_autofree double *weights = weigh_stacks(stacks->tree, BY_NAME);
	g_auto(charges) waits = charges_of_waits(job->profile);

	for (size_t i = 0; i < waits.count; i++)
		bytes += weights[stacks->sample_leaves[waits.all[i].account]];
	return bytes + weigh_profile_nodes(stacks);
}

double pprof_weigh(const struct export_job *job)
{
	const struct profile *profile = job->profile;
	const struct capture *capture = profile->capture;
	struct metric_list list = metric_list_of(profile);
	g_autofree uint32_t *depths = g_new0(uint32_t, capture->node_count);
	g_autofree bool *has_cost = g_new0(bool, capture->account_count);
	double frames = 0;

	for (uint32_t i = 1; i < capture->node_count; i++)
		depths[i] = depths[capture->nodes[i].parent] + 1;
	for (unsigned i = 0; i < list.count; i++) {
		const int64_t *costs = profile_by_account(profile, list.of[i]);

		for (uint32_t account = 1; account < capture->account_count; account++)
			has_cost[account] |= costs[account] != 0;
	}
	for (uint32_t i = 1; i < capture->account_count; i++)
		frames += has_cost[i] ? depths[capture->accounts[i].node] : 0;
	for (uint32_t i = 1; i < capture->verdict_count; i++) {
		uint32_t account = capture->verdicts[i].account;

		if (has_cost[account] && capture->verdicts[i].kind != CAPTURE_VERDICT_REACHABLE)
			frames += depths[capture->accounts[account].node];
	}
	return frames * PPROF_FRAME_BYTES;
}
