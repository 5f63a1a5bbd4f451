/* The file's header, and the packing of its chunks. Private to this folder. */
#pragma once

#include <stdio.h>

#include "collector/capture/reader.h"

enum chunk_result { CHUNK_READ, CHUNK_NONE, CHUNK_CUT, CHUNK_DAMAGED };

bool framing_read_header(FILE *file, GError **error);
/* Decodes the chunk that lies at `capture->file_size`, and moves that on. */
enum chunk_result framing_read_chunk(FILE *file, struct capture *capture);

/* Appends what is to follow the file's `file_size` bytes: at 0, its header too. */
void framing_put_chunk(GString *packed, const GString *chunk, uint64_t file_size);
