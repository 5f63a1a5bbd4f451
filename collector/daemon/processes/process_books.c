#include "collector/daemon/processes/process_books.h"

#include <unistd.h>

#include "collector/daemon/processes/procfs.h"
#include "collector/daemon/processes/programs.h"
#include "collector/daemon/time/waits.h"
#include "collector/daemon/timeline/timeline_books.h"

bool process_books_have_cpu(const struct processes *processes)
{
	return processes->ledger->samples.events[EVENT_CPU].index;
}

void process_books_read_cpu(const struct processes *processes, struct process *process)
{
	uint64_t time_ns = clock_now_ns(&processes->ledger->clock);

	if (process_books_have_cpu(processes) && process->outer_pid && process->pidfd != -ESRCH)
		cpu_books_note(&process->cpu,
			       procfs_read_cpu_time(process->outer_pid, process->pidfd), time_ns);
}

static uint64_t image_end_ns(const struct processes *processes, const struct image *image)
{
	const struct process *process = image->process;

	if (image != process->image || process->has_started_awaited)
		return process_table_ns(processes, process->program_ticks);
	return process->entry.ended ?
		       process->entry.end_ns :
		       process_table_ns(processes, processes->ledger->clock.latest_ticks);
}

static void note_unseen_calls(struct processes *processes, const struct image *image)
{
	/* A fork child frees what its parent allocated. */
	if (image->heap.unseen_allocs && !image->is_fork && !image_lacks_blocks(image))
		process_add_gap(processes, image->process, OBSTACLE_UNSEEN_ALLOCS);
	if (image->heap.unseen_frees)
		process_add_gap(processes, image->process, OBSTACLE_UNSEEN_FREES);
}

static void end_image(struct processes *processes, struct image *image)
{
	note_unseen_calls(processes, image);
	/* What a fork child inherited says nothing about it if it merely went on to an exec. */
	if ((image == image->process->image && !image->process->awaited_command) ||
	    image->mappings.height.peak_bytes > image->mappings.inherited_bytes)
		mappings_save(&image->mappings);
	timeline_books_end_image(processes->ledger->timeline, image,
				 image_end_ns(processes, image));
	image_end(image, processes->ledger);
	atomic_fetch_sub(&processes->header->live_images, 1);
}

void process_books_end_replaced(struct processes *processes, guint count)
{
	for (guint i = 0; i < count; i++)
		end_image(processes, processes->replaced->pdata[i]);
	g_ptr_array_remove_range(processes->replaced, 0, count);
}

void process_books_settle(struct processes *processes, struct process *process, uint64_t ticks)
{
	if (process->waits)
		waits_end_process(processes->waits, process, process_table_ns(processes, ticks));
	programs_settle(processes, process);
	if (process->image)
		end_image(processes, process->image);
	if (!process->cpu.has_total)
		process_books_read_cpu(processes, process);
	if (process->entry.ended && process->entry.parent) {
		struct process *parent = process_at(processes, process->entry.parent);

		cpu_books_ended(&process->cpu, &parent->cpu);
	}
	if (process->pidfd >= 0)
		close(process->pidfd);
	process->is_settled = true;
	process->settled_ns = process_table_ns(processes, ticks);
	g_queue_unlink(&processes->unsettled, &process->link);
	g_queue_push_tail_link(&processes->unclosed, &process->link);
	process_save(processes, process);
}

void process_books_close_cpu(struct processes *processes, uint64_t time_ns)
{
	for (struct process *process; (process = g_queue_peek_head(&processes->unclosed)) &&
				      process->settled_ns < time_ns;) {
		g_queue_pop_head_link(&processes->unclosed);
		if (!process_books_have_cpu(processes))
			continue;

		struct cpu_time time = cpu_books_close(
			&process->cpu, processes->ledger, process->roster, process->name.pid,
			process->entry.ended ? process->entry.end_ns : process->settled_ns);

		process->entry.user_ns = time.user_ns;
		process->entry.system_ns = time.system_ns;
		process_save(processes, process);
	}
}

void process_books_catch_up(struct processes *processes, struct process *process)
{
	if (process->image)
		note_unseen_calls(processes, process->image);
	if (process->image && process->image->phase == IMAGE_RUNNING)
		mappings_save(&process->image->mappings);
	if (process->waits)
		waits_catch_up(process);
	if (process->roster)
		generated_update(process->roster->generated, false);
}

void process_books_write_interim(struct processes *processes, struct process *process,
				 bool ends_period, uint64_t time_ns)
{
	struct ledger *ledger = processes->ledger;
	struct capture_process entry = process->entry;
	struct cpu_time time = { 0 };

	if (process->waits)
		waits_write_stalls(process, ledger->writer, time_ns);
	if (ends_period) {
		time = cpu_books_end_period(&process->cpu);
	} else if (process_books_have_cpu(processes) && process->roster) {
		if (!process->is_settled)
			process_books_read_cpu(processes, process);
		time = cpu_books_preview(&process->cpu, ledger, process->roster, process->name.pid,
					 entry.ended ? entry.end_ns : time_ns);
	}
	entry.user_ns = time.user_ns;
	entry.system_ns = time.system_ns;
	capture_update_process(ledger->writer, process->index, &entry);
}
