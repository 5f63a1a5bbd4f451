/* pprof's profile.proto. Fields may come in any order, so each entry is written when first used. */
#include "collector/analysis/estimate.h"
#include "collector/analysis/timeline.h"
#include "collector/base/pairs.h"
#include "collector/base/text.h"
#include "collector/capture/encode.h"
#include "collector/export/notes.h"
#include "collector/export/output.h"
#include "collector/export/writers.h"
#include "collector/report/labels.h"

enum profile_field {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME_NANOS = 9,
	PROFILE_DURATION_NANOS,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_SAMPLE_TYPE,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum { MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_BUILD_ID };
enum { MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINE_FRAMES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };
enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };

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
	const struct profile *profile;
	struct metric_list metrics;
	GHashTable *strings;	/* to their indexes */
	GHashTable *cut_frames; /* from a frame and one of its inlined calls, to a location */
	uint32_t *locations;	/* by frame: that of all its calls, or 0 */
	uint32_t location_count;
	uint32_t *routines;
	bool *has_function, *has_mapping; /* by routine and by module */
	GString **thread_labels;
	GString *sample, *list, *head;
};

static void add_number(GString *message, unsigned field, uint64_t value)
{
	put_varint(message, field << 3 | WIRE_VARINT);
	put_varint(message, value);
}

/* Moves `part` into the message. */
static void add_part(GString *message, unsigned field, GString *part)
{
	put_varint(message, field << 3 | WIRE_BYTES);
	put_varint(message, part->len);
	g_string_append_len(message, part->str, (gssize)part->len);
	g_string_truncate(part, 0);
}

static void put_part(const struct writer *writer, enum profile_field field, GString *part)
{
	add_part(g_string_truncate(writer->head, 0), field, part);
	put_string(writer->out, writer->head);
}

static void put_number(const struct writer *writer, enum profile_field field, uint64_t value)
{
	add_number(g_string_truncate(writer->head, 0), field, value);
	put_string(writer->out, writer->head);
}

/* pprof prints names to a terminal as they are, so they are escaped for that. */
static uint32_t intern(const struct writer *writer, const char *bytes)
{
	void *index;

	if (!g_hash_table_lookup_extended(writer->strings, bytes, NULL, &index)) {
		g_autofree char *escaped = text_escape(bytes, true);
		g_autoptr(GString) text = g_string_new(escaped);

		index = GUINT_TO_POINTER(g_hash_table_size(writer->strings));
		g_hash_table_insert(writer->strings, g_strdup(bytes), index);
		put_part(writer, PROFILE_STRING, text);
	}
	return GPOINTER_TO_UINT(index);
}

static const char *type_name(enum metric metric)
{
	return go_names[metric] ?: metrics[metric].name;
}

static void put_type(const struct writer *writer, enum profile_field field, const char *name,
		     enum unit unit)
{
	g_autoptr(GString) type = g_string_new(NULL);

	add_number(type, TYPE_NAME, intern(writer, name));
	add_number(type, TYPE_UNIT, intern(writer, unit_names[unit]));
	put_part(writer, field, type);
}

/* A mapping of the whole address space tells pprof that addresses are those of the ELF file. */
static uint32_t mapping_of(const struct writer *writer, uint32_t index)
{
	if (!index || writer->has_mapping[index])
		return index;

	const struct capture_module *module = &writer->profile->capture->modules[index];
	g_autoptr(GString) mapping = g_string_new(NULL);

	add_number(mapping, MAPPING_ID, index);
	add_number(mapping, MAPPING_LIMIT, UINT64_MAX);
	add_number(mapping, MAPPING_FILE, intern(writer, module->path));
	add_number(mapping, MAPPING_BUILD_ID, intern(writer, module->build_id));
	/* Without all of these, pprof goes looking for the file. */
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
		add_number(mapping, field, true);
	put_part(writer, PROFILE_MAPPING, mapping);
	writer->has_mapping[index] = true;
	return index;
}

static uint64_t function_of(const struct writer *writer, uint32_t place)
{
	const struct capture *capture = writer->profile->capture;
	uint32_t routine = writer->routines[place];
	uint64_t id = (uint64_t)routine + 1;

	if (writer->has_function[routine])
		return id;

	g_autoptr(GString) function = g_string_new(NULL);

	add_number(function, FUNCTION_ID, id);
	add_number(function, FUNCTION_NAME, intern(writer, place_name(capture, place)));
	add_number(
		function, FUNCTION_SYSTEM_NAME,
		intern(writer, capture->functions[capture->places[place].function].linkage_name));
	add_number(function, FUNCTION_FILE, intern(writer, place_path(capture, place)));
	put_part(writer, PROFILE_FUNCTION, function);
	writer->has_function[routine] = true;
	return id;
}

static uint32_t put_location(struct writer *writer, uint32_t index, uint32_t place)
{
	const struct capture *capture = writer->profile->capture;
	const struct capture_frame *frame = &capture->frames[index];
	g_autoptr(GString) location = g_string_new(NULL), line = g_string_new(NULL);

	add_number(location, LOCATION_ID, ++writer->location_count);
	add_number(location, LOCATION_MAPPING, mapping_of(writer, frame->module));
	add_number(location, LOCATION_ADDRESS, frame->address);
	do {
		add_number(line, LINE_FUNCTION, function_of(writer, place));
		add_number(line, LINE_NUMBER, capture->places[place].line);
		add_part(location, LOCATION_LINE, line);
		place = capture->places[place].caller;
	} while (place);
	put_part(writer, PROFILE_LOCATION, location);
	return writer->location_count;
}

static uint32_t location_of(struct writer *writer, uint32_t frame)
{
	if (!writer->locations[frame])
		writer->locations[frame] =
			put_location(writer, frame, writer->profile->capture->frames[frame].place);
	return writer->locations[frame];
}

/* A heap stack may end among a frame's inlined calls. */
static uint32_t location_at(struct writer *writer, uint32_t frame, uint32_t place)
{
	if (place == writer->profile->capture->frames[frame].place)
		return location_of(writer, frame);

	uint32_t location = pairs_find(writer->cut_frames, frame, place);

	if (!location) {
		location = put_location(writer, frame, place);
		pairs_add(writer->cut_frames, frame, place, location);
	}
	return location;
}

/* Its value is `text`, or without that `number`. */
static void add_label(const struct writer *writer, GString *sample, const char *key,
		      const char *text, uint32_t number)
{
	add_number(writer->list, LABEL_KEY, intern(writer, key));
	add_number(writer->list, text ? LABEL_TEXT : LABEL_NUMBER,
		   text ? intern(writer, text) : number);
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

	put_varint(writer->list, location_at(writer, nodes[end.node].frame, end.place));
	for (node = nodes[end.node].parent; node; node = nodes[node].parent)
		put_varint(writer->list, location_of(writer, nodes[node].frame));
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
			put_part(writer, PROFILE_SAMPLE, writer->sample);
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
		put_part(writer, PROFILE_SAMPLE, writer->sample);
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

	intern(writer, "");
	for (unsigned i = 0; i < writer->metrics.count; i++)
		put_type(writer, PROFILE_SAMPLE_TYPE, type_name(writer->metrics.of[i]),
			 metrics[writer->metrics.of[i]].unit);
	put_number(writer, PROFILE_DEFAULT_SAMPLE_TYPE,
		   intern(writer, type_name(writer->metrics.of[0])));
	if (estimate_concerns(profile, writer->metrics.of[0])) {
		put_type(writer, PROFILE_PERIOD_TYPE, "space", UNIT_BYTES);
		put_number(writer, PROFILE_PERIOD, profile->capture->run->sample_bytes);
	} else if (profile_has(profile, METRIC_CPU) && cpu->frequency) {
		put_type(writer, PROFILE_PERIOD_TYPE, "cpu", UNIT_NANOSECONDS);
		put_number(writer, PROFILE_PERIOD, 1000000000 / cpu->frequency);
	}
	put_number(writer, PROFILE_TIME_NANOS,
		   profile->capture->run->start_unix_ns + profile->selection->exact_from_ns);
	put_number(writer, PROFILE_DURATION_NANOS, (uint64_t)profile_recorded_ns(profile));
	put_number(writer, PROFILE_COMMENT, intern(writer, command));
	for (char **note = notes; *note; note++)
		put_number(writer, PROFILE_COMMENT, intern(writer, *note));
	mapping_of(writer, main_module(profile));
}

void pprof_write(FILE *out, const struct profile *profile,
		 G_GNUC_UNUSED const struct export_options *options)
{
	const struct capture *capture = profile->capture;
	struct writer writer = {
		.out = out,
		.profile = profile,
		.metrics = metric_list_of(profile),
		.strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.cut_frames = pairs_new(),
		.locations = g_new0(uint32_t, capture->frame_count),
		.routines = routines_find(capture),
		.has_function = g_new0(bool, capture->place_count),
		.has_mapping = g_new0(bool, capture->module_count),
		.thread_labels = g_new0(GString *, capture->thread_count),
		.sample = g_string_new(NULL),
		.list = g_string_new(NULL),
		.head = g_string_new(NULL),
	};

	put_header(&writer);
	put_samples(&writer, false);
	put_leaks(&writer);
	put_samples(&writer, true);

	for (uint32_t i = 0; i < capture->thread_count; i++)
		if (writer.thread_labels[i])
			g_string_free(writer.thread_labels[i], TRUE);
	g_free(writer.thread_labels);
	g_hash_table_unref(writer.strings);
	g_hash_table_unref(writer.cut_frames);
	g_free(writer.locations);
	g_free(writer.routines);
	g_free(writer.has_function);
	g_free(writer.has_mapping);
	g_string_free(writer.sample, TRUE);
	g_string_free(writer.list, TRUE);
	g_string_free(writer.head, TRUE);
}
