#include "collector/report/memory_findings.h"

#include "collector/base/text.h"
#include "collector/report/labels.h"
#include "collector/report/rows.h"

enum {
	NOTABLE_BYTES = 32 << 20,
	REMARKABLE_BYTES = 64 << 20,
	/* The kernel's mark is rough, and has the profiler's code in it. */
	PEAK_SLACK_BYTES = 2 << 20,
	SAME_HEIGHT_PERCENT = 96,
	OWN_ROW_PERCENT = 10,
	MIN_ROW_PERCENT = 3,
	WHOLE_PERCENT = 90,
	NOTABLE_ROWS = 3,
	REMARKABLE_ROWS = 4,
	FIGURE_WIDTH = 13,
	SHARE_WIDTH = 6,
	GAP = 2,
	MIN_PLACE_WIDTH = 24,
	MIN_COMMAND_WIDTH = 30,
};

static const char *const part_names[CAPTURE_HOLDING_KINDS] = {
	[CAPTURE_HOLDING_UNEXPLAINED] = "unexplained",
	[CAPTURE_HOLDING_LIVE] = "live heap",
	[CAPTURE_HOLDING_MAPPED] = "mmap",
	[CAPTURE_HOLDING_PINNED] = "freed but kept",
	[CAPTURE_HOLDING_KEPT] = "kept by the allocator, and not pinned",
	[CAPTURE_HOLDING_INHERITED] = "inherited by fork",
	[CAPTURE_HOLDING_FILES] = "files, code and static data",
	[CAPTURE_HOLDING_STACKS] = "stacks",
};

static bool is_near_peak(const struct memory_split *split)
{
	return split && split->is_near_peak;
}

bool memory_findings_matter(const struct memory_split *split)
{
	return is_near_peak(split) && split->bytes >= NOTABLE_BYTES;
}

const char *memory_findings_remark(const struct memory_split *split)
{
	if (!is_near_peak(split) || split->bytes < REMARKABLE_BYTES)
		return NULL;
	if (cost_reaches(memory_split_free_bytes(split), split->bytes, 50))
		return "Most resident memory is not live data.";
	if (cost_reaches(memory_split_free_bytes(split), split->bytes, 25))
		return "Much of the resident memory is freed but kept.";
	if (cost_reaches(split->parts[CAPTURE_HOLDING_MAPPED].bytes, split->bytes, 50))
		return "Most resident memory comes from mmap, not malloc.";
	if (cost_reaches(split->parts[CAPTURE_HOLDING_STACKS].bytes, split->bytes, 50))
		return "Most resident memory is stacks.";
	return NULL;
}

static void put_image(struct page *page, const struct profile *profile, uint32_t index)
{
	const struct capture_image *image = &profile->capture->images[index];

	if (page_room(page) < MIN_COMMAND_WIDTH) {
		page_end_line(page);
		page_pad(page, PAGE_MARGIN - 1);
	}
	page_put(page, STYLE_PLAIN, " ");
	label_put_process(page, image->command, profile->capture->processes[image->process].pid,
			  page_room(page));
}

/* A program that a process ran before an exec may be the one. */
static bool needs_naming(const struct profile *profile, uint32_t image)
{
	const struct capture *capture = profile->capture;

	return capture->process_count > 2 ||
	       image != profile->selection->last_images[capture->images[image].process];
}

static void put_unsplit(struct page *page, const struct profile *profile,
			const struct memory_split *split)
{
	const struct capture_process *process = &profile->capture->processes[split->peak_process];
	uint32_t image = process->rss_image ?: profile->selection->last_images[split->peak_process];

	if (process->rss != CAPTURE_RSS_FINAL || split->is_lower_bound ||
	    filter_has_window(&profile->query->filter))
		page_put(page, STYLE_PLAIN, "at least ");
	page_put(page, STYLE_BOLD, units_bytes(split->peak_bytes).text);
	if (split->peak_process && needs_naming(profile, image)) {
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " resident in");
		put_image(page, profile, image);
	} else {
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " resident at its highest");
	}
	page_end_line(page);
	if (split->peak_bytes >= REMARKABLE_BYTES && !is_near_peak(split))
		page_line(page, STYLE_DIM, PAGE_MARGIN, "Not split: %s.",
			  profile->resident.is_outside_window ?
				  "the scan of its pages lies outside the window" :
				  "that was over before its pages could be scanned");
}

static void put_total(struct page *page, const struct profile *profile,
		      const struct memory_split *split)
{
	const struct memory_member *largest = (const struct memory_member *)split->members->data;

	page_put(page, STYLE_BOLD, units_bytes(split->bytes).text);
	page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " resident at %s",
		  units_time((int64_t)split->snapshot->time_ns).text);
	if (split->is_lower_bound)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " (peak at least %s)",
			  units_bytes(split->peak_bytes).text);
	else if (!cost_reaches(split->bytes, split->peak_bytes, SAME_HEIGHT_PERCENT) &&
		 cost_difference(split->peak_bytes, split->bytes) > PEAK_SLACK_BYTES)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " (peak %s)",
			  units_bytes(split->peak_bytes).text);
	if (split->members->len > 1)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, ", %s of it",
			  units_bytes(largest->bytes).text);
	if (needs_naming(profile, largest->image)) {
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " in");
		put_image(page, profile, largest->image);
	}
	page_end_line(page);
}

/* Much is kept, and next to nothing is left of a heap that was as large. */
static bool is_after_teardown(const struct profile *profile, const struct memory_split *split)
{
	int64_t kept = split->parts[CAPTURE_HOLDING_KEPT].bytes;

	return cost_reaches(kept, split->bytes, 25) &&
	       cost_reaches(profile->total.of[METRIC_PEAK_BYTES], kept, 50) &&
	       !cost_reaches(split->parts[CAPTURE_HOLDING_LIVE].bytes, kept, MIN_ROW_PERCENT);
}

static void put_caveat(struct page *page, const struct profile *profile,
		       const struct memory_split *split)
{
	uint32_t flags = split->snapshot->flags;
	const char *text =
		flags & CAPTURE_SNAPSHOT_REFUSED ?
			"A process may not be looked into, so its memory is unexplained." :
		flags & CAPTURE_SNAPSHOT_CUT_SHORT ?
			"The scan was cut short; what it did not reach is unexplained." :
		flags & CAPTURE_SNAPSHOT_SAMPLED ?
			"Estimated: the scan had time for only a sample of the small blocks." :
		is_after_teardown(profile, split) ?
			"The heap was freed before the scan, so earlier pinning is not seen." :
			NULL;

	if (text)
		page_line(page, STYLE_DIM, PAGE_MARGIN, "%s", text);
}

/* One site of a part, or several pooled. */
struct row {
	enum capture_holding_kind kind;
	struct memory_site sum; /* its site is the first's */
	int64_t first_bytes;	/* 0 if it has no site */
	bool is_rest, is_under_heading;
	bool is_one_site; /* among others of its part */
	char *text;
};

static void row_clear(void *data)
{
	g_free(((struct row *)data)->text);
}

static GArray *rows_new(void)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));

	g_array_set_clear_func(rows, row_clear);
	return rows;
}

/* What is to be said of the row's blocks or mappings, or NULL. */
static char *describe_owners(const struct row *row)
{
	const struct memory_site *sum = &row->sum;

	if (row->kind == CAPTURE_HOLDING_PINNED && sum->count > 0)
		return g_strdup_printf("pinned by %s x %s", units_count(sum->count).text,
				       units_bytes(sum->size / sum->count).text);
	if (row->kind == CAPTURE_HOLDING_MAPPED &&
	    (row->is_under_heading || !cost_reaches(sum->bytes, sum->size, WHOLE_PERCENT)))
		return g_strdup_printf("of %s reserved", units_bytes(sum->size).text);
	if (row->kind == CAPTURE_HOLDING_LIVE && row->is_under_heading)
		return g_strdup_printf("%s, %s asked for",
				       units_counted(sum->count, "block", "blocks").text,
				       units_bytes(sum->size).text);
	return NULL;
}

static char *describe(const struct profile *profile, const struct memory_split *split,
		      const struct row *row)
{
	g_autofree char *owners = row->first_bytes ? describe_owners(row) : NULL;
	int64_t heap_peak = profile->total.of[METRIC_PEAK_BYTES];
	GString *text = g_string_new(row->is_rest ? "more " : NULL);

	if (row->is_under_heading)
		g_string_printf(text, "  %s", owners ?: "");
	else
		g_string_append_printf(text, "%s%s%s", part_names[row->kind], owners ? ", " : "",
				       owners ?: "");
	/* Freed memory was live once, which is the other half of its story. The peak is the whole
	 * heap's, and beside one of several sites would pass for that one's. */
	if (row->kind == CAPTURE_HOLDING_LIVE && !row->is_rest && !row->is_one_site &&
	    !row->is_under_heading && split->members->len == 1 && profile->peak.process &&
	    cost_reaches(memory_split_free_bytes(split), split->bytes, 25))
		g_string_append_printf(text, " (peak %s)", units_bytes(heap_peak).text);
	if (row->kind == CAPTURE_HOLDING_UNEXPLAINED && profile->capture->run->sample_bytes)
		g_string_append(text, ", with the whole heap, which was only sampled");
	else if (row->kind == CAPTURE_HOLDING_UNEXPLAINED && profile->heap != MEASURED_FULLY)
		g_string_append(text, ", with any heap that was not measured");
	else if (row->kind == CAPTURE_HOLDING_UNEXPLAINED && profile->capture->pause_count > 1)
		g_string_append(text, ", with whatever was allocated or mapped in a pause");
	return g_string_free(text, FALSE);
}

static void add_site(struct row *row, const struct memory_site *site)
{
	if (!row->first_bytes) {
		row->first_bytes = site->bytes;
		row->sum.site = site->site;
	}
	cost_add(&row->sum.bytes, site->bytes);
	cost_add(&row->sum.count, site->count);
	cost_add(&row->sum.size, site->size);
}

static void put_place(struct page *page, const struct profile *profile, const struct row *row,
		      unsigned column)
{
	page_pad(page, MAX(column, page->column + GAP));
	if (page_room(page) < MIN_PLACE_WIDTH) {
		page_end_line(page);
		page_pad(page, FIGURE_WIDTH + GAP);
	}
	if (!cost_reaches(row->first_bytes, row->sum.bytes, WHOLE_PERCENT))
		page_put(page, STYLE_DIM,
			 cost_reaches(row->first_bytes, row->sum.bytes, 50) ? "mostly " :
									      "partly ");
	label_put_site(page, profile->capture, row->sum.site, page_room(page));
}

static void put_rows(struct page *page, const struct profile *profile,
		     const struct memory_split *split, GArray *rows)
{
	unsigned start = FIGURE_WIDTH + SHARE_WIDTH + GAP, widest = 0;

	for (guint i = 0; i < rows->len; i++) {
		struct row *row = &g_array_index(rows, struct row, i);

		row->text = describe(profile, split, row);
		widest = MAX(widest, row->first_bytes ? text_width(row->text) : 0);
	}
	/* The places line up only where that leaves them room. */
	if (start + widest + GAP + MIN_PLACE_WIDTH > page->terminal.width)
		widest = 0;
	for (guint i = 0; i < rows->len; i++) {
		const struct row *row = &g_array_index(rows, struct row, i);

		page_right(page, STYLE_PLAIN, FIGURE_WIDTH, units_bytes(row->sum.bytes).text);
		page_right(page, STYLE_DIM, SHARE_WIDTH,
			   units_share(row->sum.bytes, split->bytes).text);
		page_pad(page, start);
		page_wrap(page, row->is_under_heading ? STYLE_DIM : STYLE_PLAIN, start, "%s",
			  row->text);
		if (row->first_bytes)
			put_place(page, profile, row, start + widest + GAP);
		page_end_line(page);
	}
}

static int compare_rows(const void *left, const void *right)
{
	return cost_order(((const struct row *)left)->sum.bytes,
			  ((const struct row *)right)->sum.bytes);
}

/* Large sites get rows of their own, unless the rest of the part is larger than any. */
static guint count_own_rows(const struct memory_split *split, const struct memory_part *part)
{
	const struct memory_site *sites = (const struct memory_site *)part->sites->data;
	int64_t rest = part->bytes;
	guint count = 0;

	while (count < part->sites->len &&
	       cost_reaches(sites[count].bytes, split->bytes, OWN_ROW_PERCENT))
		rest = cost_difference(rest, sites[count++].bytes);
	return count && rest <= sites[0].bytes ? count : 0;
}

static void add_summary_rows(GArray *rows, const struct memory_split *split,
			     enum capture_holding_kind kind)
{
	const struct memory_part *part = &split->parts[kind];
	guint own_count = count_own_rows(split, part);
	struct row rest = { kind, .sum.bytes = part->sites->len ? 0 : part->bytes,
			    .is_rest = own_count };

	for (guint i = 0; i < part->sites->len; i++) {
		struct row own = { .kind = kind, .is_one_site = own_count > 1 };

		add_site(i < own_count ? &own : &rest,
			 &g_array_index(part->sites, struct memory_site, i));
		if (i < own_count)
			g_array_append_val(rows, own);
	}
	/* How little is live is the point, if most is not. */
	if (cost_reaches(rest.sum.bytes, split->bytes, MIN_ROW_PERCENT) ||
	    (kind == CAPTURE_HOLDING_LIVE && rest.sum.bytes && !rest.is_rest &&
	     memory_findings_remark(split)))
		g_array_append_val(rows, rest);
}

void memory_findings_put(struct page *page, const struct profile *profile,
			 const struct memory_split *split, enum detail detail)
{
	g_autoptr(GArray) rows = rows_new();

	if (!split)
		return;
	page_title(page, STYLE_HEADING, "MEMORY");
	if (!memory_findings_matter(split)) {
		put_unsplit(page, profile, split);
		return;
	}
	put_total(page, profile, split);
	for (enum capture_holding_kind kind = 0; kind < CAPTURE_HOLDING_KINDS; kind++)
		add_summary_rows(rows, split, kind);
	g_array_sort(rows, compare_rows);
	g_array_set_size(rows, MIN(rows->len, memory_findings_remark(split) ? REMARKABLE_ROWS :
					      detail == DETAIL_LEAST	    ? 1 :
									      NOTABLE_ROWS));
	put_rows(page, profile, split, rows);
	if (rows->len)
		put_caveat(page, profile, split);
}

static void put_members(struct page *page, const struct profile *profile,
			const struct memory_split *split, unsigned limit)
{
	page_line(page, STYLE_PLAIN, PAGE_MARGIN, "by process, with a shared page in the oldest");
	for (guint i = 0; i < rows_within(split->members->len, limit); i++) {
		struct memory_member member =
			g_array_index(split->members, struct memory_member, i);

		page_right(page, STYLE_PLAIN, FIGURE_WIDTH, units_bytes(member.bytes).text);
		page_right(page, STYLE_DIM, SHARE_WIDTH,
			   units_share(member.bytes, split->bytes).text);
		page_put(page, STYLE_PLAIN, " ");
		put_image(page, profile, member.image);
		page_end_line(page);
	}
}

void memory_findings_put_table(struct page *page, const struct profile *profile, unsigned limit)
{
	g_autoptr(memory_split) split = memory_split_new(profile);
	g_autoptr(GArray) parts = rows_new(), rows = rows_new();

	page_gap(page);
	page_title(page, STYLE_HEADING, "RESIDENT");
	put_total(page, profile, split);
	for (enum capture_holding_kind kind = 0; kind < CAPTURE_HOLDING_KINDS; kind++)
		if (split->parts[kind].bytes)
			g_array_append_vals(parts,
					    &(struct row){ .kind = kind,
							   .sum.bytes = split->parts[kind].bytes },
					    1);
	g_array_sort(parts, compare_rows);
	for (guint i = 0; i < parts->len; i++) {
		struct row part = g_array_index(parts, struct row, i);
		const GArray *sites = split->parts[part.kind].sites;

		g_array_append_val(rows, part);
		for (guint j = 0; j < rows_within(sites->len, limit); j++) {
			struct row row = { .kind = part.kind, .is_under_heading = true };

			add_site(&row, &g_array_index(sites, struct memory_site, j));
			if (!limit || cost_reaches(row.sum.bytes, split->bytes, 0.5))
				g_array_append_val(rows, row);
		}
	}
	put_rows(page, profile, split, rows);
	put_caveat(page, profile, split);
	if (split->members->len > 1)
		put_members(page, profile, split, limit);
}
