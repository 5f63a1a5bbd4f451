/* One program in one process, as its rings tell of it: its threads, modules, stacks and heap. */
#pragma once

#include "collector/daemon/modules.h"
#include "collector/daemon/stacks.h"

/* What all of a tree's images add to. */
struct ledger {
	struct heap heap;
	struct call_tree call_tree;
	struct modules *modules;
	struct capture_writer *writer;
	struct clock clock;
};

struct thread {
	struct heap_thread heap;
	struct capture_thread entry;
	char name[WIRE_THREAD_NAME_SIZE];
};

enum image_phase { IMAGE_UNREPORTED, IMAGE_RUNNING, IMAGE_OVER };

struct image {
	struct heap_image heap;
	struct image_stacks stacks;
	enum image_phase phase;
	struct process *process;
	GBytes *command;
	bool is_fork;
	uint32_t offered_by;	 /* see modules_find() */
	uint64_t profiler_bytes; /* how much of its resident memory is the profiler's */

	GPtrArray *threads;
	GPtrArray *modules; /* by id */
	GHashTable *threads_by_tid;
	GHashTable *births;	 /* threads about to start */
	GHashTable *early_names; /* by tid: a thread may be named before it reports */
};

/* It starts as IMAGE_UNREPORTED, and must last as long as the ledger. */
struct image *image_new(void);
void image_free(struct image *image);

/* `index` is its entry in the capture. A fork child starts with its `parent`'s code. */
void image_begin(struct image *image, struct ledger *ledger, uint32_t index,
		 const struct image *parent);
/* No more records will come. Keeps what the heap's rows and late fork children need. */
void image_end(struct image *image, struct ledger *ledger);

struct thread *image_add_thread(struct image *image, struct ledger *ledger,
				const struct wire_thread *wire, uint64_t ticks);
void image_expect_thread(struct image *image, uint32_t birth, const struct thread *creator,
			 uint32_t node);
void image_name_thread(struct image *image, struct ledger *ledger,
		       const struct wire_thread_name *wire);

/* Both return false for an id that no agent would send. */
bool image_add_module(struct image *image, struct ledger *ledger, uint32_t pid,
		      const struct wire_module *wire, const char *path);
bool image_add_frame(struct image *image, struct ledger *ledger, const struct wire_frame *wire);
