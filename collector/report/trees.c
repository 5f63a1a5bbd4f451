#include "collector/report/trees.h"

#include "collector/base/text.h"
#include "collector/report/labels.h"
#include "collector/report/moments.h"
#include "collector/report/sampled_findings.h"

enum { SHARE_WIDTH = 5, MIN_FIGURE_WIDTH = 8, MIN_NAME_WIDTH = 32, INDENT = 3 };

struct strokes {
	const char *fork, *last, *through, *blank;
};

static const struct strokes line_strokes = { "├─ ", "└─ ", "│  ", "   " };
static const struct strokes ascii_strokes = { "|- ", "`- ", "|  ", "   " };

static void put_heading(struct page *page, const struct profile *profile,
			const struct outline *outline)
{
	const struct outline_request *request = &outline->request;
	g_autofree char *metric = moment_with_name(profile, profile->query->metric);
	const char *ends = metric_is_of_waits(profile->query->metric) ? "each innermost function" :
			   metric_is_sampled(profile->query->metric)  ? "each function that ran" :
									"each call site";

	page_gap(page);
	page_title(page, STYLE_HEADING, request->callers ? "CALLERS" : "CALLEES");
	page_line(page, STYLE_PLAIN, PAGE_MARGIN, "of %s, %s %s",
		  request->function	   ?:
			  request->callers ? ends :
					     "the outermost functions",
		  outline->rows->len ? "by" : "none with any", metric);
}

/*
 * `levels` holds, for each fork above the row, whether a later branch passes by. A row without
 * siblings stands right below its parent, so that long chains of calls stay narrow.
 */
static void put_strokes(struct page *page, const GByteArray *levels, bool starts_branch)
{
	const struct strokes *strokes = page->terminal.utf8 ? &line_strokes : &ascii_strokes;
	unsigned fitting =
		(MAX(page_room(page), MIN_NAME_WIDTH + INDENT) - MIN_NAME_WIDTH) / INDENT;
	unsigned first = levels->len > fitting ? levels->len - fitting + 1 : 0;

	if (first)
		page_printf(page, STYLE_DIM, "%-*u", INDENT, first);
	for (guint i = first; i < levels->len; i++) {
		if (starts_branch && i == levels->len - 1)
			page_put(page, STYLE_DIM, levels->data[i] ? strokes->fork : strokes->last);
		else
			page_put(page, STYLE_DIM,
				 levels->data[i] ? strokes->through : strokes->blank);
	}
}

void trees_put(struct page *page, const struct profile *profile, const struct outline *outline)
{
	enum unit unit = metrics[profile->query->metric].unit;
	int64_t whole = profile->total.of[profile->query->metric];
	unsigned width = 2 + MAX(text_width(units_format(unit, whole).text), MIN_FIGURE_WIDTH);
	const char *ellipsis = text_ellipsis(page->terminal.utf8);
	g_autoptr(GByteArray) levels = g_byte_array_new();
	g_autofree uint32_t *levels_at_depth = g_new(uint32_t, outline->rows->len + 1);

	put_heading(page, profile, outline);
	for (guint i = 0; i < outline->rows->len; i++) {
		const struct outline_row *row =
			&g_array_index(outline->rows, struct outline_row, i);
		bool is_alone = row->depth && row->is_last && row[-1].depth < row->depth;
		bool starts_branch = row->depth && !is_alone;
		bool ends_here = i + 1 == outline->rows->len || row[1].depth <= row->depth;
		guint8 continues = !row->is_last;

		g_byte_array_set_size(levels, row->depth ? levels_at_depth[row->depth - 1] : 0);
		if (starts_branch)
			g_byte_array_append(levels, &continues, 1);
		levels_at_depth[row->depth] = levels->len;

		/* Figures are left off where they would only repeat the line above. */
		if (!row->is_only_child) {
			page_right(page, row->depth ? STYLE_PLAIN : STYLE_BOLD, width,
				   units_format(unit, row->total).text);
			page_right(page, STYLE_DIM, SHARE_WIDTH,
				   units_share(row->total, whole).text);
		}
		page_pad(page, width + SHARE_WIDTH + 2);
		put_strokes(page, levels, starts_branch);
		if (is_alone)
			page_put(page, STYLE_DIM, outline->request.callers ? "< " : "> ");
		label_put_site(page, profile->capture, row->site,
			       page_room(page) - MIN(page_room(page), 1 + text_width(ellipsis)));
		if (row->has_more && ends_here)
			page_printf(page, STYLE_DIM, " %s", ellipsis);
		page_end_line(page);
	}
	if (!outline->request.function)
		sampled_findings_put_rest(page, profile, profile->query->metric);
	else
		sampled_findings_put_idle(page, profile, profile->query->metric);
	if (outline->is_cut)
		page_line(page, STYLE_DIM, PAGE_MARGIN,
			  "Some branches are left out. More: -n, --depth, --min-percent");
}
