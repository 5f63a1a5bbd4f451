#include "collector/analysis/gate/tests.h"

#include "collector/analysis/gate/test_tree.h"

/* By the convention of automake, meson and others. */
enum { EXIT_SKIPPED = 77 };

static void test_free(void *data)
{
	g_free(((struct test *)data)->name);
	g_free(data);
}

static void test_costs_add(struct costs *sum, const struct costs *more)
{
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (metrics[metric].moment == METRIC_AT_PEAK)
			sum->of[metric] = MAX(sum->of[metric], more->of[metric]);
		else
			cost_add(&sum->of[metric], more->of[metric]);
	}
}

static bool image_has(const struct profile *profile, uint32_t image, enum metric metric)
{
	const struct capture *capture = profile->capture;
	const struct capture_image *entry = &capture->images[image];

	if (!profile_has(profile, metric))
		return false;
	if (metrics[metric].source == METRIC_SOURCE_HEAP)
		return entry->heap_measured;
	return profile_process_has(profile, entry->process, metric);
}

/* By process: a gap that makes its heap figures inexact, or 0. */
static uint32_t *find_heap_gaps(const struct capture *capture)
{
	static const char *const harmless[] = { "no-timer", "untraceable", "unseen-allocs", NULL };
	uint32_t *gaps = g_new0(uint32_t, capture->process_count);

	for (uint32_t i = capture->gap_count - 1; i > 0; i--)
		if (!g_strv_contains(harmless, capture->gaps[i].kind))
			gaps[capture->gaps[i].process] = i;
	return gaps;
}

static guint hash_head(const void *key)
{
	const struct test_head *head = key;

	return g_str_hash(head->name) + head->root;
}

static gboolean heads_are_one_test(const void *left, const void *right)
{
	const struct test_head *a = left, *b = right;

	return a->root == b->root && g_str_equal(a->name, b->name);
}

static bool has_skipped(const struct capture_process *process)
{
	return process->ending == CAPTURE_ENDING_EXIT && process->ending_code == EXIT_SKIPPED;
}

static struct test_start *add_start(struct test_list *list, GHashTable *tests,
				    const struct capture *capture, struct test_head *head)
{
	struct test *test = g_hash_table_lookup(tests, head);
	struct test_start *start = g_new0(struct test_start, 1);

	if (!test) {
		test = g_new0(struct test, 1);
		test->name = g_strdup(head->name);
		test->process = head->process;
		for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
			test->has[metric] = metrics[metric].source != METRIC_SOURCE_LEAKS;
		g_hash_table_insert(tests, head, test);
		g_ptr_array_add(list->tests, test);
	}
	if (capture->processes[head->process].ending_code &&
	    capture->processes[test->process].ending != CAPTURE_ENDING_SIGNAL)
		test->process = head->process;
	test->repeats += MAX(capture->processes[head->process].folded, 1);
	test->is_interpreted |= head->is_interpreted;
	start->test = test;
	g_ptr_array_add(list->starts, start);
	return start;
}

static void add_image(struct test_start *start, const struct profile *profile, uint32_t image,
		      uint32_t gap)
{
	struct test *test = start->test;
	uint32_t process = profile->capture->images[image].process;
	bool is_scanned = leaks_are_known(profile, image);
	bool is_unscanned = is_scanned ? leaks_may_be_missed(profile, image) :
					 profile->selection->last_images[process] == image;

	start->program_count++;
	test->program_count++;
	test->unscanned_count += is_unscanned;
	test_costs_add(&start->total, &profile->by_image[image]);
	test_costs_add(&test->total, &profile->by_image[image]);
	test->gap = test->gap ?: gap;
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		test->highest.of[metric] = MAX(test->highest.of[metric], start->total.of[metric]);
		if (metrics[metric].source == METRIC_SOURCE_LEAKS) {
			test->has[metric] |= is_scanned;
			test->lacking[metric] = is_unscanned	      ? image :
						test->lacking[metric] ?:
									image;
		} else if (test->has[metric] && !image_has(profile, image, metric)) {
			test->has[metric] = false;
			test->lacking[metric] = image;
		}
	}
}

/* A program of the test may expect its child's crash. A shell around it only hides one. */
static void note_crash(struct test *test, const struct profile *profile,
		       const struct test_tree *tree, uint32_t image)
{
	const struct capture_process *processes = profile->capture->processes;
	const uint32_t *last_images = profile->selection->last_images;
	const struct test_head *head = tree->by_image[image];
	uint32_t process = profile->capture->images[image].process;

	if (last_images[process] != image || processes[process].ending != CAPTURE_ENDING_SIGNAL ||
	    !signal_is_crash(processes[process].ending_code))
		return;
	for (uint32_t i = processes[process].parent; i >= head->process; i = processes[i].parent) {
		if (tree->by_image[last_images[i]] == head) {
			test->has_crashed_child = true;
			return;
		}
	}
	test->process = process;
}

static int compare_tests(const void *left, const void *right)
{
	return strcmp((*(struct test *const *)left)->name, (*(struct test *const *)right)->name);
}

struct test_list *test_list_new(const struct profile *profile, const struct test_choice *choice)
{
	const struct capture *capture = profile->capture;
	g_autoptr(test_tree) tree = test_tree_new(capture, choice ?: &(struct test_choice){ 0 });
	g_autoptr(GHashTable) tests = g_hash_table_new(hash_head, heads_are_one_test);
	g_autoptr(GHashTable) starts = g_hash_table_new(NULL, NULL);
	g_autofree uint32_t *gaps = find_heap_gaps(capture);
	struct test_list *list = g_new0(struct test_list, 1);

	list->tests = g_ptr_array_new_with_free_func(test_free);
	list->starts = g_ptr_array_new_with_free_func(g_free);
	list->by_image = g_new0(struct test_start *, capture->image_count);
	list->has_runner = tree->has_runner;
	for (uint32_t i = 1; i < capture->image_count; i++) {
		struct test_head *head = tree->by_image[i];
		uint32_t process = capture->images[i].process;

		if (!head || !profile->selection->images[i] ||
		    has_skipped(&capture->processes[head->process]))
			continue;
		list->by_image[i] =
			g_hash_table_lookup(starts, head) ?: add_start(list, tests, capture, head);
		g_hash_table_insert(starts, head, list->by_image[i]);
		/* A gap goes by its process's last program. */
		add_image(list->by_image[i], profile, i,
			  profile->selection->last_images[process] == i ? gaps[process] : 0);
		note_crash(list->by_image[i]->test, profile, tree, i);
	}
	for (uint32_t i = 1; i < capture->thread_count; i++) {
		const struct capture_thread *thread = &capture->threads[i];

		if (thread->tid && !thread->is_main && list->by_image[thread->image])
			list->by_image[thread->image]->test->thread_count += MAX(thread->folded, 1);
	}
	g_ptr_array_sort(list->tests, compare_tests);
	return list;
}

void test_list_free(struct test_list *list)
{
	g_ptr_array_unref(list->tests);
	g_ptr_array_unref(list->starts);
	g_free(list->by_image);
	g_free(list);
}
