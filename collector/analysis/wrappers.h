/*
 * Tells the code that wants memory from the code that only passes the request on. The rules read
 * names alone, never costs, so a function has the same role in every run.
 */
#pragma once

#include "collector/capture/records.h"

enum role {
	ROLE_PROGRAM = 1,
	ROLE_WRAPPER,	/* named like one: xmalloc, ngx_palloc, Pool::allocate */
	ROLE_RUNTIME,	/* the standard library of C, C++ or Rust, or the loader */
	ROLE_ALLOCATOR, /* an allocation function itself: malloc, operator new */
	ROLE_KERNEL,	/* told by its module's kind, not by its name */
};

/* `module_path` and `source_path` may be empty. */
enum role wrappers_classify(const char *name, const char *module_path, const char *source_path);
