/* prof doctor: says what works here for this user, why the rest does not, and how to fix it. */
#include <stdio.h>

#include "collector/base/error.h"
#include "collector/base/progress.h"
#include "collector/cli/command_line.h"
#include "collector/cli/commands.h"
#include "collector/cli/doctor_findings.h"
#include "collector/report/page.h"

enum { TOPIC_COLUMN = 9, MAX_TEXT_COLUMN = 36, GAP = 2 };

static const char about[] =
	"Tries what recording needs, as this user, and says what works, why the rest does not,\n"
	"and how to fix it. For a program or a capture it also says which libraries lack debug\n"
	"information. It changes no setting.";

static const char examples[] = "  prof doctor\n"
			       "  prof doctor ./app\n"
			       "  prof doctor app.prof\n";

static void put_finding(struct page *page, const struct finding *finding, unsigned column)
{
	static const struct {
		const char *word;
		enum style style;
	} verdicts[] = {
		[VERDICT_OK] = { "ok", STYLE_BAR },
		[VERDICT_LIMITED] = { "limited", STYLE_WARNING },
		[VERDICT_FAILED] = { "FAILED", STYLE_WARNING },
	};

	page_put(page, verdicts[finding->verdict].style, verdicts[finding->verdict].word);
	page_pad(page, TOPIC_COLUMN);
	page_put(page, STYLE_BOLD, finding->topic);
	page_pad(page, MAX(column, page->column + GAP));
	page_wrap(page, STYLE_PLAIN, column, "%s", finding->text);
	page_end_line(page);
	/* A command is never broken, so that it can be pasted. */
	for (guint i = 0; i < finding->fixes->len; i++) {
		const char *fix = finding->fixes->pdata[i];

		page_pad(page, TOPIC_COLUMN + GAP);
		page_put(page, STYLE_DIM, i ? "     " : "fix: ");
		if (*fix == '#')
			page_wrap(page, STYLE_PLAIN, page->column, "%s",
				  i ? fix : fix + strlen("# "));
		else
			page_put(page, STYLE_PLACE, fix);
		page_end_line(page);
	}
}

static void put_section(struct page *page, const char *title, const GPtrArray *findings)
{
	unsigned column = 0;

	if (!findings->len)
		return;
	for (guint i = 0; i < findings->len; i++)
		column = MAX(column, strlen(((const struct finding *)findings->pdata[i])->topic));
	page_gap(page);
	page_put(page, STYLE_HEADING, title);
	page_end_line(page);
	for (guint i = 0; i < findings->len; i++)
		put_finding(page, findings->pdata[i],
			    MIN(TOPIC_COLUMN + column + GAP, MAX_TEXT_COLUMN));
}

static bool examine(struct page *page, const char *subject, GError **error)
{
	g_auto(subject_facts) modules = { 0 };
	g_auto(machine_facts) machine = machine_facts_gather();
	G_GNUC_UNUSED g_autoptr(progress) progress =
		progress_begin("looking for debug information");
	g_autoptr(GPtrArray) of_machine = findings_new(), of_modules = findings_new();

	if (!subject_facts_gather(subject, &modules, error))
		return false;
	findings_judge_machine(of_machine, &machine);
	findings_judge_subject(of_modules, &modules, findings_sudo(&machine));
	page_wrap(page, STYLE_BOLD, 0, "For %s: %s", machine.user, findings_conclude(&machine));
	page_end_line(page);
	put_section(page, "RECORDING", of_machine);
	put_section(page, "DEBUG INFORMATION", of_modules);
	if (!subject) {
		page_gap(page);
		page_wrap(page, STYLE_DIM, 0,
			  "For the libraries of a program or a capture: prof doctor FILE");
		page_end_line(page);
	}
	return true;
}

bool command_doctor(char **arguments, GError **error)
{
	g_auto(GStrv) subjects = NULL;
	g_autofree char *color = NULL;
	gboolean exercises = FALSE;
	const GOptionEntry entries[] = {
		{ DOCTOR_EXERCISE_OPTION, 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &exercises,
		  NULL, NULL },
		OPTION_COLOR(&color),
		OPTION_LIST(G_OPTION_REMAINING, &subjects, "[PROGRAM|CAPTURE]", NULL),
		G_OPTION_ENTRY_NULL,
	};
	struct command_syntax syntax = { "prof doctor", about, entries, examples };
	struct terminal terminal;

	if (!command_line_parse(&syntax, NULL, arguments, error))
		return false;
	if (exercises)
		doctor_exercise();
	if (exercises)
		return true;
	if (subjects && subjects[1])
		return error_set(error, "name one program or one capture, without arguments");
	if (!command_line_terminal(color, &terminal, error))
		return false;
	symbols_init(false);

	g_auto(page) page = page_new(terminal);

	page.whole_names = true;
	if (!examine(&page, subjects ? subjects[0] : NULL, error))
		return false;
	fputs(page.text->str, stdout);
	return true;
}
