/*
 * Writes a capture: records gather in memory, and go to the file as one chunk at each flush. An
 * entry must be written before anything that refers to it. One thread at a time.
 */
#pragma once

#include <glib.h>

#include "collector/capture/reader.h"

struct capture_writer;

/* Does not own `fd`. The file header goes out with the first chunk. */
struct capture_writer *capture_writer_new(int fd);
/* Writes to `fd` what is to follow the first `capture->file_size` bytes of that capture's file. */
struct capture_writer *capture_writer_resume(int fd, const struct capture *capture);
/* The same for what is to follow all that `writer` has flushed. */
struct capture_writer *capture_writer_branch(const struct capture_writer *writer, int fd);
void capture_writer_free(struct capture_writer *writer);

typedef struct capture_writer capture_writer;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(capture_writer, capture_writer_free)

/* Appends an entry's fields as the file would have them. */
void capture_encode_entry(GString *body, enum capture_kind kind, const void *entry);

/* The entries that the file has of a table, without the blank one. */
uint32_t capture_writer_count(const struct capture_writer *writer, enum capture_kind kind);
/* The bytes that have been flushed. */
uint64_t capture_writer_size(const struct capture_writer *writer);
/* About what the next flush has to pack. */
uint64_t capture_writer_unflushed_size(const struct capture_writer *writer);

/*
 * For each table: capture_add_thread(writer, &thread) returns the new entry's index, and
 * capture_update_thread(writer, index, &thread) replaces one. NULL strings are written as empty.
 */
uint32_t capture_put(struct capture_writer *writer, enum capture_kind kind, uint32_t index,
		     const void *entry);

#define AS_FUNCTIONS(id, NAME, name, plural)                                                    \
	static inline uint32_t capture_add_##name(struct capture_writer *writer,                \
						  const struct capture_##name *entry)           \
	{                                                                                       \
		return capture_put(writer, CAPTURE_##NAME, 0, entry);                           \
	}                                                                                       \
	static inline void capture_update_##name(struct capture_writer *writer, uint32_t index, \
						 const struct capture_##name *entry)            \
	{                                                                                       \
		capture_put(writer, CAPTURE_##NAME, index, entry);                              \
	}
CAPTURE_TABLES(AS_FUNCTIONS)
#undef AS_FUNCTIONS

uint32_t capture_add_node(struct capture_writer *writer, struct capture_node node);
uint32_t capture_add_account(struct capture_writer *writer, struct capture_account account);
void capture_add_sample(struct capture_writer *writer, struct capture_sample sample);
void capture_add_stretch(struct capture_writer *writer, const struct capture_stretch *stretch);
void capture_add_item(struct capture_writer *writer, const struct capture_item *item);

/* An array of struct capture_holding, and then the snapshot that they make up. */
void capture_add_holdings(struct capture_writer *writer, struct capture_snapshot snapshot,
			  const GArray *holdings);

/* A slice is its rows, then the rest. The writer ignores the row fields of `slice`. */
void capture_add_row(struct capture_writer *writer, const struct capture_heap_row *row);
void capture_add_slice(struct capture_writer *writer, const struct capture_slice *slice);

/* After a failure the writer drops everything, and each flush gives the same error. */
bool capture_writer_flush(struct capture_writer *writer, GError **error);
/* For one without a translator, which adds many samples or stretches in a row. */
void capture_writer_flush_if_large(struct capture_writer *writer);
