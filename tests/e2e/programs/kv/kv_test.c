/* Runs the test that its first argument names. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kv.h"

enum { KEYS = 1000, LOOKUPS = 100000, THREADS = 4 };

static void fill(struct kv *kv)
{
	char key[16];

	for (int i = 0; i < KEYS; i++) {
		snprintf(key, sizeof(key), "k%d", i);
		kv_put(kv, key, "first");
	}
}

static void *fill_own_table(void *unused)
{
	struct kv *kv = kv_new();

	fill(kv);
	kv_free(kv);
	return unused;
}

static void run_threads(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, fill_own_table, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* What it allocates depends on the length of the path. */
static void use_file(struct kv *kv, const char *path, const char *mode)
{
	FILE *file = fopen(path, mode);

	if (!file)
		abort();
	kv_put(kv, "path", path);
	if (*mode == 'w')
		fputs(kv_get(kv, "k1"), file);
	else if (fgetc(file) == EOF)
		abort();
	fclose(file);
}

int main(int argc, char **argv)
{
	const char *test = argc > 1 ? argv[1] : "put";
	struct kv *kv = kv_new();

	fill(kv);
	for (int i = 0; !strcmp(test, "get") && i < LOOKUPS; i++)
		if (!kv_get(kv, "k500"))
			abort();
	if (!strcmp(test, "overwrite"))
		kv_put(kv, "k7", "second");
	if (!strcmp(test, "threads"))
		run_threads();
	if (!strcmp(test, "load") || !strcmp(test, "save"))
		use_file(kv, argv[2], *test == 's' ? "w" : "r");
	kv_free(kv);
	puts("ok");
	return 0;
}
