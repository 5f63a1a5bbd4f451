/* What recording.c, recording_loop.c and recording_end.c share. Private to them. */
#pragma once

#include "collector/daemon/drain.h"
#include "collector/daemon/memory/memory_watch.h"
#include "collector/daemon/recording.h"
#include "collector/daemon/serving/board.h"
#include "collector/daemon/serving/control.h"

#define MS UINT64_C(1000000)
#define HEARTBEAT_US 100000

struct recording {
	struct ledger ledger;
	struct shared shared;
	struct processes *processes;
	struct sampling_run *sampling;
	struct waits *waits; /* NULL if they are not recorded */
	struct drain *drain;
	struct memory_watch *memory;
	struct archive *archive;
	struct process *command;
	struct control_queue control;
	struct board *board;

	struct capture_run run;
	char *path;
	uint32_t flags;
	int output_fd, summary_fd;
	struct tree_address address;
	summary_printer *print_summary;
	struct stream_sender *sender;
	capture_receiver *on_finished;

	uint64_t ticks; /* of the latest drain */
	uint64_t next_flush_ns;
	uint64_t idle_since_ns; /* when nothing known was left to wait for, or 0 */
	uint32_t timer_period_ns;
	uint32_t sample_seed;
	uint32_t saved_turns; /* those of pauses, when prof_stop() last had the capture saved */
	_Atomic bool is_interrupted;
	GError *failure;     /* why the capture is not whole */
	GError *undelivered; /* why profd does not have it yet */
};

/* Ends the heap's slice at `ticks`, and writes the memory's books and the names that are due. */
void recording_write_out(struct recording *recording, uint64_t ticks);
bool recording_flush(struct recording *recording, GError **error);
/* Lets those go on who wait in prof_stop(). */
void recording_grant_saves(struct recording *recording, uint32_t wished);
void recording_close_outputs(struct recording *recording);

/* Follows the tree to its end. Returns why it stopped before that, if a gap can say so. */
enum wire_obstacle recording_follow(struct recording *recording);
