#include "collector/export/firefox_tables.h"

#include "collector/base/text.h"
#include "collector/export/output.h"

enum { NONE = -1 };

/* Frames are the places that the tree has, and functions and native symbols their routines. */
struct tables {
	FILE *out;
	const struct stacks *stacks;
	const struct capture *capture;
	const struct firefox_strings *strings;
	uint32_t *routines;
	GArray *frames, *functions;	      /* of places */
	uint32_t *frame_rows, *function_rows; /* by place: the row plus one, or 0 */
};

struct firefox_strings firefox_strings_new(void)
{
	return (struct firefox_strings){ g_hash_table_new(g_str_hash, g_str_equal),
					 g_ptr_array_new_with_free_func(g_free),
					 g_hash_table_new(NULL, NULL) };
}

uint32_t firefox_string(const struct firefox_strings *strings, const char *text)
{
	void *index;

	if (!g_hash_table_lookup_extended(strings->indexes, text, NULL, &index)) {
		char *copy = g_strdup(text);

		index = GUINT_TO_POINTER(strings->texts->len);
		g_ptr_array_add(strings->texts, copy);
		g_hash_table_insert(strings->indexes, copy, index);
	}
	return GPOINTER_TO_UINT(index);
}

uint32_t firefox_tag(const struct firefox_strings *strings, const struct capture *capture,
		     uint32_t tag)
{
	uint32_t number =
		GPOINTER_TO_UINT(g_hash_table_lookup(strings->of_tags, GUINT_TO_POINTER(tag)));

	if (!number) {
		number = firefox_string(strings, capture->tags[tag].text) + 1;
		g_hash_table_insert(strings->of_tags, GUINT_TO_POINTER(tag),
				    GUINT_TO_POINTER(number));
	}
	return number - 1;
}

void firefox_strings_clear(struct firefox_strings *strings)
{
	g_hash_table_unref(strings->indexes);
	g_hash_table_unref(strings->of_tags);
	g_ptr_array_unref(strings->texts);
}

void firefox_open_column(FILE *out, const char *key)
{
	put_json(out, ",", key);
	put(out, ":[");
}

/* A whole column, with the same JSON in each row. */
static void put_constant(FILE *out, const char *key, const char *json, size_t count)
{
	firefox_open_column(out, key);
	for (size_t i = 0; i < count; i++) {
		put(out, comma(i));
		put(out, json);
	}
	put(out, "]");
}

void firefox_put_categories(FILE *out)
{
	static const char *const categories[FIREFOX_CATEGORIES][2] = {
		[FIREFOX_OTHER] = { "Other", "grey" },
		[FIREFOX_PROGRAM] = { "Program", "yellow" },
		[FIREFOX_RUNTIME] = { "Runtime", "blue" },
		[FIREFOX_KERNEL] = { "Kernel", "purple" },
		[FIREFOX_TIMELINE] = { "Timeline", "green" },
		[FIREFOX_WAIT] = { "Waits", "lightblue" },
	};

	firefox_open_column(out, "categories");
	for (size_t i = 0; i < FIREFOX_CATEGORIES; i++)
		fprintf(out, "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			comma(i), categories[i][0], categories[i][1]);
	put(out, "]");
}

/* Each of these gives one cell, by the place of its row. NONE is written as null. */
typedef int64_t cell_reader(const struct tables *tables, uint32_t place);

static int64_t name_of(const struct tables *tables, uint32_t place)
{
	return firefox_string(tables->strings, place_name(tables->capture, place));
}

static int64_t library_of(const struct tables *tables, uint32_t place)
{
	return place_module(tables->capture, place);
}

static int64_t source_of(const struct tables *tables, uint32_t place)
{
	return (int64_t)tables->capture->places[place].source - 1;
}

static int64_t function_of(const struct tables *tables, uint32_t place)
{
	return (int64_t)tables->function_rows[tables->routines[place]] - 1;
}

static int64_t line_of(const struct tables *tables, uint32_t place)
{
	return tables->capture->places[place].line ?: (int64_t)NONE;
}

static int64_t inline_depth_of(const struct tables *tables, uint32_t place)
{
	int64_t depth = 0;

	while ((place = tables->capture->places[place].caller))
		depth++;
	return depth;
}

static int64_t symbol_of(const struct tables *tables, uint32_t place)
{
	while (tables->capture->places[place].caller)
		place = tables->capture->places[place].caller;
	return function_of(tables, place);
}

static int64_t category_of(const struct tables *tables, uint32_t place)
{
	static const enum firefox_category categories[] = {
		[CODE_NONE] = FIREFOX_OTHER,
		[CODE_PROGRAM] = FIREFOX_PROGRAM,
		[CODE_RUNTIME] = FIREFOX_RUNTIME,
		[CODE_KERNEL] = FIREFOX_KERNEL,
	};

	return categories[place_code(tables->stacks->profile, place)];
}

static void put_cell(FILE *out, size_t row, int64_t value)
{
	if (value == NONE)
		put(out, row ? ",null" : "null");
	else
		put_integer(out, comma(row), value);
}

static void put_column(const struct tables *tables, const char *key, const GArray *places,
		       cell_reader *read)
{
	firefox_open_column(tables->out, key);
	for (guint i = 0; i < places->len; i++)
		put_cell(tables->out, i, read(tables, g_array_index(places, uint32_t, i)));
	put(tables->out, "]");
}

static void put_functions(const struct tables *tables)
{
	const GArray *rows = tables->functions;
	FILE *out = tables->out;

	put_integer(out, "\n\"funcTable\":{\"length\":", rows->len);
	put_column(tables, "name", rows, name_of);
	put_column(tables, "resource", rows, library_of);
	put_column(tables, "source", rows, source_of);
	put_constant(out, "isJS", "false", rows->len);
	put_constant(out, "relevantForJS", "false", rows->len);
	put_constant(out, "lineNumber", "null", rows->len);
	put_constant(out, "columnNumber", "null", rows->len);
	put_integer(out, "},\n\"nativeSymbols\":{\"length\":", rows->len);
	put_column(tables, "name", rows, name_of);
	put_column(tables, "libIndex", rows, library_of);
	put_constant(out, "address", "0", rows->len);
	put_constant(out, "functionSize", "null", rows->len);
	put(out, "},");
}

static void put_frames(const struct tables *tables)
{
	const GArray *rows = tables->frames;
	FILE *out = tables->out;

	put_integer(out, "\n\"frameTable\":{\"length\":", rows->len);
	put_column(tables, "func", rows, function_of);
	put_column(tables, "line", rows, line_of);
	put_column(tables, "inlineDepth", rows, inline_depth_of);
	put_column(tables, "nativeSymbol", rows, symbol_of);
	put_column(tables, "category", rows, category_of);
	put_constant(out, "subcategory", "0", rows->len);
	put_constant(out, "address", "-1", rows->len);
	put_constant(out, "innerWindowID", "0", rows->len);
	put_constant(out, "column", "null", rows->len);
	put(out, "},");
}

static void put_stacks(const struct tables *tables)
{
	const struct function_tree *tree = tables->stacks->tree;
	FILE *out = tables->out;

	put_integer(out, "\n\"stackTable\":{\"length\":", tree->node_count - 1);
	firefox_open_column(out, "frame");
	for (uint32_t i = 1; i < tree->node_count; i++)
		put_cell(out, i - 1, tables->frame_rows[tree->nodes[i].place] - 1);
	put(out, "]");
	firefox_open_column(out, "prefix");
	for (uint32_t i = 1; i < tree->node_count; i++)
		put_cell(out, i - 1, firefox_stack(tree->nodes[i].parent));
	put(out, "]},");
}

static const char *module_name(const struct capture *capture, uint32_t module)
{
	return module ? text_basename(capture->modules[module].path) : "[no file]";
}

static void put_libraries(FILE *out, const struct capture *capture)
{
	firefox_open_column(out, "libs");
	for (uint32_t i = 0; i < capture->module_count; i++) {
		put(out, comma(i));
		put_json(out,
			 "\n{\"arch\":\"\",\"breakpadId\":\"\",\"name\":", module_name(capture, i));
		put_json(out, ",\"debugName\":", module_name(capture, i));
		put_json(out, ",\"path\":", capture->modules[i].path);
		put_json(out, ",\"debugPath\":", capture->modules[i].path);
		put_json(out, ",\"codeId\":", capture->modules[i].build_id);
		put(out, "}");
	}
	put(out, "]");
}

static void put_files(const struct tables *tables)
{
	const struct capture *capture = tables->capture;
	FILE *out = tables->out;

	put_integer(out, "\n\"resourceTable\":{\"length\":", capture->module_count);
	put_constant(out, "host", "null", capture->module_count);
	put_constant(out, "type", "1", capture->module_count); /* a library */
	firefox_open_column(out, "lib");
	for (uint32_t i = 0; i < capture->module_count; i++)
		put_cell(out, i, i);
	put(out, "]");
	firefox_open_column(out, "name");
	for (uint32_t i = 0; i < capture->module_count; i++)
		put_cell(out, i, firefox_string(tables->strings, module_name(capture, i)));
	put_integer(out, "]},\n\"sources\":{\"length\":", capture->source_count - 1);
	put_constant(out, "uuid", "null", capture->source_count - 1);
	firefox_open_column(out, "filename");
	for (uint32_t i = 1; i < capture->source_count; i++)
		put_cell(out, i - 1, firefox_string(tables->strings, capture->sources[i].path));
	put(out, "]},");
}

static void add_row(GArray *table, uint32_t *rows, uint32_t place)
{
	if (!rows[place])
		rows[place] = g_array_append_val(table, place)->len;
}

void firefox_put_tables(FILE *out, const struct stacks *stacks,
			const struct firefox_strings *strings)
{
	const struct capture *capture = stacks->profile->capture;
	g_autofree uint32_t *routines = routines_find(capture);
	g_autofree uint32_t *frame_rows = g_new0(uint32_t, capture->place_count);
	g_autofree uint32_t *function_rows = g_new0(uint32_t, capture->place_count);
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct tables tables = { out,	 stacks,    capture,	strings,      routines,
				 frames, functions, frame_rows, function_rows };

	for (uint32_t i = 1; i < stacks->tree->node_count; i++) {
		uint32_t place = stacks->tree->nodes[i].place;

		add_row(frames, frame_rows, place);
		add_row(functions, function_rows, routines[place]);
	}
	put_libraries(out, capture);
	put(out, ",\n\"shared\":{");
	put_files(&tables);
	put_functions(&tables);
	put_frames(&tables);
	put_stacks(&tables);
	put(out, "\n\"stringArray\":[");
	for (guint i = 0; i < strings->texts->len; i++)
		put_json(out, comma(i), strings->texts->pdata[i]);
	put(out, "]}");
}
