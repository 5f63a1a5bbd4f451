#include "collector/report/pause_findings.h"

enum { LISTED_MAX = 3 };

static bool is_in_window(const struct selection *selection, const struct capture_pause *pause)
{
	return MAX(pause->start_ns, selection->exact_from_ns) <
	       MIN(pause->end_ns, selection->exact_to_ns);
}

static void put_times(struct page *page, const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	const char *before = " (";

	for (const struct capture_pause *pause = capture->pauses + 1;
	     pause < capture->pauses + capture->pause_count; pause++) {
		if (!is_in_window(profile->selection, pause))
			continue;
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "%s%s to %s", before,
			  pause->start_ns ? units_time((int64_t)pause->start_ns).text : "the start",
			  pause->end_ns < profile->selection->duration_ns ?
				  units_time((int64_t)pause->end_ns).text :
				  "the end");
		before = ", ";
	}
	page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, ")");
}

void pause_findings_put_notice(struct page *page, const struct profile *profile, unsigned indent)
{
	if (!profile->paused.count)
		return;
	page_pad(page, indent);
	page_wrap(page, STYLE_WARNING, 0, "PAUSED");
	if (profile->paused.is_all) {
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN,
			  " all the time, so nothing was recorded.");
		page_end_line(page);
		return;
	}
	page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " for %s", units_time(profile->paused.ns).text);
	if (profile->paused.count <= LISTED_MAX)
		put_times(page, profile);
	else
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " in %s pauses",
			  units_count(profile->paused.count).text);
	page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "; the figures are of the other %s.",
		  units_time(profile_recorded_ns(profile)).text);
	page_end_line(page);
}

void pause_findings_write(yajl_gen json, const struct profile *profile)
{
	const struct capture *capture = profile->capture;

	json_integer(json, "paused_ns", profile->paused.ns);
	json_open_array(json, "pauses");
	for (const struct capture_pause *pause = capture->pauses + 1;
	     pause < capture->pauses + capture->pause_count; pause++) {
		if (!is_in_window(profile->selection, pause))
			continue;
		json_open_object(json, NULL);
		json_integer(json, "from_ns", (int64_t)pause->start_ns);
		json_integer(json, "to_ns", (int64_t)pause->end_ns);
		json_optional(json, "by_pid", pause->process,
			      capture->processes[pause->process].pid);
		json_close_object(json);
	}
	json_close_array(json);
}
