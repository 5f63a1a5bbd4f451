/* Gives frames their functions and lines, on a thread of its own, while the host runs. */
#pragma once

#include "collector/capture/writer.h"
#include "collector/symbols/symbols.h"

/* A file that frames lie in. It must outlast the namer. */
struct named_file {
	struct capture_module entry;
	uint32_t index;		     /* in the capture; 0 until a frame lies in it */
	struct symbol_file *symbols; /* NULL if the file could not be had */
};

struct namer;

struct namer *namer_new(struct capture_writer *writer);
/* Drops the requests that are still waiting. */
void namer_free(struct namer *namer);

/* For a writer that resumes `capture`: reuses its entries. It must outlast the namer. */
void namer_resume(struct namer *namer, const struct capture *capture);

/* `frame` is in the capture already, without a place. */
void namer_request(struct namer *namer, struct named_file *file, uint32_t frame, uint64_t address);

/* So is `lock`, as `entry`, whose offset is in the file. It gets the name of its variable. */
void namer_request_lock(struct namer *namer, struct named_file *file, uint32_t lock,
			struct capture_lock entry);

/* Names a frame at once, from `places` as symbol_file_resolve() gives them. */
void namer_write(struct namer *namer, const struct named_file *file, uint32_t frame,
		 uint64_t address, const GArray *places);

enum capture_symbols namer_symbols_of(enum symbols_level level);

/* Writes the answers, waiting up to `wait_us` for one. Returns whether all have come. */
bool namer_collect(struct namer *namer, uint64_t wait_us);
