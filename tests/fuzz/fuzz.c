#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "collector/base/io.h"

enum { RUN_MAX = 64 };

static void log_and_abort(G_GNUC_UNUSED const char *domain, GLogLevelFlags level,
			  const char *message, G_GNUC_UNUSED void *data)
{
	if (level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING)) {
		dprintf(STDERR_FILENO, "%s\n", message);
		abort();
	}
}

void fuzz_abort_at_warnings(void)
{
	g_log_set_default_handler(log_and_abort, NULL);
}

GPtrArray *fuzz_seeds(const struct fuzz_target *target)
{
	GPtrArray *seeds = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);

	target->add_seeds(seeds);
	return seeds;
}

GByteArray *fuzz_new_seed(GPtrArray *seeds)
{
	g_ptr_array_add(seeds, g_byte_array_new());
	return seeds->pdata[seeds->len - 1];
}

bool fuzz_run(const struct fuzz_target *target, const uint8_t *bytes, size_t size)
{
	g_autofree uint8_t *copy = g_memdup2(bytes, size);

	return size && target->run(cursor_over(copy, size));
}

uint64_t fuzz_number(GRand *random)
{
	static const unsigned edges[] = { 8, 16, 31, 32, 48, 53, 60, 62, 63, 64 };
	unsigned bits = g_rand_boolean(random) ? edges[g_rand_int(random) % G_N_ELEMENTS(edges)] :
						 g_rand_int(random) % 64;

	if (g_rand_boolean(random))
		return g_rand_int(random) % 12;
	return (bits < 64 ? UINT64_C(1) << bits : 0) + g_rand_int(random) % 4 - 2;
}

void fuzz_splice(GByteArray *bytes, guint at, guint removed, const void *added, guint size)
{
	g_autofree void *copy = g_memdup2(added, size);
	guint rest = bytes->len - at - removed;

	g_byte_array_set_size(bytes, MAX(bytes->len, at + size + rest));
	memmove(bytes->data + at + size, bytes->data + at + removed, rest);
	if (size)
		memcpy(bytes->data + at, copy, size);
	g_byte_array_set_size(bytes, at + size + rest);
}

static void mutate_bytes(GByteArray *input, GRand *random)
{
	guint at = g_rand_int(random) % input->len, left = input->len - at;
	guint run = 1 + g_rand_int(random) % MIN(left, RUN_MAX);
	guint width = 1u << g_rand_int(random) % 4;
	uint64_t number = fuzz_number(random);
	char digits[24];

	switch (g_rand_int(random) % 8) {
	case 0:
		input->data[at] = (uint8_t)g_rand_int(random);
		break;
	case 1:
		input->data[at] += g_rand_boolean(random) ? 1 : -1;
		break;
	case 2:
		fuzz_splice(input, at, run, NULL, 0);
		break;
	case 3:
		fuzz_splice(input, g_rand_int(random) % input->len, 0, input->data + at, run);
		break;
	case 4:
		fuzz_splice(
			input, at, 1, digits,
			(guint)g_snprintf(digits, sizeof(digits), "%" G_GUINT64_FORMAT, number));
		break;
	default:
		memcpy(input->data + at, &number, MIN(left, width));
	}
}

void fuzz_mutate(const struct fuzz_target *target, GByteArray *input, GRand *random)
{
	if (input->len)
		(target->mutate && g_rand_int(random) % 8 ? target->mutate : mutate_bytes)(input,
											   random);
}

struct cursor fuzz_next_piece(struct cursor *input)
{
	const uint8_t *cut = memmem(input->next, cursor_left(input), FUZZ_CUT, strlen(FUZZ_CUT));
	struct cursor piece = cursor_over(input->next, (size_t)((cut ?: input->end) - input->next));

	input->next = cut ? cut + strlen(FUZZ_CUT) : input->end;
	return piece;
}

void fuzz_empty_folder(void)
{
	g_autoptr(GDir) folder = g_dir_open(fuzz_folder(), 0, NULL);

	for (const char *name; (name = g_dir_read_name(folder));) {
		g_autofree char *path = g_build_filename(fuzz_folder(), name, NULL);

		unlink(path);
	}
}

static void remove_folder(void)
{
	fuzz_empty_folder();
	rmdir(fuzz_folder());
}

const char *fuzz_folder(void)
{
	static char *folder;

	if (!folder) {
		folder = g_dir_make_tmp("prof-fuzz-XXXXXX", NULL);
		g_assert_nonnull(folder);
		atexit(remove_folder);
	}
	return folder;
}

const char *fuzz_path(const char *name)
{
	g_autofree char *path = g_build_filename(fuzz_folder(), name, NULL);

	return g_intern_string(path);
}

const char *fuzz_write(const char *name, const void *bytes, size_t size)
{
	const char *path = fuzz_path(name);

	/* A file system may send a file that is written over to the disk at once. */
	unlink(path);

	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	g_assert_true(fd >= 0 && io_write_all(fd, bytes, size));
	close(fd);
	return path;
}
