/* Writes perf maps and jitdumps piece by piece, and asks what was at an address at a time. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/symbols/jit_file.h"
#include "tests/unit/jit_dumps.h"
#include "tests/unit/unit.h"

struct subject {
	int fd;
	struct jit_file *file;
};

static struct subject follow(enum jit_file_kind kind)
{
	struct subject subject = { memfd_create("jit", 0), jit_file_new(kind, 1) };

	jit_file_follow(subject.file, dup(subject.fd));
	return subject;
}

static void finish(struct subject subject)
{
	close(subject.fd);
	jit_file_free(subject.file);
}

static void append(struct subject subject, const void *bytes, size_t size)
{
	assert_int_equal(write(subject.fd, bytes, size), size);
	jit_file_update(subject.file);
}

static void append_text(struct subject subject, const char *text)
{
	append(subject, text, strlen(text));
}

/* `expected` is `name`, `name source:line`, or "?". */
static void assert_during(struct subject subject, uint64_t address, struct jit_span span,
			  const char *expected)
{
	struct jit_answer answer = jit_table_find(jit_file_table(subject.file), address, span);
	struct symbol_place place = answer.code ? jit_answer_place(answer, address) :
						  (struct symbol_place){ .name = "?" };
	g_autofree char *found =
		place.source ? g_strdup_printf("%s %s:%u", place.name, place.source, place.line) :
			       g_strdup(place.name);

	assert_string_equal(found, expected);
}

static void assert_at(struct subject subject, uint64_t address, uint64_t time_ns,
		      const char *expected)
{
	assert_during(subject, address, (struct jit_span){ time_ns, time_ns }, expected);
}

static void assert_now(struct subject subject, uint64_t address, const char *expected)
{
	assert_at(subject, address, jit_now_ns(), expected);
}

static void test_map_lines_are_read_as_runtimes_write_them(void **state)
{
	struct subject map = follow(JIT_FILE_MAP);

	(void)state;
	append_text(map, "0x0000000000002000 0x0000000000000010 int Shop.sum(int, long)\r\n"
			 "no entry\n\n1000\n3000 10\n-1 5 negative\n"
			 "ffffffffffffff00 200 wraps\n10000 ffffffffff vast\n"
			 "1000 20 py::main:/a b.py\n"
			 "4000 10 unfini");
	assert_now(map, 0x200f, "int Shop.sum(int, long)");
	assert_now(map, 0x2010, "?");
	assert_now(map, 0x1000, "py::main:/a b.py");
	assert_now(map, 0x3000, "?");
	assert_now(map, 0x10000, "?");
	assert_now(map, UINT64_MAX, "?");
	assert_now(map, 0x4000, "?");
	assert_true(jit_file_is_behind(map.file));
	append_text(map, "shed\n");
	assert_now(map, 0x4000, "unfinished");
	assert_false(jit_file_is_behind(map.file));
	finish(map);
}

static void test_tiers_of_a_function_have_one_name(void **state)
{
	static const char *const cases[][2] = {
		{ "JS:~hot /h.js:1:2", "hot /h.js:1:2" },
		{ "JS:^hot /h.js:1:2", "hot /h.js:1:2" },
		{ "JS:*'hot /h.js:1:2", "hot /h.js:1:2" },
		{ "JS:o+hot /h.js:1:2", "hot /h.js:1:2" },
		{ "LazyCompile:*hot /h.js:1", "hot /h.js:1" },
		{ "JS:open /h.js:1:2", "open /h.js:1:2" },
		{ "Eval:~ /h.js:1:1", "(anonymous) /h.js:1:1" },
		{ "RegExp:*a", "RegExp:*a" },
		{ "JS:*", "JS:*" },
	};

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct subject map = follow(JIT_FILE_MAP);
		g_autofree char *line = g_strdup_printf("1000 10 %s\n", cases[i][0]);

		append_text(map, line);
		assert_now(map, 0x1000, cases[i][1]);
		finish(map);
	}
}

static void test_reuse_in_a_map_is_dated_by_when_it_was_read(void **state)
{
	struct subject map = follow(JIT_FILE_MAP);

	(void)state;
	append_text(map, "1000 100 old\n");

	uint64_t before_ns = jit_now_ns();

	jit_file_update(map.file);

	uint64_t unsure_ns = jit_now_ns();

	append_text(map, "1000 10 new\n2000 10 late\n");
	assert_at(map, 0x1000, before_ns, "old");
	assert_at(map, 0x1000, unsure_ns, "?");
	assert_now(map, 0x1000, "new");
	assert_at(map, 0x1080, before_ns, "old");
	assert_now(map, 0x1080, "?");
	assert_at(map, 0x2000, before_ns, "late");
	finish(map);
}

static void test_map_that_is_written_anew_is_read_anew(void **state)
{
	struct subject map = follow(JIT_FILE_MAP);

	(void)state;
	append_text(map, "1000 10 kept\n2000 10 old\n");

	uint64_t between_ns = jit_now_ns();

	jit_file_update(map.file);
	assert_int_equal(lseek(map.fd, 0, SEEK_SET), 0);
	append_text(map, "3000 10 first of the new\n1000 10 kept\n2000 10 new\n");
	assert_now(map, 0x3000, "first of the new");
	assert_at(map, 0x1000, between_ns, "kept");
	assert_at(map, 0x2000, between_ns, "?");
	finish(map);
}

static void test_file_from_before_the_program_is_not_read(void **state)
{
	struct subject map = { memfd_create("jit", 0), jit_file_new(JIT_FILE_MAP, jit_now_ns()) };
	struct timespec earlier = { .tv_sec = time(NULL) - 5, .tv_nsec = 1 };

	(void)state;
	append_text(map, "1000 10 stale\n");
	assert_int_equal(futimens(map.fd, (struct timespec[]){ earlier, earlier }), 0);
	jit_file_follow(map.file, dup(map.fd));
	assert_now(map, 0x1000, "?");
	finish(map);
}

static void test_huge_file_of_nothing_is_given_up(void **state)
{
	struct subject map = follow(JIT_FILE_MAP);

	(void)state;
	append_text(map, "1000 10 old\n");

	uint64_t before_ns = jit_now_ns();

	jit_file_update(map.file);
	assert_int_equal(ftruncate(map.fd, 512 << 20), 0);
	jit_file_update(map.file);
	assert_at(map, 0x1000, before_ns, "old");
	assert_now(map, 0x1000, "?");
	finish(map);
}

static void test_small_file_of_vast_claims_is_given_up(void **state)
{
	struct subject map = follow(JIT_FILE_MAP);

	(void)state;
	for (int i = 0; i < 8; i++)
		append_text(map, "0 4000000 vast\n");
	assert_now(map, 0x1000, "vast");
	for (int i = 0; i < 2; i++)
		append_text(map, "0 4000000 vast\n");
	assert_true(jit_table_is_blind(jit_file_table(map.file)));
	finish(map);
}

static void test_dump_tells_times_and_lines_wherever_it_is_cut(void **state)
{
	g_autoptr(GByteArray) bytes = busy_dump();

	(void)state;
	for (guint cut = 0; cut <= bytes->len; cut++) {
		struct subject dump = follow(JIT_FILE_DUMP);

		append(dump, bytes->data, cut);
		assert_at(dump, 0x1000, 300,
			  cut >= bytes->len - 0x41 ? "second" :
			  cut >= 176		   ? "first" :
						     "?");
		append(dump, bytes->data + cut, bytes->len - cut);
		assert_at(dump, 0x1000, 99, "?");
		assert_at(dump, 0x1007, 100, "first");
		assert_at(dump, 0x100f, 100, "first a.js:7");
		assert_at(dump, 0x1040, 299, "first a.js:9");
		assert_at(dump, 0x2008, 200, "first a.js:7");
		assert_at(dump, 0x1008, 300, "second");
		assert_during(dump, 0x1008, (struct jit_span){ 299, 300 }, "?");
		finish(dump);
	}
}

static void test_lines_of_v8_are_put_right(void **state)
{
	static const char script[] = "/srv/the shop/server.js",
			  spoilt[] = "\x12\x34\0\0\0\0\0\0garbage!rver.js",
			  another[] = "\x12\x34\0\0\0\0\0\0garbage!ther.js";
	static const char *const cases[][2] = {
		{ script, "get f /srv/the shop/server.js:1:1 /srv/the shop/server.js:7" },
		{ spoilt, "get f /srv/the shop/server.js:1:1 /srv/the shop/server.js:7" },
		{ another, "get f /srv/the shop/server.js:1:1" },
	};

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GByteArray) bytes = dump_new(V8_PADDING, 0);
		struct subject dump = follow(JIT_FILE_DUMP);

		put_lines(bytes, 0x1000, 0x1040, cases[i][0], sizeof(script));
		put_load(bytes, 100, 0x1000, "JS:*get f /srv/the shop/server.js:1:1");
		append(dump, bytes->data, bytes->len);
		assert_now(dump, 0x1008, cases[i][1]);
		finish(dump);
	}
}

static void test_times_of_another_clock_are_not_believed(void **state)
{
	(void)state;
	for (uint64_t flags = 0; flags <= 1; flags++) {
		g_autoptr(GByteArray) bytes = dump_new(0, flags);
		struct subject dump = follow(JIT_FILE_DUMP);
		uint64_t base_ns = flags ? 0 : UINT64_MAX / 2;

		put_load(bytes, base_ns + 100, 0x1000, "first");
		put_load(bytes, base_ns + 200, 0x1000, "second");
		put_load(bytes, base_ns + 300, 0x2000, "alone");
		append(dump, bytes->data, bytes->len);
		assert_at(dump, 0x1000, 150, "?");
		assert_at(dump, 0x2000, 150, "alone");
		finish(dump);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_map_lines_are_read_as_runtimes_write_them),
		cmocka_unit_test(test_tiers_of_a_function_have_one_name),
		cmocka_unit_test(test_reuse_in_a_map_is_dated_by_when_it_was_read),
		cmocka_unit_test(test_map_that_is_written_anew_is_read_anew),
		cmocka_unit_test(test_file_from_before_the_program_is_not_read),
		cmocka_unit_test(test_huge_file_of_nothing_is_given_up),
		cmocka_unit_test(test_small_file_of_vast_claims_is_given_up),
		cmocka_unit_test(test_dump_tells_times_and_lines_wherever_it_is_cut),
		cmocka_unit_test(test_lines_of_v8_are_put_right),
		cmocka_unit_test(test_times_of_another_clock_are_not_believed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
