#include "collector/export/writers.h"

#include "collector/export/output.h"
#include "collector/export/stack_walk.h"

/* The format has no escapes, so what would break a line or its reader is replaced. */
static char *spell_frame(uint32_t frame, void *profile)
{
	g_autofree char *bytes = frame_name(profile, frame);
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

void folded_write(FILE *out, const struct export_job *job)
{
	const struct profile *profile = job->profile;
	enum metric metric = profile->query->metric;
	const struct stacks *stacks = job->stacks;
	g_autoptr(GArray) shares = shares_of_metric(stacks, metric, job->options, NULL);
	g_auto(stack_walk) walk = stack_walk_begin(stacks);

	for (guint i = 0; i < shares->len && !ferror(out); i++) {
		struct share share = g_array_index(shares, struct share, i);

		put_string(out, stack_walk_text(&walk, share, ';', spell_frame, (void *)profile));
		put_integer(out, " ", share.cost);
		put(out, "\n");
	}
}
