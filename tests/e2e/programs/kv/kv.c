#include "kv.h"

#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 256 };

struct entry {
	struct entry *next;
	char *key, *value;
};

struct kv {
	struct entry *buckets[BUCKETS];
};

static char *xdup(const char *text)
{
	char *copy = strdup(text);

	if (!copy)
		abort();
	return copy;
}

static struct entry **find(struct kv *kv, const char *key)
{
	unsigned hash = 0;

	for (const char *at = key; *at; at++)
		hash = hash * 31 + (unsigned char)*at;

	struct entry **link = &kv->buckets[hash % BUCKETS];

	while (*link && strcmp((*link)->key, key) != 0)
		link = &(*link)->next;
	return link;
}

static struct entry *entry_new(const char *key)
{
	struct entry *entry = calloc(1, sizeof(*entry));

	entry->key = xdup(key);
	return entry;
}

struct kv *kv_new(void)
{
	return calloc(1, sizeof(struct kv));
}

void kv_put(struct kv *kv, const char *key, const char *value)
{
	struct entry **link = find(kv, key);

	if (*link)
		free((*link)->value);
	else
		*link = entry_new(key);
	(*link)->value = xdup(value);
}

const char *kv_get(struct kv *kv, const char *key)
{
	struct entry *entry = *find(kv, key);

	return entry ? entry->value : NULL;
}

void kv_free(struct kv *kv)
{
	for (unsigned i = 0; i < BUCKETS; i++) {
		for (struct entry *entry = kv->buckets[i], *next; entry; entry = next) {
			next = entry->next;
			free(entry->key);
			free(entry->value);
			free(entry);
		}
	}
	free(kv);
}
