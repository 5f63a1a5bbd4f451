/* Names kernel addresses from made-up lists, and from this kernel's. */
#include <stdio.h>
#include <unistd.h>

#include "collector/symbols/kernel_symbols.h"
#include "collector/symbols/symbols.h"
#include "tests/unit/unit.h"

static struct kernel_symbols *open_list(const char *text, struct names *names)
{
	g_autofree char *path = NULL;

	close(g_file_open_tmp(NULL, &path, NULL));
	assert_true(g_file_set_contents(path, text, -1, NULL));

	struct kernel_symbols *kernel = kernel_symbols_open(path, names);

	unlink(path);
	return kernel;
}

static void test_only_addresses_in_functions_have_names(void **state)
{
	static const char list[] = "0000000000000000 A fixed_percpu_data\n"
				   "ffffffff81000000 T _stext\n"
				   "ffffffff81000000 T startup\n"
				   "ffffffff81000100 t copy.isra.0\n"
				   "ffffffff81000200 W weak\n"
				   "ffffffff81000300 T __static_call_text_end\n"
				   "ffffffff81000300 T _etext\n"
				   "ffffffff82000000 D jiffies\n"
				   "ffffffffc0003800 t disk_write\t[disk]\n"
				   "ffffffffc0001000 t disk_read\t[disk]\n"
				   "ffffffffc0100000 d disk_table\t[disk]\n"
				   "ffffffffc0200040 t bpf_prog_0123_count\t[bpf]\n";
	static const struct {
		uint64_t address;
		const char *name;
	} cases[] = {
		{ 0xffffffff81000000, "startup" },
		{ 0xffffffff810001ff, "copy" },
		{ 0xffffffff81000200, "weak" },
		{ 0xffffffff80000000, "?" },
		{ 0xffffffff81000301, "?" },
		{ 0xffffffff82000001, "?" },
		{ 0xffffffffc00037ff, "disk_read" },
		{ 0xffffffffc0003900, "disk_write" },
		{ 0xffffffffc0004000, "?" },
		{ 0xffffffffc0100000, "?" },
		{ 0xffffffffc0200050, "bpf_prog_0123_count" },
		{ 0xffffffffc0300000, "?" },
	};
	struct names *names = names_new();
	struct kernel_symbols *kernel = open_list(list, names);

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const struct function_name *found = kernel_symbols_find(kernel, cases[i].address);

		assert_string_equal(found ? found->name : "?", cases[i].name);
	}
	kernel_symbols_close(kernel);
	names_free(names);
}

static void test_hidden_or_missing_list_is_refused(void **state)
{
	(void)state;
	assert_null(open_list("0000000000000000 T _stext\n0000000000000000 T startup\n", NULL));
	assert_null(open_list("", NULL));
	assert_null(kernel_symbols_open("/nonexistent", NULL));
}

static uint64_t listed_address(const char *ending)
{
	g_autofree char *list = NULL;
	const char *found = g_file_get_contents("/proc/kallsyms", &list, NULL, NULL) ?
				    strstr(list, ending) :
				    NULL;

	return found ? g_ascii_strtoull(found - 16, NULL, 16) : 0;
}

static void test_running_kernel_is_named_and_gives_no_address_away(void **state)
{
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct symbol_place));
	struct symbol_file *file = symbol_file_open_kernel();
	uint64_t address = listed_address(" T vfs_read\n");

	(void)state;
	assert_int_equal(symbol_file_level(file), address ? SYMBOLS_NAMES : SYMBOLS_UNREADABLE);
	symbol_file_resolve(file, address + 1, places);
	assert_string_equal(g_array_index(places, struct symbol_place, 0).name ?: "?",
			    address ? "vfs_read" : "?");
	symbol_file_resolve(file, UINT64_MAX, places);
	assert_null(g_array_index(places, struct symbol_place, 0).name);
	assert_int_equal(g_array_index(places, struct symbol_place, 0).start, 0);
	symbol_file_close(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_addresses_in_functions_have_names),
		cmocka_unit_test(test_hidden_or_missing_list_is_refused),
		cmocka_unit_test(test_running_kernel_is_named_and_gives_no_address_away),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
