/* Sampling of one tree: chooses how, and puts what is seen into the ledger. */
#pragma once

#include "collector/daemon/processes/processes.h"
#include "protocol/options.h"

struct sampling_run;

/*
 * Opens what `wanted` asks for on the first process, which is waiting. It fails only if perf was
 * insisted on. `is_shared` says that other trees need locked memory too.
 */
struct sampling_run *sampling_open(struct sampling_options wanted, uint32_t pid,
				   bool starts_at_exec, bool is_shared, GError **error);
/* Lists the events in the capture, and starts to empty their buffers. */
void sampling_begin(struct sampling_run *run, struct ledger *ledger);
/* Writes how many samples were lost so far. */
void sampling_catch_up(struct sampling_run *run);
/* After the last drain. Writes what the events counted beyond their samples. */
void sampling_end(struct sampling_run *run, uint64_t ticks);
/* Before the ledger's modules go. */
void sampling_free(struct sampling_run *run);

bool sampling_uses_perf(const struct sampling_run *run);
/* 0 unless the agents are to sample by timer. */
uint32_t sampling_timer_period_ns(const struct sampling_run *run);

/* For each drain, after its clock is read: takes in hand all that has happened by then. */
void sampling_collect(struct sampling_run *run);
/* When the earliest of that happened, or UINT64_MAX if nothing is in hand. */
uint64_t sampling_next_ticks(const struct sampling_run *run);
void sampling_apply_next(struct sampling_run *run, struct processes *processes);
