#include "collector/report/tables.h"

#include "collector/analysis/function_tree.h"
#include "collector/report/columns.h"
#include "collector/report/estimates.h"
#include "collector/report/labels.h"
#include "collector/report/moments.h"
#include "collector/report/rows.h"
#include "collector/report/sampled_findings.h"

static void put_site_and_end(struct page *page, const struct profile *profile, struct site site)
{
	page_pad(page, page->column + COLUMN_GAP);
	label_put_site(page, profile->capture, site, page_room(page));
	page_end_line(page);
}

void tables_put_sites(struct page *page, const struct profile *profile, unsigned limit)
{
	enum metric metric = profile->query->metric;
	g_autoptr(GPtrArray) sites = sites_rank(profile->sites, metric);
	g_autofree char *order = moment_with_name(profile, metric);
	unsigned error_width = estimate_concerns(profile, metric) ? ESTIMATES_COLUMN_WIDTH : 0;
	struct columns columns =
		columns_choose(page, profile, NAME_WIDTH + error_width, profile_shares_sites);

	columns.error_width = error_width;
	columns_put_heading(page, "SITES", sites->len, limit, order);
	if (sites->len) {
		columns_put_titles(page, &columns);
		columns_put_last_title(page, metric_is_sampled(metric) ? "line" : "call site");
	}
	for (guint i = 0; i < rows_within(sites->len, limit); i++) {
		const struct site_costs *entry = sites->pdata[i];

		for (unsigned column = 0; column < columns.count; column++) {
			columns_put_cost(page, &columns, column, &entry->costs,
					 profile->total.of[metric]);
			if (column == 0)
				estimates_put_site_error(page, profile, entry, metric);
		}
		put_site_and_end(page, profile, entry->site);
	}
	sampled_findings_put_rest(page, profile, metric);
}

void tables_put_functions(struct page *page, const struct profile *profile, enum metric metric,
			  unsigned limit, bool by_total)
{
	g_autoptr(function_tree) tree = function_tree_new(profile, metric, TREE_BY_FUNCTION,
							  !profile->query->keep_wrappers);
	g_autoptr(GArray) functions = function_tree_rank(tree, by_total);
	g_autofree char *name = moment_with_name(profile, metric);
	g_autofree char *order = g_strconcat(by_total ? "total " : "self ", name, NULL);
	unsigned width = columns_figure_width(profile, metric);
	bool has_shares = page_room(page) >= 2 * (width + SHARE_WIDTH) + NAME_WIDTH / 2;
	unsigned share_width = has_shares ? SHARE_WIDTH : 0;

	columns_put_heading(page, "FUNCTIONS", functions->len, limit,
			    functions->len ? order : name);
	if (functions->len) {
		page_right(page, STYLE_DIM, width, "self");
		page_right(page, STYLE_DIM, share_width + width, "total");
		page_pad(page, page->column + share_width);
		columns_put_last_title(page, "function");
	}
	for (guint i = 0; i < rows_within(functions->len, limit); i++) {
		const struct function_costs *entry =
			&g_array_index(functions, struct function_costs, i);
		int64_t figures[] = { entry->self, entry->total };

		for (size_t j = 0; j < G_N_ELEMENTS(figures); j++) {
			page_right(page, STYLE_PLAIN, width,
				   units_format(metrics[metric].unit, figures[j]).text);
			if (has_shares)
				page_right(page, STYLE_DIM, SHARE_WIDTH,
					   units_share(figures[j], profile->total.of[metric]).text);
		}
		put_site_and_end(
			page, profile,
			(struct site){ .function = entry->function, .source = entry->source });
	}
	sampled_findings_put_rest(page, profile, metric);
}
