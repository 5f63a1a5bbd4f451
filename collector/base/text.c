#include "collector/base/text.h"

#include <string.h>

#include "collector/base/terminal.h"

static bool is_visible(gunichar character)
{
	GUnicodeType type = g_unichar_type(character);

	/* Format characters, among them those that reverse text, do not count as printable. */
	return g_unichar_isprint(character) && type != G_UNICODE_LINE_SEPARATOR &&
	       type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

/* The length of the character at `next` if it can be shown as it is, otherwise 0. */
static size_t visible_length(const char *next, bool utf8)
{
	if (g_ascii_isprint(*next))
		return 1;
	if (!utf8)
		return 0;

	gunichar character = g_utf8_get_char_validated(next, -1);

	return g_unichar_validate(character) && is_visible(character) ?
		       (size_t)g_unichar_to_utf8(character, NULL) :
		       0;
}

char *text_escape(const char *bytes, bool utf8)
{
	GString *text = g_string_new(NULL);

	while (*bytes) {
		size_t length = visible_length(bytes, utf8);

		if (length)
			g_string_append_len(text, bytes, (gssize)length);
		else if (*bytes == '\n')
			g_string_append(text, "\\n");
		else if (*bytes == '\t')
			g_string_append(text, "\\t");
		else
			g_string_append_printf(text, "\\x%02x", (unsigned char)*bytes);
		bytes += MAX(length, 1);
	}
	return g_string_free(text, FALSE);
}

char *text_for_terminal(const char *bytes)
{
	return text_escape(bytes, terminal_locale_is_utf8());
}

static unsigned character_width(const char *at)
{
	if (g_ascii_isprint(*at))
		return 1;

	gunichar character = g_utf8_get_char(at);

	return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

unsigned text_width(const char *text)
{
	unsigned width = 0;

	for (; *text; text = g_utf8_next_char(text))
		width += character_width(text);
	return width;
}

const char *text_ellipsis(bool utf8)
{
	return utf8 ? "…" : "...";
}

/* A piece of a scope reads as another name, so it goes too, unless it is most of what is left. */
static const char *skip_cut_scope(const char *text, const char *cut)
{
	const char *colons = strstr(cut - MIN(cut - text, 2), "::");

	return colons && (size_t)(colons + 2 - cut) < strlen(cut) / 2 ? colons + 2 : cut;
}

char *text_fit(const char *text, unsigned width, enum text_keep keep, bool utf8)
{
	const char *ellipsis = text_ellipsis(utf8);
	unsigned whole = text_width(text), marker = text_width(ellipsis);
	const char *cut = text;

	if (whole <= width)
		return g_strdup(text);
	if (width < marker)
		return g_strnfill(width, '.');

	unsigned room = width - marker;

	if (keep == TEXT_KEEP_END) {
		for (; whole > room; cut = g_utf8_next_char(cut))
			whole -= character_width(cut);
		return g_strconcat(ellipsis, skip_cut_scope(text, cut), NULL);
	}
	for (; character_width(cut) <= room; cut = g_utf8_next_char(cut))
		room -= character_width(cut);
	return g_strdup_printf("%.*s%s", (int)(cut - text), text, ellipsis);
}

char *text_shell_word(const char *word)
{
	return *word && !strpbrk(word, " \t\n'\"\\$`&|;<>()*?[]{}#~!") ? g_strdup(word) :
									 g_shell_quote(word);
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}
