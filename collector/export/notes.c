#include "collector/export/notes.h"

#include "collector/analysis/estimate.h"
#include "collector/base/text.h"
#include "collector/report/blind_spots.h"
#include "collector/report/labels.h"
#include "collector/report/moments.h"
#include "collector/report/overview.h"
#include "collector/report/wait_labels.h"

enum { COMMAND_WIDTH = 200, NOTE_WIDTH = 1000 };

char *title_of_process(const struct profile *profile, uint32_t process)
{
	g_autofree char *program = label_program(selection_command(profile->selection, process));
	const struct capture_process *entry = &profile->capture->processes[process];

	if (entry->folded)
		return g_strdup_printf("%s (%u times)", program, entry->folded);
	return g_strdup_printf("%s (pid %u)", program, entry->pid);
}

char *title_of_thread(const struct capture *capture, uint32_t index)
{
	const struct capture_thread *thread = &capture->threads[index];
	const char *name = *thread->name ? thread->name : "thread";

	if (!thread->tid)
		return g_strdup("[no known thread]");
	if (thread->folded)
		return g_strdup_printf("%s (%u times)", name, thread->folded);
	return g_strdup_printf("%s (tid %u)", name, thread->tid);
}

char *title_of_run(const struct capture *capture)
{
	return label_command(capture->run->command, COMMAND_WIDTH, true);
}

char *title_of_metric(const struct profile *profile, enum metric metric)
{
	g_autofree char *name = moment_with_name(profile, metric);
	GString *title = g_string_new(name);

	if (profile->query->filter.pool && metrics[metric].source == METRIC_SOURCE_HEAP) {
		g_autofree char *pool = text_escape(profile->query->filter.pool, true);

		g_string_append_printf(title, ", in the pool %s", pool);
	}
	if (estimate_concerns(profile, metric))
		g_string_append_printf(
			title, ", an estimate (the total within %s)",
			units_format(metrics[metric].unit, estimate_error_of_total(profile, metric))
				.text);
	if (metric == METRIC_RESIDENT_BYTES && profile->resident.misses_peak)
		g_string_append(title, ", far below the peak");
	else if (profile_extent(profile, metric) == MEASURED_PARTLY)
		g_string_append(title, ", without some processes");
	return g_string_free(title, FALSE);
}

char *title_of_wait(const struct profile *profile, uint32_t index)
{
	const struct capture *capture = profile->capture;
	struct capture_account account = capture->accounts[index];
	uint32_t lock = capture->causes[account.cause].lock;
	struct wait_row row = { .kind = lock ? WAIT_LOCK : profile->waits[index].kind,
				.lock = lock,
				.cause = account.cause };

	return lock || profile->waits[index].ns ? wait_label(profile, &row) : NULL;
}

char *title_of_waiting(const struct profile *profile, const struct charge *charge)
{
	g_autofree char *cause = title_of_wait(profile, charge->account);

	return g_strconcat(charge_is_whole(charge) ? "wait: " : "wait, on and off: ",
			   cause ?: wait_kinds[WAIT_UNKNOWN].noun, NULL);
}

static void note_limits(GStrvBuilder *notes, const struct profile *profile)
{
	g_auto(page) page = page_new((struct terminal){ .width = NOTE_WIDTH, .utf8 = true });

	overview_put_notices(&page, profile, 0);
	blind_spots_put(&page, profile, false);

	g_auto(GStrv) lines = g_strsplit(page.text->str, "\n", -1);

	for (char **line = lines; *line; line++)
		if (*g_strstrip(*line))
			g_strv_builder_add(notes, *line);
}

char **notes_new(const struct profile *profile, struct metric_list list)
{
	g_autoptr(GStrvBuilder) notes = g_strv_builder_new();

	note_limits(notes, profile);
	for (unsigned i = 0; i < list.count; i++) {
		g_autofree char *title = title_of_metric(profile, list.of[i]);

		if (!g_str_equal(title, metrics[list.of[i]].name))
			g_strv_builder_add(notes, title);
	}
	return g_strv_builder_end(notes);
}
