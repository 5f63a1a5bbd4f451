#include "collector/report/annotation_candidates.h"

#include "collector/base/text.h"
#include "collector/report/fitting.h"
#include "collector/report/labels.h"

enum { MAX_CANDIDATES = 20, NUMBER_WIDTH = 4, FIGURE_WIDTH = 13, BUILD_ID_DIGITS = 8 };

/* The least that tells a module from the others: its name, its path, or that and its build id. */
static char *tell_module(const struct capture *capture, const struct capture_module *module)
{
	bool name_is_shared = false;

	for (uint32_t i = 1; i < capture->module_count; i++) {
		const struct capture_module *other = &capture->modules[i];

		if (other != module && g_str_equal(other->path, module->path))
			return g_strdup_printf("%s, build %.*s", module->path, BUILD_ID_DIGITS,
					       *module->build_id ? module->build_id : "unknown");
		name_is_shared |= other != module && g_str_equal(text_basename(other->path),
								 text_basename(module->path));
	}
	return g_strdup(name_is_shared ? module->path : text_basename(module->path));
}

static void put_candidate(struct page *page, const struct capture *capture,
			  const struct function_costs *costs)
{
	const struct capture_function *function = &capture->functions[costs->function];
	g_autofree char *module = tell_module(capture, &capture->modules[function->module]);
	g_autofree char *where = function->named && *module ?
					 g_strdup_printf("  (%s%s%s)", function->home,
							 *function->home ? " in " : "", module) :
					 g_strdup("");
	unsigned reserved = MIN(strlen(where), page->terminal.width / 3);

	page->terminal.width -= reserved;
	fitting_put_signature(page, STYLE_PLAIN, label_function(capture, costs->function));
	page->terminal.width += reserved;
	if (strlen(where) > page_room(page))
		page_put(page, STYLE_PLAIN, "  ");
	fitting_put_path(page, STYLE_DIM, where);
}

void annotation_put_candidates(struct page *page, const struct profile *profile,
			       const GArray *candidates, bool shows_all)
{
	const struct metric_info *metric = &metrics[profile->query->metric];
	guint count = shows_all ? candidates->len : MIN(candidates->len, MAX_CANDIDATES);

	page_right(page, STYLE_DIM, NUMBER_WIDTH, "pick");
	page_right(page, STYLE_DIM, FIGURE_WIDTH, "self");
	page_right(page, STYLE_DIM, FIGURE_WIDTH, "total");
	page_printf(page, STYLE_DIM, "  by %s", metric->name);
	page_end_line(page);
	for (guint i = 0; i < count; i++) {
		const struct function_costs *costs =
			&g_array_index(candidates, struct function_costs, i);

		page_printf(page, STYLE_BOLD, "%*u", NUMBER_WIDTH, i + 1);
		page_right(page, STYLE_PLAIN, FIGURE_WIDTH,
			   units_format(metric->unit, costs->self).text);
		page_right(page, STYLE_PLAIN, FIGURE_WIDTH,
			   units_format(metric->unit, costs->total).text);
		page_put(page, STYLE_PLAIN, "  ");
		put_candidate(page, profile->capture, costs);
		page_end_line(page);
	}
	if (count < candidates->len) {
		page_pad(page, NUMBER_WIDTH + 2 * FIGURE_WIDTH + 2);
		page_wrap(page, STYLE_DIM, 0, "and %s more, which --all lists",
			  units_count(candidates->len - count).text);
		page_end_line(page);
	}
}
