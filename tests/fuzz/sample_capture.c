#include "tests/fuzz/captures.h"
#include "tests/unit/chunks.h"
#include "tests/unit/staged_run.h"

enum { SLICES = 10, SLICE_MS = 10, END_MS = SLICES * SLICE_MS };

#define KEEPS "main#1|serve#2^keep#3|malloc@libc.so.6"
#define CHURNS "main#1|serve#4|walk#5|walk#6|?1f@libx.so|operator new(unsigned long)@libstdc++.so.6"
#define WORKS "[truncated]|std::vector<int, std::allocator<int> >::work(int) const#7"
#define AT(ms) ((ms) * (uint64_t)MS)

struct cast {
	uint32_t runner, main, worker, child;
};

static struct cast add_programs(struct stage *stage)
{
	struct cast cast = { .runner = stage_start(stage, 100, "sh run.sh") };

	cast.main = stage_image(stage, stage_process(stage, 101, 40 << 20), "./app --fast", true);
	cast.worker = stage_thread(
		stage, (struct capture_thread){ 2, 103, "worker", AT(1), cast.main,
						stage_stack(stage, "main#1|pthread_create") });
	stage_image(stage, stage_process(stage, 102, 0), "./static", false);
	cast.child = stage_image(stage, 3, "./other_test \"<&>\"\n\377", true);
	capture_update_process(stage->writer, 2,
			       &(struct capture_process){ 101, 100, 1, AT(1), AT(END_MS), true,
							  CAPTURE_ENDING_SIGNAL, 6, 40 << 20,
							  CAPTURE_RSS_FINAL, AT(50), AT(10), 2,
							  "a test", 0 });
	capture_update_process(stage->writer, 3,
			       &(struct capture_process){ 102, 100, 1, AT(2), AT(50), true,
							  CAPTURE_ENDING_EXIT, .user_ns = AT(1) });
	capture_add_gap(stage->writer, &(struct capture_gap){ 3, "static", "it is static" });
	/* A gate refuses any that takes time. */
	capture_add_pause(stage->writer, &(struct capture_pause){ AT(END_MS), AT(END_MS), 2 });
	capture_add_part(stage->writer,
			 &(struct capture_part){
				 { "app", 4 }, stage->run.start_unix_ns, 0, AT(END_MS), 100 });
	return cast;
}

static void add_heap(struct stage *stage, struct cast cast)
{
	const struct capture_heap_image image = { 2, 64, true, true };
	uint32_t pool = capture_add_pool(stage->writer, &(struct capture_pool){ "arena" });

	stage_alloc(stage, cast.runner, "main#1", 1, 10);
	stage_alloc(stage, cast.child, KEEPS, 2, 5000);
	for (uint64_t ms = 0; ms < END_MS; ms += SLICE_MS) {
		stage_alloc(stage, cast.main, KEEPS, 3, 1 << 20);
		if (ms < 20) {
			stage_alloc(stage, cast.worker, CHURNS, 900, 24);
			stage_alloc(stage, cast.worker, CHURNS, -899, 24)->temp_allocs = 800;
			capture_add_reading(stage->writer, &(struct capture_reading){
								   ms ? 2 : 0, AT(ms), 40 << 20 });
		}
		if (ms == 50)
			stage_leave(stage, cast.child);
		stage_slice(stage, ms, ms + SLICE_MS);
	}
	capture_add_row(stage->writer,
			&(struct capture_heap_row){ stage_account(stage, cast.main, KEEPS),
						    2,
						    64,
						    1,
						    32,
						    0,
						    64,
						    64,
						    { 0, 2 } });
	capture_add_slice(stage->writer,
			  &(struct capture_slice){ 0, AT(9), 64, 32, &image, 1, .pool = pool });
}

static void add_memory(struct stage *stage, struct cast cast)
{
	struct capture_writer *writer = stage->writer;
	uint32_t keeps = stage_account(stage, cast.main, KEEPS);
	uint32_t churns = stage_account(stage, cast.worker, CHURNS);
	const struct capture_holding holdings[] = {
		{ 2, CAPTURE_HOLDING_LIVE, keeps, 20, 20, 20 << 20 },
		{ 2, CAPTURE_HOLDING_PINNED, churns, 12, 2, 48 },
		{ 2, CAPTURE_HOLDING_MAPPED, churns, 2, 1, 4 << 20 },
		{ 2, CAPTURE_HOLDING_FILES, 0, 6, 0, 0 },
		{ 0 },
	};

	stage_resident(stage, 2, 95, 0, holdings);
	stage_resident(stage, 0, 95, CAPTURE_SNAPSHOT_SAMPLED, holdings + 1);
	stage->run.seeks_leaks = true;
	for (uint32_t image = 1; image <= 4; image++)
		capture_add_scan(writer, &(struct capture_scan){ image, AT(END_MS),
								 image == 3 ? "static" : "", 0 });
	capture_add_verdict(writer,
			    &(struct capture_verdict){ keeps, CAPTURE_VERDICT_DIRECT, 1, 1 << 20 });
	capture_add_verdict(writer,
			    &(struct capture_verdict){ churns, CAPTURE_VERDICT_INDIRECT, 2, 48 });
	capture_add_verdict(writer, &(struct capture_verdict){ keeps, CAPTURE_VERDICT_REACHABLE, 29,
							       29 << 20 });
	capture_add_tie(writer, &(struct capture_tie){ 1, 2 });
}

static void add_time(struct stage *stage, struct cast cast)
{
	uint32_t cpu = stage_cpu(stage, CAPTURE_SAMPLER_PERF, true, "");
	uint32_t faults =
		stage_event(stage, (struct capture_event){ .name = "page-faults", .sampler = 1 });
	uint32_t lock = stage_lock(stage, "table_lock");
	uint32_t reads = stage_cause(stage, CAPTURE_CAUSE_READ, "read", "a pipe");

	stage_samples(stage, cpu, cast.main, KEEPS, 5, 4, AT(5));
	stage_samples(stage, cpu, cast.worker, WORKS "|schedule@[kernel]", 30, 3, AT(5));
	stage_samples(stage, cpu, cast.worker, "[unsampled]", 90, 1, AT(20));
	stage_samples(stage, cpu, cast.main, "[profiler]", 90, 1, AT(5));
	stage_samples(stage, faults, cast.main, KEEPS, 6, 1, 100);
	stage_wait(stage, "wait", cast.runner, "main#1|waitpid@libc.so.6",
		   stage_cause(stage, CAPTURE_CAUSE_CHILD, "wait4", ""), 1, END_MS);
	stage_waits(stage, "wait", cast.main, "main#1|read@libc.so.6", reads, 10, 40, MS);
	stage_wait(stage, "wait", cast.child, "[runnable]", 0, 10, 20);
	stage_wait(stage, "wait", cast.worker, WORKS, lock, 40, END_MS);
	stage_wait(stage, "lock-wait", cast.worker, WORKS, lock, 40, END_MS);
	stage_wait(stage, "lock-hold", cast.main, KEEPS, lock, 40, END_MS);
	capture_add_stall(stage->writer,
			  &(struct capture_stall){ cast.worker, stage_stack(stage, WORKS), lock,
						   AT(40), AT(END_MS), cast.main });
	capture_add_stall(stage->writer, &(struct capture_stall){ cast.main, 1, lock, AT(50),
								  AT(END_MS), cast.worker });
}

static void add_timeline(struct stage *stage, struct cast cast)
{
	struct capture_writer *writer = stage->writer;
	uint32_t name = capture_add_tag(writer, &(struct capture_tag){ "step" });
	uint32_t other = capture_add_tag(writer, &(struct capture_tag){ "other" });
	uint32_t outer = capture_add_scope(writer, &(struct capture_scope){ name, 0 });
	uint32_t inner = capture_add_scope(writer, &(struct capture_scope){ other, outer });
	uint32_t main = cast.main, worker = cast.worker;
	const struct capture_item items[] = {
		{ ITEM_ZONE, ITEM_HAS_VALUE, main, 0, other, 0, inner, 1, AT(12), AT(14),
		  .value = 7 },
		{ ITEM_ZONE, 0, main, 0, name, 0, outer, 0, AT(11), AT(19), AT(2), .text = "a" },
		{ ITEM_MARKER, 0, main, .start_ns = AT(50), AT(50), .text = "half" },
		{ ITEM_COUNTER, 0, main, 0, name, .start_ns = AT(51), AT(51), .level = 0.5 },
		{ ITEM_COUNTER, 0, main, 0, name, .start_ns = AT(52), AT(52), .level = 3 },
		{ ITEM_FRAME, 0, main, 0, name, .start_ns = AT(40), AT(56) },
		{ ITEM_FLOW, ITEM_FIRST, main, 0, name, .start_ns = AT(57), AT(57), .id = 1 },
		{ ITEM_FLOW, ITEM_LAST, worker, main, name, .start_ns = AT(57), AT(60), .id = 1,
		  AT(3) },
		{ ITEM_SPAN, ITEM_UNFINISHED, worker, main, name, .start_ns = AT(20), AT(70),
		  .id = 2 },
		{ ITEM_TRACK, 0, worker, 0, name, other, .start_ns = AT(30), AT(35) },
	};
	uint32_t account = capture_add_account(
		writer, (struct capture_account){ main, stage_stack(stage, KEEPS), 0, inner });

	capture_add_sample(writer, (struct capture_sample){ AT(13), MS, account, 1 });
	for (size_t i = 0; i < G_N_ELEMENTS(items); i++)
		capture_add_item(writer, &items[i]);
	capture_add_tally(writer, &(struct capture_tally){
					  ITEM_ZONE, false, main, 0, name, 0, outer, AT(1), AT(9),
					  4, .total_ns = AT(6), AT(5), AT(6), .worst = items[1] });
}

static void add_excess(struct stage *stage, struct cast cast, uint64_t excess)
{
	struct capture_writer *writer = stage->writer;
	uint32_t account = stage_account(stage, cast.main, KEEPS);
	const struct capture_heap_image image = { 2, excess, true, true };
	int64_t net = (int64_t)excess;

	capture_add_row(writer,
			&(struct capture_heap_row){ account, excess, excess, 0, 0, net, net, net });
	capture_add_slice(writer, &(struct capture_slice){ AT(END_MS), AT(END_MS), excess, excess,
							   &image, 1 });
	capture_add_verdict(writer, &(struct capture_verdict){ account, CAPTURE_VERDICT_DIRECT,
							       excess, excess });
	capture_add_reading(writer, &(struct capture_reading){ 2, AT(END_MS), excess });
	capture_add_sample(writer, (struct capture_sample){ AT(20), excess, account, 1 });
	for (uint32_t event = 3; event <= capture_writer_count(writer, CAPTURE_EVENT); event++)
		capture_add_stretch(writer,
				    &(struct capture_stretch){ AT(20), AT(20), excess, excess,
							       excess, account, event });
}

const char *captures_write_sample(const char *name)
{
	return captures_write_extreme(name, 0);
}

const char *captures_write_extreme(const char *name, uint64_t excess)
{
	struct stage *stage = stage_new();

	stage->run.start_unix_ns = g_str_hash(name);

	struct cast cast = add_programs(stage);

	add_heap(stage, cast);
	add_memory(stage, cast);
	add_time(stage, cast);
	add_timeline(stage, cast);
	if (excess)
		add_excess(stage, cast, excess);
	stage->run.pid = 100;
	capture_update_run(stage->writer, 1, &stage->run);
	g_assert_true(capture_writer_flush(stage->writer, NULL));

	g_autoptr(GByteArray) file = contents_of(stage->fd);

	stage_free(stage);
	return fuzz_write(name, file->data, file->len);
}
