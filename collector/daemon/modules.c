#include "collector/daemon/modules.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/base/text.h"
#include "collector/daemon/procfs.h"

/* Each keeps a descriptor open until a frame lies in it, which for most is never. */
enum { UNUSED_OFFERS_MAX = 512 };

struct module {
	struct named_file file;
	GHashTable *frames; /* by address, the index in the capture */
	GList *unused_link; /* if it was offered, and no image has used it */
};

struct modules {
	struct capture_writer *writer;
	struct namer *namer;
	GHashTable *generated_frames;

	GMutex lock;	    /* for the rest */
	GHashTable *by_key; /* owns them */
	/* Without a build id, a path means one file only within one process. */
	GHashTable *by_offer;
	GQueue unused;
};

static void module_free(void *data)
{
	struct module *module = data;

	g_clear_pointer(&module->file.symbols, symbol_file_close);
	g_free((char *)module->file.entry.path);
	g_free((char *)module->file.entry.build_id);
	g_hash_table_unref(module->frames);
	g_free(module);
}

struct modules *modules_new(struct capture_writer *writer)
{
	struct modules *modules = g_new0(struct modules, 1);

	modules->writer = writer;
	modules->namer = namer_new(writer);
	modules->generated_frames = g_hash_table_new(NULL, NULL);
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
	g_hash_table_unref(modules->generated_frames);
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

/* `fd` matters only without a build id, and may be -1. */
static char *make_key(const struct wire_module *wire, const char *path, int fd)
{
	g_autofree char *build_id = format_build_id(wire);
	struct stat status = { 0 };

	if (*build_id)
		return g_strconcat(build_id, "/", text_basename(path), NULL);
	fstat(fd, &status);
	return g_strdup_printf("%lu:%lu:%ld.%ld:%s", status.st_dev, status.st_ino,
			       status.st_mtim.tv_sec, status.st_mtim.tv_nsec, path);
}

static char *make_offer_key(uint32_t pid, const char *path)
{
	return g_strdup_printf("%u:%s", pid, path);
}

static struct module *intern(struct modules *modules, const struct wire_module *wire,
			     const char *path, int fd)
{
	g_autofree char *key = make_key(wire, path, fd);
	struct module *module = g_hash_table_lookup(modules->by_key, key);

	if (!module) {
		module = g_new0(struct module, 1);
		module->file.entry.path = g_strdup(path);
		module->file.entry.build_id = format_build_id(wire);
		module->frames = g_hash_table_new(NULL, NULL);
		g_hash_table_insert(modules->by_key, g_steal_pointer(&key), module);
	}
	return module;
}

/* Takes over `fd`, which may be -1. Returns whether the module got its file by it. */
static bool adopt_file(struct module *module, const struct wire_module *wire, int fd)
{
	if (fd < 0)
		return false;
	/* One that the capture lists is the recording thread's alone. */
	if (module->file.symbols || module->file.index ||
	    (wire->build_id_size &&
	     !symbols_has_build_id(fd, wire->build_id, build_id_size(wire)))) {
		close(fd);
		return false;
	}
	module->file.symbols = symbol_file_open(fd, module->file.entry.path);
	return true;
}

void modules_offer(struct modules *modules, uint32_t pid, const struct wire_module *wire,
		   const char *path, int fd)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&modules->lock);
	struct module *module = intern(modules, wire, path, fd);

	if (!wire->build_id_size)
		g_hash_table_insert(modules->by_offer, make_offer_key(pid, path), module);
	if (!adopt_file(module, wire, fd))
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
	int fd = procfs_open_as(pid, path);
	struct module *module = intern(modules, wire, path, fd);

	if (!adopt_file(module, wire, fd) && wire->build_id_size &&
	    !adopt_file(module, wire, procfs_open_as(0, path)))
		adopt_file(module, wire, procfs_open_mapped(pid, path));
	return module;
}

struct module *modules_find(struct modules *modules, uint32_t pid, uint32_t offered_by,
			    const struct wire_module *wire, const char *path)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&modules->lock);
	g_autofree char *key =
		wire->build_id_size ? make_key(wire, path, -1) : make_offer_key(offered_by, path);
	struct module *module =
		g_hash_table_lookup(wire->build_id_size ? modules->by_key : modules->by_offer, key);

	if (!module || (!module->file.symbols && !module->file.index))
		module = find_by_path(modules, pid, wire, path);
	if (module->unused_link)
		g_queue_delete_link(&modules->unused, g_steal_pointer(&module->unused_link));
	if (!module->file.index) {
		if (!module->file.symbols)
			module->file.entry.symbols = CAPTURE_SYMBOLS_UNREADABLE;
		module->file.index = capture_add_module(modules->writer, &module->file.entry);
	}
	return module;
}

uint32_t modules_frame(struct modules *modules, struct module *module, uint64_t address)
{
	GHashTable *frames = module ? module->frames : modules->generated_frames;
	uint32_t frame = GPOINTER_TO_UINT(g_hash_table_lookup(frames, GSIZE_TO_POINTER(address)));

	if (frame)
		return frame;
	frame = capture_add_frame(
		modules->writer,
		&(struct capture_frame){ .address = address,
					 .module = module ? module->file.index : 0 });
	g_hash_table_insert(frames, GSIZE_TO_POINTER(address), GUINT_TO_POINTER(frame));
	if (module && module->file.symbols)
		namer_request(modules->namer, &module->file, frame, address);
	return frame;
}

bool modules_collect_names(struct modules *modules, uint64_t wait_us)
{
	return namer_collect(modules->namer, wait_us);
}
