#include "collector/daemon/memory/census.h"

#include <linux/kcmp.h>

#include "collector/daemon/memory/resident.h"
#include "collector/daemon/processes/programs.h"

/* A younger program is not worth a look, unless it asks for one. */
#define AGE_MIN_NS 10000000
/* Copies matter if they may have taken the tree above its highest scan by this share. */
#define COPIED_SHARE 32
/* The agent's memory counts as steady if it grows by less, and gets so many chances to be. */
#define STEADY_BYTES (256 << 10)
#define READ_ATTEMPTS 3

static void member_free(void *data)
{
	struct member *member = data;

	page_split_clear(&member->gauge.best);
	g_free(member);
}

void census_init(struct census *census, struct processes *processes, struct drain *drain)
{
	*census = (struct census){
		.drain = drain,
		.processes = processes,
		.ledger = processes->ledger,
		.members = g_hash_table_new_full(NULL, NULL, NULL, member_free),
		.present = g_ptr_array_new(),
	};
}

void census_deinit(struct census *census)
{
	g_hash_table_unref(census->members);
	g_ptr_array_unref(census->present);
	page_split_clear(&census->gauge.best);
}

static struct process *parent_of(const struct census *census, const struct process *process)
{
	return process_at(census->processes, process->entry.parent);
}

struct image *census_image_of(const struct process *process)
{
	return process->awaited_command ? NULL : process->image;
}

/* A vfork child has its parent's very memory, and a program on its way in has little. */
static bool has_own_memory(const struct census *census, const struct process *process)
{
	const struct process *parent = parent_of(census, process);

	if (census_image_of(process))
		return true;
	if (process->is_followed && !process->is_guessed && !process->awaited_obstacle)
		return false;
	if (!procfs_is_fork(process->outer_pid))
		return true;
	return !process->is_followed && parent &&
	       sys(kcmp, process->outer_pid, parent->outer_pid, KCMP_VM) != 0;
}

static uint32_t family_of(const struct census *census, const struct process *process)
{
	for (const struct process *parent; (parent = parent_of(census, process)); process = parent)
		if (!(census_image_of(process) ?
			      census_image_of(process)->is_fork :
			      !process->is_settled && procfs_is_fork(process->outer_pid)))
			break;
	return process->index;
}

static void remove_member(struct census *census, struct member *member)
{
	peak_gauge_save(&member->gauge, census->ledger->writer, member->image_index);
	census->has_changed_members = true;
}

/* NULL if the process is not to be looked at now. */
static struct member *find_member(struct census *census, struct process *process)
{
	struct member *member = g_hash_table_lookup(census->members, process);
	struct image *image = census_image_of(process);
	uint64_t start_ns = process_table_ns(census->processes, process->program_ticks);

	if (!process->outer_pid || process->is_dead || process->entry.ended)
		return NULL;
	if (member && member->program_ticks == process->program_ticks && member->image == image)
		return member;
	if ((start_ns + AGE_MIN_NS > census->polled_ns && !(image && image->scan_wish)) ||
	    !has_own_memory(census, process))
		return NULL;
	if (member)
		remove_member(census, member);
	member = g_new(struct member, 1);
	*member = (struct member){
		.process = process,
		.program_ticks = process->program_ticks,
		.image_index = programs_roster(census->processes, process)->index,
		.image = image,
		.family = family_of(census, process),
		.reader = process->outer_pid,
	};
	g_hash_table_insert(census->members, process, member);
	census->has_changed_members = true;
	return member;
}

static int64_t booked_profiler_bytes(const struct member *member)
{
	return member->image ? (int64_t)(member->image->ring_bytes + member->image->scratch_bytes) :
			       0;
}

bool member_has_steady_agent(const struct member *member)
{
	return booked_profiler_bytes(member) < member->booked_profiler_bytes + STEADY_BYTES;
}

static void write_reading(struct census *census, uint32_t process, uint64_t *written_bytes,
			  uint64_t bytes)
{
	if (MAX(bytes, *written_bytes) - MIN(bytes, *written_bytes) <= bytes / CENSUS_READING_SHARE)
		return;
	*written_bytes = bytes;
	capture_add_reading(census->ledger->writer,
			    &(struct capture_reading){ process, census->polled_ns, bytes });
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

/* Rings may have filled since the drain, by many megabytes if the collector was kept waiting. */
static void read_with_agent(struct census *census, struct member *member)
{
	uint64_t steady_bytes = member->resident.bytes + STEADY_BYTES;

	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		member->booked_profiler_bytes = booked_profiler_bytes(member);
		read_resident(member);
		if (member->resident.bytes < steady_bytes || !drain_load_rings(census->drain) ||
		    member_has_steady_agent(member))
			break;
	}
	member->booked_profiler_bytes = booked_profiler_bytes(member);
}

bool member_is_fork(const struct member *member)
{
	return member->family != member->process->index;
}

/* Returns false if it has no memory any more. */
static bool read_member(struct census *census, struct member *member)
{
	const struct image *image = member->image;
	bool is_first = !member->resident.bytes;

	read_with_agent(census, member);

	int64_t bytes = (int64_t)member->resident.bytes - member->booked_profiler_bytes -
			member->unbooked_profiler_bytes;

	if (!member->resident.bytes || bytes <= 0)
		return false;
	if (is_first && member_is_fork(member))
		member->counted_bytes = member->shared_bytes = member->forked_bytes =
			(uint64_t)bytes;
	else if (is_first && census->present->len)
		member->shared_bytes = member->resident.file_bytes;
	member->urge = peak_gauge_read(
		&member->gauge,
		(struct gauge_reading){
			.time_ns = census->polled_ns,
			.resident_bytes = (uint64_t)bytes,
			.booked_bytes =
				image ? image->heap.height.bytes + image->mappings.height.bytes : 0,
			.live_bytes = image ? image->heap.height.bytes : 0,
			.wish = image ? image->scan_wish : SCAN_NOT_WISHED,
		});
	resident_note_present(member->process, (uint64_t)bytes);
	write_reading(census, member->process->index, &member->written_bytes, (uint64_t)bytes);
	return true;
}

static gboolean remove_if_gone(G_GNUC_UNUSED void *process, void *member, void *data)
{
	struct census *census = data;
	bool is_gone = ((struct member *)member)->poll != census->poll;

	if (is_gone)
		remove_member(census, member);
	return is_gone;
}

/* A fault that did not make the process larger may have copied a page that it shared. */
static uint64_t read_copies(struct census *census, struct member *member)
{
	uint64_t bytes = member->gauge.latest.resident_bytes;

	if (member->kin_poll == census->poll)
		return 0;

	uint64_t faults = procfs_read_faults(member->process->outer_pid);

	member->faults = MAX(member->faults, faults);
	if (!member_is_fork(member) && member->kin_poll + 1 != census->poll) {
		member->counted_faults = member->faults;
		member->counted_bytes = bytes;
	}
	member->kin_poll = census->poll;

	uint64_t faulted = (member->faults - member->counted_faults) * MACHINE_PAGE_SIZE;
	uint64_t grown = bytes - MIN(member->counted_bytes, bytes);

	return MIN(faulted - MIN(grown, faulted),
		   member_is_fork(member) ? member->shared_bytes : bytes);
}

static uint64_t read_all_copies(struct census *census)
{
	uint64_t bytes = 0;

	for (guint i = 0; census->present->len > 1 && i < census->present->len; i++) {
		struct member *member = census->present->pdata[i];

		if (!member_is_fork(member) || member->shared_bytes < SCAN_MIN_BYTES)
			continue;

		struct member *founder = g_hash_table_lookup(
			census->members, process_at(census->processes, member->family));

		bytes += read_copies(census, member) + (founder ? read_copies(census, founder) : 0);
	}
	return bytes;
}

static bool is_above_scans(const struct census *census, uint64_t bytes)
{
	return bytes > census->gauge.scanned_bytes + census->gauge.scanned_bytes / COPIED_SHARE;
}

static void follow_copies(struct census *census)
{
	uint64_t copied = read_all_copies(census), guess = census->gauge.latest.resident_bytes;
	uint64_t most = copied > guess / COPIED_SHARE ? guess + copied : 0;

	if (most + most / COPIED_SHARE < census->uncounted_bytes)
		census->missed_bytes = MAX(census->missed_bytes, census->uncounted_bytes);
	census->uncounted_bytes = is_above_scans(census, most) ? most : 0;
	census->is_copying = copied > census->copied_bytes;
	census->copied_bytes = copied;
}

void census_write_tree(struct census *census, uint64_t bytes)
{
	write_reading(census, 0, &census->written_bytes, bytes);
}

void census_read(struct census *census, uint64_t time_ns)
{
	struct gauge_reading tree = { .time_ns = time_ns };
	uint64_t largest_bytes = 0;

	census->polled_ns = time_ns;
	census->poll++;
	g_ptr_array_set_size(census->present, 0);
	for (const GList *link = census->processes->unsettled.head; link; link = link->next) {
		struct member *member = find_member(census, link->data);

		if (!member || !read_member(census, member))
			continue;

		struct gauge_reading own = member->gauge.latest;

		member->poll = census->poll;
		g_ptr_array_add(census->present, member);
		tree.resident_bytes +=
			own.resident_bytes - MIN(member->shared_bytes, own.resident_bytes);
		tree.booked_bytes += own.booked_bytes;
		tree.live_bytes += own.live_bytes;
		tree.wish = MAX(tree.wish, own.wish);
		largest_bytes = MAX(largest_bytes, own.resident_bytes);
	}
	g_hash_table_foreach_remove(census->members, remove_if_gone, census);
	tree.resident_bytes = MAX(tree.resident_bytes, largest_bytes);
	census->urge = peak_gauge_read(&census->gauge, tree);
	follow_copies(census);
	/* The next count may be far off, and a large fall is certain without it. */
	if (census->present->len == 1 ||
	    (census->present->len && tree.resident_bytes < census->written_bytes / 4 * 3))
		census_write_tree(census, tree.resident_bytes);
}

void census_save(struct census *census)
{
	for (guint i = 0; i < census->present->len; i++) {
		struct member *member = census->present->pdata[i];

		peak_gauge_save(&member->gauge, census->ledger->writer, member->image_index);
		if (member->image)
			mappings_save(&member->image->mappings);
	}
	peak_gauge_doubt(&census->gauge, is_above_scans(census, MAX(census->missed_bytes,
								    census->uncounted_bytes)));
	peak_gauge_save(&census->gauge, census->ledger->writer, 0);
	tree_mappings_save(census->ledger);
}

void census_restart(struct census *census)
{
	for (guint i = 0; i < census->present->len; i++)
		peak_gauge_restart(&((struct member *)census->present->pdata[i])->gauge);
	peak_gauge_restart(&census->gauge);
	census->missed_bytes = 0;
}

void census_note_needs(const struct census *census, struct needs *needs)
{
	for (guint i = 0; i < census->present->len; i++) {
		const struct member *member = census->present->pdata[i];

		indexes_add(needs->images, member->image_index);
		peak_gauge_note_needs(&member->gauge, needs);
	}
	peak_gauge_note_needs(&census->gauge, needs);
}
