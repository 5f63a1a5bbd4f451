/*
 * Carries the profiler across exec in two variables, LD_PRELOAD and PROF_TREE, and takes them out
 * again on the other side, so that a program sees the environment that it was given.
 */
#pragma once

#include "protocol/handshake.h"

#define TREE_VARIABLE "PROF_TREE"
#define PRELOAD_VARIABLE "LD_PRELOAD"
#define TREE_ENTRY_MAX (sizeof(struct tree_address) + 48)

/* The value of the last entry of that name, which is the one that the loader obeys, or NULL. */
const char *environment_find(char *const envp[], const char *name);
size_t environment_count(char *const envp[]);

/* Adds `PROF_TREE=...`. `origin` is the image that starts the program. */
void environment_format_tree(struct line *entry, const struct tree_address *address,
			     uint32_t origin);
bool environment_parse_tree(const char *value, struct tree_address *address, uint32_t *origin);

/*
 * How LD_PRELOAD, which has no quoting, can name `library`: by its path, by its bare name if the
 * LD_LIBRARY_PATH of `envp` leads to it, or else not at all, which is NULL.
 */
const char *environment_library_name(char *const envp[], const char *library);

/* Adds `LD_PRELOAD=...`, with `library` ahead of whatever `envp` preloads. */
void environment_format_preload(struct line *entry, char *const envp[], const char *library);
size_t environment_preload_size(char *const envp[], const char *library);

/* Whether LD_PRELOAD has a file with the name of `library`. */
bool environment_preloads(char *const envp[], const char *library);

/* Copies `envp` with those two entries to `result`, which has room for three more than it. */
void environment_inject(char *const envp[], char *preload_entry, char *tree_entry, char **result);

/*
 * The reverse, into a `result` as long as `envp`. `preload_entry` takes what is left of LD_PRELOAD
 * once the first mention of a file with the name of `library` is gone.
 */
void environment_restore(char *const envp[], const char *library, struct line *preload_entry,
			 char **result);
