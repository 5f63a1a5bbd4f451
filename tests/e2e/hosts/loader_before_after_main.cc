// Allocates before the profiler's constructor and after its destructor: in preinit, in a
// library's constructor and destructor, in atexit, and in both kinds of thread destructor.
//
// build: c++ -O2 -g -shared -fPIC -DLIBRARY {src} -o {dir}/libearly.so
// build: c++ -O2 -g {src} -o {out} -pthread -L{dir} -learly -Wl,-rpath,{dir}
// expect: live-bytes in_preinit == 22
// expect: allocs in_library_constructor == 5000
// expect: live-bytes in_library_constructor == 100
// expect: live-bytes in_library_destructor == 39
// expect: live-bytes in_atexit == 56
// expect: live-bytes in_thread_local_destructor == 75
// expect: allocs in_key_destructor == 4
// expect: live-bytes in_key_destructor == 16
#include "tests/e2e/host.h"

#include <limits.h>

#ifdef LIBRARY
static void *early[5000];
int library_ready;

__attribute__((constructor)) NOINLINE void in_library_constructor()
{
	for (void *&block : early)
		block = ALLOC(100);
	library_ready = 1;
}

__attribute__((destructor)) NOINLINE void in_library_destructor()
{
	for (int i = 1; i < 5000; i++)
		free(early[i]);
	LEAK(3, 13);
	ok();
}
#else
extern int library_ready;
static pthread_key_t key;
static int key_rounds;

NOINLINE void in_preinit()
{
	LEAK(2, 11);
}
__attribute__((section(".preinit_array"), used)) static action preinit_entry = in_preinit;

NOINLINE void in_atexit()
{
	LEAK(4, 14);
}
NOINLINE void in_thread_local_destructor()
{
	LEAK(5, 15);
}
struct PerThread {
	~PerThread()
	{
		in_thread_local_destructor();
	}
};

/* Re-arms itself, so it also runs in the last round, after any other key's destructor. */
NOINLINE void in_key_destructor(void *previous)
{
	free(previous);
	key_rounds++;
	pthread_setspecific(key, ALLOC(16));
}

static void *thread_body(void *)
{
	thread_local PerThread object;
	escape(&object);
	pthread_setspecific(key, ALLOC(16));
	return nullptr;
}

int main()
{
	CHECK(library_ready && atexit(in_atexit) == 0);
	CHECK(pthread_key_create(&key, in_key_destructor) == 0);
	join(start(thread_body, nullptr, 0));
	CHECK(key_rounds == PTHREAD_DESTRUCTOR_ITERATIONS);
	return 0;
}
#endif
