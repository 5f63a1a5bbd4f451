#include "collector/daemon/memory_watch.h"

#include <linux/kcmp.h>

#include "collector/daemon/page_map.h"
#include "collector/daemon/peak_gauge.h"
#include "collector/daemon/programs.h"
#include "collector/daemon/resident.h"

#define MS INT64_C(1000000)
/* A reading takes about 10 us. */
#define POLL_MIN_NS (2 * MS)
#define POLL_MAX_NS (20 * MS)
#define POLL_SHARE 256
#define POLL_NS_PER_PROCESS (MS / 2)
/* A younger program is not worth a look, unless it asks for one. */
#define AGE_MIN_NS (10 * MS)
/* Smaller changes are not written. */
#define READING_SHARE 64
/* Copying on write makes the tree larger, and none of its processes. */
#define RECOUNT_NS (50 * MS)
/* Copies matter if they may have taken the tree above its highest scan by this share. */
#define COPIED_SHARE 32

/* Scans may take this share of the time. They can save up, and a pressing one can borrow. */
#define COST_SHARE 40
#define CREDIT_FIRST_NS (4 * MS)
#define CREDIT_MAX_NS (50 * MS)
#define DEBT_NS (8 * MS)

#define SAVE_MIN_NS (1000 * MS)
#define SAVE_SHARE 4

/* One program in one process. */
struct member {
	struct process *process;
	uint64_t program_ticks;
	uint32_t image_index;
	struct image *image; /* NULL if it has no agent */
	uint32_t family;     /* the index of the process that it is a fork of, or else its own */
	uint64_t poll;	     /* the latest that found it */

	uint32_t reader; /* the thread through which /proc shows its memory */
	struct procfs_resident resident;
	/* Followed only while it has kin by fork. */
	uint64_t kin_poll, faults, counted_faults, counted_bytes;
	uint64_t forked_bytes, written_bytes;
	int64_t unbooked_profiler_bytes; /* what a scan found beyond the image's own count */
	uint64_t shared_bytes;		 /* which the tree counts for another */
	struct peak_gauge gauge;
	enum scan_urge urge;
};

struct memory_watch {
	struct processes *processes;
	struct ledger *ledger;
	struct drain *drain;
	GHashTable *members; /* by process */
	GPtrArray *present;  /* the members at the latest poll, the oldest first */
	uint64_t poll, polled_ns, next_poll_ns, next_save_ns;

	struct peak_gauge gauge; /* of the tree */
	enum scan_urge urge;
	uint64_t written_bytes, counted_ns;
	/* What an agent added to a count beside its memo, on average, at a split of so many. */
	uint64_t agent_bytes;
	guint split_count;
	bool has_changed_members, has_juniors;
	/* The most that may have been copied on write since the last count. */
	uint64_t copied_bytes;
	bool is_copying;
	uint64_t
		uncounted_bytes; /* the most that the tree may have had since then, if it matters */
	uint64_t missed_bytes;	 /* the highest such that no count can make up for */

	int64_t credit_ns, last_cost_ns;
	uint64_t largest_scanned_bytes;
	/* The scan in hand. */
	struct page_scan scan;
	GPtrArray *scanned; /* its members */
};

static void member_free(void *data)
{
	struct member *member = data;

	page_split_clear(&member->gauge.best);
	g_free(member);
}

struct memory_watch *memory_watch_new(struct processes *processes, struct drain *drain)
{
	struct memory_watch *watch = g_new(struct memory_watch, 1);

	*watch = (struct memory_watch){
		.processes = processes,
		.ledger = processes->ledger,
		.drain = drain,
		.members = g_hash_table_new_full(NULL, NULL, NULL, member_free),
		.present = g_ptr_array_new(),
		.scanned = g_ptr_array_new(),
		.credit_ns = CREDIT_FIRST_NS,
		.next_save_ns = SAVE_MIN_NS,
	};
	atomic_store(&processes->header->scan_min_bytes, SCAN_MIN_BYTES);
	return watch;
}

void memory_watch_free(struct memory_watch *watch)
{
	g_hash_table_unref(watch->members);
	g_ptr_array_unref(watch->present);
	g_ptr_array_unref(watch->scanned);
	page_split_clear(&watch->gauge.best);
	g_free(watch);
}

static struct process *parent_of(const struct memory_watch *watch, const struct process *process)
{
	return process_at(watch->processes, process->entry.parent);
}

static struct image *image_of(const struct process *process)
{
	return process->awaited_command ? NULL : process->image;
}

/* A vfork child has its parent's very memory, and a program on its way in has little. */
static bool has_own_memory(const struct memory_watch *watch, const struct process *process)
{
	const struct process *parent = parent_of(watch, process);

	if (image_of(process))
		return true;
	if (process->is_followed && !process->is_guessed && !process->awaited_obstacle)
		return false;
	if (!procfs_is_fork(process->outer_pid))
		return true;
	return !process->is_followed && parent &&
	       sys(kcmp, process->outer_pid, parent->outer_pid, KCMP_VM) != 0;
}

static uint32_t family_of(const struct memory_watch *watch, const struct process *process)
{
	for (const struct process *parent; (parent = parent_of(watch, process)); process = parent)
		if (!(image_of(process) ?
			      image_of(process)->is_fork :
			      !process->is_settled && procfs_is_fork(process->outer_pid)))
			break;
	return process->index;
}

static void remove_member(struct memory_watch *watch, struct member *member)
{
	peak_gauge_save(&member->gauge, watch->ledger->writer, member->image_index);
	watch->has_changed_members = true;
}

/* NULL if the process is not to be looked at now. */
static struct member *find_member(struct memory_watch *watch, struct process *process)
{
	struct member *member = g_hash_table_lookup(watch->members, process);
	struct image *image = image_of(process);
	uint64_t start_ns = process_table_ns(watch->processes, process->program_ticks);

	if (!process->outer_pid || process->is_dead || process->entry.ended)
		return NULL;
	if (member && member->program_ticks == process->program_ticks && member->image == image)
		return member;
	if ((start_ns + AGE_MIN_NS > watch->polled_ns && !(image && image->scan_wish)) ||
	    !has_own_memory(watch, process))
		return NULL;
	if (member)
		remove_member(watch, member);
	member = g_new(struct member, 1);
	*member = (struct member){
		.process = process,
		.program_ticks = process->program_ticks,
		.image_index = programs_roster(watch->processes, process)->index,
		.image = image,
		.family = family_of(watch, process),
		.reader = process->outer_pid,
	};
	g_hash_table_insert(watch->members, process, member);
	watch->has_changed_members = true;
	return member;
}

static int64_t booked_profiler_bytes(const struct member *member)
{
	return member->image ? (int64_t)(member->image->ring_bytes + member->image->scratch_bytes) :
			       0;
}

static void write_reading(struct memory_watch *watch, uint32_t process, uint64_t *written_bytes,
			  uint64_t bytes)
{
	if (MAX(bytes, *written_bytes) - MIN(bytes, *written_bytes) <= bytes / READING_SHARE)
		return;
	*written_bytes = bytes;
	capture_add_reading(watch->ledger->writer,
			    &(struct capture_reading){ process, watch->polled_ns, bytes });
}

static void read_resident(struct member *member)
{
	member->resident = procfs_read_resident(member->reader);
	if (member->resident.bytes)
		return;

	uint32_t thread = procfs_find_live_thread(member->process->outer_pid);

	if (thread)
		member->resident = procfs_read_resident(member->reader = thread);
}

static bool is_fork(const struct member *member)
{
	return member->family != member->process->index;
}

/* Returns false if it has no memory any more. */
static bool read_member(struct memory_watch *watch, struct member *member)
{
	const struct image *image = member->image;
	bool is_first = !member->resident.bytes;

	read_resident(member);

	int64_t bytes = (int64_t)member->resident.bytes - booked_profiler_bytes(member) -
			member->unbooked_profiler_bytes;

	if (!member->resident.bytes || bytes <= 0)
		return false;
	if (is_first && is_fork(member))
		member->counted_bytes = member->shared_bytes = member->forked_bytes =
			(uint64_t)bytes;
	else if (is_first && watch->present->len)
		member->shared_bytes = member->resident.file_bytes;
	member->urge = peak_gauge_read(
		&member->gauge,
		(struct gauge_reading){
			.time_ns = watch->polled_ns,
			.resident_bytes = (uint64_t)bytes,
			.booked_bytes =
				image ? image->heap.height.bytes + image->mappings.height.bytes : 0,
			.live_bytes = image ? image->heap.height.bytes : 0,
			.wish = image ? image->scan_wish : SCAN_NOT_WISHED,
		});
	resident_note_present(member->process, (uint64_t)bytes);
	write_reading(watch, member->process->index, &member->written_bytes, (uint64_t)bytes);
	return true;
}

static gboolean remove_if_gone(G_GNUC_UNUSED void *process, void *member, void *data)
{
	struct memory_watch *watch = data;
	bool is_gone = ((struct member *)member)->poll != watch->poll;

	if (is_gone)
		remove_member(watch, member);
	return is_gone;
}

/* A fault that did not make the process larger may have copied a page that it shared. */
static uint64_t read_copies(struct memory_watch *watch, struct member *member)
{
	uint64_t bytes = member->gauge.latest.resident_bytes;

	if (member->kin_poll == watch->poll)
		return 0;

	uint64_t faults = procfs_read_faults(member->process->outer_pid);

	member->faults = MAX(member->faults, faults);
	if (!is_fork(member) && member->kin_poll + 1 != watch->poll) {
		member->counted_faults = member->faults;
		member->counted_bytes = bytes;
	}
	member->kin_poll = watch->poll;

	uint64_t faulted = (member->faults - member->counted_faults) * MACHINE_PAGE_SIZE;
	uint64_t grown = bytes - MIN(member->counted_bytes, bytes);

	return MIN(faulted - MIN(grown, faulted), is_fork(member) ? member->shared_bytes : bytes);
}

static uint64_t read_all_copies(struct memory_watch *watch)
{
	uint64_t bytes = 0;

	for (guint i = 0; watch->present->len > 1 && i < watch->present->len; i++) {
		struct member *member = watch->present->pdata[i];

		if (!is_fork(member) || member->shared_bytes < SCAN_MIN_BYTES)
			continue;

		struct member *founder = g_hash_table_lookup(
			watch->members, process_at(watch->processes, member->family));

		bytes += read_copies(watch, member) + (founder ? read_copies(watch, founder) : 0);
	}
	return bytes;
}

static bool is_above_scans(const struct memory_watch *watch, uint64_t bytes)
{
	return bytes > watch->gauge.scanned_bytes + watch->gauge.scanned_bytes / COPIED_SHARE;
}

static void follow_copies(struct memory_watch *watch)
{
	uint64_t copied = read_all_copies(watch), guess = watch->gauge.latest.resident_bytes;
	uint64_t most = copied > guess / COPIED_SHARE ? guess + copied : 0;

	if (most + most / COPIED_SHARE < watch->uncounted_bytes)
		watch->missed_bytes = MAX(watch->missed_bytes, watch->uncounted_bytes);
	watch->uncounted_bytes = is_above_scans(watch, most) ? most : 0;
	watch->is_copying = copied > watch->copied_bytes;
	watch->copied_bytes = copied;
}

/* Between two counts, the tree's size is a guess from those of its members. */
static void read_members(struct memory_watch *watch)
{
	struct gauge_reading tree = { .time_ns = watch->polled_ns };
	uint64_t largest_bytes = 0;

	watch->poll++;
	g_ptr_array_set_size(watch->present, 0);
	for (const GList *link = watch->processes->unsettled.head; link; link = link->next) {
		struct member *member = find_member(watch, link->data);

		if (!member || !read_member(watch, member))
			continue;

		struct gauge_reading own = member->gauge.latest;

		member->poll = watch->poll;
		g_ptr_array_add(watch->present, member);
		tree.resident_bytes +=
			own.resident_bytes - MIN(member->shared_bytes, own.resident_bytes);
		tree.booked_bytes += own.booked_bytes;
		tree.live_bytes += own.live_bytes;
		tree.wish = MAX(tree.wish, own.wish);
		largest_bytes = MAX(largest_bytes, own.resident_bytes);
	}
	g_hash_table_foreach_remove(watch->members, remove_if_gone, watch);
	tree.resident_bytes = MAX(tree.resident_bytes, largest_bytes);
	watch->urge = peak_gauge_read(&watch->gauge, tree);
	follow_copies(watch);
	/* The next count may be far off, and a large fall is certain without it. */
	if (watch->present->len == 1 ||
	    (watch->present->len && tree.resident_bytes < watch->written_bytes / 4 * 3))
		write_reading(watch, 0, &watch->written_bytes, tree.resident_bytes);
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
	bool matters = watch->present->len == 1 || member->urge == URGE_WAITING ||
		       (member->gauge.latest.resident_bytes >= SCAN_MIN_BYTES &&
			(member->urge == URGE_TURNING || watch->credit_ns > 0));

	return matters && can_afford(watch, member->urge) ? member->urge : URGE_NONE;
}

/* Only a count shows how large a tree of several is. */
static bool is_count_due(const struct memory_watch *watch)
{
	uint64_t guess = watch->gauge.latest.resident_bytes, known = watch->written_bytes;

	return watch->present->len > 1 && watch->credit_ns > 0 &&
	       (watch->has_changed_members ||
		MAX(guess, known) - MIN(guess, known) > known / (READING_SHARE / 4) ||
		(watch->has_juniors && watch->polled_ns > watch->counted_ns + RECOUNT_NS));
}

/* A count of copies may borrow once they have stopped, and more before a process ends. */
static bool are_copies_due(const struct memory_watch *watch)
{
	return watch->uncounted_bytes && (watch->gauge.latest.wish ||
					  (!watch->is_copying && can_afford(watch, URGE_TURNING)));
}

static void prepare_scan(struct memory_watch *watch, bool is_of_tree)
{
	g_autoptr(GHashTable) families = g_hash_table_new(NULL, NULL);
	struct page_scan *scan = &watch->scan;

	*scan = (struct page_scan){ watch->ledger, watch->drain, watch->processes->header,
				    .time_ns = watch->polled_ns };
	scan->first = scan->end = g_new(struct scanned_process, watch->present->len);
	g_ptr_array_set_size(watch->scanned, 0);
	for (guint i = 0; i < watch->present->len; i++) {
		struct member *member = watch->present->pdata[i];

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
	struct gauge_reading tree = watch->gauge.latest;
	guint count = watch->scanned->len;

	tree.resident_bytes = scan->sibling_bytes;
	watch->has_juniors = watch->has_changed_members = false;
	watch->counted_ns = watch->polled_ns;
	watch->copied_bytes = watch->uncounted_bytes = 0;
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
		watch->urge = peak_gauge_read(&watch->gauge, tree);
	scan->wants_split =
		watch->urge ||
		(count > 1 && (tree.resident_bytes > watch->gauge.scanned_bytes +
							     watch->gauge.scanned_bytes / 16 ||
			       count >= 2 * watch->split_count || 2 * count < watch->split_count));
	if (count > 1 && !scan->wants_split)
		write_reading(watch, 0, &watch->written_bytes, tree.resident_bytes);
}

static void note_split(struct memory_watch *watch)
{
	struct page_scan *scan = &watch->scan;
	uint64_t bytes = scan->bytes - MIN(scan->split.bytes, scan->bytes);

	for (guint i = 0; i < watch->scanned->len; i++)
		bytes -= MIN(scratch_bytes(watch->scanned->pdata[i]), bytes);
	watch->split_count = watch->scanned->len;
	watch->agent_bytes = bytes / MAX(watch->split_count, 1);
	watch->gauge.latest.resident_bytes = scan->split.bytes;
	write_reading(watch, 0, &watch->written_bytes, scan->split.bytes);
	peak_gauge_offer(&watch->gauge, &scan->split);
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
	for (guint i = 0; i < watch->present->len; i++) {
		const struct member *member = watch->present->pdata[i];

		if (member->gauge.latest.wish && is_fork(member))
			return true;
	}
	return false;
}

/* Returns the most pressing urge that it serves. */
static enum scan_urge begin_scan(struct memory_watch *watch)
{
	bool is_of_tree = can_afford(watch, watch->urge) || is_count_due(watch) ||
			  are_copies_due(watch) ||
			  (has_waiting_fork(watch) && can_afford(watch, URGE_TURNING));
	enum scan_urge urge = is_of_tree ? MAX(watch->urge, URGE_GROWING) : URGE_NONE;

	for (guint i = 0; i < watch->present->len; i++)
		urge = MAX(urge, own_urge(watch, watch->present->pdata[i]));
	if (!urge)
		return URGE_NONE;

	uint64_t cpu_before_ns = thread_cpu_ns();

	prepare_scan(watch, is_of_tree);
	page_scan_count(&watch->scan);
	if (watch->scanned->len == watch->present->len && !watch->scan.is_torn)
		note_count(watch);
	page_scan_find(&watch->scan);
	watch->last_cost_ns = 0;
	pay(watch, cpu_before_ns);
	return urge;
}

/* Pages that were found before much was given back do not go with the books of afterwards. */
static bool has_moved_on(const struct member *member)
{
	const struct image *image = member->image;
	struct gauge_reading before = member->gauge.latest;

	return image_of(member->process) != image ||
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
			if (process->runs)
				member->unbooked_profiler_bytes = (int64_t)process->profiler_bytes -
								  booked_profiler_bytes(member);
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
	bool is_tree_higher = watch->present->len > 1 &&
			      watch->gauge.latest.resident_bytes + watch->copied_bytes >
				      watch->gauge.scanned_bytes;

	if (watch->credit_ns + 4 * (DEBT_NS + watch->last_cost_ns) <= 0)
		return largest_bytes + largest_bytes / 16;
	if (watch->credit_ns + DEBT_NS <= 0 && !is_tree_higher)
		return largest_bytes - largest_bytes / 16;
	return 0;
}

static void let_go(struct memory_watch *watch)
{
	uint64_t least_bytes = least_waiting_bytes(watch);

	atomic_store(&watch->processes->header->scan_min_bytes, MAX(least_bytes, SCAN_MIN_BYTES));
	drain_grant_wishes(watch->drain);
}

bool memory_watch_poll(struct memory_watch *watch)
{
	uint64_t now_ns = monotonic_ns() - watch->ledger->clock.start_ns;

	if (!drain_take_wishes(watch->drain) && now_ns < watch->next_poll_ns)
		return false;
	watch->credit_ns = MIN(watch->credit_ns + (int64_t)(now_ns - watch->polled_ns) / COST_SHARE,
			       CREDIT_MAX_NS);
	watch->polled_ns = now_ns;
	read_members(watch);
	watch->next_poll_ns = now_ns + MAX(CLAMP(now_ns / POLL_SHARE, POLL_MIN_NS, POLL_MAX_NS),
					   watch->present->len * POLL_NS_PER_PROCESS);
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
	drain_grant_wishes(watch->drain);
	finish_scan(watch);
	let_go(watch);
}

void memory_watch_save(struct memory_watch *watch)
{
	for (guint i = 0; i < watch->present->len; i++) {
		struct member *member = watch->present->pdata[i];

		peak_gauge_save(&member->gauge, watch->ledger->writer, member->image_index);
		if (member->image)
			mappings_save(&member->image->mappings);
	}
	peak_gauge_doubt(&watch->gauge,
			 is_above_scans(watch, MAX(watch->missed_bytes, watch->uncounted_bytes)));
	peak_gauge_save(&watch->gauge, watch->ledger->writer, 0);
	tree_mappings_save(watch->ledger);
}

void memory_watch_restart(struct memory_watch *watch)
{
	for (guint i = 0; i < watch->present->len; i++)
		peak_gauge_restart(&((struct member *)watch->present->pdata[i])->gauge);
	peak_gauge_restart(&watch->gauge);
	watch->missed_bytes = watch->largest_scanned_bytes = 0;
}

void memory_watch_note_needs(const struct memory_watch *watch, struct needs *needs)
{
	for (guint i = 0; i < watch->present->len; i++) {
		const struct member *member = watch->present->pdata[i];

		indexes_add(needs->images, member->image_index);
		peak_gauge_note_needs(&member->gauge, needs);
	}
	peak_gauge_note_needs(&watch->gauge, needs);
}
