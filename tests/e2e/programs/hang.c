// Hangs in the way that its argument names, and says so once it is about to.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NAMED static __attribute__((noinline))

static pthread_mutex_t accounts_mu = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal_mu = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;

NAMED void *pay(void *result)
{
	pthread_mutex_lock(&accounts_mu);
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(&journal_mu);
	return result;
}

NAMED void *audit(void *result)
{
	pthread_mutex_lock(&journal_mu);
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(&accounts_mu);
	return result;
}

NAMED void *take(void *result)
{
	pthread_mutex_lock(&accounts_mu);
	return result;
}

NAMED void *listen_in_vain(void *result)
{
	int ends[2];
	char byte;

	return pipe(ends) || read(ends[0], &byte, 1) ? NULL : result;
}

int main(int count, char **arguments)
{
	const char *way = arguments[count - 1];
	pthread_t first, second;

	pthread_barrier_init(&both_hold, NULL, 2);
	if (!strcmp(way, "self"))
		take(NULL);
	if (!strcmp(way, "exited")) {
		pthread_create(&first, NULL, take, NULL);
		pthread_join(first, NULL);
	}
	printf("%d\n", getpid());
	fflush(stdout);
	if (!strcmp(way, "cycle")) {
		pthread_create(&first, NULL, pay, NULL);
		pthread_create(&second, NULL, audit, NULL);
		return pthread_join(first, NULL);
	}
	return (strcmp(way, "read") ? take(arguments) : listen_in_vain(arguments)) == NULL;
}
