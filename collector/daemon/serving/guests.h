/* The other users from whom a profd takes streams. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/socket.h>

struct guests;

/* Each name is a user, or `@` and a group; either may be a number, and commas part several. */
struct guests *guests_new(char *const *names, GError **error);
void guests_free(struct guests *guests);

typedef struct guests guests;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(guests, guests_free)

/* `guests` may be NULL for none. */
bool guests_include(const struct guests *guests, int socket, const struct ucred *peer);
