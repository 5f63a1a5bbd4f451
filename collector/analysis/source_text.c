#include "collector/analysis/source_text.h"

#include <errno.h>

#include "collector/base/files.h"
#include "collector/capture/source_stamp.h"

/* As compilers do, this takes CR, LF and both together for the end of a line. */
static void split_lines(GPtrArray *lines, const char *text, size_t size)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	g_autoptr(GString) line = g_string_new(NULL);
	size_t i = g_str_has_prefix(text, byte_order_mark) ? strlen(byte_order_mark) : 0;

	for (; i < size; i++) {
		if (text[i] == '\r' || text[i] == '\n') {
			i += text[i] == '\r' && text[i + 1] == '\n';
			g_ptr_array_add(lines, g_strdup(line->str));
			g_string_truncate(line, 0);
		} else if (text[i]) {
			g_string_append_c(line, text[i]);
		} else {
			g_string_append(line, "\\x00");
		}
	}
	if (line->len)
		g_ptr_array_add(lines, g_strdup(line->str));
}

static enum source_state judge(const struct source_search *search,
			       const struct capture_source *recorded,
			       const struct capture_source *found, bool is_users_choice)
{
	bool is_known = source_stamp_is_known(recorded);
	uint64_t mtime_ns = is_known ? recorded->mtime_ns : found->mtime_ns;
	bool is_newer = search->binary_mtime_ns && mtime_ns > search->binary_mtime_ns;

	if (is_known && (found->size != recorded->size || found->hash != recorded->hash))
		return SOURCE_CHANGED;
	if (!is_known && (is_users_choice || !g_path_is_absolute(found->path)))
		return SOURCE_UNCHECKED;
	/* A run may build what it then starts, so a file older than the binary is in order. */
	if (search->binary_mtime_ns && !is_newer)
		return SOURCE_MATCHES;
	/* Names may have been added long after the run, and with them the stamp. */
	if (mtime_ns > search->run_start_unix_ns && !is_users_choice)
		return SOURCE_CHANGED;
	return is_newer ? SOURCE_NEWER : is_known ? SOURCE_MATCHES : SOURCE_UNCHECKED;
}

/* Keeps the file at `path` if it is better than the best so far, and no worse than `worst`. */
static void consider(struct source_text *best, const struct source_search *search,
		     const struct capture_source *recorded, const char *path, bool is_users_choice,
		     enum source_state worst)
{
	struct capture_source found = { .path = path };
	g_autofree char *text = best->state != SOURCE_MATCHES ? source_stamp_read(&found) : NULL;

	if (!text)
		return;

	enum source_state state = judge(search, recorded, &found, is_users_choice);

	if (state >= best->state || state > worst)
		return;
	best->state = state;
	g_free(best->found_path);
	best->found_path = g_strdup(path);
	g_ptr_array_set_size(best->lines, 0);
	if (state != SOURCE_CHANGED)
		split_lines(best->lines, text, found.size);
}

struct source_text *source_text_find(const struct source_search *search,
				     const struct capture_source *source)
{
	struct source_text *best = g_new0(struct source_text, 1);

	best->path = g_strdup(source->path);
	best->state = SOURCE_MISSING;
	best->lines = g_ptr_array_new_with_free_func(g_free);
	for (char **folder = search->folders; folder && *folder; folder++) {
		g_auto(GStrv) paths = files_tails_under(*folder, source->path);

		for (char **path = paths; *path; path++)
			consider(best, search, source, *path, true, SOURCE_CHANGED);
	}
	consider(best, search, source, source->path, false, SOURCE_CHANGED);
	best->failure = errno;

	/* The current folder is worth a look where a namesake cannot be taken for the file. */
	g_auto(GStrv) nearby = files_tails_under(".", source->path);

	for (char **path = nearby; *path && source_stamp_is_known(source); path++)
		consider(best, search, source, *path, false, SOURCE_NEWER);
	return best;
}

void source_text_free(struct source_text *text)
{
	g_free(text->path);
	g_free(text->found_path);
	g_ptr_array_unref(text->lines);
	g_free(text);
}

const char *source_text_line(const struct source_text *text, uint32_t line)
{
	return line && line <= text->lines->len ? text->lines->pdata[line - 1] : NULL;
}
