#include "collector/report/diff_json.h"

#include "collector/analysis/bulk.h"
#include "collector/analysis/estimate.h"
#include "collector/report/json_keys.h"
#include "collector/report/json_writer.h"
#include "collector/report/rows.h"

enum { SCHEMA = 1, LINE_BYTES = 12 };

static const char *const side_keys[DIFF_SIDES] = { "old", "new" };

static void write_totals(yajl_gen json, const struct profile *const profiles[DIFF_SIDES])
{
	json_open_object(json, "totals");
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		int64_t costs[DIFF_SIDES];
		enum measured least = MEASURED_FULLY;

		json_open_object(json, metrics[metric].name);
		for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
			costs[side] = profiles[side]->total.of[metric];
			least = MIN(least, profile_extent(profiles[side], metric));
			json_optional(json, side_keys[side], profile_has(profiles[side], metric),
				      costs[side]);
		}
		json_optional(json, "change", least != MEASURED_NOT, diff_change(costs));
		if (least == MEASURED_PARTLY)
			json_bool(json, "partly_measured", true);
		if (least != MEASURED_NOT && (estimate_concerns(profiles[DIFF_OLD], metric) ||
					      estimate_concerns(profiles[DIFF_NEW], metric))) {
			json_bool(json, "estimated", true);
			json_bool(json, "noise", diff_totals_are_noise(profiles, metric));
		}
		json_close_object(json);
	}
	json_close_object(json);
}

static void write_change(yajl_gen json, const struct diff *diff, const struct diff_costs *both,
			 bool by_total)
{
	const int64_t *costs = diff_figures(both, by_total);

	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		json_integer(json, side_keys[side], costs[side]);
	json_integer(json, "change", diff_change(costs));
	json_bool(json, "noise", diff_is_noise(diff, both, by_total));
}

static void write_functions(yajl_gen json, const struct diff *diff, unsigned limit, bool by_total)
{
	g_autoptr(GArray) ranked = diff_rank_functions(diff, by_total);

	json_open_array(json, "functions");
	for (guint i = 0; i < rows_within(ranked->len, limit); i++) {
		const struct diff_function *function =
			&diff->functions[g_array_index(ranked, uint32_t, i)];
		const struct capture *capture = diff->profiles[function->side]->capture;

		json_open_object(json, NULL);
		json_string(json, "function", function->name);
		json_string(json, "file", or_null(capture->sources[function->site.source].path));
		json_optional(json, "line", function->site.line, function->site.line);
		json_open_object(json, "self");
		write_change(json, diff, &function->costs, false);
		json_close_object(json);
		json_open_object(json, "total");
		write_change(json, diff, &function->costs, true);
		json_close_object(json);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_stacks(yajl_gen json, const struct diff *diff, unsigned limit)
{
	g_autoptr(GArray) ranked = diff_rank_stacks(diff);
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	json_open_array(json, "stacks");
	for (guint i = 0; i < rows_within(ranked->len, limit); i++) {
		uint32_t leaf = g_array_index(ranked, uint32_t, i);

		for (uint32_t node = leaf; node; node = diff->nodes[node].parent)
			g_ptr_array_add(names, diff->functions[diff->nodes[node].function].name);
		json_open_object(json, NULL);
		json_open_array(json, "frames");
		while (names->len)
			json_string(json, NULL, g_ptr_array_steal_index(names, names->len - 1));
		json_close_array(json);
		write_change(json, diff, &diff->nodes[leaf].costs, false);
		json_close_object(json);
	}
	json_close_array(json);
}

bool diff_json_check(const struct diff *diff, unsigned limit, GError **error)
{
	g_autoptr(GArray) ranked = diff_rank_stacks(diff);
	g_autofree double *weights = g_new0(double, diff->node_count);
	double bytes = 0;

	for (uint32_t i = 1; i < diff->node_count; i++)
		weights[i] = weights[diff->nodes[i].parent] + LINE_BYTES +
			     (double)strlen(diff->functions[diff->nodes[i].function].name);
	for (guint i = 0; i < rows_within(ranked->len, limit); i++)
		bytes += weights[g_array_index(ranked, uint32_t, i)];
	return bulk_check(bytes,
			  diff->profiles[DIFF_OLD]->capture->file_size +
				  diff->profiles[DIFF_NEW]->capture->file_size,
			  "keep the largest changes with --limit ROWS", error);
}

void diff_json_write(FILE *out, const struct profile *const profiles[DIFF_SIDES],
		     const struct diff *diff, unsigned limit, bool by_total)
{
	yajl_gen json = json_writer_new(out);

	json_open_object(json, NULL);
	json_integer(json, "schema", SCHEMA);
	json_bool(json, "complete",
		  profiles[DIFF_OLD]->capture->complete && profiles[DIFF_NEW]->capture->complete);
	write_totals(json, profiles);
	json_open_object(json, "paused_ns");
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		json_integer(json, side_keys[side], profiles[side]->paused.ns);
	json_close_object(json);
	json_string(json, "metric", metrics[profiles[DIFF_NEW]->query->metric].name);
	if (diff) {
		write_functions(json, diff, limit, by_total);
		write_stacks(json, diff, limit);
	} else {
		json_null(json, "functions");
		json_null(json, "stacks");
	}
	json_close_object(json);
	yajl_gen_free(json);
}
