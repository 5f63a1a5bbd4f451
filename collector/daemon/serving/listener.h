/* The collector's listening sockets. Each function returns one, or -1. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

int listener_open_abstract(const char *name, GError **error);

/* A socket that nobody listens on is replaced; any other file at `path` is left alone. */
int listener_open_path(const char *path, mode_t mode, GError **error);
