#include "collector/report/blind_spots.h"

#include "collector/analysis/coverage.h"
#include "collector/base/text.h"
#include "collector/report/labels.h"

enum { BRIEF_GAP_GROUPS = 3, BRIEF_PROGRAMS = 2, BRIEF_MODULES = 2 };
#define BRIEF_MODULE_SHARE 0.05

static void put_counts(struct page *page, const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	int64_t allocs = profile->total.of[METRIC_ALLOCS];
	uint32_t measured = 0;

	for (uint32_t i = 1; i < capture->process_count; i++)
		measured += profile->process_heaps[i] == MEASURED_FULLY;
	page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "%s of %s", units_count(measured).text,
		  units_counted(profile->selection->process_count, "process", "processes").text);
	if (profile->truncated_allocs)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "; %s of stacks complete (%s truncated)",
			  units_share(cost_difference(allocs, profile->truncated_allocs), allocs)
				  .text,
			  units_count(profile->truncated_allocs).text);
	else if (allocs)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "; all stacks complete");
	if (capture->run->lost_events)
		page_wrap(
			page, STYLE_WARNING, PAGE_MARGIN, "; %s lost",
			units_counted((int64_t)capture->run->lost_events, "event", "events").text);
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
	page_wrap(page, STYLE_DIM, PAGE_MARGIN,
		  "For names, build with -g or install debug packages, then record again.");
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

	page_title(page, STYLE_WARNING, "NOT SEEN");
	page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "%s%s%s", who ?: "", who ? ": " : "",
		  group->reason);
	page_end_line(page);
	for (guint i = 0; everything && i < group->processes->len; i++) {
		uint32_t process = g_array_index(group->processes, uint32_t, i);

		page_pad(page, PAGE_MARGIN + 2);
		label_put_process(page, selection_command(profile->selection, process),
				  profile->capture->processes[process].pid, page_room(page));
		page_end_line(page);
	}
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
	if (shown < groups->len) {
		page_pad(page, PAGE_MARGIN);
		page_wrap(
			page, STYLE_PLAIN, PAGE_MARGIN, "%s: prof report --coverage",
			units_counted(groups->len - shown, "more kind of gap", "more kinds of gap")
				.text);
		page_end_line(page);
	}
}
