/* The timeline's items, from the writer to their sums. */
#include "collector/analysis/timeline.h"

#include <math.h>
#include <yajl/yajl_parse.h>

#include "collector/analysis/lengths.h"
#include "collector/analysis/timeline_sums.h"
#include "tests/unit/condensed.h"
#include "tests/unit/exported.h"
#include "tests/unit/staged_run.h"
#include "tests/unit/unit.h"

enum { THREADS = 3, A = 1, B = 2, IN_A = 1, IN_B, IN_A_B, IN_B_A, SCOPES };

static struct stage *stage_with_names(void)
{
	static const struct capture_scope scopes[] = {
		{ A, 0 }, { B, 0 }, { B, IN_A }, { A, IN_B }
	};
	struct stage *stage = stage_new();

	capture_add_process(stage->writer, &(struct capture_process){ .pid = 7 });
	capture_add_image(stage->writer, &(struct capture_image){ .process = 1 });
	for (uint32_t i = 1; i <= THREADS; i++)
		capture_add_thread(stage->writer, &(struct capture_thread){ .image = 1, .tid = i });
	capture_add_tag(stage->writer, &(struct capture_tag){ "a" });
	capture_add_tag(stage->writer, &(struct capture_tag){ "b" });
	for (size_t i = 0; i < G_N_ELEMENTS(scopes); i++)
		capture_add_scope(stage->writer, &scopes[i]);
	stage->run.duration_ns = 1000;
	return stage;
}

/* Of any magnitude, and often zero. */
static uint64_t random_number(GRand *random)
{
	uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);

	return g_rand_int(random) % 3 ? bits >> g_rand_int(random) % 64 : 0;
}

static struct capture_item random_item(GRand *random, const char *letters, size_t letter_count)
{
	static const double levels[] = { 0, -1, 0.5, 0x1p53, -0x1p63, 1e300, INFINITY };
	struct capture_item item;

	memset(&item, 0, sizeof(item));
	item.kind = g_rand_int(random) % ITEM_KINDS;
	item.flags = g_rand_int(random) % 4 ? 0 : g_rand_int(random) % (2 * ITEM_UNALIGNED);
	item.thread = 1 + g_rand_int(random) % THREADS;
	item.origin = g_rand_int(random) % THREADS;
	item.name = g_rand_int(random) % B;
	item.track = g_rand_int(random) % B;
	item.scope = g_rand_int(random) % SCOPES;
	item.depth = (uint32_t)(random_number(random) % CAPTURE_ZONE_DEPTH_MAX);
	item.start_ns = random_number(random) / 4;
	item.end_ns = item.start_ns + random_number(random) / 4;
	item.inner_ns = random_number(random) % (item.end_ns - item.start_ns + 1);
	item.id = random_number(random);
	item.age_ns = random_number(random);
	if (item.kind == ITEM_COUNTER)
		item.level = levels[g_rand_int(random) % G_N_ELEMENTS(levels)];
	else
		item.value = (int64_t)random_number(random);
	if (item.kind == ITEM_MARKER || g_rand_boolean(random))
		item.text = letters + letter_count -
			    g_rand_int(random) % (g_rand_int(random) % 200 ? 30 : letter_count);
	return item;
}

static void test_random_items_come_back_as_they_went_in(void **state)
{
	enum { COUNT = 20000, LETTERS = 200000 };
	g_autoptr(GRand) writing = g_rand_new_with_seed(6), reading = g_rand_new_with_seed(6);
	g_autofree char *letters = g_strnfill(LETTERS, 'x');
	struct stage *stage = stage_with_names();
	struct capture_item item, expected;
	struct timeline timeline;
	int count = 0;

	(void)state;
	for (int i = 0; i < COUNT; i++) {
		item = random_item(writing, letters, LETTERS);
		capture_add_item(stage->writer, &item);
	}

	g_autoptr(capture) capture = stage_finish(stage);
	g_autoptr(profile) profile = profile_new(capture, &(struct query){ 0 }, NULL);

	assert_true(capture->batch_count > 10);
	timeline_begin(&timeline, profile->selection, TIMELINE_ALL);
	for (; timeline_next(&timeline, &item); count++) {
		expected = random_item(reading, letters, LETTERS);
		assert_memory_equal(&item, &expected, offsetof(struct capture_item, text));
		assert_int_equal(g_strcmp0(item.text, expected.text), 0);
	}
	assert_int_equal(count, COUNT);
	assert_int_equal(timeline_sums_of(profile)->by_kind[ITEM_ZONE]->len, B);
}

static void test_random_items_are_exported_as_valid_json(void **state)
{
	static const char *const formats[] = { "chrome", "firefox", "speedscope" };
	g_autoptr(GRand) random = g_rand_new_with_seed(9);
	g_autofree char *letters = g_strnfill(40, '"');
	struct stage *stage = stage_with_names();

	(void)state;
	for (int i = 0; i < 2000; i++) {
		struct capture_item item = random_item(random, letters, 40);

		capture_add_item(stage->writer, &item);
	}

	g_autoptr(capture) capture = stage_finish(stage);

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		g_autofree char *text = exported_as(capture, formats[i]);
		yajl_handle parser = yajl_alloc(NULL, NULL, NULL);

		assert_true(strlen(text) > 10000);
		assert_int_equal(yajl_parse(parser, (unsigned char *)text, strlen(text)),
				 yajl_status_ok);
		assert_int_equal(yajl_complete_parse(parser), yajl_status_ok);
		yajl_free(parser);
	}
}

static void test_a_damaged_batch_is_refused_or_stays_in_range(void **state)
{
	static const struct item_limits limits = { THREADS + 1, B + 1, SCOPES };
	g_autoptr(GRand) random = g_rand_new_with_seed(7);
	g_autofree char *letters = g_strnfill(40, 'x');
	g_autoptr(GString) good = g_string_new(NULL);
	struct item_encoder *encoder = item_encoder_new();
	struct capture_items items;
	struct capture_item item;
	int accepted = 0;

	(void)state;
	for (int i = 0; i < 8; i++) {
		item = random_item(random, letters, 40);
		item_encoder_add(encoder, &item);
	}
	item_encoder_take(encoder, good);
	item_encoder_free(encoder);
	for (int round = 0; round < 20000; round++) {
		size_t size = round % 4 ? good->len : 1 + g_rand_int(random) % good->len;
		g_autofree uint8_t *bytes = g_memdup2(good->str, size);
		struct cursor body = cursor_over(bytes, size);
		struct capture_batch batch;

		bytes[g_rand_int(random) % size] = (uint8_t)random_number(random);
		if (!items_decode(&body, limits, &batch))
			continue;
		accepted++;
		for (capture_items_begin(&items, &batch); capture_items_next(&items, &item);) {
			assert_true(MAX(item.thread, item.origin) < limits.threads);
			assert_true(MAX(item.name, item.track) < limits.tags &&
				    item.scope < SCOPES);
			assert_true(item.start_ns <= item.end_ns && item.end_ns <= batch.end_ns);
			assert_true(item.kind == ITEM_MARKER ? item.text != NULL :
							       item.thread != 0);
		}
	}
	assert_in_range(accepted, 1000, 19000);
}

static void test_percentiles_are_those_of_sorting(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(8);
	uint64_t sorted[300];

	(void)state;
	for (size_t count = 1; count < G_N_ELEMENTS(sorted); count++) {
		struct lengths lengths = { 0 };

		for (size_t i = 0; i < count; i++)
			lengths_add(&lengths, sorted[i] = random_number(random) >> count % 3 * 30);
		qsort(sorted, count, sizeof(*sorted), lengths_compare);
		assert_int_equal(lengths_percentile(&lengths, 50), sorted[(count - 1) / 2]);
		assert_int_equal(lengths_percentile(&lengths, 99), sorted[count - 1 - count / 100]);
		lengths_clear(&lengths);
	}
}

static void assert_zone(const struct capture *capture, struct filter filter, const char *name,
			const char *expected)
{
	g_autoptr(profile) profile =
		profile_new(capture, &(struct query){ .filter = filter }, NULL);
	const GPtrArray *zones = timeline_sums_of(profile)->by_kind[ITEM_ZONE];
	g_autofree char *found = NULL;

	for (guint i = 0; i < zones->len; i++) {
		const struct item_sum *sum = zones->pdata[i];

		if (g_str_equal(sum->name, name))
			found = g_strdup_printf("%d, total %d, self %d", (int)sum->count,
						(int)sum->total_ns, (int)sum->self_ns);
	}
	assert_string_equal(found ?: "none", expected);
}

static struct filter window(uint64_t from_ns, uint64_t to_ns)
{
	return (struct filter){ .from = { true, from_ns, NULL }, .to = { true, to_ns, NULL } };
}

/* a 100..900 has b 200..500, which has a 300..400; and then a 600..700. Thread 2 has a 350..450. */
static void test_windows_and_recursion_count_each_nanosecond_once(void **state)
{
	static const struct {
		uint32_t thread, name, scope, depth, flags, start_ns, end_ns, inner_ns;
	} zones[] = {
		{ 1, A, IN_B_A, 2, ITEM_REENTERED, 300, 400, 0 },
		{ 2, A, IN_A, 0, 0, 350, 450, 0 },
		{ 1, B, IN_A_B, 1, 0, 200, 500, 100 },
		{ 1, A, IN_A, 1, ITEM_REENTERED, 600, 700, 0 },
		{ 1, A, IN_A, 0, 0, 100, 900, 400 },
	};
	struct stage *stage = stage_with_names();
	struct filter in_b = window(350, 1000);

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(zones); i++)
		capture_add_item(stage->writer,
				 &(struct capture_item){ .flags = zones[i].flags,
							 .thread = zones[i].thread,
							 .name = zones[i].name,
							 .scope = zones[i].scope,
							 .depth = zones[i].depth,
							 .start_ns = zones[i].start_ns,
							 .end_ns = zones[i].end_ns,
							 .inner_ns = zones[i].inner_ns });

	g_autoptr(capture) capture = stage_finish(stage);

	assert_zone(capture, (struct filter){ 0 }, "a", "4, total 900, self 700");
	assert_zone(capture, (struct filter){ 0 }, "b", "1, total 300, self 200");
	assert_zone(capture, window(380, 650), "a", "4, total 340, self 240");
	assert_zone(capture, window(380, 650), "b", "1, total 120, self 100");
	assert_zone(capture, window(500, 600), "a", "1, total 100, self 100");
	assert_zone(capture, window(500, 600), "b", "none");
	assert_zone(capture, (struct filter){ .threads = (char *[]){ "2", NULL } }, "a",
		    "1, total 100, self 100");
	in_b.zones = (char *[]){ "b", NULL };
	assert_zone(capture, in_b, "a", "1, total 50, self 50");
	assert_zone(capture, in_b, "b", "1, total 150, self 100");
}

/* Returns its end. `inside` has a bit for each name that is open. */
static uint64_t add_random_zone(struct stage *stage, GRand *random, struct capture_item outer,
				unsigned inside, uint64_t now_ns)
{
	uint32_t name = g_rand_boolean(random) ? A : B;
	bool has_other = inside & ~(1u << name);
	g_autofree char *text = g_strdup_printf("at %d", (int)now_ns);
	struct capture_item zone = {
		.flags = ITEM_HAS_VALUE | (inside & 1u << name ? ITEM_REENTERED : 0),
		.thread = outer.thread,
		.name = name,
		.scope = name == A ? (has_other ? IN_B_A : IN_A) : (has_other ? IN_A_B : IN_B),
		.depth = inside ? outer.depth + 1 : 0,
		.start_ns = now_ns,
		.value = g_rand_int_range(random, -50, 50),
		.text = text,
	};

	while (zone.depth < 3 && g_rand_boolean(random)) {
		uint64_t start_ns = ++now_ns;

		now_ns = add_random_zone(stage, random, zone, inside | 1u << name, start_ns);
		zone.inner_ns += now_ns - start_ns;
	}
	zone.end_ns = now_ns + (uint64_t)g_rand_int_range(random, 1, 1000000);
	capture_add_item(stage->writer, &zone);
	return zone.end_ns;
}

static void add_random_timeline(struct stage *stage, GRand *random)
{
	uint64_t now_ns = 0;

	for (int i = 0; i < 600; i++) {
		struct capture_item item = {
			.kind = (uint32_t)g_rand_int_range(random, ITEM_COUNTER, ITEM_KINDS),
			.thread = (uint32_t)g_rand_int_range(random, 1, THREADS + 1),
			.name = g_rand_boolean(random) ? A : B,
			.track = A,
			.start_ns = now_ns,
			.id = g_rand_int(random),
		};

		item.end_ns = now_ns = add_random_zone(stage, random, item, 0, now_ns);
		if (item.kind == ITEM_COUNTER) {
			item.start_ns = now_ns;
			item.level = g_rand_double(random);
		} else if (item.kind == ITEM_FLOW) {
			item.flags = g_rand_boolean(random) ? ITEM_FIRST : ITEM_LAST;
			item.age_ns = item.flags == ITEM_LAST ? g_rand_int(random) % now_ns : 0;
		}
		capture_add_item(stage->writer, &item);
	}
	stage->run.duration_ns = now_ns;
}

/* Takes over `fd`, and returns the new file. */
static int condensed(int fd, uint64_t border_ns, bool starts_period)
{
	int to_fd = memfd_create("condensed", 0);
	g_autoptr(capture_writer) writer = capture_writer_new(to_fd);
	g_autoptr(capture) capture = capture_open_fd(fd, "whole", NULL);
	struct condensing condensing = condensing_of(capture, fd, UINT8_MAX);

	condensing.to = writer;
	condensing.border_ns = border_ns;
	condensing.starts_period = starts_period;
	assert_true(condense(&condensing, NULL));
	condensing_clear(&condensing);
	close(fd);
	return to_fd;
}

/* All but the percentiles. Adds to `tallied`. */
static char *describe(const struct capture *capture, struct filter filter, int64_t *tallied)
{
	g_autoptr(profile) profile =
		profile_new(capture, &(struct query){ .filter = filter }, NULL);
	GString *text = g_string_new(NULL);

	for (enum item_kind kind = 0; kind < ITEM_KINDS; kind++) {
		const GPtrArray *sums = timeline_sums_of(profile)->by_kind[kind];

		for (guint i = 0; i < sums->len; i++) {
			const struct item_sum *sum = sums->pdata[i];

			g_string_append_printf(text, "%d %s: %ld", kind, sum->name, sum->count);
			if (kind == ITEM_COUNTER)
				g_string_append_printf(text, " %g to %g, last %g\n", sum->lowest,
						       sum->highest, sum->worst.level);
			else
				g_string_append_printf(
					text, " %ld %ld %ld %ld %ld, worst %ld %lu %u %lu %ld %s\n",
					sum->begun, sum->total_ns, sum->self_ns, sum->whole_ns,
					sum->value_sum, item_whole_ns(&sum->worst),
					sum->worst.start_ns, sum->worst.thread, sum->worst.id,
					sum->worst.value, sum->worst.text ?: "");
			*tallied += sum->tallied;
		}
	}
	return g_string_free(text, FALSE);
}

static void test_dropping_history_keeps_every_sum(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(6);
	struct stage *stage = stage_with_names();
	int fd = dup(stage->fd);
	int64_t tallied = 0;

	(void)state;
	add_random_timeline(stage, random);

	g_autoptr(capture) whole = stage_finish(stage);
	uint64_t end_ns = whole->run->duration_ns;

	for (uint64_t part = 1; part <= 4; part++) {
		uint64_t border_ns = end_ns * part / 4;
		const struct filter filters[] = { { 0 },
						  { .threads = (char *[]){ "2", NULL } },
						  window(border_ns + 1, end_ns) };
		int64_t before = tallied;

		fd = condensed(fd, border_ns, false);

		g_autoptr(capture) rest = capture_open_fd(fd, "condensed", NULL);

		for (size_t i = 0; i < G_N_ELEMENTS(filters) - (part == 4); i++) {
			g_autofree char *expected = describe(whole, filters[i], &tallied);
			g_autofree char *found = describe(rest, filters[i], &tallied);

			assert_string_equal(found, expected);
		}
		assert_true(tallied - before > 200 * (int64_t)part);
	}
	close(fd);
}

static void test_a_counter_enters_a_window_at_its_last_level(void **state)
{
	static const double levels[] = { 9, 5, 2, 3 };
	struct stage *stage = stage_with_names();
	int64_t tallied = 0;

	(void)state;
	for (uint64_t i = 0; i < G_N_ELEMENTS(levels); i++)
		capture_add_item(stage->writer, &(struct capture_item){ .kind = ITEM_COUNTER,
									.thread = 1,
									.name = A,
									.start_ns = 100 * (i + 1),
									.end_ns = 100 * (i + 1),
									.level = levels[i] });

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *busy = describe(capture, window(250, 450), &tallied);
	g_autofree char *still = describe(capture, window(500, 600), &tallied);
	g_autofree char *early = describe(capture, window(10, 20), &tallied);

	assert_string_equal(busy, "2 a: 2 2 to 5, last 3\n");
	assert_string_equal(still, "2 a: 0 3 to 3, last 3\n");
	assert_string_equal(early, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_random_items_come_back_as_they_went_in),
		cmocka_unit_test(test_random_items_are_exported_as_valid_json),
		cmocka_unit_test(test_a_damaged_batch_is_refused_or_stays_in_range),
		cmocka_unit_test(test_percentiles_are_those_of_sorting),
		cmocka_unit_test(test_windows_and_recursion_count_each_nanosecond_once),
		cmocka_unit_test(test_dropping_history_keeps_every_sum),
		cmocka_unit_test(test_a_counter_enters_a_window_at_its_last_level),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
