#include "collector/capture/translator.h"

#include "collector/capture/renumber.h"

/* The tables in which the file may have one entry for many, or none. */
static const enum capture_kind mapped_kinds[] = { CAPTURE_PROCESS, CAPTURE_IMAGE, CAPTURE_THREAD,
						  CAPTURE_ACCOUNT };

struct waiting {
	enum capture_kind kind;
	uint32_t index;
	enum { ADDED, UPDATED, RELEASED } action;
	void *record; /* while it waits, only whether it has one */
};

struct translator {
	struct capture_writer *file;
	struct renumberer renumberer;
	uint32_t last_index[CAPTURE_KINDS];
	GHashTable *indexes[CAPTURE_KINDS]; /* in the file, for the mapped kinds */
	/* For the others: how many the file has dropped. Only its newest are referred to again. */
	uint32_t dropped[CAPTURE_KINDS];
	GArray *free_accounts;

	bool is_holding, is_ending;
	GArray *waiting;
	/* Their records, in order. One block each would leave the heap in crumbs for good. */
	GArray *records;
	GStringChunk *bytes; /* what those point to */
};

void renumbering_clear(struct renumbering *renumbering)
{
	for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++)
		g_clear_pointer(&renumbering->indexes[kind], g_free);
}

static uint32_t index_in_file(const void *context, enum capture_kind kind, uint32_t index)
{
	const struct translator *translator = context;

	if (!translator->indexes[kind])
		return index - MIN(index, translator->dropped[kind]);
	return GPOINTER_TO_UINT(
		g_hash_table_lookup(translator->indexes[kind], GUINT_TO_POINTER(index)));
}

static void note_index(struct translator *translator, enum capture_kind kind, uint32_t index,
		       uint32_t in_file)
{
	if (translator->indexes[kind] && in_file)
		g_hash_table_insert(translator->indexes[kind], GUINT_TO_POINTER(index),
				    GUINT_TO_POINTER(in_file));
	else if (!translator->indexes[kind])
		translator->dropped[kind] = index - capture_writer_count(translator->file, kind);
}

struct translator *translator_new(struct capture_writer *file)
{
	struct translator *translator = g_new0(struct translator, 1);

	translator->file = file;
	translator->renumberer = (struct renumberer){ index_in_file, translator, 0 };
	translator->free_accounts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	translator->waiting = g_array_new(FALSE, FALSE, sizeof(struct waiting));
	translator->records = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	translator->bytes = g_string_chunk_new(64 << 10);
	for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++)
		translator->last_index[kind] = capture_writer_count(file, kind);
	for (size_t i = 0; i < G_N_ELEMENTS(mapped_kinds); i++) {
		enum capture_kind kind = mapped_kinds[i];

		translator->indexes[kind] = g_hash_table_new(NULL, NULL);
		for (uint32_t index = 1; index <= translator->last_index[kind]; index++)
			note_index(translator, kind, index, index);
	}
	return translator;
}

void translator_free(struct translator *translator)
{
	for (size_t i = 0; i < G_N_ELEMENTS(mapped_kinds); i++)
		g_hash_table_unref(translator->indexes[mapped_kinds[i]]);
	capture_writer_free(translator->file);
	g_array_unref(translator->free_accounts);
	g_array_unref(translator->waiting);
	g_array_unref(translator->records);
	g_string_chunk_free(translator->bytes);
	g_free(translator);
}

uint32_t translator_count(const struct translator *translator, enum capture_kind kind)
{
	return translator->last_index[kind];
}

struct capture_writer *translator_file(const struct translator *translator)
{
	return translator->is_holding ? NULL : translator->file;
}

static void apply(struct translator *translator, struct capture_writer *file, struct waiting step)
{
	uint32_t in_file = 0;

	if (step.action == RELEASED) {
		g_hash_table_remove(translator->indexes[step.kind], GUINT_TO_POINTER(step.index));
		return;
	}
	if (step.action == UPDATED && !(in_file = index_in_file(translator, step.kind, step.index)))
		return;
	in_file = renumber_write(&translator->renumberer, file, step.kind, in_file, step.record);
	if (step.action == ADDED && step.index && file == translator->file)
		note_index(translator, step.kind, step.index, in_file);
}

static void *keep_bytes(struct translator *translator, const void *bytes, size_t size)
{
	return g_string_chunk_insert_len(translator->bytes, size ? bytes : "", (gssize)size);
}

static guint words_of(enum capture_kind kind)
{
	return (guint)((format_tables[kind].entry_size + sizeof(uint64_t) - 1) / sizeof(uint64_t));
}

static void keep_record(struct translator *translator, enum capture_kind kind, const void *record)
{
	guint at = translator->records->len;
	GArray *records = g_array_set_size(translator->records, at + words_of(kind));
	char *copy = memcpy(&g_array_index(records, uint64_t, at), record,
			    format_tables[kind].entry_size);

	for (const struct format_field *field = format_fields_of(kind); field->type; field++) {
		void *value = copy + field->offset;
		struct capture_command *command = value;
		const char **text = value;

		if (field->type == FORMAT_STRING && *text)
			*text = keep_bytes(translator, *text, strlen(*text));
		else if (field->type == FORMAT_COMMAND)
			command->bytes = keep_bytes(translator, command->bytes, command->size);
	}
	if (kind == CAPTURE_SLICE) {
		struct capture_slice *slice = (void *)copy;

		slice->images =
			g_memdup2(slice->images, slice->image_count * sizeof(*slice->images));
	}
}

static bool is_of_ending(struct waiting step)
{
	return step.kind == CAPTURE_SAMPLE || step.kind == CAPTURE_STALL ||
	       step.kind == CAPTURE_ITEM ||
	       (step.action == UPDATED &&
		(step.kind == CAPTURE_RUN || step.kind == CAPTURE_PROCESS));
}

static void submit(struct translator *translator, struct waiting step)
{
	if (!translator->is_holding && !(translator->is_ending && is_of_ending(step))) {
		apply(translator, translator->file, step);
		return;
	}
	if (step.record)
		keep_record(translator, step.kind, step.record);
	g_array_append_val(translator->waiting, step);
}

static void apply_waiting(struct translator *translator, struct capture_writer *file)
{
	for (guint i = 0, at = 0; i < translator->waiting->len; i++) {
		struct waiting step = g_array_index(translator->waiting, struct waiting, i);

		if (step.record) {
			step.record = &g_array_index(translator->records, uint64_t, at);
			at += words_of(step.kind);
		}
		apply(translator, file, step);
		if (step.record && step.kind == CAPTURE_SLICE)
			g_free((void *)((struct capture_slice *)step.record)->images);
	}
	g_free(g_array_steal(translator->waiting, NULL));
	g_free(g_array_steal(translator->records, NULL));
	g_string_chunk_clear(translator->bytes);
}

static uint32_t new_index(struct translator *translator, enum capture_kind kind)
{
	GArray *free_accounts = translator->free_accounts;

	if (kind == CAPTURE_ACCOUNT && free_accounts->len)
		return g_array_index(free_accounts, uint32_t, --free_accounts->len);
	return format_has_indexes(kind) ? ++translator->last_index[kind] : 0;
}

uint32_t translator_put(struct translator *translator, enum capture_kind kind, uint32_t index,
			const void *record)
{
	struct waiting step = { kind, index ?: new_index(translator, kind), index ? UPDATED : ADDED,
				(void *)record };

	submit(translator, step);
	return step.index;
}

void translator_release(struct translator *translator, enum capture_kind kind, uint32_t index)
{
	submit(translator, (struct waiting){ kind, index, RELEASED, NULL });
	if (kind == CAPTURE_ACCOUNT)
		g_array_append_val(translator->free_accounts, index);
}

bool *translator_find_in_use(const struct translator *translator, enum capture_kind kind)
{
	bool *in_use = g_new0(bool, capture_writer_count(translator->file, kind) + 1);
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, translator->indexes[kind]);
	for (void *in_file; g_hash_table_iter_next(&iterator, NULL, &in_file);)
		in_use[GPOINTER_TO_UINT(in_file)] = true;
	return in_use;
}

size_t translator_count_waiting(const struct translator *translator)
{
	return translator->waiting->len;
}

void translator_hold(struct translator *translator)
{
	translator->is_holding = true;
}

static void compose(GHashTable *indexes, const uint32_t *new_indexes)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, indexes);
	for (void *old; g_hash_table_iter_next(&iterator, NULL, &old);)
		g_hash_table_iter_replace(&iterator,
					  GUINT_TO_POINTER(new_indexes[GPOINTER_TO_UINT(old)]));
}

void translator_resume(struct translator *translator, struct capture_writer *file,
		       const struct renumbering *renumbering)
{
	if (file) {
		for (size_t i = 0; i < G_N_ELEMENTS(mapped_kinds); i++)
			compose(translator->indexes[mapped_kinds[i]],
				renumbering->indexes[mapped_kinds[i]]);
		for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++)
			translator->dropped[kind] += capture_writer_count(translator->file, kind) -
						     capture_writer_count(file, kind);
		translator->renumberer.origin_ns += renumbering->origin_ns;
		capture_writer_free(translator->file);
		translator->file = file;
	}
	translator->is_holding = false;
	apply_waiting(translator, translator->file);
}

void translator_begin_ending(struct translator *translator)
{
	translator->is_ending = true;
}

bool translator_write_ending(struct translator *translator, int fd, GError **error)
{
	bool is_flushed = capture_writer_flush(translator->file, error);
	g_autoptr(capture_writer) branch =
		fd < 0 ? NULL : capture_writer_branch(translator->file, fd);
	struct capture_writer *ending = branch ?: translator->file;

	translator->is_ending = false;
	apply_waiting(translator, ending);
	return is_flushed && capture_writer_flush(ending, error);
}
