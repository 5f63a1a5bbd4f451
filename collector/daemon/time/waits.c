#include "collector/daemon/time/waits.h"

#include <unistd.h>

#include "collector/daemon/processes/programs.h"
#include "collector/daemon/time/watched_thread.h"

/* The interval is a share of the time so far, and longer if the looks would take too much of it. */
#define INTERVAL_MIN_NS 2000000u
#define INTERVAL_MAX_NS 10000000u
#define INTERVAL_SHARE 500
#define COST_SHARE 40
/* A burst of threads may be looked at more closely, for as long as this much more CPU time lasts.
 */
#define BURST_COST_SHARE 4
#define BURST_NS 50000000u
/* A process that hides for less was probably in the middle of exec or exit. */
#define HIDDEN_LOOKS_MAX 10

struct waits {
	struct watch watch;
	uint64_t due_ns;
	uint64_t round, cost_ns; /* the second is an average */
	uint64_t spent_ns;	 /* beyond the share */
	GRand *random;
};

struct process_waits {
	GHashTable *threads; /* by tid */
	GArray *listed;	     /* the tids of the previous round */
	struct sleepers sleepers;
	GArray *stalls; /* of threads that went while asleep, and may have been the last */
	unsigned hidden_looks;
};

struct waits *waits_new(struct ledger *ledger)
{
	struct task_times own = { 0 };
	bool is_counted =
		task_read_times((uint32_t)getpid(), (uint32_t)gettid(), &own) && own.turns;
	uint32_t event = capture_add_event(
		ledger->writer,
		&(struct capture_event){
			.name = "wait",
			.sampler = is_counted ? CAPTURE_SAMPLER_PROC : CAPTURE_SAMPLER_NONE,
			.frequency = 1000000000 / INTERVAL_MIN_NS,
			.problem = is_counted ? NULL : "/proc has no scheduler statistics here",
		});
	struct waits waits = {
		.watch = { .ledger = ledger, .event = event, .interval_ns = INTERVAL_MIN_NS },
		.due_ns = INTERVAL_MIN_NS
	};

	if (!is_counted)
		return NULL;
	waits.random = g_rand_new_with_seed((uint32_t)monotonic_ns());
	return g_memdup2(&waits, sizeof(waits));
}

void waits_free(struct waits *waits)
{
	sockets_deinit(&waits->watch.sockets);
	g_rand_free(waits->random);
	g_free(waits);
}

uint64_t waits_due_in_us(const struct waits *waits)
{
	uint64_t time_ns = watch_now_ns(&waits->watch);

	return (waits->due_ns - MIN(waits->due_ns, time_ns)) / 1000 + 1;
}

/* Threads come and go between two looks, and the time of those must not be lost. */
static void book_ended_threads(struct waits *waits, struct process *process)
{
	struct samples *samples = &waits->watch.ledger->samples;

	for (const struct thread *thread; (thread = g_queue_pop_head(&process->ended_threads));) {
		uint64_t known_ns = thread->booked_wait_ns + thread->held_ns;

		if (thread_off_cpu_ns(thread) <= known_ns ||
		    pause_since(&waits->watch.ledger->pause, thread->entry.start_ns))
			continue;

		struct capture_account account = {
			thread->heap.index, samples_node_of_kind(samples, CAPTURE_FRAME_UNKNOWN), 0,
			0
		};

		capture_add_stretch(waits->watch.ledger->writer,
				    &(struct capture_stretch){
					    .start_ns = thread->entry.start_ns,
					    .length_ns = thread->end_ns - thread->entry.start_ns,
					    .weight = thread_off_cpu_ns(thread) - known_ns,
					    .account = samples_account(samples, account),
					    .event = waits->watch.event,
				    });
	}
}

/* It may be that of a program which has started since the drain. The next drain tells. */
static bool is_too_new(const struct process *process, uint32_t tid)
{
	const GArray *listed = process->waits->listed;

	if (!process->image || process_knows_thread(process, tid))
		return false;
	for (guint i = 0; listed && i < listed->len; i++)
		if (g_array_index(listed, uint32_t, i) == tid)
			return false;
	return true;
}

/* Returns NULL if it is gone, or cannot be told yet. */
static struct watched_thread *start_watching(struct waits *waits, struct process *process,
					     uint32_t tid)
{
	struct watched_thread first = { .watch = &waits->watch,
					.process = process,
					.sleepers = &process->waits->sleepers,
					.tid = tid,
					.round = waits->round };

	if (is_too_new(process, tid) || !watched_thread_open(&first))
		return NULL;

	struct watched_thread *watched = g_memdup2(&first, sizeof(first));

	g_hash_table_insert(process->waits->threads, GUINT_TO_POINTER(tid), watched);
	return watched;
}

/* Returns whether it lives. */
static bool look_at_thread(struct waits *waits, struct process *process, uint32_t tid)
{
	struct watched_thread *watched =
		g_hash_table_lookup(process->waits->threads, GUINT_TO_POINTER(tid));

	if (watched) {
		watched->round = waits->round;
		if (!watched_thread_look(watched, process->waits->stalls))
			return false;
	} else if (!(watched = start_watching(waits, process, tid))) {
		return false;
	}
	process->waits->hidden_looks += watched->is_hidden;
	return true;
}

static void look_at_process(struct waits *waits, struct processes *processes,
			    struct process *process)
{
	g_autoptr(GArray) tids = task_list(process->outer_pid);
	GHashTableIter iterator;
	uint32_t survivor = 0;

	if (!process->waits) {
		process->waits = g_new0(struct process_waits, 1);
		process->waits->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		process->waits->stalls = g_array_new(FALSE, FALSE, sizeof(struct capture_stall));
	}
	programs_roster(processes, process);
	for (guint i = 0; i < tids->len; i++)
		if (look_at_thread(waits, process, g_array_index(tids, uint32_t, i)))
			survivor = g_array_index(tids, uint32_t, i);

	uint64_t time_ns = watch_now_ns(&waits->watch);

	g_hash_table_iter_init(&iterator, process->waits->threads);
	for (struct watched_thread *watched;
	     g_hash_table_iter_next(&iterator, NULL, (void **)&watched);) {
		/* A thread that calls exec takes over the id of the first, which has ended. */
		if (watched->round != waits->round ||
		    (watched->has_ended && watched->roster != process->roster)) {
			watched_thread_end(watched, process->waits->stalls, time_ns);
			g_hash_table_iter_remove(&iterator);
		}
	}
	g_clear_pointer(&process->waits->listed, g_array_unref);
	process->waits->listed = g_steal_pointer(&tids);
	book_ended_threads(waits, process);
	if (process->waits->stalls->len && survivor && !task_is_dying(process->outer_pid, survivor))
		g_array_set_size(process->waits->stalls, 0);
	if (process->waits->hidden_looks > HIDDEN_LOOKS_MAX)
		process_add_gap(processes, process, OBSTACLE_UNTRACEABLE);
}

/* The first process is prof-run's own until it calls exec. */
static bool is_starting(const struct process *process)
{
	char name[WIRE_THREAD_NAME_SIZE] = "";

	if (process->index == 1 && !process->image && !process->waits)
		task_read_name(process->outer_pid, process->outer_pid, name, sizeof(name));
	return g_str_equal(name, "prof-run");
}

void waits_poll(struct waits *waits, struct processes *processes)
{
	uint64_t start_ns = watch_now_ns(&waits->watch);

	if (start_ns < waits->due_ns)
		return;
	if (pause_is_on(&waits->watch.ledger->pause)) {
		waits->due_ns = start_ns + INTERVAL_MAX_NS;
		return;
	}

	uint64_t cpu_before_ns = thread_cpu_ns();

	waits->round++;
	for (const GList *link = processes->unsettled.head; link; link = link->next) {
		struct process *process = link->data;

		if (process->outer_pid && !process->is_dead && !process->entry.ended &&
		    !is_starting(process))
			look_at_process(waits, processes, process);
	}

	uint64_t cost_ns = thread_cpu_ns() - cpu_before_ns;

	waits->spent_ns += cost_ns;
	waits->spent_ns -= MIN(waits->spent_ns, waits->watch.interval_ns / COST_SHARE);
	/* One dear round, as when a program's tables are read, must not leave a long blind spell.
	 */
	waits->cost_ns += cost_ns / 8 - waits->cost_ns / 8;
	waits->watch.interval_ns =
		MAX(CLAMP(start_ns / INTERVAL_SHARE, INTERVAL_MIN_NS, INTERVAL_MAX_NS),
		    waits->cost_ns * (waits->spent_ns < BURST_NS ? BURST_COST_SHARE : COST_SHARE));
	/* Uneven, so as not to keep step with a program's own rhythm. */
	waits->due_ns = watch_now_ns(&waits->watch) +
			(uint64_t)((double)waits->watch.interval_ns *
				   g_rand_double_range(waits->random, 0.5, 1.5));
}

void waits_pause_process(struct process *process, uint64_t time_ns)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, process->waits->threads);
	for (struct watched_thread *watched;
	     g_hash_table_iter_next(&iterator, NULL, (void **)&watched);)
		if (!watched->has_ended)
			wait_books_close(&watched->books,
					 MIN(watched->thread->end_ns ?: time_ns, time_ns));
	g_hash_table_remove_all(process->waits->threads);
}

/* After any other status, the wait may be what a handler or a timeout has given up on. */
static bool has_woken_to_exit(const struct process *process, uint32_t thread)
{
	const struct roster *roster = process->roster;

	return process->entry.ending == CAPTURE_ENDING_EXIT && !process->entry.ending_code &&
	       (thread == process->exiting_thread ||
		(roster && roster->threads->len == 1 && !roster->forgotten_threads));
}

void waits_end_process(struct waits *waits, struct process *process, uint64_t time_ns)
{
	g_autofree struct process_waits *own = g_steal_pointer(&process->waits);
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, own->threads);
	for (struct watched_thread *watched;
	     g_hash_table_iter_next(&iterator, NULL, (void **)&watched);)
		watched_thread_end(watched, own->stalls,
				   process->entry.ended ? process->entry.end_ns : time_ns);
	book_ended_threads(waits, process);
	for (guint i = 0; i < own->stalls->len; i++) {
		const struct capture_stall *stall =
			&g_array_index(own->stalls, struct capture_stall, i);

		if (!has_woken_to_exit(process, stall->thread))
			capture_add_stall(waits->watch.ledger->writer, stall);
	}
	g_array_unref(own->stalls);
	g_array_unref(own->listed);
	g_hash_table_unref(own->threads);
	sleepers_deinit(&own->sleepers);
}

void waits_catch_up(struct process *process)
{
	g_autoptr(GList) threads = g_hash_table_get_values(process->waits->threads);

	for (const GList *link = threads; link; link = link->next)
		wait_books_write(&((struct watched_thread *)link->data)->books);
}

void waits_write_stalls(const struct process *process, struct capture_writer *writer,
			uint64_t time_ns)
{
	g_autoptr(GList) threads = g_hash_table_get_values(process->waits->threads);

	for (const GList *link = threads; link; link = link->next) {
		const struct watched_thread *watched = link->data;
		struct capture_stall stall = watched_thread_stall(watched, time_ns);

		if (stall.node && !watched->has_ended && !watched->thread->end_ns)
			capture_add_stall(writer, &stall);
	}
}

void waits_note_needs(const struct process *process, struct needs *needs)
{
	g_autoptr(GList) threads = g_hash_table_get_values(process->waits->threads);
	const GArray *stalls = process->waits->stalls;

	for (const GList *link = threads; link; link = link->next)
		watched_thread_note_needs(link->data, needs);
	for (guint i = 0; i < stalls->len; i++)
		indexes_add(needs->threads, g_array_index(stalls, struct capture_stall, i).thread);
}
