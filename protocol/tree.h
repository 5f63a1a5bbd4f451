/*
 * The memory that one process tree shares with its collector: a header, then one slot for each
 * ring. Every process of the tree can write all of it, so neither side trusts what it reads there.
 */
#pragma once

#include "protocol/line.h"
#include "protocol/records.h"
#include "protocol/sys.h"

#define TREE_MAX_RINGS 32768
#define TREE_SLOT_MIN (256u << 10)
#define TREE_SLOT_MAX (4u << 20)
/* The rings count as the hosts' memory, and more would not make the collector faster. */
#define TREE_GROWTH_MAX (32u << 20)

/* A collector that shows no sign of life for this long is given up. */
#define TREE_STALL_SECONDS 5

enum tree_state {
	TREE_RECORDING,
	TREE_ABANDONED, /* a process gave up on the collector */
	TREE_CLOSED,	/* the collector reads no more */
};

enum tree_progress { TREE_OPEN, TREE_SAVED, TREE_FINISHED };

/* Marks `command_status` as set. The low bits are a wait status. */
#define TREE_STATUS_KNOWN (1u << 31)

struct tree_header {
	/*
	 * Every hook compares this with the value that it last saw, and on a change reads the rest
	 * of this cache line again and notes the time. The collector bumps it at each drain.
	 */
	_Atomic uint32_t pulse;
	_Atomic uint32_t state;
	_Atomic uint32_t live_images;
	_Atomic uint32_t pause_turns; /* pauses and resumes so far, so odd while it is paused */
	uint32_t starts_paused;

	/* The collector's thread id. The kernel sets FUTEX_OWNER_DIED in it when that thread dies.
	 */
	_Alignas(128) _Atomic uint32_t collector;
	_Atomic uint32_t heartbeat_ms;
	_Atomic uint32_t doorbell; /* the collector sleeps on it */
	_Atomic uint32_t progress; /* the first process sleeps on it at its end */
	_Atomic uint32_t command_status;
	/* prof_stop() adds one to the first, and sleeps until the second has caught up. */
	_Atomic uint32_t saves_wished, saves_done;
	_Atomic uint32_t starters;    /* processes between prof_start() and prof_stop() */
	struct cpu_time command_time; /* as its parent learnt it; set before the status */

	_Alignas(128) _Atomic uint32_t last_image;
	/* They differ while a fork child has not yet reported, or after a fork that failed. */
	_Atomic uint32_t forks_begun, forks_reported;
	_Atomic uint32_t grown_bytes; /* of all rings in use, up to TREE_GROWTH_MAX */
	_Atomic uint64_t lost_events;
	_Atomic uint64_t scan_min_bytes; /* no smaller process waits for a scan of its pages */
	char failure[512];		 /* why the collector closed the tree early, if it did */

	_Atomic uint32_t rings_used; /* no ring at or above this index was ever claimed */
	_Atomic uint32_t ring_owners[TREE_MAX_RINGS]; /* an image, or 0 for a free slot */
};
_Static_assert(sizeof(struct tree_header) <= TREE_SLOT_MIN, "the header takes the first slot");

/* No process waits for a scan that is smaller, or has gained or copied less since a fork. */
#define SCAN_MIN_BYTES (8u << 20)

/* Why a thread waits for the collector to scan its process's pages. */
enum scan_wish { SCAN_NOT_WISHED, SCAN_BEFORE_RELEASE, SCAN_BEFORE_END, SCAN_FOR_LEAKS };

struct address_range {
	uint64_t start, end;
};

/* The agent's private memory in the host, as far as one writer uses it. */
enum own_range {
	OWN_LIBRARY,
	OWN_WRITER,
	OWN_RULES,
	OWN_MEMO_ENTRIES,
	OWN_MEMO_NODES,
	OWN_FRAMES,
	OWN_TICK_STACK,
	OWN_RANGES
};

/*
 * The start of a slot. Positions are offsets from it, and the ring is empty when they are equal.
 * The writer maps only `size` bytes of the slot, and grows that when the reader lags.
 */
struct ring_control {
	_Atomic uint32_t head, size;
	_Atomic uint64_t lost_events;
	_Atomic uint32_t
		scratch_size; /* the writer's own tables, which are not the host's memory */
	/* The process's highest RSS when this ring last grew, less the size of its rings. */
	_Atomic uint64_t early_peak_rss;
	_Atomic uint32_t scan_wish; /* the writer sleeps on it, until the collector clears it */
	_Alignas(128) _Atomic uint32_t tail;
	_Atomic uint32_t writer_waits;
	_Atomic uint64_t held_since; /* in ticks, while the writer waits for the collector; or 0 */
	_Alignas(128) struct address_range own[OWN_RANGES];
};
#define RING_START ((uint32_t)sizeof(struct ring_control))
#define RING_FIRST_SIZE (64u << 10)

/* The facts about a tree that never change. They come over the socket. */
struct tree_layout {
	uint32_t slot_size, ring_count;
	uint32_t counts_cycles; /* ticks are the cycle counter's; otherwise nanoseconds */
	uint32_t padding;
	uint64_t first_tick;
};

static inline uint64_t tree_ring_offset(const struct tree_layout *layout, uint32_t index)
{
	return ((uint64_t)index + 1) * layout->slot_size;
}

static inline uint64_t tree_ticks(const struct tree_layout *layout)
{
	return (likely(layout->counts_cycles) ? machine_ticks() : monotonic_ns()) -
	       layout->first_tick;
}

static inline uint32_t tree_heartbeat_now(void)
{
	return (uint32_t)(monotonic_ns() / 1000000);
}

/* Makes every hook in the tree look at the header again. */
static inline void tree_pulse(struct tree_header *header)
{
	atomic_fetch_add(&header->pulse, 1);
}

static inline bool tree_is_paused(const struct tree_header *header)
{
	return atomic_load(&header->pause_turns) % 2;
}

/* Whether it has been paused ever since its start. */
static inline bool tree_never_ran(const struct tree_header *header)
{
	return header->starts_paused && atomic_load(&header->pause_turns) == 1;
}

static inline void tree_ring_doorbell(struct tree_header *header)
{
	atomic_fetch_add(&header->doorbell, 1);
	futex_wake(&header->doorbell);
}

/* Returns the number of the turn, or 0 if the tree was in that state already. */
uint32_t tree_set_paused(struct tree_header *header, bool is_paused);

/* Whether events written now will be read. No system call. */
bool tree_is_recording(struct tree_header *header);

/* The same, but if the heartbeat is late this waits for it, and may give the collector up. */
bool tree_is_responsive(struct tree_header *header);

/*
 * Sleeps until *word differs from `value`. Returns false, with the tree abandoned, if the collector
 * dies or stalls first.
 */
bool tree_wait(struct tree_header *header, _Atomic uint32_t *word, uint32_t value);

/* Tells the collector how the command ended. */
void tree_report_end(struct tree_header *header, int wait_status);

/* Waits until the capture is saved, or the collector is given up. */
void tree_wait_saved(struct tree_header *header);

/* Waits until the capture is saved and the summary printed. Says what went wrong, if anything. */
bool tree_wait_finished(struct tree_header *header, struct line *problem);
