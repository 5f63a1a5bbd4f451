#include "collector/analysis/module_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/files.h"
#include "collector/base/io.h"
#include "collector/base/text.h"

enum { MAX_BUILD_ID_SIZE = 64 };

struct module_search {
	char **folders;
	GHashTable *by_build_id; /* to arrays of paths; NULL until the folders are searched */
};

struct module_search *module_search_new(char **folders, const char *option, GError **error)
{
	for (char **folder = folders; folder && *folder; folder++) {
		if (access(*folder, R_OK) != 0) {
			error_set(error, "%s %s: %s; name a folder of binaries or debug files",
				  option, *folder, g_strerror(errno));
			return NULL;
		}
		symbols_add_debug_directory(*folder);
	}

	struct module_search *search = g_new0(struct module_search, 1);

	search->folders = folders ? g_strdupv(folders) : g_new0(char *, 1);
	return search;
}

void module_search_free(struct module_search *search)
{
	g_strfreev(search->folders);
	g_clear_pointer(&search->by_build_id, g_hash_table_unref);
	g_free(search);
}

bool module_is_file(const struct capture_module *module)
{
	return module->kind == CAPTURE_MODULE_FILE && strchr(module->path, '/');
}

/* In hexadecimal, as a capture has it; empty if there is none. For g_free(). */
static char *module_build_id(struct elf_file *file)
{
	struct cursor bytes = elf_build_id(file->elf);
	GString *text = g_string_new(NULL);

	for (const uint8_t *byte = bytes.next; byte < bytes.end; byte++)
		g_string_append_printf(text, "%02x", *byte);
	return g_string_free(text, FALSE);
}

static struct elf_file *open_elf(const char *path)
{
	struct stat status;
	int fd = files_open_regular(path, &status);
	g_autoptr(elf_file) file = fd >= 0 ? elf_file_new(fd, path) : NULL;

	if (!file || elf_file_begin(file))
		return g_steal_pointer(&file);
	g_clear_pointer(&file, elf_file_free);
	errno = ENOEXEC;
	return NULL;
}

static void index_file(struct module_search *search, const char *path)
{
	g_autoptr(elf_file) file = open_elf(path);
	char *build_id = file ? module_build_id(file) : NULL;

	if (!build_id)
		return;

	GPtrArray *paths = g_hash_table_lookup(search->by_build_id, build_id);

	paths = paths ? g_ptr_array_ref(paths) : g_ptr_array_new_with_free_func(g_free);
	/* Debug information comes first, so that none is downloaded for a stripped namesake. */
	g_ptr_array_insert(paths, elf_file_section(file, ".debug_info") ? 0 : -1, g_strdup(path));
	g_hash_table_replace(search->by_build_id, build_id, paths);
}

static void index_tree(struct module_search *search, const char *path)
{
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

	if (!folder)
		index_file(search, path);
	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		g_autofree char *child = g_build_filename(path, name, NULL);

		/* A link to a folder could lead in a circle. */
		if (g_file_test(child, G_FILE_TEST_IS_SYMLINK))
			index_file(search, child);
		else
			index_tree(search, child);
	}
}

static const GPtrArray *find_by_build_id(struct module_search *search, const char *build_id)
{
	if (!search->by_build_id) {
		search->by_build_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							    (GDestroyNotify)g_ptr_array_unref);
		for (char **folder = search->folders; *folder; folder++)
			index_tree(search, *folder);
	}
	return g_hash_table_lookup(search->by_build_id, build_id);
}

/* The paths in the user's folders where a file of the module may be. */
static char **list_candidates(struct module_search *search, const struct capture_module *module)
{
	g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
	const GPtrArray *found =
		*module->build_id ? find_by_build_id(search, module->build_id) : NULL;

	for (guint i = 0; found && i < found->len; i++)
		g_strv_builder_add(paths, found->pdata[i]);
	for (char **folder = search->folders; !*module->build_id && *folder; folder++) {
		g_auto(GStrv) tails = files_tails_under(*folder, module->path);

		g_strv_builder_add(paths, *folder);
		g_strv_builder_addv(paths, (const char **)tails);
	}
	return g_strv_builder_end(paths);
}

static bool is_same_build(struct elf_file *file, const struct capture_module *module)
{
	g_autofree char *build_id = module_build_id(file);

	if (*module->build_id || *build_id)
		return g_str_equal(build_id, module->build_id);
	return (uint64_t)file->opened.st_size == module->size &&
	       files_mtime_ns(&file->opened) == module->mtime_ns;
}

/* Takes over `fd`. Debug files are looked for beside `path`. */
static void try_symbols(struct module_files *files, int fd, const char *path,
			enum symbols_level least)
{
	struct symbol_file *symbols = symbol_file_open(fd, path);
	enum symbols_level level = files->level < SYMBOLS_LINES ? symbol_file_level(symbols) : 0;

	if (level >= least && level > files->level) {
		symbol_file_close(files->symbols);
		files->symbols = g_steal_pointer(&symbols);
		files->level = level;
	}
	symbol_file_close(symbols);
}

static int duplicate(const struct elf_file *file)
{
	return fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
}

/* An ELF file with nothing but a build id: from it, debug files are found as from the real one. */
static int open_stand_in(const char *build_id)
{
	struct image {
		Elf64_Ehdr header;
		Elf64_Shdr sections[2];
		Elf64_Nhdr note;
		char owner[sizeof(ELF_NOTE_GNU)];
		uint8_t build_id[MAX_BUILD_ID_SIZE];
	} image = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 G_BYTE_ORDER == G_LITTLE_ENDIAN ? ELFDATA2LSB :
									   ELFDATA2MSB,
					 EV_CURRENT },
			    .e_type = ET_DYN,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct image, sections),
			    .e_ehsize = sizeof(Elf64_Ehdr),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = G_N_ELEMENTS(image.sections) },
		.sections[1] = { .sh_type = SHT_NOTE,
				 .sh_offset = offsetof(struct image, note),
				 .sh_size = sizeof(image) - offsetof(struct image, note),
				 .sh_addralign = 4 },
		.note = { sizeof(image.owner), MIN(strlen(build_id) / 2, MAX_BUILD_ID_SIZE),
			  NT_GNU_BUILD_ID },
		.owner = ELF_NOTE_GNU,
	};
	int fd = memfd_create("stand-in", MFD_CLOEXEC);

	for (size_t i = 0; i < image.note.n_descsz; i++)
		image.build_id[i] = g_ascii_xdigit_value(build_id[2 * i]) * 16 +
				    g_ascii_xdigit_value(build_id[2 * i + 1]);
	io_write_all(fd, &image, sizeof(image));
	return fd;
}

static void open_at_own_path(struct module_files *files, const struct capture_module *module)
{
	g_autoptr(elf_file) file = open_elf(module->path);
	const char *why;

	if (file && is_same_build(file, module) && elf_file_section(file, ".text")) {
		files->binary = g_steal_pointer(&file);
		return;
	}
	if (file && !*module->build_id && !module->size)
		why = "has no build id, and the run could not read it to tell it by";
	else if ((files->has_changed = file || errno == ENOEXEC))
		why = "has changed since the run";
	else
		why = errno == EINVAL ? "is not a regular file" :
		      errno == EACCES ? "may not be read" :
					"is not on this machine";
	files->problem = g_strconcat(module->path, " ", why, NULL);
}

struct module_files module_files_find(struct module_search *search,
				      const struct capture_module *module)
{
	struct module_files files = { 0 };
	g_auto(GStrv) candidates = list_candidates(search, module);

	open_at_own_path(&files, module);
	for (char **path = candidates; *path; path++) {
		g_autoptr(elf_file) file = open_elf(*path);

		if (!file || !is_same_build(file, module))
			continue;
		try_symbols(&files, duplicate(file), *path, SYMBOLS_NAMES);
		if (!files.binary && elf_file_section(file, ".text"))
			files.binary = g_steal_pointer(&file);
	}
	if (!files.binary) {
		if (*module->build_id)
			try_symbols(&files, open_stand_in(module->build_id), module->path,
				    SYMBOLS_NAMES);
		return files;
	}
	g_clear_pointer(&files.problem, g_free);
	files.has_changed = false;
	try_symbols(&files, duplicate(files.binary), files.binary->path, SYMBOLS_EXPORTED);
	/* Without a build id, only the binary's link leads to its debug file. */
	for (char **folder = search->folders; !*module->build_id && *folder; folder++) {
		g_autofree char *beside =
			g_build_filename(*folder, text_basename(module->path), NULL);

		try_symbols(&files, duplicate(files.binary), beside, SYMBOLS_NAMES);
	}
	return files;
}

void module_files_clear(struct module_files *files)
{
	g_clear_pointer(&files->binary, elf_file_free);
	g_clear_pointer(&files->symbols, symbol_file_close);
	g_clear_pointer(&files->problem, g_free);
}
