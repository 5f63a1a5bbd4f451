#include "collector/base/lines.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "collector/base/error.h"

#define LIMIT_MIB 256
#define UTF8_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

bool lines_fail(const struct lines *lines, unsigned number, GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return error_set(error, "%s:%u: %s", lines->path, number, message);
}

static bool read_bytes(const char *path, GString *bytes, GError **error)
{
	FILE *file = fopen(path, "re");
	char piece[1 << 16];
	size_t size;

	if (!file)
		return error_set(error, "cannot read %s: %s", path, g_strerror(errno));
	while (bytes->len <= LIMIT_MIB << 20 && (size = fread(piece, 1, sizeof(piece), file)) > 0)
		g_string_append_len(bytes, piece, (gssize)size);

	int failure = ferror(file) ? errno : 0;

	fclose(file);
	if (failure)
		return error_set(error, "cannot read %s: %s", path, g_strerror(failure));
	return bytes->len <= LIMIT_MIB << 20 ||
	       error_set(error, "%s is larger than the limit of %d MiB", path, LIMIT_MIB);
}

/* Some editors and shells on Windows save UTF-16. */
static bool make_utf8(const char *path, GString *bytes, GError **error)
{
	if (!g_str_has_prefix(bytes->str, "\xff\xfe") && !g_str_has_prefix(bytes->str, "\xfe\xff"))
		return true;

	gsize size;
	g_autofree char *text =
		g_convert(bytes->str, (gssize)bytes->len, "UTF-8", "UTF-16", NULL, &size, NULL);

	if (!text)
		return error_set(error, "%s is damaged UTF-16: save it as UTF-8", path);
	g_string_append_len(g_string_truncate(bytes, 0), text, (gssize)size);
	return true;
}

/* A byte order mark may start any line, once files have been joined. */
static char *trim(char *text)
{
	while (g_ascii_isspace(*text) || g_str_has_prefix(text, UTF8_MARK) ||
	       g_str_has_prefix(text, NO_BREAK_SPACE))
		text = g_utf8_next_char(text);
	while (g_str_has_suffix(g_strchomp(text), NO_BREAK_SPACE))
		text[strlen(text) - strlen(NO_BREAK_SPACE)] = '\0';
	return text;
}

static bool is_conflict_mark(const char *text)
{
	const size_t length = 7;
	const char same[] = { *text, '\0' };

	return strchr("<=>|", *text) && strspn(text, same) == length &&
	       (!text[length] || text[length] == ' ');
}

static bool split(struct lines *lines, size_t size, GArray *found, GError **error)
{
	const char *end = lines->contents + size;
	unsigned number = 1;

	for (char *start = lines->contents, *next; start < end; start = next, number++) {
		char *stop = start + strcspn(start, "\r\n");

		if (stop < end && !*stop)
			return lines_fail(lines, number, error, "a NUL byte: this is no text file");
		next = stop + (g_str_has_prefix(stop, "\r\n") ? 2 : 1);
		*stop = '\0';

		struct text_line line = { number, trim(start) };

		if (!*line.text || *line.text == '#')
			continue;
		if (is_conflict_mark(line.text))
			return lines_fail(lines, number, error,
					  "the mark of a merge conflict: resolve it first");
		g_array_append_val(found, line);
	}
	return true;
}

struct lines *lines_read(const char *path, GError **error)
{
	g_autoptr(GString) bytes = g_string_new(NULL);

	if (!read_bytes(path, bytes, error) || !make_utf8(path, bytes, error))
		return NULL;

	g_autoptr(lines) self = g_new0(struct lines, 1);
	g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct text_line));
	size_t size = bytes->len;

	self->path = g_strdup(path);
	self->contents = g_string_free(g_steal_pointer(&bytes), FALSE);
	if (!split(self, size, found, error))
		return NULL;
	self->count = found->len;
	self->at = g_array_steal(found, NULL);
	return g_steal_pointer(&self);
}

void lines_free(struct lines *lines)
{
	if (!lines)
		return;
	g_free(lines->path);
	g_free(lines->at);
	g_free(lines->contents);
	g_free(lines);
}
