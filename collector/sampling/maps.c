#include "collector/sampling/maps.h"

#include <glib.h>
#include <stdio.h>

/* START-END ACCESS OFFSET MAJOR:MINOR INODE NAME */
bool maps_parse(char *text, struct maps_line *line)
{
	uint64_t numbers[4] = { 0 };

	line->start = g_ascii_strtoull(text, &text, 16);
	line->end = g_ascii_strtoull(text + !!*text, &text, 16);
	if (strnlen(text, sizeof(line->access) + 1) <= sizeof(line->access))
		return false;
	memcpy(line->access, text + 1, sizeof(line->access));
	text += sizeof(line->access) + 1;
	for (size_t i = 0; i < G_N_ELEMENTS(numbers) && *text; i++)
		numbers[i] = g_ascii_strtoull(text + 1, &text, i < 3 ? 16 : 10);
	line->offset = numbers[0];
	line->device = numbers[1] << 12 ^ numbers[2];
	line->inode = numbers[3];
	*strchrnul(text, '\n') = 0;
	line->name = text + strspn(text, " ");
	return true;
}

bool maps_visit(uint32_t pid, void (*visit)(void *context, const struct maps_line *line),
		void *context)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/maps", pid), *text = NULL;
	FILE *file = fopen(path, "re");
	struct maps_line line;
	bool has_any = false;

	if (!file)
		return false;
	for (size_t capacity = 0; getline(&text, &capacity, file) > 0; has_any = true)
		if (maps_parse(text, &line))
			visit(context, &line);
	(void)fclose(file);
	return has_any;
}
