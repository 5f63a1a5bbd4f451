#include "collector/daemon/memory/mappings.h"

#include "collector/base/order.h"
#include "collector/daemon/processes/roster.h"

#define REMEMBERED_REMOVALS 256

void tree_mappings_init(struct tree_mappings *tree)
{
	/* Unsaved from the start: a snapshot without holdings says that nothing was mapped. */
	*tree = (struct tree_mappings){ .height.saved_at = UINT64_MAX,
					.sites = g_ptr_array_new_with_free_func(g_free) };
}

void tree_mappings_deinit(struct tree_mappings *tree)
{
	g_ptr_array_unref(tree->sites);
}

static uint64_t balance_at_peak(const struct mapped_balance *balance,
				const struct mapped_height *height)
{
	return balance->changed_at <= height->peak_at ? balance->bytes : balance->at_peak;
}

static void book(struct tree_mappings *tree, struct mapped_height *height,
		 struct mapped_balance *balance, uint64_t change, uint64_t time_ns)
{
	balance->at_peak = balance_at_peak(balance, height);
	balance->changed_at = ++tree->sequence;
	balance->bytes += change;
	height->bytes += change;
	if (height->bytes > height->peak_bytes) {
		height->peak_bytes = height->bytes;
		height->peak_at = tree->sequence;
		height->peak_ns = time_ns;
	}
}

static void change_site(struct mappings *mappings, struct mapping_site *site, uint64_t change,
			uint64_t time_ns)
{
	struct tree_mappings *tree = &mappings->ledger->mappings;

	if (site)
		book(tree, &mappings->height, &site->in_image, change, time_ns);
	if (site && site->thread && mappings->is_counted)
		book(tree, &tree->height, &site->in_tree, change, time_ns);
}

static struct mapping_site *find_site(struct mappings *mappings, struct capture_account owner)
{
	/* No thread has the index that stands here for an account in zones. */
	void *key = GSIZE_TO_POINTER(
		owner.scope ? (uint64_t)UINT32_MAX << 32 |
				      samples_account(&mappings->ledger->samples, owner) :
			      (uint64_t)owner.thread << 32 | owner.node);
	struct mapping_site *site = g_hash_table_lookup(mappings->sites, key);

	if (!site) {
		site = g_new(struct mapping_site, 1);
		*site = (struct mapping_site){ mappings->roster, owner.thread, owner.node,
					       .scope = owner.scope };
		g_hash_table_insert(mappings->sites, key, site);
		g_ptr_array_add(mappings->ledger->mappings.sites, site);
	}
	return site;
}

/* By their ends, so that the first above an address is the first that may hold it. */
static int compare_ends(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
	const struct mapped_range *a = left, *b = right;

	return ORDER(a->end, b->end);
}

static void insert(struct mappings *mappings, struct mapped_range mapping)
{
	mapping.removed_by = 0;
	g_tree_insert(mappings->ranges, g_memdup2(&mapping, sizeof(mapping)), NULL);
}

static void put(struct mappings *mappings, struct mapped_range mapping, uint64_t time_ns)
{
	mappings_remove(mappings, (struct address_range){ mapping.start, mapping.end }, NULL);
	insert(mappings, mapping);
	change_site(mappings, mapping.site, mapping.end - mapping.start, time_ns);
}

void mappings_init(struct mappings *mappings, struct ledger *ledger, struct roster *roster)
{
	*mappings = (struct mappings){
		.ledger = ledger,
		.roster = roster,
		.ranges = g_tree_new_full(compare_ends, NULL, g_free, NULL),
		.sites = g_hash_table_new(NULL, NULL),
		.is_counted = true,
	};
}

static void inherit(struct mappings *mappings, struct mapped_range mapping, uint64_t time_ns)
{
	if (mapping.added_by > mappings->call ||
	    (mapping.removed_by && mapping.removed_by <= mappings->call))
		return;
	mapping.site = mapping.site ?
			       find_site(mappings,
					 (struct capture_account){ .node = mapping.site->node }) :
			       NULL;
	put(mappings, mapping, time_ns);
}

void mappings_inherit(struct mappings *mappings, const struct mappings *parent, uint64_t call,
		      uint64_t time_ns)
{
	mappings->call = call;
	for (GTreeNode *node = g_tree_node_first(parent->ranges); node;
	     node = g_tree_node_next(node))
		inherit(mappings, *(const struct mapped_range *)g_tree_node_key(node), time_ns);
	for (const GList *link = parent->removed.head; link; link = link->next)
		inherit(mappings, *(const struct mapped_range *)link->data, time_ns);
	mappings->inherited_bytes = mappings->height.bytes;
}

void mappings_deinit(struct mappings *mappings)
{
	g_clear_pointer(&mappings->ranges, g_tree_unref);
	g_queue_clear_full(&mappings->removed, g_free);
	g_clear_pointer(&mappings->sites, g_hash_table_unref);
}

void mappings_add(struct mappings *mappings, struct address_range range,
		  struct capture_account owner, uint64_t time_ns)
{
	if (range.start < range.end)
		put(mappings,
		    (struct mapped_range){ range.start, range.end,
					   owner.thread ? find_site(mappings, owner) : NULL,
					   mappings->call, 0 },
		    time_ns);
}

void mappings_remove(struct mappings *mappings, struct address_range range, GArray *removed)
{
	while (range.start < range.end) {
		GTreeNode *node = g_tree_upper_bound(mappings->ranges,
						     &(struct mapped_range){ .end = range.start });

		if (!node || ((struct mapped_range *)g_tree_node_key(node))->start >= range.end)
			return;

		struct mapped_range old = *(struct mapped_range *)g_tree_node_key(node);
		struct mapped_range cut = { MAX(old.start, range.start), MIN(old.end, range.end),
					    old.site, old.added_by, mappings->call };

		g_tree_remove(mappings->ranges, &old);
		if (old.start < cut.start)
			insert(mappings, (struct mapped_range){ old.start, cut.start, old.site,
								old.added_by, 0 });
		if (cut.end < old.end)
			insert(mappings, (struct mapped_range){ cut.end, old.end, old.site,
								old.added_by, 0 });
		change_site(mappings, old.site, cut.start - cut.end, 0);
		g_queue_push_tail(&mappings->removed, g_memdup2(&cut, sizeof(cut)));
		if (mappings->removed.length > REMEMBERED_REMOVALS)
			g_free(g_queue_pop_head(&mappings->removed));
		if (removed)
			g_array_append_val(removed, cut);
		range.start = cut.end;
	}
}

void mappings_restore(struct mappings *mappings, const GArray *removed, uint64_t time_ns)
{
	for (guint i = 0; i < removed->len; i++)
		put(mappings, g_array_index(removed, struct mapped_range, i), time_ns);
}

void mappings_set_counted(struct mappings *mappings, bool is_counted, uint64_t time_ns)
{
	struct tree_mappings *tree = &mappings->ledger->mappings;
	GHashTableIter iterator;

	if (mappings->is_counted == is_counted)
		return;
	mappings->is_counted = is_counted;
	g_hash_table_iter_init(&iterator, mappings->sites);
	for (struct mapping_site *site; g_hash_table_iter_next(&iterator, NULL, (void **)&site);)
		if (site->thread)
			book(tree, &tree->height, &site->in_tree,
			     is_counted ? site->in_image.bytes : -site->in_tree.bytes, time_ns);
}

GArray *mappings_list(const struct mappings *mappings)
{
	GArray *list = g_array_new(FALSE, FALSE, sizeof(struct mapped_range));

	for (GTreeNode *node = g_tree_node_first(mappings->ranges); node;
	     node = g_tree_node_next(node))
		g_array_append_vals(list, g_tree_node_key(node), 1);
	return list;
}

uint32_t mappings_account(struct ledger *ledger, const struct mapping_site *site)
{
	const struct thread *heir = site->roster->main_thread;
	uint32_t thread = site->thread ?: heir ? heir->heap.index : 0;

	return samples_account(&ledger->samples,
			       (struct capture_account){ thread, site->node, 0, site->scope });
}

/* `image` is 0 for the tree. */
static void save(struct ledger *ledger, struct mapped_height *height, const GPtrArray *sites,
		 uint32_t image)
{
	g_autoptr(GArray) holdings = g_array_new(FALSE, FALSE, sizeof(struct capture_holding));

	for (guint i = 0; i < sites->len; i++) {
		const struct mapping_site *site = sites->pdata[i];
		struct capture_holding holding = {
			.image = site->roster->index,
			.kind = CAPTURE_HOLDING_MAPPED,
			.bytes = balance_at_peak(image ? &site->in_image : &site->in_tree, height),
		};

		if (holding.bytes) {
			holding.account = mappings_account(ledger, site);
			g_array_append_val(holdings, holding);
		}
	}
	capture_add_holdings(ledger->writer,
			     (struct capture_snapshot){ .subject = CAPTURE_SUBJECT_MAPPED,
							.image = image,
							.time_ns = height->peak_ns },
			     holdings);
	height->saved_at = height->peak_at;
}

void tree_mappings_save(struct ledger *ledger)
{
	struct tree_mappings *tree = &ledger->mappings;

	if (tree->height.saved_at != tree->height.peak_at)
		save(ledger, &tree->height, tree->sites, 0);
}

void mappings_save(struct mappings *mappings)
{
	if (mappings->height.saved_at == mappings->height.peak_at)
		return;

	g_autoptr(GPtrArray) sites = g_ptr_array_new();
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, mappings->sites);
	for (void *site; g_hash_table_iter_next(&iterator, NULL, &site);)
		g_ptr_array_add(sites, site);
	save(mappings->ledger, &mappings->height, sites, mappings->roster->index);
}

static void restart_peak(struct tree_mappings *tree, struct mapped_height *height, uint64_t time_ns)
{
	height->peak_bytes = height->bytes;
	height->peak_at = ++tree->sequence;
	height->peak_ns = time_ns;
}

void mappings_restart_peak(struct mappings *mappings, uint64_t time_ns)
{
	if (mappings->height.peak_bytes)
		restart_peak(&mappings->ledger->mappings, &mappings->height, time_ns);
}

void tree_mappings_restart_peak(struct tree_mappings *tree, uint64_t time_ns)
{
	restart_peak(tree, &tree->height, time_ns);
}

void mapped_range_note_needs(const struct mapped_range *range, struct needs *needs)
{
	if (range->site)
		indexes_add(needs->threads, range->site->thread);
}

void mappings_note_needs(const struct mappings *mappings, struct needs *needs)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, mappings->sites);
	for (struct mapping_site *site; g_hash_table_iter_next(&iterator, NULL, (void **)&site);)
		if (site->in_image.bytes || balance_at_peak(&site->in_image, &mappings->height))
			indexes_add(needs->threads, site->thread);
	for (const GList *link = mappings->removed.head; link; link = link->next)
		mapped_range_note_needs(link->data, needs);
}

void tree_mappings_note_needs(const struct tree_mappings *tree, struct needs *needs)
{
	for (guint i = 0; i < tree->sites->len; i++) {
		const struct mapping_site *site = tree->sites->pdata[i];

		if (balance_at_peak(&site->in_tree, &tree->height)) {
			indexes_add(needs->images, site->roster->index);
			indexes_add(needs->threads, site->thread);
		}
	}
}

static gboolean is_of_threads(G_GNUC_UNUSED void *key, void *site, void *threads)
{
	return indexes_have(threads, ((struct mapping_site *)site)->thread);
}

void mappings_forget(struct mappings *mappings, GHashTable *threads)
{
	g_hash_table_foreach_remove(mappings->sites, is_of_threads, threads);
}

void tree_mappings_forget(struct tree_mappings *tree, GHashTable *images, GHashTable *threads)
{
	for (guint i = tree->sites->len; i--;) {
		const struct mapping_site *site = tree->sites->pdata[i];

		if (indexes_have(images, site->roster->index) ||
		    indexes_have(threads, site->thread))
			g_ptr_array_remove_index_fast(tree->sites, i);
	}
}
