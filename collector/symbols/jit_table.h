/*
 * JIT table: the code that a runtime says it has generated, by address and time. Runtimes reuse
 * addresses and never tell of freeing, so code lasts until other code is put over any part of it.
 */
#pragma once

#include "collector/symbols/symbols.h"

/* In CLOCK_MONOTONIC, with both ends. */
struct jit_span {
	uint64_t first_ns, last_ns;
};

struct jit_line {
	uint32_t offset, line;
	const char *source; /* from jit_table_intern() */
};

struct jit_code {
	uint64_t start, size;
	struct jit_span loaded; /* an instant, if the file tells the time */
	uint64_t replaced_ns;	/* private: when it had gone for certain */
	const char *name;
	GArray *lines; /* struct jit_line, in order of offset; may be NULL */
};

enum jit_certainty {
	JIT_NOTHING,   /* no code is known to have been there */
	JIT_LATER,     /* none but `code`, which was told of afterwards and without a time */
	JIT_AMBIGUOUS, /* code of different names may have been there */
	JIT_NAME,      /* several pieces may have been there, all named as `code` is */
	JIT_EXACT,
};

struct jit_answer {
	enum jit_certainty certainty;
	const struct jit_code *code; /* lasts as long as the table. NULL if there is no name. */
};

static inline bool jit_answer_is_firm(struct jit_answer answer)
{
	return answer.certainty > JIT_LATER;
}

struct jit_table;

struct jit_table *jit_table_new(void);
void jit_table_free(struct jit_table *table);

const char *jit_table_intern(struct jit_table *table, const char *text);

/* Copies `code`, which must come in order of loading. V8's tier marks are cut from its name. */
void jit_table_add(struct jit_table *table, const struct jit_code *code);

/* Code has been loaded since this time, and since the last that was added, that the table will not
 * hear of. */
void jit_table_go_blind(struct jit_table *table, uint64_t since_ns);
bool jit_table_is_blind(const struct jit_table *table);

/* The last code that was added at this address, or NULL. */
const struct jit_code *jit_table_latest(const struct jit_table *table, uint64_t address);

/* What was at `address` throughout `span`. */
struct jit_answer jit_table_find(const struct jit_table *table, uint64_t address,
				 struct jit_span span);

/* The answer where either of two holds. Both must be firm. */
struct jit_answer jit_answer_either(struct jit_answer one, struct jit_answer other);

/* `answer` must have code. */
struct symbol_place jit_answer_place(struct jit_answer answer, uint64_t address);
