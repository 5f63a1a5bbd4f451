// Every way to map and unmap. The highest total is the last, so it shows what each call left.
// expect: mapped-bytes main;trimmed == 20480
// expect: mapped-bytes main;covered == 24576
// expect: mapped-bytes main;cover == 16384
// expect: mapped-bytes main;moved == 0
// expect: mapped-bytes main;move == 409600
// expect: mapped-bytes main;refused == 12288
// expect: mapped-bytes main;of_a_file == 8192
// expect: mapped-bytes main;gone == 0
// expect: mapped-bytes main;moved_break == 3000
// expect: mapped-bytes main;set_break == 700
// expect: mapped-bytes main;highest == 1073741824
// expect-json: totals.mapped-bytes == 1074237044
#include "tests/e2e/host.h"

#define PAGE ((size_t)4096)
#define MAP(address, size, flags)                                                                \
	({                                                                                       \
		char *p_ = mmap(address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | (flags), \
				-1, 0);                                                          \
		CHECK(p_ != MAP_FAILED && errno == EDOM);                                        \
		p_;                                                                              \
	})

static NOINLINE void trimmed(void)
{
	char *start = MAP(NULL, 10 * PAGE - 1, 0);

	CHECK(munmap(start, 1) == 0 && munmap(start + 4 * PAGE, 2 * PAGE) == 0);
	CHECK(munmap(start + 8 * PAGE, 2 * PAGE) == 0 && errno == EDOM);
}

static NOINLINE char *covered(void)
{
	return MAP(NULL, 10 * PAGE, 0);
}

static NOINLINE void cover(char *start)
{
	MAP(start + PAGE, 4 * PAGE, MAP_FIXED);
}

static NOINLINE char *moved(size_t size)
{
	return MAP(NULL, size, 0);
}

static NOINLINE void move(char *start, char *target)
{
	CHECK((start = mremap(start, 3 * PAGE, 200 * PAGE, MREMAP_MAYMOVE)) != MAP_FAILED);
	CHECK(mremap(start, 200 * PAGE, 100 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target) ==
	      target);
}

static NOINLINE void refused(void)
{
	char *start = MAP(NULL, 3 * PAGE, 0);

	CHECK(munmap(start + 1, PAGE) == -1 && errno == EINVAL);
	CHECK(munmap(start, opaque(SIZE_MAX)) == -1 && munmap(start, opaque(SIZE_MAX / 2)) == -1);
	CHECK(mremap(start, 3 * PAGE, SIZE_MAX / 2, 0) == MAP_FAILED);
	CHECK(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, -1, 0) == MAP_FAILED && errno == EBADF);
	CHECK(sbrk(INTPTR_MAX / 2) == MAP_FAILED && errno == ENOMEM);
	errno = EDOM;
}

static NOINLINE void of_a_file(const char *path)
{
	CHECK(mmap64(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, open(path, O_RDONLY), 0) != MAP_FAILED);
}

static NOINLINE void gone(void)
{
	for (int i = 0; i < 1000; i++)
		CHECK(munmap(MAP(NULL, 4 * MIB, 0), 4 * MIB) == 0);
}

static NOINLINE void moved_break(void)
{
	CHECK(sbrk(5000) != MAP_FAILED && sbrk(-2000) != MAP_FAILED);
}

static NOINLINE void set_break(void)
{
	char *start = sbrk(0);

	CHECK(brk(start + 900) == 0 && brk(start + 700) == 0 && sbrk(0) == start + 700);
}

static NOINLINE void highest(void)
{
	MAP(NULL, 1024 * MIB, 0);
}

int main(int argc, char **argv)
{
	errno = EDOM;
	trimmed();
	cover(covered());
	move(moved(3 * PAGE), moved(100 * PAGE));
	refused();
	of_a_file(argv[argc - 1]);
	gone();
	moved_break();
	set_break();
	/* libc's own mappings are the heap's. */
	escape(ALLOC(8 * MIB));
	highest();
	return ok();
}
