#include "collector/daemon/processes/processes.h"

#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/daemon/history/needs.h"
#include "collector/daemon/memory/resident.h"
#include "collector/daemon/processes/process_books.h"
#include "collector/daemon/processes/procfs.h"
#include "collector/daemon/processes/programs.h"

/* One process's status takes about 20 us to read, so a large tree is read less often. */
#define POLL_INTERVAL_NS 50000000u
#define POLL_NS_PER_PROCESS 2000000u
/* How long after its end a process's parent may tell its CPU time. */
#define REAPING_GRACE_NS 500000000u

static void process_free(void *data)
{
	struct process *process = data;

	g_clear_pointer(&process->awaited_command, g_bytes_unref);
	g_bytes_unref(process->command);
	g_queue_clear(&process->ended_threads);
	g_slist_free_full(process->rosters, (GDestroyNotify)roster_free);
	g_free((char *)process->entry.label);
	g_free(process);
}

struct processes *processes_new(struct ledger *ledger, struct tree_header *header,
				bool measures_heap, struct waits *waits)
{
	struct processes *processes = g_new(struct processes, 1);

	*processes = (struct processes){
		.ledger = ledger,
		.header = header,
		.measures_heap = measures_heap,
		.waits = waits,
		.all = g_ptr_array_new_with_free_func(process_free),
		.by_name = g_hash_table_new(NULL, NULL),
		.images = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)image_free),
		.epoll = epoll_create1(EPOLL_CLOEXEC),
		.dead = g_ptr_array_new(),
		.replaced = g_ptr_array_new(),
	};
	return processes;
}

void processes_free(struct processes *processes)
{
	processes_finish(processes, OBSTACLE_NONE, 0);
	close(processes->epoll);
	g_ptr_array_unref(processes->dead);
	g_ptr_array_unref(processes->replaced);
	g_hash_table_unref(processes->images);
	g_hash_table_unref(processes->by_name);
	g_ptr_array_unref(processes->all);
	g_free(processes->outer_label);
	g_free(processes);
}

struct process *processes_add_command(struct processes *processes, uint32_t outer_pid,
				      uint32_t outer_ppid, struct capture_command command,
				      uint32_t obstacle)
{
	struct process *process =
		process_add(processes, NULL, (struct pid_name){ 0, outer_pid }, 0, 0);

	process->entry.ppid = outer_ppid;
	process->is_followed = true;
	process->cpu.baseline = procfs_read_cpu_time(outer_pid, process->pidfd);
	programs_await(process, command, obstacle, 0);
	process_save(processes, process);
	return process;
}

struct image *processes_image(struct processes *processes, uint32_t id)
{
	struct image *image = g_hash_table_lookup(processes->images, GUINT_TO_POINTER(id));

	if (!image)
		g_hash_table_insert(processes->images, GUINT_TO_POINTER(id), image = image_new());
	return image;
}

static void set_ended(struct processes *processes, struct process *process, uint64_t ticks)
{
	if (!process->entry.ended)
		process->entry.end_ns =
			MAX(process_table_ns(processes, ticks), process->entry.start_ns);
	process->entry.ended = true;
	process_leave_heap(processes, process);
}

void processes_set_ending(struct processes *processes, struct process *process, int wait_status,
			  uint64_t ticks)
{
	bool was_killed = WIFSIGNALED(wait_status);

	process->entry.ending = was_killed ? CAPTURE_ENDING_SIGNAL : CAPTURE_ENDING_EXIT;
	process->entry.ending_code =
		(uint32_t)(was_killed ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status));
	set_ended(processes, process, ticks);
	if (process->is_settled)
		process_save(processes, process);
}

void processes_on_exit(struct processes *processes, struct image *image,
		       const struct thread *thread, const struct wire_exit *wire, uint64_t ticks)
{
	struct process *process = process_of_sender(processes, image, wire->pid, ticks);

	process->is_unclaimed = false;
	if (thread && process == image->process)
		process->exiting_thread = thread->heap.index;
	cpu_books_note(&process->cpu, wire->own, process_table_ns(processes, ticks));
	resident_note(process, wire->peak_rss_bytes);
	if (wire->peak_rss_bytes && process->entry.rss && !process->has_unread_rss)
		process->entry.rss = CAPTURE_RSS_FINAL;
	processes_set_ending(processes, process, W_EXITCODE(wire->code & 0xff, 0), ticks);
}

/* A debugger waits for threads too. */
static bool is_thread(const struct processes *processes, uint32_t id)
{
	for (const GList *link = processes->unsettled.head; link; link = link->next) {
		const struct roster *roster = ((const struct process *)link->data)->roster;

		if (roster && g_hash_table_contains(roster->by_tid, GUINT_TO_POINTER(id)))
			return true;
	}
	return false;
}

void processes_on_reaped(struct processes *processes, struct image *image,
			 const struct wire_reaped *wire, uint64_t ticks)
{
	struct process *process = process_find(processes, image->process->name.space, wire->pid);

	if (!process && !image->process->child_space && !is_thread(processes, wire->pid)) {
		struct tree_header *header = processes->header;

		process = process_add_child(processes, image->process, wire->pid, ticks);
		/* A child of fork() may be killed before it has run at all. */
		if (atomic_load(&header->forks_begun) > atomic_load(&header->forks_reported))
			atomic_fetch_add(&header->forks_reported, 1);
		else if (!wire->is_twin)
			programs_await(process, (struct capture_command){ 0 }, OBSTACLE_UNANNOUNCED,
				       ticks);
	}
	if (process && process != image->process) {
		processes_set_ending(processes, process, (int)wire->status, ticks);
		cpu_books_reaped(&process->cpu, &image->process->cpu, wire->total);
		process_mark_dead(processes, process);
	}
}

static void poll_statuses(struct processes *processes, uint64_t now_ns)
{
	uint64_t run_ns = now_ns - processes->ledger->clock.start_ns;

	for (const GList *link = processes->unsettled.head; link; link = link->next) {
		struct process *process = link->data;

		/* One that is about to call exec may still have its parent's memory. */
		if (!process->outer_pid || process->is_dead ||
		    process_table_ns(processes, process->program_ticks) + POLL_INTERVAL_NS / 2 >
			    run_ns)
			continue;

		struct procfs_status status = procfs_read_status(process->outer_pid);

		if (status.has_ended)
			process_mark_dead(processes, process);
		process_books_read_cpu(processes, process);
		if (!process->entry.ended && (process->image || process->awaited_command))
			process->polled_rss_bytes = status.peak_rss_bytes;
	}
	processes->next_poll_ns =
		now_ns +
		MAX(POLL_INTERVAL_NS, (uint64_t)processes->unsettled.length * POLL_NS_PER_PROCESS);
}

void processes_watch(struct processes *processes)
{
	struct epoll_event events[64];
	uint64_t now_ns = monotonic_ns();
	int count;

	do {
		count = epoll_wait(processes->epoll, events, LENGTH(events), 0);
		for (int i = 0; i < count; i++)
			process_mark_dead(processes, events[i].data.ptr);
	} while (count == LENGTH(events));
	processes->has_polled = now_ns >= processes->next_poll_ns;
	if (processes->has_polled)
		poll_statuses(processes, now_ns);
	processes->dead_before = processes->dead->len;
	processes->replaced_before = processes->replaced->len;
}

/* After a poll and the drain that follows it, the samples and the rings are known as of its
 * readings. */
static void follow_up_poll(struct processes *processes)
{
	for (const GList *link = processes->unsettled.head; link; link = link->next) {
		struct process *process = link->data;
		uint64_t known_bytes = process->entry.peak_rss_bytes;

		if (!process->is_dead)
			programs_read_arguments(process);
		resident_note(process, process->polled_rss_bytes);
		process->polled_rss_bytes = 0;
		if (process->entry.peak_rss_bytes != known_bytes)
			process_save(processes, process);
		if (process->cpu.charged_at_ns && process_books_have_cpu(processes))
			cpu_books_write(&process->cpu, processes->ledger,
					programs_roster(processes, process), process->name.pid);
		if (process->roster)
			generated_update(process->roster->generated, false);
	}
}

void processes_settle(struct processes *processes, uint64_t ticks)
{
	process_books_end_replaced(processes, processes->replaced_before);
	for (guint i = 0; i < processes->dead_before; i++) {
		struct process *process = processes->dead->pdata[i];
		int wait_status;

		if (!process->entry.ending &&
		    procfs_read_wait_status(process->outer_pid, process->pidfd, &wait_status))
			processes_set_ending(processes, process, wait_status, ticks);
		set_ended(processes, process, ticks);
		process_books_settle(processes, process, ticks);
	}
	g_ptr_array_remove_range(processes->dead, 0, processes->dead_before);
	if (processes->has_polled)
		follow_up_poll(processes);
	process_books_close_cpu(processes,
				MAX(process_table_ns(processes, ticks), REAPING_GRACE_NS) -
					REAPING_GRACE_NS);
}

bool processes_have_heap(const struct processes *processes)
{
	for (const GList *link = processes->unsettled.head; link; link = link->next) {
		const struct image *image = ((const struct process *)link->data)->image;

		if (image && !image->obstacle)
			return processes->measures_heap;
	}
	return false;
}

bool processes_all_settled(const struct processes *processes)
{
	for (const GList *link = processes->unsettled.head; link; link = link->next) {
		const struct process *process = link->data;

		/* The death of one without a known id would never be noticed. */
		if (process->outer_pid || !process->entry.ended)
			return false;
	}
	return true;
}

void processes_finish(struct processes *processes, uint32_t obstacle, uint64_t ticks)
{
	process_books_end_replaced(processes, processes->replaced->len);
	while (processes->unsettled.head) {
		struct process *process = processes->unsettled.head->data;

		if (obstacle && !process->entry.ended && !process->is_dead)
			process_add_gap(processes, process, obstacle);
		process_books_settle(processes, process, ticks);
	}
	process_books_close_cpu(processes, UINT64_MAX);
}

static gboolean is_among(G_GNUC_UNUSED void *name, void *process, void *indexes)
{
	return indexes_have(indexes, ((struct process *)process)->index);
}

void processes_forget(struct processes *processes, GHashTable *indexes)
{
	size_t count;
	g_autofree void **all = g_ptr_array_steal(processes->all, &count);

	g_hash_table_foreach_remove(processes->by_name, is_among, indexes);
	for (size_t i = 0; i < count; i++) {
		if (is_among(NULL, all[i], indexes))
			process_free(all[i]);
		else
			g_ptr_array_add(processes->all, all[i]);
	}
}
