/*
 * Names another process's sockets from the kernel's tables. Taking a copy of the descriptor would
 * be simpler, but would keep the socket open after its owner has closed it.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Starts from zeroes. */
struct sockets {
	GHashTable *names; /* by inode */
	uint64_t next_reading_ns;
};

void sockets_deinit(struct sockets *sockets);

/* Such as `TCP 10.0.0.1:443`, or else `a socket`. It lasts until the next call. */
const char *sockets_name(struct sockets *sockets, uint32_t tid, uint64_t inode);
