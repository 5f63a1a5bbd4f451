/* The figures that analysis computes, on runs whose answers follow from their scripts. */
#include "collector/analysis/function_tree.h"
#include "collector/analysis/outline.h"
#include "tests/unit/staged_run.h"
#include "tests/unit/unit.h"

#define LIST(...) ((char *[]){ __VA_ARGS__, NULL })
#define AT_MS(ms)                         \
	{                                 \
		true, (ms) * (uint64_t)MS \
	}
#define TOTAL(capture, metric, ...) total(capture, metric, (struct filter){ __VA_ARGS__ })

static int64_t total(const struct capture *capture, enum metric metric, struct filter filter)
{
	struct query query = { .filter = filter, .metric = metric };
	g_autoptr(profile) profile = profile_new(capture, &query, NULL);

	assert_non_null(profile);
	assert_true(profile_has(profile, metric));
	return profile->total.of[metric];
}

static void assert_refused(const struct capture *capture, struct filter filter, const char *words)
{
	struct query query = { .filter = filter };
	g_autoptr(GError) error = NULL;

	assert_null(profile_new(capture, &query, &error));
	assert_non_null(strstr(error->message, words));
}

/*
 * make holds 100 throughout. The first compiler peaks at 1,000 and exits holding 400. The second,
 * which make forks before the exec, peaks at 700 while make holds 500 more: the tree's peak.
 */
static struct capture *build_run(void)
{
	struct stage *stage = stage_new();
	uint32_t make = stage_start(stage, 10, "make -j2");
	uint32_t first = stage_start(stage, 11, "/usr/bin/cc1 a.c");

	stage_alloc(stage, make, "main|rules", 1, 100);
	stage_alloc(stage, first, "main|parse", 10, 100);
	stage_alloc(stage, first, "main|parse", -6, 100)->temp_allocs = 1;
	stage_slice(stage, 0, 100);
	stage_leave(stage, first);
	stage_slice(stage, 100, 200);

	uint32_t process = stage_process(stage, 12, 0);
	uint32_t forked = stage_image(stage, process, "make -j2", true);

	stage_alloc(stage, forked, "main|child", 1, 30);
	stage_leave(stage, forked);

	uint32_t second = stage_image(stage, process, "/usr/bin/cc1 b.c", true);

	stage_alloc(stage, second, "main|parse", 7, 100);
	stage_alloc(stage, make, "main|jobs", 5, 100);
	stage_leave(stage, second);
	stage_alloc(stage, make, "main|jobs", 1, 100);
	stage_alloc(stage, make, "main|jobs", -6, 100);
	stage_slice(stage, 500, 600);
	stage_leave(stage, make);
	stage_slice(stage, 900, 1000);
	return stage_finish(stage);
}

static void test_counts_cover_every_image(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = build_run();

	assert_int_equal(TOTAL(capture, METRIC_ALLOCS, 0), 25);
	assert_int_equal(TOTAL(capture, METRIC_ALLOC_BYTES, 0), 2430);
	assert_int_equal(TOTAL(capture, METRIC_TEMP_ALLOCS, 0), 1);
	assert_int_equal(TOTAL(capture, METRIC_LIVE_ALLOCS, 0), 13);
	assert_int_equal(TOTAL(capture, METRIC_LIVE_BYTES, 0), 1230);
}

static void test_the_peak_is_one_instant_and_never_a_sum(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = build_run();

	assert_int_equal(TOTAL(capture, METRIC_PEAK_BYTES, 0), 1300);
	assert_int_equal(TOTAL(capture, METRIC_PEAK_BYTES, .focus = LIST("jobs")), 500);
	assert_int_equal(TOTAL(capture, METRIC_PEAK_BYTES, .processes = LIST("cc1")), 700);
}

static void test_one_process_has_its_own_peak(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = build_run();
	struct query query = { 0 };
	g_autoptr(profile) profile = profile_new(capture, &query, NULL);

	assert_int_equal(TOTAL(capture, METRIC_PEAK_BYTES, .processes = LIST("a.c")), 1000);
	assert_int_equal(TOTAL(capture, METRIC_PEAK_BYTES, .processes = LIST("make")), 700);
	assert_int_equal(profile->by_process[1].of[METRIC_PEAK_BYTES], 700);
	assert_int_equal(profile->by_process[2].of[METRIC_PEAK_BYTES], 1000);
	assert_int_equal(profile->by_process[3].of[METRIC_PEAK_BYTES], 700);
	assert_int_equal(profile->selection->thread_count, 3);
}

static void test_the_timeline_agrees_with_the_recorder(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = build_run();
	struct query query = { 0 };
	g_autoptr(profile) profile = profile_new(capture, &query, NULL);

	for (uint32_t i = 0; i < capture->slice_count; i++) {
		assert_int_equal(profile->levels[i].high_bytes, capture->slices[i].peak_bytes);
		assert_int_equal(profile->levels[i].end_bytes, capture->slices[i].end_bytes);
	}
}

static void test_a_name_skips_the_time_between_fork_and_exec(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = build_run();

	assert_int_equal(TOTAL(capture, METRIC_ALLOCS, .processes = LIST("make")), 7);
	assert_int_equal(TOTAL(capture, METRIC_ALLOCS, .processes = LIST("b.c")), 7);
	assert_int_equal(TOTAL(capture, METRIC_ALLOCS, .processes = LIST("12")), 8);
	assert_int_equal(TOTAL(capture, METRIC_ALLOCS, .threads = LIST("11", "12")), 18);
}

static void test_a_window_widens_to_whole_slices(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = build_run();
	struct query query = { .filter = { .from = AT_MS(520), .to = AT_MS(530) } };
	g_autoptr(profile) profile = profile_new(capture, &query, NULL);

	assert_int_equal(profile->selection->from.ns, 500 * MS);
	assert_int_equal(profile->selection->to.ns, 600 * MS);
	assert_int_equal(profile->total.of[METRIC_ALLOCS], 14);
	assert_int_equal(TOTAL(capture, METRIC_PEAK_BYTES, .to = AT_MS(100)), 1100);
	assert_int_equal(TOTAL(capture, METRIC_PEAK_BYTES, .from = AT_MS(100), .to = AT_MS(200)),
			 500);
}

static void test_a_quiet_window_holds_what_came_before(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = build_run();

	assert_int_equal(TOTAL(capture, METRIC_ALLOCS, .from = AT_MS(300), .to = AT_MS(400)), 0);
	assert_int_equal(TOTAL(capture, METRIC_PEAK_BYTES, .from = AT_MS(300), .to = AT_MS(400)),
			 100);
	assert_int_equal(TOTAL(capture, METRIC_PEAK_BYTES, .from = AT_MS(300), .to = AT_MS(400),
			       .processes = LIST("10")),
			 100);
	assert_int_equal(
		TOTAL(capture, METRIC_PEAK_BYTES, .from = AT_MS(300), .processes = LIST("11")), 0);
}

static void test_live_at_a_time_leaves_out_programs_that_ended(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = build_run();

	assert_int_equal(TOTAL(capture, METRIC_LIVE_BYTES, .at = AT_MS(0)), 0);
	assert_int_equal(TOTAL(capture, METRIC_LIVE_BYTES, .at = AT_MS(90)), 500);
	assert_int_equal(TOTAL(capture, METRIC_LIVE_BYTES, .at = AT_MS(110)), 500);
	assert_int_equal(TOTAL(capture, METRIC_LIVE_BYTES, .at = AT_MS(300)), 100);
}

static void test_a_filter_that_matches_nothing_says_so(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = build_run();

	assert_refused(capture, (struct filter){ .processes = LIST("2") }, "no process");
	assert_refused(capture, (struct filter){ .threads = LIST("worker") }, "no thread");
	assert_refused(capture, (struct filter){ .focus = LIST("pars") },
		       "'*pars*' would match parse");
	assert_refused(capture, (struct filter){ .at = AT_MS(1001) }, "up to 1.00 s");
	assert_refused(capture, (struct filter){ .from = AT_MS(5), .to = AT_MS(5) }, "empty");
}

static void test_a_program_that_was_not_entered_is_unknown(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t shell = stage_start(stage, 10, "sh"), process = stage_process(stage, 11, 0);

	stage_alloc(stage, shell, "main", 1, 8);
	stage_leave(stage, stage_image(stage, process, "sh", true));
	stage_image(stage, process, "tool", false);
	capture_add_gap(stage->writer, &(struct capture_gap){ process, "static", "it is static" });
	stage_slice(stage, 0, 1);

	g_autoptr(capture) capture = stage_finish(stage);
	struct query all = { 0 }, child = { .filter.processes = LIST("11") };
	g_autoptr(profile) tree = profile_new(capture, &all, NULL);
	g_autoptr(profile) tool = profile_new(capture, &child, NULL);
	g_autoptr(GError) error = NULL;

	assert_int_equal(tree->heap, MEASURED_PARTLY);
	assert_false(profile_process_has(tree, process, METRIC_ALLOCS));
	assert_false(profile_has(tree, METRIC_CPU));
	assert_false(profile_require(tool, METRIC_ALLOCS, &error));
	assert_non_null(strstr(error->message, "it is static"));
}

/* One allocation at each stack. */
static struct capture *run_of_stacks(char **stacks)
{
	struct stage *stage = stage_new();
	uint32_t thread = stage_start(stage, 10, "app");

	for (; *stacks; stacks++)
		stage_alloc(stage, thread, *stacks, 1, 8);
	stage_slice(stage, 0, 1);
	return stage_finish(stage);
}

static void assert_site(char *stack, struct query query, const char *expected)
{
	g_autoptr(capture) capture = run_of_stacks(LIST(stack));
	g_autoptr(profile) profile = profile_new(capture, &query, NULL);
	struct site site = profile_site(profile, capture->accounts[1].node);
	g_autofree char *got = g_strdup_printf(
		"%s:%u,%s,%s", capture->functions[site.function].name, site.line,
		capture->functions[site.via].name, capture->functions[site.caller].name);

	assert_string_equal(got, expected);
}

static void test_the_caller_of_wrappers_is_blamed(G_GNUC_UNUSED void **state)
{
	struct query fold = { 0 }, keep = { .keep_wrappers = true },
		     more = { .wrappers = LIST("g*") };

	assert_site("main#1|get#2|xstrdup#3|strdup@libc.so.6", fold, "get:2,xstrdup,");
	assert_site("main#1^get#2^std::vector<int>::push_back()#3|std::grow()#4", fold,
		    "get:2,std::vector<int>::push_back(),");
	assert_site("main#1|std::sort()#2^less#3|xmalloc#4", fold, "less:3,xmalloc,");
	assert_site("main#1|get#2|xmalloc#3", keep, "xmalloc:3,,");
	assert_site("main#1|get#2|xmalloc#3", more, "main:1,get,");
	assert_site("_start|_dl_init@ld-linux.so|pool@libstdc++.so.6", fold, "pool:0,,");
	assert_site("[truncated]|xmalloc#3", fold, "xmalloc:3,,");
}

static void test_allocation_functions_never_end_a_stack(G_GNUC_UNUSED void **state)
{
	struct query fold = { 0 }, keep = { .keep_wrappers = true };

	assert_site("main#1|operator new(unsigned long)|malloc", keep, "main:1,,");
	assert_site("main#1^operator new(unsigned long)#2", fold, "main:1,,");
	assert_site("main#1|xmalloc#2^malloc#3", fold, "main:1,xmalloc,");
	assert_site("malloc", fold, ":0,,");
}

static void test_nameless_code_is_shown_with_its_named_caller(G_GNUC_UNUSED void **state)
{
	struct query fold = { 0 };

	assert_site("main|load|?1@libz.so|?2@libz.so", fold, "libz.so+0x2:0,,load");
	assert_site("main|dbOpen@libdb.so|dbMalloc@libdb.so|?1@libdb.so", fold,
		    "dbOpen:0,dbMalloc,");
	assert_site("main|?1@libmimalloc.so", fold, "libmimalloc.so+0x1:0,,main");
	assert_site("?1|__libc_start_main@libc.so.6|?2", fold, "app+0x2:0,,");
}

static void test_recursion_counts_once_in_a_total(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = run_of_stacks(LIST(
		"main|walk|walk^walk|leaf", "main|walk|leaf|walk", "main", "[truncated]|walk"));
	struct query query = { 0 };
	g_autoptr(profile) profile = profile_new(capture, &query, NULL);
	g_autoptr(function_tree) tree =
		function_tree_new(profile, METRIC_ALLOCS, TREE_BY_FUNCTION, true);
	g_autoptr(GArray) ranked = function_tree_rank(tree, false);
	g_autoptr(GString) got = g_string_new(NULL);

	for (guint i = 0; i < ranked->len; i++) {
		struct function_costs entry = g_array_index(ranked, struct function_costs, i);

		g_string_append_printf(got, "%s %d %d,", capture->functions[entry.function].name,
				       (int)entry.self, (int)entry.total);
	}
	assert_string_equal(got->str, "walk 2 3,main 1 3,leaf 1 2,[truncated] 0 1,");
	assert_int_equal(profile->truncated_allocs, 1);
}

static void test_a_caller_of_many_functions_has_each_once(G_GNUC_UNUSED void **state)
{
	enum { CALLEES = 50 };
	g_auto(GStrv) stacks = g_new0(char *, 2 * CALLEES + 1);

	for (int i = 0; i < 2 * CALLEES; i++)
		stacks[i] = g_strdup_printf("main#%d|f%d", i + 1, i % CALLEES);

	g_autoptr(capture) capture = run_of_stacks(stacks);
	struct query query = { 0 };
	g_autoptr(profile) profile = profile_new(capture, &query, NULL);
	g_autoptr(function_tree) tree =
		function_tree_new(profile, METRIC_ALLOCS, TREE_BY_FUNCTION, true);

	assert_int_equal(tree->node_count, 2 + CALLEES);
	assert_int_equal(function_tree_self(tree, tree->nodes[0].first_child), 0);
}

static void assert_outline(struct outline_request request, const char *expected)
{
	g_autoptr(capture) capture = run_of_stacks(
		LIST("_start|main#1|a#2|put#3|xmalloc", "_start|main#1|a#2|put#3|put#4",
		     "_start|main#5|b#6|put#3", "_start|main#1|a#7"));
	struct query query = { 0 };
	g_autoptr(profile) profile = profile_new(capture, &query, NULL);
	struct outline *outline = outline_new(profile, request, NULL);
	g_autoptr(GString) got = g_string_new(NULL);

	for (guint i = 0; i < outline->rows->len; i++) {
		struct outline_row row = g_array_index(outline->rows, struct outline_row, i);

		g_string_append_printf(got, "%u %s:%u %d%s,", row.depth,
				       capture->functions[row.site.function].name, row.site.line,
				       (int)row.total, row.has_more ? "+" : "");
	}
	outline_free(outline);
	assert_string_equal(got->str, expected);
}

static void test_outlines_merge_stacks_and_keep_the_heaviest_rows(G_GNUC_UNUSED void **state)
{
	assert_outline((struct outline_request){ .callers = true, .function = "put" },
		       "0 put:0 3,1 a:2 2,2 main:1 2,1 b:6 1,2 main:5 1,");
	assert_outline(
		(struct outline_request){ .callers = true, .function = "xmalloc", .max_depth = 2 },
		"0 xmalloc:0 1,1 put:3 1+,");
	assert_outline((struct outline_request){ .function = "put" }, "0 put:0 3,1 put:0 1,");
	assert_outline((struct outline_request){ .max_rows = 3 },
		       "0 main:0 4+,1 a:0 3,2 put:0 2+,");
	assert_outline((struct outline_request){ .min_percent = 60 }, "0 main:0 4+,1 a:0 3+,");
}

/* Work for each node times its depth would take minutes here, and recursion would overflow. */
static void test_deep_stacks_take_linear_time(G_GNUC_UNUSED void **state)
{
	enum { DEPTH = 300000 };
	struct stage *stage = stage_new();
	uint32_t thread = stage_start(stage, 10, "app"), node = stage_stack(stage, "main");
	struct capture_frame wrapper = { .place = stage_place(stage, "xmalloc", 0) };
	uint32_t frame = capture_add_frame(stage->writer, &wrapper);

	for (int i = 0; i < DEPTH; i++) {
		node = capture_add_node(stage->writer, (struct capture_node){ node, frame });

		struct capture_heap_row row = {
			.account = capture_add_account(stage->writer,
						       (struct capture_account){ thread, node }),
			.allocs = 1,
		};

		capture_add_row(stage->writer, &row);
	}
	stage_slice(stage, 0, 1);

	g_autoptr(capture) capture = stage_finish(stage);
	struct query query = { .filter.focus = LIST("main") };
	clock_t start = clock();
	g_autoptr(profile) profile = profile_new(capture, &query, NULL);
	g_autoptr(function_tree) tree =
		function_tree_new(profile, METRIC_ALLOCS, TREE_BY_FUNCTION, false);
	g_autoptr(GArray) ranked = function_tree_rank(tree, false);

	assert_true(clock() - start < 5 * CLOCKS_PER_SEC);
	assert_int_equal(g_hash_table_size(profile->sites), 1);
	assert_int_equal(g_array_index(ranked, struct function_costs, 0).total, DEPTH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_counts_cover_every_image),
		cmocka_unit_test(test_the_peak_is_one_instant_and_never_a_sum),
		cmocka_unit_test(test_one_process_has_its_own_peak),
		cmocka_unit_test(test_the_timeline_agrees_with_the_recorder),
		cmocka_unit_test(test_a_name_skips_the_time_between_fork_and_exec),
		cmocka_unit_test(test_a_window_widens_to_whole_slices),
		cmocka_unit_test(test_a_quiet_window_holds_what_came_before),
		cmocka_unit_test(test_live_at_a_time_leaves_out_programs_that_ended),
		cmocka_unit_test(test_a_filter_that_matches_nothing_says_so),
		cmocka_unit_test(test_a_program_that_was_not_entered_is_unknown),
		cmocka_unit_test(test_the_caller_of_wrappers_is_blamed),
		cmocka_unit_test(test_allocation_functions_never_end_a_stack),
		cmocka_unit_test(test_nameless_code_is_shown_with_its_named_caller),
		cmocka_unit_test(test_recursion_counts_once_in_a_total),
		cmocka_unit_test(test_a_caller_of_many_functions_has_each_once),
		cmocka_unit_test(test_outlines_merge_stacks_and_keep_the_heaviest_rows),
		cmocka_unit_test(test_deep_stacks_take_linear_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
