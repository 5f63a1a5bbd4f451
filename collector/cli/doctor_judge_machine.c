#include <inttypes.h>

#include "collector/base/text.h"
#include "collector/base/units.h"
#include "collector/cli/doctor_findings.h"
#include "protocol/options.h"

#define OLDEST_GLIBC "2.28"

/* The highest kernel.perf_event_paranoid at which any user has each. */
enum { PARANOID_OWN_PROCESSES = 2, PARANOID_KERNEL = 1, KPTR_HIDDEN_FROM_ALL = 2 };
/* A buffer's first page is locked too. */
enum { BUFFER_LOCKED_KB = (PERF_BUFFER_DEFAULT >> 10) + 4 };

static void fix_setting(struct finding *finding, const struct machine_facts *facts,
			const char *name, int value)
{
	finding_fix(finding, "%ssysctl kernel.%s=%d%s", findings_sudo(facts), name, value,
		    facts->is_in_container ? "  # on the host" : "");
}

static bool has_perf(const struct machine_facts *facts)
{
	return facts->events[EVENT_CPU].delivers;
}

static bool can_record(const struct machine_facts *facts)
{
	return !facts->missing && !facts->trial.problem;
}

static void judge_recording(GPtrArray *findings, const struct machine_facts *facts)
{
	const struct trial_facts *trial = &facts->trial;

	if (facts->missing) {
		g_autofree char *prefix = text_shell_word(facts->prefix);

		finding_fix(findings_add(findings, VERDICT_FAILED, "recording",
					 "A part of prof is not in its place: %s.", facts->missing),
			    "make install PREFIX=%s  # in prof's source folder", prefix);
	} else if (trial->problem) {
		findings_add(findings, VERDICT_FAILED, "recording", "A trial run failed: %s.",
			     trial->problem);
	} else if (!trial->saw_heap) {
		findings_add(findings, VERDICT_FAILED, "recording",
			     "A trial run saw no allocations%s%s.", trial->gap ? ": " : "",
			     trial->gap ?: "");
	} else {
		findings_add(findings, VERDICT_OK, "recording",
			     "A trial run worked, with prof-run, profd and libprof.so from %s.",
			     facts->prefix);
	}
	if (strverscmp(facts->glibc_version, OLDEST_GLIBC) >= 0)
		findings_add(findings, VERDICT_OK, "glibc", "Version %s.", facts->glibc_version);
	else if (trial->saw_heap)
		findings_add(findings, VERDICT_OK, "glibc",
			     "Version %s, with what prof needs from " OLDEST_GLIBC ".",
			     facts->glibc_version);
	else
		finding_fix(
			findings_add(findings, VERDICT_FAILED, "glibc",
				     "Version %s, and heap profiles need " OLDEST_GLIBC
				     " or later.",
				     facts->glibc_version),
			"# run the program in Debian 10, Ubuntu 20.04 or later, if only in a container");
}

static void judge_paranoid(GPtrArray *findings, const struct machine_facts *facts)
{
	struct finding *finding =
		findings_add(findings, VERDICT_LIMITED, "perf",
			     "kernel.perf_event_paranoid is %" PRId64
			     ", which keeps perf from all but root, as Debian and Ubuntu do.",
			     facts->paranoid);

	fix_setting(finding, facts, "perf_event_paranoid", PARANOID_OWN_PROCESSES);
	finding_fix(finding, "# to keep it, put that setting in /etc/sysctl.d/60-perf.conf");
}

static void judge_seccomp(GPtrArray *findings, const struct machine_facts *facts)
{
	bool is_paranoid_too = facts->paranoid > PARANOID_OWN_PROCESSES;
	struct finding *finding =
		findings_add(findings, VERDICT_LIMITED, "perf",
			     "A seccomp filter denies perf_event_open, as in most containers.%s",
			     is_paranoid_too ? " So would kernel.perf_event_paranoid." : "");

	finding_fix(finding,
		    "docker run --cap-add PERFMON ...  # or: --security-opt seccomp=unconfined");
	finding_fix(finding, "# in a systemd unit, add perf_event_open to SystemCallFilter=");
	if (is_paranoid_too)
		fix_setting(finding, facts, "perf_event_paranoid", PARANOID_OWN_PROCESSES);
}

static void judge_perf(GPtrArray *findings, const struct machine_facts *facts)
{
	const struct perf_grant *grant = &facts->events[EVENT_CPU].grant;
	/* Under a filter, a kernel without perf looks like a refusal. Its settings are missing too.
	 */
	bool lacks_perf = grant->refusal == PERF_NO_SYSCALL ||
			  (grant->refusal == PERF_SECCOMP && facts->paranoid == SETTING_UNKNOWN &&
			   facts->kptr_restrict != SETTING_UNKNOWN);

	if (has_perf(facts))
		findings_add(findings, VERDICT_OK, "perf", "It opens and delivers samples.");
	else if (grant->is_open)
		finding_fix(
			findings_add(findings, VERDICT_FAILED, "perf",
				     "It opens, but delivers no samples, as in some sandboxes."),
			"export PROF_CPU=timer");
	else if (lacks_perf)
		finding_fix(
			findings_add(findings, VERDICT_LIMITED, "perf",
				     "This kernel has no perf events."),
			"# use a kernel built with CONFIG_PERF_EVENTS=y, and no sandbox such as gVisor");
	else if (grant->refusal == PERF_PARANOID)
		judge_paranoid(findings, facts);
	else if (grant->refusal == PERF_SECCOMP)
		judge_seccomp(findings, facts);
	else if (grant->refusal == PERF_LOCKED_MEMORY)
		findings_add(findings, VERDICT_LIMITED, "perf",
			     "It opens, but there is no locked memory for its buffers.");
	else if (grant->refusal == PERF_DENIED)
		finding_fix(
			findings_add(
				findings, VERDICT_LIMITED, "perf",
				"It is denied, though not by kernel.perf_event_paranoid: SELinux or AppArmor may forbid it."),
			"%sjournalctl --grep perf_event  # shows the rule to change",
			findings_sudo(facts));
	else
		findings_add(findings, VERDICT_LIMITED, "perf", "It cannot be opened: %s.",
			     g_strerror(grant->error));
}

static void judge_locked_memory(GPtrArray *findings, const struct machine_facts *facts)
{
	const struct perf_grant *grant = &facts->events[EVENT_CPU].grant;
	uint64_t needed_kb = (uint64_t)facts->cpu_count * BUFFER_LOCKED_KB;
	struct figure cpus = units_counted(facts->cpu_count, "CPU", "CPUs");

	if (grant->is_open && facts->buffer_bytes >= PERF_BUFFER_DEFAULT) {
		findings_add(findings, VERDICT_OK, "locked memory",
			     "perf gets its full buffers: %s on %s.",
			     units_bytes((int64_t)facts->cpu_count * facts->buffer_bytes).text,
			     cpus.text);
		return;
	}
	if (!grant->is_open && grant->refusal != PERF_LOCKED_MEMORY)
		return;

	g_autofree char *effect =
		grant->is_open ?
			g_strdup_printf(
				"perf gets %s for each CPU instead of %s, so stacks deeper than %s are truncated and more samples may be lost.",
				units_bytes(facts->buffer_bytes).text,
				units_bytes(PERF_BUFFER_DEFAULT).text,
				units_bytes(facts->stack_bytes).text) :
			g_strdup("Not even perf's smallest buffers fit.");
	g_autofree char *allowance =
		facts->mlock_kb == SETTING_UNKNOWN ?
			g_strdup("") :
			g_strdup_printf(
				", beside the %" PRId64
				" KiB for each CPU that all of this user's runs share (kernel.perf_event_mlock_kb)",
				facts->mlock_kb);
	struct finding *finding =
		findings_add(findings, VERDICT_LIMITED, "locked memory",
			     "%s With %s it needs %" PRIu64 " KiB, and ulimit -l is %" PRIu64 "%s.",
			     effect, cpus.text, needed_kb, facts->memlock_bytes >> 10, allowance);

	if (facts->memlock_hard_bytes >> 10 >= needed_kb)
		finding_fix(finding, "ulimit -l %" PRIu64, needed_kb);
	else if (facts->is_in_container)
		finding_fix(finding, "docker run --ulimit memlock=%" PRIu64 " ...",
			    needed_kb << 10);
	else
		finding_fix(finding, "%sprlimit --pid $$ --memlock=%" PRIu64 "  # for this shell",
			    findings_sudo(facts), needed_kb << 10);
	finding_fix(finding, "# or, for one run at a time, set kernel.perf_event_mlock_kb to %d",
		    BUFFER_LOCKED_KB);
}

static void judge_kernel(GPtrArray *findings, const struct machine_facts *facts)
{
	bool sees_kernel = facts->events[EVENT_CPU].grant.sees_kernel;
	bool is_paranoid = facts->paranoid > PARANOID_KERNEL;
	struct finding *finding;

	if (sees_kernel && facts->reads_kernel_symbols) {
		findings_add(findings, VERDICT_OK, "kernel",
			     "Stacks go on into the kernel, and its functions have names.");
		return;
	}
	if (sees_kernel)
		finding = findings_add(
			findings, VERDICT_LIMITED, "kernel",
			"Stacks go on into the kernel, but /proc/kallsyms gives no addresses, so its functions have no names.");
	else
		finding =
			findings_add(findings, VERDICT_LIMITED, "kernel",
				     "Time in the kernel is one figure, without stacks%s.",
				     is_paranoid ? ": kernel.perf_event_paranoid is above 1" : "");
	/* A container's root is an ordinary user in this, who needs both settings to allow it. */
	if (sees_kernel && facts->is_root && !facts->is_in_container &&
	    facts->kptr_restrict >= KPTR_HIDDEN_FROM_ALL) {
		fix_setting(finding, facts, "kptr_restrict", KPTR_HIDDEN_FROM_ALL - 1);
		return;
	}
	if (is_paranoid)
		fix_setting(finding, facts, "perf_event_paranoid", PARANOID_KERNEL);
	if (!facts->reads_kernel_symbols && facts->kptr_restrict > 0)
		fix_setting(finding, facts, "kptr_restrict", 0);
	if (!finding->fixes->len)
		finding_fix(
			finding,
			"# allow it in the security policy: SELinux, AppArmor, lockdown or a masked /proc");
}

static void judge_counters(GPtrArray *findings, const struct machine_facts *facts)
{
	g_autoptr(GString) working = g_string_new(NULL), absent = g_string_new(NULL);
	const struct event_facts *failed = NULL;

	for (enum event_kind kind = EVENT_CPU + 1; kind < EVENT_KINDS; kind++) {
		const struct event_facts *event = &facts->events[kind];
		GString *list = event->delivers ? working : absent;

		g_string_append_printf(list, "%s%s", list->len ? ", " : "", perf_event_name(kind));
		failed = failed ?: event->delivers ? NULL : event;
	}
	if (!failed) {
		findings_add(findings, VERDICT_OK, "counters", "--event can sample %s.",
			     working->str);
		return;
	}

	g_autofree char *reason = failed->grant.is_open ?
					  g_strdup("the counter opens, but delivers no samples") :
					  perf_grant_explain(&failed->grant);
	struct finding *finding =
		findings_add(findings, VERDICT_LIMITED, "counters", "--event %s%s%s %s: %s.",
			     working->len ? "can sample " : "", working->str,
			     working->len ? ", but not" : "cannot sample", absent->str, reason);

	if (failed->grant.is_open || failed->grant.refusal == PERF_NO_COUNTER)
		finding_fix(
			finding,
			"# in a virtual machine, turn on its virtual PMU (QEMU: -cpu host,pmu=on), or use bare metal");
}

static void judge_timer(GPtrArray *findings, const struct machine_facts *facts)
{
	const char *role = has_perf(facts) ? "It would stand in for perf" : "It stands in for perf";
	uint64_t rate = facts->tick_ns ? (1000000000 + facts->tick_ns / 2) / facts->tick_ns : 0;

	if (!can_record(facts))
		return;
	if (!facts->trial.saw_samples)
		findings_add(findings, has_perf(facts) ? VERDICT_LIMITED : VERDICT_FAILED, "timer",
			     "It delivered no samples in the trial run%s%s.",
			     facts->trial.gap ? ": " : "", facts->trial.gap ?: "");
	else if (rate && rate < FREQUENCY_DEFAULT)
		findings_add(findings, VERDICT_OK, "timer",
			     "%s, with at most %" PRIu64
			     " samples a second: it fires on the kernel's tick.",
			     role, rate);
	else
		findings_add(findings, VERDICT_OK, "timer", "%s, at the full %d samples a second.",
			     role, FREQUENCY_DEFAULT);
}

/* Waits get their stacks from /proc/PID/syscall and from memory, which Yama guards like ptrace. */
static void judge_ptrace(GPtrArray *findings, const struct machine_facts *facts)
{
	if (facts->ptrace_scope <= 0)
		findings_add(findings, VERDICT_OK, "ptrace", "Yama does not restrict it.");
	else if (facts->ptrace_scope == 1)
		findings_add(
			findings, VERDICT_OK, "ptrace",
			"kernel.yama.ptrace_scope is 1, so each process lets the collector in. "
			"Only the children of static programs have waits without stacks.");
	else if (facts->ptrace_scope == 2 && facts->is_root)
		findings_add(findings, VERDICT_OK, "ptrace", "Yama leaves it to root.");
	else
		finding_fix(
			findings_add(findings, VERDICT_LIMITED, "ptrace",
				     "kernel.yama.ptrace_scope is %" PRId64
				     ", so waits have no stacks.",
				     facts->ptrace_scope),
			facts->ptrace_scope == 2 ?
				"sudo sysctl kernel.yama.ptrace_scope=1" :
				"# set kernel.yama.ptrace_scope=1 in /etc/sysctl.d, and reboot");
}

void findings_judge_machine(GPtrArray *findings, const struct machine_facts *facts)
{
	if (facts->bad_option)
		finding_fix(
			findings_add(findings, VERDICT_FAILED, "options", "%s.", facts->bad_option),
			"# correct that variable, or unset it");
	judge_recording(findings, facts);
	judge_perf(findings, facts);
	judge_locked_memory(findings, facts);
	/* Without perf these have the same cause, and the same fix. */
	if (has_perf(facts)) {
		judge_kernel(findings, facts);
		judge_counters(findings, facts);
	}
	judge_timer(findings, facts);
	judge_ptrace(findings, facts);
}

const char *findings_conclude(const struct machine_facts *facts)
{
	bool is_silent = facts->events[EVENT_CPU].grant.is_open && !has_perf(facts);

	if (facts->bad_option)
		return "Nothing can be recorded with these PROF_* variables.";
	if (!can_record(facts))
		return "A trial run could not be recorded.";
	if (!facts->trial.saw_heap)
		return has_perf(facts) ? "CPU profiles work, through perf. Heap profiles do not." :
					 "Neither heap nor CPU profiles work.";
	if (has_perf(facts))
		return "Heap and CPU profiles work, the latter through perf.";
	if (!facts->trial.saw_samples)
		return "Heap profiles work. CPU profiles do not.";
	return is_silent ?
		       "Heap profiles work. CPU profiles need --cpu=timer." :
		       "Heap and CPU profiles work, the latter by a timer: without --event or the kernel's stacks.";
}
