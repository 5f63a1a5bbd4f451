/* Turns a thread's registers and a copy of its stack into frames. */
#pragma once

#include "collector/sampling/address_space.h"

struct stack_copy {
	uint64_t registers[ARCH_REGISTERS];
	const uint8_t *bytes; /* from the stack pointer up */
	size_t size;
	bool is_in_system_call;
	bool has_only_sp; /* and the instruction */
	uint32_t tid;	  /* where its code can be read, if it still runs */
};

struct sampled_frame {
	struct module *module; /* NULL for generated code */
	uint64_t address;
};

enum stack_outcome {
	STACK_WHOLE,
	STACK_CUT,	   /* it does not reach the thread's entry */
	STACK_OF_PROFILER, /* the profiler was at work, so the frames do not matter */
};

/* Appends to `frames` from the innermost out, without those of the profiler. */
enum stack_outcome unwinder_walk(struct address_space *space, const struct stack_copy *copy,
				 GArray *frames);
