#include "collector/symbols/jit_file.h"

#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "collector/symbols/jit_formats.h"

#define NS_PER_S INT64_C(1000000000)
#define MAX_BYTES_READ (UINT64_C(4) << 30)

/* What a parser needs of an entry must fit the window. */
enum { WINDOW_SIZE = 1 << 20, LANDMARK_SIZE = 64 };

struct jit_file {
	jit_format *parse;
	struct jit_parser parser;
	int fd;
	struct stat seen;    /* at the last update */
	uint64_t next_entry; /* may lie beyond the end */
	uint64_t bytes_read;
	uint64_t complete_ns; /* all that was loaded before then has been read */
	/* The last bytes read. If they change, the file was written anew. */
	uint64_t landmark_offset;
	size_t landmark_size;
	uint8_t landmark[LANDMARK_SIZE];
};

static int64_t to_ns(struct timespec time)
{
	/* A file may claim any time. */
	return CLAMP(time.tv_sec, 0, INT64_MAX / NS_PER_S / 2) * NS_PER_S + time.tv_nsec;
}

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return to_ns(now);
}

uint64_t jit_now_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

/* A file's time is rounded down: to the kernel's tick, or by some file systems to seconds. */
static uint64_t written_by_ns(const struct stat *status)
{
	struct timespec tick;

	clock_getres(CLOCK_REALTIME_COARSE, &tick);

	int64_t rounding_ns = 2 * (status->st_mtim.tv_nsec ? to_ns(tick) : NS_PER_S);
	int64_t age_ns = read_clock(CLOCK_REALTIME) - to_ns(status->st_mtim) - rounding_ns;
	int64_t now_ns = read_clock(CLOCK_MONOTONIC);

	return now_ns - CLAMP(age_ns, 0, now_ns);
}

struct jit_file *jit_file_new(enum jit_file_kind kind, uint64_t start_ns)
{
	struct jit_file *file = g_new0(struct jit_file, 1);

	file->parse = kind == JIT_FILE_DUMP ? jitdump_parse : perf_map_parse;
	file->parser = (struct jit_parser){ .table = jit_table_new(), .start_ns = start_ns };
	file->fd = -1;
	return file;
}

static void close_file(struct jit_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	file->fd = -1;
}

void jit_file_free(struct jit_file *file)
{
	close_file(file);
	g_bytes_unref(file->parser.lines);
	jit_table_free(file->parser.table);
	g_free(file);
}

/* A file that is written anew lists code that may have been loaded long before. */
static void start_over(struct jit_file *file)
{
	file->next_entry = 0;
	file->landmark_size = 0;
	file->complete_ns = file->parser.written.last_ns;
}

void jit_file_follow(struct jit_file *file, int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0 || written_by_ns(&status) < file->parser.start_ns) {
		close(fd);
		return;
	}
	close_file(file);
	start_over(file);
	file->fd = fd;
	file->seen = (struct stat){ 0 };
	jit_file_update(file);
}

bool jit_file_is_missing(const struct jit_file *file)
{
	return file->fd < 0 || !file->seen.st_nlink;
}

static bool has_landmark(const struct jit_file *file)
{
	uint8_t bytes[LANDMARK_SIZE];

	return pread(file->fd, bytes, file->landmark_size, (off_t)file->landmark_offset) ==
		       (ssize_t)file->landmark_size &&
	       !memcmp(bytes, file->landmark, file->landmark_size);
}

/* Returns what the parser said of the last entry. */
static int64_t parse_window(struct jit_file *file, struct cursor window)
{
	int64_t size;

	file->landmark_size = MIN(cursor_left(&window), LANDMARK_SIZE);
	file->landmark_offset = file->next_entry + cursor_left(&window) - file->landmark_size;
	memcpy(file->landmark, window.end - file->landmark_size, file->landmark_size);
	do {
		file->parser.is_at_start = !file->next_entry;
		size = file->parse(&file->parser, window);
		if (size > 0) {
			file->next_entry += size;
			cursor_take(&window, size);
		}
	} while (size > 0 && cursor_left(&window));
	return size;
}

/* False if the file is damaged or too large. */
static bool read_entries(struct jit_file *file, uint64_t end)
{
	g_autofree uint8_t *window = g_malloc(MIN(end, WINDOW_SIZE));

	while (file->next_entry < end && !jit_table_is_blind(file->parser.table)) {
		uint64_t start = file->next_entry;
		ssize_t size = pread(file->fd, window, MIN(end - start, WINDOW_SIZE), (off_t)start);

		if (size <= 0)
			break;
		file->bytes_read += size;
		if (file->bytes_read > MAX_BYTES_READ ||
		    parse_window(file, cursor_over(window, size)) == JIT_ENTRY_DAMAGED)
			return false;
		if (file->next_entry == start)
			return size < WINDOW_SIZE;
	}
	return true;
}

void jit_file_update(struct jit_file *file)
{
	uint64_t now_ns = jit_now_ns();
	struct stat status;

	if (file->fd < 0 || fstat(file->fd, &status) != 0)
		return;
	if (status.st_size != file->seen.st_size ||
	    to_ns(status.st_mtim) != to_ns(file->seen.st_mtim)) {
		if (!has_landmark(file))
			start_over(file);
		file->parser.written =
			(struct jit_span){ file->complete_ns,
					   MAX(written_by_ns(&status), file->complete_ns + 1) };
		if (!read_entries(file, status.st_size))
			jit_table_go_blind(file->parser.table, file->complete_ns);
	}
	file->seen = status;
	if (status.st_size && !jit_file_is_behind(file))
		file->complete_ns = now_ns;
}

bool jit_file_is_behind(const struct jit_file *file)
{
	return file->fd >= 0 && file->next_entry != (uint64_t)file->seen.st_size;
}

const struct jit_table *jit_file_table(const struct jit_file *file)
{
	return file->parser.table;
}
