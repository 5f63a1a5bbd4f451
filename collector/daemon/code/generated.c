/*
 * A frame is needed at once, while the files may tell of its code only later. So each frame notes
 * the span of time that it was used for, and is named for what was at its address throughout.
 */
#include "collector/daemon/code/generated.h"

#include "collector/daemon/code/jit_finder.h"

#define MODULE_NAME "[jit]"

enum {
	FIRST_QUIET_NS = 2 * 1000 * 1000,
	RENAMING_PAUSE_NS = 1000 * 1000 * 1000,
	RENAMING_PAUSE_PER_FRAME_NS = 50 * 1000,
};

struct frame {
	/* The key. */
	uint64_t address;
	struct jit_answer first_answer;
	uint32_t stint;
	bool is_lasting;

	uint32_t index; /* in the capture */
	struct jit_span used;
	struct symbol_place place; /* as the capture has it */
};

/*
 * While a file is behind, code that has been quiet may have been replaced unannounced, so it starts
 * a new stint with new frames. The pause that takes grows, to bound their number.
 */
struct activity {
	uint64_t seen_ns, quiet_ns;
	uint32_t stint;
};

/* What a program has only while it is being named, which for most is never. */
struct naming {
	struct jit_finder finder;
	struct jit_file *files[JIT_FILE_KINDS];
	uint64_t read_ns, rename_at_ns;
	GHashTable *frames;	/* a set */
	GHashTable *lasting;	/* some of them, by index */
	GHashTable *activities; /* by the code, or else by the address */
};

struct generated {
	struct ledger *ledger;
	uint32_t pid;
	struct naming *naming; /* or NULL */
	uint64_t seen_ns;      /* its latest frame */
	bool has_ended;

	struct generated *parent;
	struct jit_span forked;
	unsigned heirs; /* children that may yet ask for its code */
};

static guint hash_frame(const void *key)
{
	const struct frame *frame = key;

	return (guint)frame->address +
	       31 * (g_direct_hash(frame->first_answer.code) + frame->stint);
}

static gboolean equal_frames(const void *left, const void *right)
{
	const struct frame *a = left, *b = right;

	return a->address == b->address && a->first_answer.code == b->first_answer.code &&
	       a->first_answer.certainty == b->first_answer.certainty && a->stint == b->stint &&
	       a->is_lasting == b->is_lasting;
}

static struct naming *naming_of(struct generated *generated)
{
	if (generated->naming)
		return generated->naming;

	struct naming *naming = generated->naming = g_new0(struct naming, 1);

	jit_finder_init(&naming->finder, generated->pid, generated->ledger->clock.start_ns);
	for (int kind = 0; kind < JIT_FILE_KINDS; kind++)
		naming->files[kind] = jit_file_new(kind, naming->finder.start_ns);
	naming->frames = g_hash_table_new_full(hash_frame, equal_frames, g_free, NULL);
	naming->lasting = g_hash_table_new(NULL, NULL);
	naming->activities = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return naming;
}

static void naming_free(struct naming *naming)
{
	jit_finder_deinit(&naming->finder);
	for (int kind = 0; kind < JIT_FILE_KINDS; kind++)
		jit_file_free(naming->files[kind]);
	g_hash_table_unref(naming->frames);
	g_hash_table_unref(naming->lasting);
	g_hash_table_unref(naming->activities);
	g_free(naming);
}

struct generated *generated_new(struct ledger *ledger, uint32_t pid, struct generated *parent)
{
	struct generated *generated = g_new(struct generated, 1);

	*generated = (struct generated){
		.ledger = ledger,
		.pid = pid,
		.parent = parent,
		.forked = { parent ? parent->seen_ns : 0, jit_now_ns() },
	};
	for (; parent; parent = parent->parent)
		parent->heirs++;
	return generated;
}

void generated_free(struct generated *generated)
{
	g_clear_pointer(&generated->naming, naming_free);
	g_free(generated);
}

static void read_files(struct naming *naming)
{
	naming->read_ns = jit_now_ns();
	for (int kind = 0; kind < JIT_FILE_KINDS; kind++) {
		struct jit_file *file = naming->files[kind];

		jit_file_update(file);

		int fd = jit_file_is_missing(file) ? jit_finder_open(&naming->finder, kind) : -1;

		if (fd >= 0)
			jit_file_follow(file, fd);
	}
}

static struct jit_answer find_own(struct generated *generated, uint64_t address,
				  struct jit_span span)
{
	struct naming *naming = naming_of(generated);
	struct jit_answer best = { JIT_NOTHING, NULL };

	if (naming->read_ns <= span.first_ns)
		read_files(naming);
	for (int kind = 0; kind < JIT_FILE_KINDS && !jit_answer_is_firm(best); kind++) {
		struct jit_answer answer =
			jit_table_find(jit_file_table(naming->files[kind]), address, span);

		if (answer.certainty > best.certainty)
			best = answer;
	}
	return best;
}

static struct jit_answer find(struct generated *generated, uint64_t address, struct jit_span span)
{
	struct jit_answer own = find_own(generated, address, span);
	bool is_own_throughout = own.code && own.code->loaded.last_ns <= span.first_ns;

	if (!generated->parent || is_own_throughout)
		return own;

	struct jit_answer inherited = find(generated->parent, address, generated->forked);

	if (!jit_answer_is_firm(own))
		return inherited.certainty > own.certainty ? inherited : own;
	return jit_answer_is_firm(inherited) ? jit_answer_either(own, inherited) : own;
}

/* One for the whole tree, so that a function is one row however many processes compile it. */
static struct named_file list_module(struct ledger *ledger)
{
	struct named_file module = {
		.entry = { .path = MODULE_NAME,
			   .symbols = CAPTURE_SYMBOLS_NAMES,
			   .kind = CAPTURE_MODULE_GENERATED },
	};

	if (!ledger->generated_module)
		ledger->generated_module = capture_add_module(ledger->writer, &module.entry);
	module.index = ledger->generated_module;
	return module;
}

static void write_name(struct generated *generated, struct frame *frame, struct jit_answer answer)
{
	struct symbol_place place =
		answer.code ? jit_answer_place(answer, frame->address) : (struct symbol_place){ 0 };

	/* The namer remembers it for longer than the files are kept. */
	place.source = g_intern_string(place.source);
	if (place.name == frame->place.name && place.source == frame->place.source &&
	    place.line == frame->place.line)
		return;
	frame->place = place;
	if (!place.name) {
		capture_update_frame(generated->ledger->writer, frame->index,
				     &(struct capture_frame){ .address = frame->address });
		return;
	}

	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(place));
	struct named_file module = list_module(generated->ledger);

	g_array_append_val(places, place);
	namer_write(modules_namer(generated->ledger->modules), &module, frame->index,
		    frame->address, places);
}

static uint32_t find_stint(struct naming *naming, const void *key, uint64_t time_ns)
{
	struct activity *activity = g_hash_table_lookup(naming->activities, key);

	if (!activity) {
		activity = g_new(struct activity, 1);
		*activity = (struct activity){ .seen_ns = time_ns, .quiet_ns = FIRST_QUIET_NS };
		g_hash_table_insert(naming->activities, (void *)key, activity);
	}
	if (time_ns > activity->seen_ns + activity->quiet_ns &&
	    (jit_file_is_behind(naming->files[JIT_FILE_DUMP]) ||
	     jit_file_is_behind(naming->files[JIT_FILE_MAP]))) {
		activity->stint++;
		activity->quiet_ns += activity->quiet_ns / 2;
	}
	activity->seen_ns = MAX(activity->seen_ns, time_ns);
	return activity->stint;
}

static uint32_t frame_for(struct generated *generated, uint64_t address, uint64_t run_ns,
			  bool is_lasting)
{
	uint64_t time_ns = generated->ledger->clock.start_ns + run_ns;
	struct jit_span span = { time_ns, is_lasting ? UINT64_MAX : time_ns };

	generated->seen_ns = MAX(generated->seen_ns, time_ns);
	generated->forked.last_ns =
		CLAMP(time_ns, generated->forked.first_ns, generated->forked.last_ns);

	struct jit_answer answer = find(generated, address, span);
	struct naming *naming = generated->naming;
	struct frame key = {
		.address = address,
		.first_answer = answer,
		.stint = find_stint(naming, answer.code ?: GSIZE_TO_POINTER(address), time_ns),
		.is_lasting = is_lasting,
		.used = span,
	};
	struct frame *frame = g_hash_table_lookup(naming->frames, &key);

	if (!frame) {
		frame = g_memdup2(&key, sizeof(key));
		frame->index = capture_add_frame(generated->ledger->writer,
						 &(struct capture_frame){ .address = address });
		g_hash_table_add(naming->frames, frame);
		if (is_lasting)
			g_hash_table_insert(naming->lasting, GUINT_TO_POINTER(frame->index), frame);
		write_name(generated, frame, answer);
	}
	frame->used.first_ns = MIN(frame->used.first_ns, span.first_ns);
	frame->used.last_ns = MAX(frame->used.last_ns, span.last_ns);
	return frame->index;
}

uint32_t generated_frame(struct generated *generated, uint64_t address, uint64_t time_ns)
{
	return frame_for(generated, address, time_ns, false);
}

uint32_t generated_lasting_frame(struct generated *generated, uint64_t address, uint64_t time_ns)
{
	return frame_for(generated, address, time_ns, true);
}

bool generated_has_lasting_frames(const struct generated *generated)
{
	for (; generated; generated = generated->parent)
		if (generated->naming && g_hash_table_size(generated->naming->lasting))
			return true;
	return false;
}

uint32_t generated_frame_at(struct generated *generated, uint32_t frame, uint64_t time_ns)
{
	const struct frame *lasting = NULL;

	for (const struct generated *owner = generated; owner && !lasting; owner = owner->parent)
		if (owner->naming)
			lasting = g_hash_table_lookup(owner->naming->lasting,
						      GUINT_TO_POINTER(frame));
	return lasting ? generated_frame(generated, lasting->address, time_ns) : frame;
}

void generated_note_dump(struct generated *generated, const char *path)
{
	jit_finder_note_dump(&naming_of(generated)->finder, path);
	read_files(generated->naming);
}

static void rename_frames(struct generated *generated)
{
	struct naming *naming = generated->naming;
	GHashTableIter next;
	struct frame *frame;

	for (struct generated *older = generated->parent; older; older = older->parent)
		if (older->naming)
			read_files(older->naming);
	g_hash_table_iter_init(&next, naming->frames);
	while (g_hash_table_iter_next(&next, (void **)&frame, NULL))
		write_name(generated, frame, find(generated, frame->address, frame->used));
	naming->rename_at_ns =
		jit_now_ns() + RENAMING_PAUSE_NS +
		(uint64_t)RENAMING_PAUSE_PER_FRAME_NS * g_hash_table_size(naming->frames);
}

static void release_if_unneeded(struct generated *generated)
{
	if (generated->has_ended && !generated->heirs)
		g_clear_pointer(&generated->naming, naming_free);
}

static void end(struct generated *generated)
{
	bool had_ended = generated->has_ended;

	generated->has_ended = true;
	release_if_unneeded(generated);
	for (struct generated *older = generated->parent; older; older = older->parent) {
		older->heirs -= !had_ended;
		release_if_unneeded(older);
	}
}

void generated_update(struct generated *generated, bool has_ended)
{
	if (generated->naming) {
		read_files(generated->naming);
		if (has_ended || generated->naming->read_ns >= generated->naming->rename_at_ns)
			rename_frames(generated);
	}
	if (has_ended)
		end(generated);
}
