#include "collector/analysis/live_tree.h"

#include "collector/analysis/paused_time.h"

/* A collector writes a sum once its slice of time has ended, and slices grow with the run. */
#define LAG_MIN_NS UINT64_C(100000000)
#define LAG_MAX_NS UINT64_C(1100000000)
#define LAG_SHARE 20
#define SECOND_NS 1e9
#define RATES (~(1u << LIVE_HEAP))
#define HEAP_METRICS (1u << LIVE_ALLOCS | 1u << LIVE_ALLOC_BYTES | 1u << LIVE_HEAP)

/* An amount that built up evenly, and that no rate has counted yet. */
struct pending_cost {
	struct live_cost cost;
	uint64_t from_ns, to_ns;
};

struct image_blocks {
	GHashTable *bytes; /* by account, unless they are none */
	bool is_counted;
};

struct live_tree {
	struct follower *follower;
	uint64_t interval_ns;
	uint64_t from_ns, to_ns; /* the next rates' window, so far */
	GArray *pending;
	GHashTable *images; /* struct image_blocks, by image */
	GArray *costs;	    /* the rates, and then the heap */
	guint rate_count;
	bool has_rates;
	unsigned measured, paused; /* a bit for each metric; the second, if a pause hides it */
};

static void image_blocks_free(void *data)
{
	struct image_blocks *blocks = data;

	g_hash_table_unref(blocks->bytes);
	g_free(blocks);
}

struct live_tree *live_tree_new(uint64_t interval_ns)
{
	struct live_tree tree = {
		.follower = follower_new(),
		.interval_ns = interval_ns,
		.pending = g_array_new(FALSE, FALSE, sizeof(struct pending_cost)),
		.images = g_hash_table_new_full(NULL, NULL, NULL, image_blocks_free),
		.costs = g_array_new(FALSE, FALSE, sizeof(struct live_cost)),
	};

	return g_memdup2(&tree, sizeof(tree));
}

void live_tree_free(struct live_tree *tree)
{
	follower_free(tree->follower);
	g_array_unref(tree->pending);
	g_hash_table_unref(tree->images);
	g_array_unref(tree->costs);
	g_free(tree);
}

const struct capture *live_tree_capture(const struct live_tree *tree)
{
	return follower_capture(tree->follower);
}

static void add_pending(struct live_tree *tree, struct live_cost cost, uint64_t from_ns,
			uint64_t to_ns)
{
	/* What lies wholly at time 0 sums up a history that has been dropped. */
	if (cost.value > 0 && to_ns)
		g_array_append_vals(tree->pending, &(struct pending_cost){ cost, from_ns, to_ns },
				    1);
}

static struct image_blocks *blocks_of(struct live_tree *tree, uint32_t image)
{
	struct image_blocks *blocks = g_hash_table_lookup(tree->images, GUINT_TO_POINTER(image));

	if (!blocks) {
		blocks = g_new0(struct image_blocks, 1);
		blocks->bytes = g_hash_table_new(NULL, NULL);
		g_hash_table_insert(tree->images, GUINT_TO_POINTER(image), blocks);
	}
	return blocks;
}

static void add_to_heap(struct live_tree *tree, const struct capture *capture,
			const struct capture_heap_row *row)
{
	uint64_t net = (uint64_t)row_net_bytes(row);

	if (!net)
		return;

	uint32_t image = account_image(capture, row->account);
	GHashTable *by_account = blocks_of(tree, image)->bytes;
	void *account = GUINT_TO_POINTER(row->account);
	uint64_t bytes = GPOINTER_TO_SIZE(g_hash_table_lookup(by_account, account)) + net;

	if (bytes)
		g_hash_table_insert(by_account, account, GSIZE_TO_POINTER(bytes));
	else
		g_hash_table_remove(by_account, account);
}

static void add_slice(struct live_tree *tree, const struct capture *capture,
		      const struct capture_slice *slice, bool is_recent)
{
	struct capture_rows rows = capture_rows_begin(slice);

	for (struct capture_heap_row row; capture_rows_next(&rows, &row);) {
		add_to_heap(tree, capture, &row);
		if (!is_recent)
			continue;
		add_pending(tree,
			    (struct live_cost){ row.account, LIVE_ALLOCS, (double)row.allocs },
			    slice->start_ns, slice->end_ns);
		add_pending(tree,
			    (struct live_cost){ row.account, LIVE_ALLOC_BYTES,
						(double)row.alloc_bytes },
			    slice->start_ns, slice->end_ns);
	}
	for (uint32_t i = 0; i < slice->image_count; i++)
		blocks_of(tree, slice->images[i].image)->is_counted =
			slice->images[i].counted_at_end;
}

static gboolean has_ended(void *image, void *blocks, void *data)
{
	const struct capture *capture = data;

	return !((struct image_blocks *)blocks)->is_counted &&
	       capture->processes[capture->images[GPOINTER_TO_UINT(image)].process].ended;
}

/* Takes out all that lies before `until_ns`. With a `window_ns`, that makes the rates. */
static void take_pending(struct live_tree *tree, uint64_t until_ns, uint64_t window_ns)
{
	guint left = 0;

	for (guint i = 0; i < tree->pending->len; i++) {
		struct pending_cost rest = g_array_index(tree->pending, struct pending_cost, i);
		struct live_cost taken = rest.cost;

		if (rest.to_ns > until_ns) {
			uint64_t cut_ns = MAX(until_ns, rest.from_ns);

			taken.value *= (double)(cut_ns - rest.from_ns) /
				       (double)MAX(rest.to_ns - rest.from_ns, 1);
			rest.cost.value -= taken.value;
			rest.from_ns = cut_ns;
			g_array_index(tree->pending, struct pending_cost, left++) = rest;
		}
		if (window_ns && taken.value > 0) {
			taken.value *= SECOND_NS / (double)window_ns;
			g_array_append_val(tree->costs, taken);
		}
	}
	g_array_set_size(tree->pending, left);
	tree->from_ns = until_ns;
}

/* Returns the event's index if it is being measured, and otherwise 0. */
static uint32_t find_event(struct live_tree *tree, const char *name, enum live_metric metric)
{
	const struct capture *capture = live_tree_capture(tree);
	uint32_t event = event_named(capture, name);

	if (capture->events[event].sampler == CAPTURE_SAMPLER_NONE)
		return 0;
	tree->measured |= 1u << metric;
	return event;
}

static void add_time(struct live_tree *tree, const struct capture *capture)
{
	uint32_t cpu = find_event(tree, "cpu", LIVE_CPU),
		 wait = find_event(tree, "wait", LIVE_WAIT);

	for (uint32_t i = 1; i < capture->sample_count; i++) {
		const struct capture_sample *sample = &capture->samples[i];

		if (sample->event == cpu)
			add_pending(tree,
				    (struct live_cost){ sample->account, LIVE_CPU,
							(double)sample->weight },
				    sample->time_ns, sample->time_ns);
	}
	for (uint32_t i = 1; i < capture->stretch_count; i++) {
		const struct capture_stretch *stretch = &capture->stretches[i];

		if (stretch->event == wait)
			add_pending(tree,
				    (struct live_cost){ stretch->account, LIVE_WAIT,
							(double)stretch->weight },
				    stretch->start_ns, stretch_end_ns(stretch));
	}
}

bool live_tree_feed(struct live_tree *tree, const void *bytes, size_t size, uint64_t age_ns,
		    GError **error)
{
	if (!follower_feed(tree->follower, bytes, size, error))
		return false;

	const struct capture *capture = live_tree_capture(tree);
	uint64_t now_ns = capture->run->duration_ns;
	uint64_t lag_ns = MIN(LAG_MIN_NS + MAX(age_ns, now_ns) / LAG_SHARE, LAG_MAX_NS);
	uint64_t longest_ns =
		tree->has_rates ? 2 * tree->interval_ns + LAG_MAX_NS : tree->interval_ns;

	tree->to_ns = MAX(tree->to_ns, now_ns - MIN(now_ns, lag_ns));

	/* Of a history that has been dropped, only sums are left. */
	uint64_t earliest_ns =
		MAX(tree->to_ns - MIN(tree->to_ns, longest_ns), capture->run->history_from_ns);
	bool skips = earliest_ns > tree->from_ns;

	for (uint32_t i = 0; i < capture->slice_count; i++)
		add_slice(tree, capture, &capture->slices[i],
			  !skips || capture->slices[i].end_ns > earliest_ns);
	g_hash_table_foreach_remove(tree->images, has_ended, (void *)capture);
	add_time(tree, capture);
	if (skips)
		take_pending(tree, earliest_ns, 0);
	/* Mostly the first that is looked at. */
	for (uint32_t i = capture->image_count; !(tree->measured & HEAP_METRICS) && --i;)
		tree->measured |= capture->images[i].heap_measured ? HEAP_METRICS : 0;
	return true;
}

static void list_heap(struct live_tree *tree)
{
	GHashTableIter images, accounts;
	void *blocks, *account, *bytes;

	g_hash_table_iter_init(&images, tree->images);
	while (g_hash_table_iter_next(&images, NULL, &blocks)) {
		g_hash_table_iter_init(&accounts, ((struct image_blocks *)blocks)->bytes);
		while (((struct image_blocks *)blocks)->is_counted &&
		       g_hash_table_iter_next(&accounts, &account, &bytes))
			g_array_append_vals(tree->costs,
					    &(struct live_cost){ GPOINTER_TO_UINT(account),
								 LIVE_HEAP,
								 (double)(intptr_t)bytes },
					    1);
	}
}

void live_tree_settle(struct live_tree *tree)
{
	const struct capture *capture = live_tree_capture(tree);

	if (tree->to_ns > tree->from_ns) {
		struct paused_time paused =
			paused_time_between(capture, tree->from_ns, tree->to_ns);

		g_array_set_size(tree->costs, 0);
		take_pending(tree, tree->to_ns,
			     paused.is_all ? 0 : tree->to_ns - tree->from_ns - (uint64_t)paused.ns);
		tree->paused = paused.is_all ? RATES : 0;
		tree->rate_count = tree->costs->len;
		tree->has_rates = true;
	}
	g_array_set_size(tree->costs, tree->rate_count);
	list_heap(tree);
	/* A period may have blocks from the one before. */
	if (!tree->costs->len && paused_time_between(capture, 0, capture->run->duration_ns).is_all)
		tree->paused = ~0u;
}

const GArray *live_tree_costs(const struct live_tree *tree)
{
	return tree->costs;
}

bool live_tree_has_rates(const struct live_tree *tree)
{
	return tree->has_rates;
}

bool live_tree_is_paused(const struct live_tree *tree)
{
	const struct capture *capture = live_tree_capture(tree);

	return capture->pause_count > 1 &&
	       capture->pauses[capture->pause_count - 1].end_ns >= capture->run->duration_ns;
}

unsigned live_tree_measured(const struct live_tree *tree, uint32_t image)
{
	unsigned measured = tree->measured & ~tree->paused & (tree->has_rates ? ~0u : ~RATES);

	return image && !live_tree_capture(tree)->images[image].heap_measured ?
		       measured & ~HEAP_METRICS :
		       measured;
}
