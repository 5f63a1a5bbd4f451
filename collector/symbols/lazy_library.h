/*
 * Lazy library: a shared library that is loaded when a file first needs it, so that it adds nothing
 * to start-up and need not be installed. Any thread.
 */
#pragma once

/* NULL if the library or the function is missing. The library stays loaded. */
void *lazy_library_function(const char *soname, const char *name);

/* Declares a local pointer to the function that has this prototype, under the same name. */
#define LAZY_FUNCTION(soname, result, name, ...) \
	result (*name)(__VA_ARGS__) = lazy_library_function(soname, #name)
