/* A profile as pprof's samples, with their labels. */
#include "collector/analysis/estimate.h"
#include "collector/analysis/timeline.h"
#include "collector/base/text.h"
#include "collector/export/notes.h"
#include "collector/export/pprof_file.h"
#include "collector/export/writers.h"
#include "collector/report/labels.h"

enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };

/* Go's names, which tools and habits expect. The other metrics keep their own. */
static const char *const go_names[METRIC_COUNT] = {
	[METRIC_ALLOCS] = "alloc_objects",
	[METRIC_ALLOC_BYTES] = "alloc_space",
	[METRIC_LIVE_ALLOCS] = "inuse_objects",
	[METRIC_LIVE_BYTES] = "inuse_space",
};

static const char *const unit_names[] = {
	[UNIT_COUNT] = "count", [UNIT_BYTES] = "bytes", [UNIT_NANOSECONDS] = "nanoseconds"
};

struct writer {
	FILE *out;
	struct pprof_file *file;
	const struct profile *profile;
	struct metric_list metrics;
	GString **thread_labels;
	GString *sample, *list;
};

static const char *type_name(enum metric metric)
{
	return go_names[metric] ?: metrics[metric].name;
}

static void put_type(const struct writer *writer, enum profile_field field, const char *name,
		     enum unit unit)
{
	g_autoptr(GString) type = g_string_new(NULL);

	add_number(type, TYPE_NAME, pprof_string(writer->file, name));
	add_number(type, TYPE_UNIT, pprof_string(writer->file, unit_names[unit]));
	pprof_put_part(writer->file, field, type);
}

/* Its value is `text`, or without that `number`. */
static void add_label(const struct writer *writer, GString *sample, const char *key,
		      const char *text, uint32_t number)
{
	add_number(writer->list, LABEL_KEY, pprof_string(writer->file, key));
	add_number(writer->list, text ? LABEL_TEXT : LABEL_NUMBER,
		   text ? pprof_string(writer->file, text) : number);
	add_part(sample, SAMPLE_LABEL, writer->list);
}

static GString *labels_of_thread(const struct writer *writer, uint32_t index)
{
	const struct profile *profile = writer->profile;
	const struct capture_thread *thread = &profile->capture->threads[index];
	uint32_t process = thread_process(profile->capture, index);
	GString *labels = g_string_new(NULL);

	if (process) {
		g_autofree char *program =
			label_program(selection_command(profile->selection, process));

		add_label(writer, labels, "process", program, 0);
		add_label(writer, labels, "pid", NULL, profile->capture->processes[process].pid);
	}
	if (*thread->name)
		add_label(writer, labels, "thread", thread->name, 0);
	if (thread->tid)
		add_label(writer, labels, "tid", NULL, thread->tid);
	return labels;
}

static void add_labels(const struct writer *writer, uint32_t index, bool of_samples)
{
	const struct profile *profile = writer->profile;
	struct capture_account account = profile->capture->accounts[index];
	uint32_t thread = profile->selection->last_threads[account.thread];
	g_autofree char *wait = of_samples ? title_of_wait(profile, index) : NULL;

	if (!writer->thread_labels[thread])
		writer->thread_labels[thread] = labels_of_thread(writer, thread);
	g_string_append_len(writer->sample, writer->thread_labels[thread]->str,
			    (gssize)writer->thread_labels[thread]->len);
	if (account.scope)
		add_label(writer, writer->sample, "zone",
			  scope_name(profile->capture, account.scope), 0);
	if (wait)
		add_label(writer, writer->sample, "wait", wait, 0);
}

static void add_stack(struct writer *writer, uint32_t node, bool of_samples)
{
	const struct profile *profile = writer->profile;
	const struct capture_node *nodes = profile->capture->nodes;
	struct stack_end end = of_samples ? blame_sample_end(profile->blame, node, false) :
					    blame_stack_end(profile->blame, node, false);

	put_varint(writer->list, pprof_location_at(writer->file, nodes[end.node].frame, end.place));
	for (node = nodes[end.node].parent; node; node = nodes[node].parent)
		put_varint(writer->list, pprof_location(writer->file, nodes[node].frame));
	add_part(writer->sample, SAMPLE_LOCATIONS, writer->list);
}

/* The caller may add more labels. */
static void begin_sample(struct writer *writer, uint32_t account, const struct costs *costs,
			 bool of_samples)
{
	add_stack(writer, writer->profile->capture->accounts[account].node, of_samples);
	for (unsigned i = 0; i < writer->metrics.count; i++)
		put_varint(writer->list, (uint64_t)costs->of[writer->metrics.of[i]]);
	add_part(writer->sample, SAMPLE_VALUES, writer->list);
	add_labels(writer, account, of_samples);
}

/* The stacks of samples and of the heap end in different places, so each kind has its own. */
static void put_samples(struct writer *writer, bool of_samples)
{
	const struct capture *capture = writer->profile->capture;
	const int64_t *by_account[METRIC_COUNT];
	struct metric_list list = { 0 };
	struct costs costs = { 0 };

	for (unsigned i = 0; i < writer->metrics.count; i++) {
		enum metric metric = writer->metrics.of[i];

		if (metric_is_sampled(metric) == of_samples &&
		    metrics[metric].source != METRIC_SOURCE_LEAKS) {
			by_account[list.count] = profile_by_account(writer->profile, metric);
			list.of[list.count++] = metric;
		}
	}
	for (uint32_t account = 1; account < capture->account_count && !ferror(writer->out);
	     account++) {
		int64_t any = 0;

		for (unsigned i = 0; i < list.count; i++)
			any |= costs.of[list.of[i]] = by_account[i][account];
		if (any) {
			begin_sample(writer, account, &costs, of_samples);
			pprof_put_part(writer->file, PROFILE_SAMPLE, writer->sample);
		}
	}
}

/* These are samples of their own, for the label that tells the two kinds apart. */
static void put_leaks(struct writer *writer)
{
	const struct profile *profile = writer->profile;

	if (!profile_has(profile, METRIC_LEAKED_ALLOCS))
		return;

	const int64_t *selected = profile_by_account(profile, METRIC_LEAKED_ALLOCS);

	for (uint32_t i = 1; i < profile->capture->verdict_count; i++) {
		const struct capture_verdict *verdict = &profile->capture->verdicts[i];
		struct costs costs = { .of = { [METRIC_LEAKED_ALLOCS] = (int64_t)verdict->count,
					       [METRIC_LEAKED_BYTES] = (int64_t)verdict->bytes } };

		if (!profile->leaks.is_leak[i] || !selected[verdict->account])
			continue;
		begin_sample(writer, verdict->account, &costs, false);
		add_label(writer, writer->sample, "leak",
			  verdict->kind == CAPTURE_VERDICT_DIRECT ? "direct" : "indirect", 0);
		pprof_put_part(writer->file, PROFILE_SAMPLE, writer->sample);
	}
}

/* pprof takes the first mapping for the program: the first selected one that has a file. */
static uint32_t main_module(const struct profile *profile)
{
	const struct capture *capture = profile->capture;

	for (uint32_t process = 1; process < capture->process_count; process++) {
		if (!profile->selection->last_images[process])
			continue;

		g_autofree char *program =
			label_program(selection_command(profile->selection, process));

		for (uint32_t i = 1; i < capture->module_count; i++)
			if (g_str_has_prefix(text_basename(capture->modules[i].path), program))
				return i;
		break;
	}
	return capture->module_count > 1;
}

static void put_header(const struct writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct capture_event *cpu = profile->samplings[METRIC_CPU].event;
	g_autofree char *command = title_of_run(profile->capture);
	g_auto(GStrv) notes = notes_new(profile, writer->metrics);

	for (unsigned i = 0; i < writer->metrics.count; i++)
		put_type(writer, PROFILE_SAMPLE_TYPE, type_name(writer->metrics.of[i]),
			 metrics[writer->metrics.of[i]].unit);
	pprof_put_number(writer->file, PROFILE_DEFAULT_SAMPLE_TYPE,
			 pprof_string(writer->file, type_name(writer->metrics.of[0])));
	if (estimate_concerns(profile, writer->metrics.of[0])) {
		put_type(writer, PROFILE_PERIOD_TYPE, "space", UNIT_BYTES);
		pprof_put_number(writer->file, PROFILE_PERIOD, profile->capture->run->sample_bytes);
	} else if (profile_has(profile, METRIC_CPU) && cpu->frequency) {
		put_type(writer, PROFILE_PERIOD_TYPE, "cpu", UNIT_NANOSECONDS);
		pprof_put_number(writer->file, PROFILE_PERIOD, 1000000000 / cpu->frequency);
	}
	pprof_put_number(writer->file, PROFILE_TIME_NANOS,
			 profile->capture->run->start_unix_ns + profile->selection->exact_from_ns);
	pprof_put_number(writer->file, PROFILE_DURATION_NANOS,
			 (uint64_t)profile_recorded_ns(profile));
	pprof_put_number(writer->file, PROFILE_COMMENT, pprof_string(writer->file, command));
	for (char **note = notes; *note; note++)
		pprof_put_number(writer->file, PROFILE_COMMENT, pprof_string(writer->file, *note));
	pprof_mapping(writer->file, main_module(profile));
}

void pprof_write(FILE *out, const struct export_job *job)
{
	const struct profile *profile = job->profile;
	const struct capture *capture = profile->capture;
	g_autoptr(pprof_file) file = pprof_file_new(out, capture);
	struct writer writer = {
		.out = out,
		.file = file,
		.profile = profile,
		.metrics = metric_list_of(profile),
		.thread_labels = g_new0(GString *, capture->thread_count),
		.sample = g_string_new(NULL),
		.list = g_string_new(NULL),
	};

	put_header(&writer);
	put_samples(&writer, false);
	put_leaks(&writer);
	put_samples(&writer, true);

	for (uint32_t i = 0; i < capture->thread_count; i++)
		if (writer.thread_labels[i])
			g_string_free(writer.thread_labels[i], TRUE);
	g_free(writer.thread_labels);
	g_string_free(writer.sample, TRUE);
	g_string_free(writer.list, TRUE);
}
