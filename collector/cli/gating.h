/* What `prof baseline` and `prof check` share: their settings, and the reading of their captures.
 */
#pragma once

#include "collector/analysis/gate/gate_settings.h"
#include "collector/analysis/gate/outcomes.h"
#include "collector/cli/command_line.h"

typedef struct gating {
	char **paths; /* of captures, or of folders of them; NULL if none was named */
	struct gate_settings settings;
	unsigned capture_count; /* that were read */
} gating;

bool gating_parse(struct gating *gating, const struct command_syntax *syntax, char **arguments,
		  GError **error);
void gating_clear(struct gating *gating);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(gating, gating_clear)

/*
 * Adds each capture to each of `sinks`, which are struct outcomes. Fails for one that is missing or
 * incomplete, and if the first sink ends up without a test.
 */
bool gating_read_captures(struct gating *gating, const GPtrArray *sinks, GError **error);

/* Fails if `path` is a capture, which a slip of the shell's wildcard would overwrite. */
bool gating_spare_capture(const char *option, const char *path, GError **error);
