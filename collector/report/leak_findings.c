#include "collector/report/leak_findings.h"

#include "collector/report/labels.h"
#include "collector/report/rows.h"

enum {
	SUMMARY_REASONS = 2,
	SUMMARY_UNUSED = 3,
	BYTES_WIDTH = 10,
	COUNT_WIDTH = 11,
	MIN_CALLER_WIDTH = 24,
	CALLERS = 6,
};

static struct figure blocks_of(int64_t count)
{
	return units_counted(count, "block", "blocks");
}

static void put_totals(struct page *page, const struct profile *profile)
{
	const struct leak_view *view = &profile->leaks;
	int64_t blocks = profile->total.of[METRIC_LEAKED_ALLOCS];
	const char *more = blocks ? " more" : "";

	if (blocks) {
		findings_begin_section(page, profile, METRIC_LEAKED_BYTES, "LEAKS");
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " in %s", blocks_of(blocks).text);
	} else {
		page_title(page, STYLE_HEADING, "LEAKS");
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "none%s",
			  profile->leak_extent == MEASURED_PARTLY ? " in what was scanned" : "");
	}
	if (view->suppressed.blocks)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "; %s%s in %s suppressed",
			  units_bytes(view->suppressed.bytes).text, more,
			  blocks_of(view->suppressed.blocks).text);
	if (view->reachable.blocks)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " (%s%s is still reachable)",
			  units_bytes(view->reachable.bytes).text, more);
	page_end_line(page);
}

static void put_row(struct page *page, const struct profile *profile, const struct leak_site *site)
{
	g_autofree char *detail =
		g_strconcat(blocks_of(cost_sum(site->direct.blocks, site->indirect.blocks)).text,
			    site->direct.blocks ? NULL : ", indirect", NULL);

	findings_begin_row(page, profile, METRIC_LEAKED_BYTES,
			   cost_sum(site->direct.bytes, site->indirect.bytes));
	label_put_site(page, profile->capture, site->site, page_room(page));
	findings_put_detail(page, detail);
	page_end_line(page);
}

/* Programs of which the same is to be said. */
struct remark {
	const char *reason; /* why they were not scanned; NULL if the scan may have missed leaks */
	uint32_t first_image, count;
};

static GArray *gather_remarks(const struct profile *profile)
{
	GArray *remarks = g_array_new(FALSE, FALSE, sizeof(struct remark));
	g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);

	for (uint32_t i = 1; i < profile->capture->image_count; i++) {
		const char *reason =
			leaks_are_known(profile, i) ? NULL : leaks_why_unknown(profile, i);

		if (!leaks_are_expected(profile, i) ||
		    (!reason && !leaks_may_be_missed(profile, i)))
			continue;

		guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, reason ?: ""));

		if (!place) {
			place = g_array_append_vals(remarks, &(struct remark){ reason, i, 0 }, 1)
					->len;
			g_hash_table_insert(places, (char *)(reason ?: ""),
					    GUINT_TO_POINTER(place));
		}
		g_array_index(remarks, struct remark, place - 1).count++;
	}
	return remarks;
}

static void put_remark(struct page *page, const struct profile *profile, struct remark remark)
{
	const struct capture *capture = profile->capture;
	const struct capture_image *image = &capture->images[remark.first_image];
	g_autofree char *program = label_program(image->command);
	g_autoptr(GString) whom = g_string_new(NULL);
	/* The reason of a gap has no subject. */
	bool is_gap = remark.reason == capture->gaps[profile->leaks.gaps[image->process]].reason;

	if (capture->image_count > 2)
		g_string_printf(whom, " in %s (pid %u)", program,
				capture->processes[image->process].pid);
	if (remark.count > 1)
		g_string_append_printf(whom, " and %s more", units_count(remark.count - 1).text);
	page_pad(page, PAGE_MARGIN);
	if (remark.reason)
		page_wrap(page, STYLE_WARNING, PAGE_MARGIN, "not scanned%s, because%s %s",
			  whom->str, is_gap ? ":" : "", remark.reason);
	else
		page_wrap(page, STYLE_WARNING, PAGE_MARGIN,
			  "some may be missed%s, because not all blocks were known", whom->str);
	page_end_line(page);
}

static void put_remarks(struct page *page, const struct profile *profile, unsigned limit)
{
	g_autoptr(GArray) remarks = gather_remarks(profile);

	for (guint i = 0; i < rows_within(remarks->len, limit); i++)
		put_remark(page, profile, g_array_index(remarks, struct remark, i));
	if (page->column)
		page_end_line(page);
}

static void put_unused(struct page *page, const struct profile *profile, unsigned limit)
{
	const struct suppressions *suppressions = profile->query->suppressions;
	unsigned count = 0;

	for (uint32_t i = 0; suppressions && i < suppressions->count; i++) {
		const struct suppression *entry = &suppressions->at[i];

		if (profile->leaks.by_suppression[i].blocks || ++count > limit)
			continue;
		page_line(page, STYLE_DIM, PAGE_MARGIN, "unused: leak:%s (%s:%u)", entry->pattern,
			  entry->path, entry->line);
	}
	if (count > limit)
		page_line(page, STYLE_DIM, PAGE_MARGIN, "and %s more; --leaks lists them",
			  units_count(count - limit).text);
}

void leak_findings_put(struct page *page, const struct profile *profile, enum detail detail)
{
	static const unsigned rows[DETAILS] = { 2, 3, 4 };

	if (!profile->capture->run->seeks_leaks)
		return;
	if (profile->leak_extent == MEASURED_NOT) {
		page_title(page, STYLE_HEADING, "LEAKS");
		put_remarks(page, profile, SUMMARY_REASONS);
		return;
	}

	g_autoptr(GArray) sites = leaks_rank_sites(profile);

	put_totals(page, profile);
	for (guint i = 0; i < MIN(sites->len, rows[detail]); i++)
		put_row(page, profile, &g_array_index(sites, struct leak_site, i));
	put_remarks(page, profile, SUMMARY_REASONS);
	put_unused(page, profile, SUMMARY_UNUSED);
}

static void put_callers(struct page *page, const struct profile *profile, uint32_t node)
{
	const struct capture *capture = profile->capture;
	struct stack_end end =
		blame_stack_end(profile->blame, node, !profile->query->keep_wrappers);
	unsigned indent = BYTES_WIDTH + 3 * COUNT_WIDTH + 2, count = 0;

	while (end.node && count < CALLERS &&
	       !g_str_equal(capture->functions[capture->places[end.place].function].name, "main")) {
		if (!(end.place = capture->places[end.place].caller)) {
			end.node = capture->nodes[end.node].parent;
			end.place = capture->frames[capture->nodes[end.node].frame].place;
		}

		const struct capture_place *place = &capture->places[end.place];

		if (!end.node)
			break;
		if (blame_role(profile->blame, end.place) == ROLE_RUNTIME)
			continue;
		if (page->column && page_room(page) < MIN_CALLER_WIDTH)
			page_end_line(page);
		count++;
		page_pad(page, indent);
		page_put(page, STYLE_DIM, " < ");
		label_put_site(page, capture,
			       (struct site){ place->function, place->source, .line = place->line },
			       page_room(page));
	}
	if (page->column)
		page_end_line(page);
}

static void put_sites(struct page *page, const struct profile *profile, unsigned limit)
{
	g_autoptr(GArray) sites = leaks_rank_sites(profile);
	guint rows = rows_within(sites->len, limit);

	if (rows) {
		page_printf(page, STYLE_DIM, "%*s%*s%*s%*s  call site", BYTES_WIDTH, "direct",
			    COUNT_WIDTH, "blocks", COUNT_WIDTH, "indirect", COUNT_WIDTH, "blocks");
		page_end_line(page);
	}
	for (guint i = 0; i < rows; i++) {
		const struct leak_site *site = &g_array_index(sites, struct leak_site, i);
		const struct leak_tally *kinds[] = { &site->direct, &site->indirect };

		for (size_t j = 0; j < G_N_ELEMENTS(kinds); j++) {
			page_right(page, STYLE_PLAIN, j ? COUNT_WIDTH : BYTES_WIDTH,
				   kinds[j]->blocks ? units_bytes(kinds[j]->bytes).text : "");
			page_right(page, STYLE_PLAIN, COUNT_WIDTH,
				   kinds[j]->blocks ? units_count(kinds[j]->blocks).text : "");
		}
		page_pad(page, page->column + 2);
		label_put_site(page, profile->capture, site->site, page_room(page));
		page_end_line(page);
		put_callers(page, profile, site->node);
	}
	if (rows < sites->len)
		page_line(page, STYLE_DIM, PAGE_MARGIN, "and %s more; -n 0 lists all",
			  units_count(sites->len - rows).text);
}

static void put_suppressions(struct page *page, const struct profile *profile)
{
	const struct suppressions *suppressions = profile->query->suppressions;

	for (uint32_t i = 0; suppressions && i < suppressions->count; i++) {
		const struct suppression *entry = &suppressions->at[i];
		struct leak_tally tally = profile->leaks.by_suppression[i];

		if (!tally.blocks)
			continue;
		page_line(page, STYLE_PLAIN, PAGE_MARGIN, "suppressed: %s in %s by leak:%s (%s:%u)",
			  units_bytes(tally.bytes).text, blocks_of(tally.blocks).text,
			  entry->pattern, entry->path, entry->line);
	}
}

void leak_findings_put_table(struct page *page, const struct profile *profile, unsigned limit)
{
	page_gap(page);
	put_totals(page, profile);
	put_sites(page, profile, limit);
	put_remarks(page, profile, limit);
	put_suppressions(page, profile);
	put_unused(page, profile, G_MAXUINT);
}

bool leak_findings_matter(const struct profile *profile)
{
	return profile->total.of[METRIC_LEAKED_ALLOCS] || profile->leaks.suppressed.blocks;
}
