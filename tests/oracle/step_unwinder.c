/*
 * Runs ordinary code one instruction at a time. At each, the collector's unwinder gets what perf
 * would give it, and must find the stack that libunwind finds. Prints the number of instructions,
 * the number at which the two differ, and the nanoseconds that each took for one stack.
 */
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <math.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch.h"
#include "collector/daemon/code/code_files.h"
#include "collector/sampling/unwinder.h"
#include "collector/symbols/symbols.h"
#include "protocol/sys.h"

enum { TRAP_FLAG = 0x100, MAX_DEPTH = 128, COPY_MAX = 65528 };

/* The handler may interrupt malloc, so it only sends, and a child process does the unwinding. */
struct step {
	uint64_t registers[ARCH_REGISTERS];
	uint64_t size, depth, their_ns;
	uint64_t addresses[MAX_DEPTH];
};

extern void *__libc_stack_end;
static int channel[2];

static void on_trap(G_GNUC_UNUSED int number, G_GNUC_UNUSED siginfo_t *info, void *context)
{
	static struct step step;
	uint64_t start_ns = monotonic_ns();
	unw_cursor_t cursor;

	step.depth = 0;
	unw_init_local2(&cursor, context, UNW_INIT_SIGNAL_FRAME);
	do
		unw_get_reg(&cursor, UNW_REG_IP, &step.addresses[step.depth++]);
	while (step.depth < MAX_DEPTH && unw_step(&cursor) > 0);
	step.their_ns = monotonic_ns() - start_ns;
	for (unsigned i = 0; i < ARCH_REGISTERS; i++)
		step.registers[i] = *(uint64_t *)arch_context_slot((uintptr_t)context, i);
	step.size = MIN((uintptr_t)__libc_stack_end - step.registers[ARCH_SP], COPY_MAX);
	sys(write, channel[1], &step, sizeof(step));
	sys(write, channel[1], step.registers[ARCH_SP], step.size);
}

/* The flag takes effect in the code that the signal has interrupted. */
static void flip_stepping(G_GNUC_UNUSED int number, G_GNUC_UNUSED siginfo_t *info, void *context)
{
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] ^= TRAP_FLAG;
}

static int compare(const void *left, const void *right)
{
	return strverscmp(*(char *const *)left, *(char *const *)right);
}

/* Its frame is found through a register that it has saved. */
static __attribute__((noinline)) double realigned(volatile int count)
{
	_Alignas(64) volatile double aligned[8] = { 2 };
	volatile char varying[count];

	varying[0] = 1;
	return cbrt(aligned[0]) + varying[0];
}

/* Each function is called for the first time here, so the loader binds it through the PLT. */
static __attribute__((noinline)) void work(void)
{
	char *words[] = { "b10", "b9", "a", "c1", "b" }, text[64];
	struct timespec now;
	regex_t pattern;

	qsort(words, LENGTH(words), sizeof(*words), compare);
	(void)snprintf(text, sizeof(text), "%s %g", words[1], realigned(40));
	clock_getres(CLOCK_MONOTONIC, &now);
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	if (regcomp(&pattern, "(a|b)+ [0-9]", REG_EXTENDED) || regexec(&pattern, text, 0, NULL, 0))
		abort();
	regfree(&pattern);
}

static struct code_file find_file(G_GNUC_UNUSED void *context, uint32_t pid,
				  const struct mapped_file *file)
{
	struct wire_module wire;
	int fd = code_files_open(pid, *file->path == '[' ? VDSO_NAME : file->path, file->inode,
				 &wire);
	struct unwind_table *table = unwind_table_read(fd);

	close(fd);
	return (struct code_file){ (struct module *)table, table };
}

static bool agrees(struct address_space *space, const struct step *step, const GArray *frames)
{
	struct code_address theirs;

	for (guint i = 0; i < step->depth && frames->len == step->depth; i++) {
		const struct sampled_frame *ours = &g_array_index(frames, struct sampled_frame, i);

		if (!address_space_find(space, step->addresses[i] - (i > 0), &theirs) ||
		    theirs.file.module != ours->module || theirs.address != ours->address)
			return false;
	}
	return frames->len == step->depth;
}

static int check_steps(void)
{
	static uint8_t bytes[COPY_MAX];
	struct address_space *space = address_space_new((uint32_t)getpid(), NULL,
							(struct file_finder){ find_file, NULL });
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct sampled_frame));
	FILE *input = fdopen(channel[0], "r");
	uint64_t count = 0, differing = 0, our_ns = 0, their_ns = 0;
	struct step step;

	close(channel[1]);
	symbols_init(false);
	address_space_read_maps(space);
	for (; fread(&step, sizeof(step), 1, input) && fread(bytes, step.size, 1, input); count++) {
		struct stack_copy copy = { .bytes = bytes, .size = step.size };
		uint64_t start_ns = monotonic_ns();

		memcpy(copy.registers, step.registers, sizeof(copy.registers));

		enum stack_outcome outcome =
			unwinder_walk(space, &copy, g_array_set_size(frames, 0));

		our_ns += monotonic_ns() - start_ns;
		their_ns += step.their_ns;
		if (outcome != STACK_WHOLE || !agrees(space, &step, frames)) {
			differing++;
			(void)fprintf(stderr, "at %#lx: %u frames, and libunwind has %lu\n",
				      g_array_index(frames, struct sampled_frame, 0).address,
				      frames->len, step.depth);
		}
	}
	printf("%lu %lu %lu %lu\n", count, differing, our_ns / MAX(count, 1),
	       their_ns / MAX(count, 1));
	return 0;
}

int main(void)
{
	struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };
	int status;

	if (pipe(channel) != 0)
		return 1;
	if (fork() == 0)
		return check_steps();
	close(channel[0]);
	sigaction(SIGTRAP, &action, NULL);
	action.sa_sigaction = flip_stepping;
	sigaction(SIGUSR1, &action, NULL);
	kill(getpid(), SIGUSR1);
	work();
	kill(getpid(), SIGUSR1);
	close(channel[1]);
	return wait(&status) < 0 || status;
}
