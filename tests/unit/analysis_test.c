/* The figures that analysis computes, on runs whose answers follow from their scripts. */
#include "collector/analysis/activity.h"
#include "collector/analysis/coverage.h"
#include "collector/analysis/function_tree.h"
#include "collector/analysis/hotspots.h"
#include "collector/analysis/names.h"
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

static char *site_text(const struct capture *capture, struct site site)
{
	return g_strdup_printf("%s:%u,%s,%s%s", capture->functions[site.function].name, site.line,
			       capture->functions[site.via].name,
			       capture->functions[site.caller].name,
			       site.in_kernel ? "[kernel]" : "");
}

static void assert_site(char *stack, struct query query, const char *expected)
{
	g_autoptr(capture) capture = run_of_stacks(LIST(stack));
	g_autoptr(profile) profile = profile_new(capture, &query, NULL);
	g_autofree char *got = site_text(capture, profile_site(profile, capture->accounts[1].node));

	assert_string_equal(got, expected);
}

/* Each function with its self and total, in the order of the first. */
static void assert_functions(const struct profile *profile, const char *expected)
{
	g_autoptr(function_tree) tree =
		function_tree_new(profile, profile->query->metric, TREE_BY_FUNCTION, true);
	g_autoptr(GArray) ranked = function_tree_rank(tree, false);
	g_autoptr(GString) got = g_string_new(NULL);

	for (guint i = 0; i < ranked->len; i++) {
		struct function_costs entry = g_array_index(ranked, struct function_costs, i);

		g_string_append_printf(got, "%s %d %d,",
				       profile->capture->functions[entry.function].name,
				       (int)entry.self, (int)entry.total);
	}
	assert_string_equal(got->str, expected);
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

	assert_functions(profile, "walk 2 3,main 1 3,leaf 1 2,[truncated] 0 1,");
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
			.account = capture_add_account(
				stage->writer, (struct capture_account){ thread, node, 0, 0 }),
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

/*
 * app has two threads, so its time without a stack is in a pseudo thread. tool was not entered, and
 * nothing at all is known of ghost. Page faults have a rest that is known only of the tree.
 */
static struct capture *sampled_run(void)
{
	struct stage *stage = stage_new();
	uint32_t cpu = stage_cpu(stage, CAPTURE_SAMPLER_PERF, false, NULL);
	uint32_t faults =
		stage_event(stage, (struct capture_event){ .name = "page-faults",
							   .sampler = CAPTURE_SAMPLER_PERF });
	uint32_t app = stage_start(stage, 10, "app");
	uint32_t worker = stage_thread(
		stage, (struct capture_thread){ .image = 1, .tid = 11, .name = "worker" });
	uint32_t pseudo = stage_thread(stage, (struct capture_thread){ .image = 1 });
	uint32_t tool = stage_image(stage, stage_process(stage, 12, 0), "tool", false);

	stage_image(stage, stage_process(stage, 13, 0), "ghost", false);
	stage_event(stage, (struct capture_event){ .name = "cycles",
						   .problem = "there is no such counter" });
	stage_alloc(stage, app, "main#1|parse#2", 1, 8);
	capture_add_gap(stage->writer, &(struct capture_gap){ 2, "no-timer", "it has no timer" });
	capture_add_gap(stage->writer, &(struct capture_gap){ 3, "silent", "it never reported" });
	stage_samples(stage, cpu, worker, "[truncated]|work#5", 50, 30, 1);
	stage_samples(stage, cpu, app, "main#1|parse#2", 0, 100, 1);
	stage_samples(stage, cpu, app, "[profiler]", 10, 40, 1);
	stage_samples(stage, cpu, pseudo, "[kernel]", 99, 1, 20);
	stage_samples(stage, cpu, pseudo, "[unsampled]", 99, 1, 3);
	stage_samples(stage, cpu, tool, "main@tool", 20, 7, 1);
	stage_samples(stage, faults, app, "main#1|parse#2", 0, 2, 100);
	stage_samples(stage, faults, 0, "[unsampled]", 99, 1, 55);
	stage_slice(stage, 0, 100);
	return stage_finish(stage);
}

static void test_cpu_is_all_that_was_charged_but_the_profilers_part(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = sampled_run();
	g_autoptr(profile) profile =
		profile_new(capture, &(struct query){ .metric = METRIC_CPU }, NULL);
	const struct sampling *cpu = &profile->samplings[METRIC_CPU];
	int64_t in_accounts = 0;

	for (uint32_t i = 0; i < capture->account_count; i++)
		in_accounts += profile->by_account[i];
	assert_int_equal(profile->total.of[METRIC_CPU], 160);
	assert_int_equal(in_accounts, 160);
	assert_int_equal(sampling_charged(cpu), 200);
	assert_int_equal(cpu->by_kind[CAPTURE_FRAME_CODE], 137);
	assert_int_equal(cpu->samples, 137);
	assert_int_equal(cpu->truncated_samples, 30);
	assert_int_equal(profile->truncated_allocs, 0);
	assert_int_equal(profile->by_process[1].of[METRIC_CPU], 153);
	assert_functions(profile, "parse 100 100,work 30 30,main 7 7,main 0 100,[truncated] 0 30,");
}

static void test_samples_are_filtered_by_their_exact_times(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = sampled_run();

	assert_int_equal(TOTAL(capture, METRIC_CPU, .from = AT_MS(25), .to = AT_MS(55),
			       .focus = LIST("main", "work")),
			 30 + 5 + 2);
	assert_int_equal(TOTAL(capture, METRIC_CPU, .to = AT_MS(60)) +
				 TOTAL(capture, METRIC_CPU, .from = AT_MS(60)),
			 160);
	assert_int_equal(TOTAL(capture, METRIC_CPU, .to = AT_MS(5000)), 160);
	assert_int_equal(TOTAL(capture, METRIC_CPU, .focus = LIST("main")), 107);
	assert_int_equal(TOTAL(capture, METRIC_CPU, .ignore = LIST("main")), 53);
}

static void test_costs_of_no_known_owner_go_with_no_filter_by_owner(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = sampled_run();
	g_autoptr(profile) profile = profile_new(capture, &(struct query){ 0 }, NULL);
	g_autoptr(GArray) threads = profile_rank_threads(profile);

	assert_int_equal(profile->selection->thread_count, 4);
	assert_int_equal(threads->len, 4);
	assert_int_equal(TOTAL(capture, METRIC_CPU, .processes = LIST("app")), 153);
	assert_int_equal(TOTAL(capture, METRIC_CPU, .threads = LIST("*")), 137);
	assert_int_equal(TOTAL(capture, METRIC_PAGE_FAULTS, 0), 255);
	assert_int_equal(TOTAL(capture, METRIC_PAGE_FAULTS, .processes = LIST("app")), 200);
	assert_int_equal(TOTAL(capture, METRIC_PAGE_FAULTS, .threads = LIST("10")), 200);
}

static void test_each_source_is_measured_or_not_by_itself(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = sampled_run();
	struct query all = { .cpu_may_stand_in = true }, child = all;

	child.filter.processes = LIST("tool");

	g_autoptr(profile) tree = profile_new(capture, &all, NULL);
	g_autoptr(profile) tool = profile_new(capture, &child, NULL);
	g_autoptr(GError) missing = NULL;
	g_autoptr(GError) unasked = NULL;

	assert_int_equal(tree->query->metric, METRIC_ALLOCS);
	assert_int_equal(tool->query->metric, METRIC_CPU);
	assert_functions(tool, "main 7 7,");
	assert_false(profile_has(tool, METRIC_ALLOCS));
	assert_null(coverage_heap_obstacle(tool));
	assert_int_equal(profile_extent(tree, METRIC_CPU), MEASURED_PARTLY);
	assert_false(profile_process_has(tree, 3, METRIC_CPU));
	assert_false(profile_require(tree, METRIC_CYCLES, &missing));
	assert_contains(missing->message, "there is no such counter");
	assert_false(profile_require(tree, METRIC_INSTRUCTIONS, &unasked));
	assert_contains(unasked->message, "--event");
}

/* One sample of weight 1 at each stack. */
static struct capture *run_of_samples(char **stacks)
{
	struct stage *stage = stage_new();
	uint32_t cpu = stage_cpu(stage, CAPTURE_SAMPLER_PERF, true, NULL);
	uint32_t thread = stage_start(stage, 10, "app");

	for (; *stacks; stacks++)
		stage_samples(stage, cpu, thread, *stacks, 0, 1, 1);
	return stage_finish(stage);
}

static void assert_sample_site(char *stack, bool keep_wrappers, const char *expected)
{
	g_autoptr(capture) capture = run_of_samples(LIST(stack));
	g_autoptr(profile) profile =
		profile_new(capture, &(struct query){ .keep_wrappers = keep_wrappers }, NULL);
	g_autoptr(GPtrArray) sites = sites_rank(profile->sites, METRIC_CPU);
	g_autofree char *got = site_text(capture, ((struct site_costs *)sites->pdata[0])->site);

	assert_string_equal(got, expected);
}

static void test_a_sample_goes_to_the_programs_innermost_line(G_GNUC_UNUSED void **state)
{
	assert_sample_site("main#1|get#2|xmalloc#3", false, "xmalloc:3,,");
	assert_sample_site("main#1|xmalloc#3|malloc@libc.so.6|_int_malloc@libc.so.6", false,
			   "xmalloc:3,malloc,");
	assert_sample_site("main#1^std::min<int>()#2", false, "main:1,std::min<int>(),");
	assert_sample_site("main#1|write@libc.so.6|entry@[kernel]|kmalloc@[kernel]", false,
			   "main:1,write,[kernel]");
	assert_sample_site("main#1|fault@[kernel]", false, "main:1,,[kernel]");
	assert_sample_site("main#1|fault@[kernel]", true, "fault:0,,");
	assert_sample_site("[truncated]|do_exit@[kernel]|unmap@[kernel]", false, "unmap:0,,");
	assert_sample_site("_start|relocate@ld-linux.so|fault@[kernel]", false,
			   "relocate:0,,[kernel]");
}

static void test_functions_that_ran_keep_their_time(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture =
		run_of_samples(LIST("_start|__libc_start_main@libc.so.6|main|malloc@libc.so.6",
				    "_start|__libc_start_main@libc.so.6|main|malloc@libc.so.6",
				    "_start|__libc_start_main@libc.so.6|main|qsort@libc.so.6|less",
				    "_start|relocate@ld-linux.so"));
	g_autoptr(profile) profile =
		profile_new(capture, &(struct query){ .metric = METRIC_CPU }, NULL);

	assert_functions(profile,
			 "malloc 2 2,less 1 1,relocate 1 1,main 0 3,_start 0 1,qsort 0 1,");
}

static void test_a_hotspot_gathers_its_lines_and_callers(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = run_of_samples(
		LIST("a#1|memcpy@libc.so.6", "b#2|memcpy@libc.so.6", "b#2|memcpy@libc.so.6", "a#3",
		     "a#4", "b#2|memcpy@libc.so.6|fault@[kernel]"));
	g_autoptr(profile) profile = profile_new(capture, &(struct query){ 0 }, NULL);
	g_autoptr(GArray) hotspots = hotspots_rank(profile, METRIC_CPU);
	g_autoptr(GString) got = g_string_new(NULL);

	for (guint i = 0; i < hotspots->len; i++) {
		struct hotspot hotspot = g_array_index(hotspots, struct hotspot, i);

		g_string_append_printf(got, "%s %d %u,", capture->functions[hotspot.function].name,
				       (int)hotspot.cost, hotspot.site_count);
	}
	assert_string_equal(got->str, "memcpy 3 2,a 2 2,memcpy 1 1,");
	assert_int_equal(profile->samplings[METRIC_CPU].sampled_in_kernel, 1);
}

static void test_a_busy_thread_fills_each_part_of_time_exactly(G_GNUC_UNUSED void **state)
{
	enum { PARTS = 8 };
	struct stage *stage = stage_new();
	uint32_t cpu = stage_cpu(stage, CAPTURE_SAMPLER_PERF, false, NULL);
	uint32_t thread = stage_start(stage, 10, "app");

	stage_samples(stage, cpu, thread, "main", 1, 10, MS);
	stage_samples(stage, cpu, thread, "[profiler]", 11, 9, MS);

	g_autoptr(capture) capture = stage_finish(stage);
	g_autoptr(profile) profile = profile_new(capture, &(struct query){ 0 }, NULL);
	g_autofree int64_t *costs = activity_over_time(profile, METRIC_CPU, PARTS);

	for (unsigned i = 0; i < PARTS; i++)
		assert_int_equal(costs[i], i < PARTS / 2 ? 20 * MS / PARTS : 0);
}

static void test_a_window_gets_its_share_of_time_that_was_booked_late(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t cpu = stage_cpu(stage, CAPTURE_SAMPLER_PERF, false, NULL);
	uint32_t thread = stage_start(stage, 10, "app");

	stage_samples(stage, cpu, thread, "[kernel]", 500, 1, 100);
	stage_samples(stage, cpu, thread, "[kernel]", 1000, 1, 400);
	stage_samples(stage, cpu, thread, "[kernel]", 9000, 1, 70);

	g_autoptr(capture) capture = stage_finish(stage);

	assert_int_equal(TOTAL(capture, METRIC_CPU, .to = AT_MS(250)), 50);
	assert_int_equal(TOTAL(capture, METRIC_CPU, .from = AT_MS(250), .to = AT_MS(750)),
			 50 + 200);
	assert_int_equal(TOTAL(capture, METRIC_CPU, .from = AT_MS(1000), .to = AT_MS(8000)), 0);
	assert_int_equal(TOTAL(capture, METRIC_CPU, .from = AT_MS(8500)), 35);
}

static void test_the_last_sum_gets_room_for_its_time(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t cpu = stage_cpu(stage, CAPTURE_SAMPLER_PERF, false, NULL);
	uint32_t thread = stage_start(stage, 10, "app");

	stage_samples(stage, cpu, thread, "[kernel]", 500, 1, 0);
	stage_samples(stage, cpu, thread, "[kernel]", 500, 1, 40 * MS);

	g_autoptr(capture) capture = stage_finish(stage);

	assert_int_equal(TOTAL(capture, METRIC_CPU, .from = AT_MS(499)), MS);
	assert_int_equal(TOTAL(capture, METRIC_CPU, .to = AT_MS(499)), 39 * MS);
}

static void test_direct_recursion_is_one_node_for_samples(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture =
		run_of_samples(LIST("main|sort#1|sort#1|swap", "main|sort#1|swap"));
	g_autoptr(profile) profile =
		profile_new(capture, &(struct query){ .metric = METRIC_CPU }, NULL);
	struct outline *outline = outline_new(profile, (struct outline_request){ 0 }, NULL);

	assert_int_equal(outline->rows->len, 3);
	assert_int_equal(g_array_index(outline->rows, struct outline_row, 2).self, 2);
	outline_free(outline);
}

static void test_addresses_outside_any_module_are_one_function(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = run_of_samples(LIST("main|[a]", "main|[b]", "main|[a]|[c]"));
	g_autoptr(profile) profile =
		profile_new(capture, &(struct query){ .metric = METRIC_CPU }, NULL);

	assert_functions(profile, "[unknown] 3 3,main 0 3,");
	assert_int_equal(g_hash_table_size(profile->sites), 1);
}

static void test_an_operator_ends_where_its_template_arguments_begin(G_GNUC_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "std::operator+<char, std::allocator<char> >(char const*)", "std::operator+" },
		{ "bool operator><A<int> >(A<int>)", "operator>" },
		{ "auto operator<=><A<int> >(A<int>)", "operator<=>" },
		{ "A::operator<<=(int)", "A::operator<<=" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = name_shorten(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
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
		cmocka_unit_test(test_cpu_is_all_that_was_charged_but_the_profilers_part),
		cmocka_unit_test(test_samples_are_filtered_by_their_exact_times),
		cmocka_unit_test(test_costs_of_no_known_owner_go_with_no_filter_by_owner),
		cmocka_unit_test(test_each_source_is_measured_or_not_by_itself),
		cmocka_unit_test(test_a_sample_goes_to_the_programs_innermost_line),
		cmocka_unit_test(test_functions_that_ran_keep_their_time),
		cmocka_unit_test(test_a_hotspot_gathers_its_lines_and_callers),
		cmocka_unit_test(test_a_busy_thread_fills_each_part_of_time_exactly),
		cmocka_unit_test(test_a_window_gets_its_share_of_time_that_was_booked_late),
		cmocka_unit_test(test_the_last_sum_gets_room_for_its_time),
		cmocka_unit_test(test_direct_recursion_is_one_node_for_samples),
		cmocka_unit_test(test_addresses_outside_any_module_are_one_function),
		cmocka_unit_test(test_an_operator_ends_where_its_template_arguments_begin),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
