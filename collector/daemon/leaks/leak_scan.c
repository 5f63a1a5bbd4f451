#include "collector/daemon/leaks/leak_scan.h"

#include "collector/daemon/leaks/leak_roots.h"
#include "collector/daemon/processes/procfs.h"
#include "collector/sampling/task.h"

#define REFUSED "its memory may not be read; see `prof doctor`"
#define ENDED "it was ended during the scan"
#define NO_MEMORY "the collector ran out of memory"

struct scan {
	struct ledger *ledger;
	struct drain *drain;
	const struct shared *shared;
	struct drain_result *drained;
	struct image *image;
	uint32_t reader; /* a thread that lives, as the first may not */
	struct leak_request request;
	struct freezer *freezer; /* NULL if no other thread runs */
};

/* This also shows that the process is the one that asked, and that it still has its memory. */
static bool read_request(struct scan *scan)
{
	struct wire_leak_scan wire = scan->image->leaks->request;

	return task_read_memory(scan->reader, wire.request, &scan->request,
				sizeof(scan->request)) == sizeof(scan->request) &&
	       scan->request.token == wire.token;
}

static bool find_reader(struct scan *scan, const GArray *tids)
{
	for (guint i = 0; i < tids->len; i++) {
		scan->reader = g_array_index(tids, uint32_t, i);
		if (read_request(scan))
			return true;
	}
	return false;
}

/* A thread that has been joined may still be listed. One that ends may have started another. */
static bool has_company(uint32_t pid, const GArray *tids)
{
	unsigned count = 0;

	if (tids->len == 1)
		return false;
	for (guint i = 0; i < tids->len && count < 2; i++)
		count += !task_is_dying(pid, g_array_index(tids, uint32_t, i));

	g_autoptr(GArray) later = task_list(pid);

	for (guint i = 0; i < later->len && count < 2; i++)
		count += !memmem(tids->data, tids->len * sizeof(uint32_t),
				 &g_array_index(later, uint32_t, i), sizeof(uint32_t));
	return count > 1;
}

/* This and the next two return why the scan failed, or NULL. */
static const char *stop_threads(struct scan *scan)
{
	scan->freezer = freezer_stop(scan->image->process->outer_pid, scan->shared);
	if (freezer_problem(scan->freezer))
		return freezer_problem(scan->freezer);

	const GArray *threads = freezer_threads(scan->freezer);

	if (!threads->len)
		return ENDED;
	scan->reader = g_array_index(threads, struct frozen_thread, 0).tid;
	return NULL;
}

static const char *judge_blocks(struct scan *scan)
{
	struct image *image = scan->image;

	/* Whoever has paused the recording may not have told of it yet. */
	if (atomic_load(&scan->shared->header->pause_turns) != image->leaks->pause_turns)
		image->has_unknown_blocks = true;
	image->leaks->has_strange_allocator = scan->request.family == ALLOCATOR_UNKNOWN;
	if (scan->request.bypasses_hooks)
		return "it calls its allocator by names that have no hook, such as mi_malloc or __libc_free";
	if (drain_lost_events(scan->drain))
		return "events were lost, so it is not known which blocks are live";
	if (image->heap.unseen_frees)
		return "it frees blocks past the hooks, so it is not known which are live";

	g_autoptr(host_memory) memory = host_memory_open(scan->reader, scan->shared);
	g_autoptr(leak_graph) graph =
		memory ?
			leak_graph_new(image, memory, (enum allocator_family)scan->request.family) :
			NULL;

	if (!graph)
		return memory ? NO_MEMORY : read_request(scan) ? REFUSED : ENDED;
	leak_roots_add(graph,
		       &(struct root_search){ image, &scan->request, memory,
					      scan->freezer ? freezer_threads(scan->freezer) : NULL,
					      drain_largest_release(scan->drain, image) });
	if (!leak_graph_judge(graph))
		return NO_MEMORY;
	if (!read_request(scan))
		return ENDED;
	if (memory->has_failed)
		return REFUSED;
	leak_graph_save(graph, scan->ledger->writer);
	return NULL;
}

static const char *scan_image(struct scan *scan)
{
	uint32_t pid = scan->image->process->outer_pid;

	if (!pid)
		return "the collector could not find it in its PID namespace";

	g_autoptr(GArray) tids = task_list(pid);

	if (!find_reader(scan, tids))
		return procfs_find_live_thread(pid) ? REFUSED : ENDED;

	const char *problem = has_company(pid, tids) ? stop_threads(scan) : NULL;

	if (problem)
		return problem;
	/* Other threads have gone on since the request, even those that have ended by now. */
	if (scan->freezer || scan->image->roster->threads->len > 1 ||
	    g_hash_table_size(scan->image->leaks->unborn))
		*scan->drained = drain_rings(scan->drain);
	return scan->drained->is_out_of_memory ? NO_MEMORY : judge_blocks(scan);
}

void leak_scans_serve(struct ledger *ledger, struct drain *drain, const struct shared *shared,
		      struct drain_result *result)
{
	for (struct image *image;
	     !result->is_out_of_memory && (image = g_queue_pop_head(ledger->leak_requests));) {
		struct scan scan = { ledger, drain, shared, result, .image = image };
		const char *problem = scan_image(&scan);

		capture_add_scan(
			ledger->writer,
			&(struct capture_scan){ image->roster->index,
						clock_to_ns(&ledger->clock, result->ticks), problem,
						!problem && leak_books_lack_blocks(image) });
		/* First, so that the others get no further than they would have anyway. */
		drain_end_leak_scan(drain, image);
		g_clear_pointer(&scan.freezer, freezer_release);
	}
}
