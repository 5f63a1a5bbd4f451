/* The tests find lines by the comments that end them. */
#include "probe.h"

static INLINED void inner(void)
{
	probe("inlined"); /* in inner */
}

static INLINED void middle(void)
{
	inner(); /* in middle */
}

NOT_INLINED void outer(void)
{
	middle(); /* in outer */
}

static NOT_INLINED void hidden(void)
{
	probe("hidden"); /* in hidden */
}

static NOT_INLINED void cloned(const char *label, int unused)
{
	(void)unused;
	probe(label);
}

static NOT_INLINED __attribute__((cold)) void rare(void)
{
	probe("rare");
}

NOT_INLINED void __new_greet(int count)
{
	if (count > 0) {
		rare();
		probe("cold");
	}
	probe("alias");
}

void __greet(int) __attribute__((alias("__new_greet")));
void greet(int) __attribute__((weak, alias("__new_greet")));

#ifdef DISCARDED
/* Once discarded it is described at address 0, from where it reaches over the real code. */
void discarded(void)
{
#define TEN(statement)                                                                            \
	statement statement statement statement statement statement statement statement statement \
		statement
	TEN(TEN(TEN(middle();)))
}
#endif

int main(int argc, char **argv)
{
	(void)argv;
	outer();
	hidden();
	cloned("cloned", argc);
	greet(argc);
	return 0;
}
