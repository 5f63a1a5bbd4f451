#include "collector/report/blind_spots.h"

#include "collector/analysis/coverage.h"
#include "collector/base/text.h"
#include "collector/report/labels.h"

enum {
	BRIEF_GAP_GROUPS = 3,
	BRIEF_PROGRAMS = 2,
	BRIEF_MODULES = 2,
	BRIEF_REST_PERCENT = 20,
	TRUNCATED_PERCENT = 1,
	MANY_TRUNCATED_PERCENT = 5,
	BRIEF_REST_NS = 20 * 1000 * 1000,
};
#define BRIEF_MODULE_SHARE 0.05

static void put_process_counts(struct page *page, const struct profile *profile)
{
	bool has_heap = profile->heap != MEASURED_NOT, has_cpu = profile_has(profile, METRIC_CPU);
	enum metric time = has_cpu ? METRIC_CPU : METRIC_WAIT;
	bool has_only_time = !has_heap && profile_has(profile, time);
	struct figure all = units_counted(profile->selection->process_count +
						  profile->selection->folded_processes,
					  "process", "processes");
	uint32_t with_heap = 0, with_time = 0;

	for (uint32_t i = 1; i < profile->capture->process_count; i++) {
		uint32_t count = MAX(profile->capture->processes[i].folded, 1);

		if (profile->process_heaps[i] == MEASURED_FULLY)
			with_heap += count;
		if (profile->selection->last_images[i] && profile_process_has(profile, i, time))
			with_time += count;
	}

	bool differ = has_heap && has_cpu && with_heap != with_time;

	page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "%s%s of %s", differ ? "the heap of " : "",
		  units_count(has_only_time ? with_time : with_heap).text, all.text);
	if (differ)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, ", the CPU time of %s",
			  profile->time == MEASURED_FULLY ? "all" : units_count(with_time).text);
	else if (has_only_time)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, ", without the heap");
}

static void put_stack_counts(struct page *page, const struct profile *profile)
{
	struct stacks {
		const char *kind;
		int64_t count, truncated;
	} kinds[] = { { "heap ", profile->total.of[METRIC_ALLOCS], profile->truncated_allocs },
		      { .kind = "sampled " } };

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (!metric_is_of_cpu(metric))
			continue;
		kinds[1].count += profile->samplings[metric].samples;
		kinds[1].truncated += profile->samplings[metric].truncated_samples;
	}
	if (!kinds[0].truncated && !kinds[1].truncated && (kinds[0].count || kinds[1].count))
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "; all %sstacks complete",
			  kinds[1].count || !sampling_ran(&profile->samplings[METRIC_CPU]) ?
				  "" :
				  kinds[0].kind);
	for (const struct stacks *stacks = kinds; stacks < kinds + G_N_ELEMENTS(kinds); stacks++)
		if (stacks->truncated)
			page_wrap(page,
				  cost_reaches(stacks->truncated, stacks->count,
					       MANY_TRUNCATED_PERCENT) ?
					  STYLE_WARNING :
					  STYLE_PLAIN,
				  PAGE_MARGIN, "; %s of %sstacks complete (%s truncated)",
				  units_share(cost_difference(stacks->count, stacks->truncated),
					      stacks->count)
					  .text,
				  kinds[0].count && kinds[1].count ? stacks->kind : "",
				  units_count(stacks->truncated).text);
}

static void put_counts(struct page *page, const struct profile *profile)
{
	const struct sampling *cpu = &profile->samplings[METRIC_CPU];
	int64_t lost_events = (int64_t)profile->capture->run->lost_events, lost_samples = 0;

	put_process_counts(page, profile);
	put_stack_counts(page, profile);
	if (sampling_ran(cpu))
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "; %s %s sample%s",
			  cpu->samples ? units_count(cpu->samples).text : "no",
			  sampling_source(cpu), cpu->samples == 1 ? "" : "s");
	for (uint32_t i = 1; i < profile->capture->event_count; i++)
		cost_add(&lost_samples, (int64_t)profile->capture->events[i].lost_samples);
	if (lost_samples)
		page_wrap(page, STYLE_WARNING, PAGE_MARGIN, "; %s lost",
			  units_counted(lost_samples, "sample", "samples").text);
	if (lost_events)
		page_wrap(page, STYLE_WARNING, PAGE_MARGIN, "; %s lost",
			  units_counted(lost_events, "event", "events").text);
}

G_GNUC_PRINTF(4, 5)
static void put_note(struct page *page, enum style style, const char *title, const char *format,
		     ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	page_title(page, style, title);
	page_line(page, STYLE_PLAIN, PAGE_MARGIN, "%s", text);
}

static void put_sampler_problems(struct page *page, const struct profile *profile)
{
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		const struct capture_event *event = profile->samplings[metric].event;

		/* These two would only repeat another, and a gap says what kept the library out. */
		if (!event || metric == METRIC_WALL || metric == METRIC_LOCK_HOLD ||
		    (metric == METRIC_LOCK_WAIT && !*event->problem))
			continue;
		if (!profile_has(profile, metric))
			put_note(page, STYLE_WARNING, "NOT SEEN", "%s: %s", metrics[metric].name,
				 coverage_why_not_measured(profile, metric));
		else if (*event->problem && event->sampler == CAPTURE_SAMPLER_TIMER)
			put_note(page, STYLE_HEADING, "TIMER", "used in place of perf: %s",
				 event->problem);
		else if (*event->problem)
			put_note(page, STYLE_WARNING, "SAMPLING", "%s: %s", metrics[metric].name,
				 event->problem);
	}
}

static bool has_rest(const struct profile *profile)
{
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (metric_is_of_cpu(metric) &&
		    profile->total.of[metric] !=
			    profile->samplings[metric].by_kind[CAPTURE_FRAME_CODE])
			return true;
	return false;
}

static bool is_worth_a_note(const struct profile *profile, enum capture_frame_kind kind,
			    bool everything)
{
	int64_t ns = profile->samplings[METRIC_CPU].by_kind[kind];

	return everything ? ns > 0 :
			    ns >= BRIEF_REST_NS && cost_reaches(ns, profile->total.of[METRIC_CPU],
								BRIEF_REST_PERCENT);
}

static void put_truncation_advice(struct page *page, const struct profile *profile)
{
	const struct sampling *cpu = &profile->samplings[METRIC_CPU];

	if (!sampling_ran(cpu) || cpu->event->sampler != CAPTURE_SAMPLER_PERF ||
	    !cpu->event->stack_bytes ||
	    (double)cpu->truncated_samples * 100 <= (double)cpu->samples * TRUNCATED_PERCENT)
		return;

	/* The timer cannot reach a program that the library could not enter. */
	g_autoptr(GPtrArray) gaps = coverage_group_gaps(profile);

	put_note(
		page, STYLE_HEADING, "TRUNCATED",
		"stacks end in code without unwind tables, or are deeper than the %s that perf copies%s",
		units_bytes(cpu->event->stack_bytes).text,
		gaps->len ? "" : "; --cpu=timer has no such limit");
}

/* What limits the samples, and what would make them say more. */
static void put_sample_advice(struct page *page, const struct profile *profile, bool everything)
{
	const struct sampling *cpu = &profile->samplings[METRIC_CPU];
	struct unnamed_samples unnamed = coverage_unnamed_samples(profile);
	double least_share = everything ? 0 : BRIEF_MODULE_SHARE;

	put_truncation_advice(page, profile);
	if (is_worth_a_note(profile, CAPTURE_FRAME_UNSAMPLED, everything))
		put_note(
			page, STYLE_HEADING, "UNSAMPLED", "time is that of %s",
			cpu->event->sampler == CAPTURE_SAMPLER_TIMER ?
				"short tasks, of threads that block the timer's signal, or of programs that prof cannot enter" :
				"short tasks, or of samples that were lost");
	if (is_worth_a_note(profile, CAPTURE_FRAME_KERNEL, everything))
		put_note(
			page, STYLE_HEADING, "KERNEL",
			"this user may not sample it, so its time has no stacks; see `prof doctor`");
	if (unnamed.kernel_share > least_share)
		put_note(page, STYLE_HEADING, "KERNEL",
			 "its symbols are hidden from this user by kernel.kptr_restrict or "
			 "kernel.perf_event_paranoid; `prof doctor` has the fix");
	if (unnamed.generated_share > least_share)
		put_note(page, STYLE_HEADING, "JIT",
			 "[unknown] is code made at run time. It has names if its runtime writes a "
			 "perf map, as `node --perf-basic-prof` and `python -X perf` do");
	if (filter_has_window(&profile->query->filter) && has_rest(profile))
		put_note(page, STYLE_HEADING, "WINDOW",
			 "its share of the costs without a stack is an estimate");
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (profile->samplings[metric].left_out)
			put_note(page, STYLE_WARNING, "LEFT OUT",
				 "%s: %s without a stack, of which any part may belong here",
				 metrics[metric].name,
				 units_format(metrics[metric].unit,
					      profile->samplings[metric].left_out)
					 .text);
}

static const char *symbol_trouble(uint32_t symbols, bool plural)
{
	switch (symbols) {
	case CAPTURE_SYMBOLS_PENDING:
		return plural ? "were not read for symbols in time" :
				"was not read for symbols in time";
	case CAPTURE_SYMBOLS_UNREADABLE:
		return "could not be read for symbols";
	case CAPTURE_SYMBOLS_EXPORTED:
		return plural ? "are stripped" : "is stripped";
	default:
		return plural ? "have code without symbols" : "has code without symbols";
	}
}

static const struct capture_module *module_at(const struct profile *profile, const GArray *modules,
					      guint index)
{
	return &profile->capture
			->modules[g_array_index(modules, struct nameless_module, index).module];
}

static void put_main_modules(struct page *page, const struct profile *profile,
			     const GArray *modules)
{
	guint count = 0;
	bool follows_its_like = false;

	while (count < MIN(modules->len, BRIEF_MODULES) &&
	       g_array_index(modules, struct nameless_module, count).share >= BRIEF_MODULE_SHARE)
		count++;
	for (guint i = 0; i < count; i++) {
		const struct capture_module *module = module_at(profile, modules, i);
		bool precedes_its_like =
			i + 1 < count &&
			module_at(profile, modules, i + 1)->symbols == module->symbols;

		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "%s %s", follows_its_like ? " and" : ";",
			  text_basename(module->path));
		if (!precedes_its_like)
			page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " %s",
				  symbol_trouble(module->symbols, follows_its_like));
		follows_its_like = precedes_its_like;
	}
}

static void put_all_modules(struct page *page, const struct profile *profile, const GArray *modules)
{
	for (guint i = 0; i < modules->len; i++) {
		const struct capture_module *module = module_at(profile, modules, i);

		page_end_line(page);
		page_pad(page, PAGE_MARGIN);
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN + 2, "%s %s%s%s", module->path,
			  symbol_trouble(module->symbols, false),
			  *module->build_id ? "; its build id is " : "", module->build_id);
	}
	if (!modules->len)
		return;
	page_end_line(page);
	page_pad(page, PAGE_MARGIN);
	page_wrap(
		page, STYLE_DIM, PAGE_MARGIN,
		"For names, install their debug files and run `prof symbolize`, or build with -g.");
}

/* `helper (pid 7)`, or `500 processes (helper, tool, ...)`. */
static char *name_processes(const struct profile *profile, const GArray *processes, bool utf8)
{
	g_autoptr(GPtrArray) programs = g_ptr_array_new_null_terminated(0, g_free, TRUE);

	for (guint i = 0; i < processes->len && programs->len <= BRIEF_PROGRAMS; i++) {
		uint32_t process = g_array_index(processes, uint32_t, i);
		g_autofree char *program =
			label_program(selection_command(profile->selection, process));

		if (processes->len == 1)
			return g_strdup_printf("%s (pid %u)", program,
					       profile->capture->processes[process].pid);
		if (!g_ptr_array_find_with_equal_func(programs, program, g_str_equal, NULL))
			g_ptr_array_add(programs, g_strdup(programs->len < BRIEF_PROGRAMS ?
								   program :
								   text_ellipsis(utf8)));
	}

	g_autofree char *list = g_strjoinv(", ", (char **)programs->pdata);

	return g_strdup_printf("%s processes (%s)", units_count(processes->len).text, list);
}

static void put_gap_group(struct page *page, const struct profile *profile,
			  const struct gap_group *group, bool everything)
{
	g_autofree char *who = group->processes->len ? name_processes(profile, group->processes,
								      page->terminal.utf8) :
						       NULL;

	put_note(page, STYLE_WARNING, "NOT SEEN", "%s%s%s", who ?: "", who ? ": " : "",
		 group->reason);
	for (guint i = 0; everything && i < group->processes->len; i++) {
		uint32_t process = g_array_index(group->processes, uint32_t, i);

		page_pad(page, PAGE_MARGIN + 2);
		label_put_process(page, selection_command(profile->selection, process),
				  profile->capture->processes[process].pid, page_room(page));
		page_end_line(page);
	}
}

const char *blind_spots_why_no_calls(const struct profile *profile)
{
	for (uint32_t i = 1; i < profile->capture->gap_count; i++) {
		const struct capture_gap *gap = &profile->capture->gaps[i];

		if (coverage_has_gap(profile, gap) && coverage_gap_bars_library(gap))
			return "none was seen, but a gap may hide some; see `prof report --coverage`";
	}
	return NULL;
}

void blind_spots_put(struct page *page, const struct profile *profile, bool everything)
{
	g_autoptr(GPtrArray) groups = coverage_group_gaps(profile);
	g_autoptr(GArray) modules = coverage_nameless_modules(profile);
	guint shown = everything ? groups->len : MIN(groups->len, BRIEF_GAP_GROUPS);

	page_title(page, STYLE_HEADING, "COVERAGE");
	put_counts(page, profile);
	(everything ? put_all_modules : put_main_modules)(page, profile, modules);
	page_end_line(page);
	for (guint i = 0; i < shown; i++)
		put_gap_group(page, profile, groups->pdata[i], everything);
	if (shown < groups->len)
		page_line(
			page, STYLE_PLAIN, PAGE_MARGIN, "%s: prof report --coverage",
			units_counted(groups->len - shown, "more kind of gap", "more kinds of gap")
				.text);
	if (*profile->capture->run->streamed_from)
		put_note(page, STYLE_PLAIN, "STREAMED",
			 "from %s, with all figures, names and lines. Binaries, debug files and "
			 "sources stay there; prof annotate and prof symbolize need copies",
			 profile->capture->run->streamed_from);
	put_sampler_problems(page, profile);
	put_sample_advice(page, profile, everything);
}
