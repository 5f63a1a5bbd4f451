#include "collector/analysis/gate/test_limits.h"

#include "collector/analysis/gate/test_names.h"
#include "collector/base/error.h"

typedef struct limit limit;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(limit, limit_free)

void limit_free(struct limit *limit)
{
	g_strfreev(limit->test);
	g_strfreev(limit->function);
	g_strfreev(limit->zone);
	g_clear_pointer(&limit->outcomes, outcomes_free);
	g_free(limit);
}

/* Names may have commas, so only one before a known key ends a value. */
static bool cut_scopes(struct limit *limit, char *text, GError **error)
{
	const struct {
		const char *key;
		char ***value;
	} scopes[] = { { "test=", &limit->test },
		       { "function=", &limit->function },
		       { "zone=", &limit->zone } };

	for (char *at = strchr(text, 0); at-- > text;) {
		for (size_t i = 0; *at == ',' && i < G_N_ELEMENTS(scopes); i++) {
			const char *key = at + 1 + strspn(at + 1, " ");

			if (!g_str_has_prefix(key, scopes[i].key))
				continue;
			if (*scopes[i].value || !key[strlen(scopes[i].key)])
				return error_set(error, "--max '%s' needs one name after %s",
						 limit->text, scopes[i].key);
			*scopes[i].value =
				g_strdupv((char *[]){ (char *)key + strlen(scopes[i].key), NULL });
			*at = 0;
		}
	}
	return strchr(text, '=') == strrchr(text, '=') ||
	       error_set(
		       error,
		       "--max '%s' takes one METRIC=N, and then ,test=NAME or ,function=NAME or ,zone=NAME",
		       limit->text);
}

struct limit *limit_parse(const char *text, const struct gate_settings *settings, GError **error)
{
	g_autoptr(limit) result = g_new0(struct limit, 1);
	g_autofree char *assignment = g_strdup(text);
	const char *figure = NULL;

	result->text = text;
	if (!cut_scopes(result, assignment, error) ||
	    !(figure = gate_split_assignment("--max", assignment, &result->metric, error)) ||
	    !gate_parse_figure("--max", figure, result->metric, &result->most, error))
		return NULL;
	if (result->function || result->zone) {
		struct query query = settings->query;

		query.filter.focus = result->function ?: query.filter.focus;
		query.filter.zones = result->zone ?: query.filter.zones;
		result->outcomes = outcomes_new(&query, &settings->choice);
		result->outcomes->wanted[result->metric] = true;
	}
	return g_steal_pointer(&result);
}

static bool have_same_name(char **a, char **b)
{
	return g_strcmp0(a ? *a : NULL, b ? *b : NULL) == 0;
}

bool limit_applies(const struct limit *limit, const GPtrArray *all, const char *test)
{
	if (limit->test)
		return test_name_matches(*limit->test, test);
	for (guint i = 0; i < all->len; i++) {
		const struct limit *other = all->pdata[i];

		if (other->test && other->metric == limit->metric &&
		    have_same_name(other->function, limit->function) &&
		    have_same_name(other->zone, limit->zone) &&
		    test_name_matches(*other->test, test))
			return false;
	}
	return true;
}
