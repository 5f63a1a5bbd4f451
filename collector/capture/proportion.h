/*
 * Limits that keep a reader's work in proportion to its file, in which a few bytes can refer to a
 * lot. Private to this folder.
 */
#pragma once

#include "collector/capture/reader.h"

/* The most bytes that a reader keeps of a name or a path. */
#define PROPORTION_TEXT_MAX 4096

/*
 * Writes a shorter form over a name of more than that: without template arguments, which keeps
 * a function's scopes, and with a hash of the whole, which keeps it apart from others.
 */
void proportion_abridge(char *name, size_t length);

/* Fails if the tables stand for far more than a file of that size can have recorded. */
bool proportion_check(const struct capture *capture, GError **error);
