/* A capture as it would be if one pool were its heap, so that any query or output serves pools. */
#pragma once

#include "collector/capture/reader.h"

/* Borrows `capture`. Free the result with g_free(). */
struct capture *pool_view_new(const struct capture *capture, uint32_t pool);
