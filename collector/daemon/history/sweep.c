#include "collector/daemon/history/sweep.h"

#include "collector/capture/translator.h"
#include "collector/daemon/heap/pools.h"
#include "collector/daemon/leaks/leak_books.h"
#include "collector/daemon/processes/procfs.h"
#include "collector/daemon/time/locks.h"
#include "collector/daemon/time/waits.h"
#include "collector/daemon/timeline/timeline_books.h"
#include "collector/daemon/timeline/zones.h"
#include "collector/sampling/task.h"

#define INTERVAL_NS 500000000u
/* A sweep costs more the longer it was put off, so a large share would put it off without end. */
#define COST_SHARE 10
#define INTERVAL_MAX_NS UINT64_C(5000000000)
/* Time for a parent to tell how its child ended, and for a child of clone() to report. */
#define PROCESS_GRACE_NS 2000000000u
#define FEW_THREADS 1024

#define CONTAINER_OF(pointer, type, member) \
	((type *)((const char *)(pointer)-offsetof(type, member)))

struct sweep {
	const struct books *books;
	struct ledger *ledger;
	uint64_t now_ns;
	struct needs needs;
	GHashTable *processes; /* the indexes of those that go */
	GHashTable *images;    /* likewise */
	/* The threads of those, and the ended threads of others, whose idle accounts go. */
	GHashTable *threads;
	GHashTable *holders; /* those among them that are left with an account */
	GHashTable *accounts;
};

static GHashTable *list_threads(const struct process *process)
{
	g_autoptr(GArray) tids = task_list(process->outer_pid);
	GHashTable *listed = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < tids->len; i++) {
		uint32_t tid = g_array_index(tids, uint32_t, i);

		indexes_add(listed, process->name.space ? procfs_innermost_id(tid) : tid);
	}
	return listed;
}

static gboolean is_unlisted(G_GNUC_UNUSED void *tid, void *inner_tid, void *listed)
{
	return !g_hash_table_contains(listed, inner_tid);
}

/* A listing may skip a thread while others end, and its last records need a drain. So, twice. */
static void find_ended_threads(const struct sweep *sweep, const struct process *process)
{
	struct roster *roster = process->roster;
	g_autoptr(GHashTable) listed = list_threads(process);

	for (guint i = 0; g_hash_table_size(listed) && i < roster->threads->len; i++) {
		struct thread *thread = roster->threads->pdata[i];
		void *tid = GUINT_TO_POINTER(thread->entry.tid);

		if (thread->entry.ended || thread->entry.is_main)
			continue;
		if (g_hash_table_contains(listed, tid) &&
		    g_hash_table_lookup(roster->by_tid, tid) == thread) {
			thread->missed_ns = 0;
		} else if (!thread->missed_ns) {
			thread->missed_ns = sweep->now_ns;
		} else {
			roster_end_thread(roster, sweep->ledger, thread);
			zones_close(thread, sweep->ledger, thread->entry.end_ns);
		}
	}
	if (roster->inner_tids)
		g_hash_table_foreach_remove(roster->inner_tids, is_unlisted, listed);
}

static void find_ended_fibers(const struct sweep *sweep, struct roster *roster)
{
	for (guint i = 0; i < roster->fibers->len; i++) {
		struct thread *fiber = roster->fibers->pdata[i];

		if (fiber->end_ns && !fiber->entry.ended)
			roster_end_thread(roster, sweep->ledger, fiber);
	}
}

static void note_needs_of_process(struct sweep *sweep, const struct process *process)
{
	const GArray *pending = process->cpu.pending;

	for (guint i = 0; pending && i < pending->len; i++)
		indexes_add(sweep->needs.accounts,
			    g_array_index(pending, struct capture_sample, i).account);
	for (const GList *link = process->ended_threads.head; link && process->waits;
	     link = link->next)
		indexes_add(sweep->needs.threads, ((struct thread *)link->data)->heap.index);
	if (process->waits)
		waits_note_needs(process, &sweep->needs);
	for (guint i = 0; process->roster && i < process->roster->threads->len; i++) {
		const struct thread *thread = process->roster->threads->pdata[i];

		/* It is written again if it is renamed. */
		if (!thread->entry.ended)
			indexes_add(sweep->needs.threads, thread->entry.creator);
		if (thread->awaited_lock || thread->fiber)
			indexes_add(sweep->needs.threads, thread->heap.index);
	}
}

static void note_needs_of_slices(struct sweep *sweep, const struct heap *heap)
{
	do {
		for (guint i = 0; i < heap->slice_images->len; i++)
			indexes_add(sweep->needs.images,
				    ((struct heap_image *)heap->slice_images->pdata[i])->index);
	} while ((heap = heap->next_pool));
}

static void note_needs(struct sweep *sweep)
{
	const struct books *books = sweep->books;
	const struct processes *processes = books->processes;
	GHashTableIter iterator;

	for (const GList *link = processes->unsettled.head; link; link = link->next) {
		struct process *process = link->data;

		if (process->roster && process->outer_pid && !process->is_dead &&
		    process->roster->threads->len > 1)
			find_ended_threads(sweep, process);
		if (process->roster && process->roster->by_tid)
			find_ended_fibers(sweep, process->roster);
		/* Only the books of waits would take them. */
		if (!processes->waits)
			g_queue_clear(&process->ended_threads);
		note_needs_of_process(sweep, process);
	}
	for (const GList *link = processes->unclosed.head; link; link = link->next)
		note_needs_of_process(sweep, link->data);
	note_needs_of_slices(sweep, &sweep->ledger->heap);
	g_hash_table_iter_init(&iterator, processes->images);
	for (struct image *image; g_hash_table_iter_next(&iterator, NULL, (void **)&image);)
		if (image->phase != IMAGE_UNREPORTED)
			mappings_note_needs(&image->mappings, &sweep->needs);
	if (sweep->ledger->locks)
		locks_note_needs(sweep->ledger->locks, &sweep->needs);
	drain_note_needs(books->drain, &sweep->needs);
	memory_watch_note_needs(books->memory, &sweep->needs);
	tree_mappings_note_needs(&sweep->ledger->mappings, &sweep->needs);
	timeline_books_note_needs(sweep->ledger->timeline, &sweep->needs);
}

static bool may_go(const struct sweep *sweep, const struct process *process)
{
	if (process->index == 1 || !process->is_settled ||
	    process->settled_ns + PROCESS_GRACE_NS > sweep->now_ns)
		return false;
	for (const GSList *link = process->rosters; link; link = link->next)
		if (indexes_have(sweep->needs.images, ((struct roster *)link->data)->index))
			return false;
	return true;
}

/* Returns whether that is news. */
static bool keep_process(struct sweep *sweep, uint32_t index)
{
	return g_hash_table_remove(sweep->processes, GUINT_TO_POINTER(index));
}

/* A process leans on its parent, on whoever reaped it, and on the program that forked it. */
static bool keep_forebears(struct sweep *sweep)
{
	const struct processes *processes = sweep->books->processes;
	GHashTableIter iterator;
	bool has_changed = false;

	for (guint i = processes->all->len; i--;) {
		const struct process *process = processes->all->pdata[i];

		if (indexes_have(sweep->processes, process->index))
			continue;
		has_changed |= keep_process(sweep, process->entry.parent);
		if (process->cpu.heir)
			has_changed |= keep_process(
				sweep, CONTAINER_OF(process->cpu.heir, struct process, cpu)->index);
	}
	g_hash_table_iter_init(&iterator, processes->images);
	for (struct image *image; g_hash_table_iter_next(&iterator, NULL, (void **)&image);)
		if (image->stacks.parent && !indexes_have(sweep->processes, image->process->index))
			has_changed |= keep_process(
				sweep, CONTAINER_OF(image->stacks.parent, struct image, stacks)
					       ->process->index);
	return has_changed;
}

static void choose_among(struct sweep *sweep, const GPtrArray *threads, bool takes_all)
{
	for (guint i = 0; i < threads->len; i++) {
		const struct thread *thread = threads->pdata[i];

		if (takes_all || (thread->entry.ended &&
				  !indexes_have(sweep->needs.threads, thread->heap.index)))
			indexes_add(sweep->threads, thread->heap.index);
	}
}

static void choose_threads(struct sweep *sweep, const struct roster *roster, bool takes_all)
{
	choose_among(sweep, roster->threads, takes_all);
	choose_among(sweep, roster->fibers, takes_all);
	if (!takes_all)
		return;
	indexes_add(sweep->threads, roster->rest_thread);
	indexes_add(sweep->images, roster->index);
}

static void choose(struct sweep *sweep)
{
	const GPtrArray *all = sweep->books->processes->all;

	for (guint i = 0; i < all->len; i++)
		if (may_go(sweep, all->pdata[i]))
			indexes_add(sweep->processes, ((struct process *)all->pdata[i])->index);
	while (g_hash_table_size(sweep->processes) && keep_forebears(sweep))
		;
	for (guint i = 0; i < all->len; i++) {
		const struct process *process = all->pdata[i];

		for (const GSList *link = process->rosters; link; link = link->next)
			choose_threads(sweep, link->data,
				       indexes_have(sweep->processes, process->index));
	}
}

/* For an account of one of `sweep->threads`. Returns whether it goes. */
static bool take_account(struct sweep *sweep, uint32_t account, uint32_t thread, bool is_busy)
{
	bool stays = is_busy || indexes_have(sweep->needs.accounts, account);

	indexes_add(stays ? sweep->holders : sweep->accounts, stays ? thread : account);
	return !stays;
}

static gboolean take_sampled_account(void *key, void *index, void *data)
{
	const struct capture_account *account = key;
	struct sweep *sweep = data;

	return indexes_have(sweep->threads, account->thread) &&
	       take_account(sweep, GPOINTER_TO_UINT(index), account->thread, false);
}

static void forget_accounts(struct sweep *sweep)
{
	struct heap *heap = &sweep->ledger->heap;

	for (uint32_t account = 1; account < heap->thread_of_account->len; account++) {
		const struct heap_thread *thread = heap->thread_of_account->pdata[account];

		if (thread && indexes_have(sweep->threads, thread->index) &&
		    take_account(sweep, account, thread->index,
				 heap_account_is_busy(heap, account) &&
					 !indexes_have(sweep->images, thread->image->index)))
			heap_forget_account(heap, account);
	}
	g_hash_table_foreach_remove(sweep->ledger->samples.accounts, take_sampled_account, sweep);
	stack_table_remove(&sweep->ledger->timeline->accounts, sweep->accounts);
}

static gboolean forget_image(G_GNUC_UNUSED void *id, void *value, void *data)
{
	struct image *image = value;
	const struct sweep *sweep = data;

	if (image->phase == IMAGE_RUNNING && image->roster->forgotten_threads)
		stack_table_remove(&image->stacks.accounts, sweep->accounts);
	if (image->leaks && image->leaks->exemptions)
		indexes_remove(image->leaks->exemptions, sweep->accounts);
	if (image->phase != IMAGE_UNREPORTED)
		mappings_forget(&image->mappings, sweep->threads);
	return image->process && indexes_have(sweep->processes, image->process->index);
}

/* Returns whether any has lost accounts. */
static bool forget_among(const struct sweep *sweep, GPtrArray *threads)
{
	bool has_any = false;

	for (guint i = threads->len; i--;) {
		uint32_t index = ((struct thread *)threads->pdata[i])->heap.index;

		if (!indexes_have(sweep->threads, index))
			continue;
		has_any = true;
		if (!indexes_have(sweep->holders, index))
			g_ptr_array_remove_index_fast(threads, i);
	}
	return has_any;
}

static void forget_threads(struct sweep *sweep, struct roster *roster)
{
	roster->forgotten_threads |= forget_among(sweep, roster->threads);
	forget_among(sweep, roster->fibers);
}

static void release(const struct sweep *sweep, enum capture_kind kind, GHashTable *indexes)
{
	struct translator *translator = capture_writer_translator(sweep->ledger->writer);
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, indexes);
	for (void *index; g_hash_table_iter_next(&iterator, &index, NULL);)
		translator_release(translator, kind, GPOINTER_TO_UINT(index));
}

static void forget(struct sweep *sweep)
{
	struct processes *processes = sweep->books->processes;

	forget_accounts(sweep);
	for (guint i = 0; i < processes->all->len; i++) {
		const struct process *process = processes->all->pdata[i];

		for (const GSList *link = process->rosters;
		     link && !indexes_have(sweep->processes, process->index); link = link->next)
			forget_threads(sweep, link->data);
	}
	g_hash_table_foreach_remove(processes->images, forget_image, sweep);
	tree_mappings_forget(&sweep->ledger->mappings, sweep->images, sweep->threads);
	processes_forget(processes, sweep->processes);
	indexes_remove(sweep->threads, sweep->holders);
	pools_forget(sweep->ledger->pools,
		     &(struct needs){ sweep->images, sweep->threads, sweep->accounts });
	release(sweep, CAPTURE_ACCOUNT, sweep->accounts);
	release(sweep, CAPTURE_THREAD, sweep->threads);
	release(sweep, CAPTURE_IMAGE, sweep->images);
	release(sweep, CAPTURE_PROCESS, sweep->processes);
}

static void run_sweep(const struct books *books, uint64_t now_ns)
{
	struct sweep sweep = { books, books->ledger, now_ns, .needs = { 0 } };
	GHashTable **sets[] = { &sweep.needs.images, &sweep.needs.threads, &sweep.needs.accounts,
				&sweep.processes,    &sweep.images,	   &sweep.threads,
				&sweep.holders,	     &sweep.accounts };

	for (size_t i = 0; i < LENGTH(sets); i++)
		*sets[i] = g_hash_table_new(NULL, NULL);
	note_needs(&sweep);
	choose(&sweep);
	if (g_hash_table_size(sweep.threads) || g_hash_table_size(sweep.processes))
		forget(&sweep);
	for (size_t i = 0; i < LENGTH(sets); i++)
		g_hash_table_unref(*sets[i]);
}

void sweeper_poll(struct sweeper *sweeper, const struct books *books, uint64_t ticks)
{
	const struct capture_writer *writer = books->ledger->writer;
	uint64_t now_ns = clock_to_ns(&books->ledger->clock, ticks);

	if (now_ns < MAX(sweeper->next_ns, INTERVAL_NS) ||
	    (!sweeper->is_eager && capture_writer_count(writer, CAPTURE_THREAD) < FEW_THREADS &&
	     capture_writer_count(writer, CAPTURE_PROCESS) < FEW_THREADS))
		return;

	uint64_t cpu_before_ns = thread_cpu_ns();

	run_sweep(books, now_ns);

	uint64_t rest_ns = (thread_cpu_ns() - cpu_before_ns) * COST_SHARE;

	sweeper->next_ns = now_ns + CLAMP(rest_ns, INTERVAL_NS, INTERVAL_MAX_NS);
}
