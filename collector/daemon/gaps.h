/* The words in which a capture says what could not be seen. */
#pragma once

#include "collector/capture/writer.h"
#include "protocol/records.h"

/* `obstacle` may come from a ring. `process` is an index in the capture, or 0 for the whole run. */
void gap_add(struct capture_writer *writer, uint32_t process, uint32_t obstacle);
