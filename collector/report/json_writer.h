/* Streams JSON. `key` is NULL inside arrays and for the outermost value. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <yajl/yajl_gen.h>

/* Write errors are left in `out`. Free the result with yajl_gen_free(). */
yajl_gen json_writer_new(FILE *out);

void json_open_object(yajl_gen json, const char *key);
void json_close_object(yajl_gen json);
void json_open_array(yajl_gen json, const char *key);
void json_close_array(yajl_gen json);

void json_null(yajl_gen json, const char *key);
void json_bool(yajl_gen json, const char *key, bool value);
void json_integer(yajl_gen json, const char *key, int64_t value);
/* Null unless `is_known`. */
void json_optional(yajl_gen json, const char *key, bool is_known, int64_t value);
/* Null for NULL. Bytes that are not UTF-8 become U+FFFD. */
void json_string(yajl_gen json, const char *key, const char *bytes);
