#include "collector/report/history.h"

static void put_period(struct page *page, const struct capture_run *run, unsigned indent)
{
	g_autoptr(GDateTime) start =
		g_date_time_new_from_unix_local((int64_t)(run->start_unix_ns / 1000000000));
	g_autofree char *when = start ? g_date_time_format(start, "%F %T %Z") : NULL;

	page_line(page, STYLE_PLAIN, indent, "Period %u of the run, from %s.%s", run->period,
		  when ?: "?",
		  run->period > 1 ? " Live and peak figures include older blocks." : "");
}

void history_put_notice(struct page *page, const struct profile *profile, unsigned indent)
{
	const struct capture_run *run = profile->capture->run;

	if (run->period)
		put_period(page, run, indent);
	if (!run->history_from_ns)
		return;
	page_line(page, run->keep_cause == CAPTURE_KEEP_ASKED ? STYLE_PLAIN : STYLE_WARNING, indent,
		  "History is kept from %s on, %s %s. Totals and peaks cover the whole %s.",
		  units_time((int64_t)run->history_from_ns).text,
		  run->keep_cause == CAPTURE_KEEP_ASKED ? "to stay within" :
		  run->keep_cause == CAPTURE_KEEP_DISK	? "since a full disk cut the capture to" :
							  "since the size limit cut the capture to",
		  units_bytes((int64_t)run->keep_bytes).text, run->period ? "period" : "run");
}

void history_write(yajl_gen json, const struct profile *profile)
{
	const struct capture_run *run = profile->capture->run;

	json_bool(json, "running", run->running);
	json_optional(json, "period", run->period, run->period);
	json_integer(json, "start_unix_ns", (int64_t)run->start_unix_ns);
	json_open_object(json, "history");
	json_integer(json, "from_ns", (int64_t)run->history_from_ns);
	json_optional(json, "keep_bytes", run->keep_bytes, (int64_t)run->keep_bytes);
	if (run->keep_bytes)
		json_string(json, "cause",
			    run->keep_cause == CAPTURE_KEEP_ASKED ? "asked" :
			    run->keep_cause == CAPTURE_KEEP_DISK  ? "disk" :
								    "limit");
	else
		json_null(json, "cause");
	json_close_object(json);
}
