#include "collector/report/task_tables.h"

#include "collector/base/text.h"
#include "collector/report/columns.h"
#include "collector/report/labels.h"
#include "collector/report/moments.h"
#include "collector/report/rows.h"

enum { ID_WIDTH = 9 };

/* Peaks of different processes are at different instants, so they are no shares of one whole. */
static int64_t whole_of_tasks(const struct profile *profile)
{
	enum metric metric = profile->query->metric;

	return metrics[metric].moment == METRIC_AT_PEAK && !profile->peak.process ?
		       0 :
		       profile->total.of[metric];
}

static char *order_of_tasks(const struct profile *profile, const struct columns *columns)
{
	enum metric metric = profile->query->metric;

	if (profile->peak.process)
		return moment_with_name(profile, metric);
	if (metrics[metric].moment == METRIC_AT_PEAK)
		return g_strdup_printf("%s at each process's own peak", metrics[metric].name);

	g_autofree char *order = moment_with_name(profile, metric);

	for (unsigned i = 1; i < columns->count; i++)
		if (metrics[columns->metrics[i]].moment == METRIC_AT_PEAK)
			return g_strdup_printf("%s; peaks are each process's own", order);
	return g_steal_pointer(&order);
}

static void put_task_costs(struct page *page, const struct profile *profile,
			   const struct columns *columns, const struct costs *by_task,
			   bool (*has)(const struct profile *, uint32_t, enum metric),
			   uint32_t task)
{
	for (unsigned i = 0; i < columns->count; i++)
		columns_put_cost(page, columns, i,
				 has(profile, task, columns->metrics[i]) ? &by_task[task] : NULL,
				 whole_of_tasks(profile));
}

/* A last row for the costs that the kernel counts only for a greater whole, so that all add up. */
static void put_ownerless(struct page *page, const struct profile *profile,
			  const struct columns *columns, const struct costs *costs, unsigned gap,
			  const char *kind_of_task)
{
	bool has_any = false;

	for (unsigned i = 0; i < columns->count; i++)
		has_any |= costs->of[columns->metrics[i]] != 0;
	if (!has_any)
		return;
	for (unsigned i = 0; i < columns->count; i++) {
		if (metric_is_sampled(columns->metrics[i]))
			columns_put_cost(page, columns, i, costs, whole_of_tasks(profile));
		else
			page_pad(page,
				 page->column + columns->widths[i] + (i == 0 ? SHARE_WIDTH : 0));
	}
	page_pad(page, page->column + gap + ID_WIDTH + COLUMN_GAP);
	page_wrap(page, STYLE_DIM, page->column, "without a stack, in no known %s", kind_of_task);
	page_end_line(page);
}

static void put_id(struct page *page, uint32_t id, uint32_t folded)
{
	if (folded)
		page_printf(page, STYLE_DIM, "%*s  ", ID_WIDTH, "-");
	else
		page_printf(page, STYLE_DIM, "%*u  ", ID_WIDTH, id);
}

static struct figure rss_figure(const struct capture_process *process)
{
	struct figure figure = { "?" };

	if (process->rss != CAPTURE_RSS_UNKNOWN)
		g_snprintf(figure.text, sizeof(figure.text), "%s%s",
			   process->rss == CAPTURE_RSS_AT_LEAST ? ">" : "",
			   units_bytes((int64_t)process->peak_rss_bytes).text);
	return figure;
}

static void put_process_name(struct page *page, const struct profile *profile, uint32_t index)
{
	const struct capture_process *process = &profile->capture->processes[index];
	bool failed = process->ending == CAPTURE_ENDING_SIGNAL || process->ending_code;
	g_autoptr(GString) notes = g_string_new(NULL);

	if (process->folded)
		g_string_append_printf(notes, " (%s times)", units_count(process->folded).text);
	if (failed)
		g_string_append_printf(notes, " (%s)",
				       label_ending(process->ending, process->ending_code).text);
	if (profile->process_heaps[index] == MEASURED_PARTLY)
		g_string_append(notes, " (partly measured)");
	if (notes->len + ID_WIDTH > page_room(page))
		g_string_truncate(notes, 0);

	g_autofree char *command =
		label_command(selection_command(profile->selection, index),
			      page_room(page) - (unsigned)notes->len, page->terminal.utf8);

	page_put(page, STYLE_PLAIN, command);
	page_put(page, STYLE_WARNING, notes->str);
}

void task_tables_put_processes(struct page *page, const struct profile *profile, unsigned limit)
{
	enum { RSS_WIDTH = COLUMN_GAP + 1 + MIN_FIGURE_WIDTH, COMMAND_WIDTH = 30 };
	g_autoptr(GArray) processes = profile_rank_processes(profile);
	struct columns columns =
		columns_choose(page, profile, RSS_WIDTH + ID_WIDTH + COMMAND_WIDTH, profile_has);
	g_autofree char *order = order_of_tasks(profile, &columns);
	bool has_rss = page_room(page) >= columns.widths[0] + RSS_WIDTH + ID_WIDTH + COMMAND_WIDTH;

	columns_put_heading(page, "PROCESSES", processes->len, limit, order);
	columns_put_titles(page, &columns);
	if (has_rss)
		page_right(page, STYLE_DIM, RSS_WIDTH, "max RSS");
	page_right(page, STYLE_DIM, ID_WIDTH, "pid");
	columns_put_last_title(page, "command");
	for (guint i = 0; i < rows_within(processes->len, limit); i++) {
		uint32_t index = g_array_index(processes, uint32_t, i);
		const struct capture_process *process = &profile->capture->processes[index];

		put_task_costs(page, profile, &columns, profile->by_process, profile_process_has,
			       index);
		if (has_rss)
			page_right(page, STYLE_PLAIN, RSS_WIDTH, rss_figure(process).text);
		put_id(page, process->pid, process->folded);
		put_process_name(page, profile, index);
		page_end_line(page);
	}
	put_ownerless(page, profile, &columns, &profile->by_process[0], has_rss ? RSS_WIDTH : 0,
		      "process");
}

static int compare_tests(const void *left, const void *right, void *data)
{
	const struct test *a = *(void *const *)left, *b = *(void *const *)right;
	enum metric metric = GPOINTER_TO_UINT(data);

	return cost_order(a->total.of[metric], b->total.of[metric]);
}

static void put_test_name(struct page *page, const struct capture *capture, const struct test *test)
{
	const struct capture_process *process = &capture->processes[test->process];
	g_autoptr(GString) notes = g_string_new(NULL);

	if (test->repeats > 1)
		g_string_append_printf(notes, " (%s times)", units_count(test->repeats).text);
	if (process->ending_code)
		g_string_append_printf(notes, " (%s)",
				       label_ending(process->ending, process->ending_code).text);
	if (notes->len + ID_WIDTH > page_room(page))
		g_string_truncate(notes, 0);

	g_autofree char *escaped = text_escape(test->name, page->terminal.utf8);
	g_autofree char *name = text_fit(escaped, page_room(page) - (unsigned)notes->len,
					 TEXT_KEEP_START, page->terminal.utf8);

	page_put(page, STYLE_PLAIN, name);
	page_put(page, process->ending_code ? STYLE_WARNING : STYLE_DIM, notes->str);
}

void task_tables_put_tests(struct page *page, const struct profile *profile,
			   const struct test_list *list, unsigned limit)
{
	enum metric metric = profile->query->metric;
	g_autoptr(GPtrArray) tests = g_ptr_array_copy(list->tests, NULL, NULL);
	struct columns columns = columns_choose(page, profile, NAME_WIDTH, profile_has);
	g_autofree char *order = order_of_tasks(profile, &columns);

	g_ptr_array_set_free_func(tests, NULL);
	g_ptr_array_sort_with_data(tests, compare_tests, GUINT_TO_POINTER(metric));
	columns_put_heading(page, "TESTS", tests->len, limit, order);
	if (tests->len) {
		columns_put_titles(page, &columns);
		columns_put_last_title(page, "test");
	}
	for (guint i = 0; i < rows_within(tests->len, limit); i++) {
		const struct test *test = tests->pdata[i];

		for (unsigned column = 0; column < columns.count; column++)
			columns_put_cost(page, &columns, column,
					 test->has[columns.metrics[column]] ? &test->total : NULL,
					 whole_of_tasks(profile));
		page_pad(page, page->column + COLUMN_GAP);
		put_test_name(page, profile->capture, test);
		page_end_line(page);
	}
}

static void put_thread_name(struct page *page, const struct profile *profile, uint32_t index)
{
	const struct capture *capture = profile->capture;
	const struct capture_thread *thread = &capture->threads[index];
	const struct capture_image *image = &capture->images[thread->image];
	uint32_t pid = capture->processes[image->process].pid;
	unsigned indent = page->column;
	g_autofree char *program = label_program(image->command);

	page_wrap(page, STYLE_PLAIN, indent, "%s", *thread->name ? thread->name : program);
	if (thread->is_fiber)
		page_wrap(page, STYLE_DIM, indent, " (fiber)");
	if (thread->folded)
		page_wrap(page, STYLE_DIM, indent, " (%s times)", units_count(thread->folded).text);
	if (thread->tid == pid)
		page_wrap(page, STYLE_DIM, indent, " (main)");
	else if (profile->selection->process_count > 1 &&
		 !capture->processes[image->process].folded)
		page_wrap(page, STYLE_DIM, indent, " (pid %u)", pid);
	if (!thread->creator)
		return;

	g_autofree char *creator =
		g_strdup_printf("  started by %u in ", capture->threads[thread->creator].tid);

	if (page_room(page) < strlen(creator) + NAME_WIDTH / 2) {
		page_end_line(page);
		page_pad(page, PAGE_MARGIN);
	}
	page_put(page, STYLE_DIM, creator);
	label_put_site(page, capture, profile_site(profile, thread->creation_node),
		       page_room(page));
}

void task_tables_put_threads(struct page *page, const struct profile *profile, unsigned limit)
{
	g_autoptr(GArray) threads = profile_rank_threads(profile);
	struct columns columns =
		columns_choose(page, profile, ID_WIDTH + NAME_WIDTH + 8, profile_has);
	g_autofree char *order = order_of_tasks(profile, &columns);

	columns_put_heading(page, "THREADS", threads->len, limit, order);
	if (!threads->len && !profile->total.of[profile->query->metric])
		return;
	columns_put_titles(page, &columns);
	page_right(page, STYLE_DIM, ID_WIDTH, "tid");
	columns_put_last_title(page, "name");
	for (guint i = 0; i < rows_within(threads->len, limit); i++) {
		uint32_t index = g_array_index(threads, uint32_t, i);

		put_task_costs(page, profile, &columns, profile->by_thread, profile_thread_has,
			       index);
		put_id(page, profile->capture->threads[index].tid,
		       profile->capture->threads[index].folded);
		put_thread_name(page, profile, index);
		page_end_line(page);
	}

	struct costs ownerless = { 0 };

	for (uint32_t i = 0; i < profile->capture->thread_count; i++)
		if (!profile->capture->threads[i].tid)
			costs_add(&ownerless, &profile->by_thread[i]);
	put_ownerless(page, profile, &columns, &ownerless, 0, "thread");
}
