/* An annotation: one function's lines and instructions, with their costs in the query's metric. */
#pragma once

#include "collector/analysis/annotation_code.h"
#include "collector/analysis/annotation_costs.h"
#include "collector/analysis/source_text.h"

struct annotation_request {
	uint32_t function;
	struct module_search *binaries;
	char **source_folders; /* may be NULL */
	bool wants_code, intel_syntax;
};

/* The function's lines in one file. */
struct annotated_source {
	uint32_t source; /* in the capture */
	const struct source_text *text;
	/* The lines to list: those with code, and what lies between or opens and closes them. */
	GArray *lines; /* of uint32_t, ascending */
};

struct annotation {
	const struct profile *profile;
	uint32_t function;
	const struct capture_module *module;
	struct module_files files;
	struct annotation_costs costs;
	GArray *sources; /* struct annotated_source, highest first; empty without debug information
			  */
	struct annotation_code code; /* its parts are in order of cost */
	bool shows_code;	     /* it was asked for, or there is no line to show */
	GHashTable *texts;	     /* by path: of `sources`, and of the rows if code is shown */
	GPtrArray *warnings;	     /* of char *: what is not shown, or may be wrong, and why */
};

/* Fails for a function that has neither lines nor code, as in the kernel. */
struct annotation *annotation_new(const struct profile *profile,
				  const struct annotation_request *request, GError **error);
void annotation_free(struct annotation *annotation);

typedef struct annotation annotation;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(annotation, annotation_free)

/* The text at a row's place, or NULL. */
const char *annotation_text_at(const struct annotation *annotation, struct code_place place);
