#include "collector/daemon/leak_graph.h"

#include "collector/daemon/block_index.h"
#include "collector/daemon/ranges.h"

#define WORD sizeof(uint64_t)
#define BLOCKS_PER_HEARTBEAT 65536

/* A block's state. One that is none of these holds the index of the direct leak that leads to it.
 */
#define UNREACHED BLOCK_NONE
#define REACHED (BLOCK_NONE - 1)

struct leak_graph {
	struct block_index index; /* a block's spare field has its first edge */
	struct host_memory *memory;
	const struct leak_books *books;
	enum allocator_family family;
	uint8_t *is_reached; /* apart from the states, so that more of it stays in the cache */
	uint32_t *states, *pending;
	uint32_t *edges;
	uint64_t edge_count, edge_capacity;
};

struct leak_graph *leak_graph_new(const struct image *image, struct host_memory *memory,
				  enum allocator_family family)
{
	g_autoptr(leak_graph) graph = g_new(struct leak_graph, 1);

	*graph = (struct leak_graph){ .memory = memory, .books = image->leaks, .family = family };
	if (!block_index_init(&graph->index, &image->heap.blocks))
		return NULL;
	shared_beat(memory->shared);
	graph->is_reached = g_try_new0(uint8_t, graph->index.count + 1);
	graph->states = g_try_new(uint32_t, graph->index.count + 1);
	graph->pending = g_try_new(uint32_t, graph->index.count + 1);
	return graph->is_reached && graph->states && graph->pending ? g_steal_pointer(&graph) :
								      NULL;
}

void leak_graph_free(struct leak_graph *graph)
{
	block_index_clear(&graph->index);
	g_free(graph->is_reached);
	g_free(graph->states);
	g_free(graph->pending);
	g_free(graph->edges);
	g_free(graph);
}

bool leak_graph_has(struct leak_graph *graph, uint64_t address)
{
	return block_index_find(&graph->index, address) != BLOCK_NONE;
}

static void add_root(struct leak_graph *graph, uint64_t word, enum exemption only)
{
	uint32_t block = block_index_find(&graph->index, word);

	if (block != BLOCK_NONE &&
	    (!only ||
	     leak_books_exemption(graph->books, graph->index.blocks[block].account) == only))
		graph->is_reached[block] = true;
}

void leak_graph_add_root(struct leak_graph *graph, uint64_t word)
{
	add_root(graph, word, EXEMPTION_NONE);
}

/* A program may use all that malloc_usable_size() grants. This is never more than that. */
static uint64_t end_of(const struct leak_graph *graph, const struct indexed_block *block)
{
	uint64_t size = block->size, step = 2 * WORD;

	if (graph->family == ALLOCATOR_UNKNOWN || size > LEAK_CLEARED_MAX)
		return block->start + size;
	if (graph->family == ALLOCATOR_LIBC) {
		size = MAX(((size + WORD + step - 1) & -step) - WORD, 3 * WORD);
	} else {
		unsigned class_bits = graph->family == ALLOCATOR_FOUR_CLASSES ? 2 : 3;

		if (size > step << class_bits)
			step = UINT64_C(1) << (63 - __builtin_clzll(size - 1) - class_bits);
		size = size <= WORD ? WORD : (size + step - 1) & -step;
	}
	return MIN(block->start + size, block[1].start);
}

void leak_graph_add_roots(struct leak_graph *graph, const GArray *ranges, enum exemption only)
{
	const struct indexed_block *block = graph->index.blocks;
	const struct indexed_block *last = block + graph->index.count;

	for (guint i = 0; i < ranges->len; i++) {
		for (struct address_range rest = RANGE_AT(ranges, i); rest.start < rest.end;) {
			while (block < last && end_of(graph, block) <= rest.start)
				block++;

			struct address_range part = { rest.start, MIN(rest.end, block->start) };
			const uint64_t *words;

			for (size_t count;
			     (count = host_memory_take(graph->memory, &part, &words));)
				while (count--)
					add_root(graph, words[count], only);
			rest.start = block < last ? end_of(graph, block) : rest.end;
		}
	}
}

static bool make_room(struct leak_graph *graph, size_t more)
{
	if (likely(graph->edge_count + more <= graph->edge_capacity))
		return true;

	uint64_t capacity = MIN(2 * (graph->edge_count + more), UINT32_MAX);
	uint32_t *edges = g_try_renew(uint32_t, graph->edges, capacity);

	if (!edges)
		return false;
	graph->edges = edges;
	graph->edge_capacity = capacity;
	return graph->edge_count + more <= capacity;
}

/* An edge is kept only if neither of its ends is known yet to be reachable. */
static bool read_edges(struct leak_graph *graph, uint32_t holder)
{
	struct indexed_block *block = &graph->index.blocks[holder];
	struct address_range rest = { block->start, end_of(graph, block) };
	uint32_t previous = holder;
	const uint64_t *words;

	for (size_t count; (count = host_memory_take(graph->memory, &rest, &words));) {
		if (!make_room(graph, count))
			return false;
		for (size_t i = 0; i < count; i++) {
			uint32_t held = block_index_find(&graph->index, words[i]);

			if (held == BLOCK_NONE || held == previous || graph->is_reached[held])
				continue;
			if (graph->is_reached[holder])
				graph->is_reached[held] = true;
			else
				graph->edges[graph->edge_count++] = previous = held;
		}
	}
	block[1].spare = (uint32_t)graph->edge_count;
	return true;
}

/* Gives `state` to all that `first` leads to, but for what has been reached or is an indirect leak.
 */
static void spread(struct leak_graph *graph, uint32_t first, uint32_t state)
{
	const struct indexed_block *blocks = graph->index.blocks;
	uint32_t *states = graph->states, count = 0;

	graph->pending[count++] = first;
	for (uint32_t steps = 1; count; steps++) {
		uint32_t holder = graph->pending[--count];

		for (uint32_t i = blocks[holder].spare; i < blocks[holder + 1].spare; i++) {
			uint32_t held = graph->edges[i];

			if (states[held] == UNREACHED)
				graph->pending[count++] = held;
			if (states[held] == UNREACHED || states[held] == held)
				states[held] = state;
		}
		if (steps % BLOCKS_PER_HEARTBEAT == 0)
			shared_beat(graph->memory->shared);
	}
}

bool leak_graph_judge(struct leak_graph *graph)
{
	uint32_t count = graph->index.count, *states = graph->states;

	for (uint32_t i = 0; i < count; i++)
		if (!read_edges(graph, i))
			return false;
	for (uint32_t i = 0; i < count; i++)
		states[i] = graph->is_reached[i] ? REACHED : UNREACHED;
	for (uint32_t i = 0; i < count; i++)
		if (graph->is_reached[i])
			spread(graph, i, REACHED);
	for (uint32_t i = 0; i < count; i++)
		if (states[i] == UNREACHED &&
		    leak_books_exemption(graph->books, graph->index.blocks[i].account) ==
			    EXEMPTION_LOADER)
			states[i] = REACHED;
	/* A direct leak is its own leader, until one that is found later leads to it. */
	for (uint32_t i = 0; i < count; i++)
		if (states[i] == UNREACHED)
			spread(graph, i, states[i] = i);
	/* Leaders only ever give way to higher ones, so this brings each block to its last. */
	for (uint32_t i = count; i--;)
		if (states[i] < REACHED && states[i] > i)
			states[i] = states[states[i]];
	for (uint32_t i = 0; i < count; i++)
		if (states[i] < REACHED)
			states[i] = states[states[i]];
	return true;
}

static guint hash_pair(const void *key)
{
	return (guint)(stack_mix(GPOINTER_TO_SIZE(key)));
}

/* Indirect leaks go by their leader's account too, so that a suppression takes only its own. */
static uint64_t verdict_key(const struct leak_graph *graph, uint32_t block)
{
	uint32_t state = graph->states[block];
	uint64_t leader = state == REACHED ? 0 :
			  state == block   ? UINT32_MAX :
					     graph->index.blocks[state].account;

	return leader << 32 | graph->index.blocks[block].account;
}

/* Leaves in `places` which of the verdicts each block is in. */
static GArray *sum_verdicts(const struct leak_graph *graph, uint32_t *places)
{
	g_autoptr(GHashTable) by_key = g_hash_table_new(hash_pair, NULL);
	GArray *verdicts = g_array_new(FALSE, FALSE, sizeof(struct capture_verdict));
	uint64_t previous = 0;
	guint place = 0;

	for (uint32_t i = 0; i < graph->index.count; i++) {
		const struct indexed_block *block = &graph->index.blocks[i];
		uint64_t key = verdict_key(graph, i);

		if (key != previous)
			place = GPOINTER_TO_UINT(
				g_hash_table_lookup(by_key, GSIZE_TO_POINTER(key)));
		if (!place) {
			struct capture_verdict verdict = {
				.account = block->account,
				.kind = graph->states[i] == REACHED ? CAPTURE_VERDICT_REACHABLE :
					graph->states[i] == i	    ? CAPTURE_VERDICT_DIRECT :
								      CAPTURE_VERDICT_INDIRECT,
			};

			place = g_array_append_val(verdicts, verdict)->len;
			g_hash_table_insert(by_key, GSIZE_TO_POINTER(key), GUINT_TO_POINTER(place));
		}
		previous = key;
		places[i] = place;
		g_array_index(verdicts, struct capture_verdict, place - 1).count++;
		g_array_index(verdicts, struct capture_verdict, place - 1).bytes += block->size;
		if (i % BLOCKS_PER_HEARTBEAT == 0)
			shared_beat(graph->memory->shared);
	}
	return verdicts;
}

void leak_graph_save(const struct leak_graph *graph, struct capture_writer *writer)
{
	const struct indexed_block *blocks = graph->index.blocks;
	uint32_t *places = graph->pending, before = capture_writer_count(writer, CAPTURE_VERDICT);
	g_autoptr(GArray) verdicts = sum_verdicts(graph, places);
	g_autoptr(GHashTable) ties = g_hash_table_new(hash_pair, NULL);

	for (guint i = 0; i < verdicts->len; i++)
		capture_add_verdict(writer, &g_array_index(verdicts, struct capture_verdict, i));
	for (uint32_t holder = 0; holder < graph->index.count; holder++) {
		if (holder % BLOCKS_PER_HEARTBEAT == 0)
			shared_beat(graph->memory->shared);
		if (graph->states[holder] == REACHED)
			continue;
		for (uint32_t i = blocks[holder].spare; i < blocks[holder + 1].spare; i++) {
			uint32_t held = graph->edges[i];
			struct capture_tie tie = { before + places[holder], before + places[held] };

			if (graph->states[held] != REACHED && tie.holder != tie.held &&
			    g_hash_table_add(
				    ties, GSIZE_TO_POINTER((uint64_t)tie.holder << 32 | tie.held)))
				capture_add_tie(writer, &tie);
		}
	}
}
