/* prof symbolize: adds names to a capture, from debug files that have turned up since the run. */
#include <signal.h>
#include <stdio.h>

#include "collector/analysis/module_files.h"
#include "collector/base/error.h"
#include "collector/base/progress.h"
#include "collector/base/text.h"
#include "collector/base/units.h"
#include "collector/capture/amendment.h"
#include "collector/cli/command_line.h"
#include "collector/cli/commands.h"
#include "collector/daemon/code/namer.h"
#include "collector/report/page.h"

enum { MAX_NAME_WIDTH = 32 };

static const char about[] =
	"Adds function names, inlined calls and source lines to a capture, from debug files that\n"
	"have turned up since the run. Each module's own path and /usr/lib/debug are searched.\n"
	"A file of another build is never used, and no name is lost.";

static const char examples[] = "  apt install libc6-dbg && prof symbolize app.prof\n"
			       "  prof symbolize --debug-dir build/unstripped app.prof\n"
			       "  prof symbolize --debuginfod -o named.prof app.prof\n";

/* What became of one module. The counts are of frames. */
struct outcome {
	const struct capture_module *module;
	GArray *frames; /* their indexes */
	unsigned gained_names, gained_lines, gained_calls, nameless;
	bool is_changed;
	enum symbols_level level;
	char *problem;
};

/* How much is known of a frame. */
struct knowledge {
	bool has_name, has_line;
	unsigned depth;
};

struct job {
	const struct capture *capture;
	struct capture_writer *writer;
	struct namer *namer;
	struct module_search *search;
};

static struct knowledge known_in_capture(const struct capture *capture, uint32_t place)
{
	struct knowledge known = { .has_line = capture->places[place].line };

	for (; place; place = capture->places[place].caller, known.depth++)
		known.has_name = capture->functions[capture->places[place].function].named;
	return known;
}

static struct knowledge known_in_file(const GArray *places)
{
	const struct symbol_place *first = &g_array_index(places, struct symbol_place, 0);

	return (struct knowledge){ first->name, first[places->len - 1].line, places->len };
}

static void improve_frame(const struct job *job, const struct named_file *file, uint32_t index,
			  bool has_binary, struct outcome *outcome)
{
	const struct capture_frame *frame = &job->capture->frames[index];
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct symbol_place));

	symbol_file_resolve(file->symbols, frame->address, places);

	struct knowledge old = known_in_capture(job->capture, frame->place);
	struct knowledge new = known_in_file(places);
	bool gains =
		new.has_name > old.has_name || new.has_line > old.has_line || new.depth > old.depth;
	bool loses = !new.has_name || new.has_line < old.has_line || new.depth < old.depth;
	/* Such a frame gains even without a name: it joins the others of its function. */
	bool had_no_place = frame->place > capture_writer_count(job->writer, CAPTURE_PLACE);

	if (gains && !loses) {
		outcome->gained_names += !old.has_name;
		outcome->gained_lines += new.has_line && !old.has_line;
		outcome->gained_calls += new.depth > old.depth;
	} else if (!had_no_place || !has_binary) {
		return;
	}
	outcome->is_changed = true;
	namer_write(job->namer, file, index, frame->address, places);
}

static void improve_module(const struct job *job, uint32_t index, struct outcome *outcome)
{
	g_auto(module_files) files = module_files_find(job->search, outcome->module);
	struct named_file file = { .entry = *outcome->module,
				   .index = index,
				   .symbols = files.symbols };

	outcome->level = files.level;
	outcome->problem = g_steal_pointer(&files.problem);
	for (guint i = 0; files.symbols && i < outcome->frames->len; i++)
		improve_frame(job, &file, g_array_index(outcome->frames, uint32_t, i), files.binary,
			      outcome);
	if (outcome->is_changed && namer_symbols_of(files.level) > file.entry.symbols) {
		file.entry.symbols = namer_symbols_of(files.level);
		capture_update_module(job->writer, index, &file.entry);
	}
}

static void clear_outcome(void *data)
{
	struct outcome *outcome = data;

	g_array_unref(outcome->frames);
	g_free(outcome->problem);
}

/* Of struct outcome, by module. */
static GArray *list_frames(const struct capture *capture)
{
	GArray *outcomes = g_array_new(FALSE, FALSE, sizeof(struct outcome));

	g_array_set_clear_func(outcomes, clear_outcome);
	for (uint32_t i = 0; i < capture->module_count; i++) {
		struct outcome outcome = { .module = &capture->modules[i],
					   .frames = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };

		g_array_append_val(outcomes, outcome);
	}
	for (uint32_t i = CAPTURE_FRAME_TRUNCATED + 1; i < capture->frame_count; i++) {
		const struct capture_frame *frame = &capture->frames[i];
		struct outcome *outcome = &g_array_index(outcomes, struct outcome, frame->module);

		if (!frame->module || frame->kind != CAPTURE_FRAME_CODE)
			continue;
		g_array_append_val(outcome->frames, i);
		outcome->nameless += !known_in_capture(capture, frame->place).has_name;
	}
	return outcomes;
}

static GArray *improve(struct amendment *amendment, struct module_search *search)
{
	g_autoptr(progress) progress = progress_begin("reading debug files");
	struct job job = { amendment->capture, amendment->writer, namer_new(amendment->writer),
			   search };
	GArray *outcomes = list_frames(job.capture);

	namer_resume(job.namer, job.capture);
	for (uint32_t i = 1; i < outcomes->len; i++) {
		struct outcome *outcome = &g_array_index(outcomes, struct outcome, i);

		progress_update(progress, i - 1, outcomes->len - 1);
		if (outcome->frames->len && module_is_file(outcome->module))
			improve_module(&job, i, outcome);
	}
	namer_free(job.namer);
	return outcomes;
}

static void append_gain(GString *text, const char *what, unsigned count)
{
	if (count)
		g_string_append_printf(text, "%s%s for %s", text->len ? ", " : "gained ", what,
				       units_count(count).text);
}

static bool lacks_debug_file(const struct outcome *outcome)
{
	return module_is_file(outcome->module) && outcome->level < SYMBOLS_LINES &&
	       outcome->module->symbols != CAPTURE_SYMBOLS_LINES;
}

static char *describe(const struct outcome *outcome)
{
	const struct capture_module *module = outcome->module;
	unsigned nameless = outcome->nameless - outcome->gained_names;
	GString *text = g_string_new(NULL);

	append_gain(text, "names", outcome->gained_names);
	append_gain(text, "lines", outcome->gained_lines);
	append_gain(text, "inlined calls", outcome->gained_calls);
	if (text->len)
		g_string_append_printf(
			text, " of its %s",
			units_counted(outcome->frames->len, "address", "addresses").text);
	else if (!module_is_file(module))
		g_string_append(text, "is not a file, so it can be named only during the run");
	else if (!lacks_debug_file(outcome))
		g_string_append(text, "has names and lines already");
	else
		g_string_append(text, outcome->is_changed ? "gained the extents of its functions" :
							    "gained nothing");
	if (lacks_debug_file(outcome)) {
		if (outcome->problem)
			g_string_append_printf(text, "; %s", outcome->problem);
		g_string_append_printf(text, "; no debug information for %s%s",
				       *module->build_id ? "build " :
							   "it, and no build id to find any by",
				       module->build_id);
	}
	if (nameless)
		g_string_append_printf(
			text, "; %s no name",
			units_counted(nameless, "address has", "addresses have").text);
	return g_string_free(text, FALSE);
}

static void put_outcomes(struct page *page, const GArray *outcomes)
{
	const struct outcome *first = &g_array_index(outcomes, struct outcome, 0);
	unsigned width = 0;

	for (const struct outcome *outcome = first; outcome < first + outcomes->len; outcome++)
		if (outcome->frames->len)
			width = MAX(width, strlen(text_basename(outcome->module->path)));
	width = MIN(width, MAX_NAME_WIDTH) + 2;
	for (const struct outcome *outcome = first; outcome < first + outcomes->len; outcome++) {
		if (!outcome->frames->len)
			continue;

		g_autofree char *text = describe(outcome);

		page_printf(page, outcome->is_changed ? STYLE_BOLD : STYLE_PLAIN, "%s  ",
			    text_basename(outcome->module->path));
		page_line(page, STYLE_PLAIN, width, "%s", text);
	}
}

struct symbolize_options {
	char **folders, **paths;
	char *output, *color;
	gboolean debuginfod;
};

typedef struct symbolize_options symbolize_options;

static void symbolize_options_clear(struct symbolize_options *options)
{
	g_strfreev(options->folders);
	g_strfreev(options->paths);
	g_free(options->output);
	g_free(options->color);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(symbolize_options, symbolize_options_clear)

static bool symbolize(const struct symbolize_options *options, struct page *page, GError **error)
{
	const char *path = options->paths[0], *output = options->output ?: path;
	g_autoptr(module_search) search = module_search_new(options->folders, "--debug-dir", error);
	g_autoptr(amendment) amendment = search ? amendment_begin(path, error) : NULL;

	if (!amendment)
		return false;

	g_autoptr(GArray) outcomes = improve(amendment, search);
	g_autoptr(GError) failure = NULL;
	bool is_changed = false, is_lacking = false;

	for (guint i = 1; i < outcomes->len; i++) {
		const struct outcome *outcome = &g_array_index(outcomes, struct outcome, i);

		is_changed |= outcome->is_changed;
		is_lacking |= outcome->frames->len && lacks_debug_file(outcome);
	}
	if ((is_changed || options->output) && !amendment_save(amendment, output, &failure))
		return error_set(error, "cannot write %s: %s; choose another file with -o", output,
				 failure->message);
	put_outcomes(page, outcomes);
	page_gap(page);
	if (amendment->capture->cut_reason) {
		page_wrap(page, STYLE_WARNING, 0, "The capture stays incomplete: %s.",
			  amendment->capture->cut_reason);
		page_end_line(page);
	}
	if (is_changed || options->output)
		page_printf(page, STYLE_PLAIN, "Saved %s.", output);
	else
		page_printf(page, STYLE_PLAIN, "Nothing to add; %s is unchanged.", path);
	page_end_line(page);
	if (is_lacking) {
		page_wrap(
			page, STYLE_DIM, 0,
			"For the rest: --debug-dir DIR, %sor `prof doctor %s` for the packages to install.",
			options->debuginfod ? "" : "--debuginfod, ", output);
		page_end_line(page);
	}
	return true;
}

bool command_symbolize(char **arguments, GError **error)
{
	g_auto(symbolize_options) options = { 0 };
	const GOptionEntry entries[] = {
		OPTION_LIST(
			"debug-dir", &options.folders, "DIR",
			"search here too: a build-id tree, unstripped binaries or .debug files"),
		OPTION_FLAG("debuginfod", 0, &options.debuginfod,
			    "download what is missing from $DEBUGINFOD_URLS"),
		OPTION_TEXT("output", 'o', &options.output, "FILE",
			    "write here, and leave the capture as it is"),
		OPTION_COLOR(&options.color),
		OPTION_LIST(G_OPTION_REMAINING, &options.paths, "CAPTURE", NULL),
		G_OPTION_ENTRY_NULL,
	};
	struct command_syntax syntax = { "prof symbolize", about, entries, examples };
	struct terminal terminal;

	if (!command_line_parse(&syntax, NULL, arguments, error))
		return false;
	if (!options.paths || options.paths[1])
		return error_set(error, "name one capture, as in `prof symbolize app.prof`");
	if (options.debuginfod && !*(g_getenv("DEBUGINFOD_URLS") ?: ""))
		return error_set(error, "--debuginfod has no server to ask; set DEBUGINFOD_URLS");
	if (!command_line_terminal(options.color, &terminal, error))
		return false;
	symbols_init(options.debuginfod);
	/* A limit on file sizes then fails the write, and leaves no temporary file behind. */
	(void)signal(SIGXFSZ, SIG_IGN);

	g_auto(page) page = page_new(terminal);

	page.whole_names = true;
	if (!symbolize(&options, &page, error))
		return false;
	fputs(page.text->str, stdout);
	return true;
}
