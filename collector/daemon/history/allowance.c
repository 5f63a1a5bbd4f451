#include "collector/daemon/history/allowance.h"

#include <sys/resource.h>
#include <sys/statvfs.h>

/* Little enough to be condensed quickly, as it will have to be again and again. */
#define FALLBACK_SHARE 4
#define FALLBACK_MIN_BYTES (256u << 10)
#define MARKS_PER_FILE 1024
#define FLUSHES_PER_FILE 16

struct mark {
	uint64_t time_ns, written;
};

/* With room for what is written until that is noticed. */
static uint64_t first_due_bytes(const struct allowance *allowance)
{
	return allowance->keep_bytes - allowance->keep_bytes / 8;
}

void allowance_init(struct allowance *allowance, uint64_t keep_bytes)
{
	struct rlimit limit = { .rlim_cur = RLIM_INFINITY };

	getrlimit(RLIMIT_FSIZE, &limit);
	*allowance = (struct allowance){ .keep_bytes = keep_bytes,
					 .most_bytes = limit.rlim_cur,
					 .marks = g_array_new(FALSE, FALSE, sizeof(struct mark)) };
	allowance->due_bytes = first_due_bytes(allowance);
}

void allowance_deinit(struct allowance *allowance)
{
	g_array_unref(allowance->marks);
}

static void add_mark(struct allowance *allowance, uint64_t time_ns)
{
	GArray *marks = allowance->marks;
	uint64_t last = marks->len ? g_array_index(marks, struct mark, marks->len - 1).written : 0;

	if (allowance->written - last > allowance->size / MARKS_PER_FILE)
		g_array_append_vals(marks, &(struct mark){ time_ns, allowance->written }, 1);
}

static bool fall_back(struct allowance *allowance, enum capture_keep_cause cause,
		      const char *remark)
{
	uint64_t keep_bytes = MAX(allowance->size / FALLBACK_SHARE, FALLBACK_MIN_BYTES);

	/* A round figure, since people will read it. */
	keep_bytes = (uint64_t)1 << (g_bit_storage(keep_bytes) - 1);
	if (allowance->keep_bytes && keep_bytes >= allowance->keep_bytes)
		return false;
	allowance->keep_bytes = allowance->due_bytes = keep_bytes;
	allowance->cause = cause;
	allowance->remark = remark;
	return true;
}

bool allowance_note(struct allowance *allowance, int fd, uint64_t size, uint64_t table_bytes,
		    uint64_t time_ns)
{
	struct statvfs disk;

	if (size == allowance->size)
		return false;
	allowance->written += size - allowance->size;
	allowance->size = size;
	add_mark(allowance, time_ns);
	if (!allowance->keep_bytes &&
	    (size >= ALLOWANCE_LIMIT || table_bytes >= ALLOWANCE_TABLES_LIMIT))
		return fall_back(allowance, CAPTURE_KEEP_LIMIT, "");
	/* The rest is room for what is written until the file is replaced. */
	if (size >= allowance->most_bytes / 2)
		return fall_back(allowance, CAPTURE_KEEP_LIMIT,
				 ", which is half of what ulimit -f allows");
	/* It takes no more than it leaves. Some file systems give no figures. */
	return size >= (uint64_t)FALLBACK_MIN_BYTES * FALLBACK_SHARE && fstatvfs(fd, &disk) == 0 &&
	       disk.f_blocks && (uint64_t)disk.f_bavail * disk.f_frsize < size &&
	       fall_back(allowance, CAPTURE_KEEP_DISK, " and its disk is nearly full");
}

bool allowance_wants_flush(const struct allowance *allowance, uint64_t unflushed_bytes)
{
	return unflushed_bytes >=
	       MIN(allowance->keep_bytes ?: UINT64_MAX, allowance->most_bytes) / FLUSHES_PER_FILE;
}

uint64_t allowance_choose_border(struct allowance *allowance, uint64_t time_ns)
{
	uint64_t half = allowance->keep_bytes / 2;
	uint64_t wanted = MAX(half - MIN(allowance->fixed_bytes, half), half / 4);
	GArray *marks = allowance->marks;
	guint first = 0;

	while (first < marks->len &&
	       allowance->written - g_array_index(marks, struct mark, first).written > wanted)
		first++;
	g_array_remove_range(marks, 0, first);

	struct mark border = marks->len ? g_array_index(marks, struct mark, 0) :
					  (struct mark){ time_ns, allowance->written };

	allowance->kept_bytes = allowance->written - border.written;
	return border.time_ns;
}

void allowance_restart(struct allowance *allowance, uint64_t size)
{
	allowance->size = size;
	allowance->fixed_bytes = size - MIN(allowance->kept_bytes, size);
	allowance->kept_bytes = 0;
	/* Names and sums may not fit by themselves, and must not be rewritten without end. */
	allowance->due_bytes =
		MAX(first_due_bytes(allowance), size + MAX(size, allowance->keep_bytes) / 4);
}
