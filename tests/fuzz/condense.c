/*
 * A capture through the collector's condensing of its own file. The choices are the border in
 * milliseconds, which entries are still in use, and an enum manner.
 */
#include <fcntl.h>

#include "tests/fuzz/captures.h"
#include "tests/fuzz/commands.h"
#include "tests/unit/chunks.h"
#include "tests/unit/condensed.h"

enum manner {
	STARTS_PERIOD = 1 << 0,
	TWICE = 1 << 1,
	IN_PLACE_OF_SAMPLE = 1 << 2, /* which is what the collector has written */
};

enum { NS_PER_MS = 1000000 };

static bool condense_file(const char *from, const char *written, const char *to, uint64_t border_ns,
			  uint8_t in_use, bool starts_period)
{
	g_autoptr(capture) known = capture_open(fuzz_path(written), NULL);

	if (!known)
		return false;

	int from_fd = open(fuzz_path(from), O_RDONLY | O_CLOEXEC);
	int to_fd = open(fuzz_write(to, NULL, 0), O_RDWR | O_CLOEXEC);
	g_autoptr(capture_writer) writer = capture_writer_new(to_fd);
	g_autoptr(GError) error = NULL;
	struct condensing condensing = condensing_of(known, from_fd, in_use);

	condensing.to = writer;
	condensing.border_ns = border_ns;
	condensing.starts_period = starts_period;

	bool is_done = condense(&condensing, &error);

	g_assert_true(is_done == !error);
	if (is_done) {
		g_autoptr(capture) result = capture_open_fd(to_fd, to, &error);

		g_assert_no_error(error);
	}
	condensing_clear(&condensing);
	close(from_fd);
	close(to_fd);
	return is_done;
}

static bool run(struct cursor input)
{
	uint64_t border_ns = (uint64_t)fuzz_byte(&input) * NS_PER_MS;
	uint8_t in_use = fuzz_byte(&input), manner = fuzz_byte(&input);
	g_autoptr(GByteArray) file = captures_pack(input);

	fuzz_write("in", file->data, file->len);
	if (manner & IN_PLACE_OF_SAMPLE)
		captures_write_sample("sample");
	if (!condense_file("in", manner & IN_PLACE_OF_SAMPLE ? "sample" : "in", "once", border_ns,
			   in_use, manner & STARTS_PERIOD))
		return false;
	if (manner & TWICE)
		g_assert_true(condense_file("once", "once", "twice", 2 * border_ns, in_use, false));
	commands_run(manner & TWICE ? "report --json @twice" : "report --json @once");
	return true;
}

static void add_seeds(GPtrArray *seeds)
{
	g_autoptr(GByteArray) file = captures_load(captures_write_sample("seed")),
			      records = records_of(file);

	for (int manner = 0; manner < 2 * IN_PLACE_OF_SAMPLE; manner++)
		g_byte_array_append(PUT(fuzz_new_seed(seeds), uint8_t, 25 + 15 * manner,
					manner < TWICE ? UINT8_MAX : 6, manner),
				    records->data, records->len);
}

const struct fuzz_target fuzz_condense = { "condense", run, add_seeds, captures_mutate };
