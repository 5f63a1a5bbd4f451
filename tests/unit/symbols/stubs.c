/* Calls through every kind of PLT stub. */
#include <stdio.h>
#include <stdlib.h>

static int plain_version(void)
{
	return 0;
}

static int (*choose(void))(void)
{
	return plain_version;
}

int chosen(void) __attribute__((ifunc("choose")));

int main(int argc, char **argv)
{
	/* GNU ld moves the stub of a function whose address is taken to .plt.got. */
	void *(*volatile allocate)(size_t) = malloc;

	free(allocate(1));
	free(malloc(argc));
	puts(argv[0]);
	return chosen();
}
