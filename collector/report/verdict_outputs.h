/* The forms in which `prof check` gives its verdict. Write errors are left in `out`. */
#pragma once

#include <stdio.h>

#include "collector/base/terminal.h"
#include "collector/report/verdict_words.h"

void verdict_write_text(FILE *out, const struct verdict_view *view, struct terminal terminal);
/* Workflow commands, which GitHub Actions shows beside the lines that they name. */
void verdict_write_annotations(FILE *out, const struct verdict_view *view);
void verdict_write_junit(FILE *out, const struct verdict_view *view);
void verdict_write_markdown(FILE *out, const struct verdict_view *view);
void verdict_write_json(FILE *out, const struct verdict_view *view);
