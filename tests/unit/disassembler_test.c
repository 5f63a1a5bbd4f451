/* The disassembler, held against objdump on the C library, which has code for every processor. */
#include "tests/unit/unit.h"

#include <dlfcn.h>
#include <stdio.h>

#include "collector/symbols/disassembler.h"
#include "collector/symbols/machine_code.h"

static char *registers_in(const char *text)
{
	GString *names = g_string_new(NULL);

	for (; (text = strchr(text, '%')); text++)
		g_string_append_len(names, text, 1 + strspn(text + 1, G_CSET_a_2_z G_CSET_DIGITS));
	return g_string_free(names, FALSE);
}

/* A line of objdump's: `  26380:\tcall   26110 <abort@plt>`. */
static void check_line(struct machine_code *code, struct disassembler *disassembler,
		       const char *line, uint64_t address, uint64_t next_address)
{
	struct cursor bytes = machine_code_bytes(code, address);
	const char *comment = strstr(line, "# "), *operand = strstr(line, " <");
	struct instruction instruction;

	assert_true(disassembler_next(disassembler, &bytes, address, &instruction));
	if (address + instruction.size != next_address)
		fail_msg("%u bytes for %s", instruction.size, line);
	if (g_str_equal(instruction.mnemonic, "(unknown)") || strstr(line, "xbegin"))
		return;

	g_autofree char *expected = registers_in(line), *found = registers_in(instruction.operands);

	/* The two spell the implied operands of some older instructions differently. */
	if (*instruction.mnemonic == 'v' && !g_str_equal(found, expected))
		fail_msg("%s for %s", instruction.operands, line);
	while (operand && g_ascii_isxdigit(operand[-1]))
		operand--;

	uint64_t named = operand ? g_ascii_strtoull(operand, NULL, 16) : 0;

	if (named != (comment ? instruction.reference : instruction.target) ||
	    (strstr(line, "\tcall") && instruction.flow != FLOW_CALL) ||
	    (strstr(line, "\tj") && instruction.flow != FLOW_JUMP))
		fail_msg("%s %s for %s", instruction.mnemonic, instruction.operands, line);
}

static void test_sizes_registers_and_targets_are_those_of_objdump(G_GNUC_UNUSED void **state)
{
	Dl_info library;
	g_autofree char *listing = NULL;

	assert_true(dladdr(stdout, &library));

	const char *command[] = { "objdump",	     "-dz", "--no-show-raw-insn", "-j", ".text",
				  library.dli_fname, NULL };

	if (!g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &listing,
			  NULL, NULL, NULL))
		skip();
	elf_version(EV_CURRENT);

	g_autoptr(elf_file) file = elf_file_open(library.dli_fname);
	struct machine_code *code = machine_code_open(file);
	struct disassembler *disassembler = disassembler_new(EM_X86_64, false, NULL);
	const char *previous = NULL;
	uint64_t previous_address = 0;
	unsigned count = 0;

	for (char *rest = listing, *line, *end; (line = strsep(&rest, "\n"));) {
		uint64_t address = g_ascii_strtoull(line, &end, 16);

		if (*line != ' ' || *end != ':')
			continue;
		/* objdump joins a wait with the instruction after it. */
		if (previous && !strstr(previous, "\tfst") && ++count)
			check_line(code, disassembler, previous, previous_address, address);
		previous = line;
		previous_address = address;
	}
	assert_true(count > 100000);
	disassembler_free(disassembler);
	machine_code_close(code);
}

static void test_any_bytes_are_used_up_exactly(G_GNUC_UNUSED void **state)
{
	struct disassembler *disassembler = disassembler_new(EM_X86_64, true, NULL);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct instruction instruction;

	for (int round = 0; round < 20000; round++) {
		size_t size = g_rand_int_range(random, 1, 24), used = 0;
		g_autofree uint8_t *data = g_malloc(size);

		for (size_t i = 0; i < size; i++)
			data[i] = g_rand_int(random);
		for (struct cursor bytes = cursor_over(data, size);
		     disassembler_next(disassembler, &bytes, used, &instruction);)
			used += instruction.size;
		assert_int_equal(used, size);
	}
	disassembler_free(disassembler);
}

static void test_aarch64_branches_have_their_targets(G_GNUC_UNUSED void **state)
{
	static const struct {
		uint32_t word;
		const char *mnemonic;
		enum flow flow;
		uint64_t target;
	} cases[] = {
		{ 0x97fffffc, "bl", FLOW_CALL, 0xff0 },
		{ 0xd63f0000, "blr", FLOW_CALL, 0 },
		{ 0x54000041, "b.ne", FLOW_JUMP, 0x1008 },
		{ 0xb4000080, "cbz", FLOW_JUMP, 0x1010 },
		{ 0x37180040, "tbnz", FLOW_JUMP, 0x1008 },
		{ 0x91000420, "add", FLOW_ONWARD, 0 },
		{ 0xffffffff, "(unknown)", FLOW_ONWARD, 0 },
	};
	struct disassembler *disassembler = disassembler_new(EM_AARCH64, false, NULL);
	struct instruction instruction;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct cursor bytes = cursor_over(&cases[i].word, sizeof(cases[i].word));

		assert_true(disassembler_next(disassembler, &bytes, 0x1000, &instruction));
		assert_string_equal(instruction.mnemonic, cases[i].mnemonic);
		assert_int_equal(instruction.size, 4);
		assert_int_equal(instruction.flow, cases[i].flow);
		assert_int_equal(instruction.target, cases[i].target);
	}
	disassembler_free(disassembler);
}

static void test_another_processor_is_refused(G_GNUC_UNUSED void **state)
{
	g_autoptr(GError) error = NULL;

	assert_null(disassembler_new(EM_RISCV, false, &error));
	assert_contains(error->message, "x86-64");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_sizes_registers_and_targets_are_those_of_objdump),
		cmocka_unit_test(test_any_bytes_are_used_up_exactly),
		cmocka_unit_test(test_aarch64_branches_have_their_targets),
		cmocka_unit_test(test_another_processor_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
