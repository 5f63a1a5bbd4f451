#include "collector/analysis/gate/test_sites.h"

#include "collector/analysis/names.h"
#include "collector/base/pairs.h"
#include "collector/base/text.h"

enum { SITE_NAME_MAX = 1024, MAX_STEPS = 64 };

/* Ways into libc that allocate by the locale, time zone, environment, paths or kind of file. */
static const char *const system_entries[] = {
	"setlocale", "newlocale",  "duplocale",	     "iconv",	    "gettext",	  "textdomain",
	"strerror",  "perror",	   "getpw",	     "getgr",	    "gethost",	  "getaddr",
	"getname",   "getserv",	   "getifaddr",	     "getlogin",    "tzset",	  "tz_",
	"localtime", "gmtime",	   "mktime",	     "ctime",	    "strftime",	  "setenv",
	"putenv",    "environ",	   "getcwd",	     "current_dir", "realpath",	  "canonicalize",
	"opendir",   "scandir",	   "glob",	     "backtrace",   "dlopen",	  "dlerror",
	"dlsym",     "dlclose",	   "pthread_create", "thrd_create", "getattr_np", "wcsmbs",
	"gconv",     "doallocate",
};

struct key {
	const struct test *test;
	const char *name;
	uint32_t source, line, via;
};

struct entry {
	struct key key;
	guint index; /* among the test's sites */
};

struct collection {
	const struct profile *profile;
	const struct capture *capture;
	GHashTable *by_test, *entries;
	GHashTable *site_names;	      /* by two functions and a flag */
	const char **names, **files;  /* by function and by source; NULL until met */
	const uint32_t *system_nodes; /* see find_system_nodes() */
};

static guint key_hash(const void *data)
{
	const struct key *key = data;

	return HASH_OF(g_direct_hash(key->test), g_direct_hash(key->name), key->source, key->line,
		       key->via);
}

static gboolean key_equal(const void *left, const void *right)
{
	const struct key *a = left, *b = right;

	return a->test == b->test && a->name == b->name && a->source == b->source &&
	       a->line == b->line && a->via == b->via;
}

/* Without what the compiler adds to a copy that it has specialised: `.constprop.0`, `.cold`. */
static char *without_clone_suffix(char *name)
{
	static const char *const marks[] = { ".constprop", ".isra",	".part.",
					     ".cold",	   ".lto_priv", ".llvm." };

	for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
		char *mark = strstr(name, marks[i]);

		if (mark && mark > name)
			*mark = 0;
	}
	return name;
}

/* A function without a symbol goes by its module, since its address changes with each build. */
static const char *function_name(struct collection *collection, uint32_t index)
{
	const struct capture *capture = collection->capture;
	const struct capture_function *function = &capture->functions[index];

	if (!collection->names[index]) {
		g_autofree char *name =
			function->named ?
				without_clone_suffix(name_shorten(function->name)) :
			function->module ?
				g_strdup_printf(
					"(%s)",
					text_basename(capture->modules[function->module].path)) :
				g_strdup(*function->name ? function->name : "[unknown]");

		/* Each of its callers gets a copy. */
		name[strnlen(name, SITE_NAME_MAX)] = 0;
		collection->names[index] = g_intern_string(name);
	}
	return collection->names[index];
}

static struct site_call call_at(struct collection *collection, uint32_t index)
{
	const struct capture_place *place = &collection->capture->places[index];
	const char *path = collection->capture->sources[place->source].path;

	if (*path && !collection->files[place->source])
		collection->files[place->source] = g_intern_string(path);
	return (struct site_call){ function_name(collection, place->function),
				   collection->files[place->source], place->line };
}

bool test_site_source_is_foreign(const char *path)
{
	static const char *const starts[] = { "/usr/include/", "/usr/lib/", "/usr/src/rustc-",
					      "/rustc/", "/rust/deps/" };

	for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
		if (g_str_has_prefix(path, starts[i]))
			return true;
	return strstr(path, "/.cargo/") || strstr(path, "/cargo/registry/");
}

static bool is_system_place(const struct capture *capture, const struct capture_place *place)
{
	const struct capture_function *function = &capture->functions[place->function];
	const char *module = text_basename(capture->modules[function->module].path);
	const char *source = capture->sources[place->source].path;

	for (size_t i = 0; function->named && g_str_has_prefix(module, "libc.so") &&
			   i < G_N_ELEMENTS(system_entries);
	     i++)
		if (strstr(function->name, system_entries[i]))
			return true;
	/* Rust's test harness goes by the number of cores, the terminal and the timing. */
	return g_str_has_prefix(module, "ld-linux") ||
	       (test_site_source_is_foreign(source) && strstr(source, "/library/test/"));
}

/* By node: the nearest one from there outwards with such a place, or 0. */
static uint32_t *find_system_nodes(const struct capture *capture)
{
	g_autofree bool *has_one = g_new0(bool, capture->place_count);
	uint32_t *nearest = g_new0(uint32_t, capture->node_count);

	for (uint32_t i = 1; i < capture->place_count; i++)
		has_one[i] = has_one[capture->places[i].caller] ||
			     is_system_place(capture, &capture->places[i]);
	for (uint32_t i = 1; i < capture->node_count; i++)
		nearest[i] =
			has_one[node_place(capture, i)] ? i : nearest[capture->nodes[i].parent];
	return nearest;
}

/* Looks at the frames that were folded into `end`. */
static bool is_system_stack(struct collection *collection, uint32_t node, struct stack_end end)
{
	const struct capture *capture = collection->capture;
	const struct capture_function *via = &capture->functions[end.via];

	/* It has nothing but the runtime in it, or libc was entered by a tail call. */
	if (blame_role(collection->profile->blame, end.place) == ROLE_RUNTIME ||
	    (end.via && !via->named &&
	     g_str_has_prefix(text_basename(capture->modules[via->module].path), "libc.so")))
		return true;
	return collection->system_nodes[node] > end.node;
}

static bool step_outwards(const struct capture *capture, struct stack_end *end)
{
	end->place = capture->places[end->place].caller;
	if (!end->place && (end->node = capture->nodes[end->node].parent))
		end->place = node_place(capture, end->node);
	return end->node != 0;
}

static bool is_installed(const struct capture *capture, const struct capture_function *function)
{
	const char *path = capture->modules[function->module].path;

	return g_str_has_prefix(path, "/usr/lib") || g_str_has_prefix(path, "/lib");
}

/* A change is to the project's own code, so that answers for what it has the system's libraries do.
 */
static struct stack_end leave_libraries(const struct collection *collection, struct stack_end end)
{
	const struct capture *capture = collection->capture;
	struct stack_end outer = end;

	for (unsigned step = 0; step < MAX_STEPS; step++) {
		uint32_t index = capture->places[outer.place].function;
		const struct capture_function *function = &capture->functions[index];

		if (!is_installed(capture, function) &&
		    (!step || blame_role(collection->profile->blame, outer.place) == ROLE_PROGRAM))
			return function->named ? outer : end;
		outer.via = function->named ? index : outer.via;
		if (!step_outwards(capture, &outer))
			break;
	}
	return end;
}

/* The places from `end` outwards, past the runtime's and all but the first of a recursion. */
static unsigned find_places(const struct collection *collection, struct stack_end end,
			    uint32_t *places)
{
	const struct capture *capture = collection->capture;
	unsigned count = 0;

	places[count++] = end.place;
	for (unsigned step = 0; step < MAX_STEPS && count < TEST_SITE_DEPTH; step++) {
		if (!step_outwards(capture, &end))
			break;

		uint32_t function = capture->places[end.place].function;

		if (capture->functions[function].named &&
		    function != capture->places[places[count - 1]].function &&
		    blame_role(collection->profile->blame, end.place) < ROLE_RUNTIME)
			places[count++] = end.place;
	}
	return count;
}

static const char *site_name(struct collection *collection, uint32_t function, uint32_t caller,
			     bool is_system)
{
	void *key =
		GSIZE_TO_POINTER(((uint64_t)function << 32 | caller) ^ (uint64_t)is_system << 63);
	const char *name = g_hash_table_lookup(collection->site_names, key);

	if (!name) {
		const char *own = function_name(collection, function);
		g_autofree char *text =
			is_system ? g_strconcat(SYSTEM_SITE, function ? " < " : NULL, own, NULL) :
				    g_strconcat(own, caller ? " < " : NULL,
						function_name(collection, caller), NULL);

		name = g_intern_string(text);
		g_hash_table_insert(collection->site_names, key, (void *)name);
	}
	return name;
}

static struct test_site *add_site(struct collection *collection, GArray *sites, struct key key)
{
	struct entry *entry = g_new(struct entry, 1);
	struct test_site site = { .name = key.name,
				  .via = key.via ? function_name(collection, key.via) : NULL };

	*entry = (struct entry){ key, sites->len };
	g_hash_table_add(collection->entries, entry);
	g_array_append_val(sites, site);
	return &g_array_index(sites, struct test_site, entry->index);
}

static void keep_common_calls(struct collection *collection, struct test_site *site,
			      const uint32_t *places, unsigned count)
{
	bool is_new = !site->depth;

	site->depth = is_new ? count : MIN(site->depth, count);
	for (unsigned i = 0; i < site->depth; i++) {
		struct site_call call = call_at(collection, places[i]);

		if (is_new)
			site->calls[i] = call;
		else if (call.function != site->calls[i].function)
			site->depth = MAX(i, 1);
		else if (call.line != site->calls[i].line)
			site->calls[i].line = 0;
	}
}

static void charge(struct collection *collection, const struct test *test, uint32_t node,
		   bool is_sampled, const struct costs *costs)
{
	const struct capture *capture = collection->capture;
	struct blame *blame = collection->profile->blame;
	struct stack_end end = is_sampled ? blame_sample_end(blame, node, true) :
					    blame_stack_end(blame, node, true);
	bool is_system = !is_sampled && is_system_stack(collection, node, end);

	end = leave_libraries(collection, end);

	const struct capture_place *place = &capture->places[end.place];
	uint32_t places[TEST_SITE_DEPTH];
	unsigned count = find_places(collection, end, places);
	bool is_runtime = is_system && blame_role(blame, end.place) == ROLE_RUNTIME;
	const char *name =
		site_name(collection, is_runtime ? 0 : place->function,
			  count > 1 ? capture->places[places[1]].function : 0, is_system);
	/* The runtime's own lines would tie a baseline to whether libc's debug files are there. */
	struct key key = is_runtime ?
				 (struct key){ .test = test, .name = name } :
				 (struct key){ test, name, place->source, place->line, end.via };
	struct entry *entry = g_hash_table_lookup(collection->entries, &key);
	GArray *sites = g_hash_table_lookup(collection->by_test, test);

	if (!sites) {
		sites = g_array_new(FALSE, FALSE, sizeof(struct test_site));
		g_hash_table_insert(collection->by_test, (void *)test, sites);
	}

	struct test_site *site = entry ? &g_array_index(sites, struct test_site, entry->index) :
					 add_site(collection, sites, key);

	costs_add(&site->costs, costs);
	keep_common_calls(collection, site, places, count);
}

static void add_account(struct collection *collection, const struct test *test, uint32_t index,
			const bool *wanted)
{
	uint32_t node = collection->capture->accounts[index].node;
	const struct costs *all = &collection->profile->account_costs[index];
	struct costs costs[2] = { 0 };
	bool has_any[2] = { false, false };

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (wanted[metric] && all->of[metric]) {
			costs[metric_is_sampled(metric)].of[metric] = all->of[metric];
			has_any[metric_is_sampled(metric)] = true;
		}
	}
	if (has_any[false])
		charge(collection, test, node, false, &costs[false]);
	if (has_any[true] && stack_kind(collection->capture, node) == CAPTURE_FRAME_CODE)
		charge(collection, test, node, true, &costs[true]);
}

static int compare_sites(const void *left, const void *right)
{
	const struct test_site *a = left, *b = right;

	return strcmp(a->name, b->name)				      ?:
		       cost_order(b->calls[0].line, a->calls[0].line) ?:
		       g_strcmp0(a->via, b->via)		      ?:
		       memcmp(&a->costs, &b->costs, sizeof(a->costs));
}

GHashTable *test_sites_collect(const struct profile *profile, const struct test_list *list,
			       const bool wanted[METRIC_COUNT])
{
	const struct capture *capture = profile->capture;
	g_autoptr(GHashTable) entries = g_hash_table_new_full(key_hash, key_equal, g_free, NULL);
	g_autoptr(GHashTable) site_names = pairs_new();
	g_autofree const char **names = g_new0(const char *, capture->function_count);
	g_autofree const char **files = g_new0(const char *, capture->source_count);
	g_autofree uint32_t *system_nodes = find_system_nodes(capture);
	GHashTable *by_test =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	struct collection collection = { profile,    capture, by_test, entries,
					 site_names, names,   files,   system_nodes };
	GHashTableIter iterator;
	void *sites;

	for (uint32_t i = 1; i < capture->account_count; i++) {
		const struct test_start *start = list->by_image[account_image(capture, i)];

		if (start)
			add_account(&collection, start->test, i, wanted);
	}
	g_hash_table_iter_init(&iterator, by_test);
	while (g_hash_table_iter_next(&iterator, NULL, &sites))
		g_array_sort(sites, compare_sites);
	return by_test;
}
