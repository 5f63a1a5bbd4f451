/*
 * The heap's books, held against a model that recounts after every event and copies all balances at
 * every new peak. What is compared is the capture, as a reader sees it.
 */
#include "collector/daemon/heap/heap.h"

#include <unistd.h>

#include "collector/capture/reader.h"
#include "tests/unit/unit.h"

#define MS UINT64_C(1000000)

/* More accounts than the books have rows at first. */
enum { IMAGES = 3, THREADS = 2 * IMAGES, ACCOUNTS = 300, PLACES = 24, SEEDS = 20, STEPS = 2000 };

/* Accounts count from 1, and images and threads from 0. */
struct model_slice {
	struct capture_heap_row rows[ACCOUNTS + 1];
	struct capture_heap_image images[IMAGES];
	uint64_t peak_bytes, end_bytes;
	uint64_t first_ns, last_ns; /* of its events */
	bool has_events;
};

struct model_image {
	struct block blocks[PLACES];
	uint64_t unseen_frees;
	bool is_counted, is_running;
};

struct trial {
	struct heap heap;
	struct heap_image images[IMAGES];
	struct heap_thread threads[THREADS];
	struct clock clock;
	struct capture_writer *writer;
	int fd;

	GRand *random;
	uint32_t account_count; /* how many are in use */
	uint64_t now_ns;

	struct model_image model[IMAGES];
	uint32_t last_place[THREADS];
	struct model_slice slice;
	GArray *slices; /* struct model_slice */
};

/* The share of each kind of event, in thousandths. The rest are allocations and frees. */
struct mix {
	uint32_t image_count;
	uint32_t pauses, failed_reallocs, unseen_frees, counting_changes, ends;
};

static uint32_t below(struct trial *trial, uint32_t limit)
{
	return g_rand_int(trial->random) % limit;
}

static uint32_t thread_of(uint32_t account)
{
	return account % THREADS;
}

static uint32_t image_of(uint32_t account)
{
	return thread_of(account) % IMAGES;
}

/* The same in every image. */
static uint64_t address_of(uint32_t place)
{
	return 0x7f0000000000 + place * UINT64_C(20000);
}

static uint64_t model_image_bytes(const struct model_image *image)
{
	uint64_t bytes = 0;

	for (uint32_t place = 0; place < PLACES; place++)
		bytes += image->blocks[place].size;
	return bytes;
}

static uint64_t model_tree_bytes(const struct trial *trial)
{
	uint64_t bytes = 0;

	for (uint32_t i = 0; i < IMAGES; i++)
		bytes += trial->model[i].is_counted ? model_image_bytes(&trial->model[i]) : 0;
	return bytes;
}

static int64_t net_of(const struct capture_heap_row *row)
{
	return (int64_t)row->alloc_bytes - row->freed_bytes;
}

static void model_begin_slice(struct trial *trial)
{
	struct model_slice *slice = &trial->slice;

	if (slice->has_events)
		g_array_append_val(trial->slices, *slice);
	memset(slice, 0, sizeof(*slice));
	slice->peak_bytes = model_tree_bytes(trial);
	for (uint32_t i = 0; i < IMAGES; i++) {
		slice->images[i].peak_bytes = model_image_bytes(&trial->model[i]);
		slice->images[i].counted_at_peak = trial->model[i].is_counted;
	}
}

/* Of equal heights, the first is the peak. */
static void model_note_event(struct trial *trial)
{
	struct model_slice *slice = &trial->slice;

	if (!slice->has_events)
		slice->first_ns = trial->now_ns;
	slice->has_events = true;
	slice->last_ns = trial->now_ns;
	slice->end_bytes = model_tree_bytes(trial);
	for (uint32_t i = 0; i < IMAGES; i++) {
		uint64_t bytes = model_image_bytes(&trial->model[i]);

		slice->images[i].counted_at_end = trial->model[i].is_counted;
		if (bytes <= slice->images[i].peak_bytes)
			continue;
		slice->images[i].peak_bytes = bytes;
		for (uint32_t account = 1; account <= ACCOUNTS; account++)
			if (image_of(account) == i)
				slice->rows[account].net_at_image_peak =
					net_of(&slice->rows[account]);
	}
	if (slice->end_bytes <= slice->peak_bytes)
		return;
	slice->peak_bytes = slice->end_bytes;
	for (uint32_t i = 0; i < IMAGES; i++)
		slice->images[i].counted_at_peak = trial->model[i].is_counted;
	for (uint32_t account = 1; account <= ACCOUNTS; account++)
		slice->rows[account].net_at_tree_peak = net_of(&slice->rows[account]);
}

/* A `count` of 1 frees the block, and one of -1 takes that back. */
static void model_free(struct trial *trial, uint32_t place, struct heap_freed freed, int64_t count)
{
	struct capture_heap_row *row = &trial->slice.rows[freed.block.account];

	trial->model[image_of(freed.block.account)].blocks[place] =
		count > 0 ? (struct block){ 0 } : freed.block;
	row->frees += count;
	row->freed_bytes += count * (int64_t)freed.block.size;
	row->temp_allocs += count * freed.was_temporary;
	model_note_event(trial);
}

/* Where a slice ends is the books' choice, so the model follows. */
static void pass_time(struct trial *trial, uint64_t ns)
{
	trial->now_ns += ns;
	if (trial->now_ns >= trial->heap.end_ticks)
		model_begin_slice(trial);
	heap_advance(&trial->heap, trial->now_ns);
}

/* Mostly a few small sizes, so that heights are often equal. */
static uint64_t random_size(struct trial *trial)
{
	if (below(trial, 16))
		return below(trial, 4) * UINT64_C(16);

	uint64_t power = UINT64_C(1) << below(trial, 34);

	return power + below(trial, 3) - 1;
}

static void allocate(struct trial *trial, uint32_t account, uint32_t place)
{
	struct model_image *image = &trial->model[image_of(account)];
	struct capture_heap_row *row = &trial->slice.rows[account];
	struct block block = { random_size(trial), account };
	unsigned size_class = 0;

	heap_allocate(&trial->heap, &trial->threads[thread_of(account)], address_of(place), block);
	if (image->blocks[place].account) {
		model_free(trial, place, (struct heap_freed){ .block = image->blocks[place] }, 1);
		image->unseen_frees++;
	}
	while (block.size > capture_size_limits[size_class])
		size_class++;
	row->allocs++;
	row->alloc_bytes += block.size;
	row->allocs_by_size[size_class]++;
	image->blocks[place] = block;
	trial->last_place[thread_of(account)] = place;
	model_note_event(trial);
}

static struct heap_freed release(struct trial *trial, uint32_t image, uint32_t place)
{
	struct heap_freed freed = heap_free(&trial->heap, &trial->images[image], address_of(place));
	struct block block = trial->model[image].blocks[place];

	assert_int_equal(freed.block.account, block.account);
	assert_int_equal(freed.block.size, block.size);
	if (block.account) {
		assert_int_equal(freed.was_temporary,
				 trial->last_place[thread_of(block.account)] == place);
		model_free(trial, place, freed, 1);
	}
	return freed;
}

static void fail_to_realloc(struct trial *trial, uint32_t image, uint32_t place)
{
	struct heap_freed freed = release(trial, image, place);

	if (!freed.block.account)
		return;
	/* The two halves may fall in different slices. */
	pass_time(trial, below(trial, 4) ? 0 : 5 * MS);
	heap_undo_free(&trial->heap, &trial->images[image], address_of(place), freed);
	model_free(trial, place, freed, -1);
}

static void model_set_counted(struct trial *trial, uint32_t image, bool is_counted)
{
	if (trial->model[image].is_counted == is_counted)
		return;
	trial->model[image].is_counted = is_counted;
	model_note_event(trial);
}

static void begin_image(struct trial *trial, uint32_t image)
{
	heap_image_begin(&trial->heap, &trial->images[image], image + 1);
	trial->model[image].is_running = true;
	model_set_counted(trial, image, true);
}

static void end_image(struct trial *trial, uint32_t image)
{
	assert_int_equal(trial->images[image].unseen_frees, trial->model[image].unseen_frees);
	heap_image_end(&trial->heap, &trial->images[image]);
	trial->model[image].is_running = false;
	model_set_counted(trial, image, false);
}

static bool happens(struct trial *trial, uint32_t thousandths)
{
	return below(trial, 1000) < thousandths;
}

static void step(struct trial *trial, struct mix mix)
{
	uint32_t account = 1 + below(trial, trial->account_count), image = image_of(account);
	uint32_t place = below(trial, PLACES);
	const struct model_image *model = &trial->model[image];

	pass_time(trial, happens(trial, mix.pauses) ? below(trial, 30) * MS : 100);
	if (image >= mix.image_count)
		return;
	if (!trial->images[image].index)
		begin_image(trial, image);
	if (!model->is_running)
		return;
	if (happens(trial, mix.ends)) {
		end_image(trial, image);
	} else if (happens(trial, mix.counting_changes)) {
		bool is_counted = below(trial, 3);

		heap_image_set_counted(&trial->heap, &trial->images[image], is_counted);
		model_set_counted(trial, image, is_counted);
	} else if (happens(trial, mix.failed_reallocs)) {
		fail_to_realloc(trial, image, place);
	} else if (model->blocks[place].account ? happens(trial, mix.unseen_frees) :
						  happens(trial, 900)) {
		allocate(trial, account, place);
	} else {
		release(trial, image, place);
	}
}

static struct trial *trial_new(uint32_t seed)
{
	struct trial *trial = g_new0(struct trial, 1);

	trial->random = g_rand_new_with_seed(seed);
	trial->account_count = seed % 2 ? ACCOUNTS : 2 * THREADS;
	trial->slices = g_array_new(FALSE, FALSE, sizeof(struct model_slice));
	trial->clock.ns_per_tick = 1;
	trial->fd = memfd_create("capture", MFD_CLOEXEC);
	trial->writer = capture_writer_new(trial->fd);
	heap_init(&trial->heap, trial->writer, &trial->clock);
	capture_add_run(trial->writer, &(struct capture_run){ 0 });
	for (uint32_t i = 0; i < IMAGES; i++) {
		uint32_t process = capture_add_process(trial->writer,
						       &(struct capture_process){ .pid = i + 1 });

		capture_add_image(trial->writer, &(struct capture_image){ .process = process,
									  .heap_measured = true });
	}
	for (uint32_t i = 0; i < THREADS; i++) {
		trial->threads[i].image = &trial->images[i % IMAGES];
		trial->threads[i].index = capture_add_thread(
			trial->writer, &(struct capture_thread){ .image = i % IMAGES + 1 });
	}
	for (uint32_t account = 1; account <= ACCOUNTS; account++)
		assert_int_equal(
			heap_add_account(&trial->heap, &trial->threads[thread_of(account)], 0),
			account);
	return trial;
}

static void trial_free(struct trial *trial)
{
	heap_deinit(&trial->heap);
	capture_writer_free(trial->writer);
	close(trial->fd);
	g_array_unref(trial->slices);
	g_rand_free(trial->random);
	g_free(trial);
}

static struct capture *trial_finish(struct trial *trial)
{
	g_autoptr(GError) error = NULL;

	for (uint32_t i = 0; i < IMAGES; i++)
		if (trial->model[i].is_running)
			end_image(trial, i);
	heap_next_slice(&trial->heap, trial->now_ns);
	model_begin_slice(trial);
	capture_update_run(trial->writer, 1,
			   &(struct capture_run){ .duration_ns = trial->now_ns, .closed = true });
	assert_true(capture_writer_flush(trial->writer, NULL));
	assert_int_equal(lseek(trial->fd, 0, SEEK_SET), 0);

	struct capture *capture = capture_open_fd(trial->fd, "capture", &error);

	if (!capture)
		fail_msg("%s", error->message);
	return capture;
}

static void assert_rows_match(const struct capture_slice *slice, const struct model_slice *model)
{
	g_autofree struct capture_heap_row *found = g_new0(struct capture_heap_row, ACCOUNTS + 1);
	struct capture_rows rows = capture_rows_begin(slice);

	for (struct capture_heap_row row; capture_rows_next(&rows, &row);) {
		assert_int_equal(found[row.account].account, 0);
		found[row.account] = row;
	}
	for (uint32_t account = 1; account <= ACCOUNTS; account++) {
		const struct capture_heap_row *row = &found[account];
		const struct capture_heap_row *expected = &model->rows[account];

		assert_int_equal(row->allocs, expected->allocs);
		assert_int_equal(row->alloc_bytes, expected->alloc_bytes);
		assert_int_equal(row->frees, expected->frees);
		assert_int_equal(row->freed_bytes, expected->freed_bytes);
		assert_int_equal(row->temp_allocs, expected->temp_allocs);
		assert_int_equal(row->net_at_image_peak, expected->net_at_image_peak);
		assert_int_equal(row->net_at_tree_peak, expected->net_at_tree_peak);
		assert_memory_equal(row->allocs_by_size, expected->allocs_by_size,
				    sizeof(row->allocs_by_size));
	}
}

/* `images` is each image as it last was, which stands for one that the slice leaves out. */
static void assert_images_match(const struct capture_slice *slice, const struct model_slice *model,
				struct capture_heap_image images[IMAGES])
{
	for (uint32_t i = 0; i < slice->image_count; i++)
		images[slice->images[i].image - 1] = slice->images[i];
	for (uint32_t i = 0; i < IMAGES; i++) {
		if (images[i].image)
			assert_int_equal(images[i].peak_bytes, model->images[i].peak_bytes);
		assert_int_equal(images[i].counted_at_peak, model->images[i].counted_at_peak);
		assert_int_equal(images[i].counted_at_end, model->images[i].counted_at_end);
		images[i].image = 0;
		images[i].counted_at_peak = images[i].counted_at_end;
	}
}

static void assert_capture_matches(const struct capture *capture, const GArray *slices)
{
	struct capture_heap_image images[IMAGES] = { 0 };

	assert_true(capture->complete);
	assert_int_equal(capture->slice_count, slices->len);
	for (uint32_t i = 0; i < slices->len; i++) {
		const struct capture_slice *slice = &capture->slices[i];
		const struct model_slice *model = &g_array_index(slices, struct model_slice, i);

		assert_in_range(slice->start_ns, i ? slice[-1].end_ns : 0, model->first_ns);
		assert_true(slice->end_ns >= model->last_ns);
		assert_int_equal(slice->peak_bytes, model->peak_bytes);
		assert_int_equal(slice->end_bytes, model->end_bytes);
		assert_rows_match(slice, model);
		assert_images_match(slice, model, images);
	}
}

static void check_mix(struct mix mix)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		struct trial *trial = trial_new(seed);

		for (int i = 0; i < STEPS; i++)
			step(trial, mix);

		g_autoptr(capture) capture = trial_finish(trial);

		assert_true(capture->slice_count > (mix.pauses ? 1 : 0));
		assert_capture_matches(capture, trial->slices);
		trial_free(trial);
	}
}

static void test_counters_and_peak_are_exact_within_a_slice(G_GNUC_UNUSED void **state)
{
	check_mix((struct mix){ .image_count = 1 });
}

static void test_each_image_and_the_tree_have_their_own_peaks(G_GNUC_UNUSED void **state)
{
	check_mix((struct mix){ .image_count = IMAGES });
}

static void test_each_slice_has_its_own_counters_and_peaks(G_GNUC_UNUSED void **state)
{
	check_mix((struct mix){ .image_count = IMAGES, .pauses = 50 });
}

static void test_a_failed_realloc_takes_back_its_free(G_GNUC_UNUSED void **state)
{
	check_mix((struct mix){ .image_count = IMAGES, .pauses = 10, .failed_reallocs = 100 });
}

static void test_a_reused_address_frees_the_block_that_was_there(G_GNUC_UNUSED void **state)
{
	check_mix((struct mix){ .image_count = IMAGES, .pauses = 10, .unseen_frees = 300 });
}

static void test_the_tree_counts_only_the_images_that_are_in_it(G_GNUC_UNUSED void **state)
{
	check_mix((struct mix){
		.image_count = IMAGES, .pauses = 50, .counting_changes = 50, .ends = 1 });
}

static void test_slices_grow_from_4_ms_to_a_second(G_GNUC_UNUSED void **state)
{
	struct trial *trial = trial_new(0);

	pass_time(trial, 0);
	begin_image(trial, image_of(1));
	while (trial->now_ns < 30000 * MS) {
		allocate(trial, 1, 0);
		release(trial, image_of(1), 0);
		pass_time(trial, MS);
	}

	g_autoptr(capture) capture = trial_finish(trial);

	assert_capture_matches(capture, trial->slices);
	/* The last one ends with the run. */
	for (uint32_t i = 0; i + 1 < capture->slice_count; i++) {
		const struct capture_slice *slice = &capture->slices[i];

		assert_int_equal(slice->end_ns - slice->start_ns,
				 CLAMP(slice->start_ns / 24, 4 * MS, 1000 * MS));
	}
	trial_free(trial);
}

static void
test_a_cut_lies_between_a_pools_slices_however_the_clock_drifts(G_GNUC_UNUSED void **state)
{
	struct trial *trial = trial_new(1);
	struct heap pool;
	struct heap_image part = { .index = 1 };
	uint64_t cuts_ns[8];

	heap_init_pool(&pool, &trial->heap,
		       capture_add_pool(trial->writer, &(struct capture_pool){ "pool" }));
	for (size_t i = 0; i < G_N_ELEMENTS(cuts_ns); i++) {
		cuts_ns[i] = heap_cut(&trial->heap, trial->now_ns += MS, 0);
		trial->clock.ns_per_tick = i % 2 ? 1.001 : 0.999;
		heap_image_set_counted(&pool, &part, !part.is_counted);
	}
	trial->now_ns += MS;

	struct capture *capture = trial_finish(trial);

	assert_int_equal(capture->pool_slice_count, G_N_ELEMENTS(cuts_ns));
	for (size_t i = 0; i < G_N_ELEMENTS(cuts_ns); i++) {
		assert_true(cuts_ns[i] <= capture->pool_slices[i].start_ns);
		assert_true(!i || capture->pool_slices[i - 1].end_ns <= cuts_ns[i]);
	}
	capture_free(capture);
	heap_deinit(&pool);
	trial_free(trial);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_counters_and_peak_are_exact_within_a_slice),
		cmocka_unit_test(test_each_image_and_the_tree_have_their_own_peaks),
		cmocka_unit_test(test_each_slice_has_its_own_counters_and_peaks),
		cmocka_unit_test(test_a_failed_realloc_takes_back_its_free),
		cmocka_unit_test(test_a_reused_address_frees_the_block_that_was_there),
		cmocka_unit_test(test_the_tree_counts_only_the_images_that_are_in_it),
		cmocka_unit_test(test_slices_grow_from_4_ms_to_a_second),
		cmocka_unit_test(test_a_cut_lies_between_a_pools_slices_however_the_clock_drifts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
