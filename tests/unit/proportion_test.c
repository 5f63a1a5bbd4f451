/* Limits that keep a reader's time and memory in proportion to its file. */
#include <stdio.h>

#include "collector/analysis/gate/baseline.h"
#include "collector/analysis/gate/test_sites.h"
#include "collector/analysis/names.h"
#include "collector/export/formats.h"
#include "collector/report/labels.h"
#include "tests/unit/condensed.h"
#include "tests/unit/staged_run.h"
#include "tests/unit/unit.h"

enum { LONG = 100000 };

static void test_a_path_keeps_as_much_of_its_end_as_a_file_can_have(G_GNUC_UNUSED void **state)
{
	g_autofree char *folder = g_strnfill(LONG, 'x');
	g_autofree char *path = g_strconcat(folder, "/name", NULL);
	const char *longest = path + strlen(path) - PATH_MAX;
	struct stage *stage = stage_new();

	capture_add_module(stage->writer, &(struct capture_module){ .path = path });
	capture_add_source(stage->writer, &(struct capture_source){ .path = path });
	capture_add_source(stage->writer, &(struct capture_source){ .path = longest });

	g_autoptr(capture) capture = stage_finish(stage);

	assert_string_equal(capture->modules[1].path, longest);
	assert_string_equal(capture->sources[1].path, longest);
	assert_string_equal(capture->sources[2].path, longest);
}

static void test_long_names_lose_their_template_arguments_and_stay_apart(G_GNUC_UNUSED void **state)
{
	g_autofree char *type = g_strnfill(LONG, 'x'), *longest = g_strnfill(4096, 'y');
	struct stage *stage = stage_new();

	for (int i = 0; i < 2; i++) {
		g_autofree char *name = g_strdup_printf(
			"ns::list<pair<%s%d>, decltype(a->b)>::add<int>(box<%s> const&) const",
			type, i, type);

		capture_add_function(stage->writer, &(struct capture_function){ .name = name });
	}
	capture_add_function(stage->writer, &(struct capture_function){ .name = longest });
	capture_add_pool(stage->writer, &(struct capture_pool){ type });

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *shown = name_shorten(capture->functions[1].name);

	assert_true(g_regex_match_simple(
		"^ns::list<\\.{3}[0-9a-f]{16}>::add<>\\(box<> const&\\) const$",
		capture->functions[1].name, 0, 0));
	assert_string_not_equal(capture->functions[1].name, capture->functions[2].name);
	assert_string_equal(shown, "ns::list::add");
	assert_string_equal(capture->functions[3].name, longest);
	assert_int_equal(strlen(capture->pools[1].name), 4096);
}

static void test_a_chrome_trace_weighs_the_name_of_each_zone(G_GNUC_UNUSED void **state)
{
	enum { ZONES = 50000 };
	g_autofree char *name = g_strnfill(LONG, 'x');
	struct stage *stage = stage_new();
	struct capture_item zone = { .kind = ITEM_ZONE,
				     .thread = stage_start(stage, 100, "app"),
				     .name = capture_add_tag(stage->writer,
							     &(struct capture_tag){ name }) };

	zone.scope = capture_add_scope(stage->writer, &(struct capture_scope){ zone.name, 0 });
	stage->run.duration_ns = MS;
	for (int i = 0; i < ZONES; i++)
		capture_add_item(stage->writer, &zone);

	g_autoptr(capture) capture = stage_finish(stage);
	g_autoptr(profile) profile = profile_new(
		capture, &(struct query){ .cpu_may_stand_in = true, .all_metrics = true }, NULL);
	g_autoptr(GError) error = NULL;
	g_auto(export_job) job = { export_format_find("chrome", NULL, NULL), profile,
				   .options = &(struct export_options){ 0 } };

	assert_false(export_begin(&job, &error));
	assert_contains(error->message, "more than the limit of 2.");
}

static void test_a_capture_that_was_changed_is_not_condensed(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	g_autoptr(capture_writer) writer = capture_writer_new(-1);
	g_autoptr(GError) error = NULL;

	stage_start(stage, 100, "app");
	assert_true(capture_writer_flush(stage->writer, NULL));

	off_t first_chunk = (off_t)capture_writer_size(stage->writer);

	stage_start(stage, 101, "child");
	assert_true(capture_writer_flush(stage->writer, NULL));

	g_autoptr(capture) written = capture_open_fd(stage->fd, "staged", NULL);
	struct condensing condensing = condensing_of(written, stage->fd, UINT8_MAX);

	condensing.to = writer;
	assert_int_equal(ftruncate(stage->fd, first_chunk), 0);
	assert_false(condense(&condensing, &error));
	assert_contains(error->message, "another program has changed the capture");
	condensing_clear(&condensing);
	stage_free(stage);
}

static void test_a_program_has_no_longer_name_than_a_file(G_GNUC_UNUSED void **state)
{
	g_autofree char *name = g_strnfill(LONG, 'x');
	g_autofree char *cut = label_program((struct capture_command){ name, LONG + 1 });
	g_autofree char *plain = label_program((struct capture_command){ "/bin/app\0-v", 12 });
	g_autofree char *none = label_program((struct capture_command){ "", 0 });

	assert_string_equal(cut, name + LONG - NAME_MAX);
	assert_string_equal(plain, "app");
	assert_string_equal(none, "[unknown]");
}

static void test_the_sites_of_a_gate_have_short_names(G_GNUC_UNUSED void **state)
{
	g_autofree char *name = g_strnfill(LONG, 'x');
	g_autofree char *stack = g_strconcat("main#1|", name, "#2", NULL);
	struct stage *stage = stage_new();

	stage_alloc(stage, stage_start(stage, 100, "app"), stack, 1, 16);
	stage_slice(stage, 0, 1);

	g_autoptr(capture) capture = stage_finish(stage);
	struct outcomes *outcomes = outcomes_new(&(struct query){ .keeps_account_costs = true },
						 &(struct test_choice){ 0 });

	outcomes->wanted[METRIC_ALLOCS] = true;
	outcomes_add(outcomes, capture);

	const struct outcome *outcome = outcomes->all->pdata[0];

	assert_int_equal(outcome->sites->len, 1);
	assert_in_range(strlen(g_array_index(outcome->sites, struct test_site, 0).name), 1000,
			1100);
	outcomes_free(outcomes);
}

static void test_a_baseline_with_too_many_settings_is_refused(G_GNUC_UNUSED void **state)
{
	int fd = memfd_create("baseline", 0);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(GError) error = NULL;

	dprintf(fd, "prof-baseline 1\n");
	for (int i = 0; i <= 10000; i++)
		dprintf(fd, "exclude \"app\"\n");
	assert_null(baseline_read(path, &error));
	assert_contains(error->message, ":10002: a baseline may have 10000 settings");
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_path_keeps_as_much_of_its_end_as_a_file_can_have),
		cmocka_unit_test(test_long_names_lose_their_template_arguments_and_stay_apart),
		cmocka_unit_test(test_a_chrome_trace_weighs_the_name_of_each_zone),
		cmocka_unit_test(test_a_capture_that_was_changed_is_not_condensed),
		cmocka_unit_test(test_a_program_has_no_longer_name_than_a_file),
		cmocka_unit_test(test_the_sites_of_a_gate_have_short_names),
		cmocka_unit_test(test_a_baseline_with_too_many_settings_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
