#include "collector/symbols/symbols.h"

#include "collector/base/files.h"
#include "collector/base/locked.h"
#include "collector/symbols/debug_files.h"
#include "collector/symbols/delegates.h"
#include "collector/symbols/dwarf_index.h"
#include "collector/symbols/eh_frame.h"
#include "collector/symbols/go_table.h"
#include "collector/symbols/kernel_symbols.h"
#include "collector/symbols/plt.h"

/* The first lookup reads all that later ones need, and closes every descriptor. */
struct symbol_file {
	bool is_kernel;
	struct kernel_symbols *kernel; /* NULL if they are hidden */
	struct elf_file *binary;
	struct elf_file *debug;	   /* a separate debug file, or NULL */
	struct elf_file *embedded; /* MiniDebugInfo, or NULL */
	bool is_loaded;
	enum symbols_level level;
	struct names *names;
	struct symbol_table *symbols;
	struct plt *plt;
	struct go_table *go;	     /* may be NULL */
	struct delegates *delegates; /* NULL unless the file is stripped */
	struct dwarf_index *dwarf;   /* may be NULL */
	struct eh_frame eh_frame;

	GMutex lock; /* for all of the above */
	/* It was read without debug information, which may have been installed since. */
	_Atomic bool lacks_lines;
	char *share_key;
	unsigned other_users; /* under `shared_lock` */
};

/* The kernel gains and loses modules, so its names are handed on only for this long. */
#define KERNEL_SHARE_US G_TIME_SPAN_MINUTE

static GMutex shared_lock;
static GHashTable *shared_files; /* by their keys */

void symbols_init(bool use_debuginfod)
{
	elf_version(EV_CURRENT);
	debug_files_use_debuginfod(use_debuginfod);
}

void symbols_add_debug_directory(const char *directory)
{
	debug_files_add_directory(directory);
}

bool symbols_has_build_id(int fd, const uint8_t *build_id, size_t size)
{
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	bool matches = elf && elf_has_build_id(elf, cursor_over(build_id, size));

	elf_end(elf);
	return matches;
}

struct symbol_file *symbol_file_open(int fd, const char *path)
{
	struct symbol_file *file = g_new0(struct symbol_file, 1);

	file->binary = elf_file_new(fd, path);
	return file;
}

struct symbol_file *symbol_file_open_kernel(void)
{
	struct symbol_file *file = g_new0(struct symbol_file, 1);

	file->is_kernel = true;
	return file;
}

static void forget_symbols(struct symbol_file *file)
{
	g_clear_pointer(&file->dwarf, dwarf_index_close);
	g_clear_pointer(&file->delegates, delegates_free);
	g_clear_pointer(&file->go, go_table_free);
	g_clear_pointer(&file->plt, plt_free);
	g_clear_pointer(&file->symbols, symbol_table_free);
	g_clear_pointer(&file->embedded, elf_file_free);
	g_clear_pointer(&file->debug, elf_file_free);
}

static void forget_everything(struct symbol_file *file)
{
	forget_symbols(file);
	g_clear_pointer(&file->kernel, kernel_symbols_close);
	eh_frame_deinit(&file->eh_frame);
	g_clear_pointer(&file->names, names_free);
	g_clear_pointer(&file->binary, elf_file_free);
	file->level = SYMBOLS_UNREADABLE;
}

/* Returns whether that was its last user. */
static bool leave(struct symbol_file *file)
{
	LOCKED(&shared_lock);

	if (file->other_users--)
		return false;
	if (g_hash_table_lookup(shared_files, file->share_key) == file)
		g_hash_table_remove(shared_files, file->share_key);
	return true;
}

void symbol_file_close(struct symbol_file *file)
{
	if (!file || (file->share_key && !leave(file)))
		return;
	forget_everything(file);
	g_free(file->share_key);
	g_free(file);
}

static char *make_share_key(const struct symbol_file *file)
{
	if (file->is_kernel)
		return g_strdup_printf("%jd", (intmax_t)(g_get_monotonic_time() / KERNEL_SHARE_US));

	const struct stat *state = &file->binary->opened;

	/* The change time tells a new file from a deleted one whose inode it has got. */
	return g_strdup_printf("%ju %ju %jd %ju %jd.%ld %s", (uintmax_t)state->st_dev,
			       (uintmax_t)state->st_ino, (intmax_t)state->st_size,
			       (uintmax_t)files_mtime_ns(state), (intmax_t)state->st_ctim.tv_sec,
			       state->st_ctim.tv_nsec, file->binary->path);
}

struct symbol_file *symbol_file_share(struct symbol_file *file)
{
	g_autofree char *key = make_share_key(file);
	LOCKED(&shared_lock);

	shared_files = shared_files ?: g_hash_table_new(g_str_hash, g_str_equal);

	struct symbol_file *twin = g_hash_table_lookup(shared_files, key);

	if (twin && !twin->lacks_lines) {
		twin->other_users++;
		symbol_file_close(file);
		return twin;
	}
	file->share_key = g_steal_pointer(&key);
	g_hash_table_replace(shared_files, file->share_key, file);
	return file;
}

static enum symbols_level read_symbol_tables(struct symbol_file *file)
{
	if (symbol_table_add(file->symbols, file->binary, SHT_SYMTAB) ||
	    (file->debug && symbol_table_add(file->symbols, file->debug, SHT_SYMTAB)))
		return SYMBOLS_NAMES;

	/* MiniDebugInfo holds only the symbols that are not exported. */
	symbol_table_add(file->symbols, file->binary, SHT_DYNSYM);
	file->embedded = elf_file_open_embedded(file->binary);
	if (file->embedded && symbol_table_add(file->symbols, file->embedded, SHT_SYMTAB))
		return SYMBOLS_NAMES;
	return SYMBOLS_EXPORTED;
}

static void read_symbols(struct symbol_file *file, bool look_for_debug_file)
{
	file->symbols = symbol_table_new(file->names);
	file->dwarf = dwarf_index_open(file->binary, file->symbols, file->names);
	if (!file->dwarf && look_for_debug_file)
		file->debug = debug_files_find(file->binary);
	if (file->debug)
		file->dwarf = dwarf_index_open(file->debug, file->symbols, file->names);
	file->level = read_symbol_tables(file);
	file->plt = plt_read(file->binary, file->symbols, file->names);
	if (file->level == SYMBOLS_EXPORTED)
		file->delegates = delegates_read(file->binary, file->symbols);
	file->go = go_table_read(file->binary);
	if (file->dwarf || file->go)
		file->level = SYMBOLS_LINES;
}

static void load_elf(struct symbol_file *file)
{
	if (!elf_file_begin(file->binary)) {
		forget_everything(file);
		return;
	}
	read_symbols(file, true);
	if (file->debug && !elf_file_finish(file->debug)) {
		forget_symbols(file);
		read_symbols(file, false);
	}
	eh_frame_init(&file->eh_frame, file->binary);
	if (!elf_file_finish(file->binary))
		forget_everything(file);
}

static void load_kernel(struct symbol_file *file)
{
	file->kernel = kernel_symbols_open("/proc/kallsyms", file->names);
	file->level = file->kernel ? SYMBOLS_NAMES : SYMBOLS_UNREADABLE;
}

static void load_once(struct symbol_file *file)
{
	if (file->is_loaded)
		return;
	file->is_loaded = true;
	file->names = names_new();
	if (file->is_kernel)
		load_kernel(file);
	else
		load_elf(file);
	file->lacks_lines = !file->is_kernel && file->level < SYMBOLS_LINES;
}

static const struct function_name *find_function(struct symbol_file *file, uint64_t address)
{
	if (file->kernel)
		return kernel_symbols_find(file->kernel, address);
	if (!file->symbols)
		return NULL;

	const struct function_name *function =
		plt_find(file->plt, address) ?: symbol_table_find(file->symbols, address);

	if (function || !file->delegates)
		return function;
	return delegates_find(file->delegates, eh_frame_function_start(&file->eh_frame, address));
}

static struct symbol_place find_real_place(struct symbol_file *file, uint64_t address)
{
	struct symbol_place place = { 0 };

	if (file->go && go_table_find(file->go, address, &place))
		return place;

	const struct function_name *function = find_function(file, address);

	if (function) {
		place.name = function->name;
		place.linkage_name = function->linkage_name;
	}
	return place;
}

void symbol_file_resolve(struct symbol_file *file, uint64_t address, GArray *places)
{
	LOCKED(&file->lock);

	load_once(file);
	g_array_set_size(places, 1);
	g_array_index(places, struct symbol_place, 0) = find_real_place(file, address);
	if (file->dwarf)
		dwarf_index_resolve(file->dwarf, address, places);

	struct symbol_place *real = &g_array_index(places, struct symbol_place, 0);

	if (!real->name && !file->is_kernel)
		real->start = eh_frame_function_start(&file->eh_frame, address);
}

const char *symbol_file_find_variable(struct symbol_file *file, uint64_t address, uint64_t *offset)
{
	LOCKED(&file->lock);

	load_once(file);
	return file->symbols ? symbol_table_find_variable(file->symbols, address, offset) : NULL;
}

enum symbols_level symbol_file_level(struct symbol_file *file)
{
	LOCKED(&file->lock);

	load_once(file);
	return file->level;
}
