/* The names that programs give, and the scopes that zones make of them: each once in the capture.
 */
#pragma once

#include "collector/daemon/code/stacks.h"

#define TAGS_MAX (1u << 18)
#define TAG_BYTES_MAX (64u << 20)
#define SCOPES_MAX (1u << 20)
/* The different names in one scope. */
#define SCOPE_NAMES_MAX 1024
#define ZONE_ENTRANCES 4096

/* What comes of entering a zone from some scope. */
struct zone_entrance {
	const char *text;
	uint32_t length, from;
	uint32_t name, scope;
	bool is_reentry;
};

struct tags {
	struct capture_writer *writer;
	GHashTable *by_text;
	size_t bytes;
	GArray *scopes;
	struct stack_table children;	 /* by parent and name */
	struct zone_entrance *entrances; /* a cache, and NULL until the first */
};

void tags_init(struct tags *tags, struct capture_writer *writer);
void tags_deinit(struct tags *tags);

/* Returns 0 past the limits. */
uint32_t tags_find(struct tags *tags, const char *text);

/* `text` need not be terminated. Returns NULL past the limits; the result lasts until the next. */
const struct zone_entrance *tags_enter(struct tags *tags, uint32_t from, const char *text,
				       size_t length);

/* The zones that two scopes begin with alike. */
uint32_t tags_shared_scope(const struct tags *tags, uint32_t a, uint32_t b);
