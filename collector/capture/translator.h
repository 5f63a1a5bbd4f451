/*
 * Translator: lets a writer's file be replaced by a condensed one while those who write keep the
 * indexes and the times that they know. A writer has none until one is asked for.
 */
#pragma once

#include "collector/capture/writer.h"

/* How the entries of one file appear in the next. */
struct renumbering {
	uint32_t *indexes[CAPTURE_KINDS]; /* by old index, or 0; NULL for a table that needs none */
	uint64_t origin_ns;		  /* the old time at which the new one starts */
};

void renumbering_clear(struct renumbering *renumbering);

struct translator;

/* It lasts as long as the writer. */
struct translator *capture_writer_translator(struct capture_writer *writer);
/* What the tables of the writer's file take in the memory of whoever reads or condenses it. */
uint64_t capture_writer_table_bytes(const struct capture_writer *writer);

/*
 * Nothing will refer to this process, image, thread or account again. An account's index is then
 * given to a new one. A stray link to one of the others is written as none.
 */
void translator_release(struct translator *translator, enum capture_kind kind, uint32_t index);
/* By the file's index: whether the entry has not been released. For g_free(). */
bool *translator_find_in_use(const struct translator *translator, enum capture_kind kind);

/* Records wait in memory from here on, so that the file stays as it was last flushed. */
void translator_hold(struct translator *translator);
size_t translator_count_waiting(const struct translator *translator);
/* Takes over `file`, and writes to it what has waited. With both NULL, the old file goes on. */
void translator_resume(struct translator *translator, struct capture_writer *file,
		       const struct renumbering *renumbering);

/*
 * An ending is what closes a copy of the file while the file itself goes on. Between these calls,
 * samples, stalls, items and new states of the run and its processes go only there. It is written
 * to `fd`, and fits behind the capture_writer_size() bytes that the file then has; with -1, to the
 * file.
 */
void translator_begin_ending(struct translator *translator);
bool translator_write_ending(struct translator *translator, int fd, GError **error);

/* The writer's side. It takes over `file`. */
struct translator *translator_new(struct capture_writer *file);
void translator_free(struct translator *translator);
uint32_t translator_put(struct translator *translator, enum capture_kind kind, uint32_t index,
			const void *record);
uint32_t translator_count(const struct translator *translator, enum capture_kind kind);
/* NULL while it holds. */
struct capture_writer *translator_file(const struct translator *translator);
