/* Limits that keep a reader's time and memory in proportion to its file. */
#include <stdio.h>

#include "collector/analysis/baseline.h"
#include "collector/analysis/test_sites.h"
#include "collector/report/labels.h"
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
		cmocka_unit_test(test_a_program_has_no_longer_name_than_a_file),
		cmocka_unit_test(test_the_sites_of_a_gate_have_short_names),
		cmocka_unit_test(test_a_baseline_with_too_many_settings_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
