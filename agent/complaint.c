#include "agent/complaint.h"

#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "protocol/sys.h"

static struct stat first_stderr;

void complaint_init(void)
{
	sys(fstat, STDERR_FILENO, &first_stderr);
}

/* A path, or what a far profd has said, must not steer the terminal. */
static void blank_controls(char *text)
{
	for (unsigned char *at = (unsigned char *)text; *at; at++) {
		if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
			at[0] = at[1] = '?';
		else if (*at < ' ' || *at == 0x7f)
			*at = '?';
	}
}

void complain(const struct line *problem)
{
	struct stat now;
	struct iovec parts[] = { { "prof: ", 6 }, { problem->text, problem->length }, { "\n", 1 } };

	blank_controls(problem->text);
	if (!sys(fstat, STDERR_FILENO, &now) && now.st_dev == first_stderr.st_dev &&
	    now.st_ino == first_stderr.st_ino)
		sys(writev, STDERR_FILENO, parts, LENGTH(parts));
}
