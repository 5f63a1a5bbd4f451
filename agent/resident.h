/* The host's resident memory. Each figure is 0 if it cannot be read. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct writer;

/* The highest of this image. It takes a descriptor for a moment. */
uint64_t resident_peak(void);

/* The highest of the process, which an image may have inherited through fork or exec. */
uint64_t resident_mark(void);
/* By how much this image has raised that. */
uint64_t resident_growth(void);

/*
 * The collector learns of a peak only when it is over. So a process that is large, and higher than
 * ever, waits for a scan of its pages before it gives back `size` bytes, or ends.
 */
void resident_before_release(size_t size);
void resident_before_end(uint64_t peak_bytes);

/* Tells the collector where the writer's tables now are, which are not the host's memory. */
void resident_declare_own(struct writer *writer);
