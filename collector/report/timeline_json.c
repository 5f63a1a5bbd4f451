#include "collector/report/timeline_json.h"

#include <math.h>

#include "collector/analysis/markers.h"
#include "collector/analysis/timeline_sums.h"
#include "collector/report/rows.h"
#include "collector/report/timeline_findings.h"

/* JSON has no infinity and no NaN. */
static void write_real(yajl_gen json, const char *key, double value)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	if (!isfinite(value))
		return json_null(json, key);
	json_string(json, NULL, key);
	g_ascii_dtostr(text, sizeof(text), value);
	yajl_gen_number(json, text, strlen(text));
}

static void write_thread(yajl_gen json, const struct capture *capture, uint32_t thread)
{
	json_optional(json, "pid", thread, capture->processes[thread_process(capture, thread)].pid);
	json_optional(json, "tid", thread, capture->threads[thread].tid);
}

static void write_worst(yajl_gen json, const struct capture *capture, const struct item_sum *sum)
{
	const struct capture_item *worst = &sum->worst;

	if (!sum->count)
		return json_null(json, "worst");
	json_open_object(json, "worst");
	json_optional(json, "start_ns", !(worst->flags & ITEM_UNALIGNED), (int64_t)worst->start_ns);
	write_thread(json, capture, worst->thread);
	if (sum->kind == ITEM_ZONE) {
		json_string(json, "text", worst->text);
		json_optional(json, "value", worst->flags & ITEM_HAS_VALUE, worst->value);
	}
	if (sum->kind == ITEM_FLOW || sum->kind == ITEM_SPAN) {
		/* As text, since a JSON reader may round a number of 64 bits. */
		g_autofree char *id = g_strdup_printf("%" G_GUINT64_FORMAT, worst->id);

		json_string(json, "id", id);
	}
	json_close_object(json);
}

static void write_zone(yajl_gen json, const struct profile *profile, const struct item_sum *sum)
{
	json_integer(json, "self_ns", sum->self_ns);
	json_optional(json, "value_sum", sum->values, sum->value_sum);
	json_open_object(json, "totals");
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (!metrics[metric].on_request || profile->samplings[metric].event)
			json_optional(json, metrics[metric].name, zone_has(profile, metric),
				      sum->inside->of[metric]);
	json_close_object(json);
}

static void write_lengths(yajl_gen json, const struct profile *profile, const struct item_sum *sum)
{
	json_integer(json, "total_ns", sum->total_ns);
	json_optional(json, "median_ns", has_percentiles(sum), sum->median_ns);
	json_optional(json, "p99_ns", has_percentiles(sum), sum->p99_ns);
	json_optional(json, "worst_ns", sum->count, item_whole_ns(&sum->worst));
	json_integer(json, "tallied", sum->tallied);
	write_worst(json, profile->capture, sum);
	if (sum->kind == ITEM_ZONE || sum->kind == ITEM_SPAN)
		json_integer(json, "unfinished", sum->unfinished);
	if (sum->kind == ITEM_ZONE)
		write_zone(json, profile, sum);
	if (sum->kind == ITEM_FRAME)
		write_real(json, "per_second", frames_per_second(sum));
	if (sum->kind == ITEM_FLOW)
		json_integer(json, "begun", sum->begun);
	if (sum->kind == ITEM_TRACK)
		json_integer(json, "unaligned", sum->unaligned);
}

static void write_sum(yajl_gen json, const struct profile *profile, const struct item_sum *sum)
{
	json_open_object(json, NULL);
	if (sum->track)
		json_string(json, "track", sum->track);
	json_string(json, "name", sum->name);
	json_integer(json, "count", sum->count);
	if (sum->kind == ITEM_COUNTER) {
		json_integer(json, "pid", profile->capture->processes[sum->process].pid);
		write_real(json, "lowest", sum->lowest);
		write_real(json, "highest", sum->highest);
		write_real(json, "last", sum->worst.level);
	} else {
		write_lengths(json, profile, sum);
	}
	json_close_object(json);
}

static void write_markers(yajl_gen json, const struct profile *profile, unsigned limit)
{
	g_autoptr(GArray) sums = markers_add_up(profile->selection);

	for (guint i = 0; i < rows_within(sums->len, limit); i++) {
		const struct marker_sum *sum = &g_array_index(sums, struct marker_sum, i);

		json_open_object(json, NULL);
		json_string(json, "text", sum->text);
		json_integer(json, "count", sum->count);
		json_integer(json, "time_ns", (int64_t)sum->first_ns);
		json_integer(json, "last_ns", (int64_t)sum->last_ns);
		write_thread(json, profile->capture, sum->thread);
		json_close_object(json);
	}
}

void timeline_json_write(yajl_gen json, const struct profile *profile, unsigned limit)
{
	for (enum item_kind kind = 0; kind < ITEM_KINDS; kind++) {
		const GPtrArray *sums = timeline_sums_of(profile)->by_kind[kind];

		json_open_array(json, timeline_plurals[kind]);
		if (kind == ITEM_MARKER)
			write_markers(json, profile, limit);
		for (guint i = 0; i < rows_within(sums->len, limit); i++)
			write_sum(json, profile, sums->pdata[i]);
		json_close_array(json);
	}
}
