/* The two kinds of file in which runtimes name their code, as parsers of one entry at a time. */
#pragma once

#include "collector/base/cursor.h"
#include "collector/symbols/jit_table.h"

/* What a parser needs to know, and what it keeps from one entry to the next. */
struct jit_parser {
	struct jit_table *table;
	uint64_t start_ns;	 /* of the program */
	struct jit_span written; /* when the entries at hand were */
	bool is_at_start;	 /* of the file */

	bool has_own_clock, is_v8;
	GBytes *lines; /* the record for the code that comes next, or NULL */
};

enum { JIT_ENTRY_UNFINISHED = 0, JIT_ENTRY_DAMAGED = -1 };

/*
 * Each reads the entry that `bytes` starts with, and returns its size or one of the above. The size
 * may exceed what was given, if the rest is of no use.
 */
typedef int64_t jit_format(struct jit_parser *parser, struct cursor bytes);
jit_format perf_map_parse;
jit_format jitdump_parse;
