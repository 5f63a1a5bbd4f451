/* What prof doctor makes of machines unlike the one that runs this. */
#include "tests/unit/unit.h"

#include "collector/cli/doctor_findings.h"
#include "collector/cli/doctor_packages.h"

static struct machine_facts healthy(void)
{
	struct machine_facts facts = {
		.user = "ada",
		.prefix = "/opt/my prof",
		.glibc_version = "2.36",
		.trial = { .saw_heap = true, .saw_samples = true },
		.buffer_bytes = PERF_BUFFER_DEFAULT,
		.stack_bytes = 65528,
		.reads_kernel_symbols = true,
		.cpu_count = 2,
		.tick_ns = 4000000,
		.memlock_bytes = 8 << 20,
		.memlock_hard_bytes = 8 << 20,
		.paranoid = 1,
		.mlock_kb = 516,
		.ptrace_scope = SETTING_UNKNOWN,
	};

	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
		facts.events[kind] =
			(struct event_facts){ { .is_open = true, .sees_kernel = true }, true };
	return facts;
}

static struct machine_facts refusing(enum perf_refusal refusal, int64_t paranoid)
{
	struct machine_facts facts = healthy();

	facts.paranoid = paranoid;
	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
		facts.events[kind] = (struct event_facts){ .grant.refusal = refusal };
	return facts;
}

/* The findings that are not in order, as `topic: text`, each followed by its fixes. */
static char *complaints_in(const GPtrArray *findings)
{
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < findings->len; i++) {
		const struct finding *finding = findings->pdata[i];

		if (finding->verdict != VERDICT_OK)
			g_string_append_printf(text, "%s: %s\n", finding->topic, finding->text);
		for (guint j = 0; j < finding->fixes->len; j++)
			g_string_append_printf(text, "> %s\n", (char *)finding->fixes->pdata[j]);
	}
	return g_string_free(text, FALSE);
}

static void assert_findings(const GPtrArray *findings, const char *pattern)
{
	g_autofree char *text = complaints_in(findings);

	if (!g_regex_match_simple(pattern, text, G_REGEX_ANCHORED | G_REGEX_DOLLAR_ENDONLY, 0))
		fail_msg("%s does not match:\n%s", pattern, text);
}

static void assert_judged(struct machine_facts facts, const char *conclusion, const char *pattern)
{
	g_autoptr(GPtrArray) findings = findings_new();

	findings_judge_machine(findings, &facts);
	assert_findings(findings, pattern);
	assert_contains(findings_conclude(&facts), conclusion);
}

static void test_a_healthy_machine_needs_no_fix(G_GNUC_UNUSED void **state)
{
	struct machine_facts facts = healthy();

	assert_judged(facts, "through perf", "$");
	facts.ptrace_scope = 1;
	assert_judged(facts, "through perf", "$");
	facts.ptrace_scope = 2;
	assert_judged(facts, "through perf", "ptrace: .*no stacks.*\n> sudo sysctl .*scope=1\n$");
}

static void test_each_refusal_of_perf_has_its_fix(G_GNUC_UNUSED void **state)
{
	assert_judged(
		refusing(PERF_PARANOID, 3), "by a timer",
		"perf: .*paranoid is 3.*\n> sudo sysctl kernel.perf_event_paranoid=2\n> #.*\n$");
	assert_judged(refusing(PERF_SECCOMP, 2), "by a timer",
		      "perf: A seccomp.*\n> docker .*\n> #.*\n$");
	assert_judged(refusing(PERF_SECCOMP, 4), "by a timer",
		      "perf: A seccomp(.*\n){3}> sudo sysctl .*paranoid=2\n$");
	assert_judged(refusing(PERF_NO_SYSCALL, SETTING_UNKNOWN), "by a timer",
		      "perf: .*\n> .*CONFIG_PERF_EVENTS");
	assert_judged(refusing(PERF_SECCOMP, SETTING_UNKNOWN), "by a timer",
		      "perf: .*\n> .*CONFIG_PERF_EVENTS");
	assert_judged(refusing(PERF_DENIED, 2), "by a timer", "perf: .*SELinux");
}

static void test_perf_that_is_silent_calls_for_the_timer(G_GNUC_UNUSED void **state)
{
	struct machine_facts facts = healthy();

	facts.events[EVENT_CPU].delivers = false;
	assert_judged(facts, "need --cpu=timer",
		      "perf: .*no samples.*\n> export PROF_CPU=timer\n$");
	facts.trial.saw_samples = false;
	assert_judged(facts, "CPU profiles do not", "(.*\n){2}timer: .*no samples");
}

static void test_locked_memory_follows_the_cpu_count(G_GNUC_UNUSED void **state)
{
	struct machine_facts facts = refusing(PERF_LOCKED_MEMORY, 2);

	facts.cpu_count = 256;
	assert_judged(facts, "by a timer",
		      "perf: .*\nlocked memory: .*525312 KiB.*\n> sudo prlimit .*=537919488 ");
	facts.is_in_container = true;
	assert_judged(facts, "by a timer", "(.*\n){2}> docker run --ulimit memlock=537919488 ");
	facts.memlock_hard_bytes = UINT64_MAX;
	assert_judged(facts, "by a timer", "(.*\n){2}> ulimit -l 525312\n");
}

static void test_kernel_names_need_both_settings_unless_root(G_GNUC_UNUSED void **state)
{
	struct machine_facts facts = healthy();

	facts.reads_kernel_symbols = false;
	facts.kptr_restrict = 2;
	assert_judged(facts, "perf",
		      "kernel: .*no names.\n> sudo sysctl kernel.kptr_restrict=0\n$");
	facts.paranoid = 2;
	facts.is_root = true;
	assert_judged(facts, "perf", "kernel: .*\n> sysctl kernel.kptr_restrict=1\n$");
	facts.is_root = facts.events[EVENT_CPU].grant.sees_kernel = false;
	assert_judged(facts, "perf",
		      "kernel: .*one figure.*\n> .*paranoid=1\n> .*kptr_restrict=0\n$");
}

static void test_missing_and_silent_counters_are_named(G_GNUC_UNUSED void **state)
{
	struct machine_facts facts = healthy();

	facts.events[EVENT_CACHE_MISSES].delivers = false;
	assert_judged(facts, "perf", "counters: .*cycles.*, but not cache-misses: .*no samples");
	facts.events[EVENT_CACHE_MISSES].grant = (struct perf_grant){ .refusal = PERF_NO_COUNTER };
	assert_judged(facts, "perf", "counters: .*no such counter.\n> .*PMU");
}

static void test_an_old_glibc_or_a_missing_part_fails(G_GNUC_UNUSED void **state)
{
	struct machine_facts facts = healthy();

	facts.glibc_version = "2.9";
	assert_judged(facts, "Heap and CPU profiles work", "$");
	facts.trial.saw_heap = false;
	assert_judged(facts, "Heap profiles do not", "recording: .*\nglibc: Version 2.9, .*2.28");
	facts = healthy();
	facts.missing = "lib/libprof.so";
	assert_judged(facts, "could not",
		      "recording: .*\n> make install PREFIX='/opt/my prof' .*\n$");
}

static void test_each_package_is_installed_once(G_GNUC_UNUSED void **state)
{
	const struct module_facts modules[] = {
		{ .path = "/lib/libm.so.6",
		  .level = SYMBOLS_EXPORTED,
		  .is_in_capture = true,
		  .debug_package = "libc6-dbg" },
		{ .path = "/lib/libc.so.6",
		  .level = SYMBOLS_EXPORTED,
		  .is_in_capture = true,
		  .debug_package = "libc6-dbg" },
		{ .path = "/lib/libz.so.1",
		  .level = SYMBOLS_EXPORTED,
		  .is_in_capture = true,
		  .debug_package = "zlib1g-dbgsym" },
		{ .path = "/srv/app", .is_in_capture = true, .capture_has_lines = true },
	};
	g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(*modules));
	g_autoptr(GPtrArray) findings = findings_new();
	struct subject_facts facts = { .capture = "a b.prof",
				       .debug_archive = "deb URL",
				       .modules = g_array_append_vals(list, modules,
								      G_N_ELEMENTS(modules)) };

	findings_judge_subject(findings, &facts, "sudo ");
	assert_findings(
		findings,
		"(lib.*\n){3}> echo 'deb URL' .*\n> .*sudo apt install libc6-dbg zlib1g-dbgsym\n> prof symbolize 'a b.prof'\n$");
}

static void test_the_debug_package_is_one_that_apt_knows(G_GNUC_UNUSED void **state)
{
	const char *const available[] = { "python3.11-dbg", "libfoo1-dbg", "libfoo1-dbgsym", NULL };
	const char *const cases[][3] = {
		{ "python3.11-minimal", "python3.11", "python3.11-dbg" },
		{ "libfoo1", "foo", "libfoo1-dbgsym" },
		{ "libc6", "glibc", "libc6-dbg" },
		{ "zlib1g", "zlib", "zlib1g-dbgsym" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = package_choose_debug(cases[i][0], cases[i][1], available);

		assert_string_equal(name, cases[i][2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_healthy_machine_needs_no_fix),
		cmocka_unit_test(test_each_refusal_of_perf_has_its_fix),
		cmocka_unit_test(test_perf_that_is_silent_calls_for_the_timer),
		cmocka_unit_test(test_locked_memory_follows_the_cpu_count),
		cmocka_unit_test(test_kernel_names_need_both_settings_unless_root),
		cmocka_unit_test(test_missing_and_silent_counters_are_named),
		cmocka_unit_test(test_an_old_glibc_or_a_missing_part_fails),
		cmocka_unit_test(test_each_package_is_installed_once),
		cmocka_unit_test(test_the_debug_package_is_one_that_apt_knows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
