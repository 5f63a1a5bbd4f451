#include "collector/daemon/processes.h"

#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/daemon/gaps.h"
#include "collector/daemon/procfs.h"

/* One process's status takes about 20 us to read, so a large tree is read less often. */
#define POLL_INTERVAL_NS 50000000u
#define POLL_NS_PER_PROCESS 2000000u
/* How long after its end a process's parent may tell its CPU time. */
#define REAPING_GRACE_NS 500000000u
/* A child that nobody follows is listed as running its parent's program only if it does this long.
 */
#define FORK_BLINK_NS 50000000u
/* Less than it takes the kernel to use a process id again. */
#define SAME_FORK_NS 1000000u

struct processes {
	struct ledger *ledger;
	struct tree_header *header;
	bool measures_heap;
	GPtrArray *all;
	GHashTable *by_name, *images;
	GQueue unsettled, unclosed;
	uint32_t last_space;
	int epoll;
	uint64_t next_poll_ns;
	bool has_polled; /* before this drain */
	/* Processes that have died, images that were replaced, and how many before this drain. */
	GPtrArray *dead, *replaced;
	guint dead_before, replaced_before;
};

static void process_free(void *data)
{
	struct process *process = data;

	g_clear_pointer(&process->awaited_command, g_bytes_unref);
	g_bytes_unref(process->command);
	g_slist_free_full(process->rosters, (GDestroyNotify)roster_free);
	g_free(process);
}

struct processes *processes_new(struct ledger *ledger, struct tree_header *header,
				bool measures_heap)
{
	struct processes *processes = g_new(struct processes, 1);

	*processes = (struct processes){
		.ledger = ledger,
		.header = header,
		.measures_heap = measures_heap,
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
	g_free(processes);
}

static uint64_t to_ns(const struct processes *processes, uint64_t ticks)
{
	return clock_to_ns(&processes->ledger->clock, ticks);
}

static void save(const struct processes *processes, const struct process *process)
{
	capture_update_process(processes->ledger->writer, process->index, &process->entry);
}

void processes_add_gap(struct processes *processes, struct process *process, uint32_t obstacle)
{
	uint64_t bit = (uint64_t)1 << MIN(obstacle, OBSTACLE_COUNT);

	if (!(process->gaps & bit))
		gap_add(processes->ledger->writer, process->index, obstacle);
	process->gaps |= bit;
}

static void *key_of(struct pid_name name)
{
	return GSIZE_TO_POINTER((uint64_t)name.space << 32 | name.pid);
}

static struct process *find(const struct processes *processes, uint32_t space, uint32_t pid)
{
	return g_hash_table_lookup(processes->by_name, key_of((struct pid_name){ space, pid }));
}

/* The process that `viewer` means by `pid`; or its child that calls itself so. */
static struct process *find_from(const struct processes *processes, const struct process *viewer,
				 uint32_t pid)
{
	return find(processes, viewer->name.space, pid) ?:
		       (viewer->child_space ? find(processes, viewer->child_space, pid) : NULL);
}

static void set_name(struct processes *processes, struct process *process, struct pid_name name)
{
	process->name = name;
	g_hash_table_insert(processes->by_name, key_of(name), process);
}

static void mark_dead(struct processes *processes, struct process *process)
{
	if (!process->is_dead && !process->is_settled)
		g_ptr_array_add(processes->dead, process);
	process->is_dead = true;
}

static void set_outer_pid(struct processes *processes, struct process *process, uint32_t pid)
{
	if (process->outer_pid || !pid)
		return;
	process->entry.pid = process->outer_pid = pid;
	g_hash_table_insert(processes->by_name, key_of((struct pid_name){ 0, pid }), process);
	process->pidfd = (int)sys(pidfd_open, pid, 0);
	if (process->pidfd == -ESRCH)
		mark_dead(processes, process);
	else if (process->pidfd >= 0)
		epoll_ctl(processes->epoll, EPOLL_CTL_ADD, process->pidfd,
			  &(struct epoll_event){ EPOLLIN | EPOLLONESHOT, { .ptr = process } });
}

static bool has_ended(const struct process *process)
{
	return process->is_settled || process->entry.ended;
}

/* One that perf has seen start. If /proc no longer tells which it is, the first of its siblings. */
static struct process *find_unclaimed(const struct processes *processes,
				      const struct process *parent, uint32_t outer_pid)
{
	struct process *process = find(processes, 0, outer_pid);

	if (outer_pid || !parent)
		return process && process->is_unclaimed && !has_ended(process) ? process : NULL;
	for (const GList *link = processes->unsettled.head; link; link = link->next) {
		process = link->data;
		if (process->is_unclaimed && process->entry.parent == parent->index)
			return process;
	}
	return NULL;
}

/* `parent` may be NULL, and `outer_pid` 0. */
static struct process *add_process(struct processes *processes, const struct process *parent,
				   struct pid_name name, uint32_t outer_pid, uint64_t ticks)
{
	if (!outer_pid)
		outer_pid = !name.space ? name.pid :
			    parent	? procfs_find_child(parent->outer_pid, name.pid) :
					  0;

	struct process *process = find_unclaimed(processes, parent, outer_pid);

	if (process) {
		set_name(processes, process, name);
		return process;
	}
	process = g_new(struct process, 1);
	*process = (struct process){
		.entry = { .pid = name.pid,
			   .ppid = parent ? parent->entry.pid : 0,
			   .parent = parent ? parent->index : 0,
			   .start_ns = to_ns(processes, ticks) },
		.pidfd = -1,
		.program_ticks = ticks,
		.command = parent ? g_bytes_ref(parent->awaited_command ?: parent->command) :
				    g_bytes_new(NULL, 0),
		.forked_from = parent ? parent->roster : NULL,
		.is_followed = parent && parent->image && !parent->has_started_awaited,
		.link.data = process,
	};
	g_ptr_array_add(processes->all, process);
	g_queue_push_tail_link(&processes->unsettled, &process->link);
	set_name(processes, process, name);
	set_outer_pid(processes, process, outer_pid);
	process->index = capture_add_process(processes->ledger->writer, &process->entry);
	return process;
}

static struct process *add_child(struct processes *processes, const struct process *parent,
				 uint32_t pid, uint64_t ticks)
{
	return add_process(processes, parent, (struct pid_name){ parent->name.space, pid }, 0,
			   ticks);
}

static void stop_awaiting(struct process *process)
{
	g_clear_pointer(&process->awaited_command, g_bytes_unref);
	process->has_started_awaited = process->is_guessed = false;
}

static void await_program(struct process *process, struct capture_command command,
			  uint32_t obstacle, uint64_t ticks)
{
	/* posix_spawn() is announced afterwards, when perf may have seen the program start. */
	bool has_started = process->is_unclaimed && process->has_started_awaited;

	stop_awaiting(process);
	process->awaited_command = g_bytes_new(command.bytes, command.size);
	process->awaited_obstacle = obstacle;
	process->has_started_awaited = has_started;
	process->is_unclaimed = false;
	process->program_ticks = ticks;
}

/* Takes over `command`. */
static void guess_program(struct process *process, GBytes *command, uint64_t ticks)
{
	stop_awaiting(process);
	process->awaited_command = command;
	process->awaited_obstacle = OBSTACLE_NONE;
	process->has_started_awaited = process->is_guessed = true;
	process->program_ticks = ticks;
}

static bool measures_cpu(const struct processes *processes)
{
	return processes->ledger->samples.events[EVENT_CPU].index;
}

static void read_cpu_time(const struct processes *processes, struct process *process)
{
	uint64_t time_ns = monotonic_ns() - processes->ledger->clock.start_ns;

	if (measures_cpu(processes) && process->outer_pid && process->pidfd != -ESRCH)
		cpu_books_note(&process->cpu,
			       procfs_read_cpu_time(process->outer_pid, process->pidfd), time_ns);
}

struct process *processes_add_command(struct processes *processes, uint32_t outer_pid,
				      uint32_t outer_ppid, struct capture_command command,
				      uint32_t obstacle)
{
	struct process *process =
		add_process(processes, NULL, (struct pid_name){ 0, outer_pid }, 0, 0);

	process->entry.ppid = outer_ppid;
	process->is_followed = true;
	process->cpu.baseline = procfs_read_cpu_time(outer_pid, process->pidfd);
	await_program(process, command, obstacle, 0);
	save(processes, process);
	return process;
}

struct image *processes_image(struct processes *processes, uint32_t id)
{
	struct image *image = g_hash_table_lookup(processes->images, GUINT_TO_POINTER(id));

	if (!image)
		g_hash_table_insert(processes->images, GUINT_TO_POINTER(id), image = image_new());
	return image;
}

/* The program that it ran is gone, so whatever comes next belongs to another. */
static void leave_roster(struct process *process)
{
	if (process->roster)
		generated_update(process->roster->generated, true);
	process->roster = process->forked_from = NULL;
}

/* Gives the process's program an image in the capture, or corrects the provisional one. */
static struct roster *list_program(const struct processes *processes, struct process *process,
				   GBytes *command, bool is_measured)
{
	if (!process->roster || !process->roster->is_provisional) {
		struct roster *parent =
			process->rosters || process->awaited_command ? NULL : process->forked_from;

		if (process->roster)
			leave_roster(process);
		process->roster = roster_new(generated_new(processes->ledger, process->outer_pid,
							   parent ? parent->generated : NULL),
					     to_ns(processes, process->program_ticks));
		process->rosters = g_slist_prepend(process->rosters, process->roster);
	}

	struct roster *roster = process->roster;

	g_bytes_ref(command);
	g_bytes_unref(process->command);
	process->command = command;
	roster->is_provisional = false;
	roster->heap_measured = is_measured;
	roster->index = capture_put(processes->ledger->writer, CAPTURE_IMAGE, roster->index,
				    &(struct capture_image){
					    .process = process->index,
					    .command = { g_bytes_get_data(command, NULL),
							 (uint32_t)g_bytes_get_size(command) },
					    .start_ns = roster->start_ns,
					    .heap_measured = is_measured,
				    });
	return roster;
}

struct roster *processes_roster(struct processes *processes, struct process *process)
{
	if (!process->roster)
		list_program(processes, process, process->awaited_command ?: process->command,
			     false)
			->is_provisional = true;
	return process->roster;
}

/* Until it calls exec, a fork child is as large as its parent, which says nothing about it. */
static void forget_fork_rss(struct process *process)
{
	if (process->image && process->image->is_fork) {
		process->entry.peak_rss_bytes = 0;
		process->entry.rss = CAPTURE_RSS_UNKNOWN;
		process->has_unread_rss = false;
	}
}

static void note_rss(struct process *process, uint64_t bytes)
{
	uint64_t ours =
		process->image && !process->awaited_command ? process->image->profiler_bytes : 0;

	if (bytes <= ours)
		return;
	process->entry.peak_rss_bytes = MAX(process->entry.peak_rss_bytes, bytes - ours);
	process->entry.rss = MAX(process->entry.rss, CAPTURE_RSS_AT_LEAST);
}

/* The awaited program ran, but did not report. */
static void give_up_awaiting(struct processes *processes, struct process *process, bool has_ended)
{
	uint32_t cause = process->awaited_obstacle;

	/* What an unfollowed program starts is part of that one's gap. */
	if (!cause && has_ended && (process->is_followed || !process->is_guessed))
		cause = process->is_guessed ? OBSTACLE_UNANNOUNCED : OBSTACLE_SILENT;
	list_program(processes, process, process->awaited_command, false);
	stop_awaiting(process);
	process->is_followed = false;
	process->has_unread_rss = true;
	if (processes->measures_heap && cause)
		processes_add_gap(processes, process, cause);
}

static void leave_heap(struct processes *processes, const struct process *process)
{
	if (process->image && process->image->phase == IMAGE_RUNNING)
		heap_image_set_counted(&processes->ledger->heap, &process->image->heap, false);
}

static struct pid_name name_of_newcomer(struct processes *processes, struct process *origin,
					const struct wire_image *wire)
{
	if (wire->outer_pid == wire->pid)
		return (struct pid_name){ 0, wire->pid };
	/* Only a parent outside the process's own namespace has no id. */
	if (origin && wire->ppid && (origin->name.space || !wire->outer_pid))
		return (struct pid_name){ origin->name.space, wire->pid };
	if (!origin)
		return (struct pid_name){ ++processes->last_space, wire->pid };
	if (!origin->child_space)
		origin->child_space = ++processes->last_space;
	return (struct pid_name){ origin->child_space, wire->pid };
}

static struct process *process_of_image(struct processes *processes, struct process *origin,
					const struct wire_image *wire, uint64_t ticks)
{
	struct process *process = wire->forked ? NULL : find(processes, 0, wire->outer_pid);

	/* In another namespace, it may so far be known only by its own id. */
	if ((!process || has_ended(process)) && !wire->forked && origin &&
	    (process = find_from(processes, origin, wire->pid)) && process->outer_pid &&
	    process->outer_pid != wire->outer_pid)
		process = NULL;
	if (!process || has_ended(process))
		return add_process(processes, origin, name_of_newcomer(processes, origin, wire),
				   wire->outer_pid, ticks);
	set_outer_pid(processes, process, wire->outer_pid);
	if (process->name.pid != wire->pid)
		set_name(processes, process, name_of_newcomer(processes, origin, wire));
	return process;
}

void processes_on_image(struct processes *processes, struct image *image,
			const struct wire_image *wire, struct capture_command command,
			uint64_t ticks)
{
	const struct image *origin =
		g_hash_table_lookup(processes->images, GUINT_TO_POINTER(wire->origin));
	struct process *process =
		process_of_image(processes, origin ? origin->process : NULL, wire, ticks);
	bool inherits = wire->forked && origin && origin->command;

	/* A program that could not be entered has passed the profiler on to this one. */
	if (process->awaited_command && process->awaited_obstacle && !wire->obstacle)
		give_up_awaiting(processes, process, false);
	stop_awaiting(process);
	process->is_unclaimed = false;
	process->is_followed = true;
	if (!wire->forked)
		process->forked_from = NULL;
	leave_heap(processes, process);
	forget_fork_rss(process);
	if (process->image)
		g_ptr_array_add(processes->replaced, process->image);
	if (!process->entry.ppid) {
		process->entry.ppid = wire->ppid;
		save(processes, process);
	}
	process->image = image;
	process->program_ticks = ticks;
	image->process = process;
	image->is_fork = wire->forked;
	image->offered_by = inherits ? origin->offered_by : wire->outer_pid;
	image->command =
		inherits ? g_bytes_ref(origin->command) : g_bytes_new(command.bytes, command.size);
	image_begin(image, processes->ledger,
		    list_program(processes, process, image->command,
				 processes->measures_heap && !wire->obstacle),
		    inherits ? origin : NULL);
	if (wire->obstacle && processes->measures_heap)
		processes_add_gap(processes, process, wire->obstacle);
}

/* A vfork child writes to its parent's ring. */
static struct process *sender(struct processes *processes, const struct image *image, uint32_t pid,
			      uint64_t ticks)
{
	struct process *process = pid == image->process->name.pid ?
					  image->process :
					  find_from(processes, image->process, pid);

	if (process == image->process || (process && !has_ended(process)))
		return process;
	return add_child(processes, image->process, pid, ticks);
}

void processes_on_exec(struct processes *processes, struct image *image,
		       const struct wire_exec *wire, struct capture_command command, uint64_t ticks)
{
	struct process *process = find_from(processes, image->process, wire->pid);
	uint64_t start_ticks = MIN(wire->start_ticks, ticks);

	/* posix_spawn() is announced afterwards, when the child may have reported, or ended. */
	if (process && process != image->process && !process->is_unclaimed &&
	    process->program_ticks > start_ticks)
		return;
	process = sender(processes, image, wire->pid, start_ticks);
	if (process == image->process) {
		note_rss(process, wire->peak_rss_bytes);
		process->has_unread_rss |= !wire->peak_rss_bytes;
		leave_heap(processes, process);
		if (wire->obstacle)
			forget_fork_rss(process);
	}
	await_program(process, command, wire->obstacle, start_ticks);
}

void processes_on_exec_failed(struct processes *processes, struct image *image, uint32_t pid)
{
	struct process *process = find_from(processes, image->process, pid);

	if (process)
		stop_awaiting(process);
	if (process == image->process)
		heap_image_set_counted(&processes->ledger->heap, &image->heap, true);
}

struct process *processes_saw_fork(struct processes *processes, uint32_t pid, uint32_t parent_pid,
				   uint64_t ticks)
{
	struct process *process = find(processes, 0, pid);

	if (process && !process->is_settled &&
	    process->entry.start_ns + SAME_FORK_NS > to_ns(processes, ticks))
		return process;
	if (process)
		process->is_unclaimed = false;
	process = add_process(processes, parent_pid ? find(processes, 0, parent_pid) : NULL,
			      (struct pid_name){ 0, pid }, pid, ticks);
	process->is_unclaimed = true;
	if (!process->is_followed)
		guess_program(process, g_bytes_ref(process->command), ticks);
	return process;
}

struct process *processes_saw_running(struct processes *processes, uint32_t pid, uint64_t ticks)
{
	struct process *process = find(processes, 0, pid);

	/* The record of its start may have been lost. */
	return process && !process->is_settled ? process :
						 processes_saw_fork(processes, pid, 0, ticks);
}

void processes_saw_exec(struct processes *processes, struct process *process, const char *name,
			uint64_t ticks)
{
	/* The shell of system() is such a step, on the way to one that reports. */
	bool was_passing = process->is_guessed &&
			   (process->is_followed ||
			    to_ns(processes, ticks) <
				    to_ns(processes, process->program_ticks) + FORK_BLINK_NS);

	if (process->has_started_awaited && !was_passing)
		give_up_awaiting(processes, process, true);
	if (!process->roster || !process->roster->is_provisional)
		leave_roster(process);
	if (!process->awaited_command || process->has_started_awaited)
		guess_program(process, procfs_read_command(process->outer_pid, name), ticks);
	process->has_started_awaited = true;
}

static void set_ended(struct processes *processes, struct process *process, uint64_t ticks)
{
	if (!process->entry.ended)
		process->entry.end_ns = MAX(to_ns(processes, ticks), process->entry.start_ns);
	process->entry.ended = true;
	leave_heap(processes, process);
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
		save(processes, process);
}

void processes_on_exit(struct processes *processes, struct image *image,
		       const struct wire_exit *wire, uint64_t ticks)
{
	struct process *process = sender(processes, image, wire->pid, ticks);

	process->is_unclaimed = false;
	cpu_books_note(&process->cpu, wire->own, to_ns(processes, ticks));
	note_rss(process, wire->peak_rss_bytes);
	if (wire->peak_rss_bytes && process->entry.rss && !process->has_unread_rss)
		process->entry.rss = CAPTURE_RSS_FINAL;
	processes_set_ending(processes, process, W_EXITCODE(wire->code & 0xff, 0), ticks);
}

void processes_on_reaped(struct processes *processes, struct image *image,
			 const struct wire_reaped *wire, uint64_t ticks)
{
	struct process *process = find(processes, image->process->name.space, wire->pid);

	if (!process && !image->process->child_space) {
		process = add_child(processes, image->process, wire->pid, ticks);
		await_program(process, (struct capture_command){ 0 }, OBSTACLE_UNANNOUNCED, ticks);
	}
	if (process && process != image->process) {
		processes_set_ending(processes, process, (int)wire->status, ticks);
		cpu_books_reaped(&process->cpu, &image->process->cpu, wire->total);
		mark_dead(processes, process);
	}
}

static void poll_statuses(struct processes *processes, uint64_t now_ns)
{
	uint64_t run_ns = now_ns - processes->ledger->clock.start_ns;

	for (const GList *link = processes->unsettled.head; link; link = link->next) {
		struct process *process = link->data;

		/* One that is about to call exec may still have its parent's memory. */
		if (!process->outer_pid || process->is_dead ||
		    to_ns(processes, process->program_ticks) + POLL_INTERVAL_NS / 2 > run_ns)
			continue;

		struct procfs_status status = procfs_read_status(process->outer_pid);
		uint64_t known_bytes = process->entry.peak_rss_bytes;

		if (status.has_ended)
			mark_dead(processes, process);
		read_cpu_time(processes, process);
		if (!process->entry.ended && (process->image || process->awaited_command))
			note_rss(process, status.peak_rss_bytes);
		if (process->entry.peak_rss_bytes != known_bytes)
			save(processes, process);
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
			mark_dead(processes, events[i].data.ptr);
	} while (count == LENGTH(events));
	processes->has_polled = now_ns >= processes->next_poll_ns;
	if (processes->has_polled)
		poll_statuses(processes, now_ns);
	processes->dead_before = processes->dead->len;
	processes->replaced_before = processes->replaced->len;
}

static void end_image(struct processes *processes, struct image *image)
{
	/* A fork child frees what its parent allocated. */
	if (image->heap.unseen_allocs && !image->is_fork)
		processes_add_gap(processes, image->process, OBSTACLE_UNSEEN_ALLOCS);
	if (image->heap.unseen_frees)
		processes_add_gap(processes, image->process, OBSTACLE_UNSEEN_FREES);
	image_end(image, processes->ledger);
	atomic_fetch_sub(&processes->header->live_images, 1);
}

static void end_replaced_images(struct processes *processes, guint count)
{
	for (guint i = 0; i < count; i++)
		end_image(processes, processes->replaced->pdata[i]);
	g_ptr_array_remove_range(processes->replaced, 0, count);
}

static void settle(struct processes *processes, struct process *process, uint64_t ticks)
{
	/* A child that ran no program and never reported has used only its parent's heap. */
	if (process->awaited_command)
		give_up_awaiting(processes, process, process->entry.ended);
	else if (!process->roster || process->roster->is_provisional)
		list_program(processes, process, process->command,
			     process->forked_from && process->forked_from->heap_measured);
	generated_update(process->roster->generated, true);
	if (process->image)
		end_image(processes, process->image);
	if (!process->cpu.has_total)
		read_cpu_time(processes, process);
	if (process->entry.ended && process->entry.parent) {
		struct process *parent = processes->all->pdata[process->entry.parent - 1];

		cpu_books_ended(&process->cpu, &parent->cpu);
	}
	if (process->pidfd >= 0)
		close(process->pidfd);
	g_slist_foreach(process->rosters, (GFunc)(void (*)(void))roster_retire, NULL);
	process->is_settled = true;
	process->settled_ns = to_ns(processes, ticks);
	g_queue_unlink(&processes->unsettled, &process->link);
	g_queue_push_tail_link(&processes->unclosed, &process->link);
	save(processes, process);
}

/* Those that were settled before `time_ns`. */
static void close_cpu_books(struct processes *processes, uint64_t time_ns)
{
	for (struct process *process; (process = g_queue_peek_head(&processes->unclosed)) &&
				      process->settled_ns < time_ns;) {
		g_queue_pop_head_link(&processes->unclosed);
		if (!measures_cpu(processes))
			continue;

		struct cpu_time time = cpu_books_close(
			&process->cpu, processes->ledger, process->roster, process->name.pid,
			process->entry.ended ? process->entry.end_ns : process->settled_ns);

		process->entry.user_ns = time.user_ns;
		process->entry.system_ns = time.system_ns;
		save(processes, process);
	}
}

/* After a poll and the drain that follows it, the samples up to its readings are in hand. */
static void follow_up_poll(struct processes *processes)
{
	for (const GList *link = processes->unsettled.head; link; link = link->next) {
		struct process *process = link->data;

		if (process->cpu.charged_at_ns && measures_cpu(processes))
			cpu_books_write(&process->cpu, processes->ledger,
					processes_roster(processes, process), process->name.pid);
		if (process->roster)
			generated_update(process->roster->generated, false);
	}
}

void processes_settle(struct processes *processes, uint64_t ticks)
{
	end_replaced_images(processes, processes->replaced_before);
	for (guint i = 0; i < processes->dead_before; i++) {
		struct process *process = processes->dead->pdata[i];
		int wait_status;

		if (!process->entry.ending &&
		    procfs_read_wait_status(process->outer_pid, process->pidfd, &wait_status))
			processes_set_ending(processes, process, wait_status, ticks);
		set_ended(processes, process, ticks);
		settle(processes, process, ticks);
	}
	g_ptr_array_remove_range(processes->dead, 0, processes->dead_before);
	if (processes->has_polled)
		follow_up_poll(processes);
	close_cpu_books(processes,
			MAX(to_ns(processes, ticks), REAPING_GRACE_NS) - REAPING_GRACE_NS);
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
	end_replaced_images(processes, processes->replaced->len);
	while (processes->unsettled.head) {
		struct process *process = processes->unsettled.head->data;

		if (obstacle && !process->entry.ended && !process->is_dead)
			processes_add_gap(processes, process, obstacle);
		settle(processes, process, ticks);
	}
	close_cpu_books(processes, UINT64_MAX);
}
