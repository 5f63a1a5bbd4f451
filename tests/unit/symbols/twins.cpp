/* Two functions with the same code, for the linker to merge. */
#include "probe.h"

NOT_INLINED int original(const char *label)
{
	probe(label); /* in original */
	return 0;
}

NOT_INLINED int copy(const char *label)
{
	probe(label);
	return 0;
}

int main()
{
	return original("first") + copy("second");
}
