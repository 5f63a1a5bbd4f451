/* The one-screen summary that ends a run and opens `prof report`. */
#pragma once

#include "collector/capture/reader.h"

/*
 * Writes the summary of a run that has just ended to `fd`, with colour and width to suit it, and
 * then the line that says where the capture is. `allow_color` is false if the user set NO_COLOR.
 * Safe to call from several threads at once.
 */
void summary_print_after_run(const struct capture *capture, const char *path, int fd,
			     bool allow_color);
