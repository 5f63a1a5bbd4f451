/* The same rings, drained one event at a time and on many cores, must give the same capture. */
#include "collector/daemon/drain.h"

#include <unistd.h>

#include "collector/capture/reader.h"
#include "collector/daemon/heap/pools.h"
#include "collector/daemon/time/locks.h"
#include "collector/daemon/timeline/timeline_books.h"
#include "tests/unit/unit.h"

#define MS UINT64_C(1000000)
/* No process has such an id, so none is looked at. */
#define FIRST_PID (1u << 23)

enum { SEEDS = 2, STEPS = 160000, IMAGES = 5, RINGS = 8, FRAMES = 6, MANY_CORES = 8 };

/* How often each thing happens, in a million steps. */
struct mix {
	uint32_t turns; /* to another ring, with a stamp */
	uint32_t naps;	/* which end a slice */
	uint32_t unseen, reallocs, failed_reallocs, zones, pools, execs, forks, lock_waits;
	uint32_t places; /* how many addresses each image uses */
};

struct writer {
	GByteArray *records;
	uint32_t image, depth, known_count, open_zones;
	bool has_begun;
};

struct script {
	GRand *random;
	struct mix mix;
	struct writer writers[RINGS], *writer;
	bool *is_live[IMAGES];
	bool has_begun[IMAGES], is_in_exec[IMAGES];
	uint64_t ticks;
	int64_t allocs;
};

static uint32_t below(struct script *script, uint32_t limit)
{
	return g_rand_int(script->random) % limit;
}

static bool happens(struct script *script, uint32_t millionths)
{
	return millionths && below(script, 1000000) < millionths;
}

static void put(struct script *script, const void *bytes, size_t size)
{
	g_byte_array_append(script->writer->records, bytes, (guint)size);
	g_byte_array_append(script->writer->records, (const uint8_t[8]){ 0 },
			    (guint)(WIRE_PADDED(size) - size));
}

static void put_word(struct script *script, enum wire_kind kind, uint64_t value)
{
	put(script, &(uint64_t){ WIRE_WORD(kind, value) }, sizeof(uint64_t));
}

#define PUT_MESSAGE(script, TYPE, name, ...)                                                     \
	(put(script,                                                                             \
	     &(struct wire_message){ WIRE_MESSAGE, MESSAGE_##TYPE, sizeof(struct wire_##name) }, \
	     sizeof(struct wire_message)),                                                       \
	 put(script, &(struct wire_##name){ __VA_ARGS__ }, sizeof(struct wire_##name)))

static void put_stack(struct script *script, uint64_t word, uint32_t size)
{
	struct writer *writer = script->writer;
	uint16_t kept = (uint16_t)below(script, MIN(writer->depth, 2) + 1);
	uint32_t frames[] = { WIRE_FRAME_FIRST + below(script, FRAMES),
			      WIRE_FRAME_FIRST + below(script, FRAMES) };
	uint16_t added = (uint16_t)(1 + below(script, LENGTH(frames)));

	put(script, &(struct wire_alloc){ word, size, kept, added }, sizeof(struct wire_alloc));
	put(script, frames, added * sizeof(*frames));
	writer->depth = kept + added;
}

static void begin_image(struct script *script, uint32_t image)
{
	PUT_MESSAGE(script, IMAGE, image, .origin = image > 0, .forked = image > 0,
		    .pid = FIRST_PID + image, .ppid = FIRST_PID - !image, .watches_locks = true);
	for (uint32_t i = 0; i < FRAMES; i++)
		PUT_MESSAGE(script, FRAME, frame, 0x1000 + i, WIRE_FRAME_FIRST + i, 0);
	script->has_begun[image] = true;
}

static void turn_to(struct script *script, uint32_t ring)
{
	struct writer *writer = script->writer = &script->writers[ring];

	/* Stamps may be equal, except around a beginning. */
	script->ticks += writer->has_begun ? below(script, 3) : 1;
	put_word(script, WIRE_TIME, script->ticks);
	if (!script->has_begun[writer->image])
		begin_image(script, writer->image);
	if (!writer->has_begun)
		PUT_MESSAGE(script, THREAD, thread, .tid = FIRST_PID + ring);
	script->ticks += !writer->has_begun;
	writer->has_begun = true;
}

/* Mostly a few small sizes, so that heights are often equal. */
static void allocate(struct script *script, uint64_t address)
{
	struct writer *writer = script->writer;
	uint64_t size = happens(script, 200) ? UINT64_C(1) << below(script, 34) :
					       below(script, 4) * UINT64_C(16);

	script->allocs++;
	if (size >> 32)
		put_word(script, WIRE_SIZE_HIGH, size >> 32);
	if (writer->known_count && below(script, 4)) {
		put(script,
		    &(struct wire_known_alloc){ WIRE_WORD(WIRE_KNOWN_ALLOC, address),
						(uint32_t)size,
						1 + below(script, writer->known_count) },
		    sizeof(struct wire_known_alloc));
		return;
	}
	put_stack(script, WIRE_WORD(WIRE_ALLOC, address), (uint32_t)size);
	if (!below(script, 16))
		put_word(script, WIRE_REMEMBER, ++writer->known_count);
}

static void change_zone(struct script *script)
{
	if (script->writer->open_zones > below(script, 3)) {
		put_word(script, WIRE_ZONE_END, script->ticks);
		script->writer->open_zones--;
		return;
	}
	put_word(script, WIRE_ZONE_BEGIN, script->ticks);
	put(script, (char[]){ 1, (char)('a' + below(script, 3)) }, 2);
	script->writer->open_zones++;
}

/* The image leaves the tree's heap, or comes back. */
static void change_exec(struct script *script, uint32_t image)
{
	if ((script->is_in_exec[image] ^= true))
		PUT_MESSAGE(script, EXEC, exec, .pid = FIRST_PID + image);
	else
		PUT_MESSAGE(script, EXEC_FAILED, exec_failed, FIRST_PID + image);
}

static void send_messages(struct script *script, uint64_t address)
{
	if (happens(script, script->mix.zones))
		change_zone(script);
	if (happens(script, script->mix.execs))
		change_exec(script, script->writer->image);
	if (happens(script, script->mix.pools)) {
		put_stack(script, WIRE_STACK, 0);
		PUT_MESSAGE(script, POOL_ALLOC, pool_alloc, 1, address, 24, 0);
		PUT_MESSAGE(script, POOL_FREE, pool_free, 1, address);
	}
	/* The lock is named after the block that it lies in just then. */
	if (happens(script, script->mix.lock_waits)) {
		put_stack(script, WIRE_STACK, 0);
		PUT_MESSAGE(script, LOCK_WAIT, lock_wait, .lock.address = address);
		PUT_MESSAGE(script, LOCK_DONE, lock_done, address, LOCK_TAKEN);
	}
}

static void step(struct script *script)
{
	if (happens(script, script->mix.naps))
		script->ticks += 5 * MS;
	if (happens(script, script->mix.turns)) {
		uint32_t ring = below(script, RINGS);

		if (script->writers[ring].has_begun || happens(script, script->mix.forks))
			turn_to(script, ring);
	}

	uint32_t place = below(script, script->mix.places);
	uint64_t address = 0x7f0000000000 + place * UINT64_C(208);
	bool *is_live = &script->is_live[script->writer->image][place];

	send_messages(script, address);
	if (*is_live == happens(script, script->mix.unseen)) {
		allocate(script, address);
		*is_live = true;
	} else if (happens(script, script->mix.failed_reallocs)) {
		put_word(script, WIRE_RELEASE, address);
		put_word(script, WIRE_RELEASE_FAILED, address);
	} else {
		if (happens(script, script->mix.reallocs))
			put_word(script, WIRE_RELEASE, address);
		put_word(script, WIRE_FREE, address);
		*is_live = false;
	}
}

static void script_init(struct script *script, struct mix mix, uint32_t seed)
{
	*script = (struct script){ .random = g_rand_new_with_seed(seed), .mix = mix };
	for (uint32_t i = 0; i < RINGS; i++)
		script->writers[i] = (struct writer){ g_byte_array_new(), .image = i % IMAGES };
	for (uint32_t i = 0; i < IMAGES; i++)
		script->is_live[i] = g_new0(bool, mix.places);
	for (uint32_t i = 0; i < (mix.forks ? 1 : RINGS); i++)
		turn_to(script, i);
	for (uint32_t i = 0; i < STEPS; i++)
		step(script);
}

static void script_deinit(struct script *script)
{
	for (uint32_t i = 0; i < RINGS; i++)
		g_byte_array_unref(script->writers[i].records);
	for (uint32_t i = 0; i < IMAGES; i++)
		g_free(script->is_live[i]);
	g_rand_free(script->random);
}

static void fill_rings(struct shared *shared, const struct script *script)
{
	for (uint32_t i = 0; i < RINGS; i++) {
		const GByteArray *records = script->writers[i].records;
		uint32_t size = (RING_START + records->len + RING_FIRST_SIZE) & -RING_FIRST_SIZE;
		struct ring_control *control = shared_map_ring(shared, i, size);

		assert_in_range(size, 0, shared->layout.slot_size);
		memcpy((char *)control + RING_START, records->data, records->len);
		control->size = size;
		control->head = RING_START + records->len;
		shared->header->ring_owners[i] = script->writers[i].image + 1;
		munmap(control, size);
	}
	shared->header->rings_used = RINGS;
	/* Ticks are nanoseconds, and all of the script lies in the past. */
	shared->layout.first_tick = monotonic_ns() - script->ticks - 2000 * MS;
}

struct outcome {
	struct capture *capture;
	struct {
		uint64_t unseen_allocs, unseen_frees, inherited_bytes, largest_release;
	} images[IMAGES];
};

static void note_images(struct outcome *outcome, struct processes *processes,
			const struct drain *drain)
{
	for (uint32_t i = 0; i < IMAGES; i++) {
		const struct image *image = processes_image(processes, i + 1);

		outcome->images[i].unseen_allocs = image->heap.unseen_allocs;
		outcome->images[i].unseen_frees = image->heap.unseen_frees;
		outcome->images[i].inherited_bytes = image->inherited_heap_bytes;
		outcome->images[i].largest_release = drain_largest_release(drain, image);
	}
}

static void drain_once(struct outcome *outcome, struct shared *shared, struct ledger *ledger,
		       unsigned core_count)
{
	struct sampling_run *sampling =
		sampling_open((struct sampling_options){ .cpu = CPU_OFF }, 0, false, false, NULL);
	struct processes *processes = processes_new(ledger, shared->header, true, NULL);
	struct drain *drain = drain_new(shared, ledger, processes, sampling);

	ledger->locks = locks_new(ledger, processes);
	ledger->timeline = timeline_books_new(ledger, processes);
	drain_gearbox(drain)->core_count = core_count;
	drain_gearbox(drain)->slow_drains = core_count > 0;
	drain_rings(drain);
	assert_int_equal(drain_gearbox(drain)->backlog != NULL, core_count > 0);
	assert_int_equal(drain_lost_events(drain), 0);
	/* A thread that finds the tree closed counts a loss too, which is after the capture's end.
	 */
	shared->header->lost_events++;
	drain_close(drain);
	shared->header->lost_events++;
	assert_int_equal(drain_lost_events(drain), 1);
	note_images(outcome, processes, drain);
	assert_true(capture_writer_flush(ledger->writer, NULL));
	drain_free(drain);
	processes_free(processes);
	locks_free(ledger->locks);
	timeline_books_free(ledger->timeline);
	sampling_free(sampling);
}

/* With a backlog on so many cores, or for 0 event by event. */
static struct outcome play(const struct script *script, unsigned core_count)
{
	int fd = memfd_create("capture", MFD_CLOEXEC);
	struct shared shared;
	struct ledger ledger = { .writer = capture_writer_new(fd),
				 .clock = { .layout = &shared.layout, .ns_per_tick = 1 } };
	struct outcome outcome = { 0 };

	assert_true(shared_create(&shared, &(struct tree_address){ 0 }, NULL));
	shared_resign(&shared);
	fill_rings(&shared, script);
	capture_add_run(ledger.writer, &(struct capture_run){ 0 });
	heap_init(&ledger.heap, ledger.writer, &ledger.clock);
	tree_mappings_init(&ledger.mappings);
	call_tree_init(&ledger.call_tree, ledger.writer);
	samples_init(&ledger.samples, &ledger.call_tree);
	ledger.modules = modules_new(ledger.writer, false);
	drain_once(&outcome, &shared, &ledger, core_count);
	modules_free(ledger.modules);
	samples_deinit(&ledger.samples);
	call_tree_deinit(&ledger.call_tree);
	tree_mappings_deinit(&ledger.mappings);
	pools_free(ledger.pools);
	heap_deinit(&ledger.heap);
	capture_writer_free(ledger.writer);
	shared_destroy(&shared);
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	assert_non_null(outcome.capture = capture_open_fd(fd, "capture", NULL));
	close(fd);
	return outcome;
}

static void assert_same_slice(const struct capture_slice *a, const struct capture_slice *b)
{
	assert_int_equal(a->start_ns, b->start_ns);
	assert_int_equal(a->end_ns, b->end_ns);
	assert_int_equal(a->pool, b->pool);
	assert_int_equal(a->peak_bytes, b->peak_bytes);
	assert_int_equal(a->end_bytes, b->end_bytes);
	assert_int_equal(a->image_count, b->image_count);
	for (uint32_t i = 0; i < a->image_count; i++) {
		assert_int_equal(a->images[i].image, b->images[i].image);
		assert_int_equal(a->images[i].peak_bytes, b->images[i].peak_bytes);
		assert_int_equal(a->images[i].counted_at_peak, b->images[i].counted_at_peak);
		assert_int_equal(a->images[i].counted_at_end, b->images[i].counted_at_end);
	}
	assert_int_equal(a->rows_end - a->rows, b->rows_end - b->rows);
	assert_memory_equal(a->rows, b->rows, (size_t)(a->rows_end - a->rows));
}

static void assert_same_capture(const struct capture *a, const struct capture *b, int64_t allocs)
{
	assert_int_equal(a->account_count, b->account_count);
	assert_memory_equal(a->accounts, b->accounts, a->account_count * sizeof(*a->accounts));
	assert_int_equal(a->lock_count, b->lock_count);
	assert_int_equal(a->slice_count, b->slice_count);
	for (uint32_t i = 0; i < a->slice_count; i++) {
		struct capture_rows rows = capture_rows_begin(&a->slices[i]);

		assert_same_slice(&a->slices[i], &b->slices[i]);
		for (struct capture_heap_row row; capture_rows_next(&rows, &row);)
			allocs -= (int64_t)row.allocs;
	}
	assert_int_equal(allocs, 0);
	assert_int_equal(a->pool_slice_count, b->pool_slice_count);
	for (uint32_t i = 0; i < a->pool_slice_count; i++)
		assert_same_slice(&a->pool_slices[i], &b->pool_slices[i]);
}

static void check_mix(struct mix mix)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		struct script script;

		mix.places = seed % 2 ? 8 : 4000;
		script_init(&script, mix, seed);

		struct outcome direct = play(&script, 0);

		for (unsigned core_count = 1; core_count <= MANY_CORES; core_count *= MANY_CORES) {
			struct outcome other = play(&script, core_count);

			assert_memory_equal(direct.images, other.images, sizeof(direct.images));
			assert_same_capture(direct.capture, other.capture, script.allocs);
			capture_free(other.capture);
		}
		capture_free(direct.capture);
		script_deinit(&script);
	}
}

static void test_a_slice_may_span_backlogs(G_GNUC_UNUSED void **state)
{
	check_mix((struct mix){ .turns = 5000 });
}

static void test_each_slice_has_the_same_peaks(G_GNUC_UNUSED void **state)
{
	check_mix((struct mix){ .turns = 1000000, .naps = 100 });
}

static void test_reallocs_and_unseen_calls_count_the_same(G_GNUC_UNUSED void **state)
{
	check_mix((struct mix){ .turns = 50000,
				.naps = 50,
				.unseen = 50000,
				.reallocs = 300000,
				.failed_reallocs = 200 });
}

static void test_messages_find_the_heap_as_it_then_was(G_GNUC_UNUSED void **state)
{
	check_mix((struct mix){ .turns = 50000,
				.naps = 200,
				.zones = 5000,
				.pools = 2000,
				.execs = 200,
				.forks = 10000,
				.lock_waits = 200 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_slice_may_span_backlogs),
		cmocka_unit_test(test_each_slice_has_the_same_peaks),
		cmocka_unit_test(test_reallocs_and_unseen_calls_count_the_same),
		cmocka_unit_test(test_messages_find_the_heap_as_it_then_was),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
