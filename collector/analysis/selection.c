#include "collector/analysis/selection.h"

#include "collector/analysis/names.h"
#include "collector/analysis/timeline_filters.h"
#include "collector/base/error.h"
#include "collector/base/text.h"
#include "collector/base/units.h"
#include "collector/capture/thread_count.h"

typedef struct selection selection;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(selection, selection_free)

static bool parse_id(const char *text, guint64 *id)
{
	return g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT32, id, NULL);
}

bool *images_find_stopovers(const struct capture *capture)
{
	bool *stopovers = g_new0(bool, capture->image_count);
	g_autofree uint32_t *latest = g_new0(uint32_t, capture->process_count);
	g_autofree bool *inherited = g_new0(bool, capture->image_count);

	for (uint32_t i = 1; i < capture->image_count; i++) {
		const struct capture_image *image = &capture->images[i];
		uint32_t previous = latest[image->process];
		uint32_t parents = latest[capture->processes[image->process].parent];

		if (previous)
			stopovers[previous] = inherited[previous];
		else if (parents)
			inherited[i] =
				commands_equal(image->command, capture->images[parents].command);
		latest[image->process] = i;
	}
	return stopovers;
}

/* The ways in which text can name a process. The first that finds one is used. */
enum process_match { MATCH_PID, MATCH_PROGRAM, MATCH_COMMAND_TEXT, PROCESS_MATCHES };

static bool image_matches(const struct capture *capture, const struct capture_image *image,
			  const char *text, enum process_match match)
{
	guint64 pid;

	/* A wrong pid must not pick up a process that has those digits among its arguments. */
	if (parse_id(text, &pid))
		return capture->processes[image->process].pid == pid &&
		       !capture->processes[image->process].folded;
	if (match == MATCH_PID)
		return false;

	g_auto(GStrv) arguments = capture_command_split(image->command);

	if (match == MATCH_PROGRAM)
		return arguments[0] && g_str_equal(text_basename(arguments[0]), text);

	g_autofree char *line = g_strjoinv(" ", arguments);

	return strstr(line, text) != NULL;
}

static bool select_process(struct selection *selection, const bool *stopovers, const char *text)
{
	const struct capture *capture = selection->capture;
	bool found = false;

	for (enum process_match match = 0; match < PROCESS_MATCHES && !found; match++)
		for (uint32_t i = 1; i < capture->image_count; i++)
			if ((match == MATCH_PID || !stopovers[i]) &&
			    image_matches(capture, &capture->images[i], text, match))
				found = selection->images[i] = true;
	return found;
}

static bool select_images(struct selection *selection, GError **error)
{
	const struct capture *capture = selection->capture;
	char **texts = selection->filter->processes;

	if (!texts) {
		memset(selection->images + 1, true, capture->image_count - 1);
		return true;
	}

	g_autofree bool *stopovers = images_find_stopovers(capture);

	for (; *texts; texts++)
		if (!select_process(selection, stopovers, *texts))
			return error_set(
				error,
				"--process '%s' matches no process; `prof report --processes` lists them",
				*texts);
	return true;
}

static bool select_thread(struct selection *selection, const char *text)
{
	const struct capture *capture = selection->capture;
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	g_autoptr(GPatternSpec) pattern = g_pattern_spec_new(valid);
	guint64 tid = 0;
	bool is_tid = parse_id(text, &tid), found = false;

	for (uint32_t i = 1; i < capture->thread_count; i++) {
		const struct capture_thread *thread = &capture->threads[i];
		g_autofree char *name = g_utf8_make_valid(thread->name, -1);

		if (selection->images[thread->image] && thread->tid &&
		    ((is_tid && thread->tid == tid && !thread->folded) ||
		     g_pattern_spec_match_string(pattern, name)))
			found = selection->threads[i] = true;
	}
	return found;
}

static bool select_threads(struct selection *selection, GError **error)
{
	const struct capture *capture = selection->capture;
	char **texts = selection->filter->threads;

	if (!texts) {
		selection->threads[0] = !selection->filter->processes;
		for (uint32_t i = 1; i < capture->thread_count; i++)
			selection->threads[i] = selection->images[capture->threads[i].image];
		return true;
	}
	for (; *texts; texts++)
		if (!select_thread(selection, *texts))
			return error_set(
				error,
				"--thread '%s' matches no thread%s; `prof report --threads` lists them",
				*texts, selection->filter->processes ? " of that process" : "");
	memset(selection->images, false, capture->image_count);
	for (uint32_t i = 1; i < capture->thread_count; i++)
		selection->images[capture->threads[i].image] |= selection->threads[i];
	return true;
}

static void count_tasks(struct selection *selection)
{
	const struct capture *capture = selection->capture;
	g_autofree uint32_t *main_threads = g_new0(uint32_t, capture->process_count);
	g_autofree uint32_t *pseudo_threads = g_new0(uint32_t, capture->process_count);

	for (uint32_t i = 1; i < capture->image_count; i++) {
		uint32_t *last = &selection->last_images[capture->images[i].process];

		if (selection->images[i]) {
			selection->process_count += !*last;
			if (!*last && capture->processes[capture->images[i].process].folded)
				selection->folded_processes +=
					capture->processes[capture->images[i].process].folded - 1;
			*last = i;
		}
	}
	for (uint32_t i = capture->thread_count - 1; i > 0; i--) {
		uint32_t process = thread_process(capture, i), tid = capture->threads[i].tid;
		uint32_t *shared = !tid			       ? &pseudo_threads[process] :
				   capture->threads[i].is_main ? &main_threads[process] :
								 NULL;

		if (!selection->threads[i])
			continue;
		if (shared && !*shared)
			*shared = i;
		selection->last_threads[i] = shared ? *shared : i;

		uint32_t count = capture_thread_count(&capture->threads[i]);

		selection->fiber_count += capture->threads[i].is_fiber ? count : 0;
		selection->thread_count += tid && selection->last_threads[i] == i ? count : 0;
	}
}

static bool select_stacks(struct selection *selection, GError **error)
{
	const struct capture *capture = selection->capture;
	const struct filter *filter = selection->filter;
	g_autofree bool *focused = g_new0(bool, capture->function_count);
	g_autofree bool *ignored = g_new0(bool, capture->function_count);
	g_autofree uint8_t *place_flags = g_new0(uint8_t, capture->place_count);
	g_autofree uint8_t *frame_flags = g_new0(uint8_t, capture->frame_count);
	uint8_t *stack_flags = selection->stack_flags;

	for (char **pattern = filter->focus; pattern && *pattern; pattern++)
		if (!names_match(capture, "--focus", *pattern, focused,
				 filter->focus_may_miss ? NULL : error) &&
		    !filter->focus_may_miss)
			return false;
	for (char **pattern = filter->ignore; pattern && *pattern; pattern++) {
		g_autoptr(GError) unmatched = NULL;

		if (!names_match(capture, "--ignore", *pattern, ignored, &unmatched))
			g_ptr_array_add(selection->warnings, g_strdup(unmatched->message));
	}
	for (uint32_t i = 1; i < capture->place_count; i++) {
		const struct capture_place *place = &capture->places[i];

		place_flags[i] = place_flags[place->caller] |
				 (focused[place->function] ? STACK_FOCUSED : 0) |
				 (ignored[place->function] ? STACK_IGNORED : 0);
	}
	for (uint32_t i = 1; i < capture->frame_count; i++) {
		const struct capture_frame *frame = &capture->frames[i];
		const struct capture_function *function =
			&capture->functions[capture->places[frame->place].function];
		bool in_kernel = capture->modules[function->module].kind == CAPTURE_MODULE_KERNEL;

		frame_flags[i] = place_flags[frame->place] | (in_kernel ? STACK_IN_KERNEL : 0) |
				 (i == CAPTURE_FRAME_TRUNCATED ? STACK_TRUNCATED : 0);
	}
	stack_flags[0] = filter->focus ? 0 : STACK_FOCUSED;
	for (uint32_t i = 1; i < capture->node_count; i++)
		stack_flags[i] = stack_flags[capture->nodes[i].parent] |
				 frame_flags[capture->nodes[i].frame];
	return true;
}

enum rounding { ROUND_DOWN, ROUND_UP, ROUND_NEAREST };

/* A time between slices is exact, since nothing happened there. */
static struct border border_near(const struct capture *capture, uint64_t ns, enum rounding rounding)
{
	uint32_t index = 0;

	while (index < capture->slice_count && capture->slices[index].end_ns <= ns &&
	       capture->slices[index].start_ns < ns)
		index++;
	if (index == capture->slice_count || capture->slices[index].start_ns >= ns)
		return (struct border){ index, ns };

	const struct capture_slice *slice = &capture->slices[index];

	if (rounding == ROUND_DOWN ||
	    (rounding == ROUND_NEAREST && ns - slice->start_ns < slice->end_ns - ns))
		return (struct border){ index, slice->start_ns };
	return (struct border){ index + 1, slice->end_ns };
}

void selection_fit_slices(struct selection *selection)
{
	const struct capture *capture = selection->capture;
	bool has_at = selection->filter->at.given;

	selection->from = border_near(capture, selection->exact_from_ns, ROUND_DOWN);
	selection->to = (struct border){ capture->slice_count, selection->duration_ns };
	if (selection->exact_to_ns < selection->duration_ns)
		selection->to = border_near(capture, selection->exact_to_ns, ROUND_UP);
	selection->live = has_at ? border_near(capture, selection->exact_at_ns, ROUND_NEAREST) :
				   selection->to;
	/* What a period has taken over is live from its start. */
	if (capture->run->period > 1 && capture->slice_count && !capture->slices[0].end_ns)
		selection->live.slice = MAX(selection->live.slice, 1);
	selection->has_live_border = has_at || selection->to.ns < selection->duration_ns;
}

static bool check_in_run(const struct selection *selection, const char *option,
			 struct optional_time time, GError **error)
{
	if (!time.given || time.ns <= selection->duration_ns)
		return true;
	return error_set(error, "%s %s is after the end of the capture; choose a time up to %s",
			 option, units_time((int64_t)time.ns).text,
			 units_time((int64_t)selection->duration_ns).text);
}

/* Sums tell all that came before the kept history, but nothing of when. */
static bool check_in_history(const struct capture *capture, const char *option,
			     struct optional_time time, GError **error)
{
	uint64_t from_ns = capture->run->history_from_ns;

	if (!time.given || time.ns >= from_ns)
		return true;
	return error_set(error,
			 "%s %s lies in the part whose history was dropped; choose a time from "
			 "%" G_GUINT64_FORMAT "ms on, or record with a larger --keep",
			 option, units_time((int64_t)time.ns).text, (from_ns + 999999) / 1000000);
}

static bool select_times(struct selection *selection, GError **error)
{
	const struct capture *capture = selection->capture;
	const struct filter *filter = selection->filter;
	struct optional_time from = filter->from, to = filter->to, at = filter->at;

	selection->duration_ns = capture_duration_ns(capture);
	if (!timeline_find_marker(capture, "--from", &from, 0, error) ||
	    !timeline_find_marker(capture, "--to", &to, from.ns + 1, error) ||
	    !timeline_find_marker(capture, "--at", &at, 0, error) ||
	    !check_in_run(selection, "--from", from, error) ||
	    !check_in_run(selection, "--at", at, error) ||
	    (from.ns && !check_in_history(capture, "--from", from, error)) ||
	    !check_in_history(capture, "--to", to, error) ||
	    !check_in_history(capture, "--at", at, error))
		return false;
	if (to.given && to.ns <= from.ns)
		return error_set(error, "the window is empty; --to must be later than %s",
				 units_time((int64_t)from.ns).text);

	selection->exact_from_ns = from.ns;
	selection->exact_to_ns = MIN(to.given ? to.ns : UINT64_MAX, selection->duration_ns);
	selection->exact_at_ns = at.ns;
	selection_fit_slices(selection);
	return true;
}

uint32_t event_named(const struct capture *capture, const char *name)
{
	uint32_t index = capture->event_count - 1;

	while (index && !g_str_equal(capture->events[index].name, name))
		index--;
	return index;
}

uint64_t cost_before(uint64_t cost, uint64_t from_ns, uint64_t to_ns, uint64_t ns)
{
	if (ns <= from_ns)
		return 0;
	return ns >= to_ns ?
		       cost :
		       (uint64_t)((unsigned __int128)cost * (ns - from_ns) / (to_ns - from_ns));
}

int64_t selection_share(const struct selection *selection, uint64_t cost, uint64_t from_ns,
			uint64_t to_ns)
{
	uint64_t until_end = selection->exact_to_ns == selection->duration_ns ?
				     cost :
				     cost_before(cost, from_ns, to_ns, selection->exact_to_ns);

	return (int64_t)(until_end - cost_before(cost, from_ns, to_ns, selection->exact_from_ns));
}

struct selection *selection_new(const struct capture *capture, const struct filter *filter,
				GError **error)
{
	g_autoptr(selection) result = g_new0(struct selection, 1);

	result->capture = capture;
	result->filter = filter;
	result->images = g_new0(bool, capture->image_count);
	result->threads = g_new0(bool, capture->thread_count);
	result->stack_flags = g_new(uint8_t, capture->node_count);
	result->scopes = g_new0(bool, capture->scope_count);
	result->last_images = g_new0(uint32_t, capture->process_count);
	result->last_threads = g_new0(uint32_t, capture->thread_count);
	result->warnings = g_ptr_array_new_with_free_func(g_free);
	if (!select_images(result, error) || !select_threads(result, error) ||
	    !select_times(result, error) || !select_stacks(result, error) ||
	    !timeline_select_scopes(result, error))
		return NULL;
	count_tasks(result);
	return g_steal_pointer(&result);
}

void selection_free(struct selection *selection)
{
	if (!selection)
		return;
	g_free(selection->images);
	g_free(selection->threads);
	g_free(selection->stack_flags);
	g_free(selection->scopes);
	g_free(selection->last_images);
	g_free(selection->last_threads);
	g_ptr_array_unref(selection->warnings);
	g_free(selection);
}
