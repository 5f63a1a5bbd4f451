/* Walks the process tree, and finds the test that each program is part of. */
#pragma once

#include "collector/analysis/gate/tests.h"

/* One start of a test. */
struct test_head {
	char *name;
	uint32_t process, root; /* `root` is the first process of its run */
	bool is_interpreted;
	/* An interpreter that nothing else vouches for is a runner if it starts different tests. */
	bool may_be_runner, is_runner;
	const char *first_started;
};

typedef struct test_tree {
	GPtrArray *heads;
	struct test_head **by_image; /* NULL for an image that is part of no test */
	bool has_runner;
} test_tree;

struct test_tree *test_tree_new(const struct capture *capture, const struct test_choice *choice);
void test_tree_free(struct test_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(test_tree, test_tree_free)
