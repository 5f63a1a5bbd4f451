/* What condense.c, which writes the tables, shares with condense_history.c. */
#pragma once

#include "collector/capture/condense.h"
#include "collector/capture/heap_digest.h"
#include "collector/capture/item_digest.h"

struct job {
	struct condensing *condensing;
	struct renumberer renumberer;
	struct capture *capture; /* its tables */
	GPtrArray *heaps;	 /* struct heap_digest by pool, with that of malloc at 0 */
	bool *is_folded;	 /* by process */
	GHashTable *sums;	 /* of struct capture_stretch, by event and new account */
	struct item_digest *items;
};

static inline uint32_t job_map_index(const void *context, enum capture_kind kind, uint32_t index)
{
	const struct job *job = context;
	const uint32_t *indexes = job->condensing->result.indexes[kind];

	if (kind == CAPTURE_PLACE && index >= job->capture->stored_place_count)
		return 0;
	return indexes ? indexes[index] : index;
}

static inline uint32_t job_put(const struct job *job, enum capture_kind kind, const void *record)
{
	return renumber_write(&job->renumberer, job->condensing->to, kind, 0, record);
}

static inline struct heap_digest *job_heap(const struct job *job, uint32_t pool)
{
	while (job->heaps->len <= pool)
		g_ptr_array_add(job->heaps, heap_digest_new(job->condensing, job->heaps->len));
	return job->heaps->pdata[pool];
}

static inline bool job_is_past(const struct job *job, uint64_t time_ns)
{
	return job->condensing->starts_period || time_ns < job->condensing->border_ns;
}

/* In the first pass, before the tables are written. `data` is the job. */
history_visitor condense_survey_history;
/* In the second pass: writes what is after the border, and adds the rest to sums. */
history_visitor condense_write_history;
void condense_write_sums(struct job *job);
