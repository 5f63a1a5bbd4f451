/* A test's name: its command line, less all that differs between two runs of the same test. */
#pragma once

#include "collector/capture/reader.h"

struct test_namer;

/* Borrows `capture`. */
struct test_namer *test_namer_new(const struct capture *capture);
void test_namer_free(struct test_namer *namer);

/* The name of the command that `process` runs. Free with g_free(). */
char *test_name(struct test_namer *namer, uint32_t process, char *const *arguments);

/* The name's first word. Free with g_free(). */
char *test_name_of_program(const char *path);

/*
 * The name without the numbers in its file names, which may or may not be random: `out-17.txt` and
 * `out-20412.txt` have one shape. Free with g_free().
 */
char *test_name_shape(const char *name);

/* `*` and `?` are wildcards. */
bool test_name_matches(const char *pattern, const char *name);
