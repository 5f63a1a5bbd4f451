/* How much memory the host has had resident. Each figure is 0 if it cannot be read. */
#pragma once

#include <stdint.h>

/* The highest of this image. It takes a descriptor for a moment. */
uint64_t resident_peak(void);

/* The highest of the process, which an image may have inherited through fork or exec. */
uint64_t resident_mark(void);
/* By how much this image has raised that. */
uint64_t resident_growth(void);
