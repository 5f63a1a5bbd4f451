#include "collector/analysis/gate/verdict_book.h"

#include "collector/base/order.h"

static void ruling_free(void *data)
{
	g_clear_pointer(&((struct ruling *)data)->changes, g_array_unref);
	g_free(data);
}

static void judged_test_free(void *data)
{
	g_ptr_array_unref(((struct judged_test *)data)->rulings);
	g_free(data);
}

struct verdict *verdict_book_open(void)
{
	struct verdict *result = g_new0(struct verdict, 1);

	result->tests = g_ptr_array_new_with_free_func(judged_test_free);
	result->rulings = g_ptr_array_new_with_free_func(ruling_free);
	result->notes = g_ptr_array_new_with_free_func(g_free);
	result->by_name = g_hash_table_new(NULL, NULL);
	return result;
}

void verdict_free(struct verdict *verdict)
{
	g_ptr_array_unref(verdict->tests);
	g_ptr_array_unref(verdict->rulings);
	g_ptr_array_unref(verdict->notes);
	g_hash_table_unref(verdict->by_name);
	g_free(verdict);
}

struct judged_test *verdict_book_test(struct verdict *verdict, const char *name,
				      const struct outcome *outcome)
{
	struct judged_test *test = g_hash_table_lookup(verdict->by_name, name);

	if (!test) {
		test = g_new(struct judged_test, 1);
		*test = (struct judged_test){ name, outcome, g_ptr_array_new() };
		g_ptr_array_add(verdict->tests, test);
		g_hash_table_insert(verdict->by_name, (void *)name, test);
		verdict->test_count += outcome != NULL;
	}
	return test;
}

static double growth(const struct ruling *ruling)
{
	return (double)ruling->figure - (double)ruling_bound(ruling);
}

void verdict_book_rule(struct verdict *verdict, struct ruling ruling)
{
	GPtrArray *of_test =
		ruling.test ? verdict_book_test(verdict, ruling.test, NULL)->rulings : NULL;
	struct ruling *added = g_memdup2(&ruling, sizeof(ruling));

	for (guint i = 0; of_test && i < of_test->len; i++) {
		struct ruling *known = of_test->pdata[i];

		if (known->kind != ruling.kind || known->metric != ruling.metric ||
		    known->limit != ruling.limit)
			continue;
		if (growth(&ruling) > growth(known)) {
			*added = *known;
			*known = ruling;
		}
		ruling_free(added);
		return;
	}
	g_ptr_array_add(verdict->rulings, added);
	if (of_test)
		g_ptr_array_add(of_test, added);
}

void verdict_book_give_up(struct verdict *verdict, const char *test, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *why = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	verdict_book_rule(verdict, (struct ruling){ .kind = RULING_UNJUDGED,
						    .test = test,
						    .why = g_intern_string(why) });
}

static const struct test_site *top_site(const struct ruling *ruling)
{
	return ruling->changes && ruling->changes->len ?
		       g_array_index(ruling->changes, struct site_change, 0).site :
		       NULL;
}

static bool blame_one_line(const struct ruling *a, const struct ruling *b)
{
	const struct test_site *first = top_site(a), *second = top_site(b);

	return first && second && first->calls[0].function == second->calls[0].function &&
	       first->calls[0].line == second->calls[0].line;
}

/* One cause often moves several figures: a leak is an allocation, which has bytes. */
static bool implies(const struct ruling *cause, const struct ruling *effect)
{
	if (cause == effect || cause->kind != effect->kind || cause->limit || effect->limit ||
	    metric_is_sampled(effect->metric))
		return false;
	if (metric_is_of_leaks(effect->metric))
		return cause->metric == METRIC_LEAKED_ALLOCS;
	if (cause->kind == RULING_REGRESSION && !blame_one_line(cause, effect))
		return false;
	if (cause->metric == METRIC_LEAKED_ALLOCS && cause->kind == RULING_REGRESSION)
		return effect->metric != METRIC_ALLOCS || growth(effect) <= growth(cause);
	return cause->metric < effect->metric;
}

static void mark_implied(const struct judged_test *test)
{
	for (guint i = 0; i < test->rulings->len; i++) {
		struct ruling *ruling = test->rulings->pdata[i];

		for (guint j = 0; ruling->outcome && j < test->rulings->len; j++) {
			const struct ruling *other = test->rulings->pdata[j];

			ruling->is_implied |= implies(other, ruling) ||
					      /* Of several runs, one was better and one worse. */
					      (ruling->kind == RULING_IMPROVEMENT &&
					       other->kind == RULING_REGRESSION &&
					       other->metric == ruling->metric);
		}
	}
}

/* A new leak, however small, ranks with a figure that has doubled. */
static double severity(const struct ruling *ruling)
{
	double change = ABS(growth(ruling)), bound = (double)ruling_bound(ruling);

	return !ruling->outcome ? 0 : bound > 0 ? change / bound : 1 + change / (change + 1);
}

static int compare_rulings(const void *left, const void *right)
{
	const struct ruling *a = *(void *const *)left, *b = *(void *const *)right;

	return cost_order(b->kind, a->kind)	       ?:
		       ORDER(severity(b), severity(a)) ?:
		       g_strcmp0(a->test, b->test)     ?:
							 cost_order(b->metric, a->metric);
}

static int compare_tests(const void *left, const void *right)
{
	return strcmp((*(struct judged_test *const *)left)->name,
		      (*(struct judged_test *const *)right)->name);
}

void verdict_book_close(struct verdict *verdict)
{
	for (guint i = 0; i < verdict->tests->len; i++) {
		const struct judged_test *test = verdict->tests->pdata[i];

		mark_implied(test);
		g_ptr_array_sort(test->rulings, compare_rulings);
	}
	for (guint i = 0; i < verdict->rulings->len; i++) {
		const struct ruling *ruling = verdict->rulings->pdata[i];

		verdict->counts[ruling->kind] += !ruling->is_implied;
	}
	g_ptr_array_sort(verdict->tests, compare_tests);
	g_ptr_array_sort(verdict->rulings, compare_rulings);
}

struct verdict *verdict_of_failure(const char *why)
{
	struct verdict *result = verdict_book_open();

	verdict_book_give_up(result, NULL, "%s", why);
	verdict_book_close(result);
	return result;
}
