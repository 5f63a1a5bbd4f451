#include "collector/daemon/namer.h"

#include <pthread.h>
#include <sched.h>

#include "collector/capture/nameless.h"

struct lookup {
	struct named_file *file;
	uint64_t address;
	uint32_t frame;
	/* The answer. */
	GArray *places; /* struct symbol_place */
	enum symbols_level level;
};

struct namer {
	struct capture_writer *writer;
	GArray *batch;			 /* struct lookup, not yet handed over */
	GAsyncQueue *requests, *answers; /* batches; an empty one ends the thread */
	GThread *thread;
	unsigned batches_out;
	GHashTable *sources, *functions, *places; /* to their indexes in the capture */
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

static void *answer_requests(void *data)
{
	struct namer *namer = data;
	GArray *batch;

	/* It then never takes a core from the host just because it has woken. */
	pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){ 0 });
	while ((batch = g_async_queue_pop(namer->requests))->len) {
		for (guint i = 0; i < batch->len; i++) {
			struct lookup *lookup = &g_array_index(batch, struct lookup, i);

			lookup->places = g_array_new(FALSE, FALSE, sizeof(struct symbol_place));
			symbol_file_resolve(lookup->file->symbols, lookup->address, lookup->places);
			lookup->level = symbol_file_level(lookup->file->symbols);
		}
		g_async_queue_push(namer->answers, batch);
	}
	g_array_unref(batch);
	return NULL;
}

static guint hash_function(const void *key)
{
	const struct capture_function *function = key;

	return g_str_hash(function->name) + function->module;
}

static gboolean equal_functions(const void *left, const void *right)
{
	const struct capture_function *a = left, *b = right;

	return a->module == b->module && g_str_equal(a->name, b->name);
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
	g_free(namer);
}

void namer_request(struct namer *namer, struct named_file *file, uint32_t frame, uint64_t address)
{
	struct lookup lookup = { .file = file, .address = address, .frame = frame };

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

static uint32_t intern_source(struct namer *namer, const char *path)
{
	if (!path)
		return 0;
	return find(namer->sources, path) ?:
					    remember(namer->sources, path,
						     capture_add_source(namer->writer,
									&(struct capture_source){ .path = path }));
}

static uint32_t intern_function(struct namer *namer, const struct named_file *file,
				const struct symbol_place *place)
{
	g_autofree char *made_up =
		place->name ? NULL : nameless_function(file->entry.path, place->start);
	struct capture_function function = { place->name ?: made_up, place->linkage_name,
					     file->index, place->name != NULL };
	uint32_t index = find(namer->functions, &function);

	if (index)
		return index;

	/* The key carries its own name. */
	size_t name_size = strlen(function.name) + 1;
	struct capture_function *key = g_malloc(sizeof(*key) + name_size);

	*key = function;
	key->name = memcpy(key + 1, function.name, name_size);
	return remember(namer->functions, key, capture_add_function(namer->writer, &function));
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
				      remember(namer->places, g_memdup2(&place, sizeof(place)),
					       capture_add_place(namer->writer, &place));
	}
	capture_update_frame(namer->writer, frame, &entry);
}

static void write_answer(struct namer *namer, const struct lookup *lookup)
{
	static const enum capture_symbols of_level[] = {
		[SYMBOLS_UNREADABLE] = CAPTURE_SYMBOLS_UNREADABLE,
		[SYMBOLS_EXPORTED] = CAPTURE_SYMBOLS_EXPORTED,
		[SYMBOLS_NAMES] = CAPTURE_SYMBOLS_NAMES,
		[SYMBOLS_LINES] = CAPTURE_SYMBOLS_LINES,
	};
	struct named_file *file = lookup->file;

	if (file->entry.symbols != of_level[lookup->level]) {
		file->entry.symbols = of_level[lookup->level];
		capture_update_module(namer->writer, file->index, &file->entry);
	}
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
