/* What is written is read back, and no file, however bad, gives a crash or a wrong figure. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "collector/analysis/activity.h"
#include "collector/base/io.h"
#include "collector/capture/condense.h"
#include "collector/capture/format.h"
#include "collector/report/charts.h"
#include "collector/report/json_report.h"
#include "collector/report/memory_findings.h"
#include "collector/report/overview.h"
#include "collector/report/stall_findings.h"
#include "collector/report/tables.h"
#include "collector/report/task_tables.h"
#include "collector/report/trees.h"
#include "collector/report/wait_findings.h"
#include "protocol/output.h"
#include "tests/unit/chunks.h"
#include "tests/unit/exported.h"
#include "tests/unit/staged_run.h"
#include "tests/unit/unit.h"

enum { SAMPLE_SLICES = 3, SAMPLES_IN_SLICE = 6, MIB = 1 << 20 };

static struct capture *open_bytes(const void *bytes, size_t size, GError **error)
{
	int fd = memfd_create("capture", 0);

	assert_true(io_write_all(fd, bytes, size));

	struct capture *capture = capture_open_fd(fd, "x.prof", error);

	close(fd);
	return capture;
}

static void assert_refused(const void *bytes, size_t size, const char *cause)
{
	g_autoptr(GError) error = NULL;

	assert_null(open_bytes(bytes, size, &error));
	assert_true(g_str_has_prefix(error->message, "x.prof: "));
	assert_null(strchr(error->message, '\n'));
	assert_contains(error->message, cause);
}

/* A chunk for each slice, in which 10, 20 and 30 blocks are allocated, and a chunk that closes. */
static GByteArray *sample_file(size_t chunk_ends[SAMPLE_SLICES])
{
	struct stage *stage = stage_new();
	int fd = dup(stage->fd);
	uint32_t first = stage_start(stage, 10, "app a.c"), second = stage_start(stage, 11, "tool");
	struct capture_thread creation = {
		1, 12, "worker", 0, first, stage_stack(stage, "main#1"), .is_main = false
	};
	uint32_t worker = stage_thread(stage, creation);
	uint32_t pseudo = stage_thread(stage, (struct capture_thread){ .image = 1 });
	uint32_t cpu = stage_cpu(stage, CAPTURE_SAMPLER_PERF, true, "a problem");
	uint32_t faults =
		stage_event(stage, (struct capture_event){ .name = "page-faults",
							   .sampler = CAPTURE_SAMPLER_PERF });

	stage->run.closed = false;
	capture_update_run(stage->writer, 1, &stage->run);
	capture_add_gap(stage->writer, &(struct capture_gap){ 2, "static", "statically linked" });
	for (int64_t i = 1; i <= SAMPLE_SLICES; i++) {
		stage_alloc(stage, first, "main#1^get#2|xmalloc|malloc", 5 * i, 8);
		stage_alloc(stage, first, "main#1^get#2|xmalloc|malloc", -i, 8)->temp_allocs = 1;
		stage_alloc(stage, second, "[truncated]|run@tool|?1f@libz.so", 3 * i, 5000);
		stage_alloc(stage, worker, "start@libc.so.6|work#7|work#8", 2 * i, 100);
		stage_samples(stage, cpu, worker, "start@libc.so.6|work#7|fault@[kernel]", 10 * i,
			      4, MS);
		stage_samples(stage, cpu, pseudo, i % 2 ? "[unsampled]" : "[profiler]", 10 * i, 1,
			      MS);
		stage_samples(stage, faults, 0, "[unsampled]", 10 * i, 1, 9);
		stage_wait(stage, "wait", first, "main#1|read@libc.so.6",
			   stage_cause(stage, CAPTURE_CAUSE_READ, "read", "a pipe"), 10 * i,
			   10 * i + 5);
		stage_wait(stage, i % 2 ? "lock-wait" : "lock-hold", worker, "work#7",
			   stage_lock(stage, "mu"), 10 * i, 10 * i + 5);
		capture_add_stall(stage->writer,
				  &(struct capture_stall){ worker, 1, stage_lock(stage, "mu"), 0,
							   200ull * MS, (uint32_t)i });
		stage_resident(
			stage, (uint32_t)i % 2, 10 * i, 0,
			(struct capture_holding[]){ { 1, CAPTURE_HOLDING_PINNED, 1, 90, 2, 16 },
						    { 1, CAPTURE_HOLDING_MAPPED, 2, 40, 0, 99 },
						    { 0 } });
		capture_add_reading(stage->writer, &(struct capture_reading){ 1, 10 * i * MS, 99 });
		stage_slice(stage, 10 * i, 10 * i + 5);
		assert_true(capture_writer_flush(stage->writer, NULL));
		chunk_ends[i - 1] = (size_t)lseek(fd, 0, SEEK_CUR);
	}
	stage->run.closed = true;
	capture_free(stage_finish(stage));

	GByteArray *file = contents_of(fd);

	close(fd);
	return file;
}

static uint64_t allocs_in(const struct capture *capture)
{
	struct capture_heap_row row;
	uint64_t allocs = 0;

	for (uint32_t i = 0; i < capture->slice_count; i++)
		for (struct capture_rows rows = capture_rows_begin(&capture->slices[i]);
		     capture_rows_next(&rows, &row);)
			allocs += row.allocs;
	return allocs;
}

/* A file whose one chunk has sound checksums, whatever `records` holds. */
static GByteArray *file_around(const void *records, size_t size)
{
	return file_add_chunk(file_new(), records, size);
}

static const struct capture_command command = { "app\0\0\xff \n", 9 };
static const struct capture_heap_row extreme_rows[] = {
	{ 2,
	  UINT64_MAX,
	  1ull << 63,
	  INT64_MIN,
	  INT64_MAX,
	  -1,
	  INT64_MIN,
	  INT64_MAX,
	  { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, UINT32_MAX } },
	{ .account = 1 },
	{ 2, 127, 128, 63, 64, -65, 7, 7, { [9] = 127 } },
};

/* Each field jumps both ways, since the file holds differences. */
static const struct capture_sample extreme_samples[] = {
	{ UINT64_MAX / 1000 * 1000, UINT64_MAX, 3, 2 },
	{ 0, 0, 1, 1 },
	{ 5000, 1ull << 63, 2, 1 },
};

static const struct capture_stretch extreme_stretches[] = {
	{ UINT64_MAX / 1000 * 1000, UINT64_MAX / 1000 * 1000, UINT64_MAX, 1ull << 63, 1ull << 62, 2,
	  3 },
	{ 0, 0, 1, 0, 0, 1, 4 },
	{ 5000, 7000, 1ull << 62, UINT64_MAX, UINT64_MAX, 2, 4 },
};

/* No two fields of an entry are alike, so that a swap or an omission shows. */
static struct capture *every_table(void)
{
	int fd = memfd_create("capture", 0);
	struct capture_writer *writer = capture_writer_new(fd);
	struct capture_heap_image images[] = { { 2, UINT64_MAX, true, false },
					       { 1, 9, false, true } };

#define ADD(name, ...) capture_add_##name(writer, &(struct capture_##name){ __VA_ARGS__ })
	ADD(run, .label = "replaced");
	ADD(module, "/lib/a.so", "beef", CAPTURE_SYMBOLS_LINES, CAPTURE_MODULE_GENERATED,
	    1ull << 50, .mtime_ns = 1ull << 51);
	ADD(source, NULL);
	ADD(source, "a.c", 1ull << 52, 1ull << 53, .hash = UINT64_MAX);
	ADD(function, "f(int)", "_Z1fi", 1, 2, "f.cc");
	ADD(place, .function = 1);
	ADD(place, .function = 1);
	ADD(place, .function = 1);
	ADD(place, 1, 2, UINT32_MAX, 3);
	ADD(frame, 0);
	ADD(frame, UINT64_MAX, 1, 4, 0);
	ADD(frame, 0x1f, 1, 0, 0);
	ADD(frame, 0x1f, 0, 0, 0);
	for (enum capture_frame_kind kind = CAPTURE_FRAME_UNSAMPLED; kind < CAPTURE_FRAME_KINDS;
	     kind++)
		ADD(frame, .kind = kind);
	ADD(process, .pid = 7);
	ADD(image, .process = 1);
	ADD(process, 8, 7, 1, 1ull << 40, 1ull << 41, 3, 2, 9, 1ull << 42, 4, 1ull << 54,
	    1ull << 55, .rss_image = 1);
	ADD(image, 2, command, 1ull << 43, 1, 3);
	capture_add_node(writer, (struct capture_node){ 0, 2 });
	capture_add_node(writer, (struct capture_node){ 1, 3 });
	capture_add_node(writer, (struct capture_node){ 1, 4 });
	ADD(thread, .image = 1);
	ADD(thread, 2, 8, "\033[2J", 1ull << 44, 1, 3, .is_main = 4);
	ADD(gap, 2, "kind", "reason");
	ADD(lock, 2, "\033mu", 1, 3, 1ull << 57);
	ADD(cause, CAPTURE_CAUSE_LOCK, "futex", "\033[2J", 1);
	ADD(thread, .image = 1);
	ADD(stall, 2, 0, 1, 1ull << 58, UINT64_MAX, 3);
	capture_add_account(writer, (struct capture_account){ 1, 0, 0, 0 });
	capture_add_account(writer, (struct capture_account){ 2, 3, 1, 0 });
	capture_add_account(writer, (struct capture_account){ 0, 2, 0, 0 });
	ADD(reading, 2, 1ull << 40, 1ull << 41);
	ADD(holding, 2, CAPTURE_HOLDING_PINNED, 3, 1ull << 42, 1ull << 43, 1ull << 44);
	ADD(snapshot, CAPTURE_SUBJECT_MAPPED, 2, 1ull << 45, 1, 1, 7);
	ADD(event, "cpu", CAPTURE_SAMPLER_TIMER, 999, 1, 65528, 1ull << 56, .problem = "problem");
	ADD(event, "cycles", .sampler = CAPTURE_SAMPLER_PERF);
	ADD(event, "wait", .sampler = CAPTURE_SAMPLER_PROC);
	ADD(event, "lock-wait", .sampler = CAPTURE_SAMPLER_HOOKS);
	for (size_t i = 0; i < G_N_ELEMENTS(extreme_stretches); i++)
		capture_add_stretch(writer, &extreme_stretches[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(extreme_samples); i++)
		capture_add_sample(writer, extreme_samples[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(extreme_rows); i++)
		capture_add_row(writer, &extreme_rows[i]);
	ADD(slice, 5, 1ull << 45, 1ull << 46, 1ull << 47, images, .image_count = 2);
#undef ADD
	capture_update_run(writer, 1,
			   &(struct capture_run){ command, "label", "0.1", 1ull << 62, 1ull << 48,
						  7, 2, 9, 1, 3, 1ull << 49, .heap_off = 5 });
	assert_true(capture_writer_flush(writer, NULL));
	capture_writer_free(writer);

	struct capture *capture = capture_open_fd(fd, "x.prof", NULL);

	assert_non_null(capture);
	assert_int_equal(capture->file_size, lseek(fd, 0, SEEK_END));
	close(fd);
	return capture;
}

#define assert_numbers(expected, ...)                                    \
	do {                                                             \
		const uint64_t actual_[] = { __VA_ARGS__ };              \
		assert_int_equal(sizeof(actual_), sizeof(expected));     \
		assert_memory_equal(actual_, expected, sizeof(actual_)); \
	} while (0)
#define NUMBERS(...) ((const uint64_t[]){ __VA_ARGS__ })

static void assert_command(struct capture_command actual)
{
	g_auto(GStrv) arguments = capture_command_split(actual);

	assert_true(g_strv_equal((const char **)arguments,
				 (const char *[]){ "app", "", "\xff \n", NULL }));
}

static void test_code_is_read_as_written(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = every_table();
	const struct capture_module *module = &capture->modules[1];
	const struct capture_source *source = &capture->sources[2];
	const struct capture_function *function = &capture->functions[1];
	const struct capture_place *place = &capture->places[4];
	const struct capture_frame *frame = &capture->frames[2];

	assert_string_equal(capture->modules[1].path, "/lib/a.so");
	assert_string_equal(capture->modules[1].build_id, "beef");
	assert_numbers(
		NUMBERS(CAPTURE_SYMBOLS_LINES, CAPTURE_MODULE_GENERATED, 1ull << 50, 1ull << 51),
		module->symbols, module->kind, module->size, module->mtime_ns);
	assert_numbers(NUMBERS(1ull << 52, 1ull << 53, UINT64_MAX), source->size, source->mtime_ns,
		       source->hash);
	assert_string_equal(capture->sources[0].path, "");
	assert_string_equal(capture->sources[1].path, "");
	assert_string_equal(capture->sources[2].path, "a.c");
	assert_string_equal(function->name, "f(int)");
	assert_string_equal(function->linkage_name, "_Z1fi");
	assert_string_equal(function->home, "f.cc");
	assert_numbers(NUMBERS(1, 2), function->module, function->named);
	assert_numbers(NUMBERS(1, 2, UINT32_MAX, 3), place->function, place->source, place->line,
		       place->caller);
	assert_numbers(NUMBERS(UINT64_MAX, 1, 4), frame->address, frame->module, frame->place);
	assert_numbers(NUMBERS(4, 0, 2, 1, 4), capture->node_count, capture->nodes[1].parent,
		       capture->nodes[1].frame, capture->nodes[3].parent, capture->nodes[3].frame);
}

static void test_tasks_are_read_as_last_written(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = every_table();
	const struct capture_run *run = capture->run;
	const struct capture_process *process = &capture->processes[2];
	const struct capture_image *image = &capture->images[2];
	const struct capture_thread *thread = &capture->threads[2];

	assert_command(run->command);
	assert_string_equal(run->label, "label");
	assert_string_equal(run->recorder, "0.1");
	assert_numbers(NUMBERS(1ull << 62, 1ull << 48, 7, 2, 9, 1, 3, 1ull << 49),
		       run->start_unix_ns, run->duration_ns, run->pid, run->ending,
		       run->ending_code, run->closed, run->interrupted, run->lost_events);
	assert_false(capture->complete);
	assert_numbers(NUMBERS(8, 7, 1, 1ull << 40, 1ull << 41, 3, 2, 9, 1ull << 42, 4),
		       process->pid, process->ppid, process->parent, process->start_ns,
		       process->end_ns, process->ended, process->ending, process->ending_code,
		       process->peak_rss_bytes, process->rss);
	assert_numbers(NUMBERS(1ull << 54, 1ull << 55, 1), process->user_ns, process->system_ns,
		       process->rss_image);
	assert_command(image->command);
	assert_numbers(NUMBERS(2, 1ull << 43, 1, 3), image->process, image->start_ns,
		       image->heap_measured, image->locks_measured);
	assert_string_equal(thread->name, "\033[2J");
	assert_numbers(NUMBERS(2, 8, 1ull << 44, 1, 3), thread->image, thread->tid,
		       thread->start_ns, thread->creator, thread->creation_node);
	assert_int_equal(capture->gaps[1].process, 2);
	assert_string_equal(capture->gaps[1].kind, "kind");
	assert_string_equal(capture->gaps[1].reason, "reason");
}

static void test_costs_are_read_as_written(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = every_table();
	const struct capture_slice *slice = capture->slices;
	struct capture_rows rows = capture_rows_begin(slice);
	struct capture_heap_row row;

	assert_numbers(NUMBERS(4, 2, 3), capture->account_count, capture->accounts[2].thread,
		       capture->accounts[2].node);
	assert_numbers(NUMBERS(1, 5, 1ull << 45, 1ull << 46, 1ull << 47, 2), capture->slice_count,
		       slice->start_ns, slice->end_ns, slice->peak_bytes, slice->end_bytes,
		       slice->image_count);
	assert_numbers(NUMBERS(2, UINT64_MAX, true, false, false, true), slice->images[0].image,
		       slice->images[0].peak_bytes, slice->images[0].counted_at_peak,
		       slice->images[0].counted_at_end, slice->images[1].counted_at_peak,
		       slice->images[1].counted_at_end);
	for (size_t i = 0; i < G_N_ELEMENTS(extreme_rows); i++) {
		assert_true(capture_rows_next(&rows, &row));
		assert_int_equal(row.account, extreme_rows[i].account);
		assert_memory_equal(&row.allocs, &extreme_rows[i].allocs,
				    sizeof(row) - offsetof(struct capture_heap_row, allocs));
	}
	assert_false(capture_rows_next(&rows, &row));
}

static const char *name_of_frame(const struct capture *capture, uint32_t frame)
{
	return capture->functions[capture->places[capture->frames[frame].place].function].name;
}

static void test_every_frame_gets_a_name(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = every_table();

	assert_string_equal(name_of_frame(capture, CAPTURE_FRAME_TRUNCATED), "[truncated]");
	assert_string_equal(name_of_frame(capture, 2), "f(int)");
	assert_string_equal(name_of_frame(capture, 3), "a.so+0x1f");
	assert_string_equal(name_of_frame(capture, 4), "[unknown]");
	assert_string_equal(name_of_frame(capture, 5), "[unsampled]");
	assert_string_equal(name_of_frame(capture, 6), "[kernel]");
	assert_string_equal(name_of_frame(capture, 7), "[profiler]");
}

static void test_a_cut_file_opens_up_to_its_last_whole_chunk(G_GNUC_UNUSED void **state)
{
	static const uint64_t allocs_after[] = { 0, 10, 30, 60 };
	size_t ends[SAMPLE_SLICES], whole = 0;
	g_autoptr(GByteArray) file = sample_file(ends);

	for (size_t size = 1; size < sizeof(struct format_header); size++)
		assert_refused(file->data, size, "cut short");
	for (size_t size = sizeof(struct format_header); size <= file->len; size++) {
		g_autoptr(capture) capture = open_bytes(file->data, size, NULL);

		whole += whole < SAMPLE_SLICES && size == ends[whole];
		assert_non_null(capture);
		assert_int_equal(allocs_in(capture), allocs_after[whole]);
		assert_int_equal(capture->sample_count - 1, whole * SAMPLES_IN_SLICE);
		assert_int_equal(capture->complete, size == file->len);
		if (size < file->len)
			assert_contains(capture->cut_reason, "cut short");
	}
}

static void test_zeroes_left_by_a_power_failure_are_a_cut(G_GNUC_UNUSED void **state)
{
	size_t ends[SAMPLE_SLICES];
	g_autoptr(GByteArray) file = sample_file(ends);

	memset(file->data + ends[1], 0, file->len - ends[1]);

	g_autoptr(capture) capture = open_bytes(file->data, file->len, NULL);

	assert_false(capture->complete);
	assert_int_equal(allocs_in(capture), 30);
}

static void test_every_damaged_byte_is_named_as_the_cause(G_GNUC_UNUSED void **state)
{
	static const uint8_t flips[] = { 0x01, 0x02, 0x10, 0x80, 0xff };
	size_t ends[SAMPLE_SLICES];
	g_autoptr(GByteArray) file = sample_file(ends);

	for (size_t at = 0; at < file->len; at++) {
		for (size_t i = 0; i < sizeof(flips); i++) {
			file->data[at] ^= flips[i];
			assert_refused(file->data, file->len,
				       at < strlen(FORMAT_MAGIC) ? "not a prof capture" :
								   "damaged");
			file->data[at] ^= flips[i];
		}
	}
}

static void test_a_missing_chunk_is_damage(G_GNUC_UNUSED void **state)
{
	size_t ends[SAMPLE_SLICES];
	g_autoptr(GByteArray) file = sample_file(ends);
	g_autofree char *advice = g_strdup_printf("`head -c %zu`", ends[0]);

	g_byte_array_remove_range(file, ends[0], ends[1] - ends[0]);
	assert_refused(file->data, file->len, advice);
}

static void test_other_files_are_named_for_what_they_are(G_GNUC_UNUSED void **state)
{
	struct format_header newer = { FORMAT_MAGIC, FORMAT_VERSION + 1,
				       ~(uint32_t)(FORMAT_VERSION + 1) };
	static const char *const files[][2] = {
		{ "", "empty" },
		{ "PERFILE2hhhhhhhhhhhhhhhh", "perf.data" },
		{ "\x1f\x8b\x08", "pprof" },
		{ "\x28\xb5\x2f\xfd", "heaptrack" },
		{ "\177ELF\2\1\1", "a program" },
		{ "main;work 12\nmain;rest 30\n", "not a prof capture" },
		{ "{", "not a prof capture" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
		assert_refused(files[i][0], strlen(files[i][0]), files[i][1]);
	assert_refused(&newer, sizeof(newer), "from a newer prof, so upgrade");
}

static void test_a_path_that_cannot_be_read_says_why(G_GNUC_UNUSED void **state)
{
	g_autoptr(GError) missing = NULL;
	g_autoptr(GError) folder = NULL;

	assert_null(capture_open("/dev/null/x.prof", &missing));
	assert_string_equal(missing->message, "/dev/null/x.prof: Not a directory");
	assert_null(capture_open("/", &folder));
	assert_string_equal(folder->message, "/: Is a directory");
}

static void test_later_additions_to_the_format_are_skipped(G_GNUC_UNUSED void **state)
{
	static const uint8_t records[] = {
		99,
		2,
		1,
		2, /* an unknown kind */
		CAPTURE_SOURCE,
		5,
		1,
		'a',
		0,
		7,
		7, /* unknown fields */
		CAPTURE_PROCESS,
		2,
		1,
		42, /* missing fields */
	};
	g_autoptr(GByteArray) file = file_around(records, sizeof(records));
	g_autoptr(capture) capture = open_bytes(file->data, file->len, NULL);

	assert_string_equal(capture->sources[1].path, "a");
	assert_numbers(NUMBERS(42, 0), capture->processes[1].pid, capture->processes[1].rss);
}

static void print_everything(const struct capture *capture, const struct query *query, FILE *out)
{
	g_autoptr(profile) profile = profile_new(capture, query, NULL);
	g_auto(page) page = page_new((struct terminal){ .width = 80 });
	g_autoptr(GPtrArray) outlines =
		g_ptr_array_new_with_free_func((GDestroyNotify)outline_free);

	if (!profile)
		return;

	g_autoptr(wait_ranking) waits = wait_ranking_new(profile);
	g_autoptr(GArray) stalls = stalls_find(profile);
	g_autoptr(memory_split) split = memory_split_new(profile);

	overview_put(&page, profile);
	if (split && split->snapshot)
		memory_findings_put_table(&page, profile, 0);
	charts_put_rss(&page, profile);
	wait_findings_put_table(&page, profile, waits, 0);
	wait_findings_put_locks(&page, profile, waits, 0);
	stall_findings_put(&page, profile, stalls, true, 0);
	tables_put_sites(&page, profile, 0);
	tables_put_functions(&page, profile, profile->query->metric, 0, false);
	task_tables_put_processes(&page, profile, 0);
	task_tables_put_threads(&page, profile, 0);
	for (int callers = 0; callers < 2; callers++) {
		g_ptr_array_add(
			outlines,
			outline_new(profile, (struct outline_request){ .callers = callers }, NULL));
		trees_put(&page, profile, outlines->pdata[callers]);
	}
	charts_put_sizes(&page, profile);
	charts_put_timeline(&page, profile);
	if (profile_has(profile, activity_metric(profile)))
		charts_put_activity(&page, profile);
	assert_true(g_str_is_ascii(page.text->str));
	json_report_write(out, profile, 0, false, outlines);
	free(exported_with(
		profile, export_format_find("folded", NULL, NULL),
		(struct export_options){ .process_frames = true, .thread_frames = true }));
}

static void export_everything(const struct capture *capture, const struct query *query)
{
	for (const struct export_format *format = export_formats; format->name; format++)
		free(exported(capture, *query, format));
}

static void test_extreme_figures_are_reported_safely(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = every_table();
	FILE *out = tmpfile();

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		print_everything(capture, &(struct query){ .metric = metric }, out);
		export_everything(capture, &(struct query){ .metric = metric });
	}
	assert_true(ftell(out) > 0);
	fclose(out);
}

/* Whether the file opens. Fails the test if that needs `limit` more bytes of address space. */
static bool opens_within(const GByteArray *file, size_t limit)
{
	g_autofree char *sizes = NULL;
	int status;

	assert_true(g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL));
	limit += g_ascii_strtoull(sizes, NULL, 10) * getpagesize();

	pid_t child = fork();

	if (child == 0) {
		setrlimit(RLIMIT_AS, &(struct rlimit){ limit, limit });
		_exit(open_bytes(file->data, file->len, NULL) ? 10 : 11);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	assert_in_range(WEXITSTATUS(status), 10, 11);
	return WEXITSTATUS(status) == 10;
}

static void test_sizes_that_a_file_only_claims_take_no_memory(G_GNUC_UNUSED void **state)
{
	static const uint8_t many_images[] = { CAPTURE_SLICE, 9,    0,	  0,	0, 0,
					       0xff,	      0xff, 0xff, 0xff, 7 };
	g_autoptr(GByteArray) file = file_around(many_images, sizeof(many_images));
	g_autofree char *zeroes = g_malloc0(FORMAT_CHUNK_MAX / FORMAT_RATIO_MAX);
	struct format_chunk huge =
		format_chunk_header(zeroes, FORMAT_CHUNK_MAX / FORMAT_RATIO_MAX, FORMAT_CHUNK_MAX,
				    sizeof(struct format_header));

	assert_false(opens_within(file, (size_t)16 * MIB));
	memcpy(file->data + sizeof(struct format_header), &huge, sizeof(huge));
	assert_true(opens_within(file, (size_t)16 * MIB));
}

static void test_a_chunk_that_unpacks_too_far_is_refused(G_GNUC_UNUSED void **state)
{
	static const uint8_t start[] = { CAPTURE_FRAME, 1, 1, CAPTURE_NODE, 0x80, 0x80, 0x80, 8 };
	size_t size = sizeof(start) + (size_t)16 * MIB;
	g_autofree uint8_t *records = memset(g_malloc(size), 1, size);

	memcpy(records, start, sizeof(start));

	g_autoptr(GByteArray) file = file_add_packed(file_new(), records, size, 0);

	assert_true(file->len < MIB / 8);
	assert_false(opens_within(file, (size_t)16 * MIB));
}

static void test_stacks_that_unfold_too_far_are_refused(G_GNUC_UNUSED void **state)
{
	enum { DEPTH = 1000, NODES = 10000 };
	struct stage *stage = stage_new();
	uint32_t place = stage_place(stage, "f", 0);

	while (place < DEPTH)
		place = capture_add_place(
			stage->writer, &(struct capture_place){ .function = 1, .caller = place });

	uint32_t frame =
		capture_add_frame(stage->writer, &(struct capture_frame){ .place = place });

	for (uint32_t node = 0; node < NODES; node++)
		capture_add_node(stage->writer, (struct capture_node){ node, frame });
	assert_true(capture_writer_flush(stage->writer, NULL));

	g_autoptr(GByteArray) file = contents_of(stage->fd);

	assert_refused(file->data, file->len, "too many inlined calls");
	stage_free(stage);
}

static void test_the_writer_never_packs_too_far(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();

	for (uint32_t node = 0; node < MIB; node++)
		capture_add_node(stage->writer, (struct capture_node){ node, 1 });

	g_autoptr(capture) capture = stage_finish(stage);

	assert_true(capture->complete);
	assert_int_equal(capture->nodes[MIB].parent, MIB - 1);
}

static void test_a_failed_write_fails_every_flush(G_GNUC_UNUSED void **state)
{
	int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
	struct capture_writer *writer = capture_writer_new(fd);

	capture_add_run(writer, &(struct capture_run){ 0 });
	for (int i = 0; i < 2; i++) {
		g_autoptr(GError) error = NULL;

		assert_false(capture_writer_flush(writer, &error));
		assert_string_equal(error->message, "No space left on device");
	}
	capture_writer_free(writer);
	close(fd);
}

/* Plays a collector that lags behind a program that has ended: no pid is this high. */
static void *write_late(void *data)
{
	int fd = *(int *)data;
	struct capture_writer *writer = capture_writer_new(fd);

	for (uint32_t closed = 0; closed < 2; closed++) {
		g_usleep(G_USEC_PER_SEC / 20);
		capture_update_run(writer, 1,
				   &(struct capture_run){ .pid = INT32_MAX, .closed = closed });
		capture_writer_flush(writer, NULL);
	}
	capture_writer_free(writer);
	flock(fd, LOCK_UN);
	return NULL;
}

static void assert_reader_waits(off_t earlier_size)
{
	int fd = memfd_create("capture", 0);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);

	assert_int_equal(ftruncate(fd, earlier_size), 0);
	assert_int_equal(flock(fd, LOCK_EX), 0);
	output_empty(fd);

	GThread *collector = g_thread_new("collector", write_late, &fd);
	g_autoptr(capture) capture = capture_open(path, NULL);

	g_thread_join(collector);
	close(fd);
	assert_true(capture && capture->complete);
}

static void test_a_reader_waits_for_the_collector_to_finish(G_GNUC_UNUSED void **state)
{
	assert_reader_waits(0);
	assert_reader_waits(1000);
}

static void test_samples_are_read_as_written(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = every_table();
	const struct capture_event *event = &capture->events[1];

	assert_string_equal(event->name, "cpu");
	assert_string_equal(event->problem, "problem");
	assert_numbers(NUMBERS(CAPTURE_SAMPLER_TIMER, 999, 1, 65528, 1ull << 56), event->sampler,
		       event->frequency, event->sees_kernel, event->stack_bytes,
		       event->lost_samples);
	assert_int_equal(capture->sample_count - 1, G_N_ELEMENTS(extreme_samples));
	assert_memory_equal(capture->samples + 1, extreme_samples, sizeof(extreme_samples));
}

static void test_waits_are_read_as_written(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = every_table();
	const struct capture_lock *lock = &capture->locks[1];
	const struct capture_cause *cause = &capture->causes[1];
	const struct capture_stall *stall = &capture->stalls[1];

	assert_string_equal(lock->name, "\033mu");
	assert_numbers(NUMBERS(2, 1, 3, 1ull << 57), lock->kind, lock->module, lock->node,
		       lock->offset);
	assert_string_equal(cause->call, "futex");
	assert_string_equal(cause->object, "\033[2J");
	assert_numbers(NUMBERS(CAPTURE_CAUSE_LOCK, 1, 1, 4, 5), cause->kind, cause->lock,
		       capture->accounts[2].cause, capture->threads[2].is_main,
		       capture->run->heap_off);
	assert_numbers(NUMBERS(2, 0, 1, 1ull << 58, UINT64_MAX, 3), stall->thread, stall->node,
		       stall->cause, stall->since_ns, stall->until_ns, stall->holder);
	assert_int_equal(capture->stretch_count - 1, G_N_ELEMENTS(extreme_stretches));
	assert_memory_equal(capture->stretches + 1, extreme_stretches, sizeof(extreme_stretches));
}

static void test_memory_is_read_as_written(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) capture = every_table();
	const struct capture_reading *reading = &capture->readings[1];
	const struct capture_holding *holding = &capture->holdings[1];
	const struct capture_snapshot *snapshot = &capture->snapshots[1];

	assert_numbers(NUMBERS(2, 1ull << 40, 1ull << 41), reading->process, reading->time_ns,
		       reading->bytes);
	assert_numbers(NUMBERS(2, CAPTURE_HOLDING_PINNED, 3, 1ull << 42, 1ull << 43, 1ull << 44),
		       holding->image, holding->kind, holding->account, holding->bytes,
		       holding->count, holding->size);
	assert_numbers(NUMBERS(CAPTURE_SUBJECT_MAPPED, 2, 1ull << 45, 1, 1, 7), snapshot->subject,
		       snapshot->image, snapshot->time_ns, snapshot->first_holding,
		       snapshot->last_holding, snapshot->flags);
}

static void test_a_sample_needs_its_event_and_its_account(G_GNUC_UNUSED void **state)
{
	static const struct {
		uint8_t event, account;
		bool opens;
	} cases[] = {
		{ 1, 1, true }, { 0, 1, false }, { 2, 1, false }, { 1, 0, false }, { 1, 2, false }
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const uint8_t records[] = {
			CAPTURE_EVENT,	1, 1, CAPTURE_ACCOUNT,	   3, 0, 0, 0, CAPTURE_SAMPLE, 4,
			cases[i].event, 0, 0, 2 * cases[i].account
		};
		g_autoptr(GByteArray) file = file_around(records, sizeof(records));
		g_autoptr(capture) capture = open_bytes(file->data, file->len, NULL);

		assert_int_equal(capture != NULL, cases[i].opens);
	}
}

static void test_condensing_has_a_fate_for_every_kind(G_GNUC_UNUSED void **state)
{
	for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++)
		if (format_tables[kind].entry_size && !condense_knows(kind))
			fail_msg("--keep and --rotate would lose records of kind %d", kind);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_code_is_read_as_written),
		cmocka_unit_test(test_tasks_are_read_as_last_written),
		cmocka_unit_test(test_costs_are_read_as_written),
		cmocka_unit_test(test_every_frame_gets_a_name),
		cmocka_unit_test(test_a_cut_file_opens_up_to_its_last_whole_chunk),
		cmocka_unit_test(test_zeroes_left_by_a_power_failure_are_a_cut),
		cmocka_unit_test(test_every_damaged_byte_is_named_as_the_cause),
		cmocka_unit_test(test_a_missing_chunk_is_damage),
		cmocka_unit_test(test_other_files_are_named_for_what_they_are),
		cmocka_unit_test(test_a_path_that_cannot_be_read_says_why),
		cmocka_unit_test(test_later_additions_to_the_format_are_skipped),
		cmocka_unit_test(test_extreme_figures_are_reported_safely),
		cmocka_unit_test(test_sizes_that_a_file_only_claims_take_no_memory),
		cmocka_unit_test(test_a_chunk_that_unpacks_too_far_is_refused),
		cmocka_unit_test(test_stacks_that_unfold_too_far_are_refused),
		cmocka_unit_test(test_the_writer_never_packs_too_far),
		cmocka_unit_test(test_a_failed_write_fails_every_flush),
		cmocka_unit_test(test_a_reader_waits_for_the_collector_to_finish),
		cmocka_unit_test(test_samples_are_read_as_written),
		cmocka_unit_test(test_waits_are_read_as_written),
		cmocka_unit_test(test_memory_is_read_as_written),
		cmocka_unit_test(test_a_sample_needs_its_event_and_its_account),
		cmocka_unit_test(test_condensing_has_a_fate_for_every_kind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
