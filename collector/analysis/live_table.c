#include "collector/analysis/live_table.h"

#include "collector/analysis/selection.h"
#include "collector/analysis/wait_kinds.h"
#include "collector/base/text.h"

/* One tree's part in a table. */
struct pass {
	struct live_table *table;
	const struct live_query *query;
	const struct live_tree *tree;
	const struct capture *capture;
	struct blame *blame;
	struct wait_sorter *sorter;
	struct live_row **by_function, **by_image;
	GPtrArray *calls; /* the rows of one stack, innermost first */
};

static void row_free(void *data)
{
	struct live_row *row = data;

	g_free(row->key);
	g_free(row->name);
	g_free(row->place);
	g_free(row);
}

/* The place's length leads a key, since either part may hold any byte. */
static struct live_row *intern_row(struct live_table *table, const char *name, const char *place)
{
	g_autofree char *key = g_strdup_printf("%zu %s%s", strlen(place), place, name);
	struct live_row *row = g_hash_table_lookup(table->by_key, key);

	if (!row) {
		row = g_new(struct live_row, 1);
		*row = (struct live_row){ g_steal_pointer(&key), g_strdup(name),
					  .place = g_strdup(place) };
		g_hash_table_insert(table->by_key, row->key, row);
	}
	return row;
}

const char *live_key_name(const char *key)
{
	char *place;
	uint64_t length = g_ascii_strtoull(key, &place, 10);

	return place + 1 + length;
}

static struct live_row *row_of_place(struct pass *pass, uint32_t place)
{
	uint32_t index = pass->capture->places[place].function;
	const struct capture_function *function = &pass->capture->functions[index];
	const struct capture_module *module = &pass->capture->modules[function->module];

	if (!pass->by_function[index])
		pass->by_function[index] = intern_row(
			pass->table,
			!function->named && module->kind == CAPTURE_MODULE_KERNEL ? "[kernel]" :
			*function->name						  ? function->name :
										    "[unknown]",
			function->named ? text_basename(module->path) : "");
	return pass->by_function[index];
}

static struct live_row *row_of_image(struct pass *pass, uint32_t index)
{
	if (pass->by_image[index])
		return pass->by_image[index];

	const struct capture_image *image = &pass->capture->images[index];
	uint32_t pid = pass->capture->processes[image->process].pid;
	g_auto(GStrv) words = capture_command_split(image->command);
	g_autofree char *command = g_strjoinv(" ", words), *place = g_strdup_printf("pid %u", pid);
	struct live_row *row = intern_row(pass->table, *command ? command : "[unknown]", place);

	row->pid = pid;
	return pass->by_image[index] = row;
}

/* Up to `most` of them. A function that calls itself is there once. */
static void list_calls(struct pass *pass, const struct live_cost *cost, guint most)
{
	const struct capture *capture = pass->capture;
	uint32_t node = capture->accounts[cost->account].node;
	bool fold = !pass->query->unfolded;
	struct stack_end end = cost->metric == LIVE_CPU || cost->metric == LIVE_WAIT ?
				       blame_sample_end(pass->blame, node, fold) :
				       blame_stack_end(pass->blame, node, fold);
	struct live_row *latest = NULL;

	g_ptr_array_set_size(pass->calls, 0);
	do {
		struct live_row *row = row_of_place(pass, end.place);

		if (row != latest)
			g_ptr_array_add(pass->calls, latest = row);
		if (!(end.place = capture->places[end.place].caller)) {
			end.node = capture->nodes[end.node].parent;
			end.place = node_place(capture, end.node);
		}
	} while (end.node && pass->calls->len < most);
}

static void charge(struct pass *pass, struct live_row *row, const struct live_cost *cost,
		   unsigned measured)
{
	if (row->last_cost == pass->table->cost_count)
		return;
	row->last_cost = pass->table->cost_count;
	row->figures.of[cost->metric] += cost->value;
	row->figures.measured |= measured;
	if (!row->is_listed && (strcasestr(row->name, pass->query->filter) ||
				strcasestr(row->place, pass->query->filter)))
		g_ptr_array_add(pass->table->rows, row);
	row->is_listed = true;
}

static bool has_callees_at(const struct pass *pass, guint first)
{
	const GPtrArray *callees = pass->query->callees;

	for (guint i = 0; i < callees->len; i++)
		if (first + i >= pass->calls->len ||
		    !g_str_equal(((struct live_row *)pass->calls->pdata[first + i])->key,
				 callees->pdata[i]))
			return false;
	return true;
}

static void charge_functions(struct pass *pass, const struct live_cost *cost, unsigned measured)
{
	guint depth = pass->query->callees->len;
	bool with_callees = pass->query->with_callees;

	list_calls(pass, cost, with_callees ? G_MAXUINT : depth + 1);
	for (guint first = 0; first < (with_callees ? pass->calls->len : 1); first++) {
		if (!has_callees_at(pass, first))
			continue;
		charge(pass,
		       first + depth < pass->calls->len ?
			       pass->calls->pdata[first + depth] :
			       intern_row(pass->table, "[no caller]", ""),
		       cost, measured);
		/* Only its innermost call counts, so that the callers add up to the function. */
		if (depth)
			break;
	}
}

static bool is_idle(struct pass *pass, struct capture_account account)
{
	enum wait_kind kind = wait_sorter_kind(pass->sorter, account.node, account.cause);

	return wait_kinds[kind].is_for_peers || wait_kinds[kind].is_for_outside ||
	       kind == WAIT_CHILD || kind == WAIT_JOIN;
}

static void add_cost(struct pass *pass, const struct live_cost *cost)
{
	const struct capture *capture = pass->capture;
	struct capture_account account = capture->accounts[cost->account];
	uint32_t image = capture->threads[account.thread].image;
	unsigned measured = live_tree_measured(pass->tree, image);
	struct live_table *table = pass->table;

	if ((pass->query->pid &&
	     capture->processes[capture->images[image].process].pid != pass->query->pid) ||
	    stack_kind(capture, account.node) == CAPTURE_FRAME_PROFILER)
		return;
	table->total.measured |= measured;
	if (cost->metric == LIVE_WAIT && !pass->query->with_idle && is_idle(pass, account)) {
		table->idle_wait += cost->value;
		return;
	}
	table->cost_count++;
	table->total.of[cost->metric] += cost->value;
	if (pass->query->by_process)
		charge(pass, row_of_image(pass, image), cost, measured);
	else
		charge_functions(pass, cost, measured);
}

static void add_tree(struct live_table *table, const struct live_tree *tree,
		     const struct live_query *query)
{
	const struct capture *capture = live_tree_capture(tree);
	const GArray *costs = live_tree_costs(tree);
	struct blame *blame = blame_new(capture, NULL);
	g_autofree struct live_row **by_function =
		g_new0(struct live_row *, capture->function_count);
	g_autofree struct live_row **by_image = g_new0(struct live_row *, capture->image_count);
	g_autoptr(GPtrArray) calls = g_ptr_array_new();
	struct pass pass = { table,	  query,    tree,
			     capture,	  blame,    wait_sorter_new(capture, blame),
			     by_function, by_image, calls };

	if (!query->pid)
		table->total.measured |= live_tree_measured(tree, 0);
	table->tree_count++;
	table->paused_count += live_tree_is_paused(tree);
	table->is_estimated |= capture->run->sample_bytes != 0;
	for (guint i = 0; i < costs->len; i++)
		add_cost(&pass, &g_array_index(costs, struct live_cost, i));
	wait_sorter_free(pass.sorter);
	blame_free(blame);
}

static int compare_rows(const void *left, const void *right, void *sort)
{
	const struct live_row *a = *(void *const *)left, *b = *(void *const *)right;

	for (unsigned i = 0; i <= LIVE_METRICS; i++) {
		enum live_metric metric = i ? i - 1 : GPOINTER_TO_UINT(sort);

		if (a->figures.of[metric] != b->figures.of[metric])
			return a->figures.of[metric] < b->figures.of[metric] ? 1 : -1;
	}
	return strcmp(a->key, b->key);
}

struct live_table *live_table_new(const GPtrArray *trees, const struct live_query *query)
{
	struct live_table *table = g_new0(struct live_table, 1);

	table->rows = g_ptr_array_new();
	table->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, row_free);
	for (guint i = 0; i < trees->len; i++)
		add_tree(table, trees->pdata[i], query);
	g_ptr_array_sort_with_data(table->rows, compare_rows, GUINT_TO_POINTER(query->sort));
	return table;
}

void live_table_free(struct live_table *table)
{
	g_ptr_array_unref(table->rows);
	g_hash_table_unref(table->by_key);
	g_free(table);
}
