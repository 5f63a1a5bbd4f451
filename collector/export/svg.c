/* A flame graph in one SVG file. It can be read as it is; flame.js adds zoom and search. */
#include "collector/analysis/names.h"
#include "collector/base/text.h"
#include "collector/export/notes.h"
#include "collector/export/output.h"
#include "collector/export/stack_walk.h"
#include "collector/export/writers.h"

enum { WIDTH = 1200, MARGIN = 10, HEADER_HEIGHT = 76, ROW_HEIGHT = 18, NOTE_HEIGHT = 16 };
enum { CHARACTER_WIDTH = 7, TEXT_INSET = 4, TITLE_COLUMNS = 100, NOTE_COLUMNS = 175 };
enum { TOOLTIP_COLUMNS = 2000 };

#define ROOT_FRAME UINT32_MAX

__asm__(".pushsection .rodata\n"
	"flame_script: .incbin \"collector/export/flame.js\"\n"
	".byte 0\n"
	".popsection");
extern const char flame_script[] __attribute__((visibility("hidden")));

struct box {
	uint32_t frame, depth;
	int64_t start, cost;
};

struct drawing {
	FILE *out;
	const struct profile *profile;
	double min_percent;
	int64_t total;
	GArray *boxes; /* of struct box */
	uint32_t depth;
};

/* `text` is escaped for a terminal, which leaves no character that XML forbids. */
static void put_xml(FILE *out, const char *text, unsigned columns)
{
	g_autofree char *fitted = text_fit(text, columns, TEXT_KEEP_START, true);
	g_autofree char *escaped = g_markup_escape_text(fitted, -1);

	put(out, escaped);
}

/* Ends the open boxes past the first `kept`, at the total so far. */
static void close_boxes(struct drawing *drawing, GArray *open, guint kept, int64_t whole)
{
	for (guint i = open->len; i-- > kept;) {
		struct box box = g_array_index(open, struct box, i);

		box.cost = cost_difference(drawing->total, box.start);
		if (cost_reaches(box.cost, whole, drawing->min_percent)) {
			g_array_append_val(drawing->boxes, box);
			drawing->depth = MAX(drawing->depth, box.depth);
		}
	}
	g_array_set_size(open, kept);
}

static void find_boxes(struct drawing *drawing, const struct export_job *job)
{
	enum metric metric = drawing->profile->query->metric;
	int64_t whole = drawing->profile->total.of[metric];
	const struct stacks *stacks = job->stacks;
	g_autofree uint32_t *orders = orders_by_name(stacks->tree);
	g_autoptr(GArray) shares = shares_of_metric(stacks, metric, job->options, orders);
	g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(struct box));
	g_auto(stack_walk) walk = stack_walk_begin(stacks);

	for (guint i = 0; i < shares->len; i++) {
		struct share share = g_array_index(shares, struct share, i);

		stack_walk_move(&walk, share);
		close_boxes(drawing, open, walk.kept, whole);
		while (open->len < walk.frames->len) {
			struct box box = { g_array_index(walk.frames, uint32_t, open->len),
					   open->len + 1, .start = drawing->total };

			g_array_append_val(open, box);
		}
		cost_add(&drawing->total, share.cost);
	}
	close_boxes(drawing, open, 0, whole);
}

/* The hue tells the program from the runtime and the kernel, and the name picks a shade of it. */
static void put_fill(const struct drawing *drawing, uint32_t frame, const char *name)
{
	static const unsigned shades[][2][3] = {
		[CODE_PROGRAM] = { { 250, 150, 90 }, { 255, 214, 110 } },
		[CODE_RUNTIME] = { { 165, 196, 230 }, { 200, 222, 242 } },
		[CODE_KERNEL] = { { 196, 172, 226 }, { 220, 202, 240 } },
		[CODE_NONE] = { { 214, 214, 214 }, { 214, 214, 214 } },
	};
	enum code kind = frame_is_place(drawing->profile->capture, frame) ?
				 place_code(drawing->profile, frame) :
				 CODE_NONE;
	unsigned mix = g_str_hash(name) * 2654435761U >> 24;

	put(drawing->out, " fill=\"#");
	for (unsigned i = 0; i < 3; i++)
		fprintf(drawing->out, "%02x",
			(shades[kind][0][i] * (255 - mix) + shades[kind][1][i] * mix) / 255);
	put(drawing->out, "\"");
}

static void put_percent(const struct drawing *drawing, const char *key, int64_t cost)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	fprintf(drawing->out, " %s=\"%s%%\"", key,
		g_ascii_formatd(text, sizeof(text), "%.4f",
				cost_fraction(cost, drawing->total) * 100));
}

static void put_box(const struct drawing *drawing, struct box box)
{
	const struct metric_info *metric = &metrics[drawing->profile->query->metric];
	FILE *out = drawing->out;
	g_autofree char *bytes =
		box.frame == ROOT_FRAME ? g_strdup("all") : frame_name(drawing->profile, box.frame);
	g_autofree char *short_bytes = frame_is_place(drawing->profile->capture, box.frame) ?
					       name_shorten(bytes) :
					       g_strdup(bytes);
	g_autofree char *name = text_escape(bytes, true), *label = text_escape(short_bytes, true);
	double percent = cost_fraction(box.cost, drawing->total) * 100;
	char share[G_ASCII_DTOSTR_BUF_SIZE];
	double room = cost_fraction(box.cost, drawing->total) * (WIDTH - 2 * MARGIN) - TEXT_INSET;
	unsigned columns = (unsigned)MAX(room / CHARACTER_WIDTH, 0);

	put(out, "<svg");
	put_percent(drawing, "x", box.start);
	put_percent(drawing, "width", box.cost);
	fprintf(out, " y=\"%u\" height=\"%d\"", box.depth * ROW_HEIGHT, ROW_HEIGHT - 1);
	put_integer(out, " data-start=\"", box.start);
	put_integer(out, "\" data-cost=\"", box.cost);
	put(out, "\" data-label=\"");
	put_xml(out, label, NOTE_COLUMNS);
	put(out, "\"><title>");
	put_xml(out, name, TOOLTIP_COLUMNS);
	fprintf(out, " (%s%s%s, %s%%)</title><rect width=\"100%%\" height=\"100%%\"",
		units_format(metric->unit, box.cost).text, metric->unit == UNIT_COUNT ? " " : "",
		metric->unit == UNIT_COUNT ? metric->name : "",
		percent < 0.01 ? "&lt;0.01" :
				 g_ascii_formatd(share, sizeof(share), "%.2f", percent));
	put_fill(drawing, box.frame, name);
	fprintf(out, "/><text x=\"%d\" y=\"13\">", TEXT_INSET);
	if (columns >= 3)
		put_xml(out, label, columns);
	put(out, "</text></svg>\n");
}

static void put_line(FILE *out, const char *attributes, unsigned y, const char *text,
		     unsigned columns)
{
	fprintf(out, "<text %s x=\"%d\" y=\"%u\">", attributes, MARGIN, y);
	put_xml(out, text, columns);
	put(out, "</text>\n");
}

static void put_header(const struct drawing *drawing, unsigned height)
{
	const struct profile *profile = drawing->profile;
	enum metric metric = profile->query->metric;
	g_autofree char *command = title_of_run(profile->capture);
	g_autofree char *title = title_of_metric(profile, metric);
	g_autofree char *summary =
		g_strdup_printf("%s: %s", title,
				units_format(metrics[metric].unit, profile->total.of[metric]).text);
	FILE *out = drawing->out;

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\">\n<title>",
		WIDTH, height);
	put_xml(out, command, TITLE_COLUMNS);
	put(out, "</title>\n<style>\n"
		 "text { font: 12px Helvetica, Arial, sans-serif; fill: #1b1b1b }\n"
		 "#command { font-size: 16px; font-weight: bold }\n"
		 ".note, #details { fill: #555 }\n"
		 "#boxes svg { cursor: pointer }\n"
		 "#boxes rect { stroke: #fff; stroke-width: 1; stroke-opacity: 0.6 }\n"
		 "#boxes svg:hover rect { stroke: #000; stroke-width: 2 }\n"
		 "#boxes .above { opacity: 0.55 }\n"
		 "#boxes .match rect { fill: #7a1fa2 }\n"
		 "#boxes .match text { fill: #fff }\n"
		 "</style>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
	put_line(out, "id=\"command\"", 24, command, TITLE_COLUMNS);
	put_line(out, "id=\"metric\"", 44, summary, NOTE_COLUMNS);
	put_line(out, "id=\"details\"", 66, "", NOTE_COLUMNS);
}

void svg_write(FILE *out, const struct export_job *job)
{
	const struct profile *profile = job->profile;
	g_autoptr(GArray) boxes = g_array_new(FALSE, FALSE, sizeof(struct box));
	g_auto(GStrv) notes = notes_new(profile, (struct metric_list){ 0 });
	struct drawing drawing = { out, profile, job->options->min_percent, .boxes = boxes };

	find_boxes(&drawing, job);

	unsigned graph_height = (drawing.depth + 1) * ROW_HEIGHT;
	unsigned y = HEADER_HEIGHT + graph_height + MARGIN;

	put_header(&drawing, y + g_strv_length(notes) * NOTE_HEIGHT + MARGIN);
	fprintf(out, "<svg id=\"boxes\" x=\"0.8%%\" y=\"%d\" width=\"98.4%%\" height=\"%u\">\n",
		HEADER_HEIGHT, graph_height);
	if (drawing.total > 0)
		put_box(&drawing, (struct box){ .frame = ROOT_FRAME, .cost = drawing.total });
	for (guint i = boxes->len; i-- > 0 && !ferror(out);)
		put_box(&drawing, g_array_index(boxes, struct box, i));
	put(out, "</svg>\n");
	for (char **note = notes; *note; note++)
		put_line(out, "class=\"note\"", y += NOTE_HEIGHT, *note, NOTE_COLUMNS);
	fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
}
