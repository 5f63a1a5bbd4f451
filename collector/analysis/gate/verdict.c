#include "collector/analysis/gate/test_names.h"
#include "collector/analysis/gate/verdict_book.h"

/* Tests that share a reason for not being gated on something. */
struct exemption {
	GHashTable *tests;
	const char *first, *detail;
	double highest_spread;
};

struct trial {
	struct verdict *verdict;
	const struct verdict_request *request;
	GHashTable *matches; /* from a test's name to its struct baseline_test */
	struct exemption peaks[UNSTEADINESSES], unscanned, failed, crashing, leaking, stripped;
};

static void exempt(struct exemption *exemption, const char *test, const char *detail)
{
	if (!exemption->tests) {
		exemption->tests = g_hash_table_new(NULL, NULL);
		exemption->first = test;
		exemption->detail = detail;
	}
	g_hash_table_add(exemption->tests, (void *)test);
}

/* The only test of each shape, or NULL for a shape that several have. */
static void add_shape(GHashTable *shapes, const char *name)
{
	char *shape = test_name_shape(name);
	void *known;

	if (g_hash_table_lookup_extended(shapes, shape, NULL, &known) && known != name)
		name = NULL;
	g_hash_table_insert(shapes, shape, (void *)name);
}

/* A name that the baseline lacks may have a random number in it, if no other test is like it. */
static void match_tests(struct trial *trial)
{
	const struct baseline *baseline = trial->request->baseline;
	const GPtrArray *outcomes = trial->request->outcomes->all;
	g_autoptr(GHashTable) old_shapes =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) new_shapes =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < baseline->tests->len; i++)
		add_shape(old_shapes, ((struct baseline_test *)baseline->tests->pdata[i])->name);
	for (guint i = 0; i < outcomes->len; i++)
		add_shape(new_shapes, ((struct outcome *)outcomes->pdata[i])->name);
	for (guint i = 0; i < outcomes->len; i++) {
		const char *name = ((struct outcome *)outcomes->pdata[i])->name;
		g_autofree char *shape = test_name_shape(name);
		const char *alike = g_hash_table_lookup(new_shapes, shape) ?
					    g_hash_table_lookup(old_shapes, shape) :
					    NULL;

		g_hash_table_insert(trial->matches, (void *)name,
				    g_hash_table_lookup(baseline->by_name, alike ?: name));
	}
}

static bool require_figure(struct trial *trial, const struct outcome *now, enum metric metric)
{
	if (now->why_not[metric])
		verdict_book_give_up(trial->verdict, now->name, "%s was not measured (%s)",
				     metrics[metric].name, now->why_not[metric]);
	return !now->why_not[metric];
}

static void require_scans(struct trial *trial, const struct outcome *now, const char *remark)
{
	if (now->why_unscanned)
		verdict_book_give_up(trial->verdict, now->name,
				     "not all of it was scanned for leaks (%s)%s",
				     now->why_unscanned, remark);
}

/* Only a baseline excuses a process that has no full scan. */
static void judge_scans(struct trial *trial, const struct baseline_test *before,
			const struct outcome *now)
{
	int64_t excused = before ? baseline_scale(before->unscanned_count, METRIC_LEAKED_ALLOCS,
						  before->repeats, now->repeats, true) :
				   0;

	if (now->unscanned_count > excused)
		require_scans(trial, now, ", which it takes `prof baseline` to accept");
	else if (now->why_unscanned)
		exempt(&trial->unscanned, now->name, now->why_unscanned);
}

/* Whether a peak that is unsteady goes unjudged. */
static bool exempt_peak(struct trial *trial, const struct baseline_test *before,
			const struct outcome *now)
{
	const struct gate_settings *settings = trial->request->settings;
	enum unsteadiness unsteadiness = allowance_judge_peak(before, now);
	struct exemption *exemption = &trial->peaks[unsteadiness];

	if (unsteadiness == STEADY || gate_settings_insist(settings, METRIC_PEAK_BYTES))
		return false;
	exempt(exemption, now->name, NULL);
	exemption->highest_spread =
		MAX(exemption->highest_spread, allowance_spread_percent(before, METRIC_PEAK_BYTES));
	return true;
}

static void compare_figure(struct trial *trial, const struct baseline_test *before,
			   const struct outcome *now, enum metric metric)
{
	struct ruling ruling = {
		.test = now->name,
		.metric = metric,
		.figure = MAX(now->total.of[metric], 0),
		.outcome = now,
		.before = before,
		.allowance = allowance_of(before, now, metric, trial->request->settings),
	};

	if (ruling.figure - ruling.allowance.high > allowance_amount(&ruling.allowance)) {
		ruling.changes = site_changes_find(before, now, metric);
		verdict_book_rule(trial->verdict, ruling);
	} else if (!now->exit_code && !now->signal && !now->has_crashed_child &&
		   allowance_is_undercut(&ruling.allowance, before, now, metric)) {
		ruling.kind = RULING_IMPROVEMENT;
		verdict_book_rule(trial->verdict, ruling);
	}
}

/* Where the baseline has no figure, no leak is expected. */
static void judge_new_leaks(struct trial *trial, const struct baseline_test *before,
			    const struct outcome *now, enum metric metric)
{
	const struct gate_settings *settings = trial->request->settings;
	int64_t allowed = settings->allowances[metric].amount;

	for (guint i = 0; i < trial->request->limits->len; i++) {
		const struct limit *limit = trial->request->limits->pdata[i];

		if (metric_is_of_leaks(limit->metric) && !limit->outcomes &&
		    limit_applies(limit, trial->request->limits, now->name))
			return;
	}
	if (!settings->is_asked[metric] || require_figure(trial, now, metric))
		judge_scans(trial, before, now);
	if (!now->why_not[metric] && now->total.of[metric] > allowed)
		verdict_book_rule(trial->verdict, (struct ruling){ .test = now->name,
								   .metric = metric,
								   .figure = now->total.of[metric],
								   .outcome = now,
								   .allowance.for_noise = allowed,
								   .changes = site_changes_find(
									   NULL, now, metric) });
}

static void judge_metric(struct trial *trial, const struct baseline_test *before,
			 const struct outcome *now, enum metric metric)
{
	const struct gate_settings *settings = trial->request->settings;

	if (settings->is_dropped[metric])
		return;
	if (before && before->has[metric]) {
		if (!require_figure(trial, now, metric) ||
		    (metric == METRIC_PEAK_BYTES && exempt_peak(trial, before, now)))
			return;
		if (metric_is_of_leaks(metric))
			judge_scans(trial, before, now);
		compare_figure(trial, before, now, metric);
	} else if (metric_is_of_leaks(metric)) {
		judge_new_leaks(trial, before, now, metric);
	} else if (before && settings->is_asked[metric]) {
		verdict_book_give_up(trial->verdict, now->name,
				     "the baseline has no %s; give `prof baseline` --metric %s too",
				     metrics[metric].name, metrics[metric].name);
	} else if (!before && trial->request->baseline && gate_settings_want(settings, metric)) {
		require_figure(trial, now, metric);
	}
}

/* A test that is cut short takes less than it would have. */
static void judge_ending(struct trial *trial, const struct baseline_test *before,
			 const struct outcome *now)
{
	bool is_cut_short =
		(before && now->signal) || signal_is_crash(now->signal) || now->signal == SIGKILL;

	if (is_cut_short && !(before && before->signal == now->signal))
		verdict_book_give_up(trial->verdict, now->name,
				     "it was killed by SIG%s, so its figures are those of a part",
				     sigabbrev_np((int)now->signal) ?: "NAL");
	else if (now->exit_code)
		exempt(&trial->failed, now->name, NULL);
	else if (now->has_crashed_child)
		exempt(&trial->crashing, now->name, NULL);
}

static void judge_outcome(struct trial *trial, const struct outcome *now)
{
	const struct verdict_request *request = trial->request;
	const struct baseline_test *before = g_hash_table_lookup(trial->matches, now->name);

	verdict_book_test(trial->verdict, now->name, now);
	judge_ending(trial, before, now);
	if (request->baseline && !before)
		verdict_book_rule(trial->verdict,
				  (struct ruling){ .kind = RULING_NEW, .test = now->name });
	/* With limits alone, the user has said all that is to be gated. */
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (request->baseline || !request->limits->len ||
		    request->settings->is_asked[metric])
			judge_metric(trial, before, now, metric);
	if (!request->baseline && request->limits->len && now->total.of[METRIC_LEAKED_ALLOCS])
		exempt(&trial->leaking, now->name, NULL);
}

static void judge_missing(struct trial *trial)
{
	const struct baseline *baseline = trial->request->baseline;
	g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
	GHashTableIter iterator;
	void *match;

	g_hash_table_iter_init(&iterator, trial->matches);
	while (g_hash_table_iter_next(&iterator, NULL, &match))
		if (match)
			g_hash_table_add(found, match);
	for (guint i = 0; i < baseline->tests->len; i++) {
		const struct baseline_test *test = baseline->tests->pdata[i];

		if (g_hash_table_contains(found, test))
			continue;
		if (trial->request->requires_all)
			verdict_book_give_up(trial->verdict, test->name,
					     "it is in the baseline, and did not run");
		else
			verdict_book_rule(trial->verdict, (struct ruling){ .kind = RULING_MISSING,
									   .test = test->name });
	}
	if (!g_hash_table_size(found))
		verdict_book_give_up(
			trial->verdict, NULL,
			"none of the baseline's tests ran; if their names have changed, write the baseline anew or give them a --label");
}

/* A capture knows only the functions that cost something, so one that is absent has passed. */
static void judge_function(struct trial *trial, const struct limit *limit,
			   const struct outcomes *within)
{
	const GPtrArray *outcomes = within->all;
	bool has_names = false, has_nameless = false;

	for (guint i = 0; i < outcomes->len; i++) {
		const struct outcome *now = outcomes->pdata[i];
		/* The function may be a library's. */
		bool has_costs = memcmp(&now->total, &(struct costs){ 0 }, sizeof(now->total)) != 0;

		if (!limit_applies(limit, trial->request->limits, now->name))
			continue;
		if (now->is_stripped && !has_costs) {
			has_nameless = true;
			exempt(&trial->stripped, now->name, NULL);
		} else {
			has_names = true;
		}
	}
	if (has_nameless && !has_names)
		verdict_book_give_up(
			trial->verdict, NULL,
			"--max '%s': the tests' programs have no symbols to find the function by; do not strip them",
			limit->text);
	else if (!within->has_matched)
		g_ptr_array_add(
			trial->verdict->notes,
			g_strdup_printf(
				"No stack has a function '%s': it took nothing, or has another name",
				*limit->function));
}

static void hold_to_limit(struct trial *trial, const struct limit *limit, const struct outcome *now)
{
	enum metric metric = limit->metric;
	int64_t known = now->highest.of[metric], possible = now->highest_possible.of[metric];

	if (now->why_not[metric] || !limit_applies(limit, trial->request->limits, now->name))
		return;
	if (known > limit->most)
		verdict_book_rule(trial->verdict, (struct ruling){ .test = now->name,
								   .metric = metric,
								   .figure = known,
								   .outcome = now,
								   .limit = limit,
								   .changes = site_changes_find(
									   NULL, now, metric) });
	else if (possible > limit->most)
		verdict_book_give_up(
			trial->verdict, now->name,
			"the %s of its processes together is between %s and %s, and only a capture of its own can tell",
			metrics[metric].name, units_bytes(known).text, units_bytes(possible).text);
}

static void judge_limit(struct trial *trial, const struct limit *limit)
{
	const struct verdict_request *request = trial->request;
	const struct outcomes *within = limit->outcomes ?: request->outcomes;
	bool has_test = false;

	for (guint i = 0; i < request->outcomes->all->len; i++) {
		const struct outcome *now = request->outcomes->all->pdata[i];

		if (!limit_applies(limit, request->limits, now->name))
			continue;
		has_test = true;
		if (require_figure(trial, now, limit->metric) && metric_is_of_leaks(limit->metric))
			require_scans(trial, now, "");
	}
	for (guint i = 0; i < within->all->len; i++)
		hold_to_limit(trial, limit, within->all->pdata[i]);
	if (limit->test && !has_test)
		verdict_book_give_up(trial->verdict, NULL,
				     "--max '%s' matches no test; `prof report --tests` lists them",
				     limit->text);
	else if (limit->function &&
		 (within->has_matched || strstr(within->mismatch->message, "--focus")))
		judge_function(trial, limit, within);
	else if (!within->has_matched)
		verdict_book_give_up(trial->verdict, NULL, "--max '%s': %s", limit->text,
				     within->mismatch->message);
	if (metric_is_of_leaks(limit->metric))
		g_clear_pointer(&trial->leaking.tests, g_hash_table_unref);
}

/* `START test "a" and 2 more (DETAIL)` */
static void note_exemption(struct trial *trial, struct exemption *exemption, const char *start,
			   const char *detail)
{
	g_autoptr(GHashTable) tests = exemption->tests;

	if (!tests)
		return;

	GString *note = g_string_new(start);

	g_string_append_printf(note, " test \"%s\"", exemption->first);
	if (g_hash_table_size(tests) > 1)
		g_string_append_printf(note, " and %s more",
				       units_count(g_hash_table_size(tests) - 1).text);
	g_string_append_printf(note, " (%s)", detail ?: exemption->detail);
	g_ptr_array_add(trial->verdict->notes, g_string_free(note, FALSE));
}

static void add_notes(struct trial *trial)
{
	static const char peak[] = "Not gated: peak-bytes of";
	const struct outcomes *outcomes = trial->request->outcomes;
	const struct suppressions *suppressions = outcomes->query.suppressions;
	struct exemption *varying = &trial->peaks[UNSTEADY_BY_SPREAD];
	g_autofree char *spread = g_strdup_printf(
		"it varied by %s%.0f%% in the baseline runs",
		varying->tests && g_hash_table_size(varying->tests) > 1 ? "up to " : "",
		varying->highest_spread);

	note_exemption(trial, varying, peak, spread);
	note_exemption(trial, &trial->peaks[UNSTEADY_BY_THREADS], peak,
		       "it depends on the timing of threads");
	note_exemption(trial, &trial->peaks[UNSTEADY_BY_INTERPRETER], peak,
		       "it depends on when garbage is collected");
	note_exemption(trial, &trial->unscanned, "Not gated: some leaks of", NULL);
	note_exemption(trial, &trial->leaking, "Not gated: the leaks of",
		       "add --max leaked-allocs=0, or a baseline");
	note_exemption(trial, &trial->stripped, "Not gated: the functions of", "it is stripped");
	note_exemption(trial, &trial->failed, "Exited with an error:", "it may have stopped early");
	note_exemption(trial, &trial->crashing, "A child crashed in", "it may have done less");
	if (trial->request->baseline && !outcomes->seeks_leaks &&
	    !trial->verdict->counts[RULING_UNJUDGED] &&
	    gate_settings_want(trial->request->settings, METRIC_LEAKED_ALLOCS))
		g_ptr_array_add(trial->verdict->notes,
				g_strdup("Not gated: leaks (record with --leaks=on)"));
	for (uint32_t i = 0; suppressions && outcomes->seeks_leaks && i < suppressions->count; i++)
		if (!outcomes->used_suppressions[i])
			g_ptr_array_add(trial->verdict->notes,
					g_strdup_printf("Unused suppression: leak:%s (%s:%u)",
							suppressions->at[i].pattern,
							suppressions->at[i].path,
							suppressions->at[i].line));
}

struct verdict *verdict_new(const struct verdict_request *request)
{
	g_autoptr(GHashTable) matches = g_hash_table_new(NULL, NULL);
	struct trial trial = { .verdict = verdict_book_open(),
			       .request = request,
			       .matches = matches };

	if (request->baseline)
		match_tests(&trial);
	for (guint i = 0; i < request->outcomes->all->len; i++)
		judge_outcome(&trial, request->outcomes->all->pdata[i]);
	if (request->baseline)
		judge_missing(&trial);
	for (guint i = 0; i < request->limits->len; i++)
		judge_limit(&trial, request->limits->pdata[i]);
	verdict_book_close(trial.verdict);
	add_notes(&trial);
	return trial.verdict;
}
