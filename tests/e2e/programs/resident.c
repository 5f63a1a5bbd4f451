// Makes memory resident in the ways that its arguments name, in order. Sizes are in MiB.
#include "tests/e2e/host.h"

#include <sys/prctl.h>

#define PAGE 4096
/* For an allocator with size classes, a note must be of its buffer's class to pin it. */
#define BUFFER_SIZE 4000
#define NOTE_SIZE 32
#define SLAB_BLOCK_SIZE 256
#define SLAB_NOTE_EVERY 16

static void touch(char *start, size_t size)
{
	for (size_t offset = 0; offset < size; offset += PAGE)
		((volatile char *)start)[offset] = 1;
}

static NOINLINE void *session_note(size_t size)
{
	return memset(ALLOC(size), 1, size); // the note
}

/* A list runs through the buffers themselves, so that nothing else is allocated. */
static NOINLINE void **add_buffer(void **list, size_t size)
{
	void **buffer = memset(ALLOC(size), 1, size);

	*buffer = list;
	return buffer;
}

static void free_list(void **list)
{
	for (void **next; list; list = next) {
		next = *list;
		free(list);
	}
}

static _Thread_local void **notes;

static void pin(size_t size)
{
	void **list = NULL;

	for (size_t i = 0; i < size / BUFFER_SIZE; i++) {
		list = add_buffer(list, BUFFER_SIZE);

		void **note = session_note(NOTE_SIZE);

		*note = notes;
		notes = note;
	}
	free_list(list);
}

static void keep_note(size_t size)
{
	escape(session_note(size));
}

static void unpin(size_t unused)
{
	(void)unused;
	free_list(notes);
}

static void pin_slabs(size_t size)
{
	void **list = NULL;

	for (size_t i = 0; i < size / SLAB_BLOCK_SIZE; i++) {
		if (i % (SLAB_NOTE_EVERY - 1) == 0)
			escape(session_note(SLAB_BLOCK_SIZE));
		list = add_buffer(list, SLAB_BLOCK_SIZE);
	}
	free_list(list);
}

static pthread_barrier_t all_have_arenas;

static void *pin_in_thread(void *size)
{
	free(ALLOC(1));
	pthread_barrier_wait(&all_have_arenas);
	pin((size_t)size);
	return NULL;
}

static void pin_in_threads(size_t size)
{
	pthread_t threads[2];

	pthread_barrier_init(&all_have_arenas, NULL, 2);
	for (int i = 0; i < 2; i++)
		threads[i] = start(pin_in_thread, (void *)(size / 2), 0);
	for (int i = 0; i < 2; i++)
		join(threads[i]);
}

static NOINLINE char *arena_init(size_t size, int flags)
{
	char *arena = mmap(NULL, size, PROT_READ | PROT_WRITE, // the arena
			   flags | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	CHECK(arena != MAP_FAILED);
	return arena;
}

static void map(size_t size)
{
	touch(arena_init(1024 * MIB, MAP_PRIVATE), size);
}

static void map_shared(size_t size)
{
	char *arena = arena_init(size, MAP_SHARED);

	touch(arena, size);
	if (!fork()) {
		touch(arena, size);
		pause_for_line();
		_exit(0);
	}
}

static void map_huge_pages(size_t size)
{
	char *arena = arena_init(1024 * MIB, MAP_PRIVATE);

	madvise(arena, 1024 * MIB, MADV_HUGEPAGE);
	touch(arena, size);
}

static void map_sparsely(size_t size)
{
	size_t reserved = MIB * MIB * 4;
	char *arena = arena_init(reserved, MAP_PRIVATE);

	for (size_t i = 0; i < size / MIB; i++)
		touch(arena + reserved / (size / MIB) / MIB * MIB * i, MIB);
}

static NOINLINE void read_zeroes(size_t size)
{
	for (size_t i = 0; i < size / MIB; i++) {
		const volatile char *block = calloc(1, MIB);

		for (size_t offset = 0; offset < MIB; offset += PAGE)
			CHECK(!block[offset]);
	}
}

static NOINLINE void keep_blocks(size_t size)
{
	void **list = NULL;

	for (size_t i = 0; i < size / 1024; i++)
		list = add_buffer(list, 1024 - 16);
	escape(list);
}

static NOINLINE void keep_tiny_blocks(size_t size)
{
	for (size_t i = 0; i < size / 32; i++)
		*(volatile char *)ALLOC(24) = 1;
}

static NOINLINE void use_block(size_t size)
{
	char *block = ALLOC(size);

	touch(block, size);
	free(block);
}

static void use_mapping(size_t size)
{
	char *arena = arena_init(size, MAP_PRIVATE);

	touch(arena, size);
	CHECK(munmap(arena, size) == 0);
}

static void *touch_stack(void *size)
{
	touch(alloca((size_t)size), (size_t)size);
	exit(ok());
}

static void end_on_stack(size_t size)
{
	join(start(touch_stack, (void *)size, size + MIB));
}

/* The child does the remaining steps, and the parent only waits for it. */
static void fork_rest(size_t unused)
{
	pid_t child = fork();

	(void)unused;
	if (child) {
		reap(child);
		_exit(0);
	}
}

/* Each of three children writes to half of a block, and they end once all have. */
static void copy_on_write(size_t size)
{
	char *block = ALLOC(size);
	pthread_barrier_t *all_have_copied = (void *)arena_init(PAGE, MAP_SHARED);
	pthread_barrierattr_t shared;
	pid_t children[3];

	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(all_have_copied, &shared, 3);
	touch(block, size);
	for (int i = 0; i < 3; i++)
		if (!(children[i] = fork())) {
			touch(block, size / 2);
			pthread_barrier_wait(all_have_copied);
			_exit(0);
		}
	for (int i = 0; i < 3; i++)
		reap(children[i]);
}

static pthread_t first_thread;

static void *keep_blocks_alone(void *size)
{
	join(first_thread);
	keep_blocks((size_t)size);
	exit(ok());
}

static void outlive_main(size_t size)
{
	first_thread = pthread_self();
	start(keep_blocks_alone, (void *)size, 0);
	pthread_exit(NULL);
}

static void *churn(void *size)
{
	CHURN((size_t)size / 16, 16);
	return NULL;
}

static void churn_in_threads(size_t size)
{
	pthread_t threads[60];

	for (int i = 0; i < 60; i++)
		threads[i] = start(churn, (void *)(size / 60), 64 * KIB);
	for (int i = 0; i < 60; i++)
		join(threads[i]);
}

static void exec_true(size_t unused)
{
	(void)unused;
	CHECK(execlp("true", "true", NULL) == 0);
}

static void hide(size_t unused)
{
	(void)unused;
	CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
}

static void wait_for_line(size_t unused)
{
	(void)unused;
	pause_for_line();
}

static const struct {
	const char *name;
	void (*run)(size_t size);
} steps[] = {
	{ "pin", pin },
	{ "pin-slabs", pin_slabs },
	{ "pin-in-threads", pin_in_threads },
	{ "churn-in-threads", churn_in_threads },
	{ "map", map },
	{ "map-shared", map_shared },
	{ "map-huge", map_huge_pages },
	{ "map-sparsely", map_sparsely },
	{ "read-zeroes", read_zeroes },
	{ "keep", keep_blocks },
	{ "keep-tiny", keep_tiny_blocks },
	{ "keep-note", keep_note },
	{ "use-block", use_block },
	{ "use-mapping", use_mapping },
	{ "end-on-stack", end_on_stack },
	{ "fork", fork_rest },
	{ "copy-on-write", copy_on_write },
	{ "outlive-main", outlive_main },
	{ "exec", exec_true },
	{ "unpin", unpin },
	{ "hide", hide },
	{ "pause", wait_for_line },
};

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const char *name = strsep(&argv[i], "=");
		size_t step = 0;

		while (strcmp(steps[step].name, name) != 0)
			CHECK(++step < sizeof(steps) / sizeof(*steps));
		steps[step].run(argv[i] ? strtoul(argv[i], NULL, 10) * MIB : 0);
	}
	return ok();
}
