/* The report's rows of waits and locks, with the accounts that make up each. */
#include "collector/report/stall_findings.h"
#include "collector/report/wait_labels.h"
#include "collector/viewer/dataset.h"

enum part { PART_WAIT, PART_WAITER, PART_HOLDER };

struct rows {
	struct dataset *set;
	struct pack_table *table;
	GHashTable *numbers; /* by row: its index in the table, plus one */
};

static void add_row(struct rows *rows, const struct wait_row *row, enum part part, uint32_t lock)
{
	struct dataset *set = rows->set;

	pack_text_take(rows->table, row->kind == WAIT_QUEUED ? g_strdup("queued for a CPU") :
							       wait_label(set->profile, row));
	set->used_functions[row->caller] = true;
	PACK(rows->table, part, row->role, row->overlap, lock, row->caller);
	dataset_pack_line(set, rows->table, row->site.function, row->site.source, row->site.line);
	g_hash_table_insert(rows->numbers, (void *)row,
			    GUINT_TO_POINTER(pack_row_count(rows->table)));
}

static void add_locks(struct rows *rows, const GPtrArray *locks)
{
	g_autoptr(pack_table) table = pack_table_begin(rows->set->pack, "locks", "$name");

	for (guint i = 0; i < locks->len; i++) {
		const struct lock_row *lock = locks->pdata[i];

		pack_text_take(table, wait_label_lock(rows->set->profile, lock->lock));
		for (guint j = 0; j < lock->waiters->len; j++)
			add_row(rows, lock->waiters->pdata[j], PART_WAITER, i);
		for (guint j = 0; j < lock->holders->len; j++)
			add_row(rows, lock->holders->pdata[j], PART_HOLDER, i);
	}
}

static void add_stalls(struct dataset *set)
{
	g_autoptr(GArray) stalls = stalls_find(set->profile);
	g_autoptr(pack_table) table = pack_table_begin(
		set->pack, "stalls",
		"$label thread holder since until inCycle holderHasExited function source line");

	for (guint i = 0; stall_findings_matter(stalls) && i < stalls->len; i++) {
		const struct stalled_thread *each =
			&g_array_index(stalls, struct stalled_thread, i);
		const struct capture_stall *stall = each->stall;
		struct site site = each->row.site;

		pack_text_take(table, wait_label(set->profile, &each->row));
		PACK(table, stall->thread, stall->holder, stall->since_ns, stall->until_ns,
		     each->cycle != 0, each->holder_has_exited);
		dataset_pack_line(set, table, site.function, site.source, site.line);
	}
}

void dataset_add_waits(struct dataset *set)
{
	g_autoptr(wait_ranking) ranking = wait_ranking_new(set->profile);
	g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
	g_autoptr(pack_table) table = pack_table_begin(
		set->pack, "waits", "$label part role overlap lock caller function source line");
	g_autoptr(pack_table) members = pack_table_begin(set->pack, "waitMembers", "+wait account");
	struct rows rows = { set, table, numbers };

	for (guint i = 0; i < ranking->rows->len; i++)
		if (!((const struct wait_row *)ranking->rows->pdata[i])->contention)
			add_row(&rows, ranking->rows->pdata[i], PART_WAIT, 0);
	add_locks(&rows, ranking->locks);
	add_stalls(set);
	for (guint i = 0; i < ranking->members->len; i++) {
		struct wait_member member = g_array_index(ranking->members, struct wait_member, i);

		if (member.metric == METRIC_WAIT && !g_hash_table_contains(numbers, member.row))
			add_row(&rows, member.row, PART_WAIT, 0);

		guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, member.row));

		if (number)
			PACK(members, number - 1, member.account);
	}
}
