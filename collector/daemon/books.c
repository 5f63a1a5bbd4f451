#include "collector/daemon/books.h"

#include "collector/capture/translator.h"
#include "collector/daemon/pauses.h"
#include "collector/daemon/processes/process_books.h"
#include "collector/daemon/time/locks.h"
#include "collector/daemon/time/waits.h"
#include "collector/daemon/timeline/timeline_books.h"

uint64_t books_catch_up(const struct books *books, uint64_t ticks)
{
	struct ledger *ledger = books->ledger;

	if (ledger->locks)
		locks_catch_up(ledger->locks);
	for (const GList *link = books->processes->unsettled.head; link; link = link->next)
		process_books_catch_up(books->processes, link->data);
	sampling_catch_up(books->sampling);
	memory_watch_save(books->memory);
	books->run->duration_ns = heap_cut(&ledger->heap, ticks, books->run->duration_ns);
	pauses_save(ledger, books->run->duration_ns);
	return books->run->duration_ns;
}

bool books_write_ending(const struct books *books, int fd, GError **error)
{
	struct capture_writer *writer = books->ledger->writer;
	struct translator *translator = capture_writer_translator(writer);
	struct processes *processes = books->processes;
	struct capture_run run = *books->run;

	if (fd < 0)
		process_books_close_cpu(processes, UINT64_MAX);
	translator_begin_ending(translator);
	for (const GList *link = processes->unclosed.head; link; link = link->next)
		process_books_write_interim(processes, link->data, fd < 0, run.duration_ns);
	for (const GList *link = processes->unsettled.head; link; link = link->next) {
		struct process *process = link->data;

		process_books_write_interim(processes, process, fd < 0, run.duration_ns);
		if (process->image && process->image->phase == IMAGE_RUNNING)
			timeline_books_write_open(books->ledger->timeline, process->image,
						  run.duration_ns, fd < 0);
	}
	run.closed = run.running = true;
	capture_update_run(writer, 1, &run);
	if (!translator_write_ending(translator, fd, error))
		return false;
	/* Those that have ended are no part of the next period, though a sweep is yet to come. */
	for (guint i = 1; fd < 0 && i < processes->all->len; i++) {
		const struct process *process = processes->all->pdata[i];

		if (process->is_settled)
			translator_release(translator, CAPTURE_PROCESS, process->index);
	}
	return true;
}

void books_restart_peaks(const struct books *books, uint64_t time_ns)
{
	const GPtrArray *all = books->processes->all;

	for (guint i = 0; i < all->len; i++) {
		struct process *process = all->pdata[i];

		process->entry.user_ns = process->entry.system_ns = 0;
		if (process->image && process->image->phase == IMAGE_RUNNING)
			mappings_restart_peak(&process->image->mappings, time_ns);
	}
	tree_mappings_restart_peak(&books->ledger->mappings, time_ns);
	memory_watch_restart(books->memory);
}
