#include "collector/symbols/disassembler.h"

#include <capstone/capstone.h>
#include <elf.h>

#include "collector/base/error.h"
#include "collector/symbols/lazy_library.h"

/* Its structures change with the major version, so only the header's one will do. */
#define LIBRARY_MAJOR G_STRINGIFY(CS_API_MAJOR)
#define CAPSTONE(name) \
	((__typeof__(&(name)))lazy_library_function("libcapstone.so." LIBRARY_MAJOR, #name))

enum { MAX_SIZE = 15, MAP_0F = 1, MAP_0F38, MAP_0F3A };

struct disassembler {
	bool is_aarch64;
	csh handle;
	cs_insn *decoded;
	__typeof__(&cs_disasm_iter) decode;
};

struct disassembler *disassembler_new(unsigned machine, bool intel_syntax, GError **error)
{
	bool is_aarch64 = machine == EM_AARCH64;
	csh handle;

	if (machine != EM_X86_64 && !is_aarch64) {
		error_set(error, "only x86-64 and aarch64 code can be disassembled");
		return NULL;
	}
	if (!CAPSTONE(cs_open) ||
	    CAPSTONE(cs_open)(is_aarch64 ? CS_ARCH_ARM64 : CS_ARCH_X86,
			      is_aarch64 ? CS_MODE_ARM : CS_MODE_64, &handle) != CS_ERR_OK) {
		error_set(error, "capstone cannot be loaded; install libcapstone" LIBRARY_MAJOR);
		return NULL;
	}
	CAPSTONE(cs_option)(handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (!is_aarch64)
		CAPSTONE(cs_option)
	(handle, CS_OPT_SYNTAX, intel_syntax ? CS_OPT_SYNTAX_INTEL : CS_OPT_SYNTAX_ATT);

	struct disassembler *disassembler = g_new(struct disassembler, 1);

	*disassembler = (struct disassembler){ is_aarch64, handle, CAPSTONE(cs_malloc)(handle),
					       CAPSTONE(cs_disasm_iter) };
	return disassembler;
}

void disassembler_free(struct disassembler *disassembler)
{
	CAPSTONE(cs_free)(disassembler->decoded, 1);
	CAPSTONE(cs_close)(&disassembler->handle);
	g_free(disassembler);
}

static uint8_t take_byte(struct cursor *bytes)
{
	uint8_t byte = 0;

	cursor_read(bytes, 1, &byte);
	return byte;
}

static bool is_prefix(uint8_t byte)
{
	static const uint8_t legacy[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
					  0x66, 0x67, 0xf0, 0xf2, 0xf3 };

	return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

static void skip_operand(struct cursor *bytes)
{
	uint8_t modrm = take_byte(bytes), mode = modrm >> 6, base = modrm & 7;

	if (mode != 3 && base == 4)
		base = take_byte(bytes) & 7;
	cursor_take(bytes, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

/* Takes the bytes before the opcode, and returns the table that they choose, or 0 for the first. */
static unsigned take_escape(struct cursor *bytes, bool *is_vector)
{
	uint8_t first = take_byte(bytes);
	unsigned map = MAP_0F;

	while (is_prefix(first))
		first = take_byte(bytes);
	*is_vector = first == 0xc5 || first == 0xc4 || first == 0x62;
	if (first == 0xc4 || first == 0x62)
		map = take_byte(bytes) & 7;
	if (*is_vector)
		cursor_take(bytes, first == 0x62 ? 2 : 1);
	else if (first != 0x0f || !cursor_left(bytes))
		return 0;
	else if (*bytes->next == 0x38 || *bytes->next == 0x3a)
		map = take_byte(bytes) == 0x38 ? MAP_0F38 : MAP_0F3A;
	return map;
}

/*
 * All instructions newer than capstone follow one pattern, so their size can be told without
 * knowing them, and what follows is still decoded from its start. Returns 0 for other bytes.
 */
static uint32_t size_by_pattern(struct cursor bytes, bool *is_vector)
{
	enum { VZEROUPPER = 0x77 };
	static const uint8_t with_immediate[] = { 0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6 };
	const uint8_t *start = bytes.next;
	unsigned map = take_escape(&bytes, is_vector);
	uint8_t opcode = take_byte(&bytes);

	if (map != MAP_0F || opcode != VZEROUPPER)
		skip_operand(&bytes);
	if (map == MAP_0F3A ||
	    (map == MAP_0F && memchr(with_immediate, opcode, sizeof(with_immediate))))
		take_byte(&bytes);
	return map && !bytes.failed && bytes.next - start <= MAX_SIZE ? bytes.next - start : 0;
}

static void describe_unknown(const uint8_t *bytes, struct instruction *instruction)
{
	g_strlcpy(instruction->mnemonic, "(unknown)", sizeof(instruction->mnemonic));
	for (uint32_t i = 0; i < instruction->size; i++)
		g_snprintf(instruction->operands + 3 * i, sizeof("00 "),
			   i + 1 < instruction->size ? "%02x " : "%02x", bytes[i]);
}

static void describe_text(const cs_insn *decoded, struct instruction *instruction)
{
	g_strlcpy(instruction->mnemonic, decoded->mnemonic, sizeof(instruction->mnemonic));
	g_strlcpy(instruction->operands, decoded->op_str, sizeof(instruction->operands));
}

static void describe_x86(const cs_insn *decoded, struct instruction *instruction)
{
	const cs_detail *detail = decoded->detail;
	bool is_relative = memchr(detail->groups, CS_GRP_BRANCH_RELATIVE, detail->groups_count);

	describe_text(decoded, instruction);
	if (memchr(detail->groups, CS_GRP_CALL, detail->groups_count))
		instruction->flow = FLOW_CALL;
	else if (is_relative || memchr(detail->groups, CS_GRP_JUMP, detail->groups_count))
		instruction->flow = FLOW_JUMP;
	for (unsigned i = 0; i < detail->x86.op_count; i++) {
		const cs_x86_op *operand = &detail->x86.operands[i];

		if (operand->type == X86_OP_IMM && instruction->flow != FLOW_ONWARD)
			instruction->target = operand->imm;
		if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
			instruction->reference =
				decoded->address + decoded->size + operand->mem.disp;
	}
}

/* Capstone 4 takes the index of some AVX-512 operands for a vector, as only a few do have. */
static bool has_false_index(const cs_insn *decoded)
{
	const cs_x86 *x86 = &decoded->detail->x86;

	for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
	     operand++)
		if (operand->type == X86_OP_MEM && operand->mem.index >= X86_REG_XMM0 &&
		    operand->mem.index <= X86_REG_ZMM31)
			return !strstr(decoded->mnemonic, "gather") &&
			       !strstr(decoded->mnemonic, "scatter");
	return false;
}

/* A direct branch has its target as the last operand. */
static void describe_aarch64(const cs_insn *decoded, struct instruction *instruction)
{
	const cs_detail *detail = decoded->detail;
	const cs_arm64 *arm = &detail->arm64;

	describe_text(decoded, instruction);
	if (decoded->id == ARM64_INS_BL || decoded->id == ARM64_INS_BLR)
		instruction->flow = FLOW_CALL;
	else if (memchr(detail->groups, CS_GRP_JUMP, detail->groups_count))
		instruction->flow = FLOW_JUMP;
	if (instruction->flow != FLOW_ONWARD && arm->op_count &&
	    arm->operands[arm->op_count - 1].type == ARM64_OP_IMM)
		instruction->target = arm->operands[arm->op_count - 1].imm;
}

static void next_aarch64(struct disassembler *disassembler, struct cursor *bytes, uint64_t address,
			 struct instruction *ret)
{
	const uint8_t *next = bytes->next;
	size_t left = cursor_left(bytes);

	*ret = (struct instruction){ .address = address, .size = MIN(left, sizeof(uint32_t)) };
	if (disassembler->decode(disassembler->handle, &next, &left, &address,
				 disassembler->decoded))
		describe_aarch64(disassembler->decoded, ret);
	else
		describe_unknown(bytes->next, ret);
	cursor_take(bytes, ret->size);
}

bool disassembler_next(struct disassembler *disassembler, struct cursor *bytes, uint64_t address,
		       struct instruction *ret)
{
	const uint8_t *next = bytes->next;
	size_t left = cursor_left(bytes);
	bool is_vector;

	if (!left)
		return false;
	if (disassembler->is_aarch64) {
		next_aarch64(disassembler, bytes, address, ret);
		return true;
	}
	*ret = (struct instruction){ .address = address,
				     .size = size_by_pattern(*bytes, &is_vector) };

	const cs_insn *decoded = disassembler->decoded;

	/* Capstone takes some vector instructions for others, of another size. */
	if (disassembler->decode(disassembler->handle, &next, &left, &address,
				 disassembler->decoded) &&
	    (!is_vector || (decoded->size == ret->size && !has_false_index(decoded)))) {
		ret->size = decoded->size;
		describe_x86(decoded, ret);
	} else {
		ret->size = MAX(ret->size, 1);
		describe_unknown(bytes->next, ret);
	}
	cursor_take(bytes, ret->size);
	return true;
}
