/* Finds the files of a capture's modules on this machine, and refuses those of other builds. */
#pragma once

#include "collector/capture/records.h"
#include "collector/symbols/elf_file.h"
#include "collector/symbols/symbols.h"

/* The folders that the user named. Each is searched once, when a module first needs that. */
struct module_search;

/* `folders` may be NULL, and may name files too. Fails if one is missing, and names `option`. */
struct module_search *module_search_new(char **folders, const char *option, GError **error);
void module_search_free(struct module_search *search);

typedef struct module_search module_search;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(module_search, module_search_free)

struct module_files {
	struct elf_file *binary; /* the one that ran, with its code; or NULL */
	char *problem;		 /* if there is none: why, as a clause with the path */
	bool has_changed;	 /* the path now leads to another build */
	/* The best that the binary, the folders, /usr/lib/debug or debuginfod offer; or NULL. */
	struct symbol_file *symbols;
	enum symbols_level level;
};

struct module_files module_files_find(struct module_search *search,
				      const struct capture_module *module);
void module_files_clear(struct module_files *files);

typedef struct module_files module_files;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(module_files, module_files_clear)

/* False for the kernel, for generated code and for the vDSO. */
bool module_is_file(const struct capture_module *module);
