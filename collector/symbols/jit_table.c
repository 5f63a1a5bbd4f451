#include "collector/symbols/jit_table.h"

#include <string.h>

enum {
	GRANULE_SIZE = 1024,
	MAX_CODE_SIZE = 64 << 20,
	MAX_TABLE_BYTES = 256 << 20,
	/* Keeps adding cheap where a runtime has used one place many thousands of times. */
	MAX_REPLACED_SEARCH = 256,
	/* A short line may claim many granules. Real code takes one or two for each piece. */
	SPARE_GRANULES = 1 << 19,
	GRANULES_PER_CODE = 16,
};

struct jit_table {
	GPtrArray *codes;
	GHashTable *granules; /* by number, the codes that touch each, oldest first */
	GStringChunk *strings;
	uint64_t bytes; /* roughly */
	uint64_t touched_granules;
	uint64_t blind_since_ns;
};

static void free_code(void *data)
{
	struct jit_code *code = data;

	g_clear_pointer(&code->lines, g_array_unref);
	g_free(code);
}

struct jit_table *jit_table_new(void)
{
	struct jit_table *table = g_new0(struct jit_table, 1);

	table->codes = g_ptr_array_new_with_free_func(free_code);
	table->granules =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	table->strings = g_string_chunk_new(16 << 10);
	table->blind_since_ns = UINT64_MAX;
	return table;
}

void jit_table_free(struct jit_table *table)
{
	g_hash_table_unref(table->granules);
	g_ptr_array_unref(table->codes);
	g_string_chunk_free(table->strings);
	g_free(table);
}

const char *jit_table_intern(struct jit_table *table, const char *text)
{
	return g_string_chunk_insert_const(table->strings, text);
}

/* What follows the kind and the tier in V8's `JS:*name script:line:column`. NULL for other names.
 */
static const char *skip_v8_marks(const char *name)
{
	static const char *const kinds[] = { "JS:",   "LazyCompile:", "Function:",
					     "Eval:", "Script:",      "InterpretedFunction:" };

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		if (!g_str_has_prefix(name, kinds[i]))
			continue;
		name += strlen(kinds[i]);
		/* Code that is entered in the middle of a loop. */
		if (name[0] == 'o' && (name[1] == '+' || name[1] == '*'))
			name++;
		if (*name && strchr("~^+*", *name))
			name += name[1] == '\'' ? 2 : 1;
		return *name ? name : NULL;
	}
	return NULL;
}

static const char *intern_name(struct jit_table *table, const char *name)
{
	const char *bare = skip_v8_marks(name);
	g_autofree char *anonymous =
		bare && *bare == ' ' ? g_strconcat("(anonymous)", bare, NULL) : NULL;

	return jit_table_intern(table, anonymous ?: bare ?: name);
}

static GPtrArray *granule_at(const struct jit_table *table, uint64_t address)
{
	return g_hash_table_lookup(table->granules, GSIZE_TO_POINTER(address / GRANULE_SIZE));
}

static bool holds(const struct jit_code *code, uint64_t address)
{
	return address - code->start < code->size;
}

static void add_to_granule(struct jit_table *table, uint64_t number, struct jit_code *code)
{
	GPtrArray *codes = granule_at(table, number * GRANULE_SIZE);

	if (!codes) {
		codes = g_ptr_array_new();
		g_hash_table_insert(table->granules, GSIZE_TO_POINTER(number), codes);
		table->bytes += 8 * sizeof(void *);
	}
	for (guint i = codes->len - MIN(codes->len, MAX_REPLACED_SEARCH); i < codes->len; i++) {
		struct jit_code *old = codes->pdata[i];
		bool is_overlap = holds(old, code->start) || holds(code, old->start);

		if (is_overlap && old->name != code->name)
			old->replaced_ns = MIN(old->replaced_ns, code->loaded.last_ns);
	}
	g_ptr_array_add(codes, code);
	table->bytes += sizeof(void *);
	table->touched_granules++;
}

void jit_table_add(struct jit_table *table, const struct jit_code *code)
{
	if (table->bytes > MAX_TABLE_BYTES ||
	    table->touched_granules >
		    SPARE_GRANULES + (uint64_t)GRANULES_PER_CODE * table->codes->len)
		jit_table_go_blind(table, code->loaded.first_ns);
	if (jit_table_is_blind(table) || !*code->name || !code->size ||
	    code->size > MAX_CODE_SIZE || code->start + code->size < code->start)
		return;

	struct jit_code *copy = g_memdup2(code, sizeof(*code));

	copy->name = intern_name(table, code->name);
	copy->replaced_ns = UINT64_MAX;
	if (code->lines)
		table->bytes += g_array_ref(code->lines)->len * sizeof(struct jit_line);
	table->bytes += sizeof(*code) + strlen(code->name);
	g_ptr_array_add(table->codes, copy);
	for (uint64_t number = code->start / GRANULE_SIZE;
	     number <= (code->start + code->size - 1) / GRANULE_SIZE; number++)
		add_to_granule(table, number, copy);
}

void jit_table_go_blind(struct jit_table *table, uint64_t since_ns)
{
	const struct jit_code *last =
		table->codes->len ? table->codes->pdata[table->codes->len - 1] : NULL;

	if (last)
		since_ns = MAX(since_ns, last->loaded.first_ns);
	table->blind_since_ns = MIN(table->blind_since_ns, since_ns);
}

bool jit_table_is_blind(const struct jit_table *table)
{
	return table->blind_since_ns != UINT64_MAX;
}

const struct jit_code *jit_table_latest(const struct jit_table *table, uint64_t address)
{
	const GPtrArray *codes = granule_at(table, address);

	for (guint i = codes ? codes->len : 0; i-- > 0;)
		if (holds(codes->pdata[i], address))
			return codes->pdata[i];
	return NULL;
}

struct jit_answer jit_answer_either(struct jit_answer one, struct jit_answer other)
{
	if (one.code && other.code && g_str_equal(one.code->name, other.code->name))
		return (struct jit_answer){ JIT_NAME, one.code };
	return (struct jit_answer){ JIT_AMBIGUOUS, NULL };
}

struct jit_answer jit_table_find(const struct jit_table *table, uint64_t address,
				 struct jit_span span)
{
	const GPtrArray *codes = granule_at(table, address);
	struct jit_answer answer = { JIT_NOTHING, NULL };

	if (jit_table_is_blind(table) && span.last_ns >= table->blind_since_ns)
		return (struct jit_answer){ JIT_AMBIGUOUS, NULL };
	for (guint i = codes ? codes->len : 0; i-- > 0;) {
		const struct jit_code *code = codes->pdata[i];
		struct jit_answer only = { JIT_EXACT, code };
		bool is_timed = code->loaded.first_ns == code->loaded.last_ns;

		if (!holds(code, address))
			continue;
		if (code->loaded.first_ns > span.last_ns) {
			if (!is_timed)
				answer = (struct jit_answer){ JIT_LATER, code };
			continue;
		}
		if (code->replaced_ns > span.first_ns)
			answer =
				jit_answer_is_firm(answer) ? jit_answer_either(answer, only) : only;
		if (code->loaded.last_ns <= span.first_ns)
			break;
	}
	return answer;
}

struct symbol_place jit_answer_place(struct jit_answer answer, uint64_t address)
{
	const GArray *lines = answer.certainty == JIT_EXACT ? answer.code->lines : NULL;
	struct symbol_place place = { .name = answer.code->name };

	for (guint i = 0; lines && i < lines->len; i++) {
		const struct jit_line *line = &g_array_index(lines, struct jit_line, i);

		if (line->offset > address - answer.code->start)
			break;
		place.source = line->source;
		place.line = line->line;
	}
	return place;
}
