/*
 * gcc's AddressSanitizer aborts unless it is the first library. The exec hooks keep out of its
 * programs; this is for the user who preloads the library into one by hand.
 */
#include "preload/next.h"

HOOK const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
