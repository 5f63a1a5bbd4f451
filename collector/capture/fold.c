#include "collector/capture/fold.h"

#include "collector/capture/account_table.h"
#include "collector/capture/storage.h"
#include "collector/capture/thread_count.h"

/* Names may all differ. Past so many in the tree or in one image, the rest go by one name. */
enum { PROCESS_GROUPS_MAX = 256, THREAD_GROUPS_MAX = 64 };

/* A reader makes room for a record's entries at their smallest, which is several times too much. */
enum { ACCOUNTS_PER_RECORD = 16384 };

static const char others[] = "[others]";

struct fold {
	struct condensing *condensing;
	const struct capture *capture;
	const struct fold_hint *hints;
	/* Copies of the tables, in which the first of each group becomes its sum. */
	struct capture_process *processes;
	struct capture_image *images;
	struct capture_thread *threads;
	/* By index: the first of its group, itself if it stays apart, or 0 if it is dropped. */
	uint32_t *firsts[CAPTURE_KINDS];
	bool *is_folded;		      /* by process */
	uint32_t *first_images, *next_images; /* each process's, as a list */
	GHashTable *groups;		      /* from a key to the first with it */
	GString *key;
};

static uint32_t find_group(const struct fold *fold)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(fold->groups, fold->key->str));
}

static uint32_t join_group(struct fold *fold, uint32_t index)
{
	uint32_t first = find_group(fold);

	if (!first)
		g_hash_table_insert(fold->groups, g_strdup(fold->key->str),
				    GUINT_TO_POINTER(index));
	return first ?: index;
}

static struct capture_command program_of(struct capture_command command)
{
	return (struct capture_command){ command.bytes,
					 command.size ? (uint32_t)strlen(command.bytes) + 1 : 0 };
}

static void make_process_key(struct fold *fold, uint32_t index)
{
	const struct capture_process *process = &fold->processes[index];

	g_string_printf(fold->key, "process %u %u %zu %s", process->ending, process->ending_code,
			strlen(process->label), process->label);
	for (uint32_t i = fold->first_images[index]; i; i = fold->next_images[i]) {
		const struct capture_image *image = &fold->images[i];
		struct capture_command program = program_of(image->command);

		g_string_append_printf(fold->key, " %u %u %u %u %.*s", fold->hints[i].trait,
				       image->heap_measured, image->locks_measured, program.size,
				       (int)program.size, program.size ? program.bytes : "");
	}
}

static void add_process(struct fold *fold, uint32_t first, uint32_t index)
{
	struct capture_process *sum = &fold->processes[first], process = fold->processes[index];
	const uint32_t *firsts = fold->firsts[CAPTURE_PROCESS];

	sum->folded = MAX(sum->folded, 1) + MAX(process.folded, 1);
	if (firsts[sum->parent] != firsts[process.parent])
		sum->parent = sum->ppid = 0;
	sum->start_ns = MIN(sum->start_ns, process.start_ns);
	sum->end_ns = MAX(sum->end_ns, process.end_ns);
	sum->user_ns += process.user_ns;
	sum->system_ns += process.system_ns;
	if (sum->rss != process.rss)
		sum->rss = CAPTURE_RSS_AT_LEAST;
	if (process.peak_rss_bytes > sum->peak_rss_bytes) {
		sum->peak_rss_bytes = process.peak_rss_bytes;
		sum->rss_image = process.rss_image;
	}
	for (uint32_t i = fold->first_images[index], j = fold->first_images[first]; i && j;
	     i = fold->next_images[i], j = fold->next_images[j]) {
		struct capture_command own = fold->images[i].command;
		struct capture_command *common = &fold->images[j].command;

		fold->firsts[CAPTURE_IMAGE][i] = j;
		if (!commands_equal(own, *common))
			*common = program_of(*common);
	}
}

static void find_foldable(struct fold *fold)
{
	const struct condensing *condensing = fold->condensing;
	const struct capture *capture = fold->capture;

	for (uint32_t i = 1; i < capture->process_count; i++)
		fold->is_folded[i] = !condensing->in_use[CAPTURE_PROCESS][i] &&
				     !condensing->starts_period &&
				     capture->processes[i].end_ns < condensing->border_ns;
	for (uint32_t i = capture->image_count - 1; i; i--) {
		uint32_t process = capture->images[i].process;

		fold->is_folded[process] &= !fold->hints[i].is_needed;
		fold->next_images[i] = fold->first_images[process];
		fold->first_images[process] = i;
	}
}

static void group_processes(struct fold *fold)
{
	const struct condensing *condensing = fold->condensing;
	uint32_t *firsts = fold->firsts[CAPTURE_PROCESS];

	for (uint32_t index = 1; index < fold->capture->process_count; index++) {
		if (condensing->starts_period && !condensing->in_use[CAPTURE_PROCESS][index])
			continue;
		firsts[index] = index;
		for (uint32_t i = fold->first_images[index]; i; i = fold->next_images[i])
			fold->firsts[CAPTURE_IMAGE][i] = i;
		if (condensing->starts_period)
			fold->processes[index].user_ns = fold->processes[index].system_ns = 0;
		if (!fold->is_folded[index])
			continue;
		make_process_key(fold, index);
		if (!find_group(fold) && g_hash_table_size(fold->groups) >= PROCESS_GROUPS_MAX) {
			for (uint32_t i = fold->first_images[index]; i; i = fold->next_images[i])
				fold->images[i].command =
					(struct capture_command){ others, sizeof(others) };
			fold->processes[index].label = "";
			make_process_key(fold, index);
		}
		if ((firsts[index] = join_group(fold, index)) != index)
			add_process(fold, firsts[index], index);
	}
}

static void make_thread_key(struct fold *fold, uint32_t image, const struct capture_thread *thread)
{
	/* Those that ended in an earlier period must not come to count in this one. */
	g_string_printf(fold->key, "thread %u %u %u %d %d %u %s", image, thread->is_main,
			thread->is_fiber, !thread->tid, !capture_thread_count(thread),
			thread->creation_node, thread->name);
}

static void add_thread(struct fold *fold, uint32_t first, uint32_t index)
{
	struct capture_thread *sum = &fold->threads[first], thread = fold->threads[index];
	const uint32_t *firsts = fold->firsts[CAPTURE_THREAD];

	sum->folded = MAX(sum->folded, 1) + MAX(thread.folded, 1);
	sum->start_ns = MIN(sum->start_ns, thread.start_ns);
	sum->end_ns = MAX(sum->end_ns, thread.end_ns);
	if (firsts[sum->creator] != firsts[thread.creator])
		sum->creator = 0;
}

static void group_threads(struct fold *fold)
{
	const struct condensing *condensing = fold->condensing;
	g_autofree uint32_t *group_counts = g_new0(uint32_t, fold->capture->image_count);
	uint32_t *firsts = fold->firsts[CAPTURE_THREAD];

	for (uint32_t i = 1; i < fold->capture->thread_count; i++) {
		struct capture_thread *thread = &fold->threads[i];
		uint32_t image = fold->firsts[CAPTURE_IMAGE][thread->image];

		if (!image || (condensing->starts_period && !condensing->in_use[CAPTURE_THREAD][i]))
			continue;
		firsts[i] = i;
		if (!fold->is_folded[fold->images[image].process] &&
		    !(thread->ended && thread->end_ns < condensing->border_ns))
			continue;
		make_thread_key(fold, image, thread);
		if (!find_group(fold) && ++group_counts[image] > THREAD_GROUPS_MAX) {
			thread->name = others;
			thread->creation_node = 0;
			make_thread_key(fold, image, thread);
		}
		if ((firsts[i] = join_group(fold, i)) != i)
			add_thread(fold, firsts[i], i);
	}
}

static void number(struct fold *fold, enum capture_kind kind)
{
	const uint32_t *firsts = fold->firsts[kind];
	uint32_t *indexes = g_new0(uint32_t, storage_count(fold->capture->storage, kind));

	for (uint32_t i = 1, last = 0; i < storage_count(fold->capture->storage, kind); i++)
		if (firsts[i] == i)
			indexes[i] = ++last;
	for (uint32_t i = 1; i < storage_count(fold->capture->storage, kind); i++)
		indexes[i] = indexes[firsts[i]];
	fold->condensing->result.indexes[kind] = indexes;
}

static void write_table(const struct fold *fold, const struct renumberer *renumberer,
			enum capture_kind kind, const void *entries)
{
	for (uint32_t i = 1; i < storage_count(fold->capture->storage, kind); i++)
		if (fold->firsts[kind][i] == i)
			renumber_write(renumberer, fold->condensing->to, kind, 0,
				       (const char *)entries + i * format_tables[kind].entry_size);
}

/* A process comes before its images, so its link to one can only follow them. */
static void write_processes(const struct fold *fold, const struct renumberer *renumberer)
{
	struct capture_writer *to = fold->condensing->to;
	const uint32_t *firsts = fold->firsts[CAPTURE_PROCESS];

	for (uint32_t i = 1; i < fold->capture->process_count; i++) {
		struct capture_process process = fold->processes[i];

		process.rss_image = 0;
		if (firsts[i] == i)
			renumber_write(renumberer, to, CAPTURE_PROCESS, 0, &process);
	}
	write_table(fold, renumberer, CAPTURE_IMAGE, fold->images);
	for (uint32_t i = 1; i < fold->capture->process_count; i++)
		if (firsts[i] == i && fold->processes[i].rss_image)
			renumber_write(renumberer, to, CAPTURE_PROCESS,
				       fold->condensing->result.indexes[CAPTURE_PROCESS][i],
				       &fold->processes[i]);
}

static void write_accounts(const struct fold *fold, const struct renumberer *renumberer)
{
	struct condensing *condensing = fold->condensing;
	g_autoptr(GHashTable) shared = account_table_new();
	uint32_t *indexes = g_new0(uint32_t, fold->capture->account_count);

	condensing->result.indexes[CAPTURE_ACCOUNT] = indexes;
	for (uint32_t i = 1; i < fold->capture->account_count; i++) {
		struct capture_account account = fold->capture->accounts[i];

		if (condensing->starts_period && !condensing->in_use[CAPTURE_ACCOUNT][i])
			continue;
		account.thread = fold->firsts[CAPTURE_THREAD][account.thread];

		bool is_shared = fold->threads[account.thread].folded;

		if (is_shared)
			indexes[i] = GPOINTER_TO_UINT(g_hash_table_lookup(shared, &account));
		if (indexes[i])
			continue;
		indexes[i] =
			renumber_write(renumberer, condensing->to, CAPTURE_ACCOUNT, 0, &account);
		if (indexes[i] % ACCOUNTS_PER_RECORD == 0)
			capture_writer_flush_if_large(condensing->to);
		if (is_shared)
			g_hash_table_insert(shared, g_memdup2(&account, sizeof(account)),
					    GUINT_TO_POINTER(indexes[i]));
	}
}

#define COPY_OF(capture, name, plural) \
	g_memdup2((capture)->plural, (capture)->name##_count * sizeof(*(capture)->plural))

bool *fold_write(struct condensing *condensing, const struct renumberer *renumberer,
		 const struct capture *capture, const struct fold_hint *hints)
{
	static const enum capture_kind kinds[] = { CAPTURE_PROCESS, CAPTURE_IMAGE, CAPTURE_THREAD };
	struct fold fold = {
		.condensing = condensing,
		.capture = capture,
		.hints = hints,
		.processes = COPY_OF(capture, process, processes),
		.images = COPY_OF(capture, image, images),
		.threads = COPY_OF(capture, thread, threads),
		.is_folded = g_new0(bool, capture->process_count),
		.first_images = g_new0(uint32_t, capture->process_count),
		.next_images = g_new0(uint32_t, capture->image_count),
		.groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.key = g_string_new(NULL),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		fold.firsts[kinds[i]] = g_new0(uint32_t, storage_count(capture->storage, kinds[i]));
	find_foldable(&fold);
	group_processes(&fold);
	group_threads(&fold);
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		number(&fold, kinds[i]);
	write_processes(&fold, renumberer);
	write_table(&fold, renumberer, CAPTURE_THREAD, fold.threads);
	write_accounts(&fold, renumberer);

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		g_free(fold.firsts[kinds[i]]);
	g_free(fold.processes);
	g_free(fold.images);
	g_free(fold.threads);
	g_free(fold.first_images);
	g_free(fold.next_images);
	g_hash_table_unref(fold.groups);
	g_string_free(fold.key, TRUE);
	return fold.is_folded;
}
