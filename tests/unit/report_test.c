/* What the summary, the tables and the folded export print. */
#include "collector/base/text.h"
#include "collector/report/charts.h"
#include "collector/report/labels.h"
#include "collector/report/memory_findings.h"
#include "collector/report/tables.h"
#include "collector/report/task_tables.h"
#include "collector/report/trees.h"
#include "tests/unit/exported.h"
#include "tests/unit/staged_run.h"
#include "tests/unit/summarized.h"
#include "tests/unit/unit.h"

static const struct query everything = { 0 };

static char *folded(const struct capture *capture, enum metric metric,
		    struct export_options options)
{
	struct query query = { .metric = metric };
	g_autoptr(profile) profile = profile_new(capture, &query, NULL);

	return exported_with(profile, export_format_find("folded", NULL, NULL), options);
}

static void test_folded_lines_are_merged_and_keep_wrappers(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t first = stage_start(stage, 10, "app"),
		 second = stage_start(stage, 11, "/bin/tool");

	stage_alloc(stage, first, "main#1^get#2|xmalloc|malloc", 2, 8);
	stage_alloc(stage, second, "main@tool#3|get@tool|xmalloc@tool", 3, 8);
	stage_alloc(stage, first, "main#4|scratch", 1, 8);
	stage_alloc(stage, first, "main#4|scratch", -1, 8);
	stage_slice(stage, 0, 1);

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *plain = folded(capture, METRIC_LIVE_BYTES, (struct export_options){ 0 });
	g_autofree char *owned =
		folded(capture, METRIC_LIVE_ALLOCS,
		       (struct export_options){ .process_frames = true, .thread_frames = true });

	assert_string_equal(plain, "main;get;xmalloc 40\n");
	assert_string_equal(owned, "app (pid 10);thread (tid 10);main;get;xmalloc 2\n"
				   "tool (pid 11);thread (tid 11);main;get;xmalloc 3\n");
}

static void test_folded_names_cannot_break_their_line(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t thread = stage_start(stage, 10, "app");

	stage_alloc(stage, thread, "f<[u8; 4]>|a\n\033\xff|worker 2", 1, 8);
	stage_alloc(stage, thread, "", 5, 8);
	stage_slice(stage, 0, 1);

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *text = folded(capture, METRIC_ALLOCS, (struct export_options){ 0 });

	assert_string_equal(text, "f<[u8: 4]>;a__\xef\xbf\xbd;worker_2 1\n[unknown] 5\n");
}

static void test_folded_cpu_has_all_but_the_profilers_time(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t cpu = stage_cpu(stage, CAPTURE_SAMPLER_PERF, false, NULL);
	uint32_t thread = stage_start(stage, 10, "app");
	uint32_t pseudo = stage_thread(stage, (struct capture_thread){ .image = 1 });

	stage_samples(stage, cpu, thread, "_start|main#1^get#2|malloc@libc.so.6", 0, 3, 100);
	stage_samples(stage, cpu, thread, "[profiler]", 3, 1, 50);
	stage_samples(stage, cpu, pseudo, "[kernel]", 4, 1, 20);
	stage_samples(stage, cpu, pseudo, "[unsampled]", 4, 1, 7);

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *plain = folded(capture, METRIC_CPU, (struct export_options){ 0 });
	g_autofree char *owned =
		folded(capture, METRIC_CPU,
		       (struct export_options){ .process_frames = true, .thread_frames = true });

	assert_string_equal(plain, "_start;main;get;malloc 300\n[kernel] 20\n[unsampled] 7\n");
	assert_string_equal(owned, "app (pid 10);thread (tid 10);_start;main;get;malloc 300\n"
				   "app (pid 10);[kernel] 20\napp (pid 10);[unsampled] 7\n");
}

static void test_the_summary_answers_first(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t thread = stage_image(stage, stage_process(stage, 10, 3 << 20), "app", true);

	stage_alloc(stage, thread, "main#1|kv_get#25|xdup#9", 3000, 5);
	stage_alloc(stage, thread, "main#1|kv_get#25|xdup#9", -3000, 5)->temp_allocs = 1000;
	stage_alloc(stage, thread, "main#2|load#7|?15ae0@liblzma.so.5", 1000, 1024);
	stage_slice(stage, 2000, 2100);

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *text = summary(capture);

	assert_true(g_str_has_prefix(
		text, "prof: app   exit 0   wall 2.10 s\nkv_get makes 75% of the allocations"));
	assert_contains(text, "3,000   75%  kv_get app.c:25 via xdup");
	assert_contains(text, "1000 KiB  100%  liblzma.so.5+0x15ae0 < load");
	assert_contains(text, "(2.00 s to 2.10 s)");
	assert_contains(text, "MEMORY    3.00 MiB");
	assert_contains(text, "liblzma.so.5 is stripped");
}

static void test_many_gaps_with_one_reason_take_one_line(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();

	for (uint32_t pid = 1; pid <= 500; pid++) {
		uint32_t process = stage_process(stage, pid, 0);

		stage_image(stage, process, "/bin/tool", false);
		capture_add_gap(stage->writer,
				&(struct capture_gap){ process, "static", "statically linked" });
	}
	stage->run.closed = false;

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *text = summary(capture);

	assert_contains(text, "INCOMPLETE");
	assert_contains(text, "The heap was not measured: statically linked.");
	assert_contains(text, "500 processes (tool): statically linked\n");
	assert_null(strstr(text, "ALLOCS"));
}

static void test_a_part_of_a_run_is_not_called_its_wall_time(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();

	stage_alloc(stage, stage_start(stage, 10, "app"), "main", 1, 8);
	stage_slice(stage, 0, 500);
	stage->run.closed = false;
	stage->run.ending = CAPTURE_ENDING_UNKNOWN;

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *text = summary(capture);

	assert_contains(text, "prof: app   recorded 500 ms\nINCOMPLETE");
}

static void test_a_long_command_keeps_its_file(G_GNUC_UNUSED void **state)
{
	static const char bytes[] =
		"/usr/lib/gcc/cc1plus\0-quiet\0-imultiarch\0aarch64-linux-gnu\0big.cc\0-O2\0-o\0/tmp/cc1.s";
	g_autofree char *label =
		label_command((struct capture_command){ bytes, sizeof(bytes) }, 32, true);

	assert_string_equal(label, "cc1plus -quiet … big.cc -O2 -o …");
}

static void test_a_long_command_is_cut_between_words(G_GNUC_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "cc1 -quiet -I . -MD obj/a.d -D A src/a.c -quiet -O2",
		  "cc1 -quiet -I . -MD … src/a.c …" },
		{ "g++ /home/user/project/a.cc -o /dev/null", "g++ …/a.cc -o /dev/null" },
		{ "make -j2 -k -s -B -r -R all install /home/user/project/a.so",
		  "make -j2 -k -s -B -r -R … a.so" },
		{ "sh -c aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
		  "sh -c aaaaaaaaaaaaaaaaaaaaaaaaa…" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *bytes = g_strdelimit(g_strdup(cases[i][0]), " ", '\0');
		g_autofree char *label = label_command(
			(struct capture_command){ bytes, strlen(cases[i][0]) + 1 }, 32, true);

		assert_string_equal(label, cases[i][1]);
	}
}

static void test_the_summary_explains_stripped_code_and_a_high_rss(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t thread = stage_image(stage, stage_process(stage, 10, 200 << 20), "app", true);

	stage_alloc(stage, thread, "main|load|?1@a.so", 3, 8);
	stage_alloc(stage, thread, "main|load|?2@b.so", 3, 8);
	stage_alloc(stage, thread, "main|load", 4, 100);
	stage_slice(stage, 0, 1);

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *text = summary(capture);

	assert_contains(text,
			"Unnamed code called by load makes 60% of the allocations; load holds 89%");
	assert_contains(text, "Not split: that was over before its pages could be scanned.");
	assert_contains(text, "a.so and b.so are stripped");
}

static void test_a_tree_indents_at_forks_and_skips_the_runtime(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t thread = stage_start(stage, 10, "app");

	stage_alloc(stage, thread, "_start|main#1", 1, 8);
	stage_alloc(stage, thread, "_start|main#2|std::sort#3|less#4|left#5", 6, 8);
	stage_alloc(stage, thread, "_start|main#2|std::sort#3|less#6|right#7|copy#8", 3, 8);
	stage_slice(stage, 0, 1);

	g_autoptr(capture) capture = stage_finish(stage);
	g_autoptr(profile) profile = profile_new(capture, &everything, NULL);
	g_auto(page) page = page_new((struct terminal){ .width = 80 });
	struct outline *outline = outline_new(profile, (struct outline_request){ 0 }, NULL);

	trees_put(&page, profile, outline);
	outline_free(outline);
	assert_string_equal(page.text->str, "CALLEES   of the outermost functions, by allocs\n"
					    "        10 100%  main app.c\n"
					    "         9  90%  > less app.c\n"
					    "         6  60%  |- left app.c\n"
					    "         3  30%  `- right app.c\n"
					    "                    > copy app.c\n");
}

static struct capture *run_with_hostile_names(void)
{
	struct stage *stage = stage_new();
	g_autofree char *filler = g_strnfill(30000, 'x');
	g_autofree char *name = g_strconcat("\033[2J\n\xff日本語%s", filler, NULL);
	g_autofree char *stack =
		g_strdup_printf("main|%s@%s|a%s#1|x%smalloc", name, name, name, name);
	g_autofree char *command = g_strjoin(" ", name, name, "a.c", NULL);
	uint32_t first = stage_start(stage, 10, command),
		 process = stage_process(stage, 11, 1 << 30);
	struct capture_thread worker = { 1, 12,	   name,
					 0, first, .creation_node = stage_stack(stage, stack) };

	stage->run.label = "\033[2J";
	stage_image(stage, process, command, false);
	capture_add_gap(stage->writer, &(struct capture_gap){ process, name, name });
	stage_alloc(stage, stage_thread(stage, worker), stack, 1000000, 100);
	stage_alloc(stage, first, "main|?1@\033[2J", 100000, 1000);

	uint32_t cpu = stage_cpu(stage, CAPTURE_SAMPLER_TIMER, true, name);
	g_autofree char *in_runtime =
		g_strdup_printf("%s|%s@libc.so.6|%s@[kernel]", stack, name, name);

	stage_samples(stage, cpu, first, stack, 0, 300, MS);
	stage_samples(stage, cpu, first, in_runtime, 0, 400, MS);
	stage_samples(stage, cpu, 0, "[unsampled]", 0, 1, MS);
	stage_samples(stage, cpu, first, "[profiler]", 0, 1, MS);

	uint32_t account = stage_account(stage, first, stack);

	stage_resident(stage, 0, 1, CAPTURE_SNAPSHOT_CUT_SHORT,
		       (struct capture_holding[]){
			       { 1, CAPTURE_HOLDING_PINNED, account, 500, INT64_MAX, INT64_MAX },
			       { 1, CAPTURE_HOLDING_MAPPED, account, 200, 0, INT64_MAX },
			       { 1, CAPTURE_HOLDING_LIVE, account, 100, UINT64_MAX, UINT64_MAX },
			       { 2, CAPTURE_HOLDING_KINDS, account, 100, 0, 0 },
			       { 0 } });
	capture_add_reading(stage->writer, &(struct capture_reading){ 0, 0, 900 << 20 });
	capture_add_reading(stage->writer, &(struct capture_reading){ 2, UINT64_MAX, UINT64_MAX });
	stage_slice(stage, 0, 1);
	return stage_finish(stage);
}

static void assert_lines_fit_and_stay_text(const struct capture *capture, enum metric metric)
{
	g_autoptr(profile) profile =
		profile_new(capture, &(struct query){ .metric = metric }, NULL);
	struct outline *outline = outline_new(profile, (struct outline_request){ 0 }, NULL);

	for (unsigned width = 40; width < 140; width += 7) {
		g_auto(page) page =
			page_new((struct terminal){ .width = width, .utf8 = width % 2 });

		overview_put(&page, profile);
		tables_put_sites(&page, profile, 0);
		tables_put_functions(&page, profile, profile->query->metric, 0, false);
		task_tables_put_processes(&page, profile, 0);
		task_tables_put_threads(&page, profile, 0);
		trees_put(&page, profile, outline);
		memory_findings_put_table(&page, profile, 0);
		charts_put_rss(&page, profile);
		charts_put_sizes(&page, profile);
		charts_put_timeline(&page, profile);
		charts_put_activity(&page, profile);
		assert_true(page.terminal.utf8 ? g_utf8_validate(page.text->str, -1, NULL) :
						 g_str_is_ascii(page.text->str));
		assert_null(strchr(page.text->str, '\033'));

		g_auto(GStrv) lines = g_strsplit(page.text->str, "\n", 0);

		for (char **line = lines; *line; line++)
			if (text_width(*line) > width)
				fail_msg("wider than %u columns: %s", width, *line);
	}
	outline_free(outline);
}

static void test_every_line_fits_and_stays_text(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = run_with_hostile_names();

	assert_lines_fit_and_stay_text(capture, METRIC_ALLOCS);
	assert_lines_fit_and_stay_text(capture, METRIC_CPU);
}

/* What an ordinary user records of two threads, with the heap. */
static struct capture *run_on_two_threads(void)
{
	struct stage *stage = stage_new();
	uint32_t cpu = stage_cpu(stage, CAPTURE_SAMPLER_PERF, false, NULL);
	uint32_t first = stage_start(stage, 10, "app");
	uint32_t worker = stage_thread(
		stage, (struct capture_thread){ .image = 1, .tid = 11, .name = "worker" });
	uint32_t pseudo = stage_thread(stage, (struct capture_thread){ .image = 1 });

	stage_alloc(stage, first, "main#1|load#7", 4, 100);
	stage_samples(stage, cpu, worker, "work#3|checksum#6", 1, 400, MS);
	stage_samples(stage, cpu, worker, "work#3|checksum#5", 401, 100, MS);
	stage_samples(stage, cpu, first, "main#1|load#8|memcpy@libc.so.6", 1, 190, MS);
	stage_samples(stage, cpu, first, "[truncated]|load#8|memcpy@libc.so.6", 191, 10, MS);
	stage_samples(stage, cpu, first, "[profiler]", 201, 40, MS);
	stage_samples(stage, cpu, pseudo, "[kernel]", 999, 1, (uint64_t)280 * MS);
	stage_samples(stage, cpu, pseudo, "[unsampled]", 999, 1, (uint64_t)20 * MS);
	stage_slice(stage, 0, 1000);
	return stage_finish(stage);
}

static void test_the_summary_accounts_for_all_cpu_time(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = run_on_two_threads();
	g_autofree char *text = summary(capture);

	assert_contains(
		text,
		"wall 1.00 s   cpu 1.00 s   2 threads\nchecksum takes 50% of the CPU time.\n");
	assert_contains(
		text, "CPU       1.00 s: 700 ms sampled, 280 ms in the kernel, 20.0 ms unsampled\n"
		      "          not counting prof's own 40.0 ms\n"
		      "       500 ms   50%  checksum app.c, mostly line 6\n"
		      "       200 ms   20%  memcpy < load app.c:8\n"
		      "ALLOCS");
	assert_contains(text, "99% of sampled stacks complete (10 truncated)");
	assert_contains(text, "KERNEL    this user may not sample it");
}

static void test_a_filter_tells_of_the_time_that_it_cannot_place(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = run_on_two_threads();
	char *checksum[] = { "checksum", NULL }, *worker[] = { "worker", NULL };
	const struct filter filters[] = { { .focus = checksum },
					  { .threads = worker },
					  { .ignore = checksum } };

	for (size_t i = 0; i < G_N_ELEMENTS(filters); i++) {
		g_autoptr(profile) profile =
			profile_new(capture, &(struct query){ .filter = filters[i] }, NULL);
		g_auto(page) page = page_new((struct terminal){ .width = 80 });
		bool keeps_rest = filters[i].ignore;

		overview_put(&page, profile);
		assert_int_equal(profile->samplings[METRIC_CPU].left_out,
				 keeps_rest ? 0 : 300 * MS);
		assert_contains(page.text->str, keeps_rest ? "cpu 500 ms" : "cpu >500 ms");
		assert_contains(page.text->str,
				keeps_rest ? "CPU       500 ms" : "CPU       >500 ms");
		assert_int_equal(!strstr(page.text->str, "LEFT OUT  cpu: 300 ms without a stack"),
				 keeps_rest);
	}
}

static void test_cpu_tables_add_up(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = run_on_two_threads();
	g_autoptr(profile) profile =
		profile_new(capture, &(struct query){ .metric = METRIC_CPU }, NULL);
	g_auto(page) page = page_new((struct terminal){ .width = 80 });

	tables_put_sites(&page, profile, 0);
	task_tables_put_threads(&page, profile, 0);
	assert_string_equal(
		page.text->str,
		"SITES     by cpu\n"
		"       cpu       line\n"
		"    400 ms  40%  checksum app.c:6\n"
		"    200 ms  20%  load app.c:8 via memcpy\n"
		"    100 ms  10%  checksum app.c:5\n"
		"          Without a stack: 280 ms (28%) in the kernel, 20.0 ms (2%) unsampled\n"
		"\n"
		"THREADS   by cpu\n"
		"       cpu           tid  name\n"
		"    500 ms  50%       11  worker\n"
		"    200 ms  20%       10  app (main)\n"
		"    300 ms  30%           without a stack, in no known thread\n");
}

static void test_the_activity_chart_is_in_cpus(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = run_on_two_threads();
	g_autoptr(profile) profile = profile_new(capture, &everything, NULL);
	g_auto(page) page = page_new((struct terminal){ .width = 52 });

	charts_put_activity(&page, profile);
	assert_contains(page.text->str, "     200% +########\n");
	assert_contains(page.text->str, "     100% +####################\n");
}

/* The summary of a program whose heap was not recorded, with all its samples at one stack. */
static char *summary_of_samples(struct capture_event event, const char *stack, uint64_t count)
{
	struct stage *stage = stage_new();
	uint32_t thread = stage_image(stage, stage_process(stage, 10, 0), "app", false);

	event.name = "cpu";
	event.frequency = 1000;
	stage_samples(stage, stage_event(stage, event), thread, stack, 0, count, MS);

	g_autoptr(capture) capture = stage_finish(stage);

	return summary(capture);
}

static void test_the_summary_says_what_limits_the_samples(G_GNUC_UNUSED void **state)
{
	static const struct {
		struct capture_event event;
		const char *stack;
		uint64_t count;
		const char *words;
	} cases[] = {
		{ { .sampler = CAPTURE_SAMPLER_PERF },
		  "main",
		  3,
		  "cpu 3.00 ms\n\nCPU       3.00 ms from only 3 samples\n" },
		{ { .sampler = CAPTURE_SAMPLER_PERF },
		  "[unsampled]",
		  1,
		  "CPU       1.00 ms, all unsampled\n\n" },
		{ { .sampler = CAPTURE_SAMPLER_PERF },
		  "[kernel]",
		  50,
		  "100% of the CPU time is in the kernel." },
		{ { .sampler = CAPTURE_SAMPLER_PERF, .lost_samples = 7 },
		  "main",
		  1,
		  " 7 samples lost" },
		{ { .sampler = CAPTURE_SAMPLER_PERF },
		  "main#1|write@libc.so.6|entry@[kernel]",
		  50,
		  "[kernel] < write < main app.c:1\n" },
		{ { .sampler = CAPTURE_SAMPLER_PERF },
		  "main|?0@[kernel]",
		  50,
		  "kernel.kptr_restrict" },
		{ { .sampler = CAPTURE_SAMPLER_PERF }, "main|[unknown]", 50, "--perf-basic-prof" },
		{ { .sampler = CAPTURE_SAMPLER_TIMER, .problem = "it is refused" },
		  "main",
		  1,
		  "used in place of perf: it is refused\n" },
		{ { .sampler = CAPTURE_SAMPLER_PERF }, "?0@[kernel]", 1, "100%  [kernel]\n" },
		{ { .sampler = CAPTURE_SAMPLER_TIMER }, "main", 2, "; 2 timer samples" },
		{ { .sampler = CAPTURE_SAMPLER_TIMER },
		  "[unsampled]",
		  50,
		  "UNSAMPLED time is that of short tasks, of threads that block" },
		{ { .problem = "it is refused" }, "main", 0, "NOT SEEN  cpu: it is refused\n" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *text =
			summary_of_samples(cases[i].event, cases[i].stack, cases[i].count);

		assert_contains(text, cases[i].words);
	}
}

static void test_the_summary_of_a_build_names_its_programs(G_GNUC_UNUSED void **state)
{
	static const char *const commands[] = { "make", "/bin/cc1 a.c", "cc1 b.c", "as",
						"cc1 c.c" };
	struct stage *stage = stage_new();
	uint32_t cpu = stage_cpu(stage, CAPTURE_SAMPLER_PERF, false, NULL);

	for (uint32_t i = 0; i < G_N_ELEMENTS(commands); i++)
		stage_samples(
			stage, cpu,
			stage_image(stage, stage_process(stage, 10 + i, 0), commands[i], i != 3),
			"main", 0, 10, MS);

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *text = summary(capture);

	assert_contains(text, "          60% in cc1, 20% in make, 20% in as\n");
	assert_contains(text, "the heap of 4 of 5 processes, the CPU time of all;");
}

static void test_the_rss_is_that_of_the_program_that_reached_it(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t process = stage_process(stage, 10, 0);

	stage_image(stage, process, "big", true);
	stage_image(stage, process, "small", true);
	capture_update_process(stage->writer, process,
			       &(struct capture_process){ .pid = 10,
							  .peak_rss_bytes = 3 << 20,
							  .rss = CAPTURE_RSS_FINAL,
							  .rss_image = 1 });

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *text = summary(capture);

	assert_contains(text, "MEMORY    3.00 MiB resident in big (pid 10)\n");
}

static void test_an_unmeasured_heap_is_not_called_empty(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();

	stage_start(stage, 10, "time tool");
	stage_image(stage, stage_process(stage, 11, 0), "tool", false);
	stage_slice(stage, 0, 1);

	g_autofree char *text = final_summary(stage);

	assert_contains(text, "Nothing was allocated where the heap was measured.");
}

static char *with_samples(uint64_t whole, uint64_t truncated, bool has_gap)
{
	struct stage *stage = stage_new();
	uint32_t first = stage_start(stage, 10, "app");
	uint32_t cpu = stage_event(stage, (struct capture_event){ "cpu", CAPTURE_SAMPLER_PERF, 1000,
								  .stack_bytes = 16384 });

	stage_alloc(stage, first, "main#1", 1, 8);
	if (has_gap)
		capture_add_gap(stage->writer,
				&(struct capture_gap){ 1, "static", "statically linked" });
	stage_samples(stage, cpu, first, "main#2", 0, whole, MS);
	stage_samples(stage, cpu, first, "[truncated]|deep#3", whole, truncated, MS);
	stage_slice(stage, 0, 100);
	return final_summary(stage);
}

static void test_coverage_says_why_stacks_are_truncated(G_GNUC_UNUSED void **state)
{
	g_autofree char *many = with_samples(98, 2, false), *few = with_samples(99, 1, false);
	g_autofree char *none = with_samples(0, 0, false), *closed = with_samples(98, 2, true);

	assert_contains(many, "16.0 KiB that perf copies");
	assert_contains(many, "--cpu=timer");
	assert_contains(closed, "TRUNCATED");
	assert_null(strstr(closed, "--cpu=timer"));
	assert_null(strstr(few, "TRUNCATED"));
	assert_contains(none, "all heap stacks complete");
}

/* Two compilers under make. The second is largest when the first has gone. */
static struct capture *build_with_scans(uint64_t second_mib)
{
	struct stage *stage = stage_new();

	stage_start(stage, 10, "make");

	uint32_t a = stage_account(stage,
				   stage_image(stage, stage_process(stage, 11, 0), "cc a.c", true),
				   "main|pool#3");
	uint32_t b = stage_account(stage,
				   stage_image(stage, stage_process(stage, 12, 0), "cc b.c", true),
				   "main|parse#7");

	stage_resident(
		stage, 0, 5, 0,
		(struct capture_holding[]){ { 2, CAPTURE_HOLDING_LIVE, a, 9, 1, 1 }, { 0 } });
	stage_resident(
		stage, 0, 10, CAPTURE_SNAPSHOT_CUT_SHORT,
		(struct capture_holding[]){ { 2, CAPTURE_HOLDING_MAPPED, a, 120, 0, 1 << 30 },
					    { 3, CAPTURE_HOLDING_LIVE, b, 60, 1, 1 },
					    { 3, CAPTURE_HOLDING_UNEXPLAINED, 0, 20, 0, 0 },
					    { 0 } });
	stage_resident(stage, 3, 20, 0,
		       (struct capture_holding[]){ { 3, CAPTURE_HOLDING_LIVE, b, second_mib, 1, 1 },
						   { 0 } });
	stage_slice(stage, 0, 30);
	return stage_finish(stage);
}

static void test_memory_is_split_at_the_highest_scan(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) together = build_with_scans(150), alone = build_with_scans(300);
	g_autofree char *of_tree = summary(together), *of_one = summary(alone);
	g_autofree char *stacks =
		folded(together, METRIC_RESIDENT_BYTES, (struct export_options){ 0 });

	assert_contains(of_tree, "MEMORY    200 MiB resident at 10.0 ms, 120 MiB of it in");
	assert_contains(
		of_tree,
		"cc a.c (pid 11)\n      120 MiB   60%  mmap, of 1.00 GiB reserved  pool app.c:3\n");
	assert_contains(of_tree, "The scan was cut short");
	assert_string_equal(stacks, "main;pool 125829120\nmain;parse 62914560\n");
	assert_contains(of_one, "MEMORY    300 MiB resident at 20.0 ms in cc b.c (pid 12)\n");
}

static enum measured resident_extent(uint64_t scanned_mib, uint64_t read_mib)
{
	struct stage *stage = stage_new();

	stage_start(stage, 10, "app");
	stage_resident(stage, 1, 5, 0,
		       (struct capture_holding[]){ { 1, CAPTURE_HOLDING_LIVE,
						     stage_account(stage, 1, "main#3"), scanned_mib,
						     1, 1 },
						   { 0 } });
	capture_add_reading(stage->writer, &(struct capture_reading){ 1, 20 * MS, read_mib << 20 });
	stage_slice(stage, 0, 30);

	g_autoptr(capture) capture = stage_finish(stage);
	struct query query = { .metric = METRIC_RESIDENT_BYTES };
	g_autoptr(profile) profile = profile_new(capture, &query, NULL);

	return profile_extent(profile, METRIC_RESIDENT_BYTES);
}

static void test_a_scan_far_below_the_peak_measures_only_a_part(G_GNUC_UNUSED void **state)
{
	assert_int_equal(resident_extent(10, 19), MEASURED_FULLY);
	assert_int_equal(resident_extent(1, 19), MEASURED_PARTLY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_folded_lines_are_merged_and_keep_wrappers),
		cmocka_unit_test(test_folded_names_cannot_break_their_line),
		cmocka_unit_test(test_folded_cpu_has_all_but_the_profilers_time),
		cmocka_unit_test(test_the_summary_answers_first),
		cmocka_unit_test(test_an_unmeasured_heap_is_not_called_empty),
		cmocka_unit_test(test_coverage_says_why_stacks_are_truncated),
		cmocka_unit_test(test_many_gaps_with_one_reason_take_one_line),
		cmocka_unit_test(test_a_part_of_a_run_is_not_called_its_wall_time),
		cmocka_unit_test(test_a_long_command_keeps_its_file),
		cmocka_unit_test(test_a_long_command_is_cut_between_words),
		cmocka_unit_test(test_the_summary_explains_stripped_code_and_a_high_rss),
		cmocka_unit_test(test_a_tree_indents_at_forks_and_skips_the_runtime),
		cmocka_unit_test(test_every_line_fits_and_stays_text),
		cmocka_unit_test(test_the_summary_accounts_for_all_cpu_time),
		cmocka_unit_test(test_a_filter_tells_of_the_time_that_it_cannot_place),
		cmocka_unit_test(test_cpu_tables_add_up),
		cmocka_unit_test(test_the_activity_chart_is_in_cpus),
		cmocka_unit_test(test_the_summary_says_what_limits_the_samples),
		cmocka_unit_test(test_the_summary_of_a_build_names_its_programs),
		cmocka_unit_test(test_memory_is_split_at_the_highest_scan),
		cmocka_unit_test(test_a_scan_far_below_the_peak_measures_only_a_part),
		cmocka_unit_test(test_the_rss_is_that_of_the_program_that_reached_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
