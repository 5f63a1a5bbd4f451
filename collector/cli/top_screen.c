#include "collector/cli/top_screen.h"

#include "collector/cli/screen.h"
#include "collector/report/fitting.h"
#include "collector/report/top_page.h"

#define CONTROL(letter) ((letter)&0x1f)

enum { FILTER_MAX = 200, DELETE = 0x7f, YOUNG_INTERVAL_US = 250000 };

static const char *const key_help[][2] = {
	{ "Up, Down, j, k", "choose a row; also Page Up, Page Down, Home and End" },
	{ "Enter, Right", "step into its callers, or into that process alone" },
	{ "Left, Backspace", "step back" },
	{ "c, a, b, m, w", "sort by CPU, allocations, bytes, live heap or waits" },
	{ "s", "sort by the next column" },
	{ "/", "list only the names with some text; Esc lists all again" },
	{ "t", "give each function the costs of all that it calls" },
	{ "p", "list processes, or functions again" },
	{ "u", "unfold wrappers, the C library and the kernel" },
	{ "i", "count waits for work, input, threads and children" },
	{ "Space", "hold the figures, or let them run" },
	{ "q", "leave; the program and its recording go on" },
};

struct view {
	struct top_feed *feed;
	struct live_query *query;
	const char *color;
	struct live_table *table;
	GString *filter;
	char *selected_key; /* NULL to stay on the first row, whichever that is */
	unsigned selected, first_row;
	bool is_typing, is_held, shows_help, is_done;
};

static unsigned rows_on_screen(void)
{
	return MAX(screen_height(), TOP_HEAD_LINES + 2) - TOP_HEAD_LINES - 1;
}

static struct live_row *selected_row(const struct view *view)
{
	return view->selected < view->table->rows->len ? view->table->rows->pdata[view->selected] :
							 NULL;
}

static void rebuild(struct view *view)
{
	g_clear_pointer(&view->table, live_table_free);
	view->query->filter = view->filter->str;
	view->table = live_table_new(view->feed->trees, view->query);

	GPtrArray *rows = view->table->rows;

	if (!view->selected_key)
		view->selected = 0;
	else if (!g_ptr_array_find(rows,
				   g_hash_table_lookup(view->table->by_key, view->selected_key),
				   &view->selected))
		view->selected = MIN(view->selected, MAX(rows->len, 1) - 1);
}

/* Takes over `key`. */
static void select_key(struct view *view, char *key)
{
	g_free(view->selected_key);
	view->selected_key = key;
}

static void move(struct view *view, int64_t rows)
{
	view->selected = (unsigned)CLAMP(view->selected + rows, 0,
					 (int64_t)MAX(view->table->rows->len, 1) - 1);
	select_key(view, view->selected ? g_strdup(selected_row(view)->key) : NULL);
}

static void put_help(struct page *page)
{
	enum { KEYS_WIDTH = 18 };

	for (size_t i = 0; i < G_N_ELEMENTS(key_help); i++) {
		page_put(page, STYLE_BOLD, key_help[i][0]);
		page_line(page, STYLE_PLAIN, KEYS_WIDTH, "%s", key_help[i][1]);
	}
	page_gap(page);
	page_wrap(page, STYLE_PLAIN, 0,
		  "CPU and WAIT are shares of one thread's time, so they can pass 100%%. "
		  "A dash stands for what is not measured.");
}

static void put_last_line(struct page *page, const struct view *view)
{
	if (view->is_typing) {
		g_autofree char *typed = g_strconcat("Filter: ", view->filter->str, "_", NULL);

		fitting_put_path(page, STYLE_BOLD, typed);
		return;
	}
	if (view->is_held)
		page_put(page, STYLE_WARNING, "Held (Space)  ");
	fitting_put_text(page, STYLE_DIM,
			 view->shows_help ?
				 "Any key goes back" :
				 "q quit  ? help  Enter callers  Left back  s sort  / filter  "
				 "t total  p processes");
}

static void draw(struct view *view)
{
	struct terminal terminal;

	command_line_terminal(view->color, &terminal, NULL);

	g_auto(page) page = page_new(terminal), last_line = page_new(terminal);
	unsigned count = rows_on_screen();

	view->first_row = MIN(view->first_row, MAX(view->table->rows->len, count) - count);
	view->first_row =
		CLAMP(view->first_row, MAX(view->selected + 1, count) - count, view->selected);
	if (view->shows_help)
		put_help(&page);
	else
		top_put_frame(&page,
			      &(struct top_frame){ view->feed->subject, view->feed->facts,
						   view->feed->problem, view->query, view->table,
						   view->first_row, count, (int)view->selected });
	put_last_line(&last_line, view);
	screen_show(page.text->str, last_line.text->str);
}

static void step_in(struct view *view)
{
	const struct live_row *row = selected_row(view);

	if (!row)
		return;
	if (view->query->by_process) {
		view->query->pid = row->pid;
		view->query->by_process = false;
	} else {
		g_ptr_array_add(view->query->callees, g_strdup(row->key));
	}
	g_string_truncate(view->filter, 0);
	select_key(view, NULL);
}

static void step_back(struct view *view)
{
	struct live_query *query = view->query;

	if (view->filter->len) {
		g_string_truncate(view->filter, 0);
	} else if (query->callees->len) {
		select_key(view, g_ptr_array_steal_index(query->callees, query->callees->len - 1));
	} else if (query->pid) {
		query->pid = 0;
		query->by_process = true;
		select_key(view, NULL);
	}
}

static void type(struct view *view, int key)
{
	GString *filter = view->filter;

	if (key == KEY_ESCAPE || key == CONTROL('U'))
		g_string_truncate(filter, 0);
	else if ((key == DELETE || key == '\b') && filter->len)
		g_string_truncate(
			filter,
			(size_t)((g_utf8_find_prev_char(filter->str, filter->str + filter->len) ?:
					  filter->str) -
				 filter->str));
	else if (key >= ' ' && key < KEY_NONE && key != DELETE && filter->len < FILTER_MAX)
		g_string_append_c(filter, (char)key);
	view->is_typing = key != KEY_ESCAPE && key != '\n' && key != '\r' && key != KEY_DOWN;
	select_key(view, NULL);
}

/* Returns whether the key was for that. */
static bool move_by_key(struct view *view, int key)
{
	int64_t page = rows_on_screen();
	int64_t rows = key == KEY_UP || key == 'k'   ? -1 :
		       key == KEY_DOWN || key == 'j' ? 1 :
		       key == KEY_PAGE_UP	     ? -page :
		       key == KEY_PAGE_DOWN	     ? page :
		       key == KEY_HOME		     ? -G_MAXINT :
		       key == KEY_END		     ? G_MAXINT :
						       0;

	if (rows)
		move(view, rows);
	return rows;
}

static void sort_by_key(struct view *view, int key)
{
	enum live_metric next = (view->query->sort + 1) % LIVE_METRICS;

	for (enum live_metric metric = 0; metric < LIVE_METRICS; metric++) {
		if (key == live_columns[metric].key || (key == 's' && metric == next)) {
			view->query->sort = metric;
			select_key(view, NULL);
		}
	}
}

static void command(struct view *view, int key)
{
	struct live_query *query = view->query;

	switch (key) {
	case '\n':
	case '\r':
	case KEY_RIGHT:
		step_in(view);
		break;
	case KEY_LEFT:
	case KEY_ESCAPE:
	case DELETE:
	case '\b':
		step_back(view);
		break;
	case 'p':
		query->by_process = !query->by_process;
		query->pid = 0;
		g_ptr_array_set_size(query->callees, 0);
		select_key(view, NULL);
		break;
	default:
		query->with_callees ^= key == 't';
		query->unfolded ^= key == 'u';
		query->with_idle ^= key == 'i';
		view->is_held ^= key == ' ';
		view->is_typing = key == '/';
		view->shows_help = key == '?' || key == 'h';
		sort_by_key(view, key);
	}
}

static void take_key(struct view *view, int key)
{
	view->is_done =
		key == KEY_CLOSED || key == CONTROL('D') || (key == 'q' && !view->is_typing);
	if (view->is_done || key == KEY_NONE || key == KEY_REDRAW)
		return;
	if (view->shows_help)
		view->shows_help = false;
	else if (view->is_typing)
		type(view, key);
	else if (move_by_key(view, key))
		return;
	else
		command(view, key);
	rebuild(view);
}

static int64_t next_refresh_us(const struct top_feed *feed)
{
	int64_t interval_us = (int64_t)(feed->interval_ns / 1000);

	return g_get_monotonic_time() +
	       (feed->lacks_rates ? MIN(interval_us, YOUNG_INTERVAL_US) : interval_us);
}

bool top_screen_run(struct top_feed *feed, struct live_query *query, const char *color,
		    GError **error)
{
	g_autoptr(GString) filter = g_string_new(query->filter);
	struct view view = { feed, query, color, .filter = filter };
	int64_t due_us = next_refresh_us(feed);
	bool is_sound = true;

	feed->shows_progress = false;
	rebuild(&view);
	screen_open();
	while (is_sound && !view.is_done && !feed->has_ended) {
		int64_t left_us = due_us - g_get_monotonic_time();
		int wait_ms = (int)MAX((left_us + 999) / 1000, 0);

		draw(&view);
		take_key(&view, screen_read_key(view.is_held ? -1 : wait_ms));
		if (view.is_done || view.is_held || g_get_monotonic_time() < due_us)
			continue;
		is_sound = top_feed_refresh(feed, error);
		due_us = next_refresh_us(feed);
		rebuild(&view);
	}
	screen_close();
	live_table_free(view.table);
	g_free(view.selected_key);
	return is_sound;
}
