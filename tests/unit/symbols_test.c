/* Builds the programs in tests/unit/symbols/ in many ways, and names the addresses they print. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/symbols/lazy_library.h"
#include "collector/symbols/names.h"
#include "collector/symbols/symbols.h"
#include "tests/unit/unit.h"

/* Commands run in a new directory for each test. The fixtures are in $SRC. */
#define CALLS " -O2 -fno-optimize-sibling-calls $SRC/calls.c $SRC/probe.c -o app"
#define GCC "gcc -g" CALLS
#define SPLIT " && objcopy --only-keep-debug app app.debug && cp app whole && strip app"
#define LINK " && objcopy --add-gnu-debuglink=app.debug app"
#define BUILD_ID " && id=$(readelf -n app | sed -n 's/.*Build ID: //p')"
#define DWZ GCC " && cp app whole && cp app twin && dwz -m shared.debug app twin"

static char *sources, *scratch;

static char *shell(const char *command)
{
	char *argv[] = { "sh", "-c", (char *)command, NULL }, *output;
	g_autofree char *errors = NULL;
	int status;

	assert_true(g_spawn_sync(NULL, argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output,
				 &errors, &status, NULL));
	if (status != 0)
		fail_msg("%s\n%s", command, errors);
	return output;
}

static void run(const char *command)
{
	g_free(shell(command));
}

static uint64_t shell_hex(const char *command)
{
	g_autofree char *output = shell(command);

	assert_true(g_ascii_isxdigit(*output));
	return g_ascii_strtoull(output, NULL, 16);
}

static void need(const char *program)
{
	char *path = program ? g_find_program_in_path(program) : NULL;

	if (program && !path) {
		print_message("%s is not installed\n", program);
		skip();
	}
	g_free(path);
}

static uint64_t probed(const char *label)
{
	g_autofree char *command = g_strdup_printf("./app | sed -n 's/^%s=//p'", label);

	return shell_hex(command);
}

static struct symbol_file *open_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	assert_true(fd >= 0);
	return symbol_file_open(fd, path);
}

/* Valid until the next call. */
static GArray *resolve(struct symbol_file *file, uint64_t address)
{
	static GArray *places;

	if (!places)
		places = g_array_new(FALSE, FALSE, sizeof(struct symbol_place));
	symbol_file_resolve(file, address, places);
	assert_true(places->len >= 1);
	return places;
}

static struct symbol_place *place_at(GArray *places, unsigned index)
{
	assert_true(index < places->len);
	return &g_array_index(places, struct symbol_place, index);
}

/* `expected` is like "outer > inner", with "?" for no name. */
static void assert_names(struct symbol_file *file, uint64_t address, const char *expected)
{
	GArray *places = resolve(file, address);
	g_autoptr(GString) names = g_string_new(NULL);

	for (unsigned i = 0; i < places->len; i++)
		g_string_append_printf(names, "%s%s", i ? " > " : "",
				       place_at(places, i)->name ?: "?");
	assert_string_equal(names->str, expected);
}

static void assert_app(const char *label, const char *expected, enum symbols_level level)
{
	struct symbol_file *file = open_file("app");

	assert_names(file, probed(label), expected);
	assert_int_equal(symbol_file_level(file), level);
	symbol_file_close(file);
}

static void assert_line(const struct symbol_place *place, const char *source, const char *comment)
{
	g_autofree char *path = g_build_filename(sources, source, NULL);
	g_autofree char *command = g_strdup_printf("grep -nF '/* %s */' $SRC/%s", comment, source);
	g_autofree char *found = shell(command);

	assert_non_null(place->source);
	assert_true(g_path_is_absolute(place->source));

	g_autofree char *real_path = realpath(place->source, NULL);

	assert_string_equal(real_path ?: place->source, path);
	assert_int_equal(place->line, atoi(found));
}

static void assert_full_debug_information(void)
{
	struct symbol_file *file = open_file("app");
	uint64_t inlined = probed("inlined");

	assert_names(file, inlined, "outer > middle > inner");

	GArray *places = resolve(file, inlined);

	assert_line(place_at(places, 0), "calls.c", "in outer");
	assert_line(place_at(places, 1), "calls.c", "in middle");
	assert_line(place_at(places, 2), "calls.c", "in inner");
	assert_string_equal(place_at(places, 2)->home ?: "", "calls.c");
	assert_string_equal(place_at(resolve(file, probed("hidden")), 0)->home ?: "", "calls.c");
	assert_null(place_at(resolve(file, inlined), 0)->home);
	assert_line(place_at(resolve(file, probed("hidden")), 0), "calls.c", "in hidden");
	assert_names(file, probed("hidden"), "hidden");
	assert_names(file, probed("cloned"), "cloned");
	assert_int_equal(symbol_file_level(file), SYMBOLS_LINES);
	symbol_file_close(file);
}

static const struct build {
	const char *name, *needs, *command;
} builds[] = {
	{ "gcc", NULL, GCC },
	{ "DWARF 2", NULL, GCC " -gdwarf-2" },
	{ "DWARF 4", NULL, GCC " -gdwarf-4" },
	{ "64-bit DWARF", NULL, GCC " -gdwarf64" },
	{ "relative source paths", NULL, "ln -s $SRC src && SRC=src && " GCC },
	{ "not position independent", NULL, GCC " -no-pie" },
	{ "gcc -flto", NULL, GCC " -flto" },
	{ "discarded code", NULL, GCC " -DDISCARDED -ffunction-sections -Wl,--gc-sections" },
	{ "clang", "clang", "clang -g" CALLS },
	{ "lld with ThinLTO", "ld.lld", "clang -g -flto=thin -fuse-ld=lld" CALLS },
	{ "clang beside gcc", "clang",
	  "gcc -g -c $SRC/probe.c"
	  " && clang -g -O1 -fno-optimize-sibling-calls $SRC/calls.c probe.o -o app" },
	{ "compressed sections", NULL, GCC " -gz=zlib" },
	{ "compressed .zdebug sections", NULL,
	  GCC " && objcopy --compress-debug-sections=zlib-gnu app" },
	{ "split DWARF 4", NULL, GCC " -gdwarf-4 -gsplit-dwarf" },
	{ "split DWARF 5", NULL, GCC " -gdwarf-5 -gsplit-dwarf" },
	{ "split DWARF from clang", "clang", "clang -g -gsplit-dwarf" CALLS },
	{ "debug link", NULL, GCC SPLIT LINK },
	{ "debug link without a build id", NULL, GCC " -Wl,--build-id=none" SPLIT LINK },
	{ "debug link into .debug", NULL,
	  GCC SPLIT LINK " && mkdir .debug && mv app.debug .debug" },
	{ "debug link through a symbolic link", NULL,
	  GCC SPLIT LINK " && mkdir real && mv app app.debug real && ln -s real/app" },
	{ "build-id tree", NULL,
	  GCC SPLIT BUILD_ID " && install -D app.debug"
			     " ../debug/.build-id/$(echo $id | sed 's|..|&/|').debug" },
	{ "dwz", "dwz", DWZ },
	{ "dwz with a debug link", "dwz", DWZ SPLIT LINK },
};

static void test_build_has_inlined_calls_and_lines(void **state)
{
	const struct build *build = *state;

	need(build->needs);
	run(build->command);
	assert_full_debug_information();
}

static void test_another_builds_debug_file_is_refused(void **state)
{
	const char *other = " && gcc -g -O0 $SRC/calls.c $SRC/probe.c -o app.debug";
	g_autofree char *by_id = g_strconcat(GCC SPLIT LINK, other, NULL);
	g_autofree char *by_crc = g_strconcat(GCC " -Wl,--build-id=none" SPLIT LINK, other, NULL);

	(void)state;
	run(by_id);
	assert_app("inlined", "?", SYMBOLS_EXPORTED);
	run(by_crc);
	assert_app("inlined", "?", SYMBOLS_EXPORTED);
}

static void test_names_outlive_missing_parts_of_dwarf(void **state)
{
	(void)state;
	run(GCC " -gsplit-dwarf && rm *.dwo");
	assert_app("inlined", "outer", SYMBOLS_LINES);
	need("dwz");
	run(DWZ " && rm shared.debug");
	assert_app("inlined", "outer", SYMBOLS_LINES);
}

static void test_mini_debug_info_adds_to_exported_names(void **state)
{
	(void)state;
	need("xz");
	run(GCC " -rdynamic" SPLIT " && objcopy -S -K hidden app.debug mini && xz mini"
		" && objcopy --add-section .gnu_debugdata=mini.xz app");
	assert_app("hidden", "hidden", SYMBOLS_NAMES);
	assert_app("inlined", "outer", SYMBOLS_NAMES);
}

static void test_debuginfod_is_used_only_when_asked(void **state)
{
	g_autofree char *url = g_strdup_printf("file://%s/server", scratch);
	g_autofree char *cache = g_build_filename(scratch, "cache", NULL);

	(void)state;
	run(GCC " -Wl,--build-id=uuid" SPLIT BUILD_ID
		" && install -D app.debug ../server/buildid/$id/debuginfo");
	g_setenv("DEBUGINFOD_URLS", url, TRUE);
	g_setenv("DEBUGINFOD_CACHE_PATH", cache, TRUE);
	assert_app("inlined", "?", SYMBOLS_EXPORTED);
	assert_false(g_file_test(cache, G_FILE_TEST_EXISTS));
	if (!lazy_library_function("libdebuginfod.so.1", "debuginfod_begin")) {
		print_message("libdebuginfod is not installed\n");
		skip();
	}
	symbols_init(true);
	assert_full_debug_information();
}

static void test_address_outside_symbols_has_its_function_start(void **state)
{
	(void)state;
	run(GCC " -rdynamic" SPLIT);

	struct symbol_file *file = open_file("app");
	struct symbol_place *place = place_at(resolve(file, probed("hidden")), 0);

	assert_null(place->name);
	assert_int_equal(place->start, shell_hex("nm whole | grep ' hidden$'"));
	assert_int_equal(place_at(resolve(file, 16), 0)->start, 16);
	assert_int_equal(place_at(resolve(file, UINT64_MAX), 0)->start, UINT64_MAX);
	assert_names(file, probed("inlined"), "outer");
	assert_int_equal(symbol_file_level(file), SYMBOLS_EXPORTED);
	symbol_file_close(file);
}

static void test_clones_and_aliases_bear_the_public_name(void **state)
{
	(void)state;
	run(GCC " && nm app | grep 'cloned\\.' && nm app | grep '__new_greet\\.cold'");
	assert_app("alias", "greet", SYMBOLS_LINES);
	assert_app("cold", "greet", SYMBOLS_LINES);
	run("strip --strip-debug app");
	assert_app("alias", "greet", SYMBOLS_NAMES);
	assert_app("cold", "greet", SYMBOLS_NAMES);
	assert_app("cloned", "cloned", SYMBOLS_NAMES);
}

static void test_c_library_has_its_public_names(void **state)
{
	static const char *const functions[] = { "strdup", "fopen", "malloc", "free", "getline" };
	void *any = lazy_library_function("libc.so.6", "fopen");
	Dl_info library;

	(void)state;
	assert_true(dladdr(any, &library));

	struct symbol_file *file = open_file(library.dli_fname);

	for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
		char *function = lazy_library_function("libc.so.6", functions[i]);
		GArray *places = resolve(file, function - (char *)library.dli_fbase);

		assert_string_equal(place_at(places, 0)->name ?: "?", functions[i]);
	}
	symbol_file_close(file);
}

/* The names of all that main calls, in order. */
static void assert_callees(const char *expected)
{
	g_autofree char *output = shell("objdump -d --disassemble=main app |"
					" sed -n 's/.*call  *\\([0-9a-f][0-9a-f]*\\) .*/\\1/p'");
	g_autoptr(GString) names = g_string_new(NULL);
	struct symbol_file *file = open_file("app");
	char *next = output;

	for (uint64_t callee; (callee = g_ascii_strtoull(next, &next, 16));) {
		const char *name = place_at(resolve(file, callee), 0)->name ?: "?";

		g_string_append_printf(names, "%s%s", names->len ? " " : "", name);
		assert_names(file, callee + 7, name);
	}
	assert_string_equal(names->str, expected);
	symbol_file_close(file);
}

static void test_plt_stubs_are_named_for_their_targets(void **state)
{
	static const char *const linkers[] = { "bfd", "gold", "lld" };
	static const char *const options[] = { "", "-Wl,-z,now", "-fcf-protection -Wl,-z,$IBT",
					       "-static" };

	(void)state;
	need("ld.lld");
	for (size_t i = 0; i < G_N_ELEMENTS(linkers); i++)
		for (size_t j = 0; j < G_N_ELEMENTS(options); j++) {
			bool is_gold = g_str_equal(linkers[i], "gold");
			g_autofree char *command = g_strdup_printf(
				"IBT=%s; gcc -fno-builtin -fuse-ld=%s %s $SRC/stubs.c -o app",
				is_gold ? "lazy" :
				i	? "force-ibt" :
					  "ibtplt",
				linkers[i], options[j]);

			run(command);
			assert_callees(strstr(options[j], "static") ?
					       "free malloc free puts chosen@plt" :
					       "free@plt malloc@plt free@plt puts@plt chosen@plt");
		}
}

static void test_stripped_version_of_an_indirect_function_bears_its_name(void **state)
{
	(void)state;
	run("gcc -O2 -shared -fPIC $SRC/stubs.c -o whole && strip whole -o app");

	struct symbol_file *file = open_file("app");

	assert_names(file, shell_hex("nm whole | grep ' plain_version$'") + 1, "chosen");
	assert_names(file, shell_hex("nm whole | grep ' frame_dummy$'"), "?");
	symbol_file_close(file);
}

static void test_only_the_vdso_lends_names_to_what_it_jumps_to(void **state)
{
	static const char *const options[] = {
		"", "-fcf-protection -fno-omit-frame-pointer",
		"-fno-optimize-sibling-calls -fno-omit-frame-pointer"
	};

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
		g_autofree char *command = g_strdup_printf(
			"gcc -O2 -shared -fPIC %s $SRC/vdso.c -o whole && strip whole -o app",
			options[i]);

		run(command);

		struct symbol_file *file = open_file("app");

		assert_names(file, shell_hex("nm whole | grep ' read_clock'") + 1,
			     "__vdso_clock_gettime");
		assert_names(file, shell_hex("nm whole | grep ' shared_work'") + 1, "?");
		symbol_file_close(file);
	}
}

static void assert_go_names(const char *options, const char *inlined)
{
	g_autofree char *command = g_strdup_printf(
		"GOCACHE=$SCRATCH/go-cache go build %s -o app $SRC/calls.go", options);

	run(command);

	struct symbol_file *file = open_file("app");
	GArray *places = resolve(file, probed("inlined"));

	assert_line(place_at(places, places->len - 1), "calls.go", "in cold");
	assert_names(file, probed("inlined"), inlined);
	assert_line(place_at(resolve(file, probed("outer")), 0), "calls.go", "in outer");
	assert_names(file, probed("outer"), "main.outer");
	assert_names(file, shell_hex("objdump -h app | awk '$2 == \".rodata\" { print $4 }'"), "?");
	symbol_file_close(file);
}

static void test_go_has_names_and_lines_even_when_stripped(void **state)
{
	(void)state;
	need("go");
	assert_go_names("", "main.outer > main.cold");
	assert_go_names("-ldflags='-s -w'", "main.outer");
}

static void assert_cxx_names(const char *compiler, const char *how)
{
	static const char *const functions[][2] = {
		{ "constructor", "shop::Cart::Cart()" },
		{ "method", "shop::Cart::add(int, char const*) const" },
		{ "template", "shop::twice<double>(double)" },
		{ "static", "shop::restock(shop::Cart const&, unsigned long, void (*)(int))" },
		{ "anonymous", "shop::(anonymous namespace)::Till::open(short*) const" },
		{ "plain", "plain" },
	};
	g_autofree char *command = g_strdup_printf(
		"%s -O1 -DHOW=%s $SRC/names.cpp -x c $SRC/probe.c -o app", compiler, how);

	run(command);

	struct symbol_file *file = open_file("app");

	for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
		GArray *places = resolve(file, probed(functions[i][0]));

		assert_int_equal(places->len, g_str_equal(how, "INLINED") ? 2 : 1);
		assert_string_equal(place_at(places, places->len - 1)->name, functions[i][1]);
	}
	if (g_str_equal(how, "INLINED"))
		assert_line(place_at(resolve(file, probed("template")), 0), "names.cpp",
			    "in lambda");
	symbol_file_close(file);
}

static void test_inlined_lambdas_are_numbered_as_their_symbols_would_be(void **state)
{
	(void)state;
	run("g++ -g -O1 -DHOW=INLINED $SRC/names.cpp -x c $SRC/probe.c -o app");

	struct symbol_file *file = open_file("app");

	assert_string_equal(place_at(resolve(file, probed("first_lambda")), 1)->name,
			    "main::{lambda(int)#1}::operator()(int) const");
	assert_string_equal(place_at(resolve(file, probed("second_lambda")), 1)->name,
			    "main::{lambda(int)#2}::operator()(int) const");
	symbol_file_close(file);
}

static void test_cxx_names_are_the_same_inlined_or_not(void **state)
{
	(void)state;
	assert_cxx_names("g++", "NOT_INLINED");
	assert_cxx_names("g++ -g", "NOT_INLINED");
	assert_cxx_names("g++ -g", "INLINED");
	assert_cxx_names("g++ -g -flto", "INLINED");
	assert_cxx_names("g++ -g -gsplit-dwarf", "INLINED");
	need("clang++");
	assert_cxx_names("clang++ -g", "INLINED");
}

static void test_merged_function_has_the_name_of_its_lines(void **state)
{
	(void)state;
	need("ld.lld");
	run("clang -g -O1 -ffunction-sections -fuse-ld=lld -Wl,--icf=all"
	    " $SRC/twins.cpp $SRC/probe.c -o app");
	assert_int_equal(probed("first"), probed("second"));

	struct symbol_file *file = open_file("app");
	struct symbol_place *place = place_at(resolve(file, probed("second")), 0);

	assert_string_equal(place->name, "original(char const*)");
	assert_line(place, "twins.cpp", "in original");
	symbol_file_close(file);
}

static void test_rust_has_inlined_calls(void **state)
{
	(void)state;
	need("rustc");
	run("gcc -c $SRC/probe.c && rustc -g -O -C symbol-mangling-version=v0 -C link-arg=probe.o"
	    " -C link-arg=-lc $SRC/names.rs -o app");
	assert_app("inlined", "names::visit > <names::Cart>::add", SYMBOLS_LINES);
}

static void test_rust_closures_have_names_of_their_own(void **state)
{
	(void)state;
	need("rustc");
	run("gcc -c $SRC/probe.c && rustc -g -C link-arg=probe.o -C link-arg=-lc $SRC/names.rs -o app");

	struct symbol_file *file = open_file("app");
	const char *first = place_at(resolve(file, probed("first")), 0)->name;

	assert_true(g_str_has_prefix(first, "names::main::{"));
	assert_string_not_equal(first, place_at(resolve(file, probed("second")), 0)->name);
	symbol_file_close(file);
}

static void test_linkage_names_become_readable(void **state)
{
	static const char *const cases[][2] = {
		{ "main", "main" },
		{ "", "" },
		{ "fopen@@GLIBC_2.2.5", "fopen" },
		{ "__GI_abort", "abort" },
		{ "parse.part.0.isra.0", "parse" },
		{ "parse.lto_priv.3", "parse" },
		{ "nested.0", "nested" },
		{ "main.partition.func1.2", "main.partition.func1.2" },
		{ "_Z3addii.constprop.0.cold", "add(int, int)" },
		{ "_Z3addii@V1", "add(int, int)" },
		{ "_Znot_mangled", "_Znot_mangled" },
		{ "_ZN4shop5visit17h0123456789abcdefE.llvm.123", "shop::visit" },
		{ "_ZN22_$LT$a..part..Cart$GT$3add17h0123456789abcdefE", "<a::part::Cart>::add" },
		{ "_RNvCs1234_4shop5visit.llvm.77", "shop::visit" },
	};
	struct names *names = names_new();

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const struct function_name *function = names_demangle(names, cases[i][0]);

		assert_string_equal(function->name, cases[i][1]);
		assert_string_equal(function->linkage_name ?: function->name, cases[i][0]);
	}
	names_free(names);
}

static void test_long_names_are_demangled_within_bounds(void **state)
{
	g_autofree char *word = g_strnfill(2000, 'x');
	g_autofree char *long_name = g_strdup_printf("_Z2000%sv", word);
	g_autoptr(GString) doubling = g_string_new("_Z1f1PIiiE");
	g_autoptr(GString) crowded = g_string_new("_Z1fIiEv");
	struct names *names = names_new();

	(void)state;
	for (int i = 0; i < 1000; i++)
		g_string_append(crowded, "RT_1AIiE");
	assert_string_equal(names_demangle(names, crowded->str)->name, crowded->str);
	assert_true(g_str_has_suffix(names_demangle(names, long_name)->name, "x()"));
	for (const char *id = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *id; id++)
		g_string_append_printf(doubling, "S_IS%c_S%c_E", *id, *id);
	assert_true(g_str_has_suffix(names_demangle(names, doubling->str)->name, "..."));
	names_free(names);
}

static void test_every_instruction_agrees_with_addr2line(void **state)
{
	(void)state;
	/* Some versions of addr2line misread the file numbers of DWARF 5. */
	run("g++ -gdwarf-4 -O2 $SRC/containers.cpp -o app");

	g_autofree char *output =
		shell("objdump -d -j .text app | sed -n 's/^ *\\([0-9a-f]*\\):.*/\\1/p' |"
		      " addr2line -a -f -i -C -e app");
	g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
	struct symbol_file *file = open_file("app");
	unsigned compared = 0;

	for (char **line = lines; g_str_has_prefix(*line, "0x");) {
		GArray *places = resolve(file, g_ascii_strtoull(*line++, NULL, 16));
		unsigned left = places->len;

		for (; **line && !g_str_has_prefix(*line, "0x"); line += 2) {
			const struct symbol_place *place = place_at(places, --left);
			g_autofree char *source =
				g_strdup_printf("%s:%u", place->source ?: "", place->line);

			/* In padding, addr2line takes the nearest name. */
			if (!place->name || !place->line)
				continue;
			*strchrnul(line[1], ' ') = '\0';
			assert_string_equal(source, line[1]);
			/* It cannot name what has no linkage name, and it adds return types. */
			if (!strstr(place->name, "lambda") && !strstr(line[0], place->name))
				fail_msg("%s is not in %s", place->name, line[0]);
			compared++;
		}
		assert_int_equal(left, 0);
	}
	assert_true(compared > 1000);
	symbol_file_close(file);
}

static void test_build_id_is_compared_whole(void **state)
{
	static const uint8_t build_id[] = { 1, 2, 3, 4 }, other[] = { 1, 2, 3, 5 };

	(void)state;
	run(GCC " -Wl,--build-id=0x01020304");

	int fd = open("app", O_RDONLY);

	assert_true(symbols_has_build_id(fd, build_id, 4));
	assert_false(symbols_has_build_id(fd, build_id, 3));
	assert_false(symbols_has_build_id(fd, other, 4));
	assert_false(symbols_has_build_id(-1, build_id, 4));
	close(fd);
}

static void test_file_changes_cost_names_only_before_reading(void **state)
{
	static const struct {
		const char *command, *names;
		bool read_first;
	} changes[] = {
		{ "rm copy", "outer > middle > inner", false },
		{ "echo >other && mv other copy", "outer > middle > inner", false },
		{ ": >copy", "outer > middle > inner", true },
		{ ": >copy", "?", false },
		{ "cp app copy", "?", false },
	};

	(void)state;
	run(GCC);
	for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
		run("cp app copy && touch -d 2001-01-01 copy");

		struct symbol_file *file = open_file("copy");

		if (changes[i].read_first)
			resolve(file, 0);
		run(changes[i].command);
		assert_names(file, probed("inlined"), changes[i].names);
		assert_int_equal(symbol_file_level(file),
				 *changes[i].names == '?' ? SYMBOLS_UNREADABLE : SYMBOLS_LINES);
		symbol_file_close(file);
	}
}

static void test_a_file_is_shared_until_it_changes_or_proves_stripped(void **state)
{
	(void)state;
	run(GCC " && cp app copy");

	struct symbol_file *first = symbol_file_share(open_file("copy"));
	struct symbol_file *second = symbol_file_share(open_file("copy"));

	assert_ptr_equal(first, second);
	symbol_file_close(first);
	assert_names(second, probed("inlined"), "outer > middle > inner");
	run("strip -o stripped app && cat stripped >copy");
	first = symbol_file_share(open_file("copy"));
	assert_names(first, probed("inlined"), "?");
	symbol_file_close(second);
	second = symbol_file_share(open_file("copy"));
	assert_ptr_not_equal(first, second);
	symbol_file_close(first);
	symbol_file_close(second);
}

static void test_split_unit_outlives_its_file(void **state)
{
	(void)state;
	run(GCC " -gsplit-dwarf");

	struct symbol_file *file = open_file("app");

	assert_names(file, probed("hidden"), "hidden");
	run("truncate -s 0 *.dwo");
	assert_names(file, probed("inlined"), "outer > middle > inner");
	symbol_file_close(file);
}

static unsigned count_descriptors(void)
{
	g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
	unsigned count = 0;

	while (g_dir_read_name(descriptors))
		count++;
	return count;
}

static void test_nothing_stays_open_or_mapped_after_a_lookup(void **state)
{
	(void)state;
	need("dwz");
	run(DWZ SPLIT LINK);

	unsigned before = count_descriptors();
	struct symbol_file *file = open_file("app");
	g_autofree char *maps = NULL, *here = g_get_current_dir();

	assert_names(file, probed("inlined"), "outer > middle > inner");
	assert_int_equal(count_descriptors(), before);
	assert_true(g_file_get_contents("/proc/self/maps", &maps, NULL, NULL));
	assert_null(strstr(maps, here));
	symbol_file_close(file);
}

static struct symbol_file *open_bytes(const char *bytes, size_t size)
{
	int fd = memfd_create("damaged", 0);

	assert_int_equal(write(fd, bytes, size), size);
	return symbol_file_open(fd, "damaged");
}

static void test_truncated_file_gives_no_names(void **state)
{
	g_autofree char *bytes = NULL;
	size_t size;

	(void)state;
	run(GCC);
	assert_true(g_file_get_contents("app", &bytes, &size, NULL));

	uint64_t address = probed("inlined");

	for (size_t kept = 0; kept < size; kept += 61) {
		struct symbol_file *file = open_bytes(bytes, kept);

		assert_names(file, address, "?");
		assert_int_equal(symbol_file_level(file), SYMBOLS_UNREADABLE);
		symbol_file_close(file);
	}
}

static void test_damaged_file_does_no_harm(void **state)
{
	static const char *const commands[] = {
		GCC " -gz=zlib",
		GCC " -gdwarf-4",
		"g++ -g -O1 -DHOW=INLINED $SRC/names.cpp -x c $SRC/probe.c -o app",
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		g_autofree char *bytes = NULL;
		size_t size, named = 0;

		run(commands[i]);
		assert_true(g_file_get_contents("app", &bytes, &size, NULL));

		uint64_t text = shell_hex("objdump -h app | awk '$2 == \".text\" { print $4 }'");

		for (int round = 0; round < 2000; round++) {
			g_autofree char *damaged = g_memdup2(bytes, size);

			for (int flip = 0; flip < 24; flip++)
				damaged[g_rand_int_range(random, 0, size)] = g_rand_int(random);

			struct symbol_file *file = open_bytes(damaged, size);

			for (uint64_t address = text; address < text + 600; address += 5)
				named += place_at(resolve(file, address), 0)->name != NULL;
			symbol_file_close(file);
		}
		assert_true(named > 0);
	}
}

static int enter_new_directory(void **state)
{
	g_autofree char *directory = g_build_filename(scratch, "XXXXXX", NULL);

	(void)state;
	symbols_init(false);
	return g_mkdtemp(directory) ? chdir(directory) : -1;
}

static int make_scratch(void **state)
{
	(void)state;
	sources = realpath("tests/unit/symbols", NULL);
	scratch = g_dir_make_tmp("symbols-XXXXXX", NULL);
	if (!sources || !scratch)
		return -1;

	g_autofree char *debug_directory = g_build_filename(scratch, "debug", NULL);

	symbols_add_debug_directory(debug_directory);
	g_setenv("SRC", sources, TRUE);
	g_setenv("SCRATCH", scratch, TRUE);
	g_unsetenv("DEBUGINFOD_URLS");
	return 0;
}

static int remove_scratch(void **state)
{
	(void)state;
	run("rm -r \"$SCRATCH\"");
	return 0;
}

#define TEST(function) cmocka_unit_test_setup(function, enter_new_directory)

int main(void)
{
	static const struct CMUnitTest single[] = {
		TEST(test_another_builds_debug_file_is_refused),
		TEST(test_names_outlive_missing_parts_of_dwarf),
		TEST(test_mini_debug_info_adds_to_exported_names),
		TEST(test_address_outside_symbols_has_its_function_start),
		TEST(test_clones_and_aliases_bear_the_public_name),
		TEST(test_c_library_has_its_public_names),
		TEST(test_plt_stubs_are_named_for_their_targets),
		TEST(test_stripped_version_of_an_indirect_function_bears_its_name),
		TEST(test_only_the_vdso_lends_names_to_what_it_jumps_to),
		TEST(test_go_has_names_and_lines_even_when_stripped),
		TEST(test_cxx_names_are_the_same_inlined_or_not),
		TEST(test_inlined_lambdas_are_numbered_as_their_symbols_would_be),
		TEST(test_merged_function_has_the_name_of_its_lines),
		TEST(test_rust_has_inlined_calls),
		TEST(test_rust_closures_have_names_of_their_own),
		TEST(test_linkage_names_become_readable),
		TEST(test_long_names_are_demangled_within_bounds),
		TEST(test_every_instruction_agrees_with_addr2line),
		TEST(test_build_id_is_compared_whole),
		TEST(test_file_changes_cost_names_only_before_reading),
		TEST(test_a_file_is_shared_until_it_changes_or_proves_stripped),
		TEST(test_split_unit_outlives_its_file),
		TEST(test_nothing_stays_open_or_mapped_after_a_lookup),
		TEST(test_truncated_file_gives_no_names),
		TEST(test_damaged_file_does_no_harm),
		TEST(test_debuginfod_is_used_only_when_asked),
	};
	struct CMUnitTest tests[G_N_ELEMENTS(builds) + G_N_ELEMENTS(single)];

	for (size_t i = 0; i < G_N_ELEMENTS(builds); i++)
		tests[i] = (struct CMUnitTest){
			.name = builds[i].name,
			.test_func = test_build_has_inlined_calls_and_lines,
			.setup_func = enter_new_directory,
			.initial_state = (void *)&builds[i],
		};
	memcpy(tests + G_N_ELEMENTS(builds), single, sizeof(single));
	return cmocka_run_group_tests(tests, make_scratch, remove_scratch);
}
