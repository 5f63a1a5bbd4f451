/*
 * pprof's profile.proto, and its tables of strings, mappings, functions and locations. Fields may
 * come in any order, so each entry is written when it is first used.
 */
#pragma once

#include <stdio.h>

#include "collector/capture/encode.h"
#include "collector/capture/reader.h"

enum profile_field {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME_NANOS = 9,
	PROFILE_DURATION_NANOS,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_SAMPLE_TYPE,
};

enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };

static inline void add_number(GString *message, unsigned field, uint64_t value)
{
	put_varint(message, field << 3 | WIRE_VARINT);
	put_varint(message, value);
}

/* Moves `part` into the message. */
static inline void add_part(GString *message, unsigned field, GString *part)
{
	put_varint(message, field << 3 | WIRE_BYTES);
	put_varint(message, part->len);
	g_string_append_len(message, part->str, (gssize)part->len);
	g_string_truncate(part, 0);
}

struct pprof_file *pprof_file_new(FILE *out, const struct capture *capture);
void pprof_file_free(struct pprof_file *file);

typedef struct pprof_file pprof_file;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pprof_file, pprof_file_free)

/* Fields of the profile itself. The first empties `part`. */
void pprof_put_part(struct pprof_file *file, enum profile_field field, GString *part);
void pprof_put_number(struct pprof_file *file, enum profile_field field, uint64_t value);

/* Each returns the entry's id. */
uint32_t pprof_string(struct pprof_file *file, const char *bytes);
uint32_t pprof_mapping(struct pprof_file *file, uint32_t index);
uint32_t pprof_location(struct pprof_file *file, uint32_t frame);
/* A heap stack may end among a frame's inlined calls. */
uint32_t pprof_location_at(struct pprof_file *file, uint32_t frame, uint32_t place);
