/* Collects the rulings of a verdict, and puts them in order. */
#pragma once

#include "collector/analysis/gate/verdict.h"

struct verdict *verdict_book_open(void);

/* `name` is interned, and `outcome` may be NULL. */
struct judged_test *verdict_book_test(struct verdict *verdict, const char *name,
				      const struct outcome *outcome);

/* Takes over `changes`. Where several runs of a test give the same ruling, the worst stays. */
void verdict_book_rule(struct verdict *verdict, struct ruling ruling);

/* `test` may be NULL. */
G_GNUC_PRINTF(3, 4)
void verdict_book_give_up(struct verdict *verdict, const char *test, const char *format, ...);

void verdict_book_close(struct verdict *verdict);
