/* A verdict as one JSON object. docs/ci.md lists its keys. */
#include "collector/report/json_writer.h"
#include "collector/report/verdict_outputs.h"

enum { SCHEMA = 1, MAX_SITES = 10 };

static void write_call(yajl_gen json, const struct verdict_view *view, const struct site_call *call)
{
	json_string(json, "function", call ? call->function : NULL);
	json_string(json, "file",
		    call ? verdict_path_in_checkout(view, call->file) ?: call->file : NULL);
	json_optional(json, "line", call && call->line, call ? call->line : 0);
}

static void write_sites(yajl_gen json, const struct verdict_view *view, const GArray *changes)
{
	json_open_array(json, "sites");
	for (guint i = 0; i < MIN(changes->len, MAX_SITES); i++) {
		const struct site_change *change = &g_array_index(changes, struct site_change, i);

		json_open_object(json, NULL);
		write_call(json, view, change->site->calls);
		json_string(json, "via", change->site->via);
		json_integer(json, "growth", cost_difference(change->now, change->before));
		json_open_array(json, "callers");
		for (unsigned depth = 1; depth < change->site->depth; depth++) {
			json_open_object(json, NULL);
			write_call(json, view, &change->site->calls[depth]);
			json_close_object(json);
		}
		json_close_array(json);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_ruling(yajl_gen json, const struct verdict_view *view,
			 const struct ruling *ruling)
{
	g_autofree char *message = ruling_message(ruling);
	bool is_regression = ruling->kind == RULING_REGRESSION;

	json_open_object(json, NULL);
	json_string(json, "test", ruling->test);
	json_string(json, "message", message);
	if (ruling->outcome) {
		json_string(json, "metric", metrics[ruling->metric].name);
		json_integer(json, "value", ruling->figure);
		json_optional(json, "baseline", ruling->before,
			      is_regression ? ruling->allowance.high : ruling->allowance.low);
		json_bool(json, "implied", ruling->is_implied);
	}
	if (is_regression) {
		json_optional(json, "allowance", !ruling->limit,
			      allowance_amount(&ruling->allowance));
		json_optional(json, "limit", ruling->limit, ruling_bound(ruling));
		write_call(
			json, view,
			ruling_place(view, ruling) ?:
				ruling->changes->len ?
				g_array_index(ruling->changes, struct site_change, 0).site->calls :
				NULL);
		write_sites(json, view, ruling->changes);
	}
	json_close_object(json);
}

static void write_rulings(yajl_gen json, const struct verdict_view *view)
{
	static const char *const keys[RULING_KINDS] = { "regressions", "unjudged", "improvements",
							"new_tests", "missing_tests" };

	for (enum ruling_kind kind = 0; kind < RULING_KINDS; kind++) {
		json_open_array(json, keys[kind]);
		for (guint i = 0; i < view->verdict->rulings->len; i++) {
			const struct ruling *ruling = view->verdict->rulings->pdata[i];

			if (ruling->kind == kind && kind >= RULING_NEW)
				json_string(json, NULL, ruling->test);
			else if (ruling->kind == kind)
				write_ruling(json, view, ruling);
		}
		json_close_array(json);
	}
}

static void write_test(yajl_gen json, const struct judged_test *test)
{
	static const char *const results[RULING_KINDS] = { "regression", "unjudged", "improved",
							   "new", "missing" };
	const struct ruling *first = test->rulings->len ? test->rulings->pdata[0] : NULL;

	json_open_object(json, NULL);
	json_string(json, "name", test->name);
	json_string(json, "result", first ? results[first->kind] : "pass");
	json_open_object(json, "totals");
	for (enum metric metric = 0; test->outcome && metric < METRIC_COUNT; metric++)
		if (!test->outcome->why_not[metric])
			json_integer(json, metrics[metric].name, test->outcome->total.of[metric]);
	json_close_object(json);
	json_close_object(json);
}

void verdict_write_json(FILE *out, const struct verdict_view *view)
{
	const struct verdict *verdict = view->verdict;
	yajl_gen json = json_writer_new(out);

	json_open_object(json, NULL);
	json_integer(json, "schema", SCHEMA);
	json_string(json, "result",
		    verdict->counts[RULING_UNJUDGED]   ? "unjudged" :
		    verdict->counts[RULING_REGRESSION] ? "regression" :
							 "pass");
	json_string(json, "baseline", view->baseline_path);
	write_rulings(json, view);
	json_open_array(json, "notes");
	for (guint i = 0; i < verdict->notes->len; i++)
		json_string(json, NULL, verdict->notes->pdata[i]);
	json_close_array(json);
	json_open_array(json, "tests");
	for (guint i = 0; i < verdict->tests->len; i++)
		write_test(json, verdict->tests->pdata[i]);
	json_close_array(json);
	json_close_object(json);
	yajl_gen_free(json);
}
