#include "collector/report/moments.h"

static struct figure time_text(uint64_t ns)
{
	return units_time((int64_t)ns);
}

char *moment_window(const struct profile *profile, enum metric metric)
{
	const struct selection *selection = profile->selection;
	bool is_exact = metric_is_sampled(metric);

	if (!filter_has_window(selection->filter))
		return NULL;
	return g_strdup_printf(
		"from %s to %s",
		time_text(is_exact ? selection->exact_from_ns : selection->from.ns).text,
		time_text(is_exact ? selection->exact_to_ns : selection->to.ns).text);
}

static char *peak_moment(const struct profile *profile)
{
	struct figure from = time_text(profile->peak.from_ns), to = time_text(profile->peak.to_ns);
	g_autofree char *time =
		g_str_equal(from.text, to.text) ? g_strdup(to.text) :
		profile->peak.from_ns		? g_strdup_printf("%s to %s", from.text, to.text) :
						  g_strdup_printf("in the first %s", to.text);
	const char *whose = !profile->peak.process		? "whole tree's" :
			    profile->capture->process_count > 2 ? "process's own" :
								  "heap's";

	return g_strdup_printf("at the %s peak (%s)", whose, time);
}

static char *snapshot_moment(const struct profile *profile, enum metric metric)
{
	const struct memory_view *view = memory_view_of(profile, metric);
	const char *whose = profile->capture->process_count <= 2 ? "the" :
			    view->process			 ? "one process's" :
								   "the whole tree's";

	if (!view->snapshot || !view->snapshot->first_holding)
		return NULL;
	return g_strdup_printf(metric == METRIC_MAPPED_BYTES ? "at %s highest (%s)" :
							       "near %s highest RSS (%s)",
			       whose, time_text(view->snapshot->time_ns).text);
}

static char *live_moment(const struct profile *profile)
{
	const struct selection *selection = profile->selection;
	const struct capture *capture = profile->capture;

	if (selection->has_live_border)
		return g_strdup_printf("at %s", time_text(selection->live.ns).text);
	if (capture->run->running)
		return g_strdup(capture->run->period ? "at the capture's end" : "at the snapshot");
	for (uint32_t i = 1; i < capture->process_count; i++)
		if (selection->last_images[i] && !capture->processes[i].ended)
			return g_strdup("when recording ended");
	if (capture->run->interrupted)
		return g_strdup("when recording ended");
	return g_strdup(capture->image_count > 2 ? "when each program ended" :
						   "when the program ended");
}

char *moment_of_metric(const struct profile *profile, enum metric metric)
{
	switch (metrics[metric].moment) {
	case METRIC_AT_PEAK:
		return metrics[metric].source == METRIC_SOURCE_SNAPSHOTS ?
			       snapshot_moment(profile, metric) :
			       peak_moment(profile);
	case METRIC_AT_END:
		return live_moment(profile);
	case METRIC_AT_EXIT:
		return g_strdup("at exit");
	default:
		return moment_window(profile, metric);
	}
}

char *moment_with_name(const struct profile *profile, enum metric metric)
{
	g_autofree char *moment = moment_of_metric(profile, metric);

	return g_strjoin(" ", metrics[metric].name, moment, NULL);
}
