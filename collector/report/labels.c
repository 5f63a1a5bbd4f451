#include "collector/report/labels.h"

#include "collector/analysis/names.h"
#include "collector/base/text.h"

enum {
	MAX_WHOLE_NAME = 40, /* longer signatures are harder to read than they are worth */
	MIN_NAME = 24,
	MAX_WRAPPER_NAME = 24,
	MAX_WHOLE_PATH = 16,
	MIN_PART = 12, /* less than this of a file's or a wrapper's name says nothing */
};

const char *label_function(const struct capture *capture, uint32_t function)
{
	const struct capture_function *entry = &capture->functions[function];

	/* The kernel's frames have no addresses to tell them apart. */
	if (!entry->named && capture->modules[entry->module].kind == CAPTURE_MODULE_KERNEL)
		return "[kernel]";
	return *entry->name ? entry->name : "[unknown]";
}

static char *escaped_name(const struct page *page, const struct capture *capture, uint32_t function,
			  bool whole)
{
	const char *name = label_function(capture, function);
	g_autofree char *shortened =
		whole || !capture->functions[function].named ? NULL : name_shorten(name);

	return text_escape(shortened ?: name, page->terminal.utf8);
}

/* The line, or else the file, or else the module, unless the name says that already. */
static char *escaped_location(const struct page *page, const struct capture *capture,
			      struct site site)
{
	const struct capture_function *function = &capture->functions[site.function];
	const char *source = capture->sources[site.source].path;
	const char *file = page->whole_names ? source : text_basename(source);
	const char *module = text_basename(capture->modules[function->module].path);
	g_autofree char *location = NULL;

	if (*source)
		location = site.line ? g_strdup_printf("%s:%u", file, site.line) : g_strdup(file);
	else if (function->named && function->module)
		location = g_strdup_printf(*module == '[' ? "%s" : "(%s)", module);
	return text_escape(location ?: "", page->terminal.utf8);
}

static unsigned part_width(const char *prefix, const char *text)
{
	return *text ? text_width(prefix) + text_width(text) : 0;
}

/* Scopes and folders come first and say least, so the end is what is kept. */
static void put_part(struct page *page, enum style style, const char *prefix, const char *text,
		     unsigned width)
{
	if (!*text || width < MIN(part_width(prefix, text), text_width(prefix) + MIN_PART))
		return;

	g_autofree char *fitted =
		text_fit(text, width - text_width(prefix), TEXT_KEEP_END, page->terminal.utf8);

	page_printf(page, style, "%s%s", prefix, fitted);
}

static unsigned less(unsigned width, unsigned taken)
{
	return width - MIN(width, taken);
}

/* Leaves out outer scopes until the name fits, but keeps the innermost, which is mostly a type. */
static const char *without_outer_scopes(const char *name, unsigned width)
{
	for (const char *next;
	     text_width(name) > width && (next = strstr(name, "::")) && strstr(next + 2, "::");)
		name = next + 2;
	return name;
}

/* Returns the width that is left. */
static unsigned put_kernel_mark(struct page *page, bool in_kernel, unsigned width)
{
	static const char mark[] = "[kernel] < ";

	if (!in_kernel || width <= strlen(mark))
		return width;
	page_put(page, STYLE_PLAIN, mark);
	return width - (unsigned)strlen(mark);
}

void label_put_callee(struct page *page, const struct capture *capture, uint32_t function,
		      bool in_kernel, unsigned width)
{
	g_autofree char *name = escaped_name(page, capture, function, page->whole_names);

	width = put_kernel_mark(page, in_kernel, width);

	g_autofree char *fitted = text_fit(without_outer_scopes(name, width), width, TEXT_KEEP_END,
					   page->terminal.utf8);

	page->link.function = function;
	page_put(page, STYLE_PLAIN, fitted);
	page->link.function = 0;
}

void label_put_site(struct page *page, const struct capture *capture, struct site site,
		    unsigned width)
{
	width = put_kernel_mark(page, site.in_kernel, width);

	g_autofree char *name = escaped_name(page, capture, site.function, true);
	g_autofree char *location = escaped_location(page, capture, site);
	g_autofree char *caller =
		site.caller ? escaped_name(page, capture, site.caller, page->whole_names) :
			      g_strdup("");
	g_autofree char *whole_via =
		site.via ? escaped_name(page, capture, site.via, page->whole_names) : g_strdup("");
	const char *via =
		page->whole_names ? whole_via : without_outer_scopes(whole_via, MAX_WRAPPER_NAME);
	unsigned context = part_width(" ", location) + part_width(" < ", caller);
	unsigned end = page->column + width;

	if (!page->whole_names &&
	    text_width(name) >
		    MIN(MAX_WHOLE_NAME, less(width, context + part_width(" via ", via)))) {
		g_free(name);
		name = escaped_name(page, capture, site.function, false);
	}

	/* A module's name is not worth a piece of the function's. */
	unsigned name_width =
		site.line || site.caller ? MAX(less(width, context), MIN(width, MIN_NAME)) : width;
	g_autofree char *fitted = text_fit(name, name_width, TEXT_KEEP_END, page->terminal.utf8);

	page->link = (struct page_link){ site.function, site.source, site.line };
	page_put(page, STYLE_PLAIN, fitted);
	if (site.line)
		put_part(page, STYLE_PLACE, " ", location, less(end, page->column));
	else if (page->column + context + part_width(" via ", via) <= end)
		put_part(page, STYLE_DIM, " ", location, less(end, page->column));
	put_part(page, STYLE_PLAIN, " < ", caller, less(end, page->column));
	via = without_outer_scopes(via, less(end, page->column + text_width(" via ")));
	put_part(page, STYLE_DIM, " via ", via, less(end, page->column));
	page->link = (struct page_link){ 0 };
}

char *label_program(struct capture_command command)
{
	/* Exports repeat it for each thread, and a program may call itself anything. */
	g_autofree char *path =
		command.size ? g_strndup(command.bytes, strnlen(command.bytes, PATH_MAX)) : NULL;

	return path && *path ? g_strndup(text_basename(path), NAME_MAX) : g_strdup("[unknown]");
}

static bool looks_like_file(const char *argument)
{
	const char *dot = strrchr(text_basename(argument), '.');

	return *argument != '-' && dot && g_ascii_isalpha(dot[1]) && !strpbrk(argument, " =");
}

/* The first file that is no option's value, or else the first file, or else the end. */
static size_t find_main_file(char **words)
{
	size_t first = 0, i = 1;

	for (; words[i]; i++) {
		if (!looks_like_file(words[i]))
			continue;
		if (*words[i - 1] != '-')
			return i;
		first = first ?: i;
	}
	return first ?: i;
}

static char **escape_arguments(char **arguments, bool keep_folders, bool utf8)
{
	char **words = g_new0(char *, g_strv_length(arguments) + 1);

	for (size_t i = 0; arguments[i]; i++) {
		const char *argument = arguments[i];
		bool is_long_path = *argument == '/' && !strchr(argument, ' ') &&
				    strlen(argument) > MAX_WHOLE_PATH;
		bool is_cut = !keep_folders && (i == 0 || is_long_path);
		g_autofree char *word =
			text_shell_word(is_cut ? text_basename(argument) : argument);
		g_autofree char *escaped = text_escape(word, utf8);

		words[i] = is_cut && i ? g_strconcat(text_ellipsis(utf8), "/", escaped, NULL) :
					 g_steal_pointer(&escaped);
	}
	return words;
}

/* Appends as many of the words as fit within `width`, and an ellipsis for the others. */
static void append_words(GString *line, char **words, size_t count, unsigned width, bool utf8)
{
	const char *ellipsis = text_ellipsis(utf8);

	for (size_t i = 0; i < count; i++) {
		unsigned room = less(width, text_width(line->str) + 1 +
						    (i + 1 < count ? 1 + text_width(ellipsis) : 0));

		if (text_width(words[i]) > room) {
			/* The start of a long word, such as a script, still says something. */
			g_autofree char *start = text_fit(words[i], room, TEXT_KEEP_START, utf8);

			g_string_append_printf(line, " %s", room >= MIN_PART ? start : ellipsis);
			return;
		}
		g_string_append_printf(line, " %s", words[i]);
	}
}

/* Keeps the program, the main file among the arguments, and as much of the start as fits. */
static char *abridge(char **words, unsigned width, bool utf8)
{
	const char *ellipsis = text_ellipsis(utf8);
	unsigned mark = 1 + text_width(ellipsis);
	g_autoptr(GString) line = g_string_new(words[0]);
	size_t file = find_main_file(words), next = 1;
	unsigned reserved =
		words[file] ? 1 + text_width(words[file]) + (words[file + 1] ? mark : 0) : 0;

	if (reserved && text_width(words[0]) + mark + reserved <= width) {
		append_words(line, words + 1, file - 1, width - reserved, utf8);
		next = file;
	}
	append_words(line, words + next, g_strv_length(words + next), width, utf8);

	/* One ellipsis serves for both the arguments and the folders that were left out. */
	g_autofree char *single = g_strconcat(ellipsis, " ", NULL);
	g_autofree char *doubled = g_strconcat(single, ellipsis, "/", NULL);

	g_string_replace(line, doubled, single, 0);
	return text_fit(line->str, width, TEXT_KEEP_START, utf8);
}

char *label_command(struct capture_command command, unsigned width, bool utf8)
{
	g_auto(GStrv) arguments = capture_command_split(command);

	if (!arguments[0])
		return text_fit("[unknown]", width, TEXT_KEEP_START, utf8);

	g_auto(GStrv) words = escape_arguments(arguments, true, utf8);
	g_autofree char *line = g_strjoinv(" ", words);

	if (text_width(line) <= width)
		return g_steal_pointer(&line);

	g_auto(GStrv) short_words = escape_arguments(arguments, false, utf8);

	return abridge(short_words, width, utf8);
}

void label_put_process(struct page *page, struct capture_command command, uint32_t pid,
		       unsigned width)
{
	g_autofree char *suffix = g_strdup_printf(" (pid %u)", pid);
	unsigned command_width = less(width, text_width(suffix));
	bool has_pid = command_width >= MIN_PART;
	g_autofree char *line =
		label_command(command, has_pid ? command_width : width, page->terminal.utf8);

	page_put(page, STYLE_PLAIN, line);
	if (has_pid)
		page_put(page, STYLE_DIM, suffix);
}

struct figure label_ending(uint32_t ending, uint32_t code)
{
	struct figure label = { "" };
	const char *signal = sigabbrev_np((int)code);

	if (ending == CAPTURE_ENDING_EXIT)
		g_snprintf(label.text, sizeof(label.text), "exit %u", code);
	else if (ending == CAPTURE_ENDING_SIGNAL && signal)
		g_snprintf(label.text, sizeof(label.text), "killed by SIG%s", signal);
	else if (ending == CAPTURE_ENDING_SIGNAL)
		g_snprintf(label.text, sizeof(label.text), "killed by signal %u", code);
	return label;
}
