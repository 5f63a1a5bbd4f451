/*
 * Reads a capture into memory. Every index in the result is in range, so users need not check
 * them. A capture is never changed once open, and may be shared between threads.
 */
#pragma once

#include <glib.h>

#include "collector/capture/rows.h"

struct capture {
	const struct capture_run *run;
	/* Closed by the collector, whole, and with nothing lost. */
	bool complete;
	/* Why reading stopped before the collector's last word, as a clause; otherwise NULL. */
	const char *cut_reason;
	uint64_t file_size;

	/* Each count includes the blank entry 0: `modules` and `module_count`, and so on. */
#define AS_MEMBERS(id, NAME, name, plural)   \
	const struct capture_##name *plural; \
	uint32_t name##_count;
	CAPTURE_TABLES(AS_MEMBERS)
	AS_MEMBERS(0, NODE, node, nodes)
	AS_MEMBERS(0, ACCOUNT, account, accounts)
	AS_MEMBERS(0, SAMPLE, sample, samples)
	AS_MEMBERS(0, STRETCH, stretch, stretches)
#undef AS_MEMBERS

	/* Slices have no blank entry. */
	const struct capture_slice *slices;
	uint32_t slice_count;
	/* Those of all pools: pool by pool, but mixed in a history_visitor. See pool_view.h. */
	const struct capture_slice *pool_slices;
	uint32_t pool_slice_count;
	uint32_t viewed_pool; /* whose slices stand in `slices`, or 0 */
	/* Nor have the batches of the timeline. */
	const struct capture_batch *batches;
	uint32_t batch_count;

	/* The places from here on, and as many functions, were made up for frames without one. */
	uint32_t stored_place_count;
	struct capture_storage *storage;
};

/*
 * A file that is cut short, or still being written, opens up to its last whole chunk. If its
 * program has ended and the collector is finishing it, this waits. Errors name `path`.
 */
struct capture *capture_open(const char *path, GError **error);
/* The same for an open file, without the wait. */
struct capture *capture_open_fd(int fd, const char *path, GError **error);
void capture_free(struct capture *capture);

/* `part` has the tables so far, and the samples, stretches, slices and items of one chunk. */
typedef void history_visitor(const struct capture *part, void *data);
/* Reads a file of any length in little memory: the result has only the tables. */
struct capture *capture_stream(int fd, history_visitor *visit, void *data, GError **error);
/* Shows `visit` that history once more. Names that were made up for frames do not outlast this. */
bool capture_stream_again(struct capture *capture, int fd, history_visitor *visit, void *data,
			  GError **error);

typedef struct capture capture;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(capture, capture_free)

/* The arguments, to be freed with g_strfreev(). */
char **capture_command_split(struct capture_command command);
bool commands_equal(struct capture_command a, struct capture_command b);

/* A very long name as a reader has it, for g_free(); NULL if it has it whole. Takes NULL too. */
char *capture_abridged_name(const char *name);

/* The innermost place of a stack. */
static inline uint32_t node_place(const struct capture *capture, uint32_t node)
{
	return capture->frames[capture->nodes[node].frame].place;
}

static inline uint32_t account_image(const struct capture *capture, uint32_t account)
{
	return capture->threads[capture->accounts[account].thread].image;
}

/* In a capture that was cut short, the run's own figure lags behind. */
static inline uint64_t capture_duration_ns(const struct capture *capture)
{
	return MAX(capture->run->duration_ns,
		   capture->slice_count ? capture->slices[capture->slice_count - 1].end_ns : 0);
}

static inline uint64_t snapshot_bytes(const struct capture *capture,
				      const struct capture_snapshot *snapshot)
{
	uint64_t bytes = 0;

	for (uint32_t i = snapshot->first_holding; i && i <= snapshot->last_holding; i++)
		bytes += capture->holdings[i].bytes;
	return bytes;
}
