#include "collector/daemon/leaks/leak_graph.h"

#include <sys/mman.h>

#include "collector/daemon/heap/block_index.h"
#include "collector/daemon/memory/ranges.h"

#define WORD sizeof(uint64_t)
#define BLOCKS_PER_HEARTBEAT 65536

/* Any other state of a block is the index of the direct leak that leads to it. */
#define UNREACHED BLOCK_NONE
#define REACHED (BLOCK_NONE - 1)

#define NEAR_EDGES 2
/* How far ahead of their turn the queued blocks' targets are fetched. */
#define LOOKAHEAD 12

/* Marking waits mostly for memory, so a node of a list or a tree takes one fetch. */
struct node {
	uint32_t state;
	uint32_t near[NEAR_EDGES]; /* BLOCK_NONE where it has fewer */
	uint32_t first_far;	   /* its other edges end where the next node's start */
};

struct leak_graph {
	struct block_index index;
	struct host_memory *memory;
	const struct leak_books *books;
	enum allocator_family family;
	uint64_t *reached_bits; /* while memory is read: these stay in the cache */
	struct node *nodes;
	uint32_t *pending;
	uint32_t *far_edges;
	uint64_t far_count, far_capacity;
};

static size_t nodes_size(const struct leak_graph *graph)
{
	return ((size_t)graph->index.count + 1) * sizeof(struct node);
}

struct leak_graph *leak_graph_new(const struct image *image, struct host_memory *memory,
				  enum allocator_family family)
{
	g_autoptr(leak_graph) graph = g_new(struct leak_graph, 1);

	*graph = (struct leak_graph){ .memory = memory, .books = image->leaks, .family = family };
	if (!block_index_init(&graph->index, &image->heap.blocks))
		return NULL;
	shared_beat(memory->shared);
	graph->reached_bits = g_try_new0(uint64_t, graph->index.count / 64 + 1);
	graph->pending = g_try_new(uint32_t, graph->index.count + 1);

	void *nodes = mmap(NULL, nodes_size(graph), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (nodes == MAP_FAILED)
		return NULL;
	madvise(nodes, nodes_size(graph), MADV_HUGEPAGE);
	graph->nodes = nodes;
	return graph->reached_bits && graph->pending ? g_steal_pointer(&graph) : NULL;
}

void leak_graph_free(struct leak_graph *graph)
{
	if (graph->nodes)
		munmap(graph->nodes, nodes_size(graph));
	block_index_clear(&graph->index);
	g_free(graph->reached_bits);
	g_free(graph->pending);
	g_free(graph->far_edges);
	g_free(graph);
}

static bool is_reached(const struct leak_graph *graph, uint32_t block)
{
	return graph->reached_bits[block / 64] >> block % 64 & 1;
}

static void set_reached(struct leak_graph *graph, uint32_t block)
{
	graph->reached_bits[block / 64] |= UINT64_C(1) << block % 64;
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
		set_reached(graph, block);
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
	if (likely(graph->far_count + more <= graph->far_capacity))
		return true;

	uint64_t capacity = MIN(2 * (graph->far_count + more), UINT32_MAX);
	uint32_t *edges = g_try_renew(uint32_t, graph->far_edges, capacity);

	if (!edges)
		return false;
	graph->far_edges = edges;
	graph->far_capacity = capacity;
	return graph->far_count + more <= capacity;
}

/* An edge is kept only if neither of its ends is known yet to be reachable. */
static bool read_edges(struct leak_graph *graph, uint32_t holder)
{
	const struct indexed_block *block = &graph->index.blocks[holder];
	struct address_range rest = { block->start, end_of(graph, block) };
	struct node *node = &graph->nodes[holder];
	uint32_t previous = holder, near_count = 0;
	const uint64_t *words;

	for (unsigned i = 0; i < NEAR_EDGES; i++)
		node->near[i] = BLOCK_NONE;
	for (size_t count; (count = host_memory_take(graph->memory, &rest, &words));) {
		if (!make_room(graph, count))
			return false;
		for (size_t i = 0; i < count; i++) {
			uint32_t held = block_index_find(&graph->index, words[i]);

			if (held == BLOCK_NONE || held == previous || is_reached(graph, held))
				continue;
			if (is_reached(graph, holder))
				set_reached(graph, held);
			else if (near_count < NEAR_EDGES)
				node->near[near_count++] = held;
			else
				graph->far_edges[graph->far_count++] = held;
			previous = held;
		}
	}
	node[1].first_far = (uint32_t)graph->far_count;
	return true;
}

/* The target of the node's edge of that number, or BLOCK_NONE just past its last. */
static ALWAYS_INLINE uint32_t edge_of(const struct leak_graph *graph, const struct node *node,
				      uint32_t number)
{
	if (number < NEAR_EDGES)
		return node->near[number];

	uint32_t place = node->first_far + number - NEAR_EDGES;

	return place < node[1].first_far ? graph->far_edges[place] : BLOCK_NONE;
}

/* Gives `state` to all that the pending blocks lead to, but for the reached and indirect leaks. */
static void spread(struct leak_graph *graph, uint32_t count, uint32_t state)
{
	struct node *nodes = graph->nodes;
	uint32_t *pending = graph->pending;

	for (uint32_t turn = 0; turn < count; turn++) {
		const struct node *holder = &nodes[pending[turn]];

		if (count - turn > LOOKAHEAD) {
			const struct node *later = &nodes[pending[turn + LOOKAHEAD]];

			for (unsigned i = 0; i < NEAR_EDGES && later->near[i] != BLOCK_NONE; i++)
				__builtin_prefetch(&nodes[later->near[i]]);
		}
		for (uint32_t i = 0, held; (held = edge_of(graph, holder, i)) != BLOCK_NONE; i++) {
			if (nodes[held].state == UNREACHED)
				pending[count++] = held;
			if (nodes[held].state == UNREACHED || nodes[held].state == held)
				nodes[held].state = state;
		}
		if ((turn + 1) % BLOCKS_PER_HEARTBEAT == 0)
			shared_beat(graph->memory->shared);
	}
}

static void find_leaders(struct leak_graph *graph)
{
	struct node *nodes = graph->nodes;
	uint32_t count = graph->index.count;

	/* A direct leak is its own leader, until one that is found later leads to it. */
	for (uint32_t i = 0; i < count; i++) {
		if (nodes[i].state == UNREACHED) {
			nodes[i].state = graph->pending[0] = i;
			spread(graph, 1, i);
		}
	}
	/* Leaders only ever give way to higher ones, so this brings each block to its last. */
	for (uint32_t i = count; i--;)
		if (nodes[i].state < REACHED && nodes[i].state > i)
			nodes[i].state = nodes[nodes[i].state].state;
	for (uint32_t i = 0; i < count; i++)
		if (nodes[i].state < REACHED)
			nodes[i].state = nodes[nodes[i].state].state;
}

bool leak_graph_judge(struct leak_graph *graph)
{
	uint32_t count = graph->index.count, reached_count = 0;
	struct node *nodes = graph->nodes;

	for (uint32_t i = 0; i < count; i++)
		if (!read_edges(graph, i))
			return false;
	for (uint32_t i = 0; i < count; i++) {
		nodes[i].state = is_reached(graph, i) ? REACHED : UNREACHED;
		if (nodes[i].state == REACHED)
			graph->pending[reached_count++] = i;
	}
	spread(graph, reached_count, REACHED);
	for (uint32_t i = 0; i < count; i++)
		if (nodes[i].state == UNREACHED &&
		    leak_books_exemption(graph->books, graph->index.blocks[i].account) ==
			    EXEMPTION_LOADER)
			nodes[i].state = REACHED;
	find_leaders(graph);
	return true;
}

static guint hash_pair(const void *key)
{
	return (guint)(stack_mix(GPOINTER_TO_SIZE(key)));
}

/* Indirect leaks go by their leader's account too, so that a suppression takes only its own. */
static uint64_t verdict_key(const struct leak_graph *graph, uint32_t block)
{
	uint32_t state = graph->nodes[block].state;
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
				.kind = graph->nodes[i].state == REACHED ?
						CAPTURE_VERDICT_REACHABLE :
					graph->nodes[i].state == i ? CAPTURE_VERDICT_DIRECT :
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
	uint32_t *places = graph->pending, before = capture_writer_count(writer, CAPTURE_VERDICT);
	g_autoptr(GArray) verdicts = sum_verdicts(graph, places);
	g_autoptr(GHashTable) ties = g_hash_table_new(hash_pair, NULL);

	for (guint i = 0; i < verdicts->len; i++)
		capture_add_verdict(writer, &g_array_index(verdicts, struct capture_verdict, i));
	for (uint32_t holder = 0; holder < graph->index.count; holder++) {
		if (holder % BLOCKS_PER_HEARTBEAT == 0)
			shared_beat(graph->memory->shared);
		if (graph->nodes[holder].state == REACHED)
			continue;
		for (uint32_t i = 0, held;
		     (held = edge_of(graph, &graph->nodes[holder], i)) != BLOCK_NONE; i++) {
			struct capture_tie tie = { before + places[holder], before + places[held] };

			if (tie.holder != tie.held && graph->nodes[held].state != REACHED &&
			    g_hash_table_add(
				    ties, GSIZE_TO_POINTER((uint64_t)tie.holder << 32 | tie.held)))
				capture_add_tie(writer, &tie);
		}
	}
}
