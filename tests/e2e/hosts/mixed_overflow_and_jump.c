// Recovers from stack overflows as interpreters do, by a jump out of the handler. Each level maps
// memory inside a zone, so the stack mostly ends in the middle of a hook, which never finishes.
//
// build: cc -O2 -g {src} -o {out} -pthread -Wl,-z,now
// expect: allocs overflow_often;after_overflow == 1280
// expect: live-allocs after_overflow == 0
// allow-gap: unbalanced
#include "tests/e2e/host.h"

#include <setjmp.h>

#include "agent/prof.h"

enum { OVERFLOWS = 128 };

static sigjmp_buf recovery;

static void recover(int number)
{
	siglongjmp(recovery, number);
}

static NOINLINE void descend(size_t frame_size)
{
	volatile char frame[frame_size];

	frame[0] = 0;
	prof_zone_begin("level");
	munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
	prof_zone_end();
	if (!frame[0])
		descend(frame_size);
}

static NOINLINE void after_overflow(void)
{
	CHURN(10, 100);
}

static NOINLINE void *overflow_often(void *unused)
{
	stack_t alternate = { .ss_sp = guarded_stack(64 * KIB), .ss_size = 64 * KIB };
	struct sigaction action = { .sa_handler = recover, .sa_flags = SA_ONSTACK };

	CHECK(sigaltstack(&alternate, NULL) == 0 && sigaction(SIGSEGV, &action, NULL) == 0);
	for (volatile int i = 0; i < OVERFLOWS; i++) {
		if (!sigsetjmp(recovery, true))
			descend(256 + (size_t)i % 32 * 16);
		after_overflow();
	}
	return unused;
}

int main(void)
{
	join(start(overflow_often, NULL, 32 * KIB));
	return ok();
}
