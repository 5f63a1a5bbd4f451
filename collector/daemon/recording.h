/* Recording: one process tree, from its first process to its finished capture. */
#pragma once

#include "collector/capture/reader.h"
#include "collector/daemon/history/archive.h"
#include "collector/daemon/serving/stream_sender.h"
#include "protocol/handshake.h"

typedef void summary_printer(const struct capture *capture, const char *path, int fd,
			     bool allow_color);

struct recording_request {
	struct capture_command command;
	const char *label, *path;
	uint32_t flags; /* enum open_flags */
	uint32_t obstacle;
	struct sampling_options sampling;
	uint32_t sample_bytes, sample_seed;
	bool is_shared;		     /* the collector serves other trees too */
	uint32_t pid, ppid;	     /* as the collector sees them; the second may be 0 */
	int output_fd, summary_fd;   /* taken over; the second may be -1 */
	struct tree_address address; /* passed on to each process */
	summary_printer *print_summary;
	struct stream_sender *sender;  /* borrowed, or NULL */
	capture_receiver *on_finished; /* NULL for a file that the program has named */
	struct archive_limits limits;
};

struct recording;

/*
 * The thread that starts a recording must run it, even if nobody joins. Other threads may use the
 * rest for as long as they hold a reference.
 */
struct recording *recording_start(const struct recording_request *request, GError **error);
void recording_run(struct recording *recording);

struct recording *recording_ref(struct recording *recording);
void recording_unref(struct recording *recording);

const struct tree_address *recording_address(const struct recording *recording);
struct archive *recording_archive(struct recording *recording);
struct control_queue *recording_control(struct recording *recording);
/* See modules_offer(). */
void recording_offer_module(struct recording *recording, uint32_t pid,
			    const struct wire_module *wire, const char *path, int fd);
/* Sends process `pid` the tree's memory. */
void recording_welcome(struct recording *recording, int socket, uint32_t pid);
/* Makes recording_run() finish the capture now, though the command goes on. */
void recording_interrupt(struct recording *recording);

typedef struct recording recording;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recording, recording_unref)
