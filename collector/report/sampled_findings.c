#include "collector/report/sampled_findings.h"

#include "collector/analysis/hotspots.h"
#include "collector/base/text.h"
#include "collector/report/findings.h"
#include "collector/report/labels.h"
#include "collector/report/wait_labels.h"

enum {
	EVENT_ROWS = 3,
	MIN_ROWS = 3,
	MAX_PROGRAMS = 4,
	FEW_SAMPLES = 100,	   /* below this, shares are rough */
	MIN_HEADLINE_SAMPLES = 10, /* below this, even the leader is chance */
	THIN_PERCENT = 5,
	LAUNCHER_PERCENT = 10,
	IDLE_PERCENT = 25,
	MIN_IDLE_RUN_NS = 100 * 1000 * 1000,
};

static const char *const rest_words[CAPTURE_FRAME_KINDS] = {
	[CAPTURE_FRAME_UNSAMPLED] = "unsampled",
	[CAPTURE_FRAME_KERNEL] = "in the kernel",
	[CAPTURE_FRAME_RUNNABLE] = "queued for a CPU",
	[CAPTURE_FRAME_UNKNOWN] = "at an unknown place",
};

static struct figure figure_of(enum metric metric, int64_t cost)
{
	return units_format(metrics[metric].unit, cost);
}

static const char *space_within(const struct page *page)
{
	return page->column ? " " : "";
}

/* Whether a sentence has begun, and waits for its point. */
static bool is_opened(const struct page *page)
{
	return g_str_has_suffix(page->text->str, ":") || g_str_has_suffix(page->text->str, ";");
}

/* Without a record of waits, this much still shows. */
static void put_idleness(struct page *page, const struct profile *profile)
{
	const struct selection *selection = profile->selection;
	int64_t span_ns = profile_recorded_ns(profile);
	int64_t busy_ns = sampling_charged(&profile->samplings[METRIC_CPU]);

	if (!filter_narrows(selection->filter) && profile->time == MEASURED_FULLY &&
	    profile->capture->complete && span_ns >= MIN_IDLE_RUN_NS &&
	    !cost_reaches(busy_ns, span_ns, IDLE_PERCENT))
		page_wrap(page, STYLE_PLAIN, 0, "Mostly waiting: on a CPU for %s of the time.",
			  units_share(busy_ns, span_ns).text);
}

static bool is_thin(const struct profile *profile, struct hotspot leader)
{
	return !cost_reaches(leader.cost, profile->total.of[METRIC_CPU], THIN_PERCENT);
}

static void put_leader(struct page *page, const struct profile *profile, struct hotspot leader)
{
	int64_t total = profile->total.of[METRIC_CPU];
	struct figure share = units_share(leader.cost, total);
	bool thin = is_thin(profile, leader);

	if (thin)
		page_wrap(page, STYLE_PLAIN, 0, "%s%s", space_within(page),
			  is_opened(page) ? "no function stands out;" :
					    "The CPU time is spread thin:");
	if (leader.heaviest->site.in_kernel)
		page_wrap(page, STYLE_PLAIN, 0, "%s%s kernel's work for", space_within(page),
			  is_opened(page) ? "the" : "The");
	findings_put_name(page, profile->capture, leader.function);
	page_wrap(page, STYLE_PLAIN, 0, thin ? " leads with %s." : " takes %s of the CPU time.",
		  share.text);
}

static void put_main_use(struct page *page, const struct profile *profile)
{
	const struct sampling *cpu = &profile->samplings[METRIC_CPU];
	int64_t total = profile->total.of[METRIC_CPU];

	if (total <= 0 || (double)total * cpu->event->frequency < MIN_HEADLINE_SAMPLES * 1e9)
		return;

	g_autoptr(GArray) hotspots = hotspots_rank(profile, METRIC_CPU);
	bool has_leader =
		hotspots->len && !is_thin(profile, g_array_index(hotspots, struct hotspot, 0));

	for (enum capture_frame_kind kind = 0; kind < CAPTURE_FRAME_KINDS; kind++) {
		if (rest_words[kind] &&
		    cost_reaches(cpu->by_kind[kind], total, has_leader ? 50 : 25)) {
			page_wrap(page, STYLE_PLAIN, 0, "%s%s of the CPU time is %s.",
				  space_within(page), units_share(cpu->by_kind[kind], total).text,
				  rest_words[kind]);
			return;
		}
	}
	if (hotspots->len && cpu->samples >= MIN_HEADLINE_SAMPLES)
		put_leader(page, profile, g_array_index(hotspots, struct hotspot, 0));
}

void sampled_findings_put_headline(struct page *page, const struct profile *profile, bool dominates)
{
	if (!profile_has(profile, METRIC_CPU))
		return;
	if (!profile_has(profile, METRIC_WAIT))
		put_idleness(page, profile);
	if (dominates)
		page_put(page, STYLE_PLAIN, "Mostly on a CPU:");
	put_main_use(page, profile);
	if (dominates && is_opened(page))
		page->text->str[page->text->len - 1] = '.';
}

static void put_parts(struct page *page, const struct profile *profile, enum metric metric)
{
	const struct sampling *sampling = &profile->samplings[metric];
	int64_t total = profile->total.of[metric], sampled = sampling->by_kind[CAPTURE_FRAME_CODE];
	const char *separator = ":";

	if (sampling->samples) {
		if (sampled != total)
			page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, ": %s",
				  figure_of(metric, sampled).text);
		if (sampling->samples < FEW_SAMPLES)
			page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " from only %s",
				  units_counted(sampling->samples, "sample", "samples").text);
		else
			page_wrap(page, STYLE_PLAIN, PAGE_MARGIN,
				  sampled == total ? ", all sampled" : " sampled");
		separator = ",";
	}
	if (sampling->sampled_in_kernel)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " (%s in the kernel)",
			  units_share(sampling->sampled_in_kernel, sampled).text);
	for (enum capture_frame_kind kind = CAPTURE_FRAME_KINDS - 1; kind > 0; kind--) {
		int64_t part = sampling->by_kind[kind];

		if (!rest_words[kind] || !part)
			continue;
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "%s %s %s",
			  part == total ? "," : separator,
			  part == total ? "all" : figure_of(metric, part).text, rest_words[kind]);
		separator = ",";
	}
}

static void put_profilers_part(struct page *page, const struct profile *profile, enum metric metric)
{
	int64_t own = profile->samplings[metric].by_kind[CAPTURE_FRAME_PROFILER];
	g_autofree char *clause =
		g_strdup_printf("not counting prof's own %s", figure_of(metric, own).text);

	if (!own)
		return;
	if (page->column + strlen("; ") + strlen(clause) > page->terminal.width) {
		page_end_line(page);
		page_pad(page, PAGE_MARGIN);
	} else {
		page_put(page, STYLE_DIM, "; ");
	}
	page_wrap(page, STYLE_DIM, PAGE_MARGIN, "%s", clause);
}

struct program {
	char *name;
	int64_t cost;
};

static void program_free(void *data)
{
	struct program *program = data;

	g_free(program->name);
	g_free(program);
}

static int compare_programs(const void *left, const void *right)
{
	const struct program *a = *(void *const *)left, *b = *(void *const *)right;

	return cost_order(a->cost, b->cost);
}

/* Of struct program: the images taken together by the name of their command. */
static GPtrArray *rank_programs(const struct profile *profile, enum metric metric)
{
	GPtrArray *programs = g_ptr_array_new_with_free_func(program_free);
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);

	for (uint32_t i = 1; i < profile->capture->image_count; i++) {
		if (!profile->by_image[i].of[metric])
			continue;

		g_autofree char *name = label_program(profile->capture->images[i].command);
		struct program *program = g_hash_table_lookup(by_name, name);

		if (!program) {
			program = g_new0(struct program, 1);
			program->name = g_steal_pointer(&name);
			g_hash_table_insert(by_name, program->name, program);
			g_ptr_array_add(programs, program);
		}
		cost_add(&program->cost, profile->by_image[i].of[metric]);
	}
	g_ptr_array_sort(programs, compare_programs);
	return programs;
}

/* In a build or a script, which program ran says more than any one function. */
static void put_programs(struct page *page, const struct profile *profile, enum metric metric)
{
	g_autoptr(GPtrArray) programs = rank_programs(profile, metric);
	int64_t total = profile->total.of[metric];

	/* One process may have begun as a launcher such as env. */
	if (programs->len < 2 || (profile->selection->process_count < 2 &&
				  !cost_reaches(((const struct program *)programs->pdata[1])->cost,
						total, LAUNCHER_PERCENT)))
		return;
	page_pad(page, PAGE_MARGIN);
	for (guint i = 0; i < MIN(programs->len, MAX_PROGRAMS); i++) {
		const struct program *program = programs->pdata[i];

		if (i == 0 || cost_reaches(program->cost, total, 1))
			page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "%s%s in %s", i ? ", " : "",
				  units_share(program->cost, total).text, program->name);
	}
	page_end_line(page);
}

/* The cost is the whole function's, so one line stands beside its name only if it has all of it. */
static void put_function(struct page *page, const struct capture *capture,
			 const struct hotspot *hotspot, bool is_mostly)
{
	struct site site = hotspot->heaviest->site;
	uint32_t line = site.line;

	if (hotspot->site_count > 1)
		site.line = 0;
	label_put_site(page, capture, site, page_room(page));
	if (line != site.line) {
		g_autofree char *detail =
			g_strdup_printf("%s line %u", is_mostly ? "mostly" : "hottest at", line);

		findings_put_detail(page, detail);
	}
}

static void put_runtime_call(struct page *page, const struct capture *capture,
			     const struct hotspot *hotspot, bool is_mostly)
{
	enum { MIN_CALLER_WIDTH = 24 };
	struct site caller = hotspot->heaviest->site;
	const char *link = hotspot->site_count == 1 ? " < " :
			   is_mostly		    ? ", mostly < " :
						      ", partly < ";
	unsigned reserved = text_width(link) + MIN_CALLER_WIDTH;
	bool has_caller = page_room(page) >= reserved + MIN_CALLER_WIDTH / 2;

	label_put_callee(page, capture, hotspot->function, caller.in_kernel,
			 page_room(page) - (has_caller ? reserved : 0));
	if (!has_caller)
		return;
	caller.via = caller.in_kernel = 0;
	page_put(page, STYLE_DIM, link);
	label_put_site(page, capture, caller, page_room(page));
}

static void put_hotspot(struct page *page, const struct profile *profile, enum metric metric,
			const struct hotspot *hotspot)
{
	int64_t heaviest = hotspot->heaviest->costs.of[metric];

	findings_begin_row(page, profile, metric, hotspot->cost);
	(hotspot->heaviest->site.via ? put_runtime_call : put_function)(
		page, profile->capture, hotspot, heaviest > hotspot->cost / 2);
	page_end_line(page);
}

static void put_section(struct page *page, const struct profile *profile, enum metric metric,
			unsigned rows)
{
	g_autofree char *title = g_ascii_strup(metrics[metric].name, -1);
	g_autoptr(GArray) hotspots = hotspots_rank(profile, metric);

	findings_begin_section(page, profile, metric, title);
	put_parts(page, profile, metric);
	put_profilers_part(page, profile, metric);
	page_end_line(page);
	if (rows)
		put_programs(page, profile, metric);
	for (guint i = 0; i < MIN(hotspots->len, rows); i++) {
		const struct hotspot *hotspot = &g_array_index(hotspots, struct hotspot, i);

		/* In a flat profile the rows are all small, and still the best answer. */
		if (i < MIN_ROWS || cost_reaches(hotspot->cost, profile->total.of[metric], 1))
			put_hotspot(page, profile, metric, hotspot);
	}
}

void sampled_findings_put(struct page *page, const struct profile *profile, enum detail detail)
{
	static const unsigned rows_with_heap[DETAILS] = { 2, 4, 4 },
			      rows_alone[DETAILS] = { 4, 8, 10 };
	unsigned cpu_rows =
		(profile->total.of[METRIC_ALLOCS] ? rows_with_heap : rows_alone)[detail];

	if (detail == DETAIL_LEAST && profile->samplings[METRIC_CPU].samples < MIN_HEADLINE_SAMPLES)
		cpu_rows = 0;

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (metric_is_of_cpu(metric) && profile_has(profile, metric))
			put_section(page, profile, metric,
				    metrics[metric].on_request ? EVENT_ROWS : cpu_rows);
}

void sampled_findings_put_rest(struct page *page, const struct profile *profile, enum metric metric)
{
	for (enum capture_frame_kind kind = CAPTURE_FRAME_KINDS - 1; kind > 0; kind--) {
		int64_t part = profile->samplings[metric].by_kind[kind];

		if (!rest_words[kind] || !part)
			continue;

		const char *lead = page->column ? "," : "Without a stack:";

		page_pad(page, PAGE_MARGIN);
		page_wrap(page, STYLE_DIM, PAGE_MARGIN, "%s %s (%s) %s", lead,
			  figure_of(metric, part).text,
			  units_share(part, profile->total.of[metric]).text, rest_words[kind]);
	}
	if (page->column)
		page_end_line(page);
	sampled_findings_put_idle(page, profile, metric);
}

void sampled_findings_put_idle(struct page *page, const struct profile *profile, enum metric metric)
{
	if (metrics[metric].source != METRIC_SOURCE_WAITS ||
	    profile->query->idle != IDLE_UNRANKED || !profile->idle_ns)
		return;
	page_line(page, STYLE_DIM, PAGE_MARGIN, "Hidden: %s (%s) in %s%s; --idle shows it",
		  units_time(profile->idle_ns).text,
		  units_share(profile->idle_ns, profile->total.of[metric]).text,
		  wait_label_bound(profile->idle_threads),
		  units_counted(profile->idle_threads.count, "idle thread", "idle threads").text);
}
