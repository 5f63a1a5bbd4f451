#include "collector/daemon/processes/programs.h"

#include "collector/daemon/memory/resident.h"
#include "collector/daemon/processes/procfs.h"

/* An unfollowed child that calls exec sooner is not listed as running its parent's program. */
#define FORK_BLINK_NS 50000000u
/* Less than it takes the kernel to use a process id again. */
#define SAME_FORK_NS 1000000u

static void stop_awaiting(struct process *process)
{
	g_clear_pointer(&process->awaited_command, g_bytes_unref);
	process->has_started_awaited = process->is_guessed = process->lacks_arguments = false;
	process->polled_rss_bytes = 0;
}

void programs_await(struct process *process, struct capture_command command, uint32_t obstacle,
		    uint64_t ticks)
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

/* The program that it ran is gone, so whatever comes next belongs to another. */
static void leave_roster(struct process *process)
{
	if (process->roster)
		generated_update(process->roster->generated, true);
	process->roster = process->forked_from = NULL;
}

/* Gives the process's program an image in the capture, or corrects the provisional one. */
static struct roster *list_program(const struct processes *processes, struct process *process,
				   GBytes *command, struct measures measures)
{
	if (!process->roster || !process->roster->is_provisional) {
		struct roster *parent =
			process->rosters || process->awaited_command ? NULL : process->forked_from;

		if (process->roster)
			leave_roster(process);
		process->roster = roster_new(generated_new(processes->ledger, process->outer_pid,
							   parent ? parent->generated : NULL),
					     process_table_ns(processes, process->program_ticks));
		process->rosters = g_slist_prepend(process->rosters, process->roster);
	}

	struct roster *roster = process->roster;

	g_bytes_ref(command);
	g_bytes_unref(process->command);
	process->command = command;
	roster->is_provisional = false;
	roster->measures = measures;
	roster->index = capture_put(processes->ledger->writer, CAPTURE_IMAGE, roster->index,
				    &(struct capture_image){
					    .process = process->index,
					    .command = { g_bytes_get_data(command, NULL),
							 (uint32_t)g_bytes_get_size(command) },
					    .start_ns = roster->start_ns,
					    .heap_measured = measures.heap,
					    .locks_measured = measures.locks,
				    });
	return roster;
}

struct roster *programs_roster(struct processes *processes, struct process *process)
{
	if (!process->roster)
		list_program(processes, process, process->awaited_command ?: process->command,
			     (struct measures){ 0 })
			->is_provisional = true;
	return process->roster;
}

/* The awaited program ran, but did not report. */
static void give_up_awaiting(struct processes *processes, struct process *process, bool has_ended)
{
	uint32_t cause = process->awaited_obstacle;

	/* What an unfollowed program starts is part of that one's gap. */
	if (!cause && has_ended && (process->is_followed || !process->is_guessed))
		cause = process->is_guessed ? OBSTACLE_UNANNOUNCED : OBSTACLE_SILENT;
	list_program(processes, process, process->awaited_command, (struct measures){ 0 });
	stop_awaiting(process);
	process->is_followed = false;
	process->has_unread_rss = true;
	if (cause &&
	    (processes->measures_heap ||
	     processes->ledger->samples.events[EVENT_CPU].entry.sampler == CAPTURE_SAMPLER_TIMER))
		process_add_gap(processes, process, cause);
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
	struct process *process = wire->forked ? NULL : process_find(processes, 0, wire->outer_pid);

	/* In another namespace, it may so far be known only by its own id. */
	if ((!process || process_has_ended(process)) && !wire->forked && origin &&
	    (process = process_find_from(processes, origin, wire->pid)) && process->outer_pid &&
	    process->outer_pid != wire->outer_pid)
		process = NULL;
	if (!process || process_has_ended(process))
		return process_add(processes, origin, name_of_newcomer(processes, origin, wire),
				   wire->outer_pid, ticks);
	process_set_outer_pid(processes, process, wire->outer_pid);
	if (process->name.pid != wire->pid)
		process_set_name(processes, process, name_of_newcomer(processes, origin, wire));
	return process;
}

void programs_on_image(struct processes *processes, struct image *image,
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
	process_leave_heap(processes, process);
	resident_forget_fork(process);
	if (process->image)
		g_ptr_array_add(processes->replaced, process->image);
	if (!process->entry.ppid) {
		process->entry.ppid = wire->ppid;
		process_save(processes, process);
	}
	process->image = image;
	process->program_ticks = ticks;
	image->process = process;
	image->is_fork = wire->forked;
	image->obstacle = wire->obstacle;
	cpu_books_note_start_up(&process->cpu, wire->start_up_ns);
	image->offered_by = inherits ? origin->offered_by : wire->outer_pid;
	image->command =
		inherits ? g_bytes_ref(origin->command) : g_bytes_new(command.bytes, command.size);
	image_begin(image, processes->ledger,
		    list_program(processes, process, image->command,
				 (struct measures){ processes->measures_heap && !wire->obstacle,
						    wire->watches_locks }),
		    inherits ? origin : NULL);
	/* A gap goes by a process's last program, and a fork child may yet run one that has none.
	 */
	if (wire->obstacle && !wire->forked && processes->measures_heap)
		process_add_gap(processes, process, wire->obstacle);
}

void programs_on_exec(struct processes *processes, struct image *image,
		      const struct wire_exec *wire, struct capture_command command, uint64_t ticks)
{
	struct process *process = process_find_from(processes, image->process, wire->pid);
	uint64_t start_ticks = MIN(wire->start_ticks, ticks);

	/* posix_spawn() is announced afterwards, when the child may have reported, or ended. */
	if (process && process != image->process && !process->is_unclaimed &&
	    process->program_ticks > start_ticks)
		return;
	process = process_of_sender(processes, image, wire->pid, start_ticks);
	if (process == image->process) {
		resident_note(process, wire->peak_rss_bytes);
		process->has_unread_rss |= !wire->peak_rss_bytes;
		image->has_outgrown_parent = wire->peak_rss_bytes;
		process_leave_heap(processes, process);
		if (wire->obstacle)
			resident_forget_fork(process);
	}
	programs_await(process, command, wire->obstacle, start_ticks);
}

void programs_on_exec_failed(struct processes *processes, struct image *image, uint32_t pid)
{
	struct process *process = process_find_from(processes, image->process, pid);

	if (process)
		stop_awaiting(process);
	if (process == image->process)
		heap_image_set_counted(&processes->ledger->heap, &image->heap, true);
}

struct process *programs_saw_fork(struct processes *processes, uint32_t pid, uint32_t parent_pid,
				  uint64_t ticks)
{
	struct process *process = process_find(processes, 0, pid);

	if (process && !process->is_settled &&
	    process->entry.start_ns + SAME_FORK_NS > process_table_ns(processes, ticks))
		return process;
	if (process)
		process->is_unclaimed = false;
	process = process_add(processes, parent_pid ? process_find(processes, 0, parent_pid) : NULL,
			      (struct pid_name){ 0, pid }, pid, ticks);
	process->is_unclaimed = true;
	if (!process->is_followed)
		guess_program(process, g_bytes_ref(process->command), ticks);
	return process;
}

struct process *programs_saw_running(struct processes *processes, uint32_t pid, uint64_t ticks)
{
	struct process *process = process_find(processes, 0, pid);

	/* The record of its start may have been lost. */
	return process && !process->is_settled ? process :
						 programs_saw_fork(processes, pid, 0, ticks);
}

void programs_saw_exec(struct processes *processes, struct process *process, const char *name,
		       uint64_t ticks)
{
	/* The shell of system() is such a step, on the way to one that reports. */
	bool was_passing =
		process->is_guessed &&
		(process->is_followed ||
		 process_table_ns(processes, ticks) <
			 process_table_ns(processes, process->program_ticks) + FORK_BLINK_NS);

	if (process->has_started_awaited && !was_passing)
		give_up_awaiting(processes, process, true);
	if (!process->roster || !process->roster->is_provisional)
		leave_roster(process);
	if (!process->awaited_command || process->has_started_awaited) {
		guess_program(process, g_bytes_new(name, strlen(name) + 1), ticks);
		process->lacks_arguments = true;
		programs_read_arguments(process);
	}
	process->has_started_awaited = true;
}

void programs_read_arguments(struct process *process)
{
	if (!process->lacks_arguments)
		return;

	GBytes *command = procfs_read_command(process->outer_pid,
					      g_bytes_get_data(process->awaited_command, NULL));

	if (!command)
		return;
	g_bytes_unref(process->awaited_command);
	process->awaited_command = command;
	process->lacks_arguments = false;
}

void programs_settle(struct processes *processes, struct process *process)
{
	const struct image *image = process->image;

	if (process->awaited_command) {
		give_up_awaiting(processes, process, process->entry.ended);
	} else if (!process->roster || process->roster->is_provisional) {
		/* A child that ran no program and never reported has used only its parent's heap.
		 */
		list_program(processes, process, process->command,
			     process->forked_from ? process->forked_from->measures :
						    (struct measures){ 0 });
		if (processes->ledger->leak_requests && process->roster->measures.heap &&
		    process->entry.ended && !processes->ledger->sample_bytes)
			capture_add_scan(
				processes->ledger->writer,
				&(struct capture_scan){ .image = process->roster->index,
							.time_ns = process->entry.end_ns });
	} else if (image && image->is_fork && image->obstacle && processes->measures_heap) {
		process_add_gap(processes, process, image->obstacle);
	}
	generated_update(process->roster->generated, true);
	for (const GSList *link = process->rosters; link; link = link->next)
		roster_retire(link->data);
}
