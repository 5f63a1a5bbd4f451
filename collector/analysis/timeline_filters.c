#include "collector/analysis/timeline_filters.h"

#include "collector/analysis/lengths.h"
#include "collector/analysis/timeline.h"
#include "collector/base/error.h"

static bool match_scopes(struct selection *selection, const char *text, bool has_wildcards)
{
	const struct capture *capture = selection->capture;
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	g_autoptr(GPatternSpec) pattern = g_pattern_spec_new(valid);
	bool found = false;

	for (uint32_t i = 1; i < capture->scope_count; i++) {
		g_autofree char *name =
			has_wildcards ? g_utf8_make_valid(scope_name(capture, i), -1) : NULL;

		if (name ? g_pattern_spec_match_string(pattern, name) :
			   g_str_equal(scope_name(capture, i), text))
			found = selection->scopes[i] = true;
	}
	return found;
}

bool timeline_select_scopes(struct selection *selection, GError **error)
{
	const struct capture *capture = selection->capture;
	char **texts = selection->filter->zones;

	selection->scopes[0] = !texts;
	/* A zone may be called `operator*`, so a name that is there means only itself. */
	for (; texts && *texts; texts++)
		if (!match_scopes(selection, *texts, false) &&
		    !match_scopes(selection, *texts, true))
			return error_set(error, "--zone '%s' matches no zone; %s", *texts,
					 capture->scope_count > 1 ?
						 "`prof report --zones` lists them" :
						 "this capture has none");
	for (uint32_t i = 1; i < capture->scope_count; i++)
		selection->scopes[i] |= selection->scopes[capture->scopes[i].parent];
	return true;
}

/* Of uint64_t, in order. */
static GArray *times_of_marker(const struct capture *capture, const char *text)
{
	GArray *times = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct capture_items items;
	struct capture_item item;

	for (uint32_t i = 0; i < capture->batch_count; i++) {
		if (!(capture->batches[i].kinds & 1u << ITEM_MARKER))
			continue;
		capture_items_begin(&items, &capture->batches[i]);
		while (capture_items_next(&items, &item))
			if (item.kind == ITEM_MARKER && g_str_equal(item.text, text))
				g_array_append_val(times, item.end_ns);
	}
	g_array_sort(times, lengths_compare);
	return times;
}

bool timeline_find_marker(const struct capture *capture, const char *option,
			  struct optional_time *time, uint64_t earliest_ns, GError **error)
{
	if (!time->marker)
		return true;

	g_autoptr(GArray) times = times_of_marker(capture, time->marker);
	const char *hash = strrchr(time->marker, '#');
	guint64 number = 0;

	if (!times->len && hash &&
	    g_ascii_string_to_unsigned(hash + 1, 10, 1, G_MAXUINT32, &number, NULL)) {
		g_autofree char *text = g_strndup(time->marker, (size_t)(hash - time->marker));

		g_array_unref(times);
		times = times_of_marker(capture, text);
	}
	if (!times->len && timeline_kinds(capture) & 1u << ITEM_MARKER)
		return error_set(
			error,
			"%s '%s' is neither a time like 1.5s nor a marker; `prof report --markers` lists them",
			option, time->marker);
	if (!times->len)
		return error_set(error, "%s '%s' is not a time; write it like 1.5s or 200ms",
				 option, time->marker);
	if (number && capture->run->history_from_ns)
		return error_set(error,
				 "%s '%s' counts markers, and the early ones were dropped; use a "
				 "time from `prof report --markers`",
				 option, time->marker);
	if (number > times->len)
		return error_set(error, "%s '%s' is too high; that marker's last is #%u", option,
				 time->marker, times->len);
	for (guint i = number ? (guint)number - 1 : 0; i < times->len; i++) {
		time->ns = g_array_index(times, uint64_t, i);
		if (number || time->ns >= earliest_ns)
			return true;
	}
	return error_set(error, "the window is empty; no marker '%s' comes after --from",
			 time->marker);
}
