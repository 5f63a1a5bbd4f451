#include "collector/export/folded.h"

#include <inttypes.h>

#include "collector/analysis/function_tree.h"
#include "collector/report/labels.h"

/* One account's part in a line. */
struct share {
	uint32_t owner; /* the same for all that start with the same process and thread frames */
	uint32_t leaf;
	uint32_t thread;
	int64_t cost;
};

struct writer {
	const struct profile *profile;
	const struct export_options *options;
	const struct function_tree *tree;
	GPtrArray *names; /* by function; NULL until needed */
	GPtrArray *path;  /* of the names in the current line, innermost first */
	GString *line;
};

/* The format has no escapes, so what would break a line or its reader is replaced. */
static char *frame_name(const char *bytes)
{
	g_autofree char *valid = g_utf8_make_valid(bytes, -1);
	GString *name = g_string_new(NULL);

	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);
		/* Some readers end a line at the first two, and XML forbids the others. */
		bool breaks = g_unichar_iscntrl(character) || character == 0x2028 ||
			      character == 0x2029 || character == 0xfffe || character == 0xffff;

		g_string_append_unichar(name, breaks ? '_' : character == ';' ? ':' : character);
	}

	/* `worker 2 130` would be read as two costs. */
	char *space = strrchr(name->str, ' ');

	if (space && !space[1 + strspn(space + 1, "0123456789.")])
		*space = '_';
	return g_string_free(name, FALSE);
}

static void append_owner(GString *line, const char *name, const char *kind, uint32_t id)
{
	g_autofree char *label = g_strdup_printf("%s (%s %u)", name, kind, id);
	g_autofree char *frame = frame_name(label);

	g_string_append_printf(line, "%s;", frame);
}

static void append_owners(const struct writer *writer, uint32_t index)
{
	const struct capture *capture = writer->profile->capture;
	const struct capture_thread *thread = &capture->threads[index];
	uint32_t process = thread_process(capture, index);

	if (writer->options->process_frames && process) {
		g_autofree char *program =
			label_program(selection_command(writer->profile->selection, process));

		append_owner(writer->line, program, "pid", capture->processes[process].pid);
	}
	if (writer->options->thread_frames && thread->tid)
		append_owner(writer->line, *thread->name ? thread->name : "thread", "tid",
			     thread->tid);
}

static void write_line(FILE *out, const struct writer *writer, const struct share *share)
{
	g_string_truncate(writer->line, 0);
	g_ptr_array_set_size(writer->path, 0);
	append_owners(writer, share->thread);
	for (uint32_t node = share->leaf; node; node = writer->tree->nodes[node].parent) {
		uint32_t function = function_tree_function(writer->tree, node);
		void **name = &writer->names->pdata[function];

		if (!*name)
			*name = frame_name(label_function(writer->profile->capture, function));
		g_ptr_array_add(writer->path, *name);
	}
	for (guint i = writer->path->len; i-- > 0;) {
		g_string_append(writer->line, writer->path->pdata[i]);
		g_string_append_c(writer->line, i ? ';' : ' ');
	}
	fprintf(out, "%s%" PRId64 "\n", writer->line->str, share->cost);
}

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	return cost_order(b->owner, a->owner) ?: cost_order(b->leaf, a->leaf);
}

static GArray *sorted_shares(const struct writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct capture *capture = profile->capture;
	GArray *shares = g_array_new(FALSE, FALSE, sizeof(struct share));

	for (uint32_t i = 1; i < capture->account_count; i++) {
		struct share share = {
			.leaf = writer->tree->leaves[i],
			.thread = profile->selection->last_threads[capture->accounts[i].thread],
			.cost = profile->by_account[i],
		};

		if (writer->options->thread_frames && capture->threads[share.thread].tid)
			share.owner = share.thread;
		else if (writer->options->process_frames)
			share.owner = capture->thread_count + thread_process(capture, share.thread);
		if (share.cost)
			g_array_append_val(shares, share);
	}
	g_array_sort(shares, compare_shares);
	return shares;
}

void folded_write(FILE *out, const struct profile *profile, const struct export_options *options)
{
	g_autoptr(function_tree) tree =
		function_tree_new(profile, profile->query->metric, TREE_BY_NAME, false);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) path = g_ptr_array_new();
	g_autoptr(GString) line = g_string_new(NULL);
	struct writer writer = { profile, options, tree, names, path, line };
	g_autoptr(GArray) shares = sorted_shares(&writer);

	g_ptr_array_set_size(names, (int)profile->capture->function_count);
	for (guint i = 0; i < shares->len && !ferror(out); i++) {
		struct share *share = &g_array_index(shares, struct share, i);

		if (i + 1 < shares->len && compare_shares(share, share + 1) == 0)
			cost_add(&share[1].cost, share->cost);
		else if (share->cost > 0)
			write_line(out, &writer, share);
	}
}
