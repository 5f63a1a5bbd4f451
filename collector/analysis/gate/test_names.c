#include "collector/analysis/gate/test_names.h"

#include "collector/base/text.h"

enum {
	MAX_NAME = 200,
	CARGO_HASH_DIGITS = 16,
	MIN_HASH_DIGITS = 12,
	MIN_PID_DIGITS = 3, /* in a container, shorter ones would often equal a case's number */
	MAX_EXTENSION = 5,
	MAX_ANCESTORS = 16,
};

#define HEX_DIGITS G_CSET_DIGITS "abcdef"
#define PID_MARK "<pid>"

struct test_namer {
	const struct capture *capture;
	GHashTable
		*code_folders; /* those that hold code or sources at any depth; made when needed */
	GPtrArray *templates;  /* of the file names that mktemp was asked for */
};

/* Without a fixed start, one would stand for every word of its length. */
static void add_templates(GPtrArray *templates, struct capture_command command)
{
	if (!command.size || !g_str_equal(text_basename(command.bytes), "mktemp"))
		return;
	for (const char *word = command.bytes; word < command.bytes + command.size;
	     word = strchr(word, 0) + 1) {
		const char *file = text_basename(word);

		if (*file != 'X' && strstr(file, "XXX") &&
		    !g_ptr_array_find_with_equal_func(templates, file, g_str_equal, NULL))
			g_ptr_array_add(templates, (void *)file);
	}
}

struct test_namer *test_namer_new(const struct capture *capture)
{
	struct test_namer *namer = g_new0(struct test_namer, 1);

	namer->capture = capture;
	namer->templates = g_ptr_array_new();
	for (uint32_t i = 1; i < capture->image_count; i++)
		add_templates(namer->templates, capture->images[i].command);
	return namer;
}

void test_namer_free(struct test_namer *namer)
{
	g_clear_pointer(&namer->code_folders, g_hash_table_unref);
	g_ptr_array_unref(namer->templates);
	g_free(namer);
}

static void add_folders_of(GHashTable *folders, const char *path)
{
	if (!path || *path != '/')
		return;

	g_autofree char *folder = g_canonicalize_filename(path, "/");

	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = 0;
		if (!g_hash_table_add(folders, g_strdup(folder)))
			return;
	}
}

static bool is_code_folder(struct test_namer *namer, const char *path)
{
	const struct capture *capture = namer->capture;

	if (!namer->code_folders) {
		namer->code_folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
		for (uint32_t i = 1; i < capture->module_count; i++)
			add_folders_of(namer->code_folders, capture->modules[i].path);
		for (uint32_t i = 1; i < capture->source_count; i++)
			add_folders_of(namer->code_folders, capture->sources[i].path);
		for (uint32_t i = 1; i < capture->image_count; i++)
			if (capture->images[i].command.size)
				add_folders_of(namer->code_folders,
					       capture->images[i].command.bytes);
	}
	return g_hash_table_contains(namer->code_folders, path);
}

static bool is_ancestors_pid(const struct capture *capture, uint32_t process, guint64 number)
{
	for (unsigned i = 0; process && i < MAX_ANCESTORS; i++) {
		const struct capture_process *entry = &capture->processes[process];

		if (entry->pid == number || entry->ppid == number)
			return true;
		process = entry->parent;
	}
	return false;
}

/* A digest or a UUID has both letters and digits. */
static size_t hash_length(const char *text)
{
	bool is_uuid = strspn(text, HEX_DIGITS) == 8 && strspn(text, HEX_DIGITS "-") >= 36;
	size_t length = is_uuid ? 36 : strspn(text, HEX_DIGITS);

	return length >= MIN_HASH_DIGITS && strspn(text, G_CSET_DIGITS) < length ? length : 0;
}

/* The length of the name that starts `text`, if mktemp may have made it; or 0. */
static size_t temporary_length(const struct test_namer *namer, const char *text)
{
	for (guint i = 0; i < namer->templates->len; i++) {
		const char *template = namer->templates->pdata[i];
		size_t length = 0;

		while (template[length] &&
		       (template[length] == 'X' ? g_ascii_isalnum(text[length]) :
						  template[length] == text[length]))
			length++;
		if (!template[length] && !g_ascii_isalnum(text[length]))
			return length;
	}
	return 0;
}

/* A number that stands alone or after `=` is a parameter. Only one within a word may be a pid. */
static void append_masked(GString *name, const struct test_namer *namer, uint32_t process,
			  const char *word)
{
	for (const char *at = word; *at;) {
		size_t digits = strspn(at, G_CSET_DIGITS);
		bool is_start = at == word || !g_ascii_isalnum(at[-1]);
		size_t temporary = is_start ? temporary_length(namer, at) : 0;
		size_t hash = is_start ? hash_length(at) : 0;
		bool is_parameter = !at[digits] && (at == word || at[-1] == '=');

		if (temporary)
			g_string_append(name, "<tmp>");
		else if (hash)
			g_string_append(name, "<hash>");
		else if (digits >= MIN_PID_DIGITS && !is_parameter &&
			 is_ancestors_pid(namer->capture, process, g_ascii_strtoull(at, NULL, 10)))
			g_string_append(name, PID_MARK);
		else
			g_string_append_len(name, at, (gssize)MAX(digits, 1));
		at += temporary ?: hash ?: MAX(digits, 1);
	}
}

/* What mktemp, Python and Rust make, wherever TMPDIR points. */
static bool has_temporary_name(const char *file)
{
	size_t stem = strcspn(file + 1, ".") + 1;

	return (g_str_has_prefix(file, "tmp.") && strlen(file) >= strlen("tmp.XXXXXXXXXX")) ||
	       (g_str_has_prefix(file, "tmp") && stem == strlen("tmpXXXXXXXX")) ||
	       (g_str_has_prefix(file, ".tmp") && stem == strlen(".tmpXXXXXX"));
}

static bool is_temporary(const char *path)
{
	static const char *const folders[] = { "tmp", "temp", "_temp", "shm", NULL };
	g_autofree char *folder = g_path_get_dirname(path);

	return g_strv_contains(folders, text_basename(folder)) ||
	       has_temporary_name(text_basename(path));
}

static void append_path(GString *name, struct test_namer *namer, uint32_t process,
			const char *given)
{
	g_autofree char *path = g_canonicalize_filename(given, "/");
	const char *file = text_basename(path), *extension = strrchr(file, '.');

	if (!*file || (*given == '/' && is_code_folder(namer, path))) {
		g_string_append(name, "<dir>");
	} else if (is_temporary(path)) {
		g_string_append(name, "<tmp>");
		if (extension && strlen(extension) <= MAX_EXTENSION &&
		    !extension[1 + strspn(extension + 1, G_CSET_a_2_z)])
			g_string_append(name, extension);
	} else {
		append_masked(name, namer, process, file);
	}
}

/* Where a path that depends on the checkout starts: `/a`, `../a`, `--in=/a`, `xml:/a` or `-I/a`. */
static const char *find_path(const char *word)
{
	for (const char *at = word; *at; at++) {
		bool may_start = at == word || strchr("=:,@ \"'", at[-1]) ||
				 (at == word + 2 && *word == '-' && at[-1] != '-');

		if (may_start &&
		    (*at == '/' || g_str_has_prefix(at, "./") || g_str_has_prefix(at, "../")))
			return at;
	}
	return NULL;
}

/* A path may have spaces, so it lasts up to the next path of a list, or to a closing quote. */
static size_t path_length(const char *path, char before)
{
	const char *end =
		before == '"' || before == '\'' ? strchrnul(path, before) : strchr(path, 0);

	for (const char *at = path; at < end; at++)
		if (strchr(":, ", *at) && at[1] == '/')
			return (size_t)(at - path);
	return (size_t)(end - path);
}

static void append_word(GString *name, struct test_namer *namer, uint32_t process, const char *word)
{
	for (const char *start; (start = find_path(word));) {
		g_autofree char *before = g_strndup(word, (size_t)(start - word));
		g_autofree char *path =
			g_strndup(start, path_length(start, start > word ? start[-1] : ' '));

		append_masked(name, namer, process, before);
		append_path(name, namer, process, path);
		word = start + strlen(path);
	}
	if (*word && has_temporary_name(word) && !strchr(word, '/'))
		append_path(name, namer, process, word);
	else
		append_masked(name, namer, process, word);
}

static bool is_seed_option(const char *word, size_t length)
{
	return *word == '-' && length > strlen("seed") &&
	       strncmp(word + length - strlen("seed"), "seed", strlen("seed")) == 0;
}

char *test_name_of_program(const char *path)
{
	const char *file = text_basename(path);
	/* libtool's wrapper script runs the real program as .libs/lt-NAME. */
	char *name =
		g_strdup(file + (g_str_has_prefix(file, "lt-") && strstr(path, ".libs/") ? 3 : 0));
	char *dash = strrchr(name, '-');

	if (dash && strlen(dash + 1) == CARGO_HASH_DIGITS &&
	    strspn(dash + 1, HEX_DIGITS) == CARGO_HASH_DIGITS)
		*dash = 0;
	return name;
}

/* A long name keeps its start, and a digest of the whole tells it from others. */
static char *shortened(GString *name)
{
	if (name->len > MAX_NAME) {
		g_autofree char *digest =
			g_compute_checksum_for_string(G_CHECKSUM_SHA1, name->str, -1);

		g_string_truncate(name,
				  (size_t)(g_utf8_find_prev_char(name->str, name->str + MAX_NAME) ?:
						   name->str) -
					  (size_t)name->str);
		g_string_append_printf(name, "...%.8s", digest);
	}
	return g_string_free(name, FALSE);
}

char *test_name(struct test_namer *namer, uint32_t process, char *const *arguments)
{
	g_autofree char *program = test_name_of_program(arguments[0] ?: "");
	GString *name = g_string_new(NULL);

	if (*program && has_temporary_name(program))
		g_string_append(name, "<tmp>");
	else
		append_masked(name, namer, process, *program ? program : "[unknown]");
	for (char *const *word = arguments; *word && *++word;) {
		size_t option = strcspn(*word, "=");

		g_string_append_c(name, ' ');
		if ((*word)[option] && is_seed_option(*word, option))
			g_string_append_printf(name, "%.*s=<seed>", (int)option, *word);
		else if (g_ascii_isdigit(**word) && is_seed_option(word[-1], strlen(word[-1])))
			g_string_append(name, "<seed>");
		else
			append_word(name, namer, process, *word);
	}
	return shortened(name);
}

char *test_name_shape(const char *name)
{
	GString *shape = g_string_new(NULL);

	for (const char *at = name; *at;) {
		size_t digits = g_str_has_prefix(at, PID_MARK) ? strlen(PID_MARK) :
								 strspn(at, G_CSET_DIGITS);
		bool is_parameter = (at == name || strchr(" =", at[-1])) && strchr(" ", at[digits]);

		if (digits && !is_parameter)
			g_string_append_c(shape, '#');
		else
			g_string_append_len(shape, at, (gssize)MAX(digits, 1));
		at += MAX(digits, 1);
	}
	return g_string_free(shape, FALSE);
}

bool test_name_matches(const char *pattern, const char *name)
{
	g_autofree char *valid_pattern = g_utf8_make_valid(pattern, -1);
	g_autofree char *valid_name = g_utf8_make_valid(name, -1);

	return g_pattern_match_simple(valid_pattern, valid_name);
}
