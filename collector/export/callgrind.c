/* callgrind's format: costs by source line, and calls with all that they cost. */
#include "collector/base/text.h"
#include "collector/export/call_graph.h"
#include "collector/export/notes.h"
#include "collector/export/output.h"
#include "collector/export/writers.h"

/* A line's own cost, or that of its calls to one routine. */
struct row {
	uint32_t routine, line;
	uint32_t callee;
	bool is_call;
	const int64_t *costs;
};

struct writer {
	FILE *out;
	const struct capture *capture;
	unsigned width;
	/* A name is spelled out only the first time. */
	bool *named_modules, *named_files, *named_routines;
	GHashTable *namesakes; /* see find_namesakes() */
};

/* An event's name has only letters and digits: `alloc-bytes` becomes `AllocBytes`. */
static void put_event(FILE *out, const char *before, enum metric metric)
{
	put(out, before);
	for (const char *name = metrics[metric].name, *at = name; *at; at++)
		if (*at != '-')
			putc(at == name || at[-1] == '-' ? g_ascii_toupper(*at) : *at, out);
}

static void put_header(FILE *out, const struct profile *profile, struct metric_list list)
{
	g_autofree char *command = title_of_run(profile->capture);
	g_auto(GStrv) notes = notes_new(profile, list);

	fprintf(out, "# callgrind format\nversion: 1\ncreator: prof %s\npid: %u\ncmd: %s\n",
		PROF_VERSION, profile->capture->run->pid, command);
	for (char **note = notes; *note; note++)
		fprintf(out, "desc: Note: %s\n", *note);
	put(out, "desc: Note: calls were not counted; each is given as 1\npositions: line\n");
	for (unsigned i = 0; i < list.count; i++) {
		const struct metric_info *metric = &metrics[list.of[i]];

		put_event(out, "event: ", list.of[i]);
		fprintf(out, " : %s%s\n", metric->name,
			metric->unit == UNIT_NANOSECONDS ? " in nanoseconds" : "");
	}
	put(out, "events:");
	for (unsigned i = 0; i < list.count; i++)
		put_event(out, " ", list.of[i]);
	put(out, "\nsummary:");
	for (unsigned i = 0; i < list.count; i++)
		put_integer(out, " ", MAX(profile->total.of[list.of[i]], 0));
	put(out, "\n");
}

static void put_name(FILE *out, const char *key, bool *named, uint32_t index, const char *name)
{
	put(out, key);
	put_integer(out, "=(", (int64_t)index + 1);
	put(out, ")");
	if (!named[index]) {
		g_autofree char *escaped = text_escape(*name ? name : "???", true);

		fprintf(out, " %s", escaped);
		named[index] = true;
	}
	put(out, "\n");
}

/* The names that functions without a source file have in several modules. */
static GHashTable *find_namesakes(const struct capture *capture)
{
	g_autoptr(GHashTable) modules = g_hash_table_new(g_str_hash, g_str_equal);
	GHashTable *namesakes = g_hash_table_new(g_str_hash, g_str_equal);

	for (uint32_t i = 1; i < capture->place_count; i++) {
		if (capture->places[i].source)
			continue;

		char *name = (char *)place_name(capture, i);
		void *module = GUINT_TO_POINTER(place_module(capture, i)), *other;

		if (!g_hash_table_lookup_extended(modules, name, NULL, &other))
			g_hash_table_insert(modules, name, module);
		else if (other != module)
			g_hash_table_add(namesakes, name);
	}
	return namesakes;
}

/* callgrind_annotate ignores modules, and would show namesakes as one function of one of them. */
static void put_file(const struct writer *writer, const char *key, uint32_t routine)
{
	const struct capture *capture = writer->capture;
	uint32_t source = capture->places[routine].source, module = place_module(capture, routine);

	if (source || !g_hash_table_contains(writer->namesakes, place_name(capture, routine))) {
		put_name(writer->out, key, writer->named_files, source,
			 place_path(capture, routine));
		return;
	}

	g_autofree char *name = g_strconcat("??? in ", capture->modules[module].path, NULL);

	put_name(writer->out, key, writer->named_files, capture->source_count + module, name);
}

static void put_routine(const struct writer *writer, uint32_t routine, bool is_callee)
{
	const struct capture *capture = writer->capture;
	uint32_t module = place_module(capture, routine);

	put_name(writer->out, is_callee ? "cob" : "ob", writer->named_modules, module,
		 capture->modules[module].path);
	put_file(writer, is_callee ? "cfi" : "fl", routine);
	put_name(writer->out, is_callee ? "cfn" : "fn", writer->named_routines, routine,
		 place_name(capture, routine));
}

static void put_row(const struct writer *writer, const struct row *row)
{
	if (row->is_call) {
		put_routine(writer, row->callee, true);
		put_integer(writer->out, "calls=1 ", writer->capture->places[row->callee].line);
		put(writer->out, "\n");
	}
	put_integer(writer->out, "", row->line);
	for (unsigned i = 0; i < writer->width; i++)
		put_integer(writer->out, " ", MAX(row->costs[i], 0));
	put(writer->out, "\n");
}

/* By place, and then by metric. Free with g_free(). */
static int64_t *sum_own_costs(const struct stacks *stacks)
{
	const struct capture *capture = stacks->profile->capture;
	size_t width = stacks->metrics.count;
	int64_t *sums = g_new0(int64_t, capture->place_count * width);

	for (size_t metric = 0; metric < width; metric++) {
		const int64_t *costs =
			profile_by_account(stacks->profile, stacks->metrics.of[metric]);
		const uint32_t *leaves = stacks_leaves(stacks, stacks->metrics.of[metric]);

		for (uint32_t i = 1; i < capture->account_count; i++)
			if (costs[i])
				cost_add(&sums[stacks->tree->nodes[leaves[i]].place * width +
					       metric],
					 costs[i]);
	}
	return sums;
}

static void add_row(GArray *rows, struct row row, unsigned width)
{
	for (unsigned i = 0; i < width; i++) {
		if (row.costs[i] > 0) {
			g_array_append_val(rows, row);
			return;
		}
	}
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return cost_order(b->routine, a->routine) ?: cost_order(b->line, a->line);
}

static void put_rows(FILE *out, const struct capture *capture, GArray *rows, unsigned width)
{
	g_autofree bool *modules = g_new0(bool, capture->module_count);
	g_autofree bool *files =
		g_new0(bool, (size_t)capture->source_count + capture->module_count);
	g_autofree bool *routines = g_new0(bool, capture->place_count);
	g_autoptr(GHashTable) namesakes = find_namesakes(capture);
	struct writer writer = { out, capture, width, modules, files, routines, namesakes };

	g_array_sort(rows, compare_rows);
	for (guint i = 0; i < rows->len && !ferror(out); i++) {
		const struct row *row = &g_array_index(rows, struct row, i);

		if (!i || row->routine != row[-1].routine) {
			put(out, "\n");
			put_routine(&writer, row->routine, false);
		}
		put_row(&writer, row);
	}
}

void callgrind_write(FILE *out, const struct export_job *job)
{
	const struct profile *profile = job->profile;
	const struct capture *capture = profile->capture;
	struct stacks *stacks = job->stacks;
	unsigned width = stacks->metrics.count;
	g_autofree uint32_t *routines = routines_find(capture);
	g_autofree uint32_t *lines = g_new(uint32_t, capture->place_count);
	g_autofree int64_t *own_costs = sum_own_costs(stacks);
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct row));

	for (uint32_t i = 0; i < capture->place_count; i++) {
		lines[i] = i;
		add_row(rows,
			(struct row){ routines[i], capture->places[i].line,
				      .costs = &own_costs[(size_t)i * width] },
			width);
	}

	/* Readers take the sum of the calls into a function for its inclusive cost. */
	g_auto(call_graph) graph = call_graph_new(stacks, lines, routines, ONCE_PER_CALLEE);

	for (guint i = 0; i < graph.calls->len; i++) {
		struct call call = g_array_index(graph.calls, struct call, i);

		add_row(rows,
			(struct row){ routines[call.caller], capture->places[call.caller].line,
				      call.callee, true, &graph.costs[(size_t)i * width] },
			width);
	}
	put_header(out, profile, stacks->metrics);
	put_rows(out, capture, rows, width);
}
