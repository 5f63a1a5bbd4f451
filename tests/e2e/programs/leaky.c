// Runs the scenes that its arguments name. Each function called lose_* leaks all that it allocates,
// and no other does, but for tangle().
//
// build: cc -O2 -g {src} -o {out} -pthread
// build: cc -O0 -g {src} -o {out}-O0 -pthread
// build: cc -O0 -g {src} -o {out}-linked -pthread -Wl,--no-as-needed,-rpath,{lib} -L{lib} -lprof
// build: cc -O0 -g {src} -o {out}-bypass -pthread -DBYPASS
// build: cc -O2 -g -shared -fPIC -DPLUGIN {src} -o {dir}/plugin.so
// build: cc -O0 -g -shared -fPIC -DPLUGIN -DBYPASS {src} -o {dir}/bypass.so
#define _GNU_SOURCE
#include <stdlib.h>

#ifdef PLUGIN
static __thread void *volatile own[1024];

void keep_in_plugin(void)
{
	own[1000] = malloc(71);
}

#ifdef BYPASS
void __libc_free(void *);

/* Without a block it makes one, and so shows up in a stack. */
void release(void *block)
{
	__libc_free(block ?: malloc(72));
}
#endif
#else
#include <dlfcn.h>
#include <libgen.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "agent/prof.h"

#define SCENE static __attribute__((noipa))
/* The compiler must assume that the block is read. */
#define USE(block)                                              \
	({                                                      \
		void *used_ = (block);                          \
		__asm__ volatile("" : : "r"(used_) : "memory"); \
		used_;                                          \
	})
#define NEW(size) USE(malloc(size))

struct node {
	struct node *next;
	void *data;
	void *far;
};

static void *volatile kept[16];
static __thread void *volatile kept_by_thread;
static sem_t ready;
static char *program;

static inline __attribute__((always_inline)) struct node *list_of(int count)
{
	struct node *head = NULL;

	while (count--) {
		struct node *node = NEW(sizeof(*node));

		*node = (struct node){ head, NULL, NULL };
		head = node;
	}
	return USE(head);
}

SCENE void lose_one(void)
{
	strcpy(NEW(6), "hello");
}

SCENE void lose_list(void)
{
	list_of(100);
}

SCENE void lose_cycle(void)
{
	struct node *head = list_of(5), *tail = head;

	while (tail->next)
		tail = tail->next;
	tail->next = head;
	USE(head);
}

SCENE void lose_sizes(void)
{
	NEW(0);
	NEW(1);
	((void *volatile *)NEW(300000))[30000] = NEW(70000);
	USE(realloc(NEW(10), 5000));
	USE(aligned_alloc(256, 512));
}

SCENE void *lose_data(void)
{
	return NEW(33);
}

/* The only pointer stays behind in a freed block, and then in that block's next life. */
SCENE void forget_data(void)
{
	for (int i = 0; i < 2; i++) {
		struct node *node = NEW(sizeof(*node));

		node->far = lose_data();
		free(USE(node));
		if (!i)
			kept[0] = NEW(sizeof(*node));
	}
}

/* glibc's arena points at the header of its top chunk, which lies in the block before it. */
SCENE void lose_last(void)
{
	NEW(100008);
}

SCENE void shapes(void)
{
	lose_one();
	lose_list();
	lose_cycle();
	lose_sizes();
	forget_data();
	lose_last();
}

/* A seeded graph with shared parts and cycles, of which some is kept. */
SCENE void tangle(void)
{
	enum { NODES = 3000, LINKS = 5 };
	void ***nodes = calloc(NODES, sizeof(*nodes));

	srandom(5);
	for (int i = 0; i < NODES; i++)
		nodes[i] = calloc(LINKS, sizeof(void *));
	for (int i = 0; i < NODES; i++)
		for (long left = i % 5 ? random() % 2 : random() % (LINKS + 1); left; left--)
			nodes[i][left - 1] = nodes[(i + NODES + random() % 41 - 20) % NODES];
	for (int i = 0; i < 6; i++)
		kept[10 + i] = nodes[i * 500];
	free(USE(nodes));
}

static void *map_page(int flags)
{
	return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
}

SCENE void roots(void)
{
	char path[4096];
	pthread_key_t key;

	kept[1] = list_of(50);
	kept[2] = (char *)NEW(200) + 101;
	kept[3] = (char *)NEW(1 << 20) + 500000;
	kept[4] = NEW(0);
	kept_by_thread = NEW(41);
	for (int i = 0; i < 40; i++)
		if (!pthread_key_create(&key, NULL))
			pthread_setspecific(key, NEW(42));
	*(void *volatile *)map_page(MAP_PRIVATE) = NEW(43);
	*(void *volatile *)map_page(MAP_SHARED) = NEW(44);
	*(void *volatile *)syscall(SYS_mmap, 0, 4096, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = NEW(45);
	putenv(strdup("TERM=dumb"));
	USE(fopen("/dev/null", "r"));
	snprintf(path, sizeof(path), "%s/plugin.so", dirname(strdupa(program)));
	((void (*)(void))dlsym(dlopen(path, RTLD_NOW), "keep_in_plugin"))();
}

/* Valgrind takes these for leaks or for errors, or cannot run them. */
SCENE void hard_roots(void)
{
	void *volatile *page = map_page(MAP_PRIVATE), *volatile *roomy = NEW(34);
	char *vast =
		mmap(NULL, 1l << 35, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	*page = NEW(46);
	mprotect((void *)page, 4096, PROT_NONE);
	roomy[malloc_usable_size((void *)roomy) / sizeof(*roomy) - 1] = NEW(47);
	kept[5] = (void *)roomy;
	if (vast != MAP_FAILED && !mprotect(vast + (1l << 34), 4096, PROT_READ | PROT_WRITE))
		*(void *volatile *)(vast + (1l << 34)) = NEW(48);
}

static void start(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	pthread_create(&thread, NULL, function, argument);
	sem_wait(&ready);
}

SCENE void *lose_in_thread(void *unused)
{
	void *volatile on_stack = NEW(51);

	(void)on_stack;
	kept_by_thread = NEW(52);
	return unused;
}

SCENE void *sleep_with_blocks(void *unused)
{
	void *volatile on_stack = NEW(53);
	struct epoll_event event;

	(void)on_stack;
	kept_by_thread = NEW(54);
	sem_post(&ready);
	epoll_wait(epoll_create1(0), &event, 1, -1);
	puts("woken");
	return unused;
}

SCENE void *finish_unjoined(void *unused)
{
	(void)unused;
	return NEW(55);
}

SCENE void threads(void)
{
	pthread_t thread;

	start(sleep_with_blocks, NEW(56));
	pthread_create(&thread, NULL, finish_unjoined, NULL);
	pthread_create(&thread, NULL, lose_in_thread, NULL);
	pthread_join(thread, NULL);
}

SCENE void *spin_with_register(void *unused)
{
	unsigned long hidden = ~(unsigned long)NEW(57);

	sem_post(&ready);
#ifdef __aarch64__
	__asm__ volatile("mvn %0, %0; mov x9, #1; str x9, %1; 1: yield; b 1b"
			 : "+r"(hidden), "=m"(kept[6])
			 :
			 : "x9");
#else
	__asm__ volatile("not %0; movq $1, %1; 1: pause; jmp 1b" : "+r"(hidden), "=m"(kept[6]));
#endif
	return unused;
}

SCENE void *keep_resizing(void *unused)
{
	void **table = NEW(800);

	for (int i = 0; i < 100; i++)
		table[i] = NEW(58);
	sem_post(&ready);
	for (size_t i = 0;; i++) {
		table = realloc(table, i % 2 ? 800 : 800 << i % 11);
		free(NEW(900));
	}
	return unused;
}

SCENE void busy_threads(void)
{
	start(spin_with_register, NULL);
	while (!kept[6])
		sched_yield();
	start(keep_resizing, NULL);
}

SCENE void *exit_when_first_has_ended(void *first)
{
	pthread_join((pthread_t)first, NULL);
	puts("ok");
	exit(0);
}

SCENE void first_ends(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, exit_when_first_has_ended, (void *)pthread_self());
	pthread_exit(NULL);
}

/* The child's blocks hang from one that it has inherited. */
static void in_child(pid_t (*split)(void))
{
	struct node *node = kept[7] = list_of(1);

	if (split() == 0) {
		node->data = list_of(10);
		lose_list();
		if (split == fork)
			forget_data();
		_exit(0);
	}
	wait(NULL);
}

SCENE void forks(void)
{
	in_child(fork);
}

SCENE void forks_bare(void)
{
	in_child(_Fork);
}

SCENE void *fork_and_fill(void *slot)
{
	if (fork() == 0) {
		*(void *volatile *)slot = NEW(59);
		lose_one();
		_exit(0);
	}
	wait(NULL);
	return NULL;
}

/* The child keeps a block in a frame of a thread that it lacks. */
SCENE void thread_forks(void)
{
	pthread_t thread;
	void *slot = NULL;

	pthread_create(&thread, NULL, fork_and_fill, &slot);
	pthread_join(thread, NULL);
}

SCENE void vforks(void)
{
	if (vfork() == 0)
		_exit(0);
	wait(NULL);
}

/* Whatever the hooks have left on the stack shows through the buffer. */
SCENE void exit_over_dead_frames(void)
{
	char buffer[16384];
	void *volatile on_stack = NEW(61);

	(void)on_stack;
	USE(buffer);
	puts("ok");
	exit(0);
}

SCENE void lose_then_exit(void)
{
	for (int i = 0; i < 3; i++)
		NEW(62);
}

SCENE void exits_quickly(void)
{
	puts("ok");
	fflush(stdout);
	quick_exit(0);
}

static void exit_now(int unused)
{
	_exit(unused & write(1, "ok\n", 3) & 0);
}

SCENE void exit_in_handler(void)
{
	void *volatile on_stack = NEW(63);

	(void)on_stack;
	sigaltstack(&(stack_t){ .ss_sp = NEW(1 << 16), .ss_size = 1 << 16 }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = exit_now, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
}

SCENE void unknown_holder(void)
{
	kept[8] = list_of(1);
}

SCENE void fill_holder(void)
{
	((struct node *)kept[8])->data = list_of(10);
}

SCENE void pauses(void)
{
	prof_pause();
}

SCENE void resumes(void)
{
	prof_resume();
}

SCENE void starts(void)
{
	prof_start();
}

SCENE void stops(void)
{
	prof_stop();
}

/* The pool's block is forgotten, but the arena beneath still holds what it points to. */
SCENE void pools(void)
{
	struct node *arena = kept[9] = list_of(1);

	prof_pool_alloc("arena", arena, &arena->data, sizeof(arena->data));
	arena->data = NEW(64);
}

SCENE void bypasses(void)
{
#ifdef BYPASS
	void __libc_free(void *);

	__libc_free(NEW(65));
#endif
}

static void *release_in_plugin(void *block)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/bypass.so", dirname(strdupa(program)));

	void *plugin = dlopen(path, RTLD_NOW);

	((void (*)(void *))dlsym(plugin, "release"))(block);
	return plugin;
}

SCENE void plugin_frees(void)
{
	release_in_plugin(NEW(3000));
}

SCENE void plugin_frees_and_goes(void)
{
	dlclose(release_in_plugin(NEW(3000)));
}

SCENE void plugin_allocates(void)
{
	release_in_plugin(NULL);
}

static void *exit_with_others(void *barrier)
{
	pthread_barrier_wait(barrier);
	exit(0);
}

SCENE void all_exit(void)
{
	static pthread_barrier_t barrier;
	pthread_t thread;

	if (write(1, "ok\n", 3) != 3)
		abort();
	pthread_barrier_init(&barrier, NULL, 3);
	for (int i = 0; i < 2; i++)
		pthread_create(&thread, NULL, exit_with_others, &barrier);
	exit_with_others(&barrier);
}

SCENE void closes(void)
{
	prctl(PR_SET_DUMPABLE, 0);
}

/* Its child traces it, as a debugger would. */
SCENE void is_traced(void)
{
	int ends[2];
	char byte;

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (pipe(ends) == 0 && fork() == 0) {
		if (ptrace(PTRACE_SEIZE, getppid(), 0, 0) == 0 && write(ends[1], "", 1) == 1)
			wait(NULL);
		_exit(0);
	}
	close(ends[1]);
	if (read(ends[0], &byte, 1) != 1)
		exit(77);
}

SCENE void is_killed(void)
{
	raise(SIGKILL);
}

SCENE void calls_exec(void)
{
	execl(program, program, "lose_one", NULL);
}

SCENE void exits_directly(void)
{
	syscall(SYS_exit_group, 0);
}

/* clang-format off */
#define SCENES(X) \
	X(lose_one) X(lose_list) X(shapes) X(roots) X(hard_roots) \
	X(threads) X(busy_threads) X(first_ends) X(forks) X(forks_bare) \
	X(vforks) X(lose_then_exit) X(exit_over_dead_frames) X(exit_in_handler) X(closes) \
	X(is_traced) X(is_killed) X(calls_exec) X(exits_directly) X(thread_forks) \
	X(unknown_holder) X(fill_holder) X(pauses) X(resumes) X(starts) \
	X(stops) X(pools) X(bypasses) X(tangle) X(all_exit) \
	X(plugin_frees) X(plugin_frees_and_goes) X(plugin_allocates) X(exits_quickly)
/* clang-format on */

int main(int argc, char **argv)
{
#define AS_ROW(name) { #name, name },
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = { SCENES(AS_ROW) };

	program = argv[0];
	sem_init(&ready, 0, 0);
	for (int i = 1; i < argc; i++)
		for (size_t j = 0; j < sizeof(scenes) / sizeof(*scenes); j++)
			if (!strcmp(argv[i], scenes[j].name))
				scenes[j].play();
	puts("ok");
	return 0;
}
#endif
