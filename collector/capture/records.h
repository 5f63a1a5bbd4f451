/*
 * What a capture holds, as the writer takes it and the reader returns it. docs/capture-format.md
 * gives the encoding.
 *
 * Entries live in tables and refer to each other by index. Index 0 of every table is a blank entry
 * that means "none". Times are nanoseconds since the run began. Strings are arbitrary bytes from
 * the host, and never NULL once read.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collector/capture/records_memory.h"
#include "collector/capture/records_timeline.h"

/* A command line: NUL-terminated arguments, back to back. */
struct capture_command {
	const char *bytes;
	uint32_t size;
};

enum capture_ending {
	CAPTURE_ENDING_UNKNOWN, /* it had not ended, or nobody saw how */
	CAPTURE_ENDING_EXIT,	/* `ending_code` is the exit code */
	CAPTURE_ENDING_SIGNAL,	/* `ending_code` is the signal */
};

enum capture_keep_cause {
	CAPTURE_KEEP_ASKED,
	CAPTURE_KEEP_LIMIT, /* it reached the size that no capture passes unasked */
	CAPTURE_KEEP_DISK,  /* its disk was filling up */
};

/* The run as a whole: the only entry of its table. */
struct capture_run {
	struct capture_command command;
	const char *label;
	const char *recorder; /* the version of prof that wrote it */
	uint64_t start_unix_ns;
	uint64_t duration_ns; /* so far, if the capture is not closed */
	uint32_t pid;
	uint32_t ending, ending_code;
	uint32_t closed;      /* the collector finished the capture */
	uint32_t interrupted; /* recording stopped before the command ended; a gap says why */
	uint64_t lost_events;
	uint32_t heap_off; /* the user asked for none */
	/* Unless the first is 0, heap figures are estimates: see protocol/sampled_heap.h. */
	uint32_t sample_bytes, sample_charge;
	uint32_t seeks_leaks;
	uint32_t running; /* it was closed as a snapshot or a period, and the recording went on */
	uint32_t period;  /* its number, from 1, if the run has several captures */
	/* Before this time only sums are left, so that the file stays within `keep_bytes`. */
	uint64_t history_from_ns, keep_bytes;
	uint32_t keep_cause;	   /* enum capture_keep_cause */
	const char *streamed_from; /* the name of the machine, if it was sent to a profd */
};

/* One of the runs that a merged capture has laid end to end. */
struct capture_part {
	struct capture_command command;
	uint64_t start_unix_ns;
	uint64_t start_ns, duration_ns;
	uint32_t pid;
};

enum capture_symbols {
	CAPTURE_SYMBOLS_PENDING,    /* not looked at before the capture ended */
	CAPTURE_SYMBOLS_UNREADABLE, /* the file was gone or had changed */
	CAPTURE_SYMBOLS_EXPORTED,   /* stripped: only its exported functions have names */
	CAPTURE_SYMBOLS_NAMES,
	CAPTURE_SYMBOLS_LINES,
};

enum capture_module_kind {
	CAPTURE_MODULE_FILE,
	CAPTURE_MODULE_KERNEL,	  /* its frames have no address, which would give its place away */
	CAPTURE_MODULE_GENERATED, /* code that a program has named in a perf map or a jitdump */
};

/* An executable or a shared library. */
struct capture_module {
	const char *path;
	const char *build_id;	 /* hexadecimal, or empty */
	uint32_t symbols;	 /* enum capture_symbols */
	uint32_t kind;		 /* enum capture_module_kind */
	uint64_t size, mtime_ns; /* of the file; both 0 if it could not be had */
};

struct capture_source {
	const char *path;
	/* The file as it was when the capture got its names; all 0 if it could not be read. */
	uint64_t size, mtime_ns, hash;
};

struct capture_function {
	/* Demangled. Without a symbol it is `module+0xoffset`, or `[unknown]` outside any module.
	 */
	const char *name;
	const char *linkage_name; /* empty if the same as `name` */
	uint32_t module;
	uint32_t named; /* 0 where the name was made up as above */
	/* For a function that is local to a source file, that file's name. It parts namesakes. */
	const char *home;
};

/* A line in a function. An inlined function's place leads to the place that called it. */
struct capture_place {
	uint32_t function, source, line;
	uint32_t caller; /* a lower index; 0 for the real function */
};

/* The outermost frame of each stack whose walk stopped early. Its name is `[truncated]`. */
#define CAPTURE_FRAME_TRUNCATED 1

/* A frame that is not code is a whole stack by itself, and stands for costs without one. */
enum capture_frame_kind {
	CAPTURE_FRAME_CODE,
	CAPTURE_FRAME_UNSAMPLED, /* `[unsampled]`: the kernel counted it, and no sample shows it */
	CAPTURE_FRAME_KERNEL,	 /* `[kernel]`: the same, in a kernel that may not be sampled */
	CAPTURE_FRAME_PROFILER,	 /* `[profiler]`: spent by libprof.so, so no cost of the host's */
	CAPTURE_FRAME_RUNNABLE,	 /* `[runnable]`: ready to run, and waiting for a CPU */
	CAPTURE_FRAME_UNKNOWN,	 /* `[unknown]`: a wait whose stack could not be had */
	CAPTURE_FRAME_KINDS
};

/* A code address. */
struct capture_frame {
	/* Inside the call or the sampled instruction: in the ELF file, or else in the process. */
	uint64_t address;
	uint32_t module;
	uint32_t place; /* the innermost. The reader gives one to every frame. */
	uint32_t kind;	/* enum capture_frame_kind */
};

enum capture_rss {
	CAPTURE_RSS_UNKNOWN,
	CAPTURE_RSS_AT_LEAST, /* last read some time before the process ended */
	CAPTURE_RSS_FINAL,
};

struct capture_process {
	uint32_t pid, ppid;
	uint32_t parent; /* a lower index; 0 if outside the tree or unknown */
	uint64_t start_ns, end_ns;
	uint32_t ended; /* if not, `end_ns` is 0, or when its part of a merged capture ends */
	uint32_t ending, ending_code;
	uint64_t peak_rss_bytes;
	uint32_t rss; /* enum capture_rss */
	/* What the kernel charged it, if CPU time was recorded. Its samples add up to the two. */
	uint64_t user_ns, system_ns;
	uint32_t rss_image; /* the one that reached `peak_rss_bytes`, or 0 if unknown */
	const char *label;  /* the run's for its first process, or else its own PROF_LABEL */
	uint32_t folded;    /* unless 0, it is the sum of so many, and has the first one's id */
};

/* One program in one process: a fork starts an image, and so does each exec, in index order. */
struct capture_image {
	uint32_t process;
	struct capture_command command;
	uint64_t start_ns;
	uint32_t heap_measured; /* if not, its heap figures are unknown rather than zero */
	uint32_t locks_measured;
};

struct capture_thread {
	uint32_t image;
	uint32_t tid; /* 0 for no real thread: it holds the unsampled time of all in its image */
	const char *name;
	uint64_t start_ns;
	uint32_t creator;	/* a lower index: the thread that called pthread_create, or 0 */
	uint32_t creation_node; /* the stack of that call */
	uint32_t is_main;	/* in another PID namespace, its id does not show that */
	uint32_t is_fiber;	/* its id is made up, and higher than any that the kernel gives */
	uint32_t folded;	/* as for a process */
	uint32_t ended;		/* by `end_ns`. Only long runs tell, and not of every thread */
	uint64_t end_ns;
};

/* A stretch of time in which nothing was recorded but frees. They are in order, and apart. */
struct capture_pause {
	uint64_t start_ns, end_ns; /* the second is the run's end so far, if it was never resumed */
	uint32_t process;	   /* the one that paused, or 0 for the user */
};

/* All that the program has allocated from pools of one name. It has slices of its own. */
struct capture_pool {
	const char *name;
};

/* Something that the profiler knows it could not see. */
struct capture_gap {
	uint32_t process;   /* 0 if it concerns the whole run */
	const char *kind;   /* a fixed word for programs, such as `static` */
	const char *reason; /* a clause for people, without the process's name */
};

/* A stack: `frame`, called from the stack `parent`, which is a lower index. Node 0 is empty. */
struct capture_node {
	uint32_t parent, frame;
};

enum capture_lock_kind { CAPTURE_LOCK_MUTEX, CAPTURE_LOCK_RWLOCK };

/* A lock that was contended, or all those that lie alike in blocks from one stack. */
struct capture_lock {
	uint32_t kind;	  /* enum capture_lock_kind */
	const char *name; /* the variable that holds it, or else empty */
	uint32_t module;  /* the file that it lies in, or 0 */
	uint32_t node;	  /* the stack that allocated its block, or 0 */
	uint64_t offset;  /* in the variable, or else the file or block, or else the process */
};

enum capture_cause_kind {
	CAPTURE_CAUSE_OTHER, /* some other system call */
	CAPTURE_CAUSE_SLEEP,
	CAPTURE_CAUSE_READ,
	CAPTURE_CAUSE_WRITE,
	CAPTURE_CAUSE_POLL, /* also select, epoll and accept: for something to do */
	CAPTURE_CAUSE_SIGNAL,
	CAPTURE_CAUSE_CHILD,
	CAPTURE_CAUSE_JOIN,
	CAPTURE_CAUSE_FUTEX, /* the stack tells a condition variable from other uses */
	CAPTURE_CAUSE_LOCK,
	CAPTURE_CAUSE_FAULT, /* for a page, outside any system call */
	CAPTURE_CAUSE_STOPPED,
	CAPTURE_CAUSE_KINDS
};

/* What a thread waited for. */
struct capture_cause {
	uint32_t kind;	    /* enum capture_cause_kind */
	const char *call;   /* the system call, or empty */
	const char *object; /* such as `/var/log/a.log`, `a pipe` or `TCP 10.0.0.1:443`; or empty */
	uint32_t lock;
};

/* A thread that was still waiting when its process, or the recording, ended. */
struct capture_stall {
	uint32_t thread, node, cause;
	uint64_t since_ns, until_ns;
	uint32_t holder; /* the thread that had the lock, if that is known */
};

/* What costs are charged to: one stack in one thread. The profiler's frames are left out. */
struct capture_account {
	uint32_t thread; /* 0 for a cost that is known only of the whole tree */
	uint32_t node;
	uint32_t cause; /* of a wait, if that is known */
	uint32_t scope; /* the zones that the thread was in */
};

enum capture_sampler {
	CAPTURE_SAMPLER_NONE, /* the event was not measured, and `problem` says why */
	CAPTURE_SAMPLER_PERF,
	CAPTURE_SAMPLER_TIMER,
	CAPTURE_SAMPLER_PROC, /* the collector looks at each thread in /proc */
	CAPTURE_SAMPLER_HOOKS,
};

/* Something that the run was asked to sample. */
struct capture_event {
	const char *name;      /* that of its metric: `cpu`, `wait`, `page-faults`... */
	uint32_t sampler;      /* enum capture_sampler */
	uint32_t frequency;    /* the samples asked for in each second that a thread runs */
	uint32_t sees_kernel;  /* perf's samples fall in the kernel too, and have its frames */
	uint32_t stack_bytes;  /* the most that perf copies of a stack */
	uint64_t lost_samples; /* what they stood for is part of the unsampled rest */
	/* A clause for people: why the sampler is not perf, or what went wrong with it; or empty.
	 */
	const char *problem;
};

/* Samples are not in order of time. One of a frame that is not code may stand for any amount. */
struct capture_sample {
	uint64_t time_ns; /* stored to the microsecond */
	uint64_t weight;  /* nanoseconds, or events */
	uint32_t account, event;
};

/*
 * A sum that built up over a stretch of time: of `wait`, `lock-wait` or `lock-hold`; or of `count`
 * samples from before the run's `history_from_ns`.
 */
struct capture_stretch {
	uint64_t start_ns, length_ns; /* stored to the microsecond */
	uint64_t weight;
	/* For a lock: how many waits began in the stretch, and the longest so far of any in it. */
	uint64_t count, worst_ns;
	uint32_t account, event;
};

static inline void capture_stretch_add(struct capture_stretch *sum,
				       const struct capture_stretch *part)
{
	uint64_t end_ns = sum->start_ns + sum->length_ns;

	if (part->start_ns + part->length_ns > end_ns)
		end_ns = part->start_ns + part->length_ns;
	if (part->start_ns < sum->start_ns)
		sum->start_ns = part->start_ns;
	if (part->worst_ns > sum->worst_ns)
		sum->worst_ns = part->worst_ns;
	sum->length_ns = end_ns - sum->start_ns;
	sum->weight += part->weight;
	sum->count += part->count;
}

/* The tables whose entries are written one at a time, and may be written again to update them. */
#define CAPTURE_TABLES(X)                   \
	X(1, RUN, run, runs)                \
	X(54, PART, part, parts)            \
	X(2, MODULE, module, modules)       \
	X(3, SOURCE, source, sources)       \
	X(4, FUNCTION, function, functions) \
	X(5, PLACE, place, places)          \
	X(6, FRAME, frame, frames)          \
	X(7, PROCESS, process, processes)   \
	X(8, IMAGE, image, images)          \
	X(9, THREAD, thread, threads)       \
	X(10, GAP, gap, gaps)               \
	X(11, EVENT, event, events)         \
	X(16, LOCK, lock, locks)            \
	X(17, CAUSE, cause, causes)         \
	X(18, STALL, stall, stalls)         \
	X(20, READING, reading, readings)   \
	X(21, HOLDING, holding, holdings)   \
	X(23, SCAN, scan, scans)            \
	X(24, VERDICT, verdict, verdicts)   \
	X(25, TIE, tie, ties)               \
	X(40, PAUSE, pause, pauses)         \
	X(41, POOL, pool, pools)            \
	X(26, TAG, tag, tags)               \
	X(27, SCOPE, scope, scopes)         \
	X(30, TALLY, tally, tallies)        \
	X(22, SNAPSHOT, snapshot, snapshots)

enum capture_kind {
#define AS_KIND(id, NAME, name, plural) CAPTURE_##NAME = (id),
	CAPTURE_TABLES(AS_KIND)
#undef AS_KIND
	/* These only grow, in batches. */
	CAPTURE_NODE = 12,
	CAPTURE_ACCOUNT = 13,
	CAPTURE_SAMPLE = 14,
	CAPTURE_SLICE = 15,
	CAPTURE_STRETCH = 19,
	CAPTURE_ACCOUNT_SCOPES = 28,
	CAPTURE_ITEMS = 29,
	/* These are in no file by themselves, but parts of a slice and of a batch of items. */
	CAPTURE_HEAP_ROW = 46,
	CAPTURE_ITEM = 47,
	CAPTURE_POOL_SLICE = 42,
	CAPTURE_KINDS = 64 /* not all are in use */
};
