#include "collector/daemon/samples.h"

void samples_init(struct samples *samples, struct call_tree *call_tree)
{
	*samples = (struct samples){ .call_tree = call_tree,
				     .accounts = g_hash_table_new(NULL, NULL) };
}

void samples_deinit(struct samples *samples)
{
	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
		g_free((char *)samples->events[kind].entry.problem);
	g_hash_table_unref(samples->accounts);
}

uint32_t samples_account(struct samples *samples, uint32_t thread, uint32_t node)
{
	/* Mixed, since GLib hashes only the lower half. */
	void *key = GSIZE_TO_POINTER(stack_mix((uint64_t)thread << 32 | node));
	uint32_t account = GPOINTER_TO_UINT(g_hash_table_lookup(samples->accounts, key));

	if (!account) {
		account = capture_add_account(samples->call_tree->writer,
					      (struct capture_account){ thread, node });
		g_hash_table_insert(samples->accounts, key, GUINT_TO_POINTER(account));
	}
	return account;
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

struct capture_sample samples_make(struct samples *samples, enum event_kind event, uint32_t thread,
				   uint32_t node, uint64_t time_ns, uint64_t weight)
{
	samples->events[event].count++;
	samples->events[event].weight += weight;
	return (struct capture_sample){ time_ns, weight, samples_account(samples, thread, node),
					samples->events[event].index };
}

void samples_write_rest(struct samples *samples, enum event_kind event,
			enum capture_frame_kind kind, uint32_t thread, uint64_t time_ns,
			uint64_t weight)
{
	if (weight)
		capture_add_sample(samples->call_tree->writer,
				   (struct capture_sample){
					   time_ns, weight,
					   samples_account(samples, thread,
							   samples_node_of_kind(samples, kind)),
					   samples->events[event].index });
}
