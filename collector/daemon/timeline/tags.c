#include "collector/daemon/timeline/tags.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct scope {
	struct capture_scope entry;
	uint32_t name_count;
};

void tags_init(struct tags *tags, struct capture_writer *writer)
{
	*tags = (struct tags){
		.writer = writer,
		.by_text = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.scopes = g_array_new(FALSE, TRUE, sizeof(struct scope)),
		.children = stack_table_new(),
	};
	g_array_set_size(tags->scopes, 1);
}

void tags_deinit(struct tags *tags)
{
	g_hash_table_unref(tags->by_text);
	g_array_unref(tags->scopes);
	g_free(tags->children.slots);
	g_free(tags->entrances);
}

/* `*kept` becomes the table's own copy of the text. */
static uint32_t intern(struct tags *tags, const char *text, const char **kept)
{
	void *index;

	if (g_hash_table_lookup_extended(tags->by_text, text, (void **)kept, &index))
		return GPOINTER_TO_UINT(index);
	if (g_hash_table_size(tags->by_text) == TAGS_MAX ||
	    tags->bytes + strlen(text) > TAG_BYTES_MAX)
		return 0;
	tags->bytes += strlen(text);
	*kept = g_strdup(text);
	index = GUINT_TO_POINTER(capture_add_tag(tags->writer, &(struct capture_tag){ text }));
	g_hash_table_insert(tags->by_text, (void *)*kept, index);
	return GPOINTER_TO_UINT(index);
}

uint32_t tags_find(struct tags *tags, const char *text)
{
	const char *kept;

	return intern(tags, text, &kept);
}

static const struct scope *scope_at(const struct tags *tags, uint32_t index)
{
	return &g_array_index(tags->scopes, struct scope, index);
}

/* Returns 0 past the limits. */
static uint32_t child_of(struct tags *tags, uint32_t parent, uint32_t name)
{
	uint64_t key = stack_mix((uint64_t)parent << 32 | name);
	struct stack_slot *slot = stack_table_find(&tags->children, key, 0);
	struct scope scope = { { name, parent }, scope_at(tags, parent)->name_count + 1 };

	if (slot->value || tags->scopes->len > SCOPES_MAX || scope.name_count > SCOPE_NAMES_MAX)
		return slot->value;

	uint32_t index = capture_add_scope(tags->writer, &scope.entry);

	g_array_append_val(tags->scopes, scope);
	stack_table_add(&tags->children, slot, (struct stack_slot){ key, 0, index });
	return index;
}

/* A name that is there already moves to the inside, so recursion makes few scopes. */
static bool find_scope(struct tags *tags, struct zone_entrance *entrance)
{
	uint32_t inner[SCOPE_NAMES_MAX], count = 0, scope = entrance->from;

	for (; scope && scope_at(tags, scope)->entry.name != entrance->name;
	     scope = scope_at(tags, scope)->entry.parent)
		inner[count++] = scope_at(tags, scope)->entry.name;
	entrance->is_reentry = scope;
	if (!scope)
		return (entrance->scope = child_of(tags, entrance->from, entrance->name));
	for (scope = scope_at(tags, scope)->entry.parent; count;)
		if (!(scope = child_of(tags, scope, inner[--count])))
			return false;
	return (entrance->scope = child_of(tags, scope, entrance->name));
}

static COLD const struct zone_entrance *enter_slowly(struct tags *tags, struct zone_entrance *place,
						     uint32_t from, const char *text, size_t length)
{
	g_autofree char *copy = g_strndup(text, length);
	struct zone_entrance entrance = { .length = (uint32_t)strlen(copy), .from = from };

	entrance.name = intern(tags, copy, &entrance.text);
	if (!entrance.name || !find_scope(tags, &entrance))
		return NULL;
	*place = entrance;
	return place;
}

/* Most names fit two words, and a call to memcmp() would cost more than finding their place. */
static ALWAYS_INLINE bool equal_texts(const char *a, const char *b, size_t length)
{
	if (length >= 8 && length <= 16)
		return !__builtin_memcmp(a, b, 8) &&
		       !__builtin_memcmp(a + length - 8, b + length - 8, 8);
	if (length >= 4 && length < 8)
		return !__builtin_memcmp(a, b, 4) &&
		       !__builtin_memcmp(a + length - 4, b + length - 4, 4);
	return !memcmp(a, b, length);
}

const struct zone_entrance *tags_enter(struct tags *tags, uint32_t from, const char *text,
				       size_t length)
{
	if (unlikely(!tags->entrances))
		tags->entrances = g_new0(struct zone_entrance, ZONE_ENTRANCES);

	struct zone_entrance *place =
		&tags->entrances[(XXH3_64bits(text, length) + stack_mix(from)) % ZONE_ENTRANCES];

	if (likely(place->from == from && place->length == length && place->text &&
		   equal_texts(place->text, text, length)))
		return place;
	return enter_slowly(tags, place, from, text, length);
}

uint32_t tags_shared_scope(const struct tags *tags, uint32_t a, uint32_t b)
{
	while (a != b) {
		uint32_t *inner = a > b ? &a : &b;

		*inner = scope_at(tags, *inner)->entry.parent;
	}
	return a;
}
