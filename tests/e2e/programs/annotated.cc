// Each line that a test looks for ends in a mark. With an argument it computes until it has used
// that many milliseconds of CPU time.
#include <cstdio>
#include <cstdlib>
#include <ctime>

#define KEEP __attribute__((noipa))

void *volatile sink;
volatile int never;

static inline __attribute__((always_inline)) void inlined(int count)
{
	for (int i = 0; i < count; i++)
		sink = malloc(8); // in-inlined
}

KEEP void helper(int count)
{
	for (int i = 0; i < count; i++)
		sink = malloc(100);
}

KEEP __attribute__((cold)) void complain()
{
	puts("complaint");
}

KEEP void mixed(void (*indirect)(int))
{
	for (int i = 0; i < 10; i++)
		sink = malloc(16); // direct
	helper(20);		   // call
	inlined(30);		   // inlined-call
	if (never) {
		complain();
		complain();
	}
	indirect(40); // indirect
	sink = nullptr;
} // end-of-mixed

KEEP void other_host()
{
	inlined(5);
}

KEEP void recurse(int depth)
{
	sink = malloc(1); // at-each-level
	if (depth)
		recurse(depth - 1); // recursion
	sink = nullptr;
}

KEEP void overloaded(int)
{
	sink = malloc(1);
}

KEEP void overloaded(const char *)
{
	for (int i = 0; i < 2; i++)
		sink = malloc(1);
}

template <typename T> KEEP void generic()
{
	sink = malloc(sizeof(T));
}

KEEP void spin(long milliseconds)
{
	while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
		asm volatile("mov $1000000, %%ecx; 1: dec %%ecx; jnz 1b" : : : "ecx"); // hot-loop
}

int main(int argc, char **argv)
{
	mixed(helper);
	other_host();
	recurse(9);
	overloaded(1);
	overloaded("");
	generic<char>();
	generic<double>();
	if (argc > 1)
		spin(atol(argv[1]));
	puts("ok");
}
