#include "collector/daemon/waits.h"

#include <unistd.h>

#include "collector/daemon/causes.h"
#include "collector/daemon/programs.h"
#include "collector/daemon/sleepers.h"
#include "collector/daemon/timeline_books.h"
#include "collector/daemon/wait_books.h"

/* The interval is a share of the time so far, and longer if the looks would take too much of it. */
#define INTERVAL_MIN_NS 2000000u
#define INTERVAL_MAX_NS 10000000u
#define INTERVAL_SHARE 500
#define COST_SHARE 40
/* A burst of threads may be looked at more closely, for as long as this much more CPU time lasts.
 */
#define BURST_COST_SHARE 4
#define BURST_NS 50000000u
/* A sleep this long is worth finding out whether death is what has ended it. */
#define STALL_MIN_NS 10000000u
/* By then, a stack that leads out of the known mappings makes them be read again. */
#define SECOND_LOOK_NS 25000000u
/* A process that hides for less was probably in the middle of exec or exit. */
#define HIDDEN_LOOKS_MAX 10
#define READ_MAX_NS 100000u
#define READ_ATTEMPTS 3

struct waits {
	struct ledger *ledger;
	uint32_t event;
	uint64_t interval_ns, due_ns;
	uint64_t round, cost_ns; /* the second is an average */
	uint64_t spent_ns;	 /* beyond the share */
	GRand *random;
	struct sockets sockets;
};

struct watched_thread {
	struct wait_books books;
	struct thread *thread;
	const struct roster *roster;	  /* of that thread */
	uint64_t round;			  /* the latest that found it */
	uint64_t seen_ns;		  /* a time at which it was in its latest place */
	uint64_t sleeps;		  /* as last read */
	uint32_t awaited_lock, holder;	  /* as of the latest look */
	uint32_t first_node, first_cause; /* of the first look that found its latest stack */
	bool is_doubtful; /* its stack was cut, perhaps only since the mappings were out of date */
	bool is_hidden, has_ended;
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
	struct waits waits = { ledger, event, INTERVAL_MIN_NS, INTERVAL_MIN_NS, .round = 0 };

	if (!is_counted)
		return NULL;
	waits.random = g_rand_new_with_seed((uint32_t)monotonic_ns());
	return g_memdup2(&waits, sizeof(waits));
}

void waits_free(struct waits *waits)
{
	sockets_deinit(&waits->sockets);
	g_rand_free(waits->random);
	g_free(waits);
}

static uint64_t now_ns(const struct waits *waits)
{
	return monotonic_ns() - waits->ledger->clock.start_ns;
}

uint64_t waits_due_in_us(const struct waits *waits)
{
	uint64_t time_ns = now_ns(waits);

	return (waits->due_ns - MIN(waits->due_ns, time_ns)) / 1000 + 1;
}

static void identify(struct waits *waits, struct process *process, uint32_t tid,
		     struct watched_thread *watched, uint64_t time_ns)
{
	char name[WIRE_THREAD_NAME_SIZE];

	/* One that the agent has reported is kept up to date by that. */
	if (watched->thread && watched->roster == process->roster && watched->thread->is_reported)
		return;
	task_read_name(process->outer_pid, tid, name, sizeof(name));
	watched->thread = process_seen_thread(process, waits->ledger, tid, name, time_ns);
	watched->roster = process->roster;
}

/* For a thread with zones, again if the collector was interrupted, which leaves the time in doubt.
 */
static enum task_state read_call(const struct waits *waits, const struct process *process,
				 uint32_t tid, struct watched_thread *watched,
				 struct task_call *call)
{
	for (int attempt = 1;; attempt++) {
		watched->seen_ns = now_ns(waits);

		enum task_state state = task_read_call(process->outer_pid, tid, call);

		if (!watched->thread || !watched->thread->zones.last_ns ||
		    now_ns(waits) - watched->seen_ns < READ_MAX_NS || attempt == READ_ATTEMPTS)
			return state;
	}
}

/* Returns false if the thread is gone. */
static bool find_place(struct waits *waits, struct process *process, uint32_t tid,
		       struct watched_thread *watched, struct wait_look *look)
{
	struct samples *samples = &waits->ledger->samples;
	struct task_call call;
	enum task_state state = read_call(waits, process, tid, watched, &call);

	if (state == TASK_GONE)
		return false;
	if (state != TASK_RUNNING || !watched->thread || watched->roster != process->roster)
		identify(waits, process, tid, watched, look->time_ns);
	look->place = thread_account(watched->thread, 0, 0);
	watched->is_hidden = state == TASK_HIDDEN;
	if (state == TASK_RUNNING)
		return true;
	if (state == TASK_ASLEEP) {
		look->place.node = sleepers_node(&process->waits->sleepers, waits->ledger, process,
						 (struct sleeper){ tid, look->times.turns, &call },
						 look->time_ns);
		watched->is_doubtful = !look->place.node || !process->waits->sleepers.was_whole;
		/* A call that a stop has interrupted goes on under that name. */
		look->place.cause =
			call.number == SYS_restart_syscall && watched->first_cause &&
					look->place.node == watched->first_node ?
				watched->first_cause :
				causes_find(samples, &waits->sockets, process, tid, &call);
		if (look->place.node != watched->first_node) {
			watched->first_node = look->place.node;
			watched->first_cause = look->place.cause;
		}
	}
	if (state == TASK_HIDDEN || call.number == SYS_futex)
		look->place.cause = watched->thread->awaited_lock ?: look->place.cause;
	look->place.node = look->place.node ?: samples_node_of_kind(samples, CAPTURE_FRAME_UNKNOWN);
	return true;
}

static void write_off(const struct process *process, uint32_t tid, struct watched_thread *watched)
{
	uint64_t sleeps = task_read_sleeps(process->outer_pid, tid);

	wait_books_write_off(&watched->books, sleeps == watched->sleeps ? CAPTURE_FRAME_RUNNABLE :
									  CAPTURE_FRAME_UNKNOWN);
	watched->sleeps = sleeps;
}

/* Whether all that the kernel has counted for the thread lies in the recording. */
static bool is_seen_from_birth(const struct pause_state *pause, const struct process *process,
			       const struct thread *thread)
{
	if (thread->entry.is_main)
		return process->index != 1 && !pause_since(pause, process->entry.start_ns);
	if (!pause->turns && !pause->began_late)
		return true;
	return thread->entry.creator && !pause_since(pause, thread->entry.start_ns);
}

static void open_books(struct waits *waits, const struct process *process,
		       struct watched_thread *watched, const struct wait_look *look)
{
	uint64_t busy_ns = look->times.running_ns + look->times.runnable_ns;
	uint64_t since_ns = look->time_ns - MIN(look->time_ns, waits->interval_ns / 2);
	const struct pause_state *pause = &waits->ledger->pause;
	uint64_t earliest_ns = MAX(process->entry.start_ns, pause->latest.end_ns);
	bool is_new = is_seen_from_birth(pause, process, watched->thread);

	watched->thread->booked_wait_ns += watched->thread->held_ns;
	watched->thread->held_ns = 0;
	if (is_new && watched->thread->is_reported && !watched->thread->entry.is_main)
		since_ns = watched->thread->entry.start_ns + busy_ns;
	wait_books_open(&watched->books, &waits->ledger->samples, waits->event, look,
			CLAMP(since_ns, MIN(earliest_ns, look->time_ns), look->time_ns), is_new);
}

/* For a thread whose agent has told of its end. */
static uint64_t off_cpu_ns(const struct thread *thread)
{
	uint64_t life_ns = thread->end_ns - MIN(thread->end_ns, thread->entry.start_ns);

	return life_ns - MIN(life_ns, thread->cpu_ns);
}

/* Threads come and go between two looks, and the time of those must not be lost. */
static void book_ended_threads(struct waits *waits, struct process *process)
{
	struct samples *samples = &waits->ledger->samples;

	for (const struct thread *thread; (thread = g_queue_pop_head(&process->ended_threads));) {
		uint64_t known_ns = thread->booked_wait_ns + thread->held_ns;

		if (off_cpu_ns(thread) <= known_ns ||
		    pause_since(&waits->ledger->pause, thread->entry.start_ns))
			continue;

		struct capture_account account = {
			thread->heap.index, samples_node_of_kind(samples, CAPTURE_FRAME_UNKNOWN), 0,
			0
		};

		capture_add_stretch(waits->ledger->writer,
				    &(struct capture_stretch){
					    .start_ns = thread->entry.start_ns,
					    .length_ns = thread->end_ns - thread->entry.start_ns,
					    .weight = off_cpu_ns(thread) - known_ns,
					    .account = samples_account(samples, account),
					    .event = waits->event,
				    });
	}
}

static struct capture_stall stall_of(const struct watched_thread *watched, uint64_t end_ns)
{
	const struct wait_books *books = &watched->books;

	return (struct capture_stall){ watched->thread->heap.index,
				       books->place.node,
				       books->place.cause,
				       books->asleep_since_ns,
				       end_ns,
				       watched->holder };
}

static void end_thread(struct process_waits *waits, struct watched_thread *watched,
		       uint64_t time_ns)
{
	wait_books_catch_up(&watched->books);

	const struct wait_books *books = &watched->books;
	struct thread *thread = watched->thread;
	/* Unless its agent has told, it went at some time since the latest look. */
	uint64_t end_ns = thread->end_ns ?: (books->looked_ns + MAX(time_ns, books->looked_ns)) / 2;
	struct capture_stall stall = stall_of(watched, end_ns);

	if (watched->has_ended)
		return;
	watched->has_ended = true;
	if (thread->end_ns)
		end_ns = MIN(end_ns, books->looked_ns + off_cpu_ns(thread) -
					     MIN(off_cpu_ns(thread), books->booked_ns));
	wait_books_close(&watched->books, end_ns);
	thread->booked_wait_ns += books->booked_ns;
	if (stall.node && !thread->end_ns)
		g_array_append_val(waits->stalls, stall);
}

static bool look_again(struct waits *waits, struct process *process, uint32_t tid,
		       struct watched_thread *watched, struct wait_look *look)
{
	wait_books_catch_up(&watched->books);

	const struct wait_books *books = &watched->books;
	bool has_run = look->times.running_ns != books->times.running_ns ||
		       look->times.turns != books->times.turns;
	bool was_stalled =
		books->place.node && look->time_ns - books->asleep_since_ns > STALL_MIN_NS;

	/* One that has not run is where it was. If it is queued, that shows when it runs. */
	look->place = books->place;
	if (has_run || !look->place.node || watched->roster != process->roster) {
		if (!find_place(waits, process, tid, watched, look) ||
		    (was_stalled && task_is_dying(process->outer_pid, tid)))
			return false;
	} else if (watched->is_doubtful &&
		   look->time_ns - books->asleep_since_ns > SECOND_LOOK_NS) {
		if (!find_place(waits, process, tid, watched, look) ||
		    task_is_dying(process->outer_pid, tid))
			return false;
		watched->is_doubtful = false;
	} else if (watched->thread->awaited_lock && !watched->awaited_lock) {
		/* Its agent's word came after the look that found it asleep. */
		look->place.cause = watched->thread->awaited_lock;
	}
	look->held_ns = watched->thread->held_ns;
	watched->thread->held_ns = 0;
	if (watched->thread->zones.last_ns)
		wait_books_defer(&watched->books, look, &waits->ledger->timeline->tags,
				 watched->thread, watched->seen_ns);
	else
		wait_books_add(&watched->books, look);
	/* Not for one that is queued: that time is counted only once it gets a CPU. */
	if (has_run && wait_books_are_behind(books, waits->interval_ns))
		write_off(process, tid, watched);
	return true;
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

/* Returns whether it lives. */
static bool look_at_thread(struct waits *waits, struct process *process, uint32_t tid)
{
	struct watched_thread *watched =
		g_hash_table_lookup(process->waits->threads, GUINT_TO_POINTER(tid));
	struct watched_thread first = { 0 };
	struct wait_look look = { 0 };

	if (watched)
		watched->round = waits->round;
	if (watched && watched->thread->end_ns)
		end_thread(process->waits, watched, 0);
	if (watched ? watched->has_ended : is_too_new(process, tid))
		return false;
	if (watched)
		watched->seen_ns = now_ns(waits);

	bool is_there = task_read_times(process->outer_pid, tid, &look.times);

	look.time_ns = now_ns(waits);
	if (!watched) {
		if (!is_there || !find_place(waits, process, tid, &first, &look) ||
		    first.thread->end_ns)
			return false;
		first.round = waits->round;
		open_books(waits, process, &first, &look);
		g_hash_table_insert(process->waits->threads, GUINT_TO_POINTER(tid),
				    watched = g_memdup2(&first, sizeof(first)));
	} else if (!is_there || !look_again(waits, process, tid, watched, &look)) {
		end_thread(process->waits, watched, look.time_ns);
		return false;
	}
	process->waits->hidden_looks += watched->is_hidden;
	watched->awaited_lock = watched->thread->awaited_lock;
	watched->holder = watched->awaited_lock ? watched->thread->lock_holder : 0;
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

	uint64_t time_ns = now_ns(waits);

	g_hash_table_iter_init(&iterator, process->waits->threads);
	for (struct watched_thread *watched;
	     g_hash_table_iter_next(&iterator, NULL, (void **)&watched);) {
		/* A thread that calls exec takes over the id of the first, which has ended. */
		if (watched->round != waits->round ||
		    (watched->has_ended && watched->roster != process->roster)) {
			end_thread(process->waits, watched, time_ns);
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
	uint64_t start_ns = now_ns(waits);

	if (start_ns < waits->due_ns)
		return;
	if (pause_is_on(&waits->ledger->pause)) {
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
	waits->spent_ns -= MIN(waits->spent_ns, waits->interval_ns / COST_SHARE);
	/* One dear round, as when a program's tables are read, must not leave a long blind spell.
	 */
	waits->cost_ns += cost_ns / 8 - waits->cost_ns / 8;
	waits->interval_ns =
		MAX(CLAMP(start_ns / INTERVAL_SHARE, INTERVAL_MIN_NS, INTERVAL_MAX_NS),
		    waits->cost_ns * (waits->spent_ns < BURST_NS ? BURST_COST_SHARE : COST_SHARE));
	/* Uneven, so as not to keep step with a program's own rhythm. */
	waits->due_ns = now_ns(waits) + (uint64_t)((double)waits->interval_ns *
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

void waits_end_process(struct waits *waits, struct process *process, uint64_t time_ns)
{
	g_autofree struct process_waits *own = g_steal_pointer(&process->waits);
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, own->threads);
	for (struct watched_thread *watched;
	     g_hash_table_iter_next(&iterator, NULL, (void **)&watched);) {
		end_thread(own, watched, process->entry.ended ? process->entry.end_ns : time_ns);
	}
	book_ended_threads(waits, process);
	for (guint i = 0; i < own->stalls->len; i++)
		capture_add_stall(waits->ledger->writer,
				  &g_array_index(own->stalls, struct capture_stall, i));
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
		struct capture_stall stall = stall_of(watched, time_ns);

		if (stall.node && !watched->has_ended && !watched->thread->end_ns)
			capture_add_stall(writer, &stall);
	}
}

void waits_note_needs(const struct process *process, struct needs *needs)
{
	g_autoptr(GList) threads = g_hash_table_get_values(process->waits->threads);
	const GArray *stalls = process->waits->stalls;

	for (const GList *link = threads; link; link = link->next) {
		const struct watched_thread *watched = link->data;

		indexes_add(needs->threads, watched->thread->heap.index);
		indexes_add(needs->threads, watched->holder);
		/* These may be of a fiber that has ended since. */
		indexes_add(needs->threads, watched->thread->looked_at.thread);
		indexes_add(needs->threads, watched->books.place.thread);
		indexes_add(needs->threads, watched->books.deferred.place.thread);
		for (size_t i = 0; i < LENGTH(watched->books.open); i++)
			indexes_add(needs->threads, watched->books.open[i].account.thread);
	}
	for (guint i = 0; i < stalls->len; i++)
		indexes_add(needs->threads, g_array_index(stalls, struct capture_stall, i).thread);
}
