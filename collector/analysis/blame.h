/*
 * Blame: where a stack ends for a reader. Allocation functions are always cut from the inner end
 * of a heap stack, and wrappers too if they are folded. Answers are remembered, so all the stacks
 * of a capture together take linear time. One thread at a time.
 */
#pragma once

#include "collector/analysis/wrappers.h"
#include "collector/capture/reader.h"

struct blame;

/* The end of a stack: `place` is one of those in the frame of `node`. Zero for an empty stack. */
struct stack_end {
	uint32_t node, place;
	uint32_t via;	/* the outermost function that was folded, or 0 */
	bool in_kernel; /* frames of the kernel were cut off below it */
};

/* Whether the stack is code, or else what it stands for. Kinds of later versions are unsampled. */
static inline enum capture_frame_kind stack_kind(const struct capture *capture, uint32_t node)
{
	uint32_t kind = capture->frames[capture->nodes[node].frame].kind;

	return kind < CAPTURE_FRAME_KINDS ? kind : CAPTURE_FRAME_UNSAMPLED;
}

/* `extra_wrappers` marks more functions as wrappers. It may be NULL, and is borrowed. */
struct blame *blame_new(const struct capture *capture, const bool *extra_wrappers);
void blame_free(struct blame *blame);

/*
 * The place itself, or one place for all code that is outside every module and has no name: its
 * addresses say nothing of where its functions start and end.
 */
uint32_t blame_pool_unknown(struct blame *blame, uint32_t place);

enum role blame_role(struct blame *blame, uint32_t place);

/* A stack of nothing but wrappers is not folded. */
struct stack_end blame_stack_end(struct blame *blame, uint32_t node, bool fold);

/*
 * Folding takes a sample from the kernel and the runtime to the line of the program that called
 * them, if there is one. The program's own functions are never folded, whatever their names.
 */
struct stack_end blame_sample_end(struct blame *blame, uint32_t node, bool fold);

/* The nearest caller of `node` that has a name and is not the runtime's, or 0. */
uint32_t blame_named_caller(struct blame *blame, uint32_t node);
/* The same for the function in which a stack ends, which may have been inlined. */
uint32_t blame_caller(struct blame *blame, struct stack_end end);
