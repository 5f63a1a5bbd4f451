#include "collector/analysis/wait_kinds.h"

#include "collector/analysis/names.h"

enum { MAX_WALK_STEPS = 48 };

const struct wait_kind_info wait_kinds[WAIT_KINDS] = {
	[WAIT_UNKNOWN] = { "unknown", "something unknown", .preposition = "for" },
	[WAIT_QUEUED] = { "runnable", "queue for a CPU", .preposition = "in the" },
	[WAIT_SLEEP] = { "sleep", "sleep", .preposition = "in a" },
	[WAIT_READ] = { "read", "read", .preposition = "on a" },
	[WAIT_WRITE] = { "write", "write", .preposition = "on a" },
	[WAIT_POLL] = { "poll", "input", "for", .is_for_outside = true },
	[WAIT_EVENTS] = { "events", "events", "for", .is_for_outside = true },
	[WAIT_SIGNAL] = { "signal", "signal", "for a", .is_for_outside = true },
	[WAIT_CHILD] = { "child", "child process", .preposition = "for a" },
	[WAIT_JOIN] = { "join", "join of a thread", .preposition = "in a" },
	[WAIT_LOCK] = { "lock", "lock", .preposition = "on the" },
	[WAIT_MUTEX] = { "mutex", "mutex", .preposition = "on a" },
	[WAIT_RWLOCK] = { "rwlock", "rwlock", .preposition = "on an" },
	[WAIT_STDIO_LOCK] = { "stdio-lock", "lock of a stdio stream", .preposition = "on the" },
	[WAIT_MALLOC_LOCK] = { "malloc-lock", "allocator's lock", .preposition = "on the" },
	[WAIT_INTERPRETER_LOCK] = { "interpreter-lock", "interpreter's lock",
				    .preposition = "on the" },
	[WAIT_ONCE] = { "once", "one-time initialisation", .preposition = "for a" },
	[WAIT_BARRIER] = { "barrier", "barrier", .preposition = "at a" },
	[WAIT_CONDITION] = { "condition", "condition variable", "on a", .is_for_peers = true },
	[WAIT_SEMAPHORE] = { "semaphore", "semaphore", "on a", .is_for_peers = true },
	[WAIT_FUTEX] = { "futex", "futex", "on a", .is_for_peers = true },
	[WAIT_FAULT] = { "page-fault", "page fault", .preposition = "on a" },
	[WAIT_STOPPED] = { "stopped", "stopped by a signal or debugger", .preposition = "while" },
	[WAIT_CALL] = { "call", "system call", .preposition = "in" },
};

/*
 * Parts of the names of the runtime's functions. They cover the exported ones, which have names
 * without debug info too. One is often built on another, so the first that a stack has wins.
 */
static const struct clue {
	const char *text;
	enum wait_kind kind;
	bool is_in_program;
} clues[] = {
#define IN_RUNTIME(KIND, text)           \
	{                                \
		text, WAIT_##KIND, false \
	}
	{ "take_gil", WAIT_INTERPRETER_LOCK, true },
	IN_RUNTIME(MALLOC_LOCK, "malloc"),
	IN_RUNTIME(MALLOC_LOCK, "calloc"),
	IN_RUNTIME(MALLOC_LOCK, "realloc"),
	IN_RUNTIME(MALLOC_LOCK, "memalign"),
	IN_RUNTIME(MALLOC_LOCK, "free"),
	IN_RUNTIME(JOIN, "pthread_join"),
	IN_RUNTIME(JOIN, "pthread_clockjoin"),
	IN_RUNTIME(JOIN, "thread::join"),
	IN_RUNTIME(JOIN, "thread::scoped::scope"),
	IN_RUNTIME(ONCE, "pthread_once"),
	IN_RUNTIME(ONCE, "__cxa_guard"),
	IN_RUNTIME(ONCE, "Once::call"),
	IN_RUNTIME(BARRIER, "barrier"),
	IN_RUNTIME(BARRIER, "latch::"),
	IN_RUNTIME(SEMAPHORE, "sem_"),
	IN_RUNTIME(SEMAPHORE, "semaphore"),
	IN_RUNTIME(CONDITION, "pthread_cond_"),
	IN_RUNTIME(CONDITION, "cnd_"),
	IN_RUNTIME(CONDITION, "Condvar"),
	IN_RUNTIME(STDIO_LOCK, "_IO_"),
	IN_RUNTIME(STDIO_LOCK, "printf"),
	IN_RUNTIME(STDIO_LOCK, "puts"),
	IN_RUNTIME(STDIO_LOCK, "putc"),
	IN_RUNTIME(STDIO_LOCK, "getc"),
	IN_RUNTIME(STDIO_LOCK, "fgets"),
	IN_RUNTIME(STDIO_LOCK, "fread"),
	IN_RUNTIME(STDIO_LOCK, "fwrite"),
	IN_RUNTIME(STDIO_LOCK, "fflush"),
	IN_RUNTIME(STDIO_LOCK, "flockfile"),
	IN_RUNTIME(STDIO_LOCK, "io::stdio"),
	IN_RUNTIME(RWLOCK, "rwlock"),
	IN_RUNTIME(MUTEX, "mutex"),
	IN_RUNTIME(MUTEX, "mtx_"),
	IN_RUNTIME(MUTEX, "lll_lock_wait"),
#undef IN_RUNTIME
};

enum { NO_CLUE = G_N_ELEMENTS(clues) };

struct wait_sorter {
	const struct capture *capture;
	struct blame *blame;
	uint8_t *clues; /* by function: the index of its clue, plus one; 0 until it is known */
};

struct wait_sorter *wait_sorter_new(const struct capture *capture, struct blame *blame)
{
	struct wait_sorter sorter = { capture, blame, g_new0(uint8_t, capture->function_count) };

	return g_memdup2(&sorter, sizeof(sorter));
}

void wait_sorter_free(struct wait_sorter *sorter)
{
	g_free(sorter->clues);
	g_free(sorter);
}

uint32_t call_walk_next(struct call_walk *walk)
{
	const struct capture *capture = walk->capture;

	if (walk->steps++ >= MAX_WALK_STEPS)
		return 0;
	walk->place = capture->places[walk->place].caller;
	if (!walk->place && walk->node) {
		walk->place = node_place(capture, walk->node);
		walk->node = capture->nodes[walk->node].parent;
	}
	return walk->place;
}

static unsigned clue_of(struct wait_sorter *sorter, uint32_t index, bool is_in_program)
{
	const struct capture_function *function = &sorter->capture->functions[index];

	if (!sorter->clues[index]) {
		g_autofree char *name = name_shorten(function->named ? function->name : "");
		unsigned clue = 0;

		while (clue < NO_CLUE && (clues[clue].is_in_program != is_in_program ||
					  !strstr(name, clues[clue].text)))
			clue++;
		sorter->clues[index] = (uint8_t)(clue + 1);
	}
	return sorter->clues[index] - 1u;
}

static enum wait_kind kind_of_futex(struct wait_sorter *sorter, uint32_t node)
{
	struct call_walk walk = { sorter->capture, .node = node };
	unsigned best = NO_CLUE;
	bool is_in_program = false;

	while (!is_in_program && call_walk_next(&walk)) {
		is_in_program = blame_role(sorter->blame, walk.place) < ROLE_RUNTIME;
		best = MIN(best, clue_of(sorter, sorter->capture->places[walk.place].function,
					 is_in_program));
	}
	return best == NO_CLUE ? WAIT_FUTEX : clues[best].kind;
}

static bool is_for_events(const struct capture_cause *cause)
{
	static const char *const calls[] = { "epoll_wait", "epoll_pwait", "epoll_pwait2",
					     "accept",	   "accept4",	  NULL };
	static const char *const objects[] = { "[eventfd]", "[signalfd]", "[timerfd]", "inotify",
					       NULL };

	return g_strv_contains(calls, cause->call) ||
	       (cause->kind == CAPTURE_CAUSE_READ && g_strv_contains(objects, cause->object));
}

enum wait_kind wait_sorter_kind(struct wait_sorter *sorter, uint32_t node, uint32_t index)
{
	static const enum wait_kind by_cause[CAPTURE_CAUSE_KINDS] = {
		[CAPTURE_CAUSE_OTHER] = WAIT_CALL,  [CAPTURE_CAUSE_SLEEP] = WAIT_SLEEP,
		[CAPTURE_CAUSE_READ] = WAIT_READ,   [CAPTURE_CAUSE_WRITE] = WAIT_WRITE,
		[CAPTURE_CAUSE_POLL] = WAIT_POLL,   [CAPTURE_CAUSE_SIGNAL] = WAIT_SIGNAL,
		[CAPTURE_CAUSE_CHILD] = WAIT_CHILD, [CAPTURE_CAUSE_JOIN] = WAIT_JOIN,
		[CAPTURE_CAUSE_FAULT] = WAIT_FAULT, [CAPTURE_CAUSE_STOPPED] = WAIT_STOPPED,
	};
	const struct capture_cause *cause = &sorter->capture->causes[index];

	if (stack_kind(sorter->capture, node) == CAPTURE_FRAME_RUNNABLE)
		return WAIT_QUEUED;
	if (!index || cause->kind >= CAPTURE_CAUSE_KINDS)
		return WAIT_UNKNOWN;
	if (cause->kind == CAPTURE_CAUSE_LOCK)
		return cause->lock ? WAIT_LOCK : WAIT_MUTEX;
	if (cause->kind == CAPTURE_CAUSE_FUTEX)
		return kind_of_futex(sorter, node);
	return is_for_events(cause) ? WAIT_EVENTS : by_cause[cause->kind];
}
