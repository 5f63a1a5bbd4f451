#include "collector/daemon/processes/process_table.h"

#include <sys/epoll.h>

#include "collector/base/order.h"
#include "collector/daemon/gaps.h"
#include "collector/daemon/processes/procfs.h"

uint64_t process_table_ns(const struct processes *processes, uint64_t ticks)
{
	return clock_to_ns(&processes->ledger->clock, ticks);
}

void process_save(const struct processes *processes, const struct process *process)
{
	capture_update_process(processes->ledger->writer, process->index, &process->entry);
}

void process_add_gap(struct processes *processes, struct process *process, uint32_t obstacle)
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

static int compare_index(const void *key, const void *element)
{
	uint32_t wanted = *(const uint32_t *)key,
		 index = (*(struct process *const *)element)->index;

	return ORDER(wanted, index);
}

struct process *process_at(const struct processes *processes, uint32_t index)
{
	struct process **found = bsearch(&index, processes->all->pdata, processes->all->len,
					 sizeof(void *), compare_index);

	return found ? *found : NULL;
}

struct process *process_find(const struct processes *processes, uint32_t space, uint32_t pid)
{
	return g_hash_table_lookup(processes->by_name, key_of((struct pid_name){ space, pid }));
}

struct process *process_find_from(const struct processes *processes, const struct process *viewer,
				  uint32_t pid)
{
	return process_find(processes, viewer->name.space, pid) ?:
		       (viewer->child_space ? process_find(processes, viewer->child_space, pid) :
					      NULL);
}

void process_set_name(struct processes *processes, struct process *process, struct pid_name name)
{
	process->name = name;
	g_hash_table_insert(processes->by_name, key_of(name), process);
}

void process_set_label(const struct processes *processes, struct process *process,
		       const char *label)
{
	g_free((char *)process->entry.label);
	process->entry.label = g_strdup(label);
	process_save(processes, process);
}

void process_mark_dead(struct processes *processes, struct process *process)
{
	if (!process->is_dead && !process->is_settled)
		g_ptr_array_add(processes->dead, process);
	process->is_dead = true;
}

void process_set_outer_pid(struct processes *processes, struct process *process, uint32_t pid)
{
	if (process->outer_pid || !pid)
		return;
	process->entry.pid = process->outer_pid = pid;
	g_hash_table_insert(processes->by_name, key_of((struct pid_name){ 0, pid }), process);
	process->pidfd = (int)sys(pidfd_open, pid, 0);
	if (process->pidfd == -ESRCH)
		process_mark_dead(processes, process);
	else if (process->pidfd >= 0)
		epoll_ctl(processes->epoll, EPOLL_CTL_ADD, process->pidfd,
			  &(struct epoll_event){ EPOLLIN | EPOLLONESHOT, { .ptr = process } });
}

bool process_has_ended(const struct process *process)
{
	return process->is_settled || process->entry.ended;
}

/* One that perf has seen start. If /proc no longer tells which it is, the first of its siblings. */
static struct process *find_unclaimed(const struct processes *processes,
				      const struct process *parent, uint32_t outer_pid)
{
	struct process *process = process_find(processes, 0, outer_pid);

	if (outer_pid || !parent)
		return process && process->is_unclaimed && !process_has_ended(process) ? process :
											 NULL;
	for (const GList *link = processes->unsettled.head; link; link = link->next) {
		process = link->data;
		if (process->is_unclaimed && process->entry.parent == parent->index)
			return process;
	}
	return NULL;
}

struct process *process_add(struct processes *processes, const struct process *parent,
			    struct pid_name name, uint32_t outer_pid, uint64_t ticks)
{
	if (!outer_pid)
		outer_pid = !name.space ? name.pid :
			    parent	? procfs_find_child(parent->outer_pid, name.pid) :
					  0;

	struct process *process = find_unclaimed(processes, parent, outer_pid);

	if (process) {
		process_set_name(processes, process, name);
		return process;
	}
	process = g_new(struct process, 1);
	*process = (struct process){
		.entry = { .pid = name.pid,
			   .ppid = parent ? parent->entry.pid : 0,
			   .parent = parent ? parent->index : 0,
			   .start_ns = process_table_ns(processes, ticks) },
		.pidfd = -1,
		.program_ticks = ticks,
		.command = parent ? g_bytes_ref(parent->awaited_command ?: parent->command) :
				    g_bytes_new(NULL, 0),
		.forked_from = parent ? parent->roster : NULL,
		.is_followed = parent && parent->image && !parent->has_started_awaited,
		.link.data = process,
		.cpu.is_paused = pause_is_on(&processes->ledger->pause),
	};
	g_ptr_array_add(processes->all, process);
	g_queue_push_tail_link(&processes->unsettled, &process->link);
	process_set_name(processes, process, name);
	process_set_outer_pid(processes, process, outer_pid);
	process->index = capture_add_process(processes->ledger->writer, &process->entry);
	return process;
}

struct process *process_add_child(struct processes *processes, const struct process *parent,
				  uint32_t pid, uint64_t ticks)
{
	return process_add(processes, parent, (struct pid_name){ parent->name.space, pid }, 0,
			   ticks);
}

struct process *process_of_sender(struct processes *processes, const struct image *image,
				  uint32_t pid, uint64_t ticks)
{
	struct process *process = pid == image->process->name.pid ?
					  image->process :
					  process_find_from(processes, image->process, pid);

	if (process == image->process || (process && !process_has_ended(process)))
		return process;
	return process_add_child(processes, image->process, pid, ticks);
}

void process_leave_heap(struct processes *processes, const struct process *process)
{
	if (process->image && process->image->phase == IMAGE_RUNNING) {
		heap_image_set_counted(&processes->ledger->heap, &process->image->heap, false);
		mappings_set_counted(&process->image->mappings, false, 0);
	}
}

/* The id by which the thread knows itself, and by which its agent reports it. */
static uint32_t inner_tid(const struct process *process, uint32_t tid)
{
	struct roster *roster = process->roster;

	if (tid == process->outer_pid)
		return process->name.pid;
	if (!process->name.space)
		return tid;
	roster->inner_tids = roster->inner_tids ?: g_hash_table_new(NULL, NULL);

	uint32_t inner =
		GPOINTER_TO_UINT(g_hash_table_lookup(roster->inner_tids, GUINT_TO_POINTER(tid)));

	if (!inner) {
		inner = procfs_innermost_id(tid) ?: tid;
		g_hash_table_insert(roster->inner_tids, GUINT_TO_POINTER(tid),
				    GUINT_TO_POINTER(inner));
	}
	return inner;
}

struct thread *process_seen_thread(const struct process *process, struct ledger *ledger,
				   uint32_t tid, const char *name, uint64_t time_ns)
{
	return roster_seen_thread(process->roster, ledger, process->name.pid,
				  inner_tid(process, tid), name, time_ns);
}

bool process_knows_thread(const struct process *process, uint32_t tid)
{
	return tid == process->outer_pid ||
	       g_hash_table_contains(process->roster->by_tid,
				     GUINT_TO_POINTER(inner_tid(process, tid)));
}
