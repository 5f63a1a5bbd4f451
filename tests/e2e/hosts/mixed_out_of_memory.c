// Uses up its address space, and then does what a program does on that day: it reports from a deep
// stack, starts a thread, forks, and starts itself anew from a thread amid a storm of allocations.
//
// build: cc -O2 -g {src} -o {out} -pthread -Wl,-z,now
// expect: allocs main;recovered == 100
// expect: allocs main;restarted == 7
// expect-gap: lost-events
// allow-gap: shell
#include "tests/e2e/host.h"

#include <malloc.h>
#include <sys/resource.h>

enum { STACK_SIZE = 256 << 10, DEPTH = 2000, PIECES_MAX = 256 };

static struct iovec pieces[PIECES_MAX];
static int piece_count;
static char *program;

static void use_up_memory(void)
{
	for (size_t size = 1ul << 30; size >= (size_t)getpagesize();) {
		void *piece = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (piece == MAP_FAILED)
			size /= 2;
		else
			pieces[piece_count++] = (struct iovec){ piece, size };
		CHECK(piece_count < PIECES_MAX);
	}
}

static pthread_t start_on(char *stack, void *(*body)(void *))
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	CHECK(!pthread_attr_setstack(&attributes, stack, STACK_SIZE));
	CHECK(!pthread_create(&thread, &attributes, body, NULL));
	return thread;
}

NOINLINE void report(int depth)
{
	if (depth)
		report(depth - 1);
	else
		CHURN(1000, 40);
}

static void *works(void *unused)
{
	report(DEPTH);
	return unused;
}

NOINLINE void recovered(void)
{
	CHURN(100, 24);
}

NOINLINE void restarted(void)
{
	CHURN(7, 24);
}

static void *restart(void *unused)
{
	execl(program, program, "again", (char *)NULL);
	CHECK(false);
	return unused;
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		restarted();
		return ok();
	}

	char *stack = guarded_stack(STACK_SIZE);
	pid_t child;

	program = argv[0];
	/* Small blocks come from a reserve, in every thread. */
	CHECK(mallopt(M_ARENA_MAX, 1) && mallopt(M_TOP_PAD, 1 << 20));
	CHURN(1, 100 * KIB);
	CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){ 256 * MIB, 256 * MIB }));
	use_up_memory();
	works(NULL);
	join(start_on(stack, works));
	if (!(child = fork())) {
		works(NULL);
		_exit(0);
	}
	reap(child);
	CHECK(system("exit 0") != 1);
	while (piece_count--)
		munmap(pieces[piece_count].iov_base, pieces[piece_count].iov_len);
	piece_count = 0;
	recovered();
	use_up_memory();
	start_on(stack, restart);
	for (;;)
		CHURN(1000, 56);
}
