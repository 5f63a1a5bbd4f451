// Works, allocates, sleeps and idles in known functions, until its stdin ends.
#include "tests/e2e/host.h"

#include <poll.h>

enum { PAUSE_NS = 8000000 };

NOINLINE void hoard(long count)
{
	LEAK(count, KIB);
}
NOINLINE void load_users(void)
{
	hoard(300);
	opaque((void *)0);
}
NOINLINE void load_orders(void)
{
	hoard(100);
	opaque((void *)0);
}

NOINLINE void hostile(void) __asm__("\"evil\033]2;owned\007\033[2J\"");
NOINLINE void hostile(void)
{
	LEAK(7, KIB);
}

NOINLINE void parse_request(void)
{
	CHURN(100, 50);
}

NOINLINE void checksum(void)
{
	for (volatile long i = 0; i < 500000; i++)
		;
}

NOINLINE void back_off(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = PAUSE_NS }, NULL);
	opaque((void *)0);
}

NOINLINE void *await_work(void *unused)
{
	pause();
	return opaque(unused);
}

int main(void)
{
	pthread_t worker;

	load_users();
	load_orders();
	hostile();
	CHECK(pthread_create(&worker, NULL, await_work, NULL) == 0);
	say("serving");
	while (!poll(&(struct pollfd){ .events = POLLIN }, 1, 0)) {
		parse_request();
		checksum();
		back_off();
	}
	return ok();
}
