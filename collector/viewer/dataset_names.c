/* The functions and source files that other tables refer to, and the files' text if it is wanted.
 */
#include "collector/analysis/diff.h"
#include "collector/analysis/names.h"
#include "collector/analysis/source_text.h"
#include "collector/base/text.h"
#include "collector/report/labels.h"
#include "collector/viewer/dataset.h"

enum { TAB_WIDTH = 8, MAX_WHOLE_NAME = 60 };

/* By function: its short name, or NULL if it is not used or has no symbol. */
static GPtrArray *shorten_names(const struct dataset *set)
{
	const struct capture_function *functions = set->capture->functions;
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

	for (uint32_t i = 0; i < set->capture->function_count; i++)
		g_ptr_array_add(names, set->used_functions[i] && functions[i].named ?
					       name_shorten(functions[i].name) :
					       NULL);
	return names;
}

/* Overloads and a template's instances keep their whole names, and local namesakes get their files.
 */
static void tell_apart(const struct capture *capture, GPtrArray *names, bool by_home)
{
	g_autoptr(GHashTable) firsts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree bool *are_overloads = g_new0(bool, names->len),
			*are_namesakes = g_new0(bool, names->len);

	for (guint i = 0; i < names->len; i++) {
		const struct capture_function *function = &capture->functions[i];

		if (!names->pdata[i])
			continue;

		const struct capture_function *first = g_hash_table_lookup(firsts, names->pdata[i]);

		if (!first)
			g_hash_table_insert(firsts, g_strdup(names->pdata[i]), (void *)function);
		else if (!g_str_equal(first->name, function->name))
			are_overloads[i] = are_overloads[first - capture->functions] = true;
		else if (by_home && !g_str_equal(first->home, function->home))
			are_namesakes[i] = are_namesakes[first - capture->functions] = true;
	}
	for (guint i = 0; i < names->len; i++) {
		const struct capture_function *function = &capture->functions[i];
		g_autofree char *name = names->pdata[i];

		names->pdata[i] = are_namesakes[i] && *function->home ?
					  g_strdup_printf("%s (%s)", name, function->home) :
				  are_overloads[i] && strlen(function->name) <= MAX_WHOLE_NAME ?
					  g_strdup(function->name) :
					  g_steal_pointer(&name);
	}
}

static void add_functions(struct dataset *set, const struct profile *other)
{
	const struct capture *capture = set->capture;
	g_autofree bool *same_builds =
		other ? diff_find_same_builds(capture, other->capture) : NULL;
	g_autoptr(pack_table) table =
		pack_table_begin(set->pack, "functions", "$name $short $module $comparable");
	g_autoptr(GPtrArray) short_names = shorten_names(set);

	/* A comparison goes by names alone. */
	tell_apart(capture, short_names, !other);
	for (uint32_t i = 0; i < capture->function_count; i++) {
		const struct capture_function *function = &capture->functions[i];
		bool is_used = set->used_functions[i];
		const char *name = is_used ? label_function(capture, i) : "";
		const char *shortened = short_names->pdata[i];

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
