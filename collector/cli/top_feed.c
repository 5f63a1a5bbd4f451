#include "collector/cli/top_feed.h"

#include <inttypes.h>

#include "collector/base/error.h"
#include "collector/base/progress.h"
#include "collector/base/units.h"
#include "collector/cli/collector_status.h"
#include "collector/report/labels.h"

enum { COMMAND_WIDTH = 200 };

struct followed {
	struct live_tree *tree; /* NULL if this file has turned out to be damaged */
	uint64_t file, offset;
};

static void followed_free(void *data)
{
	struct followed *followed = data;

	g_clear_pointer(&followed->tree, live_tree_free);
	g_free(followed);
}

/* Sets `*file_bytes` to 0 if the tree has ended. */
static bool fetch_piece(struct top_feed *feed, const struct board_entry *entry,
			struct followed *followed, uint64_t *file_bytes, GError **error)
{
	g_autofree char *text = g_strdup_printf("%s %" PRIu64 " %" PRIu64, entry->id,
						followed->file, followed->offset);
	g_autoptr(GBytes) answer = control_ask_collector(feed->target, "follow", text, error);
	struct board_piece piece;

	if (!answer)
		return false;

	struct cursor cursor =
		cursor_over(g_bytes_get_data(answer, NULL), g_bytes_get_size(answer));

	*file_bytes = 0;
	if (!cursor_read(&cursor, sizeof(piece), &piece) || !piece.file)
		return true;
	if (GUINT64_FROM_LE(piece.file) != followed->file ||
	    GUINT64_FROM_LE(piece.offset) != followed->offset) {
		g_clear_pointer(&followed->tree, live_tree_free);
		*followed = (struct followed){ live_tree_new(feed->interval_ns),
					       GUINT64_FROM_LE(piece.file), 0 };
	}
	if (!followed->tree)
		return error_set(error, "the capture is damaged");
	followed->offset += cursor_left(&cursor);
	*file_bytes = cursor_left(&cursor) ? GUINT64_FROM_LE(piece.file_bytes) : 0;
	if (live_tree_feed(followed->tree, cursor.next, cursor_left(&cursor),
			   (uint64_t)entry->age_ns, error))
		return true;
	g_clear_pointer(&followed->tree, live_tree_free);
	return false;
}

/* Only as far as the file had come at first, since it may grow faster than a link can carry it. */
static bool catch_up(struct top_feed *feed, const struct board_entry *entry,
		     struct followed *followed, GError **error)
{
	g_autoptr(progress) progress = NULL;
	uint64_t goal = UINT64_MAX, file_bytes;

	while (followed->offset < goal) {
		if (goal != UINT64_MAX && !progress && feed->shows_progress)
			progress = progress_begin("reading what has been recorded so far");
		if (!fetch_piece(feed, entry, followed, &file_bytes, error))
			return false;
		goal = MIN(goal, file_bytes);
		progress_update(progress, followed->offset, goal);
	}
	return true;
}

static void follow(struct top_feed *feed, GHashTable *before, const struct board_entry *entry)
{
	g_autoptr(GError) error = NULL;
	void *id, *found;

	if (g_hash_table_contains(feed->by_id, entry->id))
		return;
	if (!g_hash_table_steal_extended(before, entry->id, &id, &found)) {
		id = g_strdup(entry->id);
		found = g_new0(struct followed, 1);
	}
	g_hash_table_insert(feed->by_id, id, found);

	struct followed *followed = found;

	if (!catch_up(feed, entry, followed, &error) && !feed->problem)
		feed->problem =
			g_strdup_printf("pid %u cannot be shown: %s", entry->pid, error->message);
	if (error || !followed->tree)
		return;
	live_tree_settle(followed->tree);
	g_ptr_array_add(feed->trees, followed->tree);
}

static void describe(struct top_feed *feed, const struct collector_status *status)
{
	const struct board_entry *trees = (const struct board_entry *)status->trees->data;
	bool is_one = *feed->tree_id, knows_processes = true;
	GString *facts = g_string_new(NULL);
	int64_t processes = 0, lost_events = 0;

	for (guint i = 0; i < status->trees->len; i++) {
		knows_processes &= trees[i].figures.processes >= 0;
		processes += trees[i].figures.processes;
		lost_events += MAX(trees[i].figures.lost_events, 0);
	}
	g_free(feed->subject);
	feed->subject = is_one ? label_command(trees->command, COMMAND_WIDTH, true) :
				 g_strconcat("profd at ", feed->target->socket, NULL);
	if (is_one)
		g_string_printf(facts, "pid %u", trees->pid);
	else
		g_string_append(facts, units_counted(status->trees->len, "tree", "trees").text);
	if (knows_processes)
		g_string_append_printf(facts, ", %s",
				       units_counted(processes, "process", "processes").text);
	g_string_append_printf(facts, ", up %s",
			       units_time(is_one ? trees->age_ns : status->age_ns).text);
	if (lost_events)
		g_string_append_printf(facts, ", %s lost",
				       units_counted(lost_events, "event", "events").text);
	g_free(feed->facts);
	feed->facts = g_string_free(facts, FALSE);
}

static bool fetch_status(struct top_feed *feed, struct collector_status *status, GError **error)
{
	g_autoptr(GError) failure = NULL;

	if (collector_status_fetch(status, feed->target, feed->tree_id, &failure))
		feed->has_ended = *feed->tree_id && !status->trees->len;
	else if (feed->target->is_gone && (feed->subject || feed->target->pid))
		feed->has_ended = true;
	else
		return error_set(error, "%s", failure->message);
	return true;
}

bool top_feed_refresh(struct top_feed *feed, GError **error)
{
	g_auto(collector_status) status = { 0 };

	if ((!feed->tree_id && !(feed->tree_id = collector_status_identify(feed->target, error))) ||
	    !fetch_status(feed, &status, error))
		return false;
	if (feed->has_ended)
		return true;

	g_autoptr(GHashTable) before = feed->by_id ?: g_hash_table_new(g_str_hash, g_str_equal);

	feed->by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, followed_free);
	feed->trees = feed->trees ?: g_ptr_array_new();
	g_ptr_array_set_size(feed->trees, 0);
	g_clear_pointer(&feed->problem, g_free);
	for (guint i = 0; i < status.trees->len; i++)
		follow(feed, before, &g_array_index(status.trees, struct board_entry, i));
	describe(feed, &status);
	feed->lacks_rates = feed->trees->len;
	for (guint i = 0; i < feed->trees->len; i++)
		feed->lacks_rates &= !live_tree_has_rates(feed->trees->pdata[i]);
	feed->has_ended = feed->target->is_gone;
	return !*feed->tree_id || !feed->problem || feed->has_ended ||
	       error_set(error, "%s", feed->problem);
}

void top_feed_clear(struct top_feed *feed)
{
	g_clear_pointer(&feed->by_id, g_hash_table_unref);
	g_clear_pointer(&feed->trees, g_ptr_array_unref);
	g_free(feed->tree_id);
	g_free(feed->subject);
	g_free(feed->facts);
	g_free(feed->problem);
}
