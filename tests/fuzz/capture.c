/*
 * A capture through the reading commands. The input is a byte for the command, one each for the
 * metric and the filter, and then the records of each chunk, which this packs and gives checksums.
 */
#include "collector/analysis/metric.h"
#include "collector/report/top_page.h"
#include "tests/fuzz/captures.h"
#include "tests/fuzz/commands.h"
#include "tests/unit/chunks.h"

enum { NS_PER_S = 1000000000 };

/* The metric and the filter go in place of a `%`. */
static const char *const lines[] = {
	"report % @in",
	"report % --json -n 0 --bottom-up --top-down @in",
	"report % --sites --functions --processes --threads --tests --coverage --color=always @in",
	"report % --waits --locks --stalls --activity @in",
	"report % --memory --rss --leaks --pools --sizes --timeline --growth @in",
	"report % --zones --frames --spans --flows --tracks --counters --markers @in",
	"report % --top-down --bottom-up --callers=keep --callees=main --min-percent=0 -w @in",
	"annotate % @in keep",
	"annotate % --json @in serve",
	"export % -f folded --process-frames --thread-frames @in",
	"export % -f pprof @in",
	"export % -f firefox @in",
	"export % -f chrome @in",
	"export % -f speedscope @in",
	"export % -f callgrind @in",
	"export % -f massif @in",
	"export % -f dot @in",
	"export % -f svg @in",
	"export % -f html @in",
	"view % --no-open -o @out.html @sample @in",
	"diff % --functions --stacks @sample @in",
	"diff % --json @in @sample",
	"baseline --exclude=static -o @out.baseline @in",
	"check --json -b @baseline @in",
	"check -b @baseline --max=allocs=1 --junit=/dev/null --markdown=/dev/null @in",
	"merge -o @out @in @sample",
	"symbolize -o @out @in",
	"top",
};

static const char *const filters[] = {
	"",
	"",
	"",
	"--from=15ms --to=half",
	"--from=45ms",
	"--at=35ms",
	"--process=app --idle",
	"--thread=w*",
	"--focus=serve --no-idle",
	"--ignore=keep",
	"--zone=step",
	"--pool=arena",
};

static void write_companions(void)
{
	if (g_file_test(fuzz_path("baseline"), G_FILE_TEST_EXISTS))
		return;
	captures_write_sample("sample");
	g_assert_true(commands_run("baseline --exclude=static -o @baseline @sample"));
}

/* What a command writes, the next must be able to read. */
static void read_results(const char *line)
{
	if (strstr(line, "@out "))
		g_assert_true(commands_run("report --json @out"));
	unlink(fuzz_path("out"));
}

/* `prof top` gets a capture from its collector, in pieces. */
static bool follow(const GByteArray *file, uint64_t choice)
{
	g_autoptr(GPtrArray) trees = g_ptr_array_new_with_free_func((GDestroyNotify)live_tree_free);
	g_autoptr(GPtrArray) callees = g_ptr_array_new();
	struct live_query query = { choice % LIVE_METRICS, "",		callees,    0, choice & 8,
				    choice & 16,	   choice & 32, choice & 64 };
	guint half = file->len / 2;

	g_ptr_array_add(trees, live_tree_new(NS_PER_S));
	for (guint at = 0; at <= half; at += half) {
		if (!live_tree_feed(trees->pdata[0], file->data + at, at ? file->len - at : half,
				    NS_PER_S, NULL))
			return false;
		live_tree_settle(trees->pdata[0]);

		g_auto(page) page = page_new((struct terminal){ .width = 80 });
		struct live_table *table = live_table_new(trees, &query);

		top_put_frame(&page,
			      &(struct top_frame){ "app", "", NULL, &query, table, 0, 20, -1 });
		live_table_free(table);
	}
	return true;
}

static bool run(struct cursor input)
{
	g_autoptr(GString) line = g_string_new(lines[fuzz_byte(&input) % G_N_ELEMENTS(lines)]);
	uint64_t choice = fuzz_byte(&input), metric = choice % (2 * (uint64_t)METRIC_COUNT) - 1;
	g_autofree char *options = g_strconcat(filters[fuzz_byte(&input) % G_N_ELEMENTS(filters)],
					       metric < METRIC_COUNT ? " -m " : NULL,
					       metrics[metric % METRIC_COUNT].name, NULL);
	g_autoptr(GByteArray) file = captures_pack(input);

	if (g_str_equal(line->str, "top"))
		return follow(file, choice);
	write_companions();
	fuzz_write("in", file->data, file->len);
	g_string_replace(line, "%", options, 1);
	if (!commands_run(line->str))
		return false;
	read_results(line->str);
	return true;
}

void captures_add_seeds(GPtrArray *seeds, const char *path)
{
	g_autoptr(GByteArray) file = captures_load(path), records = records_of(file);

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
		g_byte_array_append(PUT(fuzz_new_seed(seeds), uint8_t, (uint8_t)i, 0, 0),
				    records->data, records->len);
}

static void add_seeds(GPtrArray *seeds)
{
	captures_add_seeds(seeds, captures_write_sample("seed"));
	captures_add_seeds(seeds, captures_write_extreme("seed", INT64_MAX - (INT64_C(1) << 32)));
	captures_add_seeds(seeds, captures_write_extreme("seed", (uint64_t)INT64_MIN));
}

const struct fuzz_target fuzz_capture = { "capture", run, add_seeds, captures_mutate };
