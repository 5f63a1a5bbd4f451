/* pingpong CPU CPU: two threads pass a byte back and forth, and do little but sleep and wake. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROUNDS = 50000 };

static int there[2], back[2];

static void move_to(const char *cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(atoi(cpu), &one);
	if (sched_setaffinity(0, sizeof(one), &one) != 0)
		exit(1);
}

static void *echo(void *cpu)
{
	move_to(cpu);
	for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
		;
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	char byte = 0;

	if (argc != 3 || pipe(there) || pipe(back) || pthread_create(&thread, NULL, echo, argv[2]))
		return 1;
	move_to(argv[1]);
	for (int round = 0; round < ROUNDS; round++)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			return 1;
	return 0;
}
