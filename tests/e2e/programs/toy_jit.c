// Puts code at one address, names it as runtimes do, and calls C through it. Its arguments are
// steps:
//
//   map, dump      name code in a perf map, line by line, or in a jitdump, which is always behind
//   code=NAME      replace the code
//   first, second  work in the function of that name, called from the code
//   own-tmp        mount an empty /tmp
//   fork           go on in a child
#include "tests/e2e/host.h"

#include <sys/mount.h>

#define CODE_ADDRESS 0x70000000
#define WORK_NS 150000000

/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
static const unsigned char thunk[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
static FILE *map, *dump;
static char *code;

static uint64_t read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static inline __attribute__((always_inline)) void work(void)
{
	uint64_t end_ns = read_ns(CLOCK_THREAD_CPUTIME_ID) + WORK_NS;

	CHURN(1, 88);
	while (read_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

NOINLINE void first(void)
{
	work();
}

NOINLINE void second(void)
{
	work();
}

static FILE *create(const char *stem, const char *extension)
{
	char path[64];

	snprintf(path, sizeof(path), "%s-%d.%s", stem, getpid(), extension);

	FILE *file = fopen(path, "w+");

	CHECK(file);
	return file;
}

static void start_dump(void)
{
	uint32_t header[10] = { 0x4a695444, 1, sizeof(header), 62, 0, getpid() };

	dump = create("jit", "dump");
	CHECK(fwrite(header, sizeof(header), 1, dump) == 1);
	CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED);
}

/* Only the record's first bytes are flushed, as if the buffer had filled just there. */
static void dump_code(const char *name)
{
	uint64_t fields[] = {
		read_ns(CLOCK_MONOTONIC), 0, CODE_ADDRESS, CODE_ADDRESS, sizeof(thunk), 0
	};
	uint32_t start[2] = { 0,
			      sizeof(start) + sizeof(fields) + strlen(name) + 1 + sizeof(thunk) };

	fwrite(start, sizeof(start), 1, dump);
	fflush(dump);
	fwrite(fields, sizeof(fields), 1, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(thunk, sizeof(thunk), 1, dump);
}

static void replace_code(const char *name)
{
	usleep(200000);
	memcpy(code, thunk, sizeof(thunk));
	if (dump)
		dump_code(name);
	if (map) {
		fprintf(map, "%x %zx %s\n", CODE_ADDRESS, sizeof(thunk), name);
		fflush(map);
	}
}

static void go_on_in_child(void)
{
	fflush(NULL);
	if (fork()) {
		wait(NULL);
		exit(0);
	}
	map = dump = NULL;
}

int main(int argc, char **argv)
{
	code = mmap((void *)CODE_ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	CHECK(code != MAP_FAILED);
	for (int i = 1; i < argc; i++) {
		const char *step = argv[i];

		if (!strcmp(step, "map"))
			map = create("/tmp/perf", "map");
		else if (!strcmp(step, "dump"))
			start_dump();
		else if (!strncmp(step, "code=", 5))
			replace_code(step + 5);
		else if (!strcmp(step, "own-tmp"))
			CHECK(mount("tmpfs", "/tmp", "tmpfs", 0, NULL) == 0);
		else if (!strcmp(step, "fork"))
			go_on_in_child();
		else
			((void (*)(action))code)(strcmp(step, "first") ? second : first);
	}
	return ok();
}
