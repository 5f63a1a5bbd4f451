#include "collector/report/timeline_remarks.h"

#include "collector/analysis/coverage.h"
#include "collector/analysis/timeline.h"
#include "collector/base/units.h"
#include "collector/report/blind_spots.h"

bool timeline_lacks_markers(const struct profile *profile)
{
	return profile->selection->exact_from_ns < profile->capture->run->history_from_ns;
}

char *timeline_remark_on(const struct profile *profile, const struct item_sum *sum)
{
	const struct capture *capture = profile->capture;
	const struct filter *filter = &profile->query->filter;
	/* A flow leaves no word that it is unfinished, so that is told from those that were begun.
	 */
	bool is_inferred =
		sum->kind == ITEM_FLOW && !filter_narrows(filter) && !filter_has_window(filter);
	int64_t unfinished = is_inferred ? sum->begun - sum->count : sum->unfinished;

	if (unfinished > 0)
		return g_strdup_printf(
			"%s%s %s%s", is_inferred && capture->run->period > 1 ? "at least " : "",
			units_count(unfinished).text,
			is_inferred && capture->pause_count > 1 ? "met a pause or " : "",
			coverage_has_end(capture) ? "never ended" : "still open");
	if (sum->unaligned)
		return g_strdup_printf("%s outside the run; see prof_track_align",
				       units_count(sum->unaligned).text);
	return NULL;
}

const char *timeline_why_none(const struct profile *profile, enum item_kind kind)
{
	const struct capture *capture = profile->capture;

	if (kind == ITEM_MARKER && timeline_lacks_markers(profile))
		return "none in the kept history";
	if (timeline_kinds(capture) & 1u << kind)
		return "none in this selection";
	if (capture->pause_count > 1)
		return "none that lay outside the pauses";
	if (coverage_has_whole_run(capture))
		return blind_spots_why_no_calls(profile) ?: "none; a program adds them with prof.h";
	return kind == ITEM_ZONE || kind == ITEM_SPAN ? "none has ended in this part of the run" :
							"none in this part of the run";
}
