#include "collector/report/leak_json.h"

#include "collector/report/json_keys.h"
#include "collector/report/rows.h"

static void write_tally(yajl_gen json, const char *key, bool is_known, struct leak_tally tally)
{
	if (!is_known) {
		json_null(json, key);
		return;
	}
	json_open_object(json, key);
	json_integer(json, "blocks", tally.blocks);
	json_integer(json, "bytes", tally.bytes);
	json_close_object(json);
}

static void write_sites(yajl_gen json, const struct profile *profile, unsigned limit)
{
	g_autoptr(GArray) sites = leaks_rank_sites(profile);

	json_open_array(json, "sites");
	for (guint i = 0; i < rows_within(sites->len, limit); i++) {
		const struct leak_site *site = &g_array_index(sites, struct leak_site, i);

		json_open_object(json, NULL);
		json_write_site(json, profile->capture, site->site);
		write_tally(json, "direct", true, site->direct);
		write_tally(json, "indirect", true, site->indirect);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_scans(yajl_gen json, const struct profile *profile)
{
	const struct capture *capture = profile->capture;

	json_open_array(json, "scans");
	for (uint32_t i = 1; i < capture->image_count; i++) {
		bool is_known = leaks_are_known(profile, i);

		if (!leaks_are_expected(profile, i))
			continue;
		json_open_object(json, NULL);
		json_integer(json, "pid", capture->processes[capture->images[i].process].pid);
		json_write_command(json, capture->images[i].command);
		json_bool(json, "scanned", is_known);
		json_string(json, "reason", is_known ? NULL : leaks_why_unknown(profile, i));
		json_bool(json, "may_miss_leaks", leaks_may_be_missed(profile, i));
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_suppressions(yajl_gen json, const struct profile *profile, bool is_known)
{
	const struct suppressions *suppressions = profile->query->suppressions;

	json_open_array(json, "suppressions");
	for (uint32_t i = 0; suppressions && i < suppressions->count; i++) {
		json_open_object(json, NULL);
		json_string(json, "pattern", suppressions->at[i].pattern);
		json_string(json, "file", suppressions->at[i].path);
		json_integer(json, "line", suppressions->at[i].line);
		write_tally(json, "suppressed", is_known, profile->leaks.by_suppression[i]);
		json_close_object(json);
	}
	json_close_array(json);
}

void leak_json_write(yajl_gen json, const struct profile *profile, unsigned limit)
{
	const struct leak_view *view = &profile->leaks;
	bool is_known = profile->leak_extent != MEASURED_NOT;

	if (!profile->capture->run->seeks_leaks) {
		json_null(json, "leaks");
		return;
	}
	json_open_object(json, "leaks");
	json_bool(json, "all_scanned", profile->leak_extent == MEASURED_FULLY);
	write_tally(json, "direct", is_known, view->direct);
	write_tally(json, "indirect", is_known, view->indirect);
	write_tally(json, "suppressed", is_known, view->suppressed);
	write_tally(json, "reachable", is_known, view->reachable);
	if (is_known)
		write_sites(json, profile, limit);
	else
		json_null(json, "sites");
	write_scans(json, profile);
	write_suppressions(json, profile, is_known);
	json_close_object(json);
}
