/* Which of a program's or a capture's modules have debug information, and where to get the rest. */
#pragma once

#include "collector/analysis/module_files.h"
#include "protocol/records.h"

struct module_facts {
	char *path;
	enum symbols_level level; /* what this machine has for it now */
	bool is_in_capture, capture_has_lines, capture_has_names;
	char *problem;	     /* why the capture's binary is not here, or NULL */
	char *debug_package; /* if it lacks lines and dpkg knows it; otherwise NULL */
	bool apt_knows_package;
};

struct subject_facts {
	char *capture; /* the path, if the subject is one */
	char *program; /* the same */
	enum wire_obstacle obstacle;
	bool is_script;
	char *debug_archive; /* see package_debug_archive() */
	GArray *modules;     /* struct module_facts */
};

/* `subject` is a capture or a program, or NULL for the C library alone. */
bool subject_facts_gather(const char *subject, struct subject_facts *ret, GError **error);
void subject_facts_clear(struct subject_facts *facts);

typedef struct subject_facts subject_facts;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(subject_facts, subject_facts_clear)
