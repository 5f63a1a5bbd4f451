#include "collector/export/stacks.h"

#include "collector/base/pairs.h"
#include "collector/report/labels.h"

struct metric_list metric_list_of(const struct profile *profile)
{
	const struct query *query = profile->query;
	struct metric_list list = { 0 };
	/* A reader should not open on an empty view that nobody asked for. */
	bool is_empty_default = query->all_metrics && query->cpu_may_stand_in &&
				!profile->total.of[query->metric] && profile->total.of[METRIC_CPU];
	enum metric first = is_empty_default ? METRIC_CPU : query->metric;

	if (profile_has(profile, first))
		list.of[list.count++] = first;
	for (enum metric metric = 0; query->all_metrics && metric < METRIC_COUNT; metric++)
		if (metric != first && profile_has(profile, metric))
			list.of[list.count++] = metric;
	return list;
}

static struct stacks *stacks_alloc(const struct profile *profile)
{
	struct stacks *stacks = g_new0(struct stacks, 1);

	stacks->profile = profile;
	stacks->heap_leaves = g_new0(uint32_t, profile->capture->account_count);
	stacks->sample_leaves = g_new0(uint32_t, profile->capture->account_count);
	return stacks;
}

struct stacks *stacks_new_of_metrics(const struct profile *profile, struct metric_list metrics,
				     enum tree_key key)
{
	const struct capture *capture = profile->capture;
	struct stacks *stacks = stacks_alloc(profile);
	struct tree_builder *builder = tree_builder_new(profile, key, false);

	stacks->metrics = metrics;
	for (unsigned i = 0; i < metrics.count; i++) {
		const int64_t *costs = profile_by_account(profile, metrics.of[i]);
		bool of_samples = metric_is_sampled(metrics.of[i]);
		uint32_t *leaves = of_samples ? stacks->sample_leaves : stacks->heap_leaves;

		for (uint32_t account = 1; account < capture->account_count; account++)
			if (costs[account] && !leaves[account])
				leaves[account] = tree_builder_add(
					builder, capture->accounts[account].node, of_samples);
	}
	stacks->tree = tree_builder_finish(builder);
	return stacks;
}

struct stacks *stacks_new(const struct profile *profile, enum tree_key key)
{
	return stacks_new_of_metrics(profile, metric_list_of(profile), key);
}

struct stacks *stacks_new_of_heap(const struct profile *profile, enum tree_key key)
{
	const struct capture *capture = profile->capture;
	struct stacks *stacks = stacks_alloc(profile);
	struct tree_builder *builder = tree_builder_new(profile, key, false);

	for (uint32_t i = 1; i < capture->account_count; i++)
		if (selection_has_account(profile->selection, capture->accounts[i]))
			stacks->heap_leaves[i] =
				tree_builder_add(builder, capture->accounts[i].node, false);
	stacks->tree = tree_builder_finish(builder);
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	function_tree_free(stacks->tree);
	g_free(stacks->heap_leaves);
	g_free(stacks->sample_leaves);
	g_free(stacks);
}

void stacks_sum(struct stacks *stacks, enum metric metric)
{
	for (uint32_t i = 0; i < stacks->tree->node_count; i++)
		stacks->tree->nodes[i].total = 0;
	function_tree_sum(stacks->tree, stacks_leaves(stacks, metric),
			  profile_by_account(stacks->profile, metric));
}

uint32_t *routines_find(const struct capture *capture)
{
	g_autoptr(GHashTable) firsts = pairs_new();
	uint32_t *routines = g_new0(uint32_t, capture->place_count);

	for (uint32_t i = 1; i < capture->place_count; i++) {
		const struct capture_place *place = &capture->places[i];

		routines[i] = pairs_find(firsts, place->function, place->source);
		if (!routines[i]) {
			routines[i] = i;
			pairs_add(firsts, place->function, place->source, i);
		}
	}
	return routines;
}

const char *place_name(const struct capture *capture, uint32_t place)
{
	return label_function(capture, capture->places[place].function);
}

enum code place_code(const struct profile *profile, uint32_t place)
{
	if (!place_module(profile->capture, place))
		return CODE_NONE;

	enum role role = blame_role(profile->blame, place);

	return role == ROLE_KERNEL  ? CODE_KERNEL :
	       role >= ROLE_RUNTIME ? CODE_RUNTIME :
				      CODE_PROGRAM;
}
