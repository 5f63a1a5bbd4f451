#include "collector/daemon/time/watched_thread.h"

#include "collector/daemon/timeline/timeline_books.h"

/* A sleep this long is worth finding out whether death is what has ended it. */
#define STALL_MIN_NS 10000000u
/* By then, a stack that leads out of the known mappings makes them be read again. */
#define SECOND_LOOK_NS 25000000u
#define READ_MAX_NS 100000u
#define READ_ATTEMPTS 3

static void identify(struct watched_thread *watched, uint64_t time_ns)
{
	struct process *process = watched->process;
	char name[WIRE_THREAD_NAME_SIZE];

	/* One that the agent has reported is kept up to date by that. */
	if (watched->thread && watched->roster == process->roster && watched->thread->is_reported)
		return;
	task_read_name(process->outer_pid, watched->tid, name, sizeof(name));
	watched->thread =
		process_seen_thread(process, watched->watch->ledger, watched->tid, name, time_ns);
	watched->roster = process->roster;
}

/* For a thread with zones, again if the collector was interrupted, which leaves the time in doubt.
 */
static enum task_state read_call(struct watched_thread *watched, struct task_call *call)
{
	for (int attempt = 1;; attempt++) {
		watched->seen_ns = watch_now_ns(watched->watch);

		enum task_state state =
			task_read_call(watched->process->outer_pid, watched->tid, call);

		if (!watched->thread || !watched->thread->zones.last_ns ||
		    watch_now_ns(watched->watch) - watched->seen_ns < READ_MAX_NS ||
		    attempt == READ_ATTEMPTS)
			return state;
	}
}

/* Returns false if the thread is gone. */
static bool find_place(struct watched_thread *watched, struct wait_look *look)
{
	const struct process *process = watched->process;
	struct samples *samples = &watched->watch->ledger->samples;
	struct task_call call;
	enum task_state state = read_call(watched, &call);

	if (state == TASK_GONE)
		return false;
	if (state != TASK_RUNNING || !watched->thread || watched->roster != process->roster)
		identify(watched, look->time_ns);
	look->place = thread_account(watched->thread, 0, 0);
	watched->is_hidden = state == TASK_HIDDEN;
	if (state == TASK_RUNNING)
		return true;
	if (state == TASK_ASLEEP) {
		look->place.node = sleepers_node(
			watched->sleepers, watched->watch->ledger, process,
			(struct sleeper){ watched->tid, look->times.turns, &call }, look->time_ns);
		watched->is_doubtful = !look->place.node || !watched->sleepers->was_whole;
		/* A call that a stop has interrupted goes on under that name. */
		look->place.cause = call.number == SYS_restart_syscall && watched->first_cause &&
						    look->place.node == watched->first_node ?
					    watched->first_cause :
					    causes_find(samples, &watched->watch->sockets, process,
							watched->tid, &call);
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

static void write_off(struct watched_thread *watched)
{
	uint64_t sleeps = task_read_sleeps(watched->process->outer_pid, watched->tid);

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

static void open_books(struct watched_thread *watched, const struct wait_look *look)
{
	const struct process *process = watched->process;
	uint64_t busy_ns = look->times.running_ns + look->times.runnable_ns;
	uint64_t since_ns = look->time_ns - MIN(look->time_ns, watched->watch->interval_ns / 2);
	const struct pause_state *pause = &watched->watch->ledger->pause;
	uint64_t earliest_ns = MAX(process->entry.start_ns, pause->latest.end_ns);
	bool is_new = is_seen_from_birth(pause, process, watched->thread);

	watched->thread->booked_wait_ns += watched->thread->held_ns;
	watched->thread->held_ns = 0;
	if (is_new && watched->thread->is_reported && !watched->thread->entry.is_main)
		since_ns = watched->thread->entry.start_ns + busy_ns;
	wait_books_open(&watched->books, &watched->watch->ledger->samples, watched->watch->event,
			look, CLAMP(since_ns, MIN(earliest_ns, look->time_ns), look->time_ns),
			is_new);
}

struct capture_stall watched_thread_stall(const struct watched_thread *watched, uint64_t end_ns)
{
	const struct wait_books *books = &watched->books;

	return (struct capture_stall){ watched->thread->heap.index,
				       books->place.node,
				       books->place.cause,
				       books->asleep_since_ns,
				       end_ns,
				       watched->holder };
}

void watched_thread_end(struct watched_thread *watched, GArray *stalls, uint64_t time_ns)
{
	wait_books_catch_up(&watched->books);

	const struct wait_books *books = &watched->books;
	struct thread *thread = watched->thread;
	/* Unless its agent has told, it went at some time since the latest look. */
	uint64_t end_ns = thread->end_ns ?: (books->looked_ns + MAX(time_ns, books->looked_ns)) / 2;
	struct capture_stall stall = watched_thread_stall(watched, end_ns);

	if (watched->has_ended)
		return;
	watched->has_ended = true;
	if (thread->end_ns)
		end_ns = MIN(end_ns, books->looked_ns + thread_off_cpu_ns(thread) -
					     MIN(thread_off_cpu_ns(thread), books->booked_ns));
	wait_books_close(&watched->books, end_ns);
	thread->booked_wait_ns += books->booked_ns;
	if (stall.node && !thread->end_ns && watched->roster == watched->process->roster)
		g_array_append_val(stalls, stall);
}

static bool look_again(struct watched_thread *watched, struct wait_look *look)
{
	wait_books_catch_up(&watched->books);

	const struct process *process = watched->process;
	const struct wait_books *books = &watched->books;
	bool has_run = look->times.running_ns != books->times.running_ns ||
		       look->times.turns != books->times.turns;
	bool was_stalled =
		books->place.node && look->time_ns - books->asleep_since_ns > STALL_MIN_NS;

	/* One that has not run is where it was. If it is queued, that shows when it runs. */
	look->place = books->place;
	if (has_run || !look->place.node || watched->roster != process->roster) {
		if (!find_place(watched, look) ||
		    (was_stalled && task_is_dying(process->outer_pid, watched->tid)))
			return false;
	} else if (watched->is_doubtful &&
		   look->time_ns - books->asleep_since_ns > SECOND_LOOK_NS) {
		if (!find_place(watched, look) || task_is_dying(process->outer_pid, watched->tid))
			return false;
		watched->is_doubtful = false;
	} else if (watched->thread->awaited_lock && !watched->awaited_lock) {
		/* Its agent's word came after the look that found it asleep. */
		look->place.cause = watched->thread->awaited_lock;
	}
	look->held_ns = watched->thread->held_ns;
	watched->thread->held_ns = 0;
	if (watched->thread->zones.last_ns)
		wait_books_defer(&watched->books, look, &watched->watch->ledger->timeline->tags,
				 watched->thread, watched->seen_ns);
	else
		wait_books_add(&watched->books, look);
	/* Not for one that is queued: that time is counted only once it gets a CPU. */
	if (has_run && wait_books_are_behind(books, watched->watch->interval_ns))
		write_off(watched);
	return true;
}

static bool read_times(const struct watched_thread *watched, struct wait_look *look)
{
	bool is_there = task_read_times(watched->process->outer_pid, watched->tid, &look->times);

	look->time_ns = watch_now_ns(watched->watch);
	return is_there;
}

static void note_lock(struct watched_thread *watched)
{
	watched->awaited_lock = watched->thread->awaited_lock;
	watched->holder = watched->awaited_lock ? watched->thread->lock_holder : 0;
}

bool watched_thread_open(struct watched_thread *watched)
{
	struct wait_look look = { 0 };

	if (!read_times(watched, &look) || !find_place(watched, &look) || watched->thread->end_ns)
		return false;
	open_books(watched, &look);
	note_lock(watched);
	return true;
}

bool watched_thread_look(struct watched_thread *watched, GArray *stalls)
{
	struct wait_look look = { 0 };

	if (watched->thread->end_ns)
		watched_thread_end(watched, stalls, 0);
	if (watched->has_ended)
		return false;
	watched->seen_ns = watch_now_ns(watched->watch);
	if (!read_times(watched, &look) || !look_again(watched, &look)) {
		watched_thread_end(watched, stalls, look.time_ns);
		return false;
	}
	note_lock(watched);
	return true;
}

void watched_thread_note_needs(const struct watched_thread *watched, struct needs *needs)
{
	indexes_add(needs->threads, watched->thread->heap.index);
	indexes_add(needs->threads, watched->holder);
	/* These may be of a fiber that has ended since. */
	indexes_add(needs->threads, watched->thread->looked_at.thread);
	indexes_add(needs->threads, watched->books.place.thread);
	indexes_add(needs->threads, watched->books.deferred.place.thread);
	for (size_t i = 0; i < LENGTH(watched->books.open); i++)
		indexes_add(needs->threads, watched->books.open[i].account.thread);
}
