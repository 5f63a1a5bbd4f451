#include "collector/cli/screen.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "collector/base/io.h"
#include "collector/base/terminal.h"

/* The other screen, no cursor, and no wrapping of lines. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[m\033[?7h\033[?25h\033[?1049l"

enum { DEFAULT_HEIGHT = 24, SEQUENCE_WAIT_MS = 50, SEQUENCE_MAX = 16 };

static const int caught_signals[] = { SIGHUP,  SIGINT,	SIGQUIT, SIGTERM, SIGPIPE, SIGALRM,
				      SIGUSR1, SIGUSR2, SIGXCPU, SIGSEGV, SIGBUS,  SIGABRT,
				      SIGFPE,  SIGILL,	SIGTRAP, SIGTSTP, SIGCONT, SIGWINCH };

static struct {
	struct termios found;
	struct sigaction actions[G_N_ELEMENTS(caught_signals)];
	int news; /* an eventfd, which the handler uses to ask for a redraw */
	volatile sig_atomic_t is_taken;
} screen;

bool screen_is_available(void)
{
	return terminal_is_capable(STDOUT_FILENO) && isatty(STDIN_FILENO);
}

/* In the background, this stops the process until it is in front. */
static void take(void)
{
	tcdrain(STDIN_FILENO);
	if (!screen.is_taken)
		tcgetattr(STDIN_FILENO, &screen.found);

	struct termios raw = screen.found;

	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | IEXTEN);
	raw.c_iflag &= ~(tcflag_t)IXON;
	raw.c_cc[VMIN] = 1;
	raw.c_cc[VTIME] = 0;
	screen.is_taken = true;
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	io_write_all(STDOUT_FILENO, ENTER, sizeof(ENTER) - 1);
}

static void give_back(void)
{
	if (!screen.is_taken)
		return;
	io_write_all(STDOUT_FILENO, LEAVE, sizeof(LEAVE) - 1);
	tcsetattr(STDIN_FILENO, TCSANOW, &screen.found);
	screen.is_taken = false;
}

static void on_signal(int number)
{
	int saved_errno = errno;

	if (number != SIGCONT && number != SIGWINCH) {
		struct sigaction own;
		sigset_t only;

		give_back();
		sigemptyset(&only);
		sigaddset(&only, number);
		sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, &own);
		sigprocmask(SIG_UNBLOCK, &only, NULL);
		(void)raise(number);
		sigaction(number, &own, NULL);
	}
	eventfd_write(screen.news, 1);
	errno = saved_errno;
}

void screen_open(void)
{
	screen.news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	for (size_t i = 0; i < G_N_ELEMENTS(caught_signals); i++) {
		sigaction(caught_signals[i], NULL, &screen.actions[i]);
		if (screen.actions[i].sa_handler != SIG_IGN)
			sigaction(caught_signals[i],
				  &(struct sigaction){ .sa_handler = on_signal,
						       .sa_flags = SA_RESTART },
				  NULL);
	}
	take();
}

void screen_close(void)
{
	give_back();
	for (size_t i = 0; i < G_N_ELEMENTS(caught_signals); i++)
		sigaction(caught_signals[i], &screen.actions[i], NULL);
	close(screen.news);
}

unsigned screen_height(void)
{
	struct winsize size = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	return size.ws_row ?: DEFAULT_HEIGHT;
}

void screen_show(const char *lines, const char *last_line)
{
	g_autoptr(GString) text = g_string_new(NULL);
	unsigned height = screen_height();

	if (!screen.is_taken)
		take();
	for (unsigned row = 1; row <= height; row++) {
		const char *line = row < height ? lines : last_line;
		int length = (int)strcspn(line, "\n");

		/* Erased first: after a full line, erasing would take its last column too. */
		g_string_append_printf(text, "\033[%uH\033[K%.*s", row, length, line);
		if (row < height)
			lines += length + (lines[length] != 0);
	}
	io_write_all(STDOUT_FILENO, text->str, text->len);
}

static int read_byte(int timeout_ms, bool takes_news)
{
	struct pollfd sources[] = { { .fd = STDIN_FILENO, .events = POLLIN },
				    { .fd = screen.news, .events = POLLIN } };
	unsigned char byte;
	eventfd_t count;

	while (poll(sources, takes_news ? 2 : 1, timeout_ms) < 0 && errno == EINTR)
		;
	if (sources[1].revents && eventfd_read(screen.news, &count) == 0) {
		/* A shell may have reset the terminal while this was stopped. */
		take();
		return KEY_REDRAW;
	}
	if (!sources[0].revents)
		return KEY_NONE;
	return read(STDIN_FILENO, &byte, 1) == 1 ? byte : KEY_CLOSED;
}

static int read_sequence(void)
{
	static const struct {
		const char *ending;
		enum screen_key key;
	} sequences[] = {
		{ "A", KEY_UP },    { "B", KEY_DOWN },	   { "C", KEY_RIGHT },
		{ "D", KEY_LEFT },  { "H", KEY_HOME },	   { "F", KEY_END },
		{ "1~", KEY_HOME }, { "4~", KEY_END },	   { "7~", KEY_HOME },
		{ "8~", KEY_END },  { "5~", KEY_PAGE_UP }, { "6~", KEY_PAGE_DOWN },
	};
	char ending[SEQUENCE_MAX + 1] = "";
	int byte = read_byte(SEQUENCE_WAIT_MS, false);

	if (byte != '[' && byte != 'O')
		return KEY_ESCAPE;
	for (size_t length = 0; length < SEQUENCE_MAX && (!length || byte < '@'); length++)
		ending[length] = (char)(byte = read_byte(SEQUENCE_WAIT_MS, false));
	for (size_t i = 0; i < G_N_ELEMENTS(sequences); i++)
		if (g_str_equal(ending, sequences[i].ending))
			return sequences[i].key;
	return KEY_REDRAW;
}

int screen_read_key(int timeout_ms)
{
	int byte = read_byte(timeout_ms, true);

	return byte == '\033' ? read_sequence() : byte;
}
