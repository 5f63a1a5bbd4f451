/* Words that exports share. Free the results with g_free(), and lists with g_strfreev(). */
#pragma once

#include "collector/export/charges.h"
#include "collector/export/stacks.h"

/* `app (pid 7)` and `worker (tid 8)`. Not escaped. */
char *title_of_process(const struct profile *profile, uint32_t process);
char *title_of_thread(const struct capture *capture, uint32_t thread);

/* The command that was run, on one line. Escaped. */
char *title_of_run(const struct capture *capture);

/* The metric with its moment and pool, and whether it is partial or an estimate. Escaped. */
char *title_of_metric(const struct profile *profile, enum metric metric);

/* What an account waited for, such as `read of a pipe`; or NULL if it did not. Not escaped. */
char *title_of_wait(const struct profile *profile, uint32_t account);

/* The same for a charge, with a remark if the thread did other things in between. */
char *title_of_waiting(const struct profile *profile, const struct charge *charge);

/* What limits the figures, and what each of `metrics` is. Lines, escaped. */
char **notes_new(const struct profile *profile, struct metric_list metrics);
