#include "protocol/output.h"

#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "protocol/sys.h"

#define SUFFIX ".prof"

enum { NAME_LENGTH_MAX = 64, NAME_ATTEMPTS = 10000 };

static int refuse(const struct line *path, const char *reason, struct line *problem)
{
	line_add(problem, "cannot write the capture ", path->text, ": ", reason,
		 "; choose another place with -o or PROF_OUTPUT");
	return -1;
}

/* Takes the result of opening `path`. */
static int prepare(int fd, const struct line *path, struct line *problem)
{
	struct stat status = { 0 };

	if (fd < 0)
		return refuse(path, strerror(-fd), problem);
	sys(fstat, fd, &status);
	if (!S_ISREG(status.st_mode))
		return fd;
	if (sys(flock, fd, LOCK_EX | LOCK_NB) == -EWOULDBLOCK) {
		sys(close, fd);
		return refuse(path, "another run is writing it (%p in the name keeps runs apart)",
			      problem);
	}
	return fd;
}

void output_empty(int fd)
{
	struct stat status = { 0 };

	sys(fstat, fd, &status);
	/*
	 * The capture's first write covers the one byte. A file that was cut to none is written to
	 * the disk when ext4 or XFS closes it, and both this run and the next would wait for that.
	 */
	if (S_ISREG(status.st_mode) && status.st_size)
		sys(ftruncate, fd, 1);
	if (S_ISREG(status.st_mode) && status.st_mode & 077)
		sys(fchmod, fd, status.st_mode & 0700);
}

static bool is_empty_file(const char *path)
{
	struct stat status;

	return !sys(newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) &&
	       S_ISREG(status.st_mode) && !status.st_size;
}

void output_abandon(const char *path)
{
	if (is_empty_file(path))
		sys(unlinkat, AT_FDCWD, path, 0);
}

void output_abandon_unclaimed(const char *path)
{
	if (!is_empty_file(path))
		return;

	int fd = sys_open(path, O_RDWR);

	if (!sys(flock, fd, LOCK_EX | LOCK_NB))
		output_abandon(path);
	sys(close, fd);
}

/* A file is read back for the summary. A pipe must not be, or it would outlive its real reader. */
static int open_named(const char *path)
{
	struct stat status;
	bool is_special = !sys(newfstatat, AT_FDCWD, path, &status, 0) && !S_ISREG(status.st_mode);

	return sys_open(path, is_special ? O_WRONLY : O_RDWR | O_CREAT);
}

static void add_expanded(struct line *path, const char *pattern, int pid)
{
	for (; *pattern; pattern++) {
		if (pattern[0] == '%' && pattern[1] == 'p')
			line_add_number(path, (uint64_t)pid);
		else
			line_add_bytes(path, pattern, 1);
		pattern += pattern[0] == '%' && (pattern[1] == 'p' || pattern[1] == '%');
	}
}

int output_open(const char *pattern, int pid, struct line *path, struct line *problem)
{
	if (*pattern == '-') {
		line_add(problem, "'", pattern,
			 "' looks like an option, not a name for the capture; write ./", pattern,
			 " for such a file, or /dev/stdout");
		return -1;
	}
	add_expanded(path, pattern, pid);
	return prepare(path->overflowed ? -ENAMETOOLONG : open_named(path->text), path, problem);
}

/* Keeps to characters that need no quoting in a shell. */
static void add_stem(struct line *path, const char *program, int pid)
{
	const char *name = basename(program ?: "");

	name += strspn(name, "-.");
	for (size_t i = 0; name[i] && i < NAME_LENGTH_MAX; i++) {
		char lower = (char)(name[i] | 0x20);
		bool is_plain =
			(lower >= 'a' && lower <= 'z') || strchr("0123456789+-.", name[i]) != NULL;

		line_add_bytes(path, is_plain ? &name[i] : "_", 1);
	}
	line_add(path, *name ? "." : "program.");
	line_add_number(path, (uint64_t)pid);
}

void output_foresee(const char *pattern, const char *program, int pid, struct line *path)
{
	if (pattern)
		return add_expanded(path, pattern, pid);
	add_stem(path, program, pid);
	line_add(path, SUFFIX);
}

int output_create(const char *folder, const char *program, int pid, const char *tag,
		  struct line *path, struct line *problem)
{
	int fd = -EEXIST;

	for (unsigned attempt = 1; fd == -EEXIST && attempt <= NAME_ATTEMPTS; attempt++) {
		*path = line_over(path->text, path->capacity);
		line_add(path, folder, *folder ? "/" : "");
		add_stem(path, program, pid);
		line_add(path, tag);
		if (attempt > 1) {
			line_add(path, "-");
			line_add_number(path, attempt);
		}
		line_add(path, SUFFIX);
		fd = path->overflowed ? -ENAMETOOLONG :
					sys_open(path->text, O_RDWR | O_CREAT | O_EXCL);
	}
	return prepare(fd, path, problem);
}
