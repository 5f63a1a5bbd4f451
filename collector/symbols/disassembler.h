/* Disassembler: capstone, loaded only when it is asked for, since that takes milliseconds. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "collector/base/cursor.h"

enum flow { FLOW_ONWARD, FLOW_CALL, FLOW_JUMP };

struct instruction {
	uint64_t address;
	uint32_t size;
	enum flow flow;
	uint64_t target;    /* of a direct call or jump, or else 0 */
	uint64_t reference; /* the fixed address in an operand in memory, or else 0 */
	/* One that capstone does not know is `(unknown)`, with its bytes as the operands. */
	char mnemonic[32], operands[160];
};

struct disassembler;

/* `machine` is that of the ELF header. */
struct disassembler *disassembler_new(unsigned machine, bool intel_syntax, GError **error);
void disassembler_free(struct disassembler *disassembler);

/* Decodes the instruction at the start of `bytes`, and takes it from them. False if none is left.
 */
bool disassembler_next(struct disassembler *disassembler, struct cursor *bytes, uint64_t address,
		       struct instruction *ret);
