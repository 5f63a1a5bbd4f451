#include "collector/report/memory_json.h"

#include "collector/analysis/memory_split.h"
#include "collector/report/json_keys.h"
#include "collector/report/rows.h"

static const char *const part_keys[CAPTURE_HOLDING_KINDS] = {
	[CAPTURE_HOLDING_UNEXPLAINED] = "unexplained",
	[CAPTURE_HOLDING_LIVE] = "live",
	[CAPTURE_HOLDING_MAPPED] = "mapped",
	[CAPTURE_HOLDING_PINNED] = "pinned",
	[CAPTURE_HOLDING_KEPT] = "kept",
	[CAPTURE_HOLDING_INHERITED] = "inherited",
	[CAPTURE_HOLDING_FILES] = "files",
	[CAPTURE_HOLDING_STACKS] = "stacks",
};

static void write_pid(yajl_gen json, const struct capture *capture, uint32_t process)
{
	json_optional(json, "pid", process, capture->processes[process].pid);
}

static void write_parts(yajl_gen json, const struct profile *profile,
			const struct memory_split *split)
{
	json_open_object(json, "parts");
	for (enum capture_holding_kind kind = 0; kind < CAPTURE_HOLDING_KINDS; kind++)
		json_optional(json, part_keys[kind],
			      split->parts[kind].bytes || kind == CAPTURE_HOLDING_UNEXPLAINED ||
				      profile_has(profile, METRIC_RESIDENT_BYTES),
			      split->parts[kind].bytes);
	json_close_object(json);
}

static void write_sites(yajl_gen json, const struct profile *profile,
			const struct memory_split *split, unsigned limit)
{
	json_open_array(json, "sites");
	for (enum capture_holding_kind kind = 0; kind < CAPTURE_HOLDING_KINDS; kind++) {
		const GArray *sites = split->parts[kind].sites;

		for (guint i = 0; i < rows_within(sites->len, limit); i++) {
			const struct memory_site *site =
				&g_array_index(sites, struct memory_site, i);

			json_open_object(json, NULL);
			json_string(json, "part", part_keys[kind]);
			json_write_site(json, profile->capture, site->site);
			json_integer(json, "bytes", site->bytes);
			json_optional(json, "blocks", kind != CAPTURE_HOLDING_MAPPED, site->count);
			json_integer(json, "size", site->size);
			json_close_object(json);
		}
	}
	json_close_array(json);
}

static void write_scan(yajl_gen json, const struct profile *profile,
		       const struct memory_split *split, unsigned limit)
{
	const struct capture *capture = profile->capture;

	json_open_object(json, "scan");
	write_pid(json, capture, profile->resident.process);
	json_integer(json, "time_ns", (int64_t)split->snapshot->time_ns);
	json_integer(json, "bytes", split->bytes);
	json_bool(json, "sampled", split->snapshot->flags & CAPTURE_SNAPSHOT_SAMPLED);
	json_bool(json, "cut_short", split->snapshot->flags & CAPTURE_SNAPSHOT_CUT_SHORT);
	json_bool(json, "refused", split->snapshot->flags & CAPTURE_SNAPSHOT_REFUSED);
	write_parts(json, profile, split);
	write_sites(json, profile, split, limit);
	json_open_array(json, "processes");
	for (guint i = 0; i < split->members->len; i++) {
		struct memory_member member =
			g_array_index(split->members, struct memory_member, i);

		json_open_object(json, NULL);
		write_pid(json, capture, capture->images[member.image].process);
		json_integer(json, "bytes", member.bytes);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

static void write_readings(yajl_gen json, const struct profile *profile)
{
	const struct capture *capture = profile->capture;

	json_open_array(json, "rss");
	for (uint32_t i = 1; i < capture->reading_count; i++) {
		const struct capture_reading *reading = &capture->readings[i];

		if (!memory_has_reading(profile, reading) ||
		    !selection_has_time(profile->selection, reading->time_ns))
			continue;
		json_open_object(json, NULL);
		write_pid(json, capture, reading->process);
		json_integer(json, "time_ns", (int64_t)reading->time_ns);
		json_integer(json, "bytes", (int64_t)reading->bytes);
		json_close_object(json);
	}
	json_close_array(json);
}

void memory_json_write(yajl_gen json, const struct profile *profile, unsigned limit)
{
	g_autoptr(memory_split) split = memory_split_new(profile);

	if (!split) {
		json_null(json, "memory");
		return;
	}
	json_open_object(json, "memory");
	json_integer(json, "peak_bytes", split->peak_bytes);
	json_bool(json, "peak_is_lower_bound", split->is_lower_bound);
	if (split->snapshot)
		write_scan(json, profile, split, limit);
	else
		json_null(json, "scan");
	write_readings(json, profile);
	json_close_object(json);
}
