/* The summary of a staged run, at 80 columns. */
#pragma once

#include "collector/report/overview.h"
#include "tests/unit/staged_run.h"

static inline char *summary(const struct capture *capture)
{
	static const struct query all = { 0 };
	g_autoptr(profile) profile = profile_new(capture, &all, NULL);
	g_auto(page) page = page_new((struct terminal){ .width = 80 });

	overview_put(&page, profile);
	return g_strdup(page.text->str);
}

static inline char *final_summary(struct stage *stage)
{
	g_autoptr(capture) capture = stage_finish(stage);

	return summary(capture);
}
