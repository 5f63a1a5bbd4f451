#include "collector/cli/control_finder.h"

#include "collector/daemon/processes/procfs.h"
#include "collector/sampling/maps.h"

#define MEMORY_START "/memfd:" CONTROL_MEMORY_PREFIX
#define MEMORY_END " (deleted)"

/* `name` is what /proc calls some open or mapped file. */
static bool parse_memory_name(const char *name, struct tree_address *address)
{
	if (!name || !g_str_has_prefix(name, MEMORY_START) || !g_str_has_suffix(name, MEMORY_END))
		return false;

	g_autofree char *text = g_strndup(name, strlen(name) - strlen(MEMORY_END));
	g_auto(GStrv) words = g_strsplit(text + strlen(MEMORY_START), " ", 3);

	if (g_strv_length(words) != 3)
		return false;
	g_strlcpy(address->id, words[0], sizeof(address->id));
	g_strlcpy(address->abstract_name, words[1], sizeof(address->abstract_name));
	g_strlcpy(address->path, words[2], sizeof(address->path));
	return true;
}

static void add_place(GArray *places, const struct control_place *place)
{
	for (guint i = 0; i < places->len; i++)
		if (!memcmp(&g_array_index(places, struct control_place, i).address,
			    &place->address, sizeof(place->address)))
			return;
	g_array_append_vals(places, place, 1);
}

struct search {
	GArray *places;
	uint32_t pid;
};

static void add_if_tree(void *context, const struct maps_line *line)
{
	const struct search *search = context;
	struct control_place place = { .witness = search->pid };

	if (parse_memory_name(line->name, &place.address))
		add_place(search->places, &place);
}

static void add_mapped(GArray *places, uint32_t pid)
{
	maps_visit(pid, add_if_tree, &(struct search){ places, pid });
}

/* A collector has each tree's memory open, and a pidfd for each of its processes. */
static void add_if_watching(GArray *places, uint32_t collector, uint32_t pid)
{
	g_autofree char *folder = g_strdup_printf("/proc/%u/fd", collector);
	g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
	struct control_place place = { .witness = collector };
	bool is_watching = false, has_address = false;

	for (const char *fd; descriptors && (fd = g_dir_read_name(descriptors));) {
		g_autofree char *link = g_build_filename(folder, fd, NULL);
		g_autofree char *name = g_file_read_link(link, NULL);

		has_address = has_address || parse_memory_name(name, &place.address);
		is_watching =
			is_watching ||
			(name && strstr(name, "pidfd") &&
			 procfs_pid_of_pidfd(collector, (int)g_ascii_strtoll(fd, NULL, 10)) == pid);
	}
	memset(place.address.id, 0, sizeof(place.address.id));
	if (is_watching && has_address)
		add_place(places, &place);
}

static void add_watching(GArray *places, uint32_t pid)
{
	g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);

	for (const char *name; processes && (name = g_dir_read_name(processes));) {
		uint32_t other = (uint32_t)g_ascii_strtoull(name, NULL, 10);

		if (other && procfs_has_name(other, "profd"))
			add_if_watching(places, other, pid);
	}
}

GArray *control_find_places(uint32_t pid)
{
	GArray *places = g_array_new(FALSE, FALSE, sizeof(struct control_place));

	add_mapped(places, pid);
	/* A static program has no such mapping, and some programs hide theirs. */
	if (!places->len)
		add_watching(places, pid);
	/* Without pidfds, the family is what is left to go by. */
	while (!places->len && (pid = procfs_read_identity(pid).ppid))
		add_mapped(places, pid);
	return places;
}
