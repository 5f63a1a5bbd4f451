#include "collector/report/wait_labels.h"

#include <inttypes.h>

#include "collector/analysis/names.h"
#include "collector/base/text.h"
#include "collector/report/labels.h"

enum { UNLIMITED_WIDTH = 1000 };

static char *site_text(const struct capture *capture, struct site site, struct terminal terminal)
{
	g_auto(page) page =
		page_new((struct terminal){ .width = UNLIMITED_WIDTH, .utf8 = terminal.utf8 });

	site.via = 0;
	label_put_site(&page, capture, site, UNLIMITED_WIDTH);
	return g_strdup(page.text->str);
}

char *wait_label_lock(const struct profile *profile, uint32_t index)
{
	const struct capture *capture = profile->capture;
	const struct capture_lock *lock = &capture->locks[index];
	g_autofree char *holder = NULL;

	if (*lock->name) {
		holder = name_shorten(lock->name);
	} else if (lock->node) {
		g_autofree char *site = site_text(capture, profile_site(profile, lock->node),
						  (struct terminal){ .utf8 = true });

		return lock->offset ? g_strdup_printf("at +%" PRIu64 " in a block from %s",
						      lock->offset, site) :
				      g_strconcat("allocated by ", site, NULL);
	} else if (lock->module) {
		holder = g_strdup(text_basename(capture->modules[lock->module].path));
	} else {
		return lock->offset ? g_strdup_printf("at 0x%" PRIx64, lock->offset) :
				      g_strdup("among many others");
	}
	return lock->offset ? g_strdup_printf("%s+0x%" PRIx64, holder, lock->offset) :
			      g_steal_pointer(&holder);
}

static char *label_of_call(const struct wait_row *row, const struct capture_cause *cause)
{
	bool is_sync = strstr(cause->call, "sync");
	const char *verb = (row->kind == WAIT_CALL || is_sync) && *cause->call ?
				   cause->call :
				   wait_kinds[row->kind].noun;
	const char *link = is_sync || row->kind == WAIT_READ ? "of" :
			   row->kind == WAIT_WRITE	     ? "to" :
							       "on";

	if (!*cause->object)
		return g_strdup(verb);
	if (row->cause_count > 1)
		return g_strdup_printf("%s %s %s files, such as %s", verb, link,
				       units_count(row->cause_count).text, cause->object);
	return g_strdup_printf("%s %s %s", verb, link, cause->object);
}

char *wait_label(const struct profile *profile, const struct wait_row *row)
{
	const struct capture_cause *cause = &profile->capture->causes[row->cause];
	const char *noun = wait_kinds[row->kind].noun;

	switch (row->kind) {
	case WAIT_LOCK: {
		g_autofree char *name = wait_label_lock(profile, row->lock);
		bool is_shared = profile->capture->locks[row->lock].kind == CAPTURE_LOCK_RWLOCK;

		return g_strconcat(is_shared ? "rwlock " : "lock ", name, NULL);
	}
	case WAIT_READ:
	case WAIT_WRITE:
	case WAIT_CALL:
		return label_of_call(row, cause);
	case WAIT_POLL:
	case WAIT_EVENTS:
		/* libc makes the second call for the first, and the user knows only that. */
		return g_strdup_printf("%s (%s%s%s)", noun,
				       g_str_equal(cause->call, "pselect6") ? "select" :
									      cause->call,
				       *cause->object ? " on " : "", cause->object);
	default:
		return g_strdup(noun);
	}
}

bool wait_label_place_fits(const struct page *page, const struct profile *profile,
			   const struct wait_row *row, unsigned width)
{
	g_autofree char *text = site_text(profile->capture, row->site, page->terminal);

	return text_width(text) <= width;
}

static void put_if_room(struct page *page, const char *link, const char *name)
{
	g_autofree char *escaped = text_escape(name, page->terminal.utf8);

	if (strlen(link) + text_width(escaped) <= page_room(page))
		page_printf(page, STYLE_DIM, "%s%s", link, escaped);
}

void wait_label_put_place(struct page *page, const struct profile *profile,
			  const struct wait_row *row)
{
	const struct capture *capture = profile->capture;
	const struct capture_function *function = &capture->functions[row->site.function];
	struct site site = row->site;

	site.via = 0;
	label_put_site(page, capture, site, page_room(page));
	if (row->caller) {
		g_autofree char *caller = name_shorten(label_function(capture, row->caller));

		put_if_room(page, " < ", caller);
	}
	if (row->image && profile->selection->process_count > 1) {
		g_autofree char *program = label_program(capture->images[row->image].command);
		bool shows_module =
			!site.source &&
			g_str_equal(program,
				    text_basename(capture->modules[function->module].path));
		g_autofree char *first = label_program(capture->run->command);

		if (!shows_module && !(site.source && g_str_equal(program, first)))
			put_if_room(page, " in ", program);
	}
}
