/* The parts of exports that real programs seldom reach. */
#include "collector/export/item_list.h"
#include "tests/unit/exported.h"
#include "tests/unit/staged_run.h"
#include "tests/unit/unit.h"

enum { MAX_DEPTH = 40, ZONES = 5000 };

/* Names count up in the order of starts. Many zones start or end together, but none is empty. */
static struct item_list random_zones(GRand *random)
{
	struct capture_item open[MAX_DEPTH];
	struct item_list list = { 0 };
	uint32_t depth = 0, begun = 0;

	for (uint64_t ns = 0; begun < ZONES || depth; ns += g_rand_int_range(random, 0, 2)) {
		if (begun < ZONES && depth < MAX_DEPTH && (!depth || g_rand_boolean(random))) {
			open[depth++] = (struct capture_item){ .name = begun,
							       .start_ns = ns,
							       .value = -(int64_t)begun };
			begun++;
		} else {
			depth--;
			open[depth].end_ns = ns = MAX(ns, open[depth].start_ns + 1);
			item_list_add(&list, &open[depth]);
		}
	}
	return list;
}

static void test_zones_come_back_in_the_order_of_their_starts(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(8);
	struct item_list list = random_zones(random);
	struct item_reader reader = { .list = &list };
	struct capture_item item;
	int64_t count = 0;

	item_list_order_by_start(&list);
	for (; item_reader_next(&reader, &item); count++) {
		assert_int_equal(item.name, count);
		assert_int_equal(item.value, -count);
	}
	assert_int_equal(count, ZONES);
	item_list_clear(&list);
}

static void test_callgrind_keeps_namesakes_of_two_modules_apart(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t thread = stage_start(stage, 10, "app");

	stage_alloc(stage, thread, "main|xmalloc", 2, 8);
	stage_alloc(stage, thread, "main|xmalloc@tool", 3, 8);
	stage_slice(stage, 0, 1);

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *text = exported_as(capture, "callgrind");

	assert_true(g_regex_match_simple("\\) \\?{3}\nfn=\\(\\d+\\) main\n", text, 0, 0));
	assert_true(g_regex_match_simple(" in \\S*app\nc?fn=\\(\\d+\\) xmalloc\n", text, 0, 0));
	assert_true(
		g_regex_match_simple(" in \\S*tool\\S*\nc?fn=\\(\\d+\\) xmalloc\n", text, 0, 0));
}

static void test_massif_spreads_its_trees_over_time(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t thread = stage_start(stage, 10, "app");

	stage_alloc(stage, thread, "main|tiny", 1, 1);
	for (uint64_t ms = 0, length_ms; ms < 1000; ms += length_ms) {
		length_ms = ms < 100 ? 1 : 100;
		stage_alloc(stage, thread, "main|grow", 1, 1000);
		stage_slice(stage, ms, ms + length_ms);
	}

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *text = exported_as(capture, "massif");

	for (unsigned ms = 100; ms <= 1000; ms += 100) {
		g_autofree char *pattern =
			g_strdup_printf("time=%u\n(mem_.*\n)+heap_tree=detailed", ms);

		assert_true(g_regex_match_simple(pattern, text, 0, 0));
	}
	assert_non_null(strstr(text, " in 1 place, all below massif's threshold"));
}

/* A reader that joins points by lines would show a jump after a quiet time as a steady leak. */
static void test_a_level_holds_through_a_quiet_time(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t thread = stage_start(stage, 10, "app");

	stage_alloc(stage, thread, "main|early", 1, 1000);
	stage_slice(stage, 0, 2);
	stage_alloc(stage, stage_start(stage, 11, "tool"), "main|late", 1, 5000);
	stage_slice(stage, 900, 902);

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *massif = exported_as(capture, "massif");
	g_autofree char *firefox = exported_as(capture, "firefox");

	assert_true(g_regex_match_simple("time=900\nmem_heap_B=1000\n(mem_.*\n)+heap_tree=detailed",
					 massif, 0, 0));
	assert_true(g_regex_match_simple(
		"\"time\":\\[([01][.0]*,){4}901[.0]*,901[.0]*,.*\"count\":\\[0,0,0,1000,0,5000,0",
		firefox, 0, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_zones_come_back_in_the_order_of_their_starts),
		cmocka_unit_test(test_callgrind_keeps_namesakes_of_two_modules_apart),
		cmocka_unit_test(test_massif_spreads_its_trees_over_time),
		cmocka_unit_test(test_a_level_holds_through_a_quiet_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
