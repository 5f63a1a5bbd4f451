/* One function's instructions, wherever the compiler put them, with their lines and targets. */
#pragma once

#include "collector/analysis/module_files.h"
#include "collector/capture/reader.h"
#include "collector/symbols/disassembler.h"

struct code_place {
	const char *function, *source; /* NULL if unknown */
	uint32_t line;
};

struct code_row {
	/* Without the binary, only `address` is known, and that lies somewhere inside it. */
	struct instruction instruction;
	struct code_place own;	   /* in the function */
	struct code_place inlined; /* the innermost, if the instruction is an inlined call's */
	const char *target_name;   /* the function or the variable that it names, or NULL */
	uint32_t label;		   /* from 1, if a jump in the listing leads here */
	uint32_t target_label;
};

/* A stretch of code: the function, a clone or a cold part of it, or one that it is inlined into. */
struct code_part {
	uint32_t host;	    /* the real function */
	const char *suffix; /* such as `.cold`, or empty */
	uint64_t start;
	GArray *rows; /* struct code_row, by address; in another host only the function's own */
};

struct annotation_code {
	GPtrArray *parts;
	uint64_t *instruction_starts; /* by frame */
	GStringChunk *strings;
	char *problem; /* why the rows have no instructions, as a clause; or NULL */
};

/* `files` are those of the function's module. They and `capture` must outlive the result. */
struct annotation_code annotation_code_read(const struct capture *capture, uint32_t function,
					    struct module_files *files, bool intel_syntax);
/* Numbers the targets of jumps, once the parts are in their final order. */
void annotation_code_label(struct annotation_code *code);
void annotation_code_clear(struct annotation_code *code);
