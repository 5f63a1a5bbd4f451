#include "collector/report/overview.h"

#include "collector/analysis/coverage.h"
#include "collector/base/text.h"
#include "collector/report/blind_spots.h"
#include "collector/report/estimates.h"
#include "collector/report/findings.h"
#include "collector/report/growth_findings.h"
#include "collector/report/heap_findings.h"
#include "collector/report/history.h"
#include "collector/report/labels.h"
#include "collector/report/leak_findings.h"
#include "collector/report/memory_findings.h"
#include "collector/report/moments.h"
#include "collector/report/pause_findings.h"
#include "collector/report/pool_findings.h"
#include "collector/report/sampled_findings.h"
#include "collector/report/stall_findings.h"
#include "collector/report/timeline_findings.h"
#include "collector/report/wait_findings.h"

enum { MIN_COMMAND_WIDTH = 24, WAIT_LINES = 6, FEW_WAIT_LINES = 2, STUCK_ROWS = 6 };

struct figure overview_duration(const struct profile *profile)
{
	struct figure figure;

	g_snprintf(figure.text, sizeof(figure.text), "%s %s",
		   coverage_has_whole_run(profile->capture) ? "wall" : "recorded",
		   units_time((int64_t)profile->selection->duration_ns).text);
	return figure;
}

static char *run_facts(const struct profile *profile)
{
	const struct capture_run *run = profile->capture->run;
	const struct selection *selection = profile->selection;
	uint32_t processes = 0, selected = selection->process_count + selection->folded_processes;
	GString *facts = g_string_new(run->running ? "   still running" : NULL);

	for (uint32_t i = 1; i < profile->capture->process_count; i++)
		processes += MAX(profile->capture->processes[i].folded, 1);
	if (selection->duration_ns)
		g_string_append_printf(facts, "   %s", overview_duration(profile).text);
	if (profile_has(profile, METRIC_CPU))
		g_string_append_printf(facts, "   cpu %s",
				       findings_total(profile, METRIC_CPU).text);
	if (selected < processes)
		g_string_append_printf(facts, "   %s of %s", units_count(selected).text,
				       units_counted(processes, "process", "processes").text);
	else if (processes > 1)
		g_string_append_printf(facts, "   %s processes", units_count(processes).text);
	if (selection->thread_count - selection->fiber_count > selected)
		g_string_append_printf(
			facts, "%s%s threads", processes > 1 ? ", " : "   ",
			units_count(selection->thread_count - selection->fiber_count).text);
	if (selection->fiber_count)
		g_string_append_printf(
			facts, "   %s",
			units_counted(selection->fiber_count, "fiber", "fibers").text);
	if (profile->capture->part_count > 2)
		g_string_append_printf(facts, "   %s runs merged",
				       units_count(profile->capture->part_count - 1).text);
	if (*run->label)
		g_string_append_printf(facts, "   label %s", run->label);
	return g_string_free(facts, FALSE);
}

static void put_run(struct page *page, const struct profile *profile)
{
	const struct capture_run *run = profile->capture->run;
	struct figure ending = label_ending(run->ending, run->ending_code);
	bool failed = run->ending != CAPTURE_ENDING_EXIT || run->ending_code;
	g_autofree char *facts = run_facts(profile);

	page_put(page, STYLE_PLAIN, "prof: ");

	unsigned taken = (unsigned)(strlen(facts) + strlen(ending.text)) + (*ending.text ? 3 : 0);
	unsigned room = MAX(page_room(page), taken + MIN_COMMAND_WIDTH) - taken;
	g_autofree char *command = label_command(run->command, room, page->terminal.utf8);

	page_put(page, STYLE_BOLD, command);
	if (*ending.text)
		page_wrap(page, failed ? STYLE_WARNING : STYLE_PLAIN, 6, "   %s", ending.text);
	page_wrap(page, STYLE_PLAIN, 6, "%s", facts);
	page_end_line(page);
}

static void append_filter(GString *text, const char *option, char **values)
{
	for (; values && *values; values++) {
		g_autofree char *word = text_shell_word(*values);

		g_string_append_printf(text, " %s %s", option, word);
	}
}

static void put_filters(struct page *page, const struct profile *profile, unsigned indent)
{
	const struct filter *filter = &profile->query->filter;
	const struct selection *selection = profile->selection;
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *exact = moment_window(profile, METRIC_CPU);
	g_autofree char *widened = moment_window(profile, METRIC_ALLOCS);

	append_filter(text, "--process", filter->processes);
	append_filter(text, "--thread", filter->threads);
	append_filter(text, "--focus", filter->focus);
	append_filter(text, "--ignore", filter->ignore);
	append_filter(text, "--pool", (char *[]){ filter->pool, NULL });
	append_filter(text, "--zone", filter->zones);
	if (profile->query->idle == IDLE_DROPPED)
		g_string_append(text, " --no-idle");
	if (exact && (profile->heap == MEASURED_NOT || selection_is_exact(selection)))
		g_string_append_printf(text, " %s", exact);
	else if (exact && (!profile_has(profile, METRIC_CPU) || g_str_equal(exact, widened)))
		g_string_append_printf(text, " %s (whole time slices)", widened);
	else if (exact)
		g_string_append_printf(text, " %s (the heap %s, in whole time slices)", exact,
				       widened);
	if (text->len) {
		page_pad(page, indent);
		page_wrap(page, STYLE_PLAIN, indent + 6, "Only:%s", text->str);
		page_end_line(page);
	}
}

/* With the time of day, to hold against a log. */
static void put_last_moment(struct page *page, const struct capture *capture, unsigned indent)
{
	const struct capture_run *run = capture->run;
	g_autoptr(GDateTime) end = g_date_time_new_from_unix_utc(
		(int64_t)((run->start_unix_ns + run->duration_ns) / 1000000000));
	g_autofree char *date = end ? g_date_time_format(end, "%F %T UTC") : NULL;

	if ((capture->cut_reason || run->interrupted) && run->start_unix_ns && date &&
	    capture->part_count <= 1)
		page_wrap(page, STYLE_WARNING, indent, " It ends at %s, on %s.",
			  units_time((int64_t)run->duration_ns).text, date);
}

void overview_put_notices(struct page *page, const struct profile *profile, unsigned indent)
{
	g_autofree char *why_incomplete = coverage_why_incomplete(profile->capture);

	put_filters(page, profile, indent);
	pause_findings_put_notice(page, profile, indent);
	history_put_notice(page, profile, indent);
	estimates_put_notice(page, profile, indent);
	if (why_incomplete) {
		page_pad(page, indent);
		page_wrap(page, STYLE_WARNING, indent, "INCOMPLETE capture: %s.", why_incomplete);
		put_last_moment(page, profile->capture, indent);
		page_end_line(page);
	}
}

void overview_put_header(struct page *page, const struct profile *profile)
{
	put_run(page, profile);
	overview_put_notices(page, profile, 0);
}

static void end_sentence(struct page *page)
{
	if (page->column)
		page_end_line(page);
}

void overview_put(struct page *page, const struct profile *profile)
{
	g_autoptr(wait_ranking) waits = wait_ranking_new(profile);
	g_autoptr(GArray) stalls = stalls_find(profile);
	enum dominant dominant = wait_ranking_dominant(waits, profile);
	bool waits_lead = dominant == DOMINANT_WAITING || dominant == DOMINANT_QUEUE;
	bool has_waits = waits_lead || wait_findings_matter(profile, waits);
	g_autoptr(memory_split) memory = memory_split_new(profile);
	const char *memory_remark = memory_findings_remark(memory);
	bool is_hung = stall_findings_matter(stalls);
	/* What dominates gets its room from the other sections. */
	enum detail detail = dominant == DOMINANT_WAITING || is_hung	 ? DETAIL_LEAST :
			     has_waits || memory_findings_matter(memory) ? DETAIL_LESS :
									   DETAIL_FULL;

	overview_put_header(page, profile);
	if (!stall_findings_put_headline(page, profile, stalls)) {
		if (waits_lead)
			wait_findings_put_headline(page, profile, waits, dominant);
		if (dominant != DOMINANT_WAITING)
			sampled_findings_put_headline(page, profile, dominant == DOMINANT_CPU);
	}
	if (memory_remark)
		page_wrap(page, STYLE_PLAIN, 0, "%s%s", page->column ? " " : "", memory_remark);
	end_sentence(page);
	heap_findings_put_headline(page, profile);
	end_sentence(page);
	page_gap(page);
	if (is_hung)
		stall_findings_put(page, profile, stalls, false, STUCK_ROWS);
	timeline_findings_put(page, profile, detail);
	if (waits_lead)
		wait_findings_put(page, profile, waits,
				  is_hung || dominant == DOMINANT_QUEUE ? FEW_WAIT_LINES :
									  WAIT_LINES);
	sampled_findings_put(page, profile, detail);
	if (has_waits && !waits_lead)
		wait_findings_put(page, profile, waits, FEW_WAIT_LINES);
	if (memory_remark)
		memory_findings_put(page, profile, memory, detail);
	heap_findings_put(page, profile, memory_remark ? DETAIL_LEAST : detail);
	pool_findings_put(page, profile, detail);
	growth_findings_put(page, profile);
	if (!memory_remark)
		memory_findings_put(page, profile, memory, detail);
	leak_findings_put(page, profile, detail);
	page_gap(page);
	blind_spots_put(page, profile, false);
}
