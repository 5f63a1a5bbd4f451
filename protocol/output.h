/*
 * Opens the file for a capture: readable by its owner alone, and locked, which tells readers that
 * it is being written. Both functions return the descriptor and fill `path`, or return -1.
 */
#pragma once

#include "protocol/line.h"

/* Replaces the file that `pattern` names, unless it is being written. `%p` stands for `pid`. */
int output_open(const char *pattern, int pid, struct line *path, struct line *problem);

/* Makes a new NAME.PID.prof, with `tag` behind the pid. `folder` is empty for the current one. */
int output_create(const char *folder, const char *program, int pid, const char *tag,
		  struct line *path, struct line *problem);

/* Adds the name that the first of these would use, or without a `pattern` the second would try. */
void output_foresee(const char *pattern, const char *program, int pid, struct line *path);

/* An earlier capture stays as it is until the collector has agreed to record, and calls this. */
void output_empty(int fd);
/* If it has not: removes a file that was only made for it. */
void output_abandon(const char *path);
/* The same for a file that was never handed over, unless another run has it. */
void output_abandon_unclaimed(const char *path);
