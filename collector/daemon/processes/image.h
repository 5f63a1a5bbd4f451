/* One program in one process, as its rings tell of it: its modules, stacks and heap. */
#pragma once

#include "collector/daemon/processes/roster.h"

enum image_phase { IMAGE_UNREPORTED, IMAGE_RUNNING, IMAGE_OVER };

struct image {
	struct heap_image heap;
	struct image_stacks stacks;
	struct mappings mappings;
	GHashTable *pool_shares; /* by name, or NULL */
	enum image_phase phase;
	struct process *process;
	GBytes *command;
	bool is_fork, has_outgrown_parent;
	bool is_sampled;
	bool has_unknown_blocks; /* from a pause, or from before the recording */
	uint32_t obstacle;
	uint32_t offered_by; /* see modules_find() */
	/* How much of its resident memory is the profiler's. */
	uint64_t ring_bytes, scratch_bytes;
	uint64_t inherited_heap_bytes; /* live in its forebears when they forked */
	enum scan_wish scan_wish;      /* of a thread that waits now */

	struct image_timeline *timeline; /* NULL until it has need of one */
	struct roster *roster;
	struct leak_books *leaks; /* NULL unless leaks are sought */
	GPtrArray *modules;	  /* by id */
};

/* Whether it may hold blocks of its own that the books lack. */
static inline bool image_lacks_blocks(const struct image *image)
{
	return image->is_sampled || image->has_unknown_blocks;
}

/* It starts as IMAGE_UNREPORTED, and lasts as long as its process is remembered. */
struct image *image_new(void);
void image_free(struct image *image);

/* A fork child starts with its `parent`'s code. */
void image_begin(struct image *image, struct ledger *ledger, struct roster *roster,
		 const struct image *parent);
void image_inherit_memory(struct image *image, const struct image *parent, uint64_t last_map_call,
			  uint64_t time_ns);
/* No more records will come. Keeps what the heap's rows and late fork children need. */
void image_end(struct image *image, struct ledger *ledger);

/* Both return false for an id that no agent would send. */
bool image_add_module(struct image *image, struct ledger *ledger, uint32_t pid,
		      const struct wire_module *wire, const char *path);
bool image_add_frame(struct image *image, struct ledger *ledger, const struct wire_frame *wire,
		     uint64_t time_ns);
