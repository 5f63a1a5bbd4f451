/* A call graph for Graphviz, pruned to what can be laid out and read. */
#include <math.h>

#include "collector/analysis/names.h"
#include "collector/base/text.h"
#include "collector/export/call_graph.h"
#include "collector/export/notes.h"
#include "collector/export/writers.h"

enum { MAX_BOXES = 80, MAX_ARROWS = 160 };
enum { LABEL_WIDTH = 48, NOTE_WIDTH = 120, TOOLTIP_WIDTH = 1000 };

struct drawing {
	FILE *out;
	const struct capture *capture;
	enum unit unit;
	int64_t total, highest_self;
};

/* `text` is escaped for a terminal, and so is one line of UTF-8. */
static void put_quoted(FILE *out, const char *text, unsigned width)
{
	g_autofree char *fitted = text_fit(text, width, TEXT_KEEP_START, true);

	for (const char *at = fitted; *at; at++) {
		if (*at == '"' || *at == '\\')
			putc('\\', out);
		putc(*at, out);
		if (*at == '&')
			fputs("amp;", out);
	}
}

static void put_name(FILE *out, const char *bytes, unsigned width)
{
	/* Characters without a width could pass Graphviz's limit of 16 KiB for a string. */
	g_autofree char *start = g_strndup(bytes, 1500);
	g_autofree char *text = text_escape(start, true);

	put_quoted(out, text, width);
}

/* From grey to dark orange, which differ in lightness too. Graphviz reads no decimal comma. */
static void put_colour(FILE *out, const char *key, double heat, bool is_fill)
{
	static const double ends[2][2][3] = { { { 150, 150, 150 }, { 160, 55, 0 } },
					      { { 246, 246, 246 }, { 255, 190, 125 } } };

	fprintf(out, " %s=\"#", key);
	for (unsigned i = 0; i < 3; i++)
		fprintf(out, "%02x",
			(unsigned)(ends[is_fill][0][i] * (1 - heat) + ends[is_fill][1][i] * heat));
	putc('"', out);
}

static void put_box(const struct drawing *drawing, const struct function_costs *box)
{
	const struct capture *capture = drawing->capture;
	const struct capture_function *function = &capture->functions[box->function];
	const char *name = box->function ? function->name : place_name(capture, 0);
	const char *file = box->source ? capture->sources[box->source].path :
					 capture->modules[function->module].path;
	g_autofree char *short_name = name_shorten(name);
	double heat = sqrt(cost_fraction(box->total, drawing->total));
	FILE *out = drawing->out;

	fprintf(out, "  f%u [label=\"", box->function);
	put_name(out, short_name, LABEL_WIDTH);
	if (*file && function->named) {
		fputs("\\n", out);
		put_name(out, text_basename(file), LABEL_WIDTH);
	}
	if (box->self)
		fprintf(out, "\\nself %s (%s)", units_format(drawing->unit, box->self).text,
			units_share(box->self, drawing->total).text);
	fprintf(out, "\\ntotal %s (%s)\" tooltip=\"", units_format(drawing->unit, box->total).text,
		units_share(box->total, drawing->total).text);
	put_name(out, name, TOOLTIP_WIDTH);
	fprintf(out, "\" fontsize=%d",
		10 + (int)(14 * sqrt(cost_fraction(box->self, drawing->highest_self))));
	put_colour(out, "color", heat, false);
	put_colour(out, "fillcolor", heat, true);
	fputs("];\n", out);
}

static void put_arrow(const struct drawing *drawing, struct call call, int64_t cost)
{
	double share = cost_fraction(cost, drawing->total);

	fprintf(drawing->out, "  f%u -> f%u [label=\" %s\" penwidth=%d weight=%d%s",
		drawing->capture->places[call.caller].function,
		drawing->capture->places[call.callee].function,
		units_format(drawing->unit, cost).text, 1 + (int)(5 * share),
		1 + (int)(100 * share), call.is_direct ? "" : " style=dashed");
	put_colour(drawing->out, "color", sqrt(share), false);
	fputs("];\n", drawing->out);
}

static void put_legend(const struct drawing *drawing, const struct profile *profile, guint shown,
		       guint functions)
{
	FILE *out = drawing->out;
	g_autofree char *command = title_of_run(profile->capture);
	g_autofree char *metric = title_of_metric(profile, profile->query->metric);
	g_auto(GStrv) notes = notes_new(profile, (struct metric_list){ 0 });

	fputs("  label=\"", out);
	put_name(out, command, NOTE_WIDTH);
	fputs("\\l", out);
	put_quoted(out, metric, NOTE_WIDTH);
	fprintf(out, ": %s in all\\l", units_format(drawing->unit, drawing->total).text);
	if (shown < functions)
		fprintf(out, "%u of %s functions; a dashed arrow passes through others\\l", shown,
			units_count(functions).text);
	for (char **note = notes; *note; note++) {
		/* Strings are joined by +, and the limit is for each. */
		fputs("\" + \"", out);
		put_quoted(out, *note, NOTE_WIDTH);
		fputs("\\l", out);
	}
	fputs("\";\n", out);
}

/* A function that only passes its cost on matters less than one of the same total that does not. */
static int compare_boxes(const void *left, const void *right)
{
	const struct function_costs *a = left, *b = right;

	return cost_order(a->total / 16 + a->self / 2, b->total / 16 + b->self / 2);
}

/* Of struct function_costs. */
static GArray *choose_boxes(const GArray *ranked, int64_t total, double min_percent)
{
	GArray *boxes = g_array_new(FALSE, FALSE, sizeof(struct function_costs));

	for (guint i = 0; i < ranked->len; i++) {
		const struct function_costs *box = &g_array_index(ranked, struct function_costs, i);

		if (box->total > 0 && cost_reaches(box->total, total, min_percent))
			g_array_append_val(boxes, *box);
	}
	g_array_sort(boxes, compare_boxes);
	return min_percent > 0 ? g_array_set_size(boxes, MIN(boxes->len, MAX_BOXES)) : boxes;
}

/* By place: one place for all of its function, if that has a box. Free with g_free(). */
static uint32_t *find_ends(const struct capture *capture, const GArray *boxes)
{
	g_autofree bool *has_box = g_new0(bool, capture->function_count);
	g_autofree uint32_t *firsts = g_new0(uint32_t, capture->function_count);
	uint32_t *ends = g_new(uint32_t, capture->place_count);

	for (guint i = 0; i < boxes->len; i++)
		has_box[g_array_index(boxes, struct function_costs, i).function] = true;
	for (uint32_t i = 0; i < capture->place_count; i++) {
		uint32_t function = capture->places[i].function;

		firsts[function] = firsts[function] ?: i;
		ends[i] = has_box[function] ? firsts[function] : CALL_GRAPH_SKIP;
	}
	return ends;
}

static int compare_arrows(const void *left, const void *right, void *costs)
{
	return cost_order(((const int64_t *)costs)[*(const guint *)left],
			  ((const int64_t *)costs)[*(const guint *)right]);
}

/* The heaviest, and for each box the heaviest that leads to it, so that none is left adrift. */
static void put_arrows(const struct drawing *drawing, const struct call_graph *graph,
		       double min_percent)
{
	g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(guint));
	g_autofree bool *is_reached = g_new0(bool, drawing->capture->place_count);

	for (guint i = 0; i < graph->calls->len; i++)
		if (graph->costs[i] > 0)
			g_array_append_val(order, i);
	g_array_sort_with_data(order, compare_arrows, graph->costs);
	for (guint i = 0; i < order->len; i++) {
		guint index = g_array_index(order, guint, i);
		struct call call = g_array_index(graph->calls, struct call, index);
		bool is_heavy = i < MAX_ARROWS &&
				cost_reaches(graph->costs[index], drawing->total, min_percent);

		if (is_heavy || min_percent <= 0 ||
		    (!is_reached[call.callee] && call.caller != call.callee))
			put_arrow(drawing, call, graph->costs[index]);
		is_reached[call.callee] |= call.caller != call.callee;
	}
}

void dot_write(FILE *out, const struct export_job *job)
{
	const struct profile *profile = job->profile;
	enum metric metric = profile->query->metric;
	struct stacks *stacks = job->stacks;
	struct drawing drawing = { out, profile->capture, metrics[metric].unit,
				   .total = profile->total.of[metric] };

	stacks_sum(stacks, metric);

	g_autoptr(GArray) ranked = function_tree_rank(stacks->tree, false);
	g_autoptr(GArray) boxes = choose_boxes(ranked, drawing.total, job->options->min_percent);
	g_autofree uint32_t *ends = find_ends(profile->capture, boxes);
	g_auto(call_graph) graph = call_graph_new(stacks, ends, ends, ONCE_PER_CALL);

	if (ranked->len)
		drawing.highest_self = g_array_index(ranked, struct function_costs, 0).self;
	fputs("digraph prof {\n"
	      "  graph [fontname=Helvetica labelloc=t labeljust=l ranksep=0.3];\n"
	      "  node [fontname=Helvetica shape=box style=\"filled,rounded\"];\n"
	      "  edge [fontname=Helvetica fontsize=10];\n",
	      out);
	put_legend(&drawing, profile, boxes->len, ranked->len);
	for (guint i = 0; i < boxes->len; i++)
		put_box(&drawing, &g_array_index(boxes, struct function_costs, i));
	put_arrows(&drawing, &graph, job->options->min_percent);
	fputs("}\n", out);
}
