/*
 * Writer: a ring and the unwinding state that goes with it. A hook takes its thread's writer and
 * puts it back; a hook in a signal handler that finds it taken gets another.
 */
#pragma once

#include <sys/uio.h>

#include "agent/memo.h"
#include "agent/ring.h"
#include "agent/timer.h"

/* More than any budget that counts frees, so the time is noted. */
#define UNKNOWN_WEIGHT ((size_t)1 << 32)

/* See agent/sampled_heap.h. */
struct heap_sampler {
	size_t bytes_left;
	void *released; /* the sampled block that a realloc under way may yet fail to free */
	uint64_t random;
};

struct writer {
	struct ring ring;
	bool is_taken;
	bool weighs_frees; /* the budget needs the size of each freed block */
	uint32_t epoch, pulse;
	uint32_t zone_pulse; /* that at which zones were last found to need no call */
	/* The bytes of heap that may change before the time is noted again, and what it refills to.
	 */
	int64_t budget, full_budget;
	/* The latest allocation, from which an outer hook learns that an inner one has seen it. */
	uintptr_t last_block;
	size_t last_size;
	struct memo memo;
	struct heap_sampler sampler;

	struct writer *next;	/* in the image */
	struct writer *sibling; /* in a circle of the thread's own */
	_Atomic int tid;	/* 0 while it is free, and negative while it awaits a thread */
	/* From pthread_create() to the new thread. */
	void *(*start)(void *);
	void *argument;
	size_t stack_size;
	uint32_t birth;
	uint32_t pause_turns; /* as its ring has last told them */
	uint32_t solo_turn;   /* as last seen; odd only in the soloist */
	uint32_t lone_refreshes;
	struct iovec left_by_vfork; /* see agent/spawn.c */
	struct timer timer;	    /* in use in a thread's first writer */

	struct stack stack;
};

/* Initial-exec, since the other models may allocate on first use. */
extern __thread struct writer *thread_writer
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Starts the agent, the image or the thread, as need be. The writer that it returns is taken. */
COLD struct writer *writer_find(void);

/* Sets a flag that was clear, in one step as far as the thread's own signal handlers can tell. */
#ifndef arch_try_set
#define arch_try_set(flag) (!__atomic_exchange_n(flag, true, __ATOMIC_ACQUIRE))
#endif

static ALWAYS_INLINE bool writer_has_epoch(const struct writer *writer)
{
	/* Relaxed: code that is newly loaded reaches this thread only through some other sync. */
	return writer->epoch == atomic_load_explicit(&image.epoch, memory_order_relaxed);
}

/*
 * `writer` is `thread_writer`, which may be NULL, in use, or out of date. A handler may switch to
 * another fiber, which takes it and is suspended in turn.
 */
static ALWAYS_INLINE bool writer_try_take(struct writer *writer)
{
	return likely(writer && writer_has_epoch(writer) && arch_try_set(&writer->is_taken));
}

/* Cheaper, for malloc() and free(): no allocator lets a fiber be preempted in those. */
static ALWAYS_INLINE bool writer_try_take_for_heap(struct writer *writer)
{
	if (unlikely(!writer || writer->is_taken || !writer_has_epoch(writer)))
		return false;
	writer->is_taken = true;
	atomic_signal_fence(memory_order_seq_cst);
	return true;
}

/* Returns NULL if nothing is being recorded. */
static ALWAYS_INLINE struct writer *writer_take(void)
{
	struct writer *writer = thread_writer;

	return writer_try_take(writer) ? writer : writer_find();
}

static ALWAYS_INLINE void writer_put(struct writer *writer)
{
	atomic_signal_fence(memory_order_seq_cst);
	/* Pairs with others_are_quiet(), which must also see this writer's pulse and records. */
	arch_clear_after_stores(&writer->is_taken);
}

/* Reads the header again, and makes the next record note the time. False: recording has stopped. */
COLD bool writer_refresh(struct writer *writer);
COLD void writer_count_loss(struct writer *writer);

static ALWAYS_INLINE bool writer_has_pulse(const struct writer *writer)
{
	/* Pairs with tree_pulse(), which follows each change that writer_refresh() reads. */
	return writer->pulse == atomic_load_explicit(&agent.header->pulse, memory_order_acquire);
}

static ALWAYS_INLINE bool writer_is_current(struct writer *writer)
{
	return likely(writer_has_pulse(writer)) || writer_refresh(writer);
}

static ALWAYS_INLINE uint64_t *writer_note_time(struct writer *writer, uint64_t *room,
						uint64_t ticks)
{
	*room = WIRE_WORD(WIRE_TIME, ticks);
	writer->budget = writer->full_budget;
	return room + 1;
}

/*
 * Returns room for a record that changes the heap by `weight` bytes, with the time before it if
 * that is due; or NULL, with the loss counted. The caller has checked writer_is_current(), after
 * all that the record depends on, and ends with ring_commit().
 */
static ALWAYS_INLINE void *writer_reserve(struct writer *writer, size_t size, size_t weight)
{
	uint64_t *room = ring_reserve(&writer->ring, sizeof(uint64_t) + size);

	if (unlikely(!room)) {
		writer_count_loss(writer);
		return NULL;
	}
	if ((writer->budget -= (int64_t)weight) < 0)
		room = writer_note_time(writer, room, tree_ticks(&agent.tree.layout));
	return writer->ring.cursor = (char *)room;
}

/*
 * Both writer_is_current() and writer_reserve(), where they need no call and `weight` has 32 bits.
 * The room is then at the ring's cursor. Otherwise it returns false.
 */
static ALWAYS_INLINE bool writer_try_reserve(struct writer *writer, size_t size, size_t weight)
{
	uint64_t *room = (uint64_t *)writer->ring.cursor;

	if (unlikely(!writer_has_pulse(writer)) ||
	    unlikely((char *)(room + 1) + size > writer->ring.limit))
		return false;
	if (likely((writer->budget -= (int64_t)weight) >= 0))
		return true;
	if (unlikely(!agent.tree.layout.counts_cycles || weight >> 32))
		return false;
	writer->ring.cursor = (char *)writer_note_time(
		writer, room, machine_ticks() - agent.tree.layout.first_tick);
	return true;
}

/* Room for a message's struct and text, or NULL. message_end() may use less of it. */
void *message_begin(struct writer *writer, size_t size);
/* The same, with the time only where a heap event of that weight would have it. */
void *message_begin_weighed(struct writer *writer, size_t size, size_t weight);
void message_end(struct writer *writer, enum wire_message_type type, size_t size);
bool message_send(struct writer *writer, enum wire_message_type type, const void *body,
		  size_t size);

/* Takes the thread's writer for one message. */
void message_post(enum wire_message_type type, const void *body, size_t size);

static inline void message_post_gap(enum wire_obstacle obstacle)
{
	message_post(MESSAGE_GAP, &(struct wire_gap){ obstacle }, sizeof(struct wire_gap));
}

/* The host has locked all its memory. The rings would grow until its own allocations fail. */
void writers_unlock_memory(void);

/* In a new fork child, which may be in a signal handler and return to the middle of a hook. */
void writers_disown(void);

/* The thread starts a twin: a child that has its thread-local variables, and runs beside it. */
void writer_expect_twin(void);
/* Whether the caller may be such a twin, and so must leave the writer alone. */
bool writer_is_borrowed(void);

/* A writer that awaits a thread: that of a thread which has ended, or a new one. May be NULL. */
struct writer *writer_claim(void);
/* Gives it to the calling thread, without a word to the collector. */
void writer_adopt(struct writer *writer);
/* Tells the collector whose it is. */
void writer_introduce(struct writer *writer);
