// Mappings are made before any constructor, and in a signal handler that interrupts other hooks.
// expect: mapped-bytes early == 65536
// expect: mapped-bytes on_alarm == 819200
#include "tests/e2e/host.h"

#include <sys/time.h>

#define MAP(size) mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
enum { ALARMS = 200 };

static volatile sig_atomic_t alarms;

static NOINLINE void early(void)
{
	errno = EDOM;
	CHECK(MAP(64 * KIB) != MAP_FAILED && errno == EDOM);
}

__attribute__((section(".preinit_array"), used)) static void (*const run_early)(void) = early;

static NOINLINE void on_alarm(int number)
{
	(void)number;
	if (alarms < ALARMS) {
		CHECK(munmap(MAP(8 * KIB), 4 * KIB) == 0);
		alarms++;
	}
}

int main(void)
{
	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	while (alarms < ALARMS) {
		CHECK(munmap(MAP(12 * KIB), 12 * KIB) == 0);
		CHURN(1, 10);
	}
	CHECK(MAP(MIB) != MAP_FAILED);
	return ok();
}
