/* A table from strings to strings. */
#pragma once

struct kv;

struct kv *kv_new(void);
void kv_put(struct kv *kv, const char *key, const char *value);
/* The value, which belongs to the table, or NULL. */
const char *kv_get(struct kv *kv, const char *key);
void kv_free(struct kv *kv);
