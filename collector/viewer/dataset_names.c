/* The functions and source files that other tables refer to, and the files' text if it is wanted.
 */
#include "collector/analysis/diff.h"
#include "collector/analysis/names.h"
#include "collector/analysis/source_text.h"
#include "collector/base/text.h"
#include "collector/report/labels.h"
#include "collector/viewer/dataset.h"

enum { TAB_WIDTH = 8 };

static void add_functions(struct dataset *set, const struct profile *other)
{
	const struct capture *capture = set->capture;
	g_autofree bool *same_builds =
		other ? diff_find_same_builds(capture, other->capture) : NULL;
	g_autoptr(pack_table) table =
		pack_table_begin(set->pack, "functions", "$name $short $module $comparable");

	for (uint32_t i = 0; i < capture->function_count; i++) {
		const struct capture_function *function = &capture->functions[i];
		bool is_used = set->used_functions[i];
		const char *name = is_used ? label_function(capture, i) : "";
		g_autofree char *shortened = function->named ? name_shorten(name) : NULL;

		pack_text(table, name);
		pack_text(table, g_strcmp0(shortened, name) ? shortened : NULL);
		pack_text(table,
			  is_used ? text_basename(capture->modules[function->module].path) : NULL);
		pack_text_take(table, is_used && other ?
					      diff_comparable_name(capture, same_builds, i) :
					      NULL);
	}
}

/* By source: when the oldest binary with code from it was built, or 0. */
static uint64_t *find_build_times(const struct capture *capture)
{
	uint64_t *times = g_new0(uint64_t, capture->source_count);

	for (uint32_t i = 1; i < capture->place_count; i++) {
		const struct capture_place *place = &capture->places[i];
		uint64_t built_ns =
			capture->modules[capture->functions[place->function].module].mtime_ns;

		if (built_ns && (!times[place->source] || built_ns < times[place->source]))
			times[place->source] = built_ns;
	}
	return times;
}

static char *expand_tabs(const char *line)
{
	GString *text = g_string_new(NULL);

	for (; *line; line++)
		if (*line == '\t')
			g_string_append_printf(text, "%*s",
					       (int)(TAB_WIDTH - text->len % TAB_WIDTH), "");
		else
			g_string_append_c(text, *line);
	return g_string_free(text, FALSE);
}

/* Returns the state of the file's text. */
static const char *add_text(struct pack_table *lines, const struct source_search *search,
			    const struct capture_source *source)
{
	static const char *const states[] = {
		[SOURCE_MATCHES] = "matches", [SOURCE_UNCHECKED] = "unchecked",
		[SOURCE_NEWER] = "newer",     [SOURCE_CHANGED] = "changed",
		[SOURCE_MISSING] = "missing",
	};
	struct source_text *text = source_text_find(search, source);
	const char *state = states[text->state];

	for (guint i = 0; i < text->lines->len; i++)
		pack_text_take(lines, expand_tabs(text->lines->pdata[i]));
	source_text_free(text);
	return state;
}

static void add_sources(struct dataset *set, const struct html_options *options)
{
	const struct capture *capture = set->capture;
	g_autofree uint64_t *build_times = find_build_times(capture);
	g_autoptr(pack_table) table =
		pack_table_begin(set->pack, "sources", "$path $state +textEnd");
	g_autoptr(pack_table) lines = pack_table_begin(set->pack, "sourceLines", "$text");

	for (uint32_t i = 0; i < capture->source_count; i++) {
		struct source_search search = { options->source_folders,
						capture->run->start_unix_ns, build_times[i] };
		bool is_used = i && set->used_sources[i];

		pack_text(table, is_used ? capture->sources[i].path : NULL);
		pack_text(table, is_used && options->embeds_source ?
					 add_text(lines, &search, &capture->sources[i]) :
					 "omitted");
		PACK(table, pack_row_count(lines));
	}
}

void dataset_add_names(struct dataset *set, const struct profile *other,
		       const struct html_options *options)
{
	add_functions(set, other);
	add_sources(set, options);
}
