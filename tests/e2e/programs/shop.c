// A program whose every figure follows from its text. It pauses while it holds the image, and
// after.
#include "tests/e2e/host.h"

NOINLINE void *xmalloc(size_t size)
{
	return ALLOC(size);
}
NOINLINE void *take(size_t size)
{
	return ALLOC(size);
}

NOINLINE void parse(void)
{
	for (int i = 0; i < 5000; i++)
		free(xmalloc(24)); /* parse's site */
}

NOINLINE void fill_cache(void)
{
	for (int i = 0; i < 300; i++)
		take(1000);
}

NOINLINE void *load_image(void)
{
	return ALLOC(4 * MIB);
}

NOINLINE void *serve(void *unused)
{
	CHECK(pthread_setname_np(pthread_self(), "server") == 0);
	CHURN(2000, 200);
	return unused;
}

NOINLINE void audit(void)
{
	LEAK(700, 64);
}

NOINLINE void set_up(void)
{
	parse();
	fill_cache();
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		audit();
		return 0;
	}
	set_up();

	void *image = load_image();

	pause_for_line();
	free(image);
	pause_for_line();
	join(start(serve, NULL, 0));
	reap(launch(argv[0], "auditor"));
	return ok();
}
