/* What a report says of a capture that is a snapshot or a period, or has dropped its old history.
 */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/json_writer.h"
#include "collector/report/page.h"

/* A line under the header, if there is anything to say. */
void history_put_notice(struct page *page, const struct profile *profile, unsigned indent);
void history_write(yajl_gen json, const struct profile *profile);
