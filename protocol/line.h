/* Line: builds a string in a fixed buffer, for code that may not allocate. Always terminated. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct line {
	char *text;
	size_t length, capacity;
	bool overflowed; /* something did not fit, and was cut */
};

struct line line_over(char *buffer, size_t capacity);
#define LINE_OVER(array) line_over(array, sizeof(array))

void line_add_bytes(struct line *line, const char *bytes, size_t size);
/* `base` is 10 or 16. */
void line_add_digits(struct line *line, uint64_t number, unsigned base);
#define line_add_number(line, number) line_add_digits(line, number, 10)

/* Adds each of its string arguments. */
#define line_add(line, ...) line_add_all(line, (const char *const[]){ __VA_ARGS__, NULL })
void line_add_all(struct line *line, const char *const *strings);

/* Adds `path`, behind the current folder if it is relative. */
void line_add_absolute(struct line *line, const char *path);
