#include "collector/capture/proportion.h"

#include <inttypes.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "collector/base/error.h"
#include "collector/capture/items.h"

enum {
	COUNT_BASE = 4 << 20,
	COUNT_PER_BYTE = 32,
	COMMAND_BYTES_PER_COUNT = 16,
	TAG_BYTES_PER_COUNT = 256
};
/* Above the deepest nesting that is read from debug information. */
enum { FRAME_CALLS_MAX = 1100 };

void proportion_abridge(char *name, size_t length)
{
	char mark[sizeof("...0123456789abcdef")],
		kept[PROPORTION_TEXT_MAX + 1 - (sizeof(mark) - 1)];
	size_t size = 0, depth = 0, mark_at = 0;

	g_snprintf(mark, sizeof(mark), "...%016" PRIx64, (uint64_t)XXH3_64bits(name, length));
	for (const char *at = name; *at && size < sizeof(kept) - 1; at++) {
		bool is_arrow = at > name && at[-1] == '-';

		if (depth && *at == '>' && !is_arrow)
			depth--;
		if (!depth)
			kept[size++] = *at;
		else if (!mark_at)
			mark_at = size;
		depth += *at == '<';
	}
	kept[size] = '\0';
	mark_at = mark_at ?: size;
	g_snprintf(name, length, "%.*s%s%s", (int)mark_at, kept, mark, kept + mark_at);
}

char *capture_abridged_name(const char *name)
{
	size_t length = name ? strlen(name) : 0;
	char *copy = length > PROPORTION_TEXT_MAX ? g_strdup(name) : NULL;

	if (copy)
		proportion_abridge(copy, length);
	return copy;
}

/* Frames share their inlined calls, which readers go through for each use of a frame. */
static uint64_t count_calls(const struct capture *capture)
{
	g_autofree uint32_t *depths = g_new0(uint32_t, capture->place_count);
	uint64_t calls = 0;

	for (uint32_t i = 1; i < capture->place_count; i++)
		if ((depths[i] = depths[capture->places[i].caller] + 1) > FRAME_CALLS_MAX)
			return UINT64_MAX;
	for (uint32_t i = 1; i < capture->node_count; i++)
		calls += depths[node_place(capture, i)];
	return calls;
}

/* Reports name a gap's process by its command. */
static uint64_t count_commands(const struct capture *capture)
{
	g_autofree uint32_t *sizes = g_new0(uint32_t, capture->process_count);
	uint64_t bytes = 0;

	for (uint32_t i = 1; i < capture->image_count; i++)
		sizes[capture->images[i].process] =
			MAX(sizes[capture->images[i].process], capture->images[i].command.size);
	for (uint32_t i = 1; i < capture->gap_count; i++)
		bytes += sizes[capture->gaps[i].process];
	return bytes / COMMAND_BYTES_PER_COUNT;
}

/* Tags are kept whole. Items of one shape share a row in reports, and exports weigh their own. */
static uint64_t count_long_tags(const struct capture *capture)
{
	g_autofree uint64_t *excess = g_new(uint64_t, capture->tag_count);
	uint64_t bytes = 0;

	for (uint32_t i = 0; i < capture->tag_count; i++) {
		size_t length = strlen(capture->tags[i].text);

		bytes += excess[i] = length - MIN(length, PROPORTION_TEXT_MAX);
	}
	if (!bytes)
		return 0;
	for (uint32_t i = 1; i < capture->scope_count; i++)
		bytes += excess[capture->scopes[i].name];
	for (uint32_t i = 1; i < capture->account_count; i++)
		bytes += excess[capture->scopes[capture->accounts[i].scope].name];
	for (uint32_t i = 1; i < capture->tally_count; i++)
		bytes += excess[capture->tallies[i].name] + excess[capture->tallies[i].track];
	for (uint32_t i = 0; i < capture->batch_count; i++) {
		struct capture_items items;
		struct capture_item item;

		capture_items_begin(&items, &capture->batches[i]);
		while (capture_items_next(&items, &item))
			continue;
		for (uint32_t j = 0; j < items.shape_count; j++)
			bytes += excess[items.shapes[j].name] + excess[items.shapes[j].track];
	}
	return bytes / TAG_BYTES_PER_COUNT;
}

/* Each pool has a heap in each program. */
static uint64_t count_heaps(const struct capture *capture)
{
	return (uint64_t)capture->pool_count * MAX(capture->image_count, capture->process_count);
}

/* Nothing in the format keeps snapshots from sharing their holdings. */
static uint64_t count_holdings(const struct capture *capture)
{
	uint64_t holdings = 0;

	for (uint32_t i = 1; i < capture->snapshot_count; i++) {
		const struct capture_snapshot *snapshot = &capture->snapshots[i];

		holdings += MAX(snapshot->last_holding, snapshot->first_holding) -
			    snapshot->first_holding;
	}
	return holdings;
}

static const struct {
	const char *what;
	uint64_t (*count)(const struct capture *capture);
} measures[] = {
	{ "inlined calls", count_calls },
	{ "gaps in processes with long commands", count_commands },
	{ "uses of very long names on its timeline", count_long_tags },
	{ "pools for its processes", count_heaps },
	{ "parts in its snapshots of memory", count_holdings },
};

bool proportion_check(const struct capture *capture, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(measures); i++)
		if (measures[i].count(capture) > COUNT_BASE + capture->file_size * COUNT_PER_BYTE)
			return error_set(error, "the capture is damaged: it has far too many %s",
					 measures[i].what);
	return true;
}
