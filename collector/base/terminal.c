#include "collector/base/terminal.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { MIN_WIDTH = 40, DEFAULT_WIDTH = 120, MAX_WIDTH = 1000 };

static const char *nonempty_variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

static unsigned probe_width(int fd)
{
	const char *columns = nonempty_variable("COLUMNS");
	struct winsize size;
	guint64 width = DEFAULT_WIDTH;

	if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col)
		width = size.ws_col;
	else if (columns)
		g_ascii_string_to_unsigned(columns, 10, 1, G_MAXUINT, &width, NULL);
	return CLAMP(width, MIN_WIDTH, MAX_WIDTH);
}

bool terminal_is_capable(int fd)
{
	return isatty(fd) && g_strcmp0(getenv("TERM"), "dumb") != 0;
}

bool terminal_locale_is_utf8(void)
{
	const char *locale = nonempty_variable("LC_ALL")	   ?:
				     nonempty_variable("LC_CTYPE") ?:
								     nonempty_variable("LANG");

	return locale && (strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"));
}

struct terminal terminal_probe(int fd, bool allow_color)
{
	return (struct terminal){
		.width = probe_width(fd),
		.color = allow_color && !nonempty_variable("NO_COLOR") && terminal_is_capable(fd),
		.utf8 = terminal_locale_is_utf8(),
	};
}
