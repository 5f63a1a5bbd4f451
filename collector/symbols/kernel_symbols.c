#include "collector/symbols/kernel_symbols.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collector/base/bisect.h"
#include "collector/base/order.h"

enum {
	KERNEL_PAGE_SIZE = 4096,
	/* A longer stretch between two symbols of a module is taken for a hole in it. */
	MAX_LOADED_FUNCTION_SIZE = 64 << 10,
	/* Some kernels list their per-CPU variables first, from address 0. */
	MAX_LEADING_ZEROES = 16,
};

/* The list gives no sizes: a symbol ends where the next one starts. */
struct kernel_symbol {
	uint64_t address;
	const char *name;  /* NULL for data, and for the mark at the end of the code */
	const char *owner; /* interned: a module, or such as `[bpf]`. NULL in the kernel's image. */
};

struct kernel_symbols {
	struct names *names;
	GStringChunk *strings;
	FILE *list; /* NULL once it is read to its end */
	char *line;
	size_t line_room;
	GArray *image;	/* listed first, and in order */
	GArray *loaded; /* in order once the list is read to its end */
};

static const struct kernel_symbol *symbol_at(const GArray *symbols, guint index)
{
	return &g_array_index(symbols, struct kernel_symbol, index);
}

static uint64_t last_address(const GArray *symbols)
{
	return symbols->len ? symbol_at(symbols, symbols->len - 1)->address : 0;
}

static int compare_addresses(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	return ORDER(a->address, b->address);
}

static bool is_function(char type, const char *name)
{
	return strchr("tTwW", type) && strcmp(name, "_etext") != 0 &&
	       strcmp(name, "_einittext") != 0;
}

/* A line is `address type name`, then a tab and the owner if there is one. */
static void add_line(struct kernel_symbols *kernel, char *line)
{
	struct kernel_symbol symbol = { .address = strtoull(line, &line, 16) };

	if (line[0] != ' ' || !line[1] || line[2] != ' ')
		return;

	char *name = line + 3, *name_end = name + strcspn(name, "\t\n");

	if (*name_end == '\t')
		symbol.owner = g_string_chunk_insert_const(kernel->strings, name_end);
	*name_end = '\0';
	if (is_function(line[1], name))
		symbol.name = g_string_chunk_insert(kernel->strings, name);
	if (symbol.owner)
		g_array_append_val(kernel->loaded, symbol);
	else if (symbol.address >= last_address(kernel->image))
		g_array_append_val(kernel->image, symbol);
}

static bool read_line(struct kernel_symbols *kernel)
{
	if (!kernel->list)
		return false;
	if (getline(&kernel->line, &kernel->line_room, kernel->list) > 0) {
		add_line(kernel, kernel->line);
		return true;
	}
	g_clear_pointer(&kernel->list, fclose);
	g_array_sort(kernel->loaded, compare_addresses);
	return false;
}

struct kernel_symbols *kernel_symbols_open(const char *path, struct names *names)
{
	struct kernel_symbols *kernel = g_new0(struct kernel_symbols, 1);

	kernel->names = names;
	kernel->strings = g_string_chunk_new(64 << 10);
	kernel->list = fopen(path, "re");
	kernel->image = g_array_new(FALSE, FALSE, sizeof(struct kernel_symbol));
	kernel->loaded = g_array_new(FALSE, FALSE, sizeof(struct kernel_symbol));
	while (kernel->image->len < MAX_LEADING_ZEROES && read_line(kernel))
		continue;
	if (!last_address(kernel->image))
		g_clear_pointer(&kernel, kernel_symbols_close);
	return kernel;
}

void kernel_symbols_close(struct kernel_symbols *kernel)
{
	g_clear_pointer(&kernel->list, fclose);
	free(kernel->line);
	g_array_unref(kernel->image);
	g_array_unref(kernel->loaded);
	g_string_chunk_free(kernel->strings);
	g_free(kernel);
}

static guint count_up_to(const GArray *symbols, uint64_t address)
{
	return BISECT(symbols->len, i, symbol_at(symbols, i)->address <= address);
}

/* Of the symbols that share an address, the marks of sections have the most underscores. */
static const char *best_name(const GArray *symbols, guint last)
{
	uint64_t address = symbol_at(symbols, last)->address;
	const char *best = NULL;

	for (guint i = last + 1; i-- > 0 && symbol_at(symbols, i)->address == address;) {
		const char *name = symbol_at(symbols, i)->name;

		if (!name && !symbol_at(symbols, i)->owner)
			return NULL;
		if (name && (!best || strspn(name, "_") <= strspn(best, "_")))
			best = name;
	}
	return best;
}

static const char *find_in_image(struct kernel_symbols *kernel, uint64_t address)
{
	while (last_address(kernel->image) <= address && read_line(kernel))
		continue;

	guint count = count_up_to(kernel->image, address);

	return count && count < kernel->image->len ? best_name(kernel->image, count - 1) : NULL;
}

static const char *find_loaded(struct kernel_symbols *kernel, uint64_t address)
{
	while (read_line(kernel))
		continue;

	guint count = count_up_to(kernel->loaded, address);

	if (!count)
		return NULL;

	const struct kernel_symbol *symbol = symbol_at(kernel->loaded, count - 1);
	bool has_end = count < kernel->loaded->len && symbol[1].owner == symbol->owner &&
		       symbol[1].address - symbol->address <= MAX_LOADED_FUNCTION_SIZE;

	/* Owners do not share pages. */
	if (has_end || address / KERNEL_PAGE_SIZE == symbol->address / KERNEL_PAGE_SIZE)
		return best_name(kernel->loaded, count - 1);
	return NULL;
}

const struct function_name *kernel_symbols_find(struct kernel_symbols *kernel, uint64_t address)
{
	const char *name = find_in_image(kernel, address) ?: find_loaded(kernel, address);

	return name ? names_demangle(kernel->names, name) : NULL;
}
