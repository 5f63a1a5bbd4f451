#include "collector/analysis/annotation.h"

#include <errno.h>

#include "collector/base/error.h"
#include "collector/base/files.h"

enum {
	MAX_EDGE_LINES = 4, /* of a signature before the first code, or of braces after the last */
	MAX_LINES_BETWEEN = 200, /* more without code are taken for the space between functions */
};

G_GNUC_PRINTF(2, 3) static void warn(struct annotation *annotation, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_ptr_array_add(annotation->warnings, g_strdup_vprintf(format, arguments));
	va_end(arguments);
}

static void warn_of_source(struct annotation *annotation, const struct source_text *text)
{
	if (text->state == SOURCE_UNCHECKED)
		warn(annotation,
		     "%s may not be the file that was compiled: the run had none to compare it with.",
		     text->found_path);
	if (text->state == SOURCE_NEWER)
		warn(annotation,
		     "%s is newer than its binary. If it was edited after the build, the text is beside the wrong figures: build and record again.",
		     text->found_path);
	if (text->state == SOURCE_CHANGED)
		warn(annotation,
		     "%s has changed since the run, so its text is left out. Record again, or give --source-dir a folder with the version that ran.",
		     text->found_path);
	if (text->state == SOURCE_MISSING)
		warn(annotation,
		     "%s %s, so its text is left out. Say where it is with --source-dir DIR.",
		     text->path,
		     text->failure == EINVAL ? "is not a regular file" :
		     text->failure == ENOENT ? "is not on this machine" :
					       "cannot be read");
}

/* Where the texts of sources come from. */
struct library {
	struct source_search search;
	GHashTable *stamps; /* by path: the capture's last source with it */
};

/* That the sources of inlined calls are missing is usual, and plain to see. */
static const struct source_text *load_text(struct annotation *annotation,
					   const struct library *library, const char *path,
					   bool is_own)
{
	struct source_text *text = g_hash_table_lookup(annotation->texts, path);
	const struct capture_source unstamped = { .path = path };

	if (text)
		return text;
	text = source_text_find(&library->search,
				g_hash_table_lookup(library->stamps, path) ?: &unstamped);
	g_hash_table_insert(annotation->texts, text->path, text);
	if (is_own || text->state != SOURCE_MISSING)
		warn_of_source(annotation, text);
	return text;
}

static int compare_lines(const void *left, const void *right)
{
	return cost_order(*(const uint32_t *)right, *(const uint32_t *)left);
}

static void note_line(GHashTable *by_source, void *source, uint32_t line)
{
	if (!source || !line)
		return;

	GArray *lines = g_hash_table_lookup(by_source, source);

	if (!lines)
		g_hash_table_insert(by_source, source,
				    lines = g_array_new(FALSE, FALSE, sizeof(line)));
	g_array_append_val(lines, line);
}

/* By source: an array of the lines that the capture or the binary has of the function. */
static GHashTable *find_lines_with_code(const struct annotation *annotation)
{
	const struct capture *capture = annotation->profile->capture;
	GHashTable *by_source =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	g_autoptr(GHashTable) sources = g_hash_table_new(g_str_hash, g_str_equal);

	for (uint32_t i = 1; i < capture->place_count; i++) {
		const struct capture_place *place = &capture->places[i];

		if (place->function != annotation->function)
			continue;
		note_line(by_source, GUINT_TO_POINTER(place->source), place->line);
		g_hash_table_insert(sources, (char *)capture->sources[place->source].path,
				    GUINT_TO_POINTER(place->source));
	}
	for (guint i = 0; i < annotation->code.parts->len; i++) {
		const struct code_part *part = annotation->code.parts->pdata[i];

		for (guint j = 0; j < part->rows->len; j++) {
			struct code_place own = g_array_index(part->rows, struct code_row, j).own;

			if (own.source)
				note_line(by_source, g_hash_table_lookup(sources, own.source),
					  own.line);
		}
	}
	return by_source;
}

static bool is_blank(const char *line)
{
	return !line || !line[strspn(line, " \t\f")];
}

static bool is_closing(const char *line)
{
	return !is_blank(line) && !line[strspn(line, " \t});")];
}

static void append_lines(GArray *lines, uint64_t first, uint64_t last)
{
	for (uint64_t line = first; line <= last; line++)
		g_array_append_vals(lines, &(uint32_t){ line }, 1);
}

/* Adds the lines from `first` to `last`, with the signature above and the braces below. */
static void append_stretch(GArray *lines, const struct source_text *text, uint32_t first,
			   uint32_t last)
{
	for (int i = 0; i < MAX_EDGE_LINES; i++) {
		const char *above = source_text_line(text, first - 1);

		first -= !is_blank(above) && !g_str_has_suffix(above, "}");
		last += is_closing(source_text_line(text, last + 1));
	}
	append_lines(lines, first, last);
}

static GArray *lines_to_list(const struct annotation *annotation,
			     const struct annotated_source *source, GArray *with_code)
{
	g_array_sort(with_code, compare_lines);

	const uint32_t *code = (const uint32_t *)with_code->data;
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (guint first = 0, next = 1; first < with_code->len; first = next++) {
		while (next < with_code->len &&
		       code[next] - code[next - 1] <=
			       (source_text_line(source->text, code[next]) ? MAX_LINES_BETWEEN : 0))
			next++;
		if (source_text_line(source->text, code[first]))
			append_stretch(lines, source->text, code[first], code[next - 1]);
		else if (tally_find(annotation->costs.lines, line_key(source->source, code[first]))
				 ->total)
			append_lines(lines, code[first], code[first]);
	}
	return lines;
}

static void list_sources(struct annotation *annotation, const struct library *library)
{
	g_autoptr(GPtrArray) lines = tally_rank(annotation->costs.lines);
	g_autoptr(GHashTable) unlisted = find_lines_with_code(annotation);

	for (guint i = 0; i < lines->len; i++) {
		uint64_t key = ((const struct tally *)lines->pdata[i])->key;
		struct annotated_source source = { .source = key >> 32 };
		GArray *with_code = g_hash_table_lookup(unlisted, GUINT_TO_POINTER(source.source));

		if (!with_code)
			continue;
		source.text =
			load_text(annotation, library,
				  annotation->profile->capture->sources[source.source].path, true);
		source.lines = lines_to_list(annotation, &source, with_code);
		g_hash_table_remove(unlisted, GUINT_TO_POINTER(source.source));
		g_array_append_val(annotation->sources, source);
	}
}

static void load_texts_of_code(struct annotation *annotation, const struct library *library)
{
	for (guint i = 0; i < annotation->code.parts->len; i++) {
		const struct code_part *part = annotation->code.parts->pdata[i];

		for (guint j = 0; j < part->rows->len; j++) {
			const struct code_row *row = &g_array_index(part->rows, struct code_row, j);

			if (row->own.source)
				load_text(annotation, library, row->own.source, false);
			if (row->inlined.source)
				load_text(annotation, library, row->inlined.source, false);
		}
	}
}

static int64_t weigh(const struct annotation *annotation, const struct code_part *part)
{
	int64_t sum = 0;

	for (guint i = 0; i < part->rows->len; i++) {
		uint64_t address =
			g_array_index(part->rows, struct code_row, i).instruction.address;

		cost_add(&sum, tally_find(annotation->costs.instructions, address)->total);
	}
	return sum;
}

static int compare_parts(const void *left, const void *right, void *annotation)
{
	const struct code_part *a = *(struct code_part *const *)left;
	const struct code_part *b = *(struct code_part *const *)right;

	return cost_order(weigh(annotation, a), weigh(annotation, b));
}

static void order_parts(struct annotation *annotation)
{
	GPtrArray *parts = annotation->code.parts;

	for (guint i = parts->len; i-- > 0;) {
		const struct code_part *part = parts->pdata[i];

		if (part->host != annotation->function && !weigh(annotation, part))
			g_ptr_array_remove_index(parts, i);
	}
	g_ptr_array_sort_with_data(parts, compare_parts, annotation);
	annotation_code_label(&annotation->code);
}

static const char *why_no_file(const struct capture *capture,
			       const struct capture_function *function)
{
	const struct capture_module *module = &capture->modules[function->module];

	if (module->kind == CAPTURE_MODULE_KERNEL)
		return "is in the kernel, of which a capture keeps names but no addresses";
	if (module->kind == CAPTURE_MODULE_GENERATED)
		return "was generated while the program ran, and a capture does not keep such code";
	return function->module ?
		       "is in the vDSO, which is no file, and a capture does not keep its code" :
		       "stands for code outside every file, of which nothing is known";
}

static void warn_of_binary(struct annotation *annotation)
{
	const char *problem = annotation->code.problem, *path = annotation->module->path;
	const char *fix = annotation->files.binary ?
				  "" :
				  " Give --binary-dir a folder with the build that ran.";

	if (!annotation->sources->len && annotation->files.level == SYMBOLS_LINES &&
	    annotation->module->symbols != CAPTURE_SYMBOLS_LINES)
		warn(annotation,
		     "The run found no debug information for %s. There is some now, which `prof symbolize` adds to the capture.",
		     path);
	else if (!annotation->sources->len)
		warn(annotation,
		     "%s has no source lines for this function. Build it with -g, or install its debug package and run `prof symbolize`.",
		     path);
	if (problem && annotation->shows_code)
		warn(annotation, "Instructions are left out: %s.%s", problem, fix);
	else if (annotation->files.has_changed)
		warn(annotation, "%s. The figures are those of the build that ran.", problem);
}

static void clear_source(void *source)
{
	g_array_unref(((struct annotated_source *)source)->lines);
}

static uint64_t binary_mtime_ns(const struct annotation *annotation)
{
	const struct elf_file *binary = annotation->files.binary;

	return annotation->module->mtime_ns ?: binary ? files_mtime_ns(&binary->opened) : 0;
}

struct annotation *annotation_new(const struct profile *profile,
				  const struct annotation_request *request, GError **error)
{
	const struct capture *capture = profile->capture;
	const struct capture_function *function = &capture->functions[request->function];
	g_autoptr(annotation) annotation = g_new0(struct annotation, 1);

	annotation->profile = profile;
	annotation->function = request->function;
	annotation->module = &capture->modules[function->module];
	annotation->sources = g_array_new(FALSE, FALSE, sizeof(struct annotated_source));
	g_array_set_clear_func(annotation->sources, clear_source);
	annotation->texts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
						  (GDestroyNotify)source_text_free);
	annotation->warnings = g_ptr_array_new_with_free_func(g_free);
	if (module_is_file(annotation->module))
		annotation->files = module_files_find(request->binaries, annotation->module);
	annotation->code = annotation_code_read(capture, request->function, &annotation->files,
						request->intel_syntax);
	annotation->costs = annotation_costs_split(profile, request->function,
						   annotation->code.instruction_starts);

	g_autoptr(GHashTable) stamps = g_hash_table_new(g_str_hash, g_str_equal);
	struct library library = { { request->source_folders, capture->run->start_unix_ns,
				     binary_mtime_ns(annotation) },
				   stamps };

	for (uint32_t i = 1; i < capture->source_count; i++)
		g_hash_table_insert(stamps, (char *)capture->sources[i].path,
				    (void *)&capture->sources[i]);
	list_sources(annotation, &library);
	annotation->shows_code = request->wants_code || !annotation->sources->len;
	if (annotation->shows_code && !module_is_file(annotation->module)) {
		error_set(error, "'%s' %s; %s", function->name, why_no_file(capture, function),
			  annotation->sources->len ? "leave out --asm for its lines" :
						     "try `prof report --callers` or `--callees`");
		return NULL;
	}
	if (annotation->files.binary && !elf_file_finish(annotation->files.binary)) {
		error_set(error, "%s changed while it was read; try again",
			  annotation->files.binary->path);
		return NULL;
	}
	order_parts(annotation);
	if (annotation->shows_code)
		load_texts_of_code(annotation, &library);
	warn_of_binary(annotation);
	return g_steal_pointer(&annotation);
}

void annotation_free(struct annotation *annotation)
{
	annotation_code_clear(&annotation->code);
	annotation_costs_clear(&annotation->costs);
	module_files_clear(&annotation->files);
	g_array_unref(annotation->sources);
	g_hash_table_unref(annotation->texts);
	g_ptr_array_unref(annotation->warnings);
	g_free(annotation);
}

const char *annotation_text_at(const struct annotation *annotation, struct code_place place)
{
	const struct source_text *text =
		place.source ? g_hash_table_lookup(annotation->texts, place.source) : NULL;

	return text ? source_text_line(text, place.line) : NULL;
}
