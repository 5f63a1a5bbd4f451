/* The capture's events, and the accounts that their samples go to. */
#pragma once

#include "collector/daemon/code/stacks.h"
#include "collector/sampling/perf_events.h"

struct sampled_event {
	struct capture_event entry;
	uint32_t index;		/* in the capture; 0 if the event was not asked for */
	uint64_t count, weight; /* of the samples that have come */
};

struct samples {
	struct sampled_event events[EVENT_KINDS];
	struct call_tree *call_tree;
	GHashTable *accounts, *causes;
	uint32_t nodes_of_kinds[CAPTURE_FRAME_KINDS];
};

/* A stretch is a share of the time so far, so short runs have detail and long ones stay small. */
static inline uint64_t samples_stretch_ns(uint64_t time_ns)
{
	return CLAMP(time_ns / 32, 10000000, 500000000);
}

void samples_init(struct samples *samples, struct call_tree *call_tree);
void samples_deinit(struct samples *samples);

uint32_t samples_account(struct samples *samples, struct capture_account account);
/* The strings are copied. Past a limit, causes are told apart without their objects. */
uint32_t samples_cause(struct samples *samples, struct capture_cause cause);
/* The stack that stands for a cost without one. */
uint32_t samples_node_of_kind(struct samples *samples, enum capture_frame_kind kind);

/* Counts a sample that has come, and returns it for the capture. */
struct capture_sample samples_make(struct samples *samples, enum event_kind event,
				   struct capture_account account, uint64_t time_ns,
				   uint64_t weight);
/* Writes a cost that no sample shows. */
void samples_write_rest(struct samples *samples, enum event_kind event,
			enum capture_frame_kind kind, uint32_t thread, uint64_t time_ns,
			uint64_t weight);
