/*
 * Steps through stacks one after another, and says how much of each stays from the last. A frame is
 * a place, or above those a process or a thread, if the options ask for them.
 */
#pragma once

#include "collector/export/formats.h"
#include "collector/export/stacks.h"

/* One stack's cost. */
struct share {
	uint32_t process, thread; /* those that get a frame, or 0 */
	uint32_t order;		  /* of the leaf among all nodes */
	uint32_t leaf;
	int64_t cost;
};

/*
 * Of struct share: each stack with a positive cost, once. `orders` is by node, or NULL for the
 * order in which the nodes came about.
 */
GArray *shares_of_metric(const struct stacks *stacks, enum metric metric,
			 const struct export_options *options, const uint32_t *orders);

/* Orders that put each node before its children, and those by name. Free with g_free(). */
uint32_t *orders_by_name(const struct function_tree *tree);

uint32_t frame_count(const struct capture *capture);
/* Not escaped. Free with g_free(). */
char *frame_name(const struct profile *profile, uint32_t frame);

static inline bool frame_is_place(const struct capture *capture, uint32_t frame)
{
	return frame < capture->place_count;
}

struct stack_walk {
	const struct stacks *stacks;
	GArray *frames; /* of uint32_t, outermost first */
	guint kept;	/* how many of them the stack before had too */

	struct share last;
	GArray *nodes; /* of uint32_t: those of the frames that are places */
	/* For stack_walk_text(). */
	GString *text;
	GArray *ends; /* of gsize: where each frame's part of the text ends */
	char **spellings;
};

struct stack_walk stack_walk_begin(const struct stacks *stacks);
void stack_walk_clear(struct stack_walk *walk);

typedef struct stack_walk stack_walk;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(stack_walk, stack_walk_clear)

void stack_walk_move(struct stack_walk *walk, struct share share);

/* Returns what the walk then frees. It is called once for each frame. */
typedef char *frame_speller(uint32_t frame, void *data);

/* Moves on, and returns the stack's frames with `separator` between them. */
const GString *stack_walk_text(struct stack_walk *walk, struct share share, char separator,
			       frame_speller *spell, void *data);
