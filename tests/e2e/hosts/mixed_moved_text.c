// Copies its code to anonymous memory at the same address, as servers do to get huge pages, and
// writes its title over its arguments and environment. Then it forks a worker, which runs two
// plugins from memory files of the same name.
//
// build: cc -O2 -g -shared -fPIC -DLIBRARY=first_works {src} -o {dir}/libfirst.so
// build: cc -O2 -g -shared -fPIC -DLIBRARY=second_works {src} -o {dir}/libsecond.so
// build: cc -O2 -g {src} -o {out} -Wl,-z,now
// run: {out} {dir}/libfirst.so {dir}/libsecond.so
// expect: allocs main;worker;run;first_works == 10
// expect: allocs main;worker;run;second_works == 10
// expect: cpu main;worker;run;first_works >= 1
// expect: cpu main;worker;run;second_works >= 1
#include "tests/e2e/host.h"

#ifdef LIBRARY
NOINLINE void LIBRARY(void)
{
	CHURN(10, 24);
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		for (volatile int i = 0; i < 100000; i++)
			;
}

NOINLINE void run(void)
{
	LIBRARY();
}
#else
#include <link.h>
#include <sys/sendfile.h>

static int move_text(struct dl_phdr_info *program, size_t info_size, void *unused)
{
	const Elf64_Phdr *segment = program->dlpi_phdr;

	(void)info_size, (void)unused;
	while (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
		segment++;

	size_t skipped = segment->p_vaddr % (size_t)getpagesize(),
	       size = skipped + segment->p_memsz;
	char *text = (char *)program->dlpi_addr + segment->p_vaddr - skipped;
	char *copy = memcpy(guarded_stack(size), text, size);

	CHECK(!mprotect(copy, size, PROT_READ | PROT_WRITE | PROT_EXEC));
	CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text) == text);
	CHECK(!mprotect(text, size, PROT_READ | PROT_EXEC));
	return true;
}

NOINLINE void worker(const int *files)
{
	for (int i = 0; i < 2; i++) {
		int memory = memfd_create("plugin", 0);
		char path[32];

		CHECK(sendfile(memory, files[i], NULL, MIB) > 0);
		snprintf(path, sizeof path, "/proc/self/fd/%d", memory);
		find(dlopen(path, RTLD_NOW), "run")();
	}
	/* More than a ring holds, so the collector has come this far while the files are open. */
	CHURN(400000, 24);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);

	int files[] = { open(argv[1], O_RDONLY), open(argv[2], O_RDONLY) };
	char *end = strchr(argv[2], 0);
	pid_t child;

	for (char **entry = environ; *entry; entry++)
		end = *entry > end ? strchr(*entry, 0) : end;
	clearenv();
	memset(argv[0], '.', (size_t)(end - argv[0]));
	dl_iterate_phdr(move_text, NULL);
	if (!(child = fork())) {
		worker(files);
		exit(0);
	}
	reap(child);
	return ok();
}
#endif
