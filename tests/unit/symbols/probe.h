/* The fixtures call probe(), which prints a label and the ELF address of that call. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif
void probe(const char *label);
#ifdef __cplusplus
}
#endif

#define INLINED inline __attribute__((always_inline))
#define NOT_INLINED __attribute__((noinline))
