/*
 * A writer whose process has other threads needs no time stamps while those record nothing. Such a
 * solo ends before any other writer's next record, by a pulse that makes the soloist look again.
 */
#pragma once

#include "agent/writer.h"

/* Whether the writer may do without stamps until the pulse, which it has just read, changes. */
bool solo_refresh(struct writer *writer, uint32_t pulse);
