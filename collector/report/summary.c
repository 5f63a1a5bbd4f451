#include "collector/report/summary.h"

#include "collector/base/io.h"
#include "collector/base/text.h"
#include "collector/report/overview.h"

void summary_print_after_run(const struct capture *capture, const char *path, int fd,
			     bool allow_color)
{
	static const struct query everything = { .metric = METRIC_ALLOCS, .idle = IDLE_UNRANKED };
	g_autoptr(profile) profile = profile_new(capture, &everything, NULL);
	g_auto(page) page = page_new(terminal_probe(fd, allow_color));
	g_autofree char *word = text_shell_word(path);

	overview_put(&page, profile);
	/* Never cut or wrapped, so that it can be copied. */
	page_printf(&page, STYLE_PLAIN, "Saved %s (%s). Next: ", path,
		    units_bytes((int64_t)capture->file_size).text);
	page_printf(&page, STYLE_BOLD, "prof view %s%s", *path == '-' ? "./" : "", word);
	page_end_line(&page);
	/* A failure is not reported: `fd` is where the report would go. */
	io_write_all(fd, page.text->str, page.text->len);
}
