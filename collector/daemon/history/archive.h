/*
 * Archive: the life of a recording's file. It hands out snapshots, keeps the file within a size,
 * and starts a new one for each period. The slow parts run on other threads than the recording's.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct books;
struct control_call;
struct recording;
struct stream_sender;

#define ARCHIVE_PERIOD_MIN_NS UINT64_C(100000000)

struct archive_limits {
	uint64_t keep_bytes; /* 0 for all that there is room for */
	uint64_t period_ns;  /* 0 for one capture */
};

/* Takes a finished capture. That is still locked, through `fd`, which stays the caller's. */
typedef void capture_receiver(const char *path, int fd);

/* Borrowed from the recording. `fd` keeps its number, while its file and `*path` may change. */
struct archive_output {
	int fd, summary_fd;
	char **path;
	/* For each period but the last. NULL for a file that is to hold the whole run. */
	capture_receiver *on_finished;
	/* For each file that has taken the last one's place. */
	void (*on_replaced)(struct recording *recording);
	struct recording *recording;
	struct stream_sender *sender; /* or NULL. While it is behind, a period goes on */
};

struct archive;

/* Fails if the limits need a regular file, and it is none. */
bool archive_check(struct archive_limits limits, int fd, const char *path, GError **error);

struct archive *archive_new(struct archive_limits limits, const struct books *books,
			    struct archive_output output);
void archive_free(struct archive *archive);

/* After each drain. On failure, the recording has to end. */
bool archive_poll(struct archive *archive, uint64_t ticks, GError **error);

/* Then the descriptor may turn into the next file at any moment. */
bool archive_is_replacing(const struct archive *archive);

/* Of `count` events that the run has lost, those of this period. */
uint64_t archive_own_losses(const struct archive *archive, uint64_t count);

/* These go before and after the capture's last records. The second may replace its file. */
bool archive_settle(struct archive *archive, GError **error);
bool archive_close(struct archive *archive, GError **error);

/* The first half of the request for a snapshot. snapshots_deliver() is the second. */
bool archive_order_snapshot(struct archive *archive, struct control_call *call, GError **error);
