/* What the agent does as its process ends. */
#pragma once

#include <stdbool.h>

/* From the library's constructor. */
void ending_init(void);

/* The process is about to end by exit() or _exit(). */
void ending_report(int code, bool may_be_vfork_child);
