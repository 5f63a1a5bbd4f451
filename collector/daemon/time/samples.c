#include "collector/daemon/time/samples.h"

#include "collector/capture/account_table.h"

#define CAUSES_WITH_OBJECTS_MAX 10000

void samples_init(struct samples *samples, struct call_tree *call_tree)
{
	*samples = (struct samples){
		.call_tree = call_tree,
		.accounts = account_table_new(),
		.causes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
}

void samples_deinit(struct samples *samples)
{
	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
		g_free((char *)samples->events[kind].entry.problem);
	g_hash_table_unref(samples->accounts);
	g_hash_table_unref(samples->causes);
}

uint32_t samples_account(struct samples *samples, struct capture_account account)
{
	uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(samples->accounts, &account));

	if (!index) {
		index = capture_add_account(samples->call_tree->writer, account);
		g_hash_table_insert(samples->accounts, g_memdup2(&account, sizeof(account)),
				    GUINT_TO_POINTER(index));
	}
	return index;
}

uint32_t samples_cause(struct samples *samples, struct capture_cause cause)
{
	g_autofree char *key = g_strdup_printf("%u %u %s %s", cause.kind, cause.lock,
					       cause.call ?: "", cause.object ?: "");
	uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(samples->causes, key));

	if (index)
		return index;
	if (cause.object && g_hash_table_size(samples->causes) >= CAUSES_WITH_OBJECTS_MAX) {
		cause.object = NULL;
		return samples_cause(samples, cause);
	}
	index = capture_add_cause(samples->call_tree->writer, &cause);
	g_hash_table_insert(samples->causes, g_steal_pointer(&key), GUINT_TO_POINTER(index));
	return index;
}

uint32_t samples_node_of_kind(struct samples *samples, enum capture_frame_kind kind)
{
	struct call_tree *tree = samples->call_tree;

	if (!samples->nodes_of_kinds[kind])
		samples->nodes_of_kinds[kind] = call_tree_child(
			tree, 0,
			capture_add_frame(tree->writer, &(struct capture_frame){ .kind = kind }));
	return samples->nodes_of_kinds[kind];
}

struct capture_sample samples_make(struct samples *samples, enum event_kind event,
				   struct capture_account account, uint64_t time_ns,
				   uint64_t weight)
{
	samples->events[event].count++;
	samples->events[event].weight += weight;
	return (struct capture_sample){ time_ns, weight, samples_account(samples, account),
					samples->events[event].index };
}

void samples_write_rest(struct samples *samples, enum event_kind event,
			enum capture_frame_kind kind, uint32_t thread, uint64_t time_ns,
			uint64_t weight)
{
	if (!weight)
		return;

	struct capture_account account = { thread, samples_node_of_kind(samples, kind), 0, 0 };

	capture_add_sample(samples->call_tree->writer,
			   (struct capture_sample){ time_ns, weight,
						    samples_account(samples, account),
						    samples->events[event].index });
}
