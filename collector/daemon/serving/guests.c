#include "collector/daemon/serving/guests.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>

#include "collector/base/error.h"

struct guests {
	GHashTable *users, *groups; /* sets of ids */
};

static bool add_name(struct guests *guests, const char *name, GError **error)
{
	bool is_group = *name == '@';
	const struct passwd *user = is_group ? NULL : getpwnam(name);
	const struct group *group = is_group ? getgrnam(name + 1) : NULL;
	guint64 id = user ? user->pw_uid : group ? group->gr_gid : 0;

	if (!user && !group &&
	    !g_ascii_string_to_unsigned(name + is_group, 10, 0, G_MAXUINT32 - 1, &id, NULL))
		return error_set(error, "--allow takes a user or @group, and there is no %s '%s'",
				 is_group ? "group" : "user", name + is_group);
	g_hash_table_add(is_group ? guests->groups : guests->users, GUINT_TO_POINTER(id));
	return true;
}

struct guests *guests_new(char *const *names, GError **error)
{
	g_autoptr(guests) guests = g_new(struct guests, 1);

	*guests = (struct guests){ g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL) };
	for (; *names; names++) {
		g_auto(GStrv) parts = g_strsplit(*names, ",", -1);

		for (char **part = parts; *part; part++)
			if (!add_name(guests, g_strstrip(*part), error))
				return NULL;
	}
	return g_steal_pointer(&guests);
}

void guests_free(struct guests *guests)
{
	g_hash_table_unref(guests->users);
	g_hash_table_unref(guests->groups);
	g_free(guests);
}

static bool is_in_group(const struct guests *guests, int socket, gid_t first_group)
{
	g_autofree gid_t *groups = g_new(gid_t, NGROUPS_MAX + 1);
	socklen_t size = NGROUPS_MAX * sizeof(gid_t);

	groups[0] = first_group;
	if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &size) != 0)
		size = 0;
	for (size_t i = 0; i <= size / sizeof(gid_t); i++)
		if (g_hash_table_contains(guests->groups, GUINT_TO_POINTER(groups[i])))
			return true;
	return false;
}

bool guests_include(const struct guests *guests, int socket, const struct ucred *peer)
{
	return guests && (g_hash_table_contains(guests->users, GUINT_TO_POINTER(peer->uid)) ||
			  is_in_group(guests, socket, peer->gid));
}
