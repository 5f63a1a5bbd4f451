/*
 * The page's data: tables, stored by column, gzipped, and written in base64. No byte of a capture
 * reaches the HTML in any other form. page/pack.js reads it.
 *
 *	table  = name NUL, rows, number of columns, column...
 *	column = name NUL, flags, size in bytes, values
 *
 * Numbers are LEB128, and values are zigzagged. A text ends with NUL.
 */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

struct pack;
struct pack_table;

/* Write errors are left in `out`. */
struct pack *pack_begin(FILE *out);
void pack_end(struct pack *pack);

/*
 * `columns` has their names, with spaces between. After `+` a column is stored as differences,
 * and after `$` it has text. The table is written when it ends, and several may be open.
 */
struct pack_table *pack_table_begin(struct pack *pack, const char *name, const char *columns);
void pack_table_end(struct pack_table *table);

typedef struct pack_table pack_table;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pack_table, pack_table_end)

/* These fill the columns in turn, row after row. */
void pack_numbers(struct pack_table *table, const int64_t *values, size_t count);
#define PACK(table, ...) \
	pack_numbers(table, (int64_t[]){ __VA_ARGS__ }, G_N_ELEMENTS(((int64_t[]){ __VA_ARGS__ })))
/* Escaped as in reports. NULL is empty. */
void pack_text(struct pack_table *table, const char *bytes);
/* The same, and frees the text. */
void pack_text_take(struct pack_table *table, char *bytes);
/* As text, in full precision. */
void pack_real(struct pack_table *table, double value);

uint32_t pack_row_count(const struct pack_table *table);
