/*
 * Preloaded behind libprof.so, this stands in as the allocator and takes libunwind's stack at every
 * allocation. In the current folder, PID.stacks gets a line for each new stack, and PID.counts
 * holds how often each came, in the same order.
 */
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libunwind.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { MAX_DEPTH = 8192, MAX_STACKS = 1 << 20, SLOTS = 2 * MAX_STACKS };

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread __attribute__((tls_model("initial-exec"))) int is_inside;
static void *addresses[MAX_DEPTH];
static struct {
	uint64_t hash, *count;
} slots[SLOTS];
static uint64_t *counts;
static size_t stack_count;

static int open_output(const char *suffix, int flags)
{
	char path[64];

	snprintf(path, sizeof(path), "%d.%s", getpid(), suffix);

	int fd = open(path, O_CREAT | flags, 0600);

	if (fd < 0)
		abort();
	return fd;
}

static void map_counts(void)
{
	int fd = open_output("counts", O_RDWR);

	if (ftruncate(fd, MAX_STACKS * sizeof(*counts)) != 0)
		abort();
	counts = mmap(NULL, MAX_STACKS * sizeof(*counts), PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
}

/* Return addresses from the innermost out, without those in the profiler and in this library. */
static void write_stack(int depth)
{
	static char line[MAX_DEPTH * 24];
	char *end = line;
	int fd = open_output("stacks", O_WRONLY | O_APPEND);

	for (int i = 0; i < depth; i++) {
		struct dl_find_object found;

		if (_dl_find_object(addresses[i], &found) != 0)
			abort();

		const struct link_map *map = found.dlfo_link_map;

		if (map->l_ld != _DYNAMIC && !strstr(map->l_name, "libprof.so"))
			end += sprintf(end, "%lx ", (uintptr_t)addresses[i] - map->l_addr);
	}
	*end++ = '\n';
	if (write(fd, line, (size_t)(end - line)) != end - line)
		abort();
	close(fd);
}

static void count_stack(void)
{
	int depth = unw_backtrace(addresses, MAX_DEPTH);
	uint64_t hash = XXH3_64bits(addresses, (size_t)depth * sizeof(*addresses));
	size_t index = hash % SLOTS;

	while (slots[index].count && slots[index].hash != hash)
		index = (index + 1) % SLOTS;
	if (!slots[index].count) {
		if (stack_count == MAX_STACKS)
			abort();
		if (!counts)
			map_counts();
		write_stack(depth);
		slots[index].hash = hash;
		slots[index].count = &counts[stack_count++];
	}
	++*slots[index].count;
}

static void *noted(void *block)
{
	int saved_errno = errno;

	if (block && !is_inside) {
		is_inside = 1;
		pthread_mutex_lock(&lock);
		count_stack();
		pthread_mutex_unlock(&lock);
		is_inside = 0;
	}
	errno = saved_errno;
	return block;
}

void *malloc(size_t size)
{
	return noted(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
	return noted(__libc_calloc(count, size));
}

void *realloc(void *block, size_t size)
{
	return noted(__libc_realloc(block, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return noted(__libc_memalign(alignment, size));
}

void *memalign(size_t alignment, size_t size)
{
	return noted(__libc_memalign(alignment, size));
}

int posix_memalign(void **result, size_t alignment, size_t size)
{
	*result = noted(__libc_memalign(alignment, size));
	return *result ? 0 : ENOMEM;
}
