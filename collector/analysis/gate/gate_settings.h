/*
 * What `prof baseline` and `prof check` are told about the tests and figures to take. A baseline
 * keeps them, so that a check takes the same.
 */
#pragma once

#include "collector/analysis/gate/tests.h"

enum gate_setting {
	SETTING_INCLUDE,
	SETTING_EXCLUDE,
	SETTING_RUNNER,
	SETTING_METRIC,
	SETTING_NO_METRIC,
	SETTING_ALLOW,
	SETTING_WRAPPER,
	SETTING_SUPPRESSIONS,
	/* From here on they are filters, which change the figures. */
	SETTING_PROCESS,
	SETTING_THREAD,
	SETTING_FOCUS,
	SETTING_IGNORE,
	SETTING_ZONE,
	SETTING_POOL,
	SETTING_FROM,
	SETTING_TO,
	SETTING_COUNT
};

struct gate_setting_info {
	const char *name, *argument, *help;
};

extern const struct gate_setting_info gate_setting_infos[SETTING_COUNT];

/* What `--allow` gives a metric. */
struct given_allowance {
	const char *text; /* NULL if nothing */
	int64_t amount;
	double percent;
};

typedef struct gate_settings {
	char **values[SETTING_COUNT]; /* each ends with NULL, or is NULL */
	/* gate_settings_resolve() fills in the rest, which borrows from them. */
	struct query query;
	struct test_choice choice;
	bool is_asked[METRIC_COUNT], is_dropped[METRIC_COUNT];
	struct given_allowance allowances[METRIC_COUNT];
} gate_settings;

void gate_settings_add(struct gate_settings *settings, enum gate_setting setting,
		       const char *value);
/* Puts a baseline's before the user's. Fails if the two have different filters. */
bool gate_settings_inherit(struct gate_settings *settings, const struct gate_settings *of_baseline,
			   GError **error);
bool gate_settings_resolve(struct gate_settings *settings, GError **error);
/* As options for a shell, each after a space. Free with g_free(). */
char *gate_settings_spell(const struct gate_settings *settings);
void gate_settings_clear(struct gate_settings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(gate_settings, gate_settings_clear)

static inline bool metric_is_of_leaks(enum metric metric)
{
	return metrics[metric].source == METRIC_SOURCE_LEAKS;
}

/* Whether a baseline holds the metric. It takes leaks only if they were measured or asked for. */
static inline bool gate_settings_want(const struct gate_settings *settings, enum metric metric)
{
	return !settings->is_dropped[metric] &&
	       (settings->is_asked[metric] || metric == METRIC_ALLOCS ||
		metric == METRIC_ALLOC_BYTES || metric == METRIC_PEAK_BYTES ||
		metric_is_of_leaks(metric));
}

/* Whether the user wants the metric gated even where it is unsteady. */
static inline bool gate_settings_insist(const struct gate_settings *settings, enum metric metric)
{
	return settings->is_asked[metric] || settings->allowances[metric].text;
}

/* Reads `METRIC=VALUE`, and returns the value in place. The error names `option`. */
const char *gate_split_assignment(const char *option, const char *text, enum metric *metric,
				  GError **error);
/* Reads a figure in the metric's unit. */
bool gate_parse_figure(const char *option, const char *text, enum metric metric, int64_t *figure,
		       GError **error);
