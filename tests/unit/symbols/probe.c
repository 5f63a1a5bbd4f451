#include "probe.h"

#include <link.h>
#include <stdio.h>

NOT_INLINED void probe(const char *label)
{
	unsigned long call = (unsigned long)__builtin_return_address(0) - 1;

	printf("%s=%lx\n", label, call - _r_debug.r_map->l_addr);
}
