/* Splits one function's costs by line and by instruction, in time linear in the capture's nodes. */
#pragma once

#include "collector/analysis/profile.h"

/* The stacks that pass through something. Each counts once, however often it recurses. */
struct tally {
	uint64_t key;
	int64_t self, total;
	GHashTable *callees; /* of tallies, by callee_key(); may be NULL */
	uint32_t depth;	     /* private: how often the stack at hand passes through it */
};

/* Each table is a set of tallies. */
struct annotation_costs {
	struct tally whole;
	GHashTable *lines;	  /* by line_key(); an inlined call is a call like any other */
	GHashTable *instructions; /* by address; here inlined code is the function's own */
	GHashTable *hosts;	  /* by real function: itself, or one that it is inlined into */
};

/* 0 for all that has no line. */
static inline uint64_t line_key(uint32_t source, uint32_t line)
{
	return source && line ? (uint64_t)source << 32 | line : 0;
}

static inline uint64_t callee_key(uint32_t function, bool is_inlined)
{
	return (uint64_t)function << 1 | is_inlined;
}

static inline uint32_t callee_function(const struct tally *callee)
{
	return callee->key >> 1;
}

static inline bool callee_is_inlined(const struct tally *callee)
{
	return callee->key & 1;
}

/* `instruction_starts` has, for each frame in the function, the address to count it under. */
struct annotation_costs annotation_costs_split(const struct profile *profile, uint32_t function,
					       const uint64_t *instruction_starts);
void annotation_costs_clear(struct annotation_costs *costs);

/* One with no costs if the table, which may be NULL, has none. */
const struct tally *tally_find(GHashTable *table, uint64_t key);
/* The tallies of a table that may be NULL, highest first. */
GPtrArray *tally_rank(GHashTable *table);

/* The innermost place of the frame that lies in the function, or 0. */
uint32_t frame_place_in(const struct capture *capture, uint32_t frame, uint32_t function);
/* The real function that holds the frame's code. */
uint32_t frame_host(const struct capture *capture, uint32_t frame);
