/* The report's own words, in the pieces that the page lays out. */
#include "collector/report/blind_spots.h"
#include "collector/report/growth_findings.h"
#include "collector/report/memory_findings.h"
#include "collector/report/overview.h"
#include "collector/report/pool_findings.h"
#include "collector/viewer/dataset.h"

/* So wide that only the browser breaks lines. */
enum { PAGE_WIDTH = 4000, TABLE_ROWS = 50 };

static void put_coverage(struct page *page, const struct profile *profile)
{
	blind_spots_put(page, profile, true);
}

static void put_memory(struct page *page, const struct profile *profile)
{
	g_autoptr(memory_split) split = memory_split_new(profile);

	if (split && split->snapshot)
		memory_findings_put_table(page, profile, TABLE_ROWS);
	growth_findings_put_table(page, profile, TABLE_ROWS, false);
	if (profile->capture->pool_count > 1 && !profile->capture->viewed_pool)
		pool_findings_put_table(page, profile, TABLE_ROWS);
}

static void add_page(struct dataset *set, const char *name,
		     void (*put)(struct page *, const struct profile *))
{
	g_auto(page) page = page_new((struct terminal){ .width = PAGE_WIDTH, .utf8 = true });
	g_autoptr(GArray) spans = page.spans = g_array_new(FALSE, FALSE, sizeof(struct page_span));
	g_autoptr(pack_table) table = pack_table_begin(
		set->pack, name, "$text breaks spaces style role function source line");
	size_t done = 0;

	put(&page, set->profile);
	for (guint i = 0; i < spans->len; i++) {
		const struct page_span *span = &g_array_index(spans, struct page_span, i);
		size_t end = MIN(span->end, page.text->len);
		unsigned breaks = 0, spaces = 0;

		/* The end of a line takes back the spaces before it. */
		if (span->start < done || span->start >= end)
			continue;
		end = MIN(end, span->start + strcspn(page.text->str + span->start, "\n"));
		for (; done < span->start; done++) {
			breaks += page.text->str[done] == '\n';
			spaces = page.text->str[done] == '\n' ? 0 : spaces + 1;
		}
		done = end;
		pack_text_take(table, g_strndup(page.text->str + span->start, end - span->start));
		PACK(table, breaks, spaces, span->style, span->role);
		dataset_pack_line(set, table, span->link.function, span->link.source,
				  span->link.line);
	}
}

void dataset_add_findings(struct dataset *set)
{
	add_page(set, "header", overview_put_header);
	add_page(set, "summary", overview_put);
	add_page(set, "coverage", put_coverage);
	add_page(set, "memory", put_memory);
}
