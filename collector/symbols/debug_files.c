#include "collector/symbols/debug_files.h"

#include <stdlib.h>
#include <unistd.h>

#include "collector/symbols/lazy_library.h"

static GSList system_directory = { .data = "/usr/lib/debug" };
static GSList *directories = &system_directory;
static bool use_debuginfod;

/* How to know the right file: by its build id, or by its checksum if that is empty. */
struct identity {
	struct cursor build_id;
	uint32_t crc;
};

void debug_files_use_debuginfod(bool use)
{
	use_debuginfod = use;
}

void debug_files_add_directory(const char *directory)
{
	directories = g_slist_prepend(directories, g_strdup(directory));
}

/* Takes over `path`. */
static struct elf_file *open_matching(char *path, const struct identity *identity)
{
	g_autoptr(elf_file) file = elf_file_open(path);

	g_free(path);
	if (!file)
		return NULL;

	/* A link may lead back to the stripped binary, which has the right build id too. */
	bool is_useful = elf_file_section_of_type(file, SHT_SYMTAB) ||
			 elf_file_section(file, ".debug_info") ||
			 elf_file_section(file, ".debug_str");
	bool matches = cursor_left(&identity->build_id) ?
			       elf_has_build_id(file->elf, identity->build_id) :
			       elf_file_has_crc(file, identity->crc);

	return is_useful && matches ? g_steal_pointer(&file) : NULL;
}

static struct elf_file *find_by_build_id(const struct identity *identity)
{
	const uint8_t *build_id = identity->build_id.next;
	size_t size = cursor_left(&identity->build_id);
	g_autoptr(GString) name = g_string_new(".build-id/");
	struct elf_file *found = NULL;

	for (size_t i = 0; i < size; i++)
		g_string_append_printf(name, i == 0 ? "%02x/" : "%02x", build_id[i]);
	g_string_append(name, ".debug");
	for (GSList *root = directories; size && root && !found; root = root->next)
		found = open_matching(g_build_filename(root->data, name->str, NULL), identity);
	return found;
}

static struct elf_file *download(const struct identity *identity)
{
	static const char library[] = "libdebuginfod.so.1";

	if (!use_debuginfod || !cursor_left(&identity->build_id))
		return NULL;

	LAZY_FUNCTION(library, void *, debuginfod_begin, void);
	LAZY_FUNCTION(library, void, debuginfod_end, void *);
	LAZY_FUNCTION(library, int, debuginfod_find_debuginfo, void *, const uint8_t *, int,
		      char **);
	void *client = debuginfod_begin ? debuginfod_begin() : NULL;
	char *path = NULL;

	if (!client)
		return NULL;

	int fd = debuginfod_find_debuginfo(client, identity->build_id.next,
					   cursor_left(&identity->build_id), &path);

	debuginfod_end(client);
	if (fd < 0)
		return NULL;
	close(fd);
	return open_matching(path, identity);
}

/* Links are relative to where the file really is, not to a symbolic link to it. */
static char *real_directory(const struct elf_file *file)
{
	g_autofree char *path = file->path ? realpath(file->path, NULL) : NULL;

	return g_path_get_dirname(path ?: file->path ?: ".");
}

static struct elf_file *find_by_link(struct elf_file *binary, struct identity identity)
{
	struct cursor link = elf_section_bytes(elf_file_section(binary, ".gnu_debuglink"));
	const char *name = cursor_string(&link);

	if (!name)
		return NULL;
	cursor_take(&link, cursor_left(&link) % sizeof(identity.crc));
	if (!cursor_read(&link, sizeof(identity.crc), &identity.crc))
		return NULL;

	g_autofree char *beside = real_directory(binary);
	struct elf_file *found = open_matching(g_build_filename(beside, name, NULL), &identity);

	if (!found)
		found = open_matching(g_build_filename(beside, ".debug", name, NULL), &identity);
	for (GSList *root = directories; root && !found; root = root->next)
		found = open_matching(g_build_filename(root->data, beside, name, NULL), &identity);
	return found;
}

struct elf_file *debug_files_find(struct elf_file *binary)
{
	struct identity identity = { .build_id = elf_build_id(binary->elf) };

	return find_by_build_id(&identity) ?: find_by_link(binary, identity) ?: download(&identity);
}

struct elf_file *debug_files_find_shared(struct elf_file *debug)
{
	struct cursor link = elf_section_bytes(elf_file_section(debug, ".gnu_debugaltlink"));
	const char *name = cursor_string(&link);
	struct identity identity = { .build_id = link };

	if (!cursor_left(&identity.build_id))
		return NULL;

	g_autofree char *beside = g_path_is_absolute(name) ? g_strdup("/") : real_directory(debug);
	struct elf_file *found = open_matching(g_build_filename(beside, name, NULL), &identity);

	return found ?: find_by_build_id(&identity) ?: download(&identity);
}
