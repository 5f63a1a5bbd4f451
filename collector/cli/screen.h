/*
 * Screen: the whole terminal, for one command at a time. However the process ends or stops, short
 * of SIGKILL, it leaves the terminal as it found it.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Beside the bytes that are typed. */
enum screen_key {
	KEY_NONE = 256, /* the time is up */
	KEY_REDRAW,	/* the terminal was resized, or has been given back */
	KEY_CLOSED,
	KEY_ESCAPE,
	KEY_UP,
	KEY_DOWN,
	KEY_RIGHT,
	KEY_LEFT,
	KEY_HOME,
	KEY_END,
	KEY_PAGE_UP,
	KEY_PAGE_DOWN,
};

bool screen_is_available(void);
void screen_open(void);
void screen_close(void);

unsigned screen_height(void);
/* Shows as many of the lines as fit, and `last_line` at the bottom. */
void screen_show(const char *lines, const char *last_line);

/* A byte or an enum screen_key. */
int screen_read_key(int timeout_ms);
