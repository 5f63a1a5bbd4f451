#include "collector/daemon/memory/memory_watch.h"

#include "collector/daemon/memory/census.h"

#define MS INT64_C(1000000)
/* A reading takes about 10 us. */
#define POLL_MIN_NS (2 * MS)
#define POLL_MAX_NS (20 * MS)
#define POLL_SHARE 256
#define POLL_NS_PER_PROCESS (MS / 2)
/* Copying on write makes the tree larger, and none of its processes. */
#define RECOUNT_NS (50 * MS)

/* Scans may take this share of the time. They can save up, and a pressing one can borrow. */
#define COST_SHARE 40
#define CREDIT_FIRST_NS (4 * MS)
#define CREDIT_MAX_NS (50 * MS)
#define DEBT_NS (8 * MS)

#define SAVE_MIN_NS (1000 * MS)
#define SAVE_SHARE 4

struct memory_watch {
	struct census census;
	uint64_t next_poll_ns, next_save_ns;

	/* Of the last count of the tree. */
	uint64_t counted_ns;
	bool has_juniors;
	/* What an agent added to a count beside its memo, on average, at a split of so many. */
	uint64_t agent_bytes;
	guint split_count;

	int64_t credit_ns, last_cost_ns;
	uint64_t largest_scanned_bytes;
	/* The scan in hand. */
	struct page_scan scan;
	GPtrArray *scanned; /* its members */
};

struct memory_watch *memory_watch_new(struct processes *processes, struct drain *drain)
{
	struct memory_watch *watch = g_new(struct memory_watch, 1);

	*watch = (struct memory_watch){
		.scanned = g_ptr_array_new(),
		.credit_ns = CREDIT_FIRST_NS,
		.next_save_ns = SAVE_MIN_NS,
	};
	census_init(&watch->census, processes, drain);
	atomic_store(&processes->header->scan_min_bytes, SCAN_MIN_BYTES);
	return watch;
}

void memory_watch_free(struct memory_watch *watch)
{
	g_ptr_array_unref(watch->scanned);
	census_deinit(&watch->census);
	g_free(watch);
}

static bool can_afford(const struct memory_watch *watch, enum scan_urge urge)
{
	int64_t debt_ns = urge == URGE_GROWING ? 0 :
			  urge == URGE_RESTING ? DEBT_NS / 2 :
						 DEBT_NS + 3 * watch->last_cost_ns;

	return urge == URGE_WAITING || (urge && watch->credit_ns + debt_ns > 0);
}

/* The tree has first call on credit, and its small processes are scanned only along with it. */
static enum scan_urge own_urge(const struct memory_watch *watch, const struct member *member)
{
	bool matters = watch->census.present->len == 1 || member->urge == URGE_WAITING ||
		       (member->gauge.latest.resident_bytes >= SCAN_MIN_BYTES &&
			(member->urge == URGE_TURNING || watch->credit_ns > 0));

	return matters && can_afford(watch, member->urge) ? member->urge : URGE_NONE;
}

/* Only a count shows how large a tree of several is. */
static bool is_count_due(const struct memory_watch *watch)
{
	uint64_t guess = watch->census.gauge.latest.resident_bytes,
		 known = watch->census.written_bytes;

	return watch->census.present->len > 1 && watch->credit_ns > 0 &&
	       (watch->census.has_changed_members ||
		MAX(guess, known) - MIN(guess, known) > known / (CENSUS_READING_SHARE / 4) ||
		(watch->has_juniors && watch->census.polled_ns > watch->counted_ns + RECOUNT_NS));
}

/* A count of copies may borrow once they have stopped, and more before a process ends. */
static bool are_copies_due(const struct memory_watch *watch)
{
	return watch->census.uncounted_bytes &&
	       (watch->census.gauge.latest.wish ||
		(!watch->census.is_copying && can_afford(watch, URGE_TURNING)));
}

static void prepare_scan(struct memory_watch *watch, bool is_of_tree)
{
	g_autoptr(GHashTable) families = g_hash_table_new(NULL, NULL);
	struct page_scan *scan = &watch->scan;

	*scan = (struct page_scan){ watch->census.ledger, watch->census.drain,
				    watch->census.processes->header,
				    .time_ns = watch->census.polled_ns };
	scan->first = scan->end = g_new(struct scanned_process, watch->census.present->len);
	g_ptr_array_set_size(watch->scanned, 0);
	for (guint i = 0; i < watch->census.present->len; i++) {
		struct member *member = watch->census.present->pdata[i];

		if (!is_of_tree && !own_urge(watch, member))
			continue;
		g_ptr_array_add(watch->scanned, member);
		*scan->end++ = (struct scanned_process){
			.pid = member->reader,
			.image_index = member->image_index,
			.image = member->image,
			.resident = member->resident,
			.forked_bytes = member->forked_bytes,
			.is_junior = !g_hash_table_add(families, GUINT_TO_POINTER(member->family)),
			.wants_split = own_urge(watch, member),
		};
	}
}

static uint64_t scratch_bytes(const struct member *member)
{
	return member->image ? member->image->scratch_bytes : 0;
}

/* Corrects the guess. A tree that turns out higher than thought is split at once. */
static void note_count(struct memory_watch *watch)
{
	struct page_scan *scan = &watch->scan;
	struct gauge_reading tree = watch->census.gauge.latest;
	guint count = watch->scanned->len;

	tree.resident_bytes = scan->sibling_bytes;
	watch->has_juniors = watch->census.has_changed_members = false;
	watch->counted_ns = watch->census.polled_ns;
	watch->census.copied_bytes = watch->census.uncounted_bytes = 0;
	for (guint i = 0; i < count; i++) {
		struct member *member = watch->scanned->pdata[i];
		uint64_t own_bytes = member->gauge.latest.resident_bytes;
		uint64_t bytes = scan->first[i].bytes_in_tree;

		bytes -= MIN(scratch_bytes(member) + watch->agent_bytes, bytes);
		member->shared_bytes = count > 1 ? own_bytes - MIN(bytes, own_bytes) : 0;
		member->counted_faults = member->faults;
		member->counted_bytes = own_bytes;
		tree.resident_bytes += bytes;
		watch->has_juniors |= scan->first[i].is_junior;
	}
	if (count > 1)
		watch->census.urge = peak_gauge_read(&watch->census.gauge, tree);
	scan->wants_split =
		watch->census.urge ||
		(count > 1 &&
		 (tree.resident_bytes > watch->census.gauge.scanned_bytes +
						watch->census.gauge.scanned_bytes / 16 ||
		  count >= 2 * watch->split_count || 2 * count < watch->split_count));
	if (count > 1 && !scan->wants_split)
		census_write_tree(&watch->census, tree.resident_bytes);
}

static void note_split(struct memory_watch *watch)
{
	struct page_scan *scan = &watch->scan;
	uint64_t bytes = scan->bytes - MIN(scan->split.bytes, scan->bytes);

	for (guint i = 0; i < watch->scanned->len; i++)
		bytes -= MIN(scratch_bytes(watch->scanned->pdata[i]), bytes);
	watch->split_count = watch->scanned->len;
	watch->agent_bytes = bytes / MAX(watch->split_count, 1);
	watch->census.gauge.latest.resident_bytes = scan->split.bytes;
	census_write_tree(&watch->census, scan->split.bytes);
	peak_gauge_offer(&watch->census.gauge, &scan->split);
}

static void pay(struct memory_watch *watch, uint64_t cpu_before_ns)
{
	int64_t cost_ns = (int64_t)(thread_cpu_ns() - cpu_before_ns);

	watch->last_cost_ns += cost_ns;
	watch->credit_ns -= cost_ns;
}

/* How much of a fork child is its own cannot be guessed, and its last chance is now. */
static bool has_waiting_fork(const struct memory_watch *watch)
{
	for (guint i = 0; i < watch->census.present->len; i++) {
		const struct member *member = watch->census.present->pdata[i];

		if (member->gauge.latest.wish && member_is_fork(member))
			return true;
	}
	return false;
}

/* Returns the most pressing urge that it serves. */
static enum scan_urge begin_scan(struct memory_watch *watch)
{
	bool is_of_tree = can_afford(watch, watch->census.urge) || is_count_due(watch) ||
			  are_copies_due(watch) ||
			  (has_waiting_fork(watch) && can_afford(watch, URGE_TURNING));
	enum scan_urge urge = is_of_tree ? MAX(watch->census.urge, URGE_GROWING) : URGE_NONE;

	for (guint i = 0; i < watch->census.present->len; i++)
		urge = MAX(urge, own_urge(watch, watch->census.present->pdata[i]));
	if (!urge)
		return URGE_NONE;

	uint64_t cpu_before_ns = thread_cpu_ns();

	prepare_scan(watch, is_of_tree);
	page_scan_count(&watch->scan);
	if (watch->scanned->len == watch->census.present->len && !watch->scan.is_torn)
		note_count(watch);
	page_scan_find(&watch->scan);
	/* To tell whether an agent has grown meanwhile. */
	drain_load_rings(watch->census.drain);
	watch->last_cost_ns = 0;
	pay(watch, cpu_before_ns);
	return urge;
}

/* Pages that were found before much was given back do not go with the books of afterwards. */
static bool has_moved_on(const struct member *member)
{
	const struct image *image = member->image;
	struct gauge_reading before = member->gauge.latest;

	return census_image_of(member->process) != image ||
	       (image && image->heap.height.bytes + image->mappings.height.bytes +
					 before.resident_bytes / 16 <
				 before.booked_bytes);
}

static void finish_scan(struct memory_watch *watch)
{
	struct page_scan *scan = &watch->scan;
	uint64_t cpu_before_ns = thread_cpu_ns();

	page_scan_split(scan);
	for (guint i = 0; i < watch->scanned->len; i++) {
		struct member *member = watch->scanned->pdata[i];
		struct scanned_process *process = &scan->first[i];

		if (process->has_shrunk || has_moved_on(member)) {
			scan->wants_split &= process->bytes_in_tree < scan->bytes / 16;
		} else if (process->wants_split || (process->runs && member->urge)) {
			if (process->runs && member_has_steady_agent(member))
				member->unbooked_profiler_bytes = (int64_t)process->profiler_bytes -
								  member->booked_profiler_bytes;
			watch->largest_scanned_bytes =
				MAX(watch->largest_scanned_bytes, process->split.bytes);
			peak_gauge_offer(&member->gauge, &process->split);
		}
	}
	if (scan->wants_split)
		note_split(watch);
	page_scan_clear(scan);
	pay(watch, cpu_before_ns);
}

/* In debt, a process is worth holding up only if it, or the tree, may be at its highest. */
static uint64_t least_waiting_bytes(const struct memory_watch *watch)
{
	uint64_t largest_bytes = watch->largest_scanned_bytes;
	bool is_tree_higher =
		watch->census.present->len > 1 &&
		watch->census.gauge.latest.resident_bytes + watch->census.copied_bytes >
			watch->census.gauge.scanned_bytes;

	if (watch->credit_ns + 4 * (DEBT_NS + watch->last_cost_ns) <= 0)
		return largest_bytes + largest_bytes / 16;
	if (watch->credit_ns + DEBT_NS <= 0 && !is_tree_higher)
		return largest_bytes - largest_bytes / 16;
	return 0;
}

static void let_go(struct memory_watch *watch)
{
	uint64_t least_bytes = least_waiting_bytes(watch);

	atomic_store(&watch->census.processes->header->scan_min_bytes,
		     MAX(least_bytes, SCAN_MIN_BYTES));
	drain_grant_wishes(watch->census.drain);
}

bool memory_watch_poll(struct memory_watch *watch)
{
	uint64_t now_ns = clock_now_ns(&watch->census.ledger->clock);

	if (!drain_take_wishes(watch->census.drain) && now_ns < watch->next_poll_ns)
		return false;
	watch->credit_ns =
		MIN(watch->credit_ns + (int64_t)(now_ns - watch->census.polled_ns) / COST_SHARE,
		    CREDIT_MAX_NS);
	census_read(&watch->census, now_ns);
	watch->next_poll_ns = now_ns + MAX(CLAMP(now_ns / POLL_SHARE, POLL_MIN_NS, POLL_MAX_NS),
					   watch->census.present->len * POLL_NS_PER_PROCESS);
	if (now_ns >= watch->next_save_ns) {
		memory_watch_save(watch);
		watch->next_save_ns = now_ns + MAX(now_ns / SAVE_SHARE, SAVE_MIN_NS);
	}

	enum scan_urge urge = begin_scan(watch);

	/* New pages need the books of afterwards, and pages that are being freed those of before.
	 */
	if (urge && urge != URGE_TURNING)
		return true;
	if (urge)
		finish_scan(watch);
	let_go(watch);
	return false;
}

void memory_watch_resume(struct memory_watch *watch)
{
	/* The books stand still until the next drain, so nobody need wait for the split. */
	drain_grant_wishes(watch->census.drain);
	finish_scan(watch);
	let_go(watch);
}

void memory_watch_save(struct memory_watch *watch)
{
	census_save(&watch->census);
}

void memory_watch_restart(struct memory_watch *watch)
{
	census_restart(&watch->census);
	watch->largest_scanned_bytes = 0;
}

void memory_watch_note_needs(const struct memory_watch *watch, struct needs *needs)
{
	census_note_needs(&watch->census, needs);
}
