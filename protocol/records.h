/*
 * What a thread writes to its ring: 64-bit words. A record's first word holds its kind in the low
 * four bits and a value, mostly an address, in the rest. Any change here, in tree.h or in
 * handshake.h needs a new WIRE_VERSION.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/resource.h>

#define WIRE_VERSION 2

enum wire_kind {
	/* The value is the time, in ticks, of every record up to the next of this kind. */
	WIRE_TIME = 1,
	/* A struct wire_alloc. It is published after the real call. */
	WIRE_ALLOC,
	/* The value is an id, from 1 and in order, for the stack of the WIRE_ALLOC before it. */
	WIRE_REMEMBER,
	/* A struct wire_known_alloc. */
	WIRE_KNOWN_ALLOC,
	/* A struct wire_alloc, but only the stack counts: it is that of the next message. */
	WIRE_STACK,
	/* The value is the upper half of the next allocation's size. */
	WIRE_SIZE_HIGH,
	/* Published before the real call. */
	WIRE_FREE,
	/*
	 * A free by a function that may fail, like realloc, or may call another hook, which then
	 * reports the block again or reports the real block around it.
	 */
	WIRE_RELEASE,
	WIRE_RELEASE_FAILED,
	/* A struct wire_message. */
	WIRE_MESSAGE,
	/* The next record is at the start of the ring. */
	WIRE_WRAP,
	/* The value is its own time. A byte with the length of its name follows, then that name. */
	WIRE_ZONE_BEGIN = 12,
	WIRE_ZONE_END,
};

#define WIRE_KIND_BITS 4
#define WIRE_WORD(kind, value) ((uint64_t)(value) << WIRE_KIND_BITS | (kind))
#define WIRE_KIND(word) ((word) & ((1 << WIRE_KIND_BITS) - 1))
#define WIRE_VALUE(word) ((word) >> WIRE_KIND_BITS)
#define WIRE_PADDED(size) (((size) + 7) & ~(size_t)7)

#define WIRE_ZONE_NAME_MAX UINT8_MAX
#define WIRE_ZONE_BEGIN_SIZE(length) (sizeof(uint64_t) + WIRE_PADDED((length) + 1))

/* A deeper stack keeps its innermost frames, below WIRE_FRAME_TRUNCATED. */
#define WIRE_MAX_DEPTH 16384

/* The stack is the ring's previous one cut to `kept` frames, then `added` more, outermost first. */
struct wire_alloc {
	uint64_t word;
	uint32_t size;
	uint16_t kept, added;
	uint32_t frames[];
};
_Static_assert(sizeof(struct wire_alloc) == 16, "wire layout changed: bump WIRE_VERSION");

/* An allocation at a remembered stack. It leaves the ring's previous stack as it is. */
struct wire_known_alloc {
	uint64_t word;
	uint32_t size, stack_id;
};
_Static_assert(sizeof(struct wire_known_alloc) == 16, "wire layout changed: bump WIRE_VERSION");

/* Frame and module ids belong to one image and its fork children. A wire_frame message defines all
 * but these. */
enum {
	WIRE_FRAME_PROFILER, /* a hook's own frame, which no stack shows */
	WIRE_FRAME_TRUNCATED,
	WIRE_FRAME_FIRST,
};

/* Why a program, or some of its work, cannot be followed. The texts are in the collector's gaps.c.
 */
enum wire_obstacle {
	OBSTACLE_NONE,
	OBSTACLE_STATIC,
	OBSTACLE_SET_ID,
	OBSTACLE_32_BIT,
	OBSTACLE_FOREIGN,
	OBSTACLE_OTHER_LIBC,
	OBSTACLE_OLD_LIBC,
	OBSTACLE_SANITIZER,
	OBSTACLE_OWN_MALLOC,
	OBSTACLE_PRELOAD_ORDER,
	OBSTACLE_LIBRARY_UNREACHABLE,
	OBSTACLE_OTHER_PROFILER,
	OBSTACLE_NO_INTERPRETER,
	OBSTACLE_TOO_LARGE,
	OBSTACLE_DEEPBIND,
	OBSTACLE_SHELL_UNREACHED,
	OBSTACLE_NO_TIMER,
	OBSTACLE_DLMOPEN,
	OBSTACLE_CONFINED,
	OBSTACLE_HEADER_VERSION,
	OBSTACLE_LOADED_LATE,
	OBSTACLE_NOT_RUN,
	/* The collector finds these out by itself. */
	OBSTACLE_SILENT,
	OBSTACLE_UNANNOUNCED,
	OBSTACLE_UNTRACEABLE,
	OBSTACLE_OUTLIVED,
	OBSTACLE_UNSEEN_ALLOCS,
	OBSTACLE_UNSEEN_FREES,
	OBSTACLE_POOL_MISMATCH,
	OBSTACLE_TOO_MANY_POOLS,
	OBSTACLE_UNBALANCED,
	OBSTACLE_TIMELINE_LIMIT,
	OBSTACLE_RING_DAMAGED,
	OBSTACLE_LOST_EVENTS,
	OBSTACLE_COLLECTOR_STALLED,
	OBSTACLE_COLLECTOR_STOPPED,
	OBSTACLE_COUNT
};

static inline bool wire_allows_pools(enum wire_obstacle obstacle)
{
	return obstacle != OBSTACLE_OLD_LIBC && obstacle != OBSTACLE_SANITIZER;
}

/* A longer command line is cut, and ends in "...". */
#define WIRE_COMMAND_MAX 32768
#define WIRE_BUILD_ID_MAX 32
#define WIRE_THREAD_NAME_SIZE 16

/* An image's first message. Its text is the command, which a fork child leaves out. */
struct wire_image {
	uint32_t origin; /* the image that forked, spawned or became this one, or 0 */
	uint32_t forked;
	uint32_t pid, ppid; /* as the process sees them */
	uint32_t outer_pid; /* as the collector sees it; a fork child does not know */
	uint32_t obstacle;
	uint32_t watches_locks;
	uint32_t start_up_ns;	/* the CPU time that the agent has taken to get here */
	uint64_t last_map_call; /* before the fork: the parent may have gone on since */
};

/* The program was started with PROF_LABEL, whose value follows. */
struct wire_label {
	uint32_t is_first; /* program of the tree, which has it from the user's own environment */
};

/* The ring now belongs to this thread. A thread that a signal interrupts in a hook has several. */
struct wire_thread {
	uint32_t tid;
	uint32_t birth;	 /* from wire_thread_create, or 0 */
	uint32_t nested; /* the thread is known already */
	char name[WIRE_THREAD_NAME_SIZE];
};

/* The ring's thread is about to start another. */
struct wire_thread_create {
	uint32_t birth;
};

/* A thread that pthread_create() started has returned, or called pthread_exit(). */
struct wire_thread_end {
	uint64_t cpu_ns;
};

struct wire_thread_name {
	uint32_t tid;
	char name[WIRE_THREAD_NAME_SIZE];
};

/* The text is the path. */
struct wire_module {
	uint32_t id, build_id_size;
	uint8_t build_id[WIRE_BUILD_ID_MAX];
};

struct wire_frame {
	uint64_t address; /* in the module's file, or in the process if `module` is 0 */
	uint32_t id, module;
};

/* Before exec, also by a vfork child, or after posix_spawn. The text is the command. */
struct wire_exec {
	uint32_t pid, obstacle;
	uint64_t peak_rss_bytes; /* 0 if unknown */
	uint64_t start_ticks;
};

struct wire_exec_failed {
	uint32_t pid;
};

/* What the kernel has charged a process. Both are 0 if that is unknown. */
struct cpu_time {
	uint64_t user_ns, system_ns;
};

static inline struct cpu_time cpu_time_of(const struct rusage *usage)
{
	return (struct cpu_time){
		(uint64_t)(usage->ru_utime.tv_sec * 1000000 + usage->ru_utime.tv_usec) * 1000,
		(uint64_t)(usage->ru_stime.tv_sec * 1000000 + usage->ru_stime.tv_usec) * 1000,
	};
}

struct wire_exit {
	uint32_t pid, code;
	uint64_t peak_rss_bytes;
	struct cpu_time own;
};

/* The image has waited for a child that ended. */
struct wire_reaped {
	uint32_t pid, status;
	struct cpu_time total; /* with that of the children which it had waited for */
	uint64_t is_twin; /* it ran in the image's memory to the end, and could not say so itself */
};

/* The thread's CPU timer has run out. Unless `host_ns` is 0, a WIRE_STACK says where. */
struct wire_sample {
	uint64_t host_ns;
	uint64_t profiler_ns; /* found to be the agent's own time, since the last such message */
};

/* Part of the image's work goes unseen. */
struct wire_gap {
	uint32_t obstacle;
};

struct wire_lock {
	uint64_t address;
	uint32_t is_rwlock;
	uint32_t is_shared; /* other processes may use it too */
};

/* The thread is about to block. A WIRE_STACK says where. */
struct wire_lock_wait {
	struct wire_lock lock;
	uint64_t module_address; /* the lock's in the file of `module`, unless that is 0 */
	uint32_t module;
	uint32_t holder; /* a thread's id, or 0 */
};

enum wire_lock_outcome {
	LOCK_TAKEN,
	LOCK_TAKEN_TO_READ,
	LOCK_GIVEN_UP,
	LOCK_REFUSED, /* an error, so it was no wait */
};

struct wire_lock_done {
	uint64_t address;
	uint64_t outcome;
};

/* The thread is about to release a lock that may be awaited. A WIRE_STACK says where. */
struct wire_lock_release {
	struct wire_lock lock;
	uint64_t others; /* the readers that hold it too */
};

/* After the call. It replaces whatever was there. Unless `is_allocators`, a WIRE_STACK says where.
 */
struct wire_map {
	uint64_t start, size;
	uint64_t call; /* maps and unmaps are numbered together, and a fork child counts on */
	uint64_t is_allocators;
};

/* Before the call, and again after it if it has failed. */
struct wire_unmap {
	uint64_t start, size;
	uint64_t call;
	uint64_t has_failed;
};

/* Under --heap=sampled, in place of the records of the heap. A WIRE_STACK says where. */
struct wire_sampled_alloc {
	uint64_t address, size;
};

/* Before the call, and again after it if it has failed. The block may not have been sampled. */
struct wire_sampled_free {
	uint64_t address;
	uint64_t has_failed;
};

/* A longer text from prof.h is cut, and marked. */
#define WIRE_TEXT_MAX (1 << 20)
#define WIRE_CUT_MARK "...[cut]"

/* All but two are functions of prof.h. */
enum wire_timeline_event {
	TIMELINE_PIECE, /* a part of the next event's text */
	TIMELINE_TRACK, /* names the track of the next event */
	TIMELINE_ZONE_BEGIN,
	TIMELINE_ZONE_TEXT,
	TIMELINE_ZONE_VALUE,
	TIMELINE_MARK,
	TIMELINE_COUNTER,
	TIMELINE_FRAME,
	TIMELINE_FLOW_BEGIN,
	TIMELINE_FLOW_STEP,
	TIMELINE_FLOW_END,
	TIMELINE_SPAN_BEGIN,
	TIMELINE_SPAN_END,
	TIMELINE_FIBER_ENTER,
	TIMELINE_FIBER_LEAVE,
	TIMELINE_FIBER_END,
	TIMELINE_TRACK_ALIGN,
	TIMELINE_TRACK_SPAN,
};

/* The text is the function's string, from `text_offset` on. */
struct wire_timeline {
	uint64_t first, second; /* its numbers */
	uint32_t event, text_offset;
};

/* The program has paused or resumed the tree. */
struct wire_pause_turn {
	uint64_t turn;
	struct cpu_time own;
};

/* The thread's later zones come after this many turns. */
struct wire_pause_seen {
	uint32_t turns;
};

/* A longer name is cut, and ends in "...". */
#define WIRE_POOL_NAME_MAX 1024

/* In these three, the text is the pool's name. */
struct wire_pool_alloc {
	uint64_t arena, address, size;
	uint64_t stack_id; /* of a remembered stack; if it is 0, a WIRE_STACK says where */
};

struct wire_pool_free {
	uint64_t arena, address;
};

struct wire_pool_discard {
	uint64_t arena;
};

/* These four are for --leaks=on. The thread now waits, with the wish SCAN_FOR_LEAKS. */
struct wire_leak_scan {
	uint64_t request; /* where its struct leak_request is */
	uint64_t token;
};

/* From a thread's creator, without the last two; and then from the thread. */
struct wire_leak_thread {
	uint64_t birth, argument;
	uint64_t thread_pointer, stack_size;
};

/* Before a fork. It is numbered along with the maps. */
struct wire_leak_fork {
	uint64_t call;
};

/* The loader, or else the allocator itself, has asked for this block. */
struct wire_leak_exemption {
	uint64_t block;
	uint64_t is_allocators;
};

#define WIRE_MESSAGES(X)                          \
	X(1, IMAGE, image, 40)                    \
	X(61, LABEL, label, 4)                    \
	X(2, THREAD, thread, 28)                  \
	X(3, THREAD_CREATE, thread_create, 4)     \
	X(4, THREAD_NAME, thread_name, 20)        \
	X(5, MODULE, module, 40)                  \
	X(6, FRAME, frame, 16)                    \
	X(7, EXEC, exec, 24)                      \
	X(8, EXEC_FAILED, exec_failed, 4)         \
	X(9, EXIT, exit, 32)                      \
	X(10, REAPED, reaped, 32)                 \
	X(11, GAP, gap, 4)                        \
	X(12, SAMPLE, sample, 16)                 \
	X(13, LOCK_WAIT, lock_wait, 32)           \
	X(14, LOCK_DONE, lock_done, 16)           \
	X(15, LOCK_RELEASE, lock_release, 24)     \
	X(23, TIMELINE, timeline, 24)             \
	X(16, MAP, map, 32)                       \
	X(19, LEAK_SCAN, leak_scan, 16)           \
	X(20, LEAK_THREAD, leak_thread, 32)       \
	X(21, LEAK_FORK, leak_fork, 8)            \
	X(22, LEAK_EXEMPTION, leak_exemption, 16) \
	X(17, UNMAP, unmap, 32)                   \
	X(40, SAMPLED_ALLOC, sampled_alloc, 16)   \
	X(41, SAMPLED_FREE, sampled_free, 16)     \
	X(42, PAUSE_TURN, pause_turn, 24)         \
	X(43, POOL_ALLOC, pool_alloc, 32)         \
	X(44, POOL_FREE, pool_free, 16)           \
	X(45, POOL_DISCARD, pool_discard, 8)      \
	X(46, PAUSE_SEEN, pause_seen, 4)          \
	X(18, THREAD_END, thread_end, 8)

enum wire_message_type {
#define AS_TYPE(id, NAME, name, size) MESSAGE_##NAME = (id),
	WIRE_MESSAGES(AS_TYPE)
#undef AS_TYPE
};

#define AS_ASSERT(id, NAME, name, size)                      \
	_Static_assert(sizeof(struct wire_##name) == (size), \
		       "wire layout changed: bump WIRE_VERSION");
WIRE_MESSAGES(AS_ASSERT)
#undef AS_ASSERT

/* Followed by `size` bytes, the type's struct and then its text, and by padding to a whole word. */
struct wire_message {
	uint16_t kind, type;
	uint32_t size;
};
_Static_assert(sizeof(struct wire_message) == 8, "wire layout changed: bump WIRE_VERSION");

/* Packs `argv` into `buffer` as NUL-terminated strings, and returns how many bytes that took. */
size_t wire_command_pack(char *const argv[], char *buffer);
/* The same count, at most WIRE_COMMAND_MAX. */
size_t wire_command_size(char *const argv[]);
