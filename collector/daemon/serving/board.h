/*
 * Board: what a tree posts about itself, for `prof status` and `prof top`. Reading it needs nothing
 * of the tree's own thread, so a watcher never holds a tree up, nor a stuck tree a watcher.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "collector/capture/records.h"
#include "protocol/stream.h"

struct board_entry {
	const char *id, *label, *path;
	struct capture_command command;
	uint32_t pid, uid;
	bool is_stream;
	int64_t age_ns, file_bytes;
	struct tree_figures figures;
};

struct board;

/* Copies what `entry` says of the tree itself. It is listed from its first post on. */
struct board *board_open(const struct board_entry *entry);
/* `fd` is the capture as it is being written, which may be another file each time. */
void board_post(struct board *board, int fd, const char *path, struct tree_figures figures);
void board_close(struct board *board);

/* An array of the trees, oldest first; only the one with that id, unless it is empty. */
GVariant *boards_describe(const char *id);
#define BOARD_ENTRY_TYPE "(sayayayuubxxxxxxx)"
/* The result points into `description`, which is one element of that array. */
struct board_entry board_entry_read(GVariant *description);

/* Leads a piece of a capture. Little-endian. */
struct board_piece {
	uint64_t file;	 /* changes when the capture has been replaced; 0 if the tree has ended */
	uint64_t offset; /* of the bytes that follow */
	uint64_t file_bytes;
};

/* Appends the piece from `offset` on, or from the start if the capture is no longer `file`. */
bool boards_read(const char *id, uint64_t file, uint64_t offset, GString *answer, GError **error);
