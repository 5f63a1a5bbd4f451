#include "collector/daemon/code/modules.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/base/files.h"
#include "collector/base/locked.h"
#include "collector/base/text.h"
#include "collector/daemon/code/code_files.h"
#include "collector/daemon/processes/procfs.h"

/* Each keeps a descriptor open until a frame lies in it, which for most is never. */
enum { UNUSED_OFFERS_MAX = 512 };

struct module {
	struct named_file file;
	GHashTable *frames; /* by address, the index in the capture */
	GList *unused_link; /* if it was offered, and no image has used it */
	int fd;		    /* that of `file.symbols`, until it is used */
	bool is_unlinked;
	bool is_used; /* from then on, `file` is the recording thread's alone */
	struct unwind_table *table;
};

struct modules {
	struct capture_writer *writer;
	struct namer *namer;
	struct module *kernel;
	bool unwinds;

	GMutex lock;	    /* for the rest */
	GHashTable *by_key; /* owns them */
	/* Without a build id, a path means one file only within one process. */
	GHashTable *by_offer;
	GHashTable *by_inode; /* for a file that was deleted since it was offered */
	GQueue unused;
};

static void module_free(void *data)
{
	struct module *module = data;

	g_clear_pointer(&module->file.symbols, symbol_file_close);
	g_clear_pointer(&module->table, unwind_table_free);
	g_free((char *)module->file.entry.path);
	g_free((char *)module->file.entry.build_id);
	g_hash_table_unref(module->frames);
	g_free(module);
}

struct modules *modules_new(struct capture_writer *writer, bool unwinds)
{
	struct modules *modules = g_new0(struct modules, 1);

	modules->writer = writer;
	modules->namer = namer_new(writer);
	modules->unwinds = unwinds;
	modules->by_inode = g_hash_table_new(NULL, NULL);
	modules->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, module_free);
	modules->by_offer = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_mutex_init(&modules->lock);
	/* CAPTURE_FRAME_TRUNCATED */
	capture_add_frame(writer, &(struct capture_frame){ 0 });
	return modules;
}

void modules_free(struct modules *modules)
{
	namer_free(modules->namer);
	g_queue_clear(&modules->unused);
	g_hash_table_unref(modules->by_inode);
	g_hash_table_unref(modules->by_offer);
	g_hash_table_unref(modules->by_key);
	g_mutex_clear(&modules->lock);
	g_free(modules);
}

static size_t build_id_size(const struct wire_module *wire)
{
	return MIN(wire->build_id_size, WIRE_BUILD_ID_MAX);
}

static char *format_build_id(const struct wire_module *wire)
{
	static const char digits[] = "0123456789abcdef";
	char *text = g_malloc0(2 * WIRE_BUILD_ID_MAX + 1);

	for (size_t i = 0; i < build_id_size(wire); i++) {
		text[2 * i] = digits[wire->build_id[i] >> 4];
		text[2 * i + 1] = digits[wire->build_id[i] & 15];
	}
	return text;
}

/*
 * `fd` matters only without a build id, and may be -1. The loader knows a library by a link to it,
 * and the kernel by its own name, which has more of a version.
 */
static char *make_key(const struct wire_module *wire, const char *path, int fd)
{
	g_autofree char *build_id = format_build_id(wire);
	const char *name = text_basename(path), *version = strstr(name, ".so");
	int length = (int)(version ? (size_t)(version - name) : strlen(name));
	struct stat status;

	if (*build_id)
		return g_strdup_printf("%s/%.*s", build_id, length, name);
	if (fstat(fd, &status) != 0)
		return g_strdup(path);
	return g_strdup_printf("%lu:%lu:%lu:%.*s", status.st_dev, status.st_ino,
			       files_mtime_ns(&status), length, name);
}

static char *make_offer_key(uint32_t pid, const char *path)
{
	return g_strdup_printf("%u:%s", pid, path);
}

/* Takes over `key`. */
static struct module *intern_as(struct modules *modules, char *key, const struct wire_module *wire,
				const char *path)
{
	struct module *module = g_hash_table_lookup(modules->by_key, key);

	if (module) {
		g_free(key);
		return module;
	}
	module = g_new0(struct module, 1);
	module->file.entry.path = g_strdup(path);
	module->file.entry.build_id = format_build_id(wire);
	module->frames = g_hash_table_new(NULL, NULL);
	g_hash_table_insert(modules->by_key, key, module);
	return module;
}

static struct module *intern(struct modules *modules, const struct wire_module *wire,
			     const char *path, int fd)
{
	return intern_as(modules, make_key(wire, path, fd), wire, path);
}

static bool has_build_id(int fd, const void *data)
{
	const struct wire_module *wire = data;

	return symbols_has_build_id(fd, wire->build_id, build_id_size(wire));
}

/* Takes over `fd`, which may be -1. Returns whether the module got its file by it. */
static bool adopt_file(struct modules *modules, struct module *module,
		       const struct wire_module *wire, int fd)
{
	struct stat status;

	if (fd < 0)
		return false;
	if (module->is_used || module->file.symbols || fstat(fd, &status) != 0 ||
	    (wire->build_id_size && !has_build_id(fd, wire))) {
		close(fd);
		return false;
	}
	module->fd = fd;
	module->is_unlinked = !status.st_nlink;
	module->file.entry.size = (uint64_t)status.st_size;
	module->file.entry.mtime_ns = files_mtime_ns(&status);
	module->file.symbols = symbol_file_open(fd, module->file.entry.path);
	g_hash_table_insert(modules->by_inode, GSIZE_TO_POINTER(status.st_ino), module);
	return true;
}

/* The tables are read now, since the first name that is looked up closes the file. */
static struct module *use(struct modules *modules, struct module *module)
{
	struct stat status;

	if (module->is_used)
		return module;
	module->is_used = true;
	if (module->unused_link)
		g_queue_delete_link(&modules->unused, g_steal_pointer(&module->unused_link));
	if (!module->file.symbols)
		module->file.entry.symbols = CAPTURE_SYMBOLS_UNREADABLE;
	else if (modules->unwinds && fstat(module->fd, &status) == 0 &&
		 files_mtime_ns(&status) == module->file.entry.mtime_ns)
		module->table = unwind_table_read(module->fd);
	if (module->file.symbols)
		module->file.symbols = symbol_file_share(module->file.symbols);
	return module;
}

void modules_offer(struct modules *modules, uint32_t pid, const struct wire_module *wire,
		   const char *path, int fd)
{
	LOCKED(&modules->lock);
	struct module *module = intern(modules, wire, path, fd);

	if (!wire->build_id_size)
		g_hash_table_insert(modules->by_offer, make_offer_key(pid, path), module);
	if (!adopt_file(modules, module, wire, fd))
		return;
	g_queue_push_tail(&modules->unused, module);
	module->unused_link = modules->unused.tail;
	if (modules->unused.length > UNUSED_OFFERS_MAX) {
		struct module *oldest = g_queue_pop_head(&modules->unused);

		oldest->unused_link = NULL;
		g_clear_pointer(&oldest->file.symbols, symbol_file_close);
	}
}

/* The process may have another root, may have ended, or may have deleted the file. */
static struct module *find_by_path(struct modules *modules, uint32_t pid,
				   const struct wire_module *wire, const char *path)
{
	int fd = g_str_equal(path, VDSO_NAME) ? code_files_open_vdso() : procfs_open_as(pid, path);
	struct module *module = intern(modules, wire, path, fd);

	if (!adopt_file(modules, module, wire, fd) && wire->build_id_size &&
	    !adopt_file(modules, module, wire, procfs_open_as(0, path)))
		adopt_file(modules, module, wire,
			   procfs_open_deleted(pid, path, has_build_id, wire));
	return module;
}

static bool is_at_hand(const struct module *module)
{
	return module && (module->is_used || module->file.symbols);
}

struct module *modules_find(struct modules *modules, uint32_t pid, uint32_t offered_by,
			    const struct wire_module *wire, const char *path)
{
	LOCKED(&modules->lock);
	g_autofree char *key =
		wire->build_id_size ? make_key(wire, path, -1) : make_offer_key(offered_by, path);
	struct module *module =
		g_hash_table_lookup(wire->build_id_size ? modules->by_key : modules->by_offer, key);

	return use(modules, is_at_hand(module) ? module : find_by_path(modules, pid, wire, path));
}

static struct module *find_by_build_id(struct modules *modules, uint32_t pid,
				       const struct wire_module *wire, const char *path)
{
	g_autofree char *key = make_key(wire, path, -1);
	struct module *module = g_hash_table_lookup(modules->by_key, key);
	g_autofree char *link = is_at_hand(module) ? NULL : code_files_usual_name(path);

	return link ? find_by_path(modules, pid, wire, link) : module;
}

static struct module *find_by_inode(struct modules *modules, uint32_t pid, uint64_t inode,
				    const char *path)
{
	struct wire_module wire;
	int fd = code_files_open(pid, path, inode, &wire);

	if (fd < 0) {
		struct module *offered =
			g_hash_table_lookup(modules->by_inode, GSIZE_TO_POINTER(inode));

		/* The number may have been another file's. */
		return offered && g_str_equal(text_basename(offered->file.entry.path),
					      text_basename(path)) ?
			       offered :
			       NULL;
	}

	g_autofree char *link = code_files_usual_name(path);
	struct module *module = intern(modules, &wire, link, fd);

	adopt_file(modules, module, &wire, fd);
	return module;
}

/* Most hold generated code, and so are not worth a search. A library's has been met before. */
static struct module *find_memory_file(struct modules *modules, const struct mapped_file *file)
{
	struct module *module =
		g_hash_table_lookup(modules->by_inode, GSIZE_TO_POINTER(file->inode));

	return module && module->is_unlinked && g_str_has_prefix(file->path, "/memfd:") ? module :
											  NULL;
}

static struct code_file find_mapped(void *context, uint32_t pid, const struct mapped_file *file)
{
	struct modules *modules = context;
	LOCKED(&modules->lock);
	const char *path = g_str_equal(file->path, "[vdso]") ? VDSO_NAME : file->path;

	if (!file->wire.build_id_size && code_files_is_generated(path)) {
		struct module *library = find_memory_file(modules, file);

		return (struct code_file){ library, library ? use(modules, library)->table : NULL };
	}

	struct module *module = file->wire.build_id_size ?
					find_by_build_id(modules, pid, &file->wire, path) :
					find_by_inode(modules, pid, file->inode, path);

	/* One apart, since its addresses are only offsets, and an agent may yet offer the file. */
	if (!is_at_hand(module) || !use(modules, module)->table)
		module = use(modules, intern_as(modules, g_strconcat("missing ", path, NULL),
						&(struct wire_module){ 0 }, path));
	return (struct code_file){ module, module->table };
}

struct file_finder modules_finder(struct modules *modules)
{
	return (struct file_finder){ find_mapped, modules };
}

struct module *modules_kernel(struct modules *modules)
{
	static const char name[] = "[kernel]";

	if (modules->kernel)
		return modules->kernel;

	LOCKED(&modules->lock);

	modules->kernel = intern_as(modules, g_strdup(name), &(struct wire_module){ 0 }, name);
	modules->kernel->is_used = true;
	modules->kernel->file.entry.kind = CAPTURE_MODULE_KERNEL;
	modules->kernel->file.symbols = symbol_file_share(symbol_file_open_kernel());
	return modules->kernel;
}

static uint32_t index_of(struct modules *modules, struct module *module)
{
	if (!module->file.index)
		module->file.index = capture_add_module(modules->writer, &module->file.entry);
	return module->file.index;
}

uint32_t modules_frame(struct modules *modules, struct module *module, uint64_t address)
{
	uint32_t frame =
		GPOINTER_TO_UINT(g_hash_table_lookup(module->frames, GSIZE_TO_POINTER(address)));

	if (frame)
		return frame;
	frame = capture_add_frame(
		modules->writer,
		&(struct capture_frame){ .address = module == modules->kernel ? 0 : address,
					 .module = index_of(modules, module) });
	g_hash_table_insert(module->frames, GSIZE_TO_POINTER(address), GUINT_TO_POINTER(frame));
	if (module->file.symbols)
		namer_request(modules->namer, &module->file, frame, address);
	return frame;
}

uint32_t modules_add_lock(struct modules *modules, struct module *module, struct capture_lock lock)
{
	lock.module = index_of(modules, module);

	uint32_t index = capture_add_lock(modules->writer, &lock);

	if (module->file.symbols)
		namer_request_lock(modules->namer, &module->file, index, lock);
	return index;
}

struct namer *modules_namer(const struct modules *modules)
{
	return modules->namer;
}

bool modules_collect_names(struct modules *modules, uint64_t wait_us)
{
	return namer_collect(modules->namer, wait_us);
}
