/* Finds a frame from the code itself, where tables and registers do not tell. */
#pragma once

#include "collector/sampling/unwinder.h"

/* For an innermost function without tables: its frame's size, if that has no pointer yet; or 0. */
unsigned frame_search_leaf_words(struct address_space *space, const struct stack_copy *copy);

/*
 * /proc does not give a link register either. For an innermost `function` that has not saved it,
 * this finds the first call of that in its caller, whose own frame starts at `sp`; or returns 0.
 */
uint64_t frame_search_link(struct address_space *space, const struct stack_copy *copy, uint64_t sp,
			   uint64_t function);

/*
 * /proc gives a sleeping thread's stack pointer but not its frame pointer. If a function needs that
 * before any has saved it, this finds what it may be: from the prologue, and then from the stack.
 */
struct frame_search {
	struct address_space *space;
	const struct stack_copy *copy;
	uint64_t function; /* where it starts in the process; 0 if unknown */
	uint64_t expected; /* by the prologue, or 0 */
	uint64_t next;
	unsigned guesses_left;
};

/* `sp` is the frame's. `function` matters only for a site that is described. */
struct frame_search frame_search_begin(struct address_space *space, const struct stack_copy *copy,
				       uint64_t sp, const struct unwind_site *site,
				       uint64_t function);

/*
 * Locals are full of old return addresses, so the caller must check each answer by walking on.
 *
 * Where the prologue puts the frame, or 0 if no call returns there. `is_certain` says that the call
 * is one of this very function; it may also have come through a pointer or a tail call.
 */
uint64_t frame_search_expected(const struct frame_search *search, bool *is_certain);
/* The next place where a call of this function returns, or any call if that is unknown; or 0. */
uint64_t frame_search_next(struct frame_search *search);
/*
 * For code without tables at `instruction`: the place where a call returns whose target lies just
 * before that, and makes a frame of just this size; or 0.
 */
uint64_t frame_search_fitting(struct frame_search search, uint64_t instruction);
