/* Judges facts. Nothing here looks at the machine, so any machine can be tested. */
#pragma once

#include "collector/cli/doctor_facts.h"
#include "collector/cli/doctor_modules.h"

enum verdict {
	VERDICT_OK,
	VERDICT_LIMITED, /* profiles are right, but say less than they could */
	VERDICT_FAILED,
};

struct finding {
	enum verdict verdict;
	char *topic, *text;
	GPtrArray *fixes; /* of char *: each a command to type, or a comment that starts with `#` */
};

/* Of struct finding. */
GPtrArray *findings_new(void);
G_GNUC_PRINTF(4, 5)
struct finding *findings_add(GPtrArray *findings, enum verdict verdict, const char *topic,
			     const char *format, ...);
G_GNUC_PRINTF(2, 3) void finding_fix(struct finding *finding, const char *format, ...);

void findings_judge_machine(GPtrArray *findings, const struct machine_facts *facts);
/* `sudo` goes before the commands that need root, and is empty for root itself. */
void findings_judge_subject(GPtrArray *findings, const struct subject_facts *facts,
			    const char *sudo);

static inline const char *findings_sudo(const struct machine_facts *facts)
{
	return facts->is_root ? "" : "sudo ";
}

/* What the facts add up to, as a sentence. */
const char *findings_conclude(const struct machine_facts *facts);
