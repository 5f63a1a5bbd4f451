/* Condenses a finished capture as a collector would. */
#pragma once

#include "collector/capture/condense.h"

/* Entry `i` of a table is in use if bit `i % 8` of `in_use` is set. */
static inline struct condensing condensing_of(const struct capture *capture, int fd, uint8_t in_use)
{
	g_autoptr(capture_writer) former = capture_writer_resume(-1, capture);
	struct condensing condensing = { .from_fd = fd };

	for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++) {
		condensing.counts[kind] = capture_writer_count(former, kind);
		condensing.in_use[kind] = g_new(bool, condensing.counts[kind] + 1);
		for (uint32_t i = 0; i <= condensing.counts[kind]; i++)
			condensing.in_use[kind][i] = in_use >> i % 8 & 1;
	}
	return condensing;
}
