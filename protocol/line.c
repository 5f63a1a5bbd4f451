#include "protocol/line.h"

#include <string.h>

#include "protocol/sys.h"

struct line line_over(char *buffer, size_t capacity)
{
	buffer[0] = 0;
	return (struct line){ .text = buffer, .capacity = capacity };
}

void line_add_bytes(struct line *line, const char *bytes, size_t size)
{
	size_t room = line->capacity - line->length - 1;

	if (size > room) {
		size = room;
		line->overflowed = true;
	}
	memcpy(line->text + line->length, bytes, size);
	line->length += size;
	line->text[line->length] = 0;
}

void line_add_digits(struct line *line, uint64_t number, unsigned base)
{
	char digits[20], *end = digits + sizeof(digits), *first = end;

	do
		*--first = "0123456789abcdef"[number % base];
	while (number /= base);
	line_add_bytes(line, first, (size_t)(end - first));
}

void line_add_all(struct line *line, const char *const *strings)
{
	for (; *strings; strings++)
		line_add_bytes(line, *strings, strlen(*strings));
}

void line_add_absolute(struct line *line, const char *path)
{
	if (path[0] != '/') {
		long size = sys(getcwd, line->text + line->length, line->capacity - line->length);

		if (size > 0) {
			line->length += (size_t)size - 1;
			line_add(line, "/");
		}
		while (path[0] == '.' && path[1] == '/')
			path += 2;
	}
	line_add(line, path);
}
