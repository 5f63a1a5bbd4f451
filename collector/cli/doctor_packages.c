#include "collector/cli/doctor_packages.h"

#include <stdlib.h>

void package_finder_clear(struct package_finder *finder)
{
	g_strfreev(finder->available);
}

char **tool_lines(const char *const *command)
{
	g_auto(GStrv) variables = g_environ_setenv(g_get_environ(), "LC_ALL", "C", TRUE);
	g_autofree char *output = NULL;

	g_spawn_sync(NULL, (char **)command, variables,
		     G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &output, NULL,
		     NULL, NULL);
	return g_strsplit(output ?: "", "\n", -1);
}

/* `libc6:amd64`, or NULL. Where /lib leads to /usr/lib, dpkg may know the file by either. */
static char *find_owner(const char *path)
{
	g_autofree char *real = realpath(path, NULL);

	/* dpkg would take these for wildcards. */
	if (!real || strpbrk(real, "*?[\\"))
		return NULL;

	const char *unmerged = g_str_has_prefix(real, "/usr/") ? real + strlen("/usr") : NULL;
	g_auto(GStrv) lines =
		tool_lines((const char *[]){ "dpkg-query", "--search", real, unmerged, NULL });

	for (char **line = lines; *line; line++) {
		size_t length = strcspn(*line, ", ");

		if (length > 1 && !g_str_has_prefix(*line, "diversion ") &&
		    !g_str_has_prefix(*line, "local "))
			return g_strndup(*line, length - ((*line)[length - 1] == ':'));
	}
	return NULL;
}

char *package_choose_debug(const char *package, const char *source, const char *const *available)
{
	g_autofree char *automatic = g_strconcat(package, "-dbgsym", NULL);
	g_autofree char *own = g_strconcat(package, "-dbg", NULL);
	g_autofree char *shared = g_strconcat(source, "-dbg", NULL);

	if (g_strv_contains(available, automatic))
		return g_steal_pointer(&automatic);
	/* The C library's has this name everywhere, also where apt has no lists yet. */
	if (g_strv_contains(available, own) || g_str_equal(package, "libc6"))
		return g_steal_pointer(&own);
	return g_strdup(g_strv_contains(available, shared) ? shared : automatic);
}

char *package_find_debug(struct package_finder *finder, const char *path, bool *is_available)
{
	g_autofree char *owner = find_owner(path);

	if (!owner)
		return NULL;

	g_auto(GStrv) names = tool_lines(
		(const char *[]){ "dpkg-query", "--show",
				  "--showformat=${Package}\n${source:Package}\n", owner, NULL });

	if (g_strv_length(names) < 2)
		return NULL;
	if (!finder->available)
		finder->available = tool_lines((const char *[]){ "apt-cache", "pkgnames", NULL });

	char *name =
		package_choose_debug(names[0], names[1], (const char *const *)finder->available);

	*is_available = g_strv_contains((const char *const *)finder->available, name);
	return name;
}

char *package_debug_archive(void)
{
	g_autofree char *system = g_get_os_info(G_OS_INFO_KEY_ID);
	g_autofree char *release = g_get_os_info(G_OS_INFO_KEY_VERSION_CODENAME);

	return release && g_strcmp0(system, "debian") == 0 ?
		       g_strdup_printf("deb http://deb.debian.org/debian-debug %s-debug main",
				       release) :
		       NULL;
}
