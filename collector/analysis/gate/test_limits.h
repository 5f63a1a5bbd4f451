/* What `--max METRIC=N[,test=NAME][,function=PATTERN][,zone=NAME]` says. */
#pragma once

#include "collector/analysis/gate/gate_settings.h"
#include "collector/analysis/gate/outcomes.h"

struct limit {
	const char *text;
	enum metric metric;
	int64_t most;
	char **test, **function, **zone; /* each a list of one, or NULL */
	struct outcomes *outcomes;	 /* within the function or the zone; NULL without either */
};

/* Borrows `text` and `settings`, which are resolved. */
struct limit *limit_parse(const char *text, const struct gate_settings *settings, GError **error);
void limit_free(struct limit *limit);

/* One that names the test takes the place of one for all tests. `all` is of struct limit. */
bool limit_applies(const struct limit *limit, const GPtrArray *all, const char *test);
