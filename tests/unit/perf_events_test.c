/* Opening perf events on kernels unlike this one, which a stand-in for syscall() plays. */
#include "collector/sampling/perf_events.h"

#include <glib.h>
#include <unistd.h>

#include "protocol/sys.h"
#include "tests/unit/unit.h"

/* Returns an errno, or 0 to let the real kernel answer. */
static int (*objection)(const struct perf_event_attr *attributes);
static struct perf_event_attr accepted;

long syscall(long number, ...)
{
	long words[6];
	va_list list;

	va_start(list, number);
	for (size_t i = 0; i < LENGTH(words); i++)
		words[i] = va_arg(list, long);
	va_end(list);

	const struct perf_event_attr *attributes = (const void *)words[0];
	long result = number == SYS_perf_event_open && objection ? -objection(attributes) : 0;

	if (!result)
		result = machine_syscall(number, words[0], words[1], words[2], words[3], words[4],
					 words[5]);
	if (number == SYS_perf_event_open && result >= 0)
		accepted = *attributes;
	if (result < 0)
		errno = (int)-result;
	return result < 0 ? -1 : result;
}

static struct perf_events open_with(__typeof__(objection) kernel, uint32_t kinds)
{
	struct perf_request request = { (uint32_t)getpid(), 1 << EVENT_CPU, 999, PERF_BUFFER_MIN,
					true };
	struct perf_events events;

	objection = NULL;

	bool is_allowed = perf_events_open(&events, &request);

	perf_events_close(&events);
	if (!is_allowed)
		skip();
	objection = kernel;
	request.kinds = kinds;
	perf_events_open(&events, &request);
	perf_events_close(&events);
	return events;
}

static int before_build_ids(const struct perf_event_attr *attributes)
{
	return attributes->build_id ? EINVAL : 0;
}

static void test_an_attribute_that_the_kernel_rejects_is_left_out(G_GNUC_UNUSED void **state)
{
	assert_true(open_with(before_build_ids, 1 << EVENT_CPU).grants[EVENT_CPU].is_open);
	assert_true(accepted.mmap2 && accepted.exclude_hv && !accepted.build_id);
}

static int before_counts_of_losses(const struct perf_event_attr *attributes)
{
	return attributes->read_format > (PERF_FORMAT_GROUP << 1) - 1 ? EINVAL : 0;
}

static void test_a_kernel_that_counts_no_losses_keeps_its_build_ids(G_GNUC_UNUSED void **state)
{
	struct perf_grant grant =
		open_with(before_counts_of_losses, 1 << EVENT_CPU).grants[EVENT_CPU];

	assert_true(grant.is_open && !grant.counts_losses && accepted.build_id);
}

static int hides_the_kernel(const struct perf_event_attr *attributes)
{
	return attributes->exclude_kernel && attributes->exclude_callchain_kernel ? 0 : EACCES;
}

static void test_a_user_who_may_not_see_the_kernel_gets_the_rest(G_GNUC_UNUSED void **state)
{
	struct perf_grant grant = open_with(hides_the_kernel, 1 << EVENT_CPU).grants[EVENT_CPU];

	assert_true(grant.is_open && !grant.sees_kernel && accepted.build_id);
}

static int has_no_counters(const struct perf_event_attr *attributes)
{
	return attributes->type == PERF_TYPE_HARDWARE ? ENOENT : 0;
}

static void test_the_first_event_that_opens_reports_the_mappings(G_GNUC_UNUSED void **state)
{
	struct perf_events events =
		open_with(has_no_counters, 1 << EVENT_CYCLES | 1 << EVENT_PAGE_FAULTS);

	assert_int_equal(events.grants[EVENT_CYCLES].refusal, PERF_NO_COUNTER);
	assert_true(events.grants[EVENT_PAGE_FAULTS].is_open && accepted.mmap2);
}

static int rejects_everything(G_GNUC_UNUSED const struct perf_event_attr *attributes)
{
	return EINVAL;
}

static void test_a_kernel_that_rejects_every_form_is_given_up(G_GNUC_UNUSED void **state)
{
	struct perf_grant grant = open_with(rejects_everything, 1 << EVENT_CPU).grants[EVENT_CPU];
	g_autofree char *reason = perf_grant_explain(&grant);

	assert_false(grant.is_open);
	assert_contains(reason, g_strerror(EINVAL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_attribute_that_the_kernel_rejects_is_left_out),
		cmocka_unit_test(test_a_kernel_that_counts_no_losses_keeps_its_build_ids),
		cmocka_unit_test(test_a_user_who_may_not_see_the_kernel_gets_the_rest),
		cmocka_unit_test(test_the_first_event_that_opens_reports_the_mappings),
		cmocka_unit_test(test_a_kernel_that_rejects_every_form_is_given_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
