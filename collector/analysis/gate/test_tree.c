#include "collector/analysis/gate/test_tree.h"

#include "collector/analysis/gate/test_names.h"
#include "collector/analysis/gate/test_programs.h"

/* What a program passes on to those that it starts. */
struct lineage {
	struct test_head *test; /* that they are part of, or NULL if each is a test */
	const char *label;	/* the nearest above */
	uint32_t root;
	bool is_counted;     /* the program itself is part of `test` */
	bool is_sealed;	     /* they are counted if it is, whatever they are */
	bool is_excluded;    /* by the user, so a label changes nothing */
	bool is_labelled;    /* `test` is the label's */
	bool is_interpreter; /* `test` is an interpreter's, so other programs are tests themselves
			      */
	bool is_under_runner;
};

struct walk {
	const struct capture *capture;
	const struct test_choice *choice;
	struct test_tree *tree;
	struct test_namer *namer;
	struct lineage *lineages; /* by image */
	uint32_t *first_images;	  /* by process */
	uint32_t *next_images;	  /* by image */
};

/* A command, whose name is made only if it is needed. */
struct command {
	uint32_t process;
	char **arguments;
	char *name;
};

static void test_head_free(void *data)
{
	g_free(((struct test_head *)data)->name);
	g_free(data);
}

static struct test_head *add_head(struct walk *walk, char *name, uint32_t process, uint32_t root)
{
	struct test_head *head = g_new0(struct test_head, 1);

	head->name = name;
	head->process = process;
	head->root = root;
	g_ptr_array_add(walk->tree->heads, head);
	return head;
}

static bool any_matches(char *const *patterns, const char *name)
{
	for (; patterns && *patterns; patterns++)
		if (test_name_matches(*patterns, name))
			return true;
	return false;
}

static const char *name_of(struct walk *walk, struct command *command)
{
	command->name =
		command->name ?: test_name(walk->namer, command->process, command->arguments);
	return command->name;
}

/* `label: name` under a runner with a label. */
static char *full_name(struct walk *walk, const struct lineage *lineage, struct command *command)
{
	const char *name = name_of(walk, command);

	return lineage->label ? g_strconcat(lineage->label, ": ", name, NULL) : g_strdup(name);
}

static bool is_chosen(struct walk *walk, char *const *patterns, const struct lineage *lineage,
		      struct command *command)
{
	if (!patterns)
		return false;

	g_autofree char *program = test_name_of_program(command->arguments[0] ?: "");
	g_autofree char *name = full_name(walk, lineage, command);

	return any_matches(patterns, program) || any_matches(patterns, name) ||
	       any_matches(patterns, command->name);
}

static void note_started(struct test_head *starter, const struct test_head *started)
{
	starter->first_started = starter->first_started ?: started->name;
	starter->is_runner |=
		starter->may_be_runner && !g_str_equal(starter->first_started, started->name);
}

static void enter_test(struct walk *walk, struct lineage *lineage, struct command *command,
		       enum program_kind kind)
{
	bool is_interpreted = kind == PROGRAM_INTERPRETED;
	/* Code on an interpreter's command line is that of a worker. */
	bool leaves_interpreter = lineage->is_interpreter &&
				  (!is_interpreted || test_program_script(command->arguments));

	if (!lineage->test || leaves_interpreter) {
		struct test_head *head = add_head(walk, full_name(walk, lineage, command),
						  command->process, lineage->root);

		if (lineage->test)
			note_started(lineage->test, head);
		head->may_be_runner = is_interpreted && !lineage->is_under_runner && !lineage->test;
		lineage->test = head;
		lineage->is_interpreter = is_interpreted;
	}
	lineage->test->is_interpreted |= is_interpreted;
	lineage->is_counted = true;
}

static void enter_runner(struct walk *walk, struct lineage *lineage)
{
	/* A label on a runner names no one test. It goes before the name of each. */
	if (lineage->is_labelled && !lineage->is_counted)
		*lineage = (struct lineage){ .label = lineage->label, .root = lineage->root };
	lineage->is_under_runner = walk->tree->has_runner = true;
	lineage->is_counted = false;
}

static void enter_program(struct walk *walk, struct lineage *lineage, uint32_t image, bool is_first)
{
	const struct test_choice *choice = walk->choice;
	const struct capture_image *entry = &walk->capture->images[image];
	g_auto(GStrv) arguments = capture_command_split(entry->command);
	struct command command = { entry->process, arguments, NULL };
	enum program_kind kind = test_program_kind(arguments);
	/* The user has asked for this very command, if it is the first. */
	bool is_included = is_chosen(walk, choice->included, lineage, &command) ||
			   (is_first && kind == PROGRAM_TOOL);

	if (is_chosen(walk, choice->excluded, lineage, &command)) {
		lineage->is_excluded = true;
		lineage->is_counted = false;
	} else if (is_chosen(walk, choice->runners, lineage, &command) ||
		   (kind == PROGRAM_RUNNER && !is_included && !lineage->is_sealed)) {
		enter_runner(walk, lineage);
	} else if (is_included) {
		enter_test(walk, lineage, &command, kind);
		lineage->test->may_be_runner = false;
		lineage->is_sealed = kind == PROGRAM_TOOL;
	} else if (lineage->is_sealed) {
		/* It stays as its starter is. */
	} else if (kind == PROGRAM_LAUNCHER || kind == PROGRAM_TOOL) {
		lineage->is_counted = false;
		lineage->is_sealed = kind == PROGRAM_TOOL;
	} else {
		enter_test(walk, lineage, &command, kind);
	}
	g_free(command.name);
}

static void enter_label(struct walk *walk, struct lineage *lineage, uint32_t process)
{
	const char *label = walk->capture->processes[process].label;

	if (!*label || lineage->is_excluded || g_strcmp0(label, lineage->label) == 0)
		return;
	if (lineage->is_interpreter)
		lineage->test->is_runner |= lineage->test->may_be_runner;
	*lineage = (struct lineage){
		.test = add_head(walk, g_strdup(label), process, lineage->root),
		.label = label,
		.root = lineage->root,
		.is_excluded = any_matches(walk->choice->excluded, label),
		.is_labelled = true,
	};
	walk->tree->has_runner = true;
}

/* The image that the parent ran when it started the process, or 0. */
static uint32_t starter_of(const struct walk *walk, uint32_t process)
{
	const struct capture *capture = walk->capture;
	uint32_t image = walk->first_images[capture->processes[process].parent];

	while (walk->next_images[image] && capture->images[walk->next_images[image]].start_ns <=
						   capture->processes[process].start_ns)
		image = walk->next_images[image];
	return image;
}

static void walk_process(struct walk *walk, uint32_t process)
{
	const struct capture *capture = walk->capture;
	uint32_t starter = starter_of(walk, process), image = walk->first_images[process];
	struct lineage lineage =
		starter ? walk->lineages[starter] : (struct lineage){ .root = process };

	/* Until it calls exec, a fork is what its parent is. */
	if (starter && image &&
	    commands_equal(capture->images[image].command, capture->images[starter].command) &&
	    (walk->next_images[image] || !*capture->processes[process].label ||
	     g_strcmp0(capture->processes[process].label, lineage.label) == 0)) {
		walk->lineages[image] = lineage;
		/* Whether a fork is listed before its exec is a matter of timing, unless it
		 * reported. */
		if (walk->next_images[image] && !capture->images[image].heap_measured)
			walk->lineages[image].is_counted = false;
		image = walk->next_images[image];
	}
	enter_label(walk, &lineage, process);
	for (; image; image = walk->next_images[image]) {
		if (!lineage.is_excluded)
			enter_program(walk, &lineage, image,
				      !starter && image == walk->first_images[process]);
		walk->lineages[image] = lineage;
	}
}

struct test_tree *test_tree_new(const struct capture *capture, const struct test_choice *choice)
{
	struct test_tree *tree = g_new0(struct test_tree, 1);
	g_autofree struct lineage *lineages = g_new0(struct lineage, capture->image_count);
	g_autofree uint32_t *first_images = g_new0(uint32_t, capture->process_count);
	g_autofree uint32_t *next_images = g_new0(uint32_t, capture->image_count);
	struct walk walk = { capture,  choice,	     tree,	 test_namer_new(capture),
			     lineages, first_images, next_images };

	tree->heads = g_ptr_array_new_with_free_func(test_head_free);
	tree->by_image = g_new0(struct test_head *, capture->image_count);
	for (uint32_t i = capture->image_count - 1; i > 0; i--) {
		next_images[i] = first_images[capture->images[i].process];
		first_images[capture->images[i].process] = i;
	}
	for (uint32_t i = 1; i < capture->process_count; i++)
		walk_process(&walk, i);
	for (uint32_t i = 1; i < capture->image_count; i++) {
		if (!lineages[i].is_counted)
			continue;
		if (lineages[i].test->is_runner)
			tree->has_runner = true;
		else
			tree->by_image[i] = lineages[i].test;
	}
	test_namer_free(walk.namer);
	return tree;
}

void test_tree_free(struct test_tree *tree)
{
	g_ptr_array_unref(tree->heads);
	g_free(tree->by_image);
	g_free(tree);
}
