#include "collector/report/pool_findings.h"

#include "collector/analysis/pools.h"
#include "collector/base/text.h"
#include "collector/report/blind_spots.h"
#include "collector/report/json_keys.h"
#include "collector/report/labels.h"
#include "collector/report/rows.h"

enum { FIGURE_WIDTH = 13, MAX_NAME_WIDTH = 24, MIN_SITE_WIDTH = 20, SITES_OF_POOL = 3 };

/* In the order in which they get room. */
static const enum metric columns[] = { METRIC_PEAK_BYTES, METRIC_ALLOCS,      METRIC_ALLOC_BYTES,
				       METRIC_LIVE_BYTES, METRIC_LIVE_ALLOCS, METRIC_TEMP_ALLOCS };

static void put_name(struct page *page, const struct profile *profile, uint32_t pool,
		     unsigned width)
{
	g_autofree char *escaped =
		text_escape(profile->capture->pools[pool].name, page->terminal.utf8);
	g_autofree char *fitted = text_fit(escaped, page->whole_names ? G_MAXUINT : width,
					   TEXT_KEEP_END, page->terminal.utf8);

	page_printf(page, STYLE_BOLD, "  %s", *fitted ? fitted : "''");
}

static GPtrArray *rank_sites(const struct pool_costs *pool)
{
	return sites_rank(pool->sites,
			  pool->total.of[METRIC_PEAK_BYTES] ? METRIC_PEAK_BYTES : METRIC_ALLOCS);
}

static const char *why_none(const struct profile *profile)
{
	const struct capture *capture = profile->capture;

	if (capture->run->heap_off)
		return "not measured: --heap=off";
	if (capture->pool_count > 1)
		return "none in this selection";
	if (capture->pause_count > 1)
		return "none was used outside the pauses";
	return blind_spots_why_no_calls(profile) ?: "none; a program declares them with prof.h";
}

static void put_heading(struct page *page, const struct profile *profile, guint count)
{
	page_title(page, STYLE_HEADING, "POOLS");
	if (count)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN,
			  "%s, by own peak and in no total above; --pool NAME reports on one",
			  units_counted(count, "pool", "pools").text);
	else
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "%s", why_none(profile));
	page_end_line(page);
}

void pool_findings_put(struct page *page, const struct profile *profile, enum detail detail)
{
	static const unsigned rows[DETAILS] = { 1, 2, 3 };

	if (profile->capture->viewed_pool)
		return;

	g_autoptr(GArray) pools = pools_rank(profile);

	if (pools->len)
		put_heading(page, profile, pools->len);
	for (guint i = 0; i < MIN(pools->len, rows[detail]); i++) {
		const struct pool_costs *pool = &g_array_index(pools, struct pool_costs, i);
		g_autoptr(GPtrArray) sites = rank_sites(pool);

		page_right(page, STYLE_PLAIN, FIGURE_WIDTH,
			   units_bytes(pool->total.of[METRIC_PEAK_BYTES]).text);
		put_name(page, profile, pool->pool, MAX_NAME_WIDTH);
		findings_put_detail(page, units_counted(pool->total.of[METRIC_ALLOCS], "allocation",
							"allocations")
						  .text);
		if (sites->len && page_room(page) >= MIN_SITE_WIDTH) {
			page_put(page, STYLE_DIM, sites->len > 1 ? "  led by " : "  ");
			label_put_site(page, profile->capture,
				       ((const struct site_costs *)sites->pdata[0])->site,
				       page_room(page));
		}
		page_end_line(page);
	}
}

static void put_costs(struct page *page, enum style style, const struct costs *costs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		page_right(
			page, style, FIGURE_WIDTH,
			costs ? units_format(metrics[columns[i]].unit, costs->of[columns[i]]).text :
				metrics[columns[i]].name);
}

void pool_findings_put_table(struct page *page, const struct profile *profile, unsigned limit)
{
	g_autoptr(GArray) pools = pools_rank(profile);

	page_gap(page);
	put_heading(page, profile, pools->len);
	if (!pools->len)
		return;

	unsigned room = MAX(page_room(page), MAX_NAME_WIDTH) - MAX_NAME_WIDTH;
	size_t count = CLAMP(room / FIGURE_WIDTH, 1, G_N_ELEMENTS(columns));

	put_costs(page, STYLE_DIM, NULL, count);
	page_put(page, STYLE_DIM, "  pool, top call sites");
	page_end_line(page);
	for (guint i = 0; i < rows_within(pools->len, limit); i++) {
		const struct pool_costs *pool = &g_array_index(pools, struct pool_costs, i);
		g_autoptr(GPtrArray) sites = rank_sites(pool);

		put_costs(page, STYLE_PLAIN, &pool->total, count);
		put_name(page, profile, pool->pool, MAX(page_room(page), 3) - 2);
		page_end_line(page);
		for (guint j = 0; j < MIN(sites->len, SITES_OF_POOL); j++) {
			const struct site_costs *site = sites->pdata[j];

			put_costs(page, STYLE_DIM, &site->costs, count);
			page_put(page, STYLE_PLAIN, "    ");
			label_put_site(page, profile->capture, site->site, page_room(page));
			page_end_line(page);
		}
	}
}

static void write_totals(yajl_gen json, const struct costs *costs)
{
	json_open_object(json, "totals");
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (metrics[metric].source == METRIC_SOURCE_HEAP)
			json_integer(json, metrics[metric].name, costs->of[metric]);
	json_close_object(json);
}

void pool_findings_write(yajl_gen json, const struct profile *profile, unsigned limit)
{
	g_autoptr(GArray) pools = pools_rank(profile);

	json_string(json, "pool", profile->query->filter.pool);
	json_open_array(json, "pools");
	for (guint i = 0; i < rows_within(pools->len, limit); i++) {
		const struct pool_costs *pool = &g_array_index(pools, struct pool_costs, i);
		g_autoptr(GPtrArray) sites = sites_rank(pool->sites, METRIC_ALLOCS);

		json_open_object(json, NULL);
		json_string(json, "name", profile->capture->pools[pool->pool].name);
		write_totals(json, &pool->total);
		json_open_array(json, "sites");
		for (guint j = 0; j < rows_within(sites->len, limit); j++) {
			const struct site_costs *site = sites->pdata[j];

			json_open_object(json, NULL);
			json_write_site(json, profile->capture, site->site);
			write_totals(json, &site->costs);
			json_close_object(json);
		}
		json_close_array(json);
		json_close_object(json);
	}
	json_close_array(json);
}
