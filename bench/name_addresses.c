/*
 * name_addresses FILE <ADDRESSES: names hexadecimal addresses as prof does. Each gets a line for
 * each function and for its source line, innermost first, and then an empty line.
 */
#include <fcntl.h>
#include <stdio.h>

#include "collector/symbols/symbols.h"

int main(int argc, char **argv)
{
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct symbol_place));
	char line[64];

	if (argc != 2) {
		fputs("usage: name_addresses FILE <ADDRESSES\n", stderr);
		return 2;
	}
	symbols_init(false);

	struct symbol_file *file = symbol_file_open(open(argv[1], O_RDONLY), argv[1]);

	while (fgets(line, sizeof(line), stdin)) {
		symbol_file_resolve(file, g_ascii_strtoull(line, NULL, 16), places);
		for (guint i = places->len; i-- > 0;) {
			const struct symbol_place *place =
				&g_array_index(places, struct symbol_place, i);

			printf("%s\n%s:%u\n", place->name ?: "??", place->source ?: "??",
			       place->line);
		}
		putchar('\n');
	}

	bool is_readable = symbol_file_level(file) != SYMBOLS_UNREADABLE;

	symbol_file_close(file);
	return !is_readable;
}
