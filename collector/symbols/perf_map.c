/* A perf map has lines of `START SIZE name`, with both numbers in hexadecimal. */
#include "collector/symbols/jit_formats.h"

static bool take_number(char **text, uint64_t *ret)
{
	if (!g_ascii_isxdigit(**text))
		return false;
	*ret = g_ascii_strtoull(*text, text, 16);

	size_t blanks = strspn(*text, " \t");

	*text += blanks;
	return blanks > 0;
}

int64_t perf_map_parse(struct jit_parser *parser, struct cursor bytes)
{
	const uint8_t *newline = memchr(bytes.next, '\n', cursor_left(&bytes));

	if (!newline)
		return JIT_ENTRY_UNFINISHED;

	size_t size = newline + 1 - bytes.next;
	g_autofree char *line = g_strndup(cursor_take(&bytes, size), size);
	char *rest = g_strstrip(line);
	struct jit_code code = { .loaded = parser->written };

	/* A name may have a newline in it, so a line that is no entry is no damage. */
	if (take_number(&rest, &code.start) && take_number(&rest, &code.size)) {
		code.name = rest;
		jit_table_add(parser->table, &code);
	}
	return (int64_t)size;
}
