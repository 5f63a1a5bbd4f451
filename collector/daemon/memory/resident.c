#include "collector/daemon/memory/resident.h"

static void raise_to(struct process *process, uint64_t bytes, uint64_t profiler_bytes)
{
	if (bytes <= profiler_bytes)
		return;
	if (bytes - profiler_bytes > process->entry.peak_rss_bytes) {
		process->entry.peak_rss_bytes = bytes - profiler_bytes;
		process->entry.rss_image = process->roster ? process->roster->index : 0;
	}
	process->entry.rss = MAX(process->entry.rss, CAPTURE_RSS_AT_LEAST);
}

/* The profiler only grows, so this is too low if the mark is an old one. Early readings tell. */
void resident_note(struct process *process, uint64_t bytes)
{
	const struct image *image = process->awaited_command ? NULL : process->image;

	raise_to(process, bytes, image ? image->ring_bytes + image->scratch_bytes : 0);
}

void resident_note_early(struct process *process, uint64_t bytes)
{
	raise_to(process, bytes, process->image->scratch_bytes);
}

void resident_note_present(struct process *process, uint64_t bytes)
{
	raise_to(process, bytes, 0);
}

void resident_forget_fork(struct process *process)
{
	if (process->image && process->image->is_fork && !process->image->has_outgrown_parent) {
		process->entry.peak_rss_bytes = 0;
		process->entry.rss = CAPTURE_RSS_UNKNOWN;
		process->has_unread_rss = false;
	}
}
