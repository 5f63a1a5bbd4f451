/* The files that users write for a gate: baselines and suppressions, against a sound capture. */
#include "tests/fuzz/captures.h"
#include "tests/fuzz/commands.h"

static bool run_with(struct cursor input, const char *line)
{
	if (!g_file_test(fuzz_path("sample"), G_FILE_TEST_EXISTS))
		captures_write_sample("sample");
	fuzz_write("in", input.next, cursor_left(&input));
	return commands_run(line);
}

static bool run_baseline(struct cursor input)
{
	return run_with(input,
			cursor_left(&input) % 2 ?
				"check --json -b @in @sample" :
				"check --junit=/dev/null --markdown=/dev/null -b @in @sample");
}

static void add_baseline(GPtrArray *seeds, const char *options, const char *more)
{
	g_autofree char *line =
		g_strconcat("baseline --exclude=static -o @seed @sample ", options, NULL);
	g_autofree char *text = NULL;

	g_assert_true(commands_run(line));
	g_assert_true(g_file_get_contents(fuzz_path("seed"), &text, NULL, NULL));
	put_text(put_text(fuzz_new_seed(seeds), text), more);
}

static void add_baselines(GPtrArray *seeds)
{
	captures_write_sample("sample");
	add_baseline(seeds, "--sites=1 --metric=cpu --allow=allocs=5% --allow=peak-bytes=1KiB", "");
	add_baseline(
		seeds, "--exclude=other* --runner=sh --wrapper=keep --from=10ms --to=half",
		"test \"gone\\n\\303\"\r\n runs 3\r\n repeats 2\r\n signal 6\r\n unscanned 1\r\n"
		" cpu 1ms..2.5s # slow\r\n site \"a < b\" allocs=1 alloc-bytes=2MiB\r\n");
}

const struct fuzz_target fuzz_baseline = { "baseline", run_baseline, add_baselines, NULL };

static bool run_suppressions(struct cursor input)
{
	return run_with(input, cursor_left(&input) % 2 ?
				       "report --json --suppressions @in @sample" :
				       "report --leaks --suppressions @in @sample");
}

static void add_suppressions(GPtrArray *seeds)
{
	put_text(fuzz_new_seed(seeds), "# known\nleak:^keep$\nleak:lib*.so*$\n\nleak:app.c\n");
	put_text(fuzz_new_seed(seeds), "\357\273\277LEAK:walk\r\n  leak:^*un*used \r\n");
	PUT(fuzz_new_seed(seeds), uint16_t, 0xfeff, 'l', 'e', 'a', 'k', ':', '*', '\r', '\n');
}

const struct fuzz_target fuzz_suppressions = { "suppressions", run_suppressions, add_suppressions,
					       NULL };
