#include "collector/analysis/gate/gate_settings.h"

#include "collector/base/error.h"
#include "collector/base/text.h"

const struct gate_setting_info gate_setting_infos[SETTING_COUNT] = {
	[SETTING_INCLUDE] = { "include", "TEST", "gate this program, though it looks like a tool" },
	[SETTING_EXCLUDE] = { "exclude", "TEST",
			      "do not gate this test or program, nor what it starts" },
	[SETTING_RUNNER] = { "runner", "TEST", "this program is no test, but starts tests" },
	[SETTING_METRIC] = { "metric", "METRIC,...", "gate these too, such as cpu" },
	[SETTING_NO_METRIC] = { "no-metric", "METRIC,...", "do not gate these" },
	[SETTING_ALLOW] = { "allow", "METRIC=N[%]", "allow this much growth, such as allocs=5%" },
	[SETTING_WRAPPER] = { "wrapper", "PATTERN", "blame the callers of this function" },
	[SETTING_SUPPRESSIONS] = { "suppressions", "FILE",
				   "leaks to leave out, in LeakSanitizer's format" },
	[SETTING_PROCESS] = { "process", "TEXT", "only this program, or text in a command" },
	[SETTING_THREAD] = { "thread", "NAME", "only this thread; a name may have wildcards" },
	[SETTING_FOCUS] = { "focus", "PATTERN", "only stacks with such a function" },
	[SETTING_IGNORE] = { "ignore", "PATTERN", "only stacks without such a function" },
	[SETTING_ZONE] = { "zone", "NAME", "only what happened inside this zone" },
	[SETTING_POOL] = { "pool", "NAME", "this pool, in place of the heap of malloc" },
	[SETTING_FROM] = { "from", "TIME", "only from this time or marker on" },
	[SETTING_TO] = { "to", "TIME", "only up to this time or marker" },
};

void gate_settings_add(struct gate_settings *settings, enum gate_setting setting, const char *value)
{
	char ***values = &settings->values[setting];
	guint count = *values ? g_strv_length(*values) : 0;

	if (count && g_strv_contains((const char *const *)*values, value))
		return;
	*values = g_renew(char *, *values, count + 2);
	(*values)[count] = g_strdup(value);
	(*values)[count + 1] = NULL;
}

static bool have_same_values(char **a, char **b)
{
	for (char **value = a; *value; value++)
		if (!b || !g_strv_contains((const char *const *)b, *value))
			return false;
	return g_strv_length(a) >= g_strv_length(b);
}

bool gate_settings_inherit(struct gate_settings *settings, const struct gate_settings *of_baseline,
			   GError **error)
{
	for (enum gate_setting setting = 0; setting < SETTING_COUNT; setting++) {
		g_auto(GStrv) own = g_steal_pointer(&settings->values[setting]);
		char **inherited = of_baseline->values[setting];

		if (own && setting >= SETTING_PROCESS && !have_same_values(own, inherited))
			return error_set(
				error,
				"the baseline was not made with --%s '%s', so its figures cannot be compared; give `prof baseline` the same filters",
				gate_setting_infos[setting].name, *own);
		for (char **value = inherited; value && *value; value++)
			gate_settings_add(settings, setting, *value);
		for (char **value = own; value && *value; value++)
			gate_settings_add(settings, setting, *value);
	}
	return true;
}

static bool parse_metric(const char *option, const char *text, size_t length, enum metric *metric,
			 GError **error)
{
	g_autofree char *name = g_ascii_strdown(text, (gssize)length);

	if (metric_parse(g_strstrip(name), metric, error))
		return true;
	g_prefix_error(error, "%s: ", option);
	return false;
}

const char *gate_split_assignment(const char *option, const char *text, enum metric *metric,
				  GError **error)
{
	const char *equals = strchr(text, '=');

	if (!equals) {
		error_set(error,
			  "%s '%s' has no figure; write it like allocs=1000 or peak-bytes=64M",
			  option, text);
		return NULL;
	}
	return parse_metric(option, text, (size_t)(equals - text), metric, error) ? equals + 1 :
										    NULL;
}

bool gate_parse_figure(const char *option, const char *text, enum metric metric, int64_t *figure,
		       GError **error)
{
	static const char *const examples[] = { [UNIT_COUNT] = "5000 or 5k",
						[UNIT_BYTES] = "4096, 4K or 64M",
						[UNIT_NANOSECONDS] = "1.5s or 200ms" };

	return units_parse(metrics[metric].unit, text, figure) ||
	       error_set(error, "%s: '%s' is no figure for %s; write it like %s", option, text,
			 metrics[metric].name, examples[metrics[metric].unit]);
}

static bool mark_metrics(const char *option, char **lists, bool *marks, GError **error)
{
	for (; lists && *lists; lists++) {
		for (const char *name = *lists, *end;; name = end + 1) {
			enum metric metric;

			end = strchrnul(name, ',');
			if (!parse_metric(option, name, (size_t)(end - name), &metric, error))
				return false;
			marks[metric] = true;
			if (!*end)
				break;
		}
	}
	return true;
}

static bool parse_allowance(struct gate_settings *settings, const char *text, GError **error)
{
	enum metric metric;
	const char *value = gate_split_assignment("--allow", text, &metric, error);
	char *end;

	if (!value)
		return false;

	struct given_allowance *allowance = &settings->allowances[metric];
	double percent = g_ascii_strtod(value, &end);

	*allowance = (struct given_allowance){ .text = text };
	if (end == value || !g_str_equal(end, "%") || !(percent >= 0 && percent <= 1e6))
		return gate_parse_figure("--allow", value, metric, &allowance->amount, error);
	allowance->percent = percent;
	return true;
}

static char *last_value(char **values)
{
	return values ? values[g_strv_length(values) - 1] : NULL;
}

static struct optional_time last_time(char **values)
{
	struct optional_time time = { .given = values != NULL };
	char *text = last_value(values);

	if (text && !units_parse_time(text, &time.ns))
		time.marker = text;
	return time;
}

bool gate_settings_resolve(struct gate_settings *settings, GError **error)
{
	char ***values = settings->values;

	settings->choice = (struct test_choice){ values[SETTING_INCLUDE], values[SETTING_EXCLUDE],
						 values[SETTING_RUNNER] };
	settings->query = (struct query){
		.filter = { .processes = values[SETTING_PROCESS],
			    .threads = values[SETTING_THREAD],
			    .focus = values[SETTING_FOCUS],
			    .ignore = values[SETTING_IGNORE],
			    .zones = values[SETTING_ZONE],
			    .pool = last_value(values[SETTING_POOL]),
			    .from = last_time(values[SETTING_FROM]),
			    .to = last_time(values[SETTING_TO]) },
		.wrappers = values[SETTING_WRAPPER],
		.keeps_account_costs = true,
	};
	if (values[SETTING_SUPPRESSIONS] && !(settings->query.suppressions = suppressions_read(
						      values[SETTING_SUPPRESSIONS], error)))
		return false;
	for (char **text = values[SETTING_ALLOW]; text && *text; text++)
		if (!parse_allowance(settings, *text, error))
			return false;
	return mark_metrics("--metric", values[SETTING_METRIC], settings->is_asked, error) &&
	       mark_metrics("--no-metric", values[SETTING_NO_METRIC], settings->is_dropped, error);
}

char *gate_settings_spell(const struct gate_settings *settings)
{
	GString *text = g_string_new(NULL);

	for (enum gate_setting setting = 0; setting < SETTING_COUNT; setting++) {
		for (char **value = settings->values[setting]; value && *value; value++) {
			g_autofree char *word = text_shell_word(*value);

			g_string_append_printf(text, " --%s %s", gate_setting_infos[setting].name,
					       word);
		}
	}
	return g_string_free(text, FALSE);
}

void gate_settings_clear(struct gate_settings *settings)
{
	for (enum gate_setting setting = 0; setting < SETTING_COUNT; setting++)
		g_strfreev(settings->values[setting]);
	suppressions_free(settings->query.suppressions);
}
