#include "collector/analysis/suppressions.h"

#include "collector/base/lines.h"
#include "collector/base/text.h"

#define TYPE "leak:"
#define QUOTED_WIDTH 40

static bool add_file(GArray *entries, const char *path, GError **error)
{
	g_autoptr(lines) file = lines_read(path, error);

	for (unsigned i = 0; file && i < file->count; i++) {
		struct text_line line = file->at[i];

		if (g_ascii_strncasecmp(line.text, TYPE, strlen(TYPE)) != 0) {
			g_autofree char *escaped = text_escape(line.text, false);
			g_autofree char *quoted =
				text_fit(escaped, QUOTED_WIDTH, TEXT_KEEP_START, false);

			return lines_fail(file, line.number, error,
					  "'%s' is no suppression; write " TYPE "PATTERN", quoted);
		}
		if (!line.text[strlen(TYPE)])
			return lines_fail(file, line.number, error,
					  "the pattern is empty; to hide every leak, write " TYPE
					  "*");

		struct suppression entry = { g_strdup(line.text + strlen(TYPE)), g_strdup(path),
					     line.number };

		g_array_append_val(entries, entry);
	}
	return file != NULL;
}

struct suppressions *suppressions_read(char *const *paths, GError **error)
{
	g_autoptr(suppressions) self = g_new(struct suppressions, 1);
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct suppression));

	while (*paths && add_file(entries, *paths, error))
		paths++;
	self->count = entries->len;
	self->at = g_array_steal(entries, NULL);
	return *paths ? NULL : g_steal_pointer(&self);
}

void suppressions_free(struct suppressions *suppressions)
{
	if (!suppressions)
		return;
	for (uint32_t i = 0; i < suppressions->count; i++) {
		g_free(suppressions->at[i].pattern);
		g_free(suppressions->at[i].path);
	}
	g_free(suppressions->at);
	g_free(suppressions);
}

/* As in LeakSanitizer, each piece takes its first occurrence and no other is tried. */
/* A search for a substring, in which `*` is any run, and `^` and `$` are the ends. */
static bool suppression_matches(const char *pattern, const char *text)
{
	bool is_anchored = *pattern == '^';

	if (!*text)
		return false;
	for (pattern += is_anchored;; pattern++, is_anchored = false) {
		size_t length = strcspn(pattern, "*$");
		const char *found = memmem(text, strlen(text), pattern, length);

		if (!found || (is_anchored && found != text))
			return false;
		text = found + length;
		if (*(pattern += length) != '*')
			return !*pattern || !*text;
		if (pattern[1] == '$')
			return true;
	}
}

/* An answer is kept as its value plus 2, which leaves 0 for none yet and 1 for no match. */
static uint32_t match_text(const struct suppressions *suppressions, uint32_t *kept,
			   const char *text)
{
	for (uint32_t i = 0; !*kept && i < suppressions->count; i++)
		if (suppression_matches(suppressions->at[i].pattern, text))
			*kept = i + 2;
	*kept = *kept ?: 1;
	return *kept - 2;
}

struct matcher {
	const struct suppressions *suppressions;
	const struct capture *capture;
	uint32_t *functions, *sources, *modules;
};

static uint32_t match_frame(const struct matcher *matcher, const struct capture_frame *frame)
{
	const struct suppressions *suppressions = matcher->suppressions;
	const struct capture *capture = matcher->capture;
	uint32_t first = match_text(suppressions, &matcher->modules[frame->module],
				    capture->modules[frame->module].path);

	for (uint32_t i = frame->place; i; i = capture->places[i].caller) {
		const struct capture_place *place = &capture->places[i];
		uint32_t by_name = match_text(suppressions, &matcher->functions[place->function],
					      capture->functions[place->function].name);
		uint32_t by_source = match_text(suppressions, &matcher->sources[place->source],
						capture->sources[place->source].path);

		first = MIN(first, by_name);
		first = MIN(first, by_source);
	}
	return first;
}

uint32_t *suppressions_match(const struct suppressions *suppressions, const struct capture *capture,
			     const bool *wanted)
{
	g_autofree bool *needed = g_memdup2(wanted, capture->node_count);
	g_autofree uint32_t *functions = g_new0(uint32_t, capture->function_count);
	g_autofree uint32_t *sources = g_new0(uint32_t, capture->source_count);
	g_autofree uint32_t *modules = g_new0(uint32_t, capture->module_count);
	struct matcher matcher = { suppressions, capture, functions, sources, modules };
	uint32_t *firsts = g_new(uint32_t, capture->node_count);

	for (uint32_t i = capture->node_count - 1; i > 0; i--)
		needed[capture->nodes[i].parent] |= needed[i];
	firsts[0] = SUPPRESSION_NONE;
	for (uint32_t i = 1; i < capture->node_count; i++) {
		struct capture_node node = capture->nodes[i];
		uint32_t own = needed[i] ? match_frame(&matcher, &capture->frames[node.frame]) :
					   SUPPRESSION_NONE;

		firsts[i] = MIN(own, firsts[node.parent]);
	}
	return firsts;
}
