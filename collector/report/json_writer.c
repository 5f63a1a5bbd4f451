#include "collector/report/json_writer.h"

#include <glib.h>
#include <string.h>

static void print(void *out, const char *text, size_t size)
{
	fwrite_unlocked(text, 1, size, out);
}

yajl_gen json_writer_new(FILE *out)
{
	yajl_gen json = yajl_gen_alloc(NULL);

	yajl_gen_config(json, yajl_gen_print_callback, print, out);
	yajl_gen_config(json, yajl_gen_beautify, 1);
	yajl_gen_config(json, yajl_gen_indent_string, "  ");
	return json;
}

static void put_text(yajl_gen json, const char *text)
{
	if (text)
		yajl_gen_string(json, (const unsigned char *)text, strlen(text));
}

void json_open_object(yajl_gen json, const char *key)
{
	put_text(json, key);
	yajl_gen_map_open(json);
}

void json_close_object(yajl_gen json)
{
	yajl_gen_map_close(json);
}

void json_open_array(yajl_gen json, const char *key)
{
	put_text(json, key);
	yajl_gen_array_open(json);
}

void json_close_array(yajl_gen json)
{
	yajl_gen_array_close(json);
}

void json_null(yajl_gen json, const char *key)
{
	put_text(json, key);
	yajl_gen_null(json);
}

void json_bool(yajl_gen json, const char *key, bool value)
{
	put_text(json, key);
	yajl_gen_bool(json, value);
}

void json_integer(yajl_gen json, const char *key, int64_t value)
{
	put_text(json, key);
	yajl_gen_integer(json, value);
}

void json_optional(yajl_gen json, const char *key, bool is_known, int64_t value)
{
	if (is_known)
		json_integer(json, key, value);
	else
		json_null(json, key);
}

void json_string(yajl_gen json, const char *key, const char *bytes)
{
	if (!bytes) {
		json_null(json, key);
		return;
	}

	g_autofree char *repaired =
		g_utf8_validate(bytes, -1, NULL) ? NULL : g_utf8_make_valid(bytes, -1);

	put_text(json, key);
	put_text(json, repaired ?: bytes);
}
