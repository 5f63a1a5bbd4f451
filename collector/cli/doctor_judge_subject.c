#include "collector/base/text.h"
#include "collector/cli/doctor_findings.h"

static const struct {
	const char *trait, *fix;
} obstacles[OBSTACLE_COUNT] = {
	[OBSTACLE_STATIC] = { "is statically linked", "link it without -static" },
	[OBSTACLE_SET_ID] = { "is set-uid or set-gid", "profile a copy without that bit" },
	[OBSTACLE_32_BIT] = { "is a 32-bit program", "build it for 64 bits" },
	[OBSTACLE_FOREIGN] = { "is for another processor", "build it for this one" },
	[OBSTACLE_OTHER_LIBC] = { "does not use glibc", "build it against glibc" },
	[OBSTACLE_SANITIZER] = { "runs with a sanitizer", "build it without -fsanitize" },
	[OBSTACLE_NO_INTERPRETER] = { "names an interpreter that is missing", "install that" },
};

static void judge_program(GPtrArray *findings, const struct subject_facts *facts)
{
	if (obstacles[facts->obstacle].trait)
		finding_fix(findings_add(findings, VERDICT_LIMITED, "program",
					 "%s %s, so its heap cannot be recorded.", facts->program,
					 obstacles[facts->obstacle].trait),
			    "# %s", obstacles[facts->obstacle].fix);
	else
		findings_add(
			findings, VERDICT_OK, "program", "The heap of %s can be recorded.%s",
			facts->program,
			facts->is_script ?
				" It is a script: for its libraries, name its interpreter or a capture." :
				"");
}

/* What the modules that lack lines call for, gathered so that each command comes once. */
struct remedies {
	GPtrArray *packages;
	bool needs_archive, needs_rebuild, needs_files, has_news;
};

static bool has_lines(const struct module_facts *module)
{
	return module->is_in_capture ? module->capture_has_lines : module->level == SYMBOLS_LINES;
}

static void judge_module(GPtrArray *findings, const struct module_facts *module,
			 struct remedies *remedies)
{
	const char *name = text_basename(module->path);
	bool has_names =
		module->is_in_capture ? module->capture_has_names : module->level >= SYMBOLS_NAMES;
	const char *state = has_names ? "Function names, but no lines or inlined calls." :
					"Stripped: only exported functions have names.";

	if (has_lines(module)) {
		findings_add(findings, VERDICT_OK, name, "Names, lines and inlined calls.");
	} else if (module->level == SYMBOLS_LINES) {
		findings_add(findings, VERDICT_LIMITED, name,
			     "The capture lacks its debug information, which is here now.");
		remedies->has_news = true;
	} else if (module->problem) {
		findings_add(findings, VERDICT_LIMITED, name, "%s %s.", state, module->problem);
		remedies->needs_files = true;
	} else if (module->debug_package) {
		findings_add(findings, VERDICT_LIMITED, name, "%s The rest is in %s.", state,
			     module->debug_package);
		if (!g_ptr_array_find_with_equal_func(remedies->packages, module->debug_package,
						      g_str_equal, NULL))
			g_ptr_array_add(remedies->packages, module->debug_package);
		remedies->needs_archive |= !module->apt_knows_package &&
					   g_str_has_suffix(module->debug_package, "-dbgsym");
	} else {
		findings_add(findings, VERDICT_LIMITED, name, "%s",
			     module->level ? state : "It cannot be read.");
		remedies->needs_rebuild = true;
	}
}

static void prescribe(struct finding *last, const struct subject_facts *facts,
		      struct remedies *remedies, const char *sudo)
{
	g_autofree char *capture = facts->capture ? text_shell_word(facts->capture) : NULL;
	bool has_packages = remedies->packages->len;

	g_ptr_array_add(remedies->packages, NULL);

	g_autofree char *packages = g_strjoinv(" ", (char **)remedies->packages->pdata);

	if (remedies->needs_archive && facts->debug_archive)
		finding_fix(last, "echo '%s' | %stee /etc/apt/sources.list.d/debug.list",
			    facts->debug_archive, sudo);
	else if (remedies->needs_archive)
		finding_fix(
			last,
			"# add your distribution's archive of -dbgsym packages to apt's sources");
	if (has_packages)
		finding_fix(last, "%sapt update && %sapt install %s", sudo, sudo, packages);
	if (remedies->needs_rebuild)
		finding_fix(
			last,
			"# build your own code with -g, and do not strip it; for a distribution's, install its debug package");
	if (capture && (has_packages || remedies->has_news || remedies->needs_files))
		finding_fix(last, "prof symbolize %s%s",
			    remedies->needs_files ? "--debug-dir DIR " : "", capture);
}

void findings_judge_subject(GPtrArray *findings, const struct subject_facts *facts,
			    const char *sudo)
{
	g_autoptr(GPtrArray) packages = g_ptr_array_new();
	struct remedies remedies = { .packages = packages };
	const struct module_facts *modules = (const struct module_facts *)facts->modules->data;

	if (facts->program)
		judge_program(findings, facts);
	/* Those that are in order come first, so that the fixes follow the others. */
	for (int is_lacking = 0; is_lacking < 2; is_lacking++)
		for (guint i = 0; i < facts->modules->len; i++)
			if (has_lines(&modules[i]) != is_lacking)
				judge_module(findings, &modules[i], &remedies);
	if (facts->modules->len)
		prescribe(findings->pdata[findings->len - 1], facts, &remedies, sudo);
}
