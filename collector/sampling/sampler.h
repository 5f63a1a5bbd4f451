/*
 * Sampler: empties a tree's perf buffers, and unwinds each sample at once. A thread of its own does
 * that when a buffer fills, since a sample's room is needed again within milliseconds.
 */
#pragma once

#include "collector/sampling/perf_records.h"

enum sighting_kind {
	SIGHTING_SAMPLE,
	SIGHTING_PROCESS, /* a new one */
	SIGHTING_EXEC,
	SIGHTING_JITDUMP, /* a runtime shows where it describes its code by mapping that file */
};

/* Something that the kernel saw a thread do. Ids are those of the collector's PID namespace. */
struct sighting {
	GList link; /* private */
	enum sighting_kind kind;
	uint64_t time_ns; /* as monotonic_ns() */
	uint32_t pid, tid;
	uint32_t parent_pid;		  /* of a new process */
	char name[WIRE_THREAD_NAME_SIZE]; /* the thread's; empty if unknown */
	char *path;			  /* of a jitdump */

	enum event_kind event;
	enum stack_outcome outcome;
	uint64_t weight;
	uint32_t kernel_depth,
		depth; /* how many of the frames are the kernel's, and how many in all */
	struct sampled_frame frames[]; /* innermost first */
};

struct sampler;

/*
 * Borrows `events`, which must be open on `pid`. That process must stand still meanwhile. `finder`
 * is called on either thread.
 */
struct sampler *sampler_start(const struct perf_events *events, uint32_t pid,
			      struct file_finder finder);
void sampler_free(struct sampler *sampler);

/* The rest is for one thread. This takes in hand all that has happened by now. */
void sampler_collect(struct sampler *sampler);
/* The earliest in hand, or NULL. It lasts until sampler_pop(). */
const struct sighting *sampler_peek(const struct sampler *sampler);
void sampler_pop(struct sampler *sampler);

/* The lost samples that perf_events_read() does not count. */
uint64_t sampler_lost(const struct sampler *sampler, enum event_kind event);
