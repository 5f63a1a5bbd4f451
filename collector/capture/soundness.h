/* Checks the framing and the checksums of a capture as it arrives, without unpacking anything. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether the file starts as a capture does. */
bool soundness_has_header(int fd);

/*
 * Moves `*sound_bytes` on, from 0, over the whole chunks in the first `size` bytes of the file.
 * Returns false if what follows them cannot be the start of one.
 */
bool soundness_advance(int fd, uint64_t size, uint64_t *sound_bytes);
