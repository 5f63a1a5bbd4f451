/* Which call sites count as growing steadily, on runs whose answers follow from their scripts. */
#include "collector/analysis/growth.h"

#include "tests/unit/staged_run.h"
#include "tests/unit/unit.h"

enum { SLICE_MS = 100, SLICES = 120 };

/* A server of 12 s, with a helper that it starts anew each second and that never frees. */
static struct capture *server_run(void)
{
	struct stage *stage = stage_new();
	uint32_t server = stage_start(stage, 10, "server"), helper = 0;

	for (uint64_t i = 0; i < SLICES; i++) {
		if (i % 10 == 0)
			helper = stage_start(stage, (uint32_t)(100 + i), "helper");
		stage_alloc(stage, helper, "main|help", 50, 100);
		if (i % 10 == 9)
			stage_leave(stage, helper);

		stage_alloc(stage, server, "main|serve|remember#7", 10, 32);
		stage_alloc(stage, server, "main|serve|remember#7", i % 2 ? -1000 : 1000, 32);
		stage_alloc(stage, server, "main|serve|drip", 1, 8);
		stage_alloc(stage, server, "main|serve|batch", i % 20 == 19 ? -19 : 1, 4096);
		stage_alloc(stage, server, "main|serve|fill_cache", i < 50, 4096);
		stage_alloc(stage, server, "main|serve|warm_up", 1, 1 << 20 >> i / 8);
		stage_alloc(stage, server, "main|serve|load_once", i == 90, 1 << 20);
		stage_slice(stage, i * SLICE_MS, (i + 1) * SLICE_MS);
	}
	for (uint32_t i = 1; stage->pids[i]; i++)
		capture_update_process(stage->writer, i,
				       &(struct capture_process){ .pid = stage->pids[i],
								  .ended = true,
								  .end_ns = (i == 1 ? 12 : i - 1) *
									    1000 * (uint64_t)MS });
	return stage_finish(stage);
}

static char *growing_functions(const struct capture *capture, struct filter filter)
{
	g_autoptr(profile) profile =
		profile_new(capture, &(struct query){ .filter = filter }, NULL);
	g_autoptr(GArray) ranked = growth_rank(profile);
	GString *names = g_string_new(growth_is_knowable(profile) ? "" : "unknown");

	for (guint i = 0; i < ranked->len; i++) {
		const struct growth *growth = &g_array_index(ranked, struct growth, i);

		g_string_append_printf(names, "%s %.0f;",
				       capture->functions[growth->site.function].name,
				       growth_bytes_per_second(growth));
	}
	return g_string_free(names, FALSE);
}

static void test_only_what_keeps_rising_is_ranked_with_its_rate(void **state)
{
	g_autoptr(capture) capture = server_run();
	g_autofree char *found = growing_functions(capture, (struct filter){ 0 });

	(void)state;
	assert_string_equal(found, "remember 3200;drip 80;");
}

static void test_a_window_is_judged_by_itself(void **state)
{
	g_autoptr(capture) capture = server_run();
	g_autofree char *early = growing_functions(
		capture, (struct filter){ .focus = (char *[]){ "fill_cache", NULL },
					  .to = { .given = true, .ns = 4800 * (uint64_t)MS } });
	g_autofree char *brief = growing_functions(
		capture, (struct filter){ .to = { .given = true, .ns = 1000 * (uint64_t)MS } });

	(void)state;
	assert_string_equal(early, "fill_cache 40960;");
	assert_string_equal(brief, "unknown");
}

/* Late in a run, a slice is longer than a period of a short window. */
static void test_long_slices_hide_no_growth_and_leave_its_rate(void **state)
{
	struct stage *stage = stage_new();
	uint32_t server = stage_start(stage, 10, "server");

	for (uint64_t i = 0; i < 30; i++) {
		stage_alloc(stage, server, "main|drip", 100, 8);
		stage_slice(stage, i * 1000, (i + 1) * 1000);
	}
	capture_update_process(stage->writer, 1, &(struct capture_process){ .pid = 10 });

	g_autoptr(capture) capture = stage_finish(stage);

	(void)state;
	for (uint64_t seconds = 2; seconds <= 20; seconds++) {
		struct filter window = { .from = { .given = true, .ns = 5000 * (uint64_t)MS },
					 .to = { .given = true, .ns = (5 + seconds) * 1000 * MS } };
		g_autofree char *found = growing_functions(capture, window);

		assert_string_equal(found, seconds < 6 ? "unknown" : "drip 800;");
	}
}

/* 30 s of a program that drips whenever it is recorded, and frees it all at the end. */
static char *growth_around(struct capture_pause pause)
{
	struct stage *stage = stage_new();
	uint32_t server = stage_start(stage, 10, "server");
	int64_t held = 0;

	for (uint64_t i = 0; i < 300; i++) {
		uint64_t ns = i * SLICE_MS * MS;
		bool is_paused = ns >= pause.start_ns && ns < pause.end_ns;

		held += is_paused ? 0 : 10;
		stage_alloc(stage, server, "main|drip",
			    i == 299  ? 10 - held :
			    is_paused ? 0 :
					10,
			    8);
		stage_slice(stage, i * SLICE_MS, (i + 1) * SLICE_MS);
	}
	capture_add_pause(stage->writer, &pause);
	capture_update_process(stage->writer, 1,
			       &(struct capture_process){
				       .pid = 10, .ended = true, .end_ns = 30000 * (uint64_t)MS });

	g_autoptr(capture) capture = stage_finish(stage);

	return growing_functions(capture, (struct filter){ 0 });
}

static void test_a_pause_hides_no_growth_and_leaves_its_rate(void **state)
{
	static const struct {
		uint64_t from_ms, to_ms;
		const char *found;
	} cases[] = { { 0, 18000, "drip 800;" },
		      { 12000, 30000, "drip 800;" },
		      { 3000, 18000, "drip 800;" },
		      { 11000, 13000, "drip 800;" },
		      { 1000, 29000, "unknown" } };

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct capture_pause pause = { cases[i].from_ms * MS, cases[i].to_ms * MS, 0 };
		g_autofree char *found = growth_around(pause);

		assert_string_equal(found, cases[i].found);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_what_keeps_rising_is_ranked_with_its_rate),
		cmocka_unit_test(test_a_window_is_judged_by_itself),
		cmocka_unit_test(test_long_slices_hide_no_growth_and_leave_its_rate),
		cmocka_unit_test(test_a_pause_hides_no_growth_and_leaves_its_rate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
