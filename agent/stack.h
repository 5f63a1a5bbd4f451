/*
 * One thread's unwinding state: where its stack is, and the previous stack that it sent.
 *
 * The previous stack is kept as the words that its walk read. While the outer ones are still in
 * place, a walk that arrives at one of those frames would only read them again, so it stops there.
 */
#pragma once

#include "agent/rules.h"

/* One word of the previous stack. They are listed from the outermost in. */
struct stack_word {
	const uintptr_t *slot;
	uintptr_t value;
	/* The rest is for a return address; other words have a depth of 0. */
	uintptr_t fp;
	uint32_t depth;
	uint32_t needs_fp; /* some outer frame is found through `fp` */
	struct return_depth below_sp;
};

/* A frame that the current walk has found. They are listed from the innermost out. */
struct stack_frame {
	uintptr_t sp, fp;
	union {
		const uintptr_t *fp_slot; /* the quick walk: where the caller's is saved, or NULL */
		uintptr_t address;	  /* the careful walk */
	};
	union rule rule;
	struct return_depth below_sp; /* the quick walk */
};

#define STACK_FIRST_CAPACITY 256
/* A return address, a saved frame pointer and a saved CFA, and a sentinel at either end. */
#define STACK_WORDS_FOR(frames) (3 * (frames) + 2)

struct stack {
	/* From any stack pointer in [top - size, top), all is readable up to `top`. */
	uintptr_t top, size;
	struct stack_word *words, *last_word; /* the last is valid unless they are forgotten */
	struct stack_frame *frames;
	uint32_t capacity;
	bool size_is_final;
	uintptr_t too_deep_sp; /* where the last stack was cut for its depth, or 0 */
	uintptr_t
		too_deep_sample_sp; /* kept apart, so that sampling changes no allocation's stack */
	struct stack_frame first_frames[STACK_FIRST_CAPACITY];
	struct stack_word first_words[STACK_WORDS_FOR(STACK_FIRST_CAPACITY)];
};

/* A walk's result: the previous stack up to `joint`, then `count` frames. */
struct stack_walk {
	struct stack_word *joint; /* NULL after the careful walk, which reuses nothing */
	uint32_t count;
};

/* For a thread that has just taken the state over. A `size` of 0 means that it is unknown. */
void stack_bind(struct stack *stack, uintptr_t top, uintptr_t size);

static inline void stack_forget(struct stack *stack)
{
	stack->words[1].slot = NULL;
}

/* Copes with other stacks, signal frames, wild pointers and any depth. Returns the frame count. */
COLD uint32_t stack_walk_carefully(struct writer *writer, struct caller caller);
/* The same from any instruction, which becomes the innermost frame. */
uint32_t stack_walk_interrupted(struct writer *writer, const ucontext_t *context);
