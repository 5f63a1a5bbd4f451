#include "collector/report/estimates.h"

#include <math.h>

static const char *plus_minus(const struct page *page)
{
	return page->terminal.utf8 ? "±" : "+-";
}

void estimates_put_notice(struct page *page, const struct profile *profile, unsigned indent)
{
	if (!estimate_concerns(profile, METRIC_ALLOCS) || profile->heap == MEASURED_NOT)
		return;
	page_pad(page, indent);
	page_wrap(page, STYLE_WARNING, 0, "ESTIMATED");
	page_wrap(page, STYLE_PLAIN, PAGE_MARGIN,
		  " heap, from a sample in each %s; errors (%s) hold 95 times in 100.",
		  units_bytes(profile->capture->run->sample_bytes).text, plus_minus(page));
	page_end_line(page);
}

static struct figure error_text(const struct page *page, enum metric metric, int64_t error)
{
	struct figure figure;

	g_snprintf(figure.text, sizeof(figure.text), " %s%s", plus_minus(page),
		   units_format(metrics[metric].unit, error).text);
	return figure;
}

void estimates_put_total_error(struct page *page, const struct profile *profile, enum metric metric)
{
	if (estimate_concerns(profile, metric))
		page_put(page, STYLE_PLAIN,
			 error_text(page, metric, estimate_error_of_total(profile, metric)).text);
}

struct figure estimates_error_text(const struct page *page, const struct profile *profile,
				   int64_t figure)
{
	enum metric metric = profile->query->metric;

	if (!estimate_concerns(profile, metric))
		return (struct figure){ "" };
	return error_text(page, metric, estimate_error(profile, metric, figure));
}

void estimates_write_error(yajl_gen json, const struct profile *profile, int64_t figure)
{
	enum metric metric = profile->query->metric;

	if (estimate_concerns(profile, metric))
		json_integer(json, "error", estimate_error(profile, metric, figure));
}

void estimates_put_site_error(struct page *page, const struct profile *profile,
			      const struct site_costs *site, enum metric metric)
{
	if (!estimate_concerns(profile, metric))
		return;

	double percent = ceil(100 * (double)estimate_error_of_site(profile, site, metric) /
			      (double)MAX(site->costs.of[metric], 1));
	g_autofree char *text = percent < 1000 ?
					g_strdup_printf("%s%.0f%%", plus_minus(page), percent) :
					g_strdup(">999%");

	page_right(page, STYLE_DIM, ESTIMATES_COLUMN_WIDTH, text);
}

static bool has_error(const struct profile *profile, enum metric metric)
{
	return estimate_concerns(profile, metric) && profile_has(profile, metric);
}

void estimates_write(yajl_gen json, const struct profile *profile)
{
	if (!has_error(profile, METRIC_ALLOCS)) {
		json_null(json, "estimate");
		return;
	}
	json_open_object(json, "estimate");
	json_integer(json, "sample_bytes", profile->capture->run->sample_bytes);
	json_integer(json, "confidence_percent", 95);
	json_open_object(json, "errors");
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (has_error(profile, metric))
			json_integer(json, metrics[metric].name,
				     estimate_error_of_total(profile, metric));
	json_close_object(json);
	json_close_object(json);
}

/* `site` may be NULL. */
static void write_errors(yajl_gen json, const struct profile *profile, const struct costs *costs,
			 const struct site_costs *site)
{
	if (!has_error(profile, METRIC_ALLOCS))
		return;
	json_open_object(json, "errors");
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (has_error(profile, metric) && (!site || profile_shares_sites(profile, metric)))
			json_integer(json, metrics[metric].name,
				     site ? estimate_error_of_site(profile, site, metric) :
					    estimate_error(profile, metric, costs->of[metric]));
	json_close_object(json);
}

void estimates_write_site(yajl_gen json, const struct profile *profile,
			  const struct site_costs *site)
{
	write_errors(json, profile, &site->costs, site);
}

void estimates_write_task(yajl_gen json, const struct profile *profile, const struct costs *costs)
{
	write_errors(json, profile, costs, NULL);
}
