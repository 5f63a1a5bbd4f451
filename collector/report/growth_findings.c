#include "collector/report/growth_findings.h"

#include "collector/report/findings.h"
#include "collector/report/json_keys.h"
#include "collector/report/labels.h"
#include "collector/report/rows.h"

/* Much grows while a short job runs, and none of that is news. */
#define SUMMARY_MIN_NS INT64_C(8000000000)

enum { SUMMARY_ROWS = 2, RATE_WIDTH = 15, FIGURE_WIDTH = 11, NAME_WIDTH = 36 };

static struct figure rate_figure(const struct growth *growth)
{
	double per_second = MIN(growth_bytes_per_second(growth), 0x1p60);
	bool is_slow = per_second < 100;
	struct figure figure;

	g_snprintf(figure.text, sizeof(figure.text), "+%s/%s",
		   units_bytes((int64_t)(per_second * (is_slow ? 3600 : 1))).text,
		   is_slow ? "h" : "s");
	return figure;
}

static void put_site(struct page *page, const struct profile *profile, const struct growth *growth)
{
	const struct capture *capture = profile->capture;
	const struct capture_image *image = &capture->images[growth->image];

	page_pad(page, page->column + 2);
	label_put_site(page, capture, growth->site, page_room(page));
	if (profile->selection->process_count > 1) {
		g_autofree char *program = label_program(image->command);
		g_autofree char *process = g_strdup_printf("in %s (pid %u)", program,
							   capture->processes[image->process].pid);

		findings_put_detail(page, process);
	}
	page_end_line(page);
}

void growth_findings_put(struct page *page, const struct profile *profile)
{
	if (selection_span_ns(profile->selection) < SUMMARY_MIN_NS)
		return;

	g_autoptr(GArray) ranked = growth_rank(profile);
	unsigned rows = 0;

	for (guint i = 0; i < ranked->len && rows < SUMMARY_ROWS; i++) {
		const struct growth *growth = &g_array_index(ranked, struct growth, i);

		if (growth->span_ns < SUMMARY_MIN_NS)
			continue;
		if (!rows++) {
			page_title(page, STYLE_HEADING, "GROWING");
			page_line(page, STYLE_PLAIN, PAGE_MARGIN,
				  "live heap that kept rising, which may be a leak");
		}
		page_right(page, STYLE_PLAIN, RATE_WIDTH + 4, rate_figure(growth).text);
		put_site(page, profile, growth);
	}
}

static void put_trend(struct page *page, const struct growth *growth)
{
	static const char *const levels[][8] = { { "_", "_", ".", "-", "-", "=", "*", "#" },
						 { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" } };
	unsigned end = page->column + 2 + GROWTH_PERIODS;
	int64_t lowest = INT64_MAX, highest = INT64_MIN;

	for (unsigned i = 0; i < growth->period_count; i++) {
		lowest = MIN(lowest, growth->floors[i].bytes);
		highest = MAX(highest, growth->floors[i].bytes);
	}
	page_pad(page, page->column + 2);
	for (unsigned i = 0; i < growth->period_count; i++) {
		double height = ((double)growth->floors[i].bytes - (double)lowest) /
				MAX((double)highest - (double)lowest, 1);

		page_put(page, STYLE_BAR, levels[page->terminal.utf8][(unsigned)(height * 7.99)]);
	}
	page_pad(page, end);
}

static void put_rows(struct page *page, const struct profile *profile, const GArray *ranked,
		     unsigned limit)
{
	bool has_trend =
		page_room(page) >= RATE_WIDTH + 2 * FIGURE_WIDTH + GROWTH_PERIODS + NAME_WIDTH;

	page_right(page, STYLE_DIM, RATE_WIDTH, "rate");
	page_right(page, STYLE_DIM, FIGURE_WIDTH, "gained");
	page_right(page, STYLE_DIM, FIGURE_WIDTH, "blocks");
	page_printf(page, STYLE_DIM, "  %-*scall site", has_trend ? GROWTH_PERIODS + 2 : 0,
		    has_trend ? "over time" : "");
	page_end_line(page);
	for (guint i = 0; i < rows_within(ranked->len, limit); i++) {
		const struct growth *growth = &g_array_index(ranked, struct growth, i);

		page_right(page, STYLE_PLAIN, RATE_WIDTH, rate_figure(growth).text);
		page_right(page, STYLE_PLAIN, FIGURE_WIDTH, units_bytes(growth->gain.bytes).text);
		page_right(page, STYLE_PLAIN, FIGURE_WIDTH, units_count(growth->gain.blocks).text);
		if (has_trend)
			put_trend(page, growth);
		put_site(page, profile, growth);
	}
}

void growth_findings_put_table(struct page *page, const struct profile *profile, unsigned limit,
			       bool is_asked_for)
{
	g_autoptr(GArray) ranked = growth_rank(profile);

	if (!ranked->len && !is_asked_for)
		return;
	page_gap(page);
	page_title(page, STYLE_HEADING, "GROWTH");
	if (!growth_is_knowable(profile))
		page_wrap(
			page, STYLE_PLAIN, PAGE_MARGIN,
			"unknown: no program was followed for %s and through %d slices of the heap",
			units_time(GROWTH_MIN_NS).text, GROWTH_MIN_PERIODS);
	else if (!ranked->len)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN,
			  "no call site's live heap rose steadily%s",
			  profile->capture->run->sample_bytes && !profile->capture->viewed_pool ?
				  " in the samples, which miss slow growth" :
				  "");
	else
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "%s whose live heap rose steadily",
			  units_counted(ranked->len, "call site", "call sites").text);
	page_end_line(page);
	if (ranked->len)
		put_rows(page, profile, ranked, limit);
}

void growth_findings_write(yajl_gen json, const struct profile *profile, unsigned limit)
{
	const struct capture *capture = profile->capture;

	if (!growth_is_knowable(profile)) {
		json_null(json, "growth");
		return;
	}

	g_autoptr(GArray) ranked = growth_rank(profile);

	json_open_array(json, "growth");
	for (guint i = 0; i < rows_within(ranked->len, limit); i++) {
		const struct growth *growth = &g_array_index(ranked, struct growth, i);

		json_open_object(json, NULL);
		json_write_site(json, capture, growth->site);
		json_integer(json, "pid",
			     capture->processes[capture->images[growth->image].process].pid);
		json_integer(json, "gained_bytes", growth->gain.bytes);
		json_integer(json, "gained_blocks", growth->gain.blocks);
		json_integer(json, "span_ns", growth->span_ns);
		json_close_object(json);
	}
	json_close_array(json);
}
