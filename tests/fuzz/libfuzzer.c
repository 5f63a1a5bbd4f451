/* With no arguments, lists the targets. Otherwise the first is --target=NAME, and then come
 * libFuzzer's, or --seeds=FOLDER and captures to make more seeds of. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/captures.h"

/* NOLINTBEGIN(readability-identifier-naming): libFuzzer's names */
int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

#define AS_POINTER(name) &fuzz_##name,
static const struct fuzz_target *const targets[] = { FUZZ_TARGETS(AS_POINTER) };
static const struct fuzz_target *target;

/* In place of GLib's, which on purpose leaks its list of these each time that it outgrows it. */
const char *g_intern_string(const char *text)
{
	static GMutex lock;
	static GStringChunk *texts;

	g_mutex_lock(&lock);
	texts = texts ?: g_string_chunk_new(1 << 16);
	text = text ? g_string_chunk_insert_const(texts, text) : NULL;
	g_mutex_unlock(&lock);
	return text;
}

static const char *value_of(const char *argument, const char *prefix)
{
	return argument && g_str_has_prefix(argument, prefix) ? argument + strlen(prefix) : NULL;
}

static void write_seeds(const char *folder, char **captures)
{
	g_autoptr(GPtrArray) seeds = fuzz_seeds(target);

	for (; *captures && target == &fuzz_capture; captures++)
		captures_add_seeds(seeds, *captures);
	for (guint i = 0; i < seeds->len; i++) {
		g_autofree char *path = g_strdup_printf("%s/seed-%u", folder, i);
		const GByteArray *seed = seeds->pdata[i];

		g_assert_true(g_file_set_contents_full(path, (const char *)seed->data, seed->len,
						       G_FILE_SET_CONTENTS_NONE, 0600, NULL));
	}
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED const int *argc, char ***argv)
{
	const char *name = value_of((*argv)[1], "--target=");

	for (size_t i = 0; i < G_N_ELEMENTS(targets); i++)
		if (g_strcmp0(name, targets[i]->name) == 0)
			target = targets[i];
	if (!target) {
		for (size_t i = 0; i < G_N_ELEMENTS(targets); i++)
			puts(targets[i]->name);
		exit((*argv)[1] ? EXIT_FAILURE : EXIT_SUCCESS);
	}

	const char *folder = value_of((*argv)[2], "--seeds=");

	if (folder) {
		write_seeds(folder, *argv + 3);
		exit(EXIT_SUCCESS);
	}
	fuzz_abort_at_warnings();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	fuzz_run(target, bytes, size);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
	if (seed % 4 == 0 || (!target->mutate && seed % 4 != 1))
		return LLVMFuzzerMutate(bytes, size, capacity);

	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autoptr(GByteArray) input = g_byte_array_append(g_byte_array_new(), bytes, (guint)size);

	fuzz_mutate(target, input, random);
	if (!input->len || input->len > capacity)
		return size;
	memcpy(bytes, input->data, input->len);
	return input->len;
}
/* NOLINTEND(readability-identifier-naming) */
