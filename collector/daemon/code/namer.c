#include "collector/daemon/code/namer.h"

#include <pthread.h>
#include <sched.h>

#include "collector/capture/nameless.h"
#include "collector/capture/source_stamp.h"

struct lookup {
	struct named_file *file;
	uint64_t address;
	uint32_t frame, lock; /* one of them is 0 */
	/* The answer. */
	GArray *places; /* struct symbol_place */
	struct capture_lock lock_entry;
	enum symbols_level level;
};

struct namer {
	struct capture_writer *writer;
	GArray *batch;			 /* struct lookup, not yet handed over */
	GAsyncQueue *requests, *answers; /* batches; an empty one ends the thread */
	GThread *thread;
	unsigned batches_out;
	GHashTable *sources, *functions, *places; /* to their indexes in the capture */

	GMutex stamps_lock;
	GHashTable *stamps; /* by path, struct stamp; entries never change or go */
};

struct stamp {
	struct capture_source source;
	char path[];
};

static void clear_lookup(void *data)
{
	struct lookup *lookup = data;

	g_clear_pointer(&lookup->places, g_array_unref);
}

static GArray *batch_new(void)
{
	GArray *batch = g_array_new(FALSE, FALSE, sizeof(struct lookup));

	g_array_set_clear_func(batch, clear_lookup);
	return batch;
}

/* Reads the file the first time. Either thread may call it. */
static const struct capture_source *stamp_source(struct namer *namer, const char *path)
{
	g_mutex_lock(&namer->stamps_lock);

	struct stamp *stamp = g_hash_table_lookup(namer->stamps, path);

	g_mutex_unlock(&namer->stamps_lock);
	if (stamp)
		return &stamp->source;

	size_t path_size = strlen(path) + 1;
	g_autofree struct stamp *fresh = g_malloc0(sizeof(*fresh) + path_size);

	fresh->source.path = memcpy(fresh->path, path, path_size);
	/* Nothing tells where a relative path starts, and a namesake must not pass for the file. */
	if (g_path_is_absolute(path))
		g_free(source_stamp_read(&fresh->source));
	g_mutex_lock(&namer->stamps_lock);
	stamp = g_hash_table_lookup(namer->stamps, path);
	if (!stamp) {
		stamp = g_steal_pointer(&fresh);
		g_hash_table_insert(namer->stamps, stamp->path, stamp);
	}
	g_mutex_unlock(&namer->stamps_lock);
	return &stamp->source;
}

/* So that the thread that drains does not wait for the disk. Paths in `seen` go by address. */
static void stamp_sources(struct namer *namer, const GArray *places, GHashTable *seen)
{
	for (guint i = 0; i < places->len; i++) {
		const char *path = g_array_index(places, struct symbol_place, i).source;

		if (path && g_hash_table_add(seen, (char *)path))
			stamp_source(namer, path);
	}
}

static void answer(struct namer *namer, struct lookup *lookup, GHashTable *seen)
{
	struct symbol_file *symbols = lookup->file->symbols;

	lookup->level = symbol_file_level(symbols);
	if (lookup->lock) {
		lookup->lock_entry.name = symbol_file_find_variable(symbols, lookup->address,
								    &lookup->lock_entry.offset);
		return;
	}
	lookup->places = g_array_new(FALSE, FALSE, sizeof(struct symbol_place));
	symbol_file_resolve(symbols, lookup->address, lookup->places);
	stamp_sources(namer, lookup->places, seen);
}

static void *answer_requests(void *data)
{
	struct namer *namer = data;
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GArray *batch;

	/* It then never takes a core from the host just because it has woken. */
	pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){ 0 });
	while ((batch = g_async_queue_pop(namer->requests))->len) {
		for (guint i = 0; i < batch->len; i++)
			answer(namer, &g_array_index(batch, struct lookup, i), seen);
		g_async_queue_push(namer->answers, batch);
	}
	g_array_unref(batch);
	return NULL;
}

static guint hash_function(const void *key)
{
	const struct capture_function *function = key;

	return g_str_hash(function->name) + g_str_hash(function->home) + function->module;
}

static gboolean equal_functions(const void *left, const void *right)
{
	const struct capture_function *a = left, *b = right;

	return a->module == b->module && g_str_equal(a->name, b->name) &&
	       g_str_equal(a->home, b->home);
}

static guint hash_place(const void *key)
{
	const struct capture_place *place = key;

	return ((place->caller * 31 + place->function) * 31 + place->source) * 8191 + place->line;
}

static gboolean equal_places(const void *left, const void *right)
{
	return !memcmp(left, right, sizeof(struct capture_place));
}

struct namer *namer_new(struct capture_writer *writer)
{
	struct namer *namer = g_new0(struct namer, 1);

	namer->writer = writer;
	namer->batch = batch_new();
	namer->requests = g_async_queue_new_full((GDestroyNotify)g_array_unref);
	namer->answers = g_async_queue_new_full((GDestroyNotify)g_array_unref);
	namer->sources = g_hash_table_new(g_str_hash, g_str_equal);
	namer->functions = g_hash_table_new_full(hash_function, equal_functions, g_free, NULL);
	namer->places = g_hash_table_new_full(hash_place, equal_places, g_free, NULL);
	namer->stamps = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	g_mutex_init(&namer->stamps_lock);
	return namer;
}

void namer_free(struct namer *namer)
{
	if (namer->thread) {
		g_async_queue_push_front(namer->requests, batch_new());
		g_thread_join(namer->thread);
	}
	g_array_unref(namer->batch);
	g_async_queue_unref(namer->requests);
	g_async_queue_unref(namer->answers);
	g_hash_table_unref(namer->sources);
	g_hash_table_unref(namer->functions);
	g_hash_table_unref(namer->places);
	g_hash_table_unref(namer->stamps);
	g_mutex_clear(&namer->stamps_lock);
	g_free(namer);
}

void namer_request(struct namer *namer, struct named_file *file, uint32_t frame, uint64_t address)
{
	struct lookup lookup = { .file = file, .address = address, .frame = frame };

	g_array_append_val(namer->batch, lookup);
}

void namer_request_lock(struct namer *namer, struct named_file *file, uint32_t lock,
			struct capture_lock entry)
{
	struct lookup lookup = {
		.file = file, .address = entry.offset, .lock = lock, .lock_entry = entry
	};

	g_array_append_val(namer->batch, lookup);
}

static uint32_t find(GHashTable *table, const void *key)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(table, key));
}

static uint32_t remember(GHashTable *table, const void *key, uint32_t index)
{
	g_hash_table_insert(table, (void *)key, GUINT_TO_POINTER(index));
	return index;
}

static uint32_t remember_function(struct namer *namer, const struct capture_function *function,
				  uint32_t index)
{
	/* The key carries its own strings. */
	size_t name_size = strlen(function->name) + 1, home_size = strlen(function->home) + 1;
	struct capture_function *key = g_malloc(sizeof(*key) + name_size + home_size);

	*key = *function;
	key->name = memcpy(key + 1, function->name, name_size);
	key->home = memcpy((char *)(key + 1) + name_size, function->home, home_size);
	return remember(namer->functions, key, index);
}

static uint32_t remember_place(struct namer *namer, const struct capture_place *place,
			       uint32_t index)
{
	return remember(namer->places, g_memdup2(place, sizeof(*place)), index);
}

void namer_resume(struct namer *namer, const struct capture *capture)
{
	for (uint32_t i = 1; i <= capture_writer_count(namer->writer, CAPTURE_SOURCE); i++)
		remember(namer->sources, capture->sources[i].path, i);
	for (uint32_t i = 1; i <= capture_writer_count(namer->writer, CAPTURE_FUNCTION); i++)
		remember_function(namer, &capture->functions[i], i);
	for (uint32_t i = 1; i <= capture_writer_count(namer->writer, CAPTURE_PLACE); i++)
		remember_place(namer, &capture->places[i], i);
}

static uint32_t intern_source(struct namer *namer, const char *path)
{
	uint32_t index = path ? find(namer->sources, path) : 0;

	if (index || !path)
		return index;

	const struct capture_source *source = stamp_source(namer, path);

	return remember(namer->sources, source->path, capture_add_source(namer->writer, source));
}

static uint32_t intern_function(struct namer *namer, const struct named_file *file,
				const struct symbol_place *place)
{
	g_autofree char *made_up =
		place->name ? NULL : nameless_function(file->entry.path, place->start);
	struct capture_function function = { place->name ?: made_up, place->linkage_name,
					     file->index, place->name != NULL, place->home ?: "" };
	/* The names that namer_resume() knows have been through a reader. */
	g_autofree char *abridged = capture_abridged_name(function.name);
	struct capture_function key = function;

	key.name = abridged ?: function.name;

	uint32_t index = find(namer->functions, &key);

	return index ?:
		       remember_function(namer, &key,
					 capture_add_function(namer->writer, &function));
}

void namer_write(struct namer *namer, const struct named_file *file, uint32_t frame,
		 uint64_t address, const GArray *places)
{
	struct capture_frame entry = {
		.address = file->entry.kind == CAPTURE_MODULE_KERNEL ? 0 : address,
		.module = file->index,
	};

	for (guint i = 0; i < places->len; i++) {
		const struct symbol_place *found = &g_array_index(places, struct symbol_place, i);
		struct capture_place place = { intern_function(namer, file, found),
					       intern_source(namer, found->source), found->line,
					       entry.place };

		entry.place = find(namer->places, &place) ?:
							    remember_place(namer, &place,
									   capture_add_place(namer->writer, &place));
	}
	capture_update_frame(namer->writer, frame, &entry);
}

enum capture_symbols namer_symbols_of(enum symbols_level level)
{
	static const enum capture_symbols of_level[] = {
		[SYMBOLS_UNREADABLE] = CAPTURE_SYMBOLS_UNREADABLE,
		[SYMBOLS_EXPORTED] = CAPTURE_SYMBOLS_EXPORTED,
		[SYMBOLS_NAMES] = CAPTURE_SYMBOLS_NAMES,
		[SYMBOLS_LINES] = CAPTURE_SYMBOLS_LINES,
	};

	return of_level[level];
}

static void write_answer(struct namer *namer, const struct lookup *lookup)
{
	struct named_file *file = lookup->file;

	if (file->entry.symbols != namer_symbols_of(lookup->level)) {
		file->entry.symbols = namer_symbols_of(lookup->level);
		capture_update_module(namer->writer, file->index, &file->entry);
	}
	if (lookup->lock)
		capture_update_lock(namer->writer, lookup->lock, &lookup->lock_entry);
	else
		namer_write(namer, file, lookup->frame, lookup->address, lookup->places);
}

bool namer_collect(struct namer *namer, uint64_t wait_us)
{
	if (namer->batch->len) {
		if (!namer->thread)
			namer->thread = g_thread_new("prof-symbols", answer_requests, namer);
		g_async_queue_push(namer->requests, namer->batch);
		namer->batch = batch_new();
		namer->batches_out++;
	}
	for (; namer->batches_out; namer->batches_out--, wait_us = 0) {
		g_autoptr(GArray) batch =
			wait_us ? g_async_queue_timeout_pop(namer->answers, wait_us) :
				  g_async_queue_try_pop(namer->answers);

		if (!batch)
			return false;
		for (guint i = 0; i < batch->len; i++)
			write_answer(namer, &g_array_index(batch, struct lookup, i));
	}
	return true;
}
