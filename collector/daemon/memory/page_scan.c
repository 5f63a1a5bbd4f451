#include "collector/daemon/memory/page_scan.h"

#include "collector/base/order.h"
#include "collector/daemon/memory/page_owners.h"

#define MS UINT64_C(1000000)
/* The CPU time that reading /proc may take, while the rings are not drained. */
#define BUDGET_MIN_NS (60 * MS)
#define BUDGET_NS_PER_GIB (40 * MS)
#define BUDGET_NS_PER_PROCESS (MS / 2)
#define BUDGET_MAX_NS (500 * MS)
/* The kernel goes through a mapping in one go, and holds the host's mmap() up meanwhile. */
#define SCANNED_BYTES_MAX (UINT64_C(32) << 30)
/* The entries of the live table that are read: about 10 ms. */
#define BLOCK_BUDGET (1u << 20)
#define SOLID_MIN (16u << 20)
#define TORN_SHARE 16

/* How much of one file the tree has resident. */
struct file_use {
	uint64_t proportional_bytes, most_bytes; /* of all processes, and of the one with most */
	uint64_t given_bytes;
	const struct scanned_process *latest;
	uint64_t latest_bytes;
};

static GArray *holdings_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct capture_holding));
}

static GArray *runs_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct page_run));
}

void page_split_clear(struct page_split *split)
{
	g_clear_pointer(&split->holdings, g_array_unref);
}

static uint64_t excess(uint64_t value, uint64_t over)
{
	return value - MIN(value, over);
}

static void note_outcome(struct scanned_process *process, enum page_map_outcome outcome)
{
	if (outcome == PAGE_MAP_LATE)
		process->flags |= CAPTURE_SNAPSHOT_CUT_SHORT;
	if (outcome == PAGE_MAP_REFUSED)
		process->flags |= CAPTURE_SNAPSHOT_REFUSED;
	process->has_shrunk |= outcome == PAGE_MAP_GONE;
}

static void read_areas(const struct page_scan *scan, struct scanned_process *process)
{
	enum page_map_outcome outcome = PAGE_MAP_LATE;

	process->areas = g_array_new(FALSE, FALSE, sizeof(struct area));
	if (process->resident.bytes <= SCANNED_BYTES_MAX && thread_cpu_ns() <= scan->deadline_ns)
		outcome = page_map_read_areas(process->pid, scan->deadline_ns, process->areas);
	note_outcome(process, outcome);
	if (outcome)
		g_clear_pointer(&process->areas, g_array_unref);
	atomic_store(&scan->header->heartbeat_ms, tree_heartbeat_now());
}

static void note_files(GHashTable *files, const struct scanned_process *process)
{
	for (guint i = 0; i < process->areas->len; i++) {
		const struct area *area = &g_array_index(process->areas, struct area, i);

		if (area->kind != AREA_FILE)
			continue;

		struct file_use *use = g_hash_table_lookup(files, &area->file);

		if (!use)
			g_hash_table_insert(files, (void *)&area->file,
					    use = g_new0(struct file_use, 1));
		use->latest_bytes = (use->latest == process ? use->latest_bytes : 0) +
				    excess(area->resident_bytes, area->anonymous_bytes);
		use->latest = process;
		use->most_bytes = MAX(use->most_bytes, use->latest_bytes);
		use->proportional_bytes += excess(area->proportional_bytes, area->anonymous_bytes);
	}
}

/*
 * The proportional sizes add up to the pages of a file that only the tree uses. Of one that others
 * use too, such as libc, the tree has at least as much as any of its processes.
 */
static uint64_t take_file_share(GHashTable *files, const struct area *area, bool is_junior)
{
	struct file_use *use = g_hash_table_lookup(files, &area->file);
	uint64_t bytes = MIN(excess(area->resident_bytes, area->anonymous_bytes),
			     MAX(use->proportional_bytes, use->most_bytes) - use->given_bytes);

	use->given_bytes += bytes;
	return bytes + MIN(area->anonymous_bytes, area_counted_bytes(area, is_junior));
}

static void add_run(GArray *runs, const struct area *area, uint64_t bytes)
{
	struct page_run run = { area->start, area->end, MIN(bytes, area->end - area->start) };

	g_array_append_val(runs, run);
}

/* Returns by how much its share of anonymous pages is above those that it is given. */
static int64_t count_process(GHashTable *files, struct scanned_process *process)
{
	int64_t surplus = 0;

	process->file_runs_in_tree = runs_new();
	for (guint i = 0; i < process->areas->len; i++) {
		const struct area *area = &g_array_index(process->areas, struct area, i);
		uint64_t bytes = 0;

		if (area->kind == AREA_FILE) {
			bytes = take_file_share(files, area, process->is_junior);
			add_run(process->file_runs_in_tree, area, bytes);
		} else if (area->kind != AREA_RINGS) {
			bytes = area_counted_bytes(area, process->is_junior);
			surplus += (int64_t)(area->proportional_bytes - bytes);
		}
		process->bytes_in_tree += bytes;
	}
	return surplus;
}

/* What the tree has for certain, if all that is known of a process is its size. */
static uint64_t unread_bytes_in_tree(const struct page_scan *scan,
				     const struct scanned_process *process)
{
	if (process->is_junior)
		return excess(process->resident.bytes,
			      MAX(process->forked_bytes, process->resident.file_bytes));
	return excess(process->resident.bytes,
		      scan->end - scan->first > 1 ? process->resident.file_bytes : 0);
}

/* Returns how much it has lost since its reading. */
static uint64_t check_loss(struct scanned_process *process)
{
	uint64_t bytes = excess(process->resident.bytes, procfs_read_resident(process->pid).bytes);

	/* One that has gone may look as if it had refused. */
	if (bytes > process->resident.bytes / 2 && process->flags & CAPTURE_SNAPSHOT_REFUSED) {
		process->flags &= ~(uint32_t)CAPTURE_SNAPSHOT_REFUSED;
		process->bytes_in_tree = process->areas ? process->bytes_in_tree : 0;
	}
	process->has_shrunk |= bytes > process->resident.bytes / TORN_SHARE;
	return bytes;
}

void page_scan_count(struct page_scan *scan)
{
	g_autoptr(GHashTable) files =
		g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
	uint64_t budget_ns = BUDGET_MIN_NS, lost_bytes = 0;
	int64_t surplus = 0;

	for (struct scanned_process *process = scan->first; process < scan->end; process++)
		budget_ns += BUDGET_NS_PER_PROCESS +
			     ((process->resident.bytes >> 20) * BUDGET_NS_PER_GIB >> 10);
	scan->deadline_ns = thread_cpu_ns() + MIN(budget_ns, BUDGET_MAX_NS);
	for (struct scanned_process *process = scan->first; process < scan->end; process++) {
		read_areas(scan, process);
		if (process->areas)
			note_files(files, process);
	}
	for (struct scanned_process *process = scan->first; process < scan->end; process++) {
		if (process->areas)
			surplus += count_process(files, process);
		else
			process->bytes_in_tree = unread_bytes_in_tree(scan, process);

		uint64_t loss = check_loss(process);

		scan->bytes += process->bytes_in_tree;
		lost_bytes += MIN(process->bytes_in_tree, loss);
	}
	/* Pages that only juniors share are in nobody's count so far. */
	scan->sibling_bytes = (uint64_t)MAX(surplus, 0);
	scan->bytes += scan->sibling_bytes;
	scan->is_torn = lost_bytes > scan->bytes / TORN_SHARE;
}

static const struct blocks *blocks_of(const struct scanned_process *process)
{
	const struct image *image = process->image;

	return image && image->roster->measures.heap && !image->is_sampled ? &image->heap.blocks :
									     NULL;
}

static void add_solid(GArray *solids, uint64_t start, uint64_t size)
{
	if (size >= SOLID_MIN)
		g_array_append_vals(solids, &(struct address_range){ start, start + size }, 1);
}

static GArray *list_solids(const struct scanned_process *process)
{
	GArray *solids = g_array_new(FALSE, FALSE, sizeof(struct address_range));
	const struct blocks *blocks = blocks_of(process);

	if (!blocks)
		return solids;

	g_autoptr(GArray) mappings = mappings_list(&process->image->mappings);
	GHashTableIter iterator;

	for (guint i = 0; i < mappings->len; i++) {
		struct mapped_range mapping = g_array_index(mappings, struct mapped_range, i);

		if (mapping.site)
			add_solid(solids, mapping.start, mapping.end - mapping.start);
	}
	g_hash_table_iter_init(&iterator, blocks->large_sizes);
	for (void *start, *size; g_hash_table_iter_next(&iterator, &start, &size);)
		add_solid(solids, GPOINTER_TO_SIZE(start), GPOINTER_TO_SIZE(size));
	return solids;
}

static GArray *find_runs(const struct page_scan *scan, struct scanned_process *process,
			 bool only_private)
{
	g_autoptr(GArray) solids = list_solids(process);
	struct page_request request = { process->pid, process->areas, solids, only_private,
					scan->deadline_ns };
	GArray *runs = runs_new();

	if (blocks_of(process)) {
		note_outcome(process, page_map_read_runs(&request, runs));
		return runs;
	}
	/* With no blocks and no mappings to tell apart, the areas say all. */
	for (guint i = 0; i < process->areas->len; i++) {
		const struct area *area = &g_array_index(process->areas, struct area, i);

		if (area->kind < AREA_FILE)
			add_run(runs, area, area_counted_bytes(area, only_private));
	}
	return runs;
}

void page_scan_find(struct page_scan *scan)
{
	for (struct scanned_process *process = scan->first; process < scan->end; process++) {
		if (!process->areas)
			continue;
		if (process->wants_split || (scan->wants_split && !process->is_junior))
			process->runs = find_runs(scan, process, false);
		if (scan->wants_split && process->is_junior)
			process->private_runs = find_runs(scan, process, true);
		if (!process->runs && !process->private_runs)
			continue;
		process->own_ranges = drain_own_ranges(scan->drain, process->image);
		check_loss(process);
	}
}

static int compare_claims(const void *left, const void *right)
{
	const struct claim *a = left, *b = right;

	return ORDER(a->start, b->start);
}

static void add_claim(GArray *claims, struct claim claim)
{
	if (claim.start < claim.end)
		g_array_append_val(claims, claim);
}

/* Whether the mapping is inherited, and an older process of the scan has it too. */
static bool note_mapping(GHashTable *seen, struct mapped_range mapping)
{
	if (!seen || !mapping.site)
		return false;

	uint64_t key = mapping.start / MACHINE_PAGE_SIZE ^ (uint64_t)mapping.site->node << 36;

	return !g_hash_table_add(seen, GSIZE_TO_POINTER(key)) && !mapping.site->thread;
}

static GArray *list_claims(const struct page_scan *scan, const struct scanned_process *process,
			   GHashTable *seen)
{
	const struct image *image = process->image;
	const GArray *own = process->own_ranges;
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct claim));
	g_autoptr(GArray) mappings = image ? mappings_list(&image->mappings) : NULL;
	GArray *claims = g_array_new(FALSE, FALSE, sizeof(struct claim));

	for (guint i = 0; mappings && i < mappings->len; i++) {
		struct mapped_range mapping = g_array_index(mappings, struct mapped_range, i);

		add_claim(all,
			  (struct claim){
				  mapping.start, mapping.end,
				  mapping.site ? CLAIM_PROGRAM : CLAIM_ALLOCATOR,
				  mapping.site ? mappings_account(scan->ledger, mapping.site) : 0,
				  note_mapping(seen, mapping) });
	}
	for (guint i = 0; i < own->len; i++) {
		struct address_range range = g_array_index(own, struct address_range, i);

		add_claim(all, (struct claim){ range.start, range.end, CLAIM_PROFILER, 0, false });
	}
	g_array_sort(all, compare_claims);
	for (uint64_t i = 0, end = 0; i < all->len; i++) {
		struct claim claim = g_array_index(all, struct claim, i);

		claim.start = MAX(claim.start, end);
		end = MAX(claim.end, end);
		add_claim(claims, claim);
	}
	return claims;
}

static void add_rest(struct page_split *split, uint32_t image, enum capture_holding_kind kind,
		     uint64_t bytes)
{
	if (bytes)
		g_array_append_vals(split->holdings,
				    &(struct capture_holding){ image, kind, .bytes = bytes }, 1);
	split->bytes += bytes;
}

/* Returns the profiler's part. Whatever else of `bytes` the runs lack is unexplained. */
static uint64_t add_owners(struct page_split *split, struct page_evidence evidence,
			   const GArray *runs, bool of_files, uint64_t bytes)
{
	uint64_t profiler_bytes = 0, found_bytes = 0;
	guint first = split->holdings->len;

	evidence.runs = runs;
	evidence.of_files = of_files;
	if (page_owners_find(&evidence, split->holdings, &profiler_bytes))
		split->flags |= CAPTURE_SNAPSHOT_SAMPLED;
	for (guint i = first; i < split->holdings->len; i++)
		found_bytes += g_array_index(split->holdings, struct capture_holding, i).bytes;
	split->bytes += found_bytes;
	add_rest(split, evidence.image, CAPTURE_HOLDING_UNEXPLAINED,
		 excess(bytes, found_bytes + profiler_bytes));
	return profiler_bytes;
}

static uint64_t anonymous_bytes(const GArray *areas, bool only_private)
{
	uint64_t bytes = 0;

	for (guint i = 0; i < areas->len; i++)
		if (g_array_index(areas, struct area, i).kind < AREA_FILE)
			bytes += area_counted_bytes(&g_array_index(areas, struct area, i),
						    only_private);
	return bytes;
}

static GArray *all_file_runs(const GArray *areas)
{
	GArray *runs = runs_new();

	for (guint i = 0; i < areas->len; i++) {
		const struct area *area = &g_array_index(areas, struct area, i);

		if (area->kind >= AREA_FILE)
			add_run(runs, area, area->resident_bytes);
	}
	return runs;
}

static void split_process(struct page_scan *scan, struct scanned_process *process,
			  GHashTable *seen_mappings)
{
	g_autoptr(GArray) claims = list_claims(scan, process, seen_mappings);
	g_autoptr(GArray) file_runs = all_file_runs(process->areas);
	struct page_split *own = &process->split, *tree = &scan->split;
	struct page_evidence evidence = {
		.image = process->image_index,
		.areas = process->areas,
		.claims = claims,
		.blocks = blocks_of(process),
		.account_count = capture_writer_count(scan->ledger->writer, CAPTURE_ACCOUNT) + 1,
		.block_budget = BLOCK_BUDGET,
		.inherited_bytes = process->image ? process->image->inherited_heap_bytes : 0,
		.lacks_blocks = process->image && image_lacks_blocks(process->image),
	};
	struct page_evidence in_tree = evidence;

	in_tree.is_of_tree = true;
	if (process->runs)
		process->profiler_bytes = add_owners(own, evidence, process->runs, false,
						     anonymous_bytes(process->areas, false));
	if (process->private_runs) {
		add_owners(tree, in_tree, process->private_runs, false,
			   anonymous_bytes(process->areas, true));
	} else if (scan->wants_split) {
		g_array_append_vals(tree->holdings, own->holdings->data, own->holdings->len);
		tree->bytes += own->bytes;
		tree->flags |= own->flags;
	}
	if (scan->wants_split)
		add_owners(tree, in_tree, process->file_runs_in_tree, true, 0);
	process->profiler_bytes += add_owners(own, evidence, file_runs, true, 0);
}

void page_scan_split(struct page_scan *scan)
{
	g_autoptr(GHashTable) seen_mappings =
		scan->end - scan->first > 1 ? g_hash_table_new(NULL, NULL) : NULL;
	uint32_t junior = 0;

	scan->split = (struct page_split){ holdings_new(), .time_ns = scan->time_ns };
	for (struct scanned_process *process = scan->first; process < scan->end; process++) {
		process->split = (struct page_split){ holdings_new(), .time_ns = scan->time_ns,
						      .flags = process->flags };
		scan->split.flags |= process->flags;
		if (process->is_junior)
			junior = process->image_index;
		if (process->runs || process->private_runs) {
			split_process(scan, process, seen_mappings);
		} else if (!process->areas) {
			add_rest(&process->split, process->image_index, CAPTURE_HOLDING_UNEXPLAINED,
				 process->resident.bytes);
			add_rest(&scan->split, process->image_index, CAPTURE_HOLDING_UNEXPLAINED,
				 process->bytes_in_tree);
		}
	}
	if (junior)
		add_rest(&scan->split, junior, CAPTURE_HOLDING_INHERITED, scan->sibling_bytes);
}

void page_scan_clear(struct page_scan *scan)
{
	for (struct scanned_process *process = scan->first; process < scan->end; process++) {
		page_split_clear(&process->split);
		g_clear_pointer(&process->areas, g_array_unref);
		g_clear_pointer(&process->file_runs_in_tree, g_array_unref);
		g_clear_pointer(&process->own_ranges, g_array_unref);
		g_clear_pointer(&process->runs, g_array_unref);
		g_clear_pointer(&process->private_runs, g_array_unref);
	}
	page_split_clear(&scan->split);
	g_free(scan->first);
}
