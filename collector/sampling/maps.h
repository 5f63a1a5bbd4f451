/* Reads /proc/PID/maps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct maps_line {
	uint64_t start, end, offset;
	char access[4]; /* such as `r-xp` */
	uint64_t device, inode;
	const char *name; /* in the line; may be empty */
};

/* Cuts off the line's end. smaps has the same lines, among others. */
bool maps_parse(char *text, struct maps_line *line);

/* Visits each, in order of address. Returns false if there was none: it is gone or hidden. */
bool maps_visit(uint32_t pid, void (*visit)(void *context, const struct maps_line *line),
		void *context);
