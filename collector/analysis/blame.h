/*
 * Blame: where a heap stack ends for a reader. Allocation functions are always cut from its inner
 * end, and wrappers too if they are folded. Answers are remembered, so all the stacks of a capture
 * together take linear time. One thread at a time.
 */
#pragma once

#include "collector/analysis/wrappers.h"
#include "collector/capture/reader.h"

struct blame;

/* The end of a stack: `place` is one of those in the frame of `node`. Zero for an empty stack. */
struct stack_end {
	uint32_t node, place;
	uint32_t via; /* the outermost function that was folded, or 0 */
};

/* `extra_wrappers` marks more functions as wrappers. It may be NULL, and is borrowed. */
struct blame *blame_new(const struct capture *capture, const bool *extra_wrappers);
void blame_free(struct blame *blame);

enum role blame_role(struct blame *blame, uint32_t place);

/* A stack of nothing but wrappers is not folded. */
struct stack_end blame_stack_end(struct blame *blame, uint32_t node, bool fold);

/* The nearest caller of `node` that has a name and is not the runtime's, or 0. */
uint32_t blame_named_caller(struct blame *blame, uint32_t node);
