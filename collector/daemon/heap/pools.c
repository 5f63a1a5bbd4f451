#include "collector/daemon/heap/pools.h"

#include "collector/daemon/timeline/zones.h"

#define POOLS_MAX 1000
#define SWEEP_MIN_ARENAS 64

struct pool {
	struct heap heap;
	char *name;
};

/* One instance of a pool. Its addresses may also be another's. */
struct arena {
	struct blocks blocks;
	uint64_t count;
};

/* One image's part in a pool. */
struct share {
	struct heap_image image; /* first, so that the image's chain leads here */
	struct pool *pool;
	GHashTable *arenas;   /* by the program's pointer */
	GHashTable *threads;  /* struct heap_thread, by its index */
	GHashTable *accounts; /* the pool's, by that of the same stack in the heap of malloc */
	guint sweep_at;
	/* The latest answers of those tables, since calls come in runs. */
	uint64_t latest_key;
	struct arena *latest_arena;
	uint32_t latest_plain, latest_account;
};

struct pools {
	GHashTable *by_name;
	GPtrArray *shares;
};

static void pool_free(void *data)
{
	struct pool *pool = data;

	heap_deinit(&pool->heap);
	g_free(pool->name);
	g_free(pool);
}

static void arena_free(void *data)
{
	struct arena *arena = data;

	blocks_deinit(&arena->blocks);
	g_free(arena);
}

static void share_retire(struct share *share)
{
	g_clear_pointer(&share->arenas, g_hash_table_unref);
	g_clear_pointer(&share->accounts, g_hash_table_unref);
}

static void share_free(void *data)
{
	struct share *share = data;

	share_retire(share);
	g_hash_table_unref(share->threads);
	g_free(share);
}

void pools_free(struct pools *pools)
{
	if (!pools)
		return;
	g_ptr_array_unref(pools->shares);
	g_hash_table_unref(pools->by_name);
	g_free(pools);
}

void pools_end_image(struct image *image)
{
	g_clear_pointer(&image->pool_shares, g_hash_table_unref);
	for (struct heap_image *part = image->heap.next_pooled; part; part = part->next_pooled)
		share_retire((struct share *)part);
}

/* NULL if there are too many. */
static struct pool *intern_pool(struct ledger *ledger, const char *name)
{
	if (!ledger->pools) {
		ledger->pools = g_new(struct pools, 1);
		ledger->pools->by_name =
			g_hash_table_new_full(g_str_hash, g_str_equal, NULL, pool_free);
		ledger->pools->shares = g_ptr_array_new_with_free_func(share_free);
	}

	struct pool *pool = g_hash_table_lookup(ledger->pools->by_name, name);

	if (pool || g_hash_table_size(ledger->pools->by_name) >= POOLS_MAX)
		return pool;
	pool = g_new(struct pool, 1);
	pool->name = g_strdup(name);
	heap_init_pool(&pool->heap, &ledger->heap,
		       capture_add_pool(ledger->writer, &(struct capture_pool){ name }));
	g_hash_table_insert(ledger->pools->by_name, pool->name, pool);
	return pool;
}

static struct share *find_share(const struct image *image, const char *name)
{
	struct share *newest = (struct share *)image->heap.next_pooled;

	if (!image->pool_shares)
		return NULL;
	/* Many programs have just one. */
	return g_str_equal(newest->pool->name, name) ?
		       newest :
		       g_hash_table_lookup(image->pool_shares, name);
}

static struct share *add_share(struct ledger *ledger, struct image *image, const char *name)
{
	struct pool *pool = intern_pool(ledger, name);

	if (!pool)
		return NULL;

	struct share *share = g_new(struct share, 1);

	*share = (struct share){
		.image = { .index = image->heap.index, .pool = &pool->heap },
		.pool = pool,
		.arenas = g_hash_table_new_full(NULL, NULL, NULL, arena_free),
		.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.accounts = g_hash_table_new(NULL, NULL),
		.sweep_at = SWEEP_MIN_ARENAS,
	};
	heap_image_set_counted(&pool->heap, &share->image, image->heap.is_counted);
	share->image.next_pooled = image->heap.next_pooled;
	image->heap.next_pooled = &share->image;
	if (!image->pool_shares)
		image->pool_shares = g_hash_table_new(g_str_hash, g_str_equal);
	g_hash_table_insert(image->pool_shares, pool->name, share);
	g_ptr_array_add(ledger->pools->shares, share);
	return share;
}

static gboolean is_empty(G_GNUC_UNUSED void *key, void *arena, G_GNUC_UNUSED void *unused)
{
	return !((struct arena *)arena)->count;
}

static struct arena *find_arena(struct share *share, uint64_t key)
{
	if (!share)
		return NULL;
	if (!share->latest_arena || share->latest_key != key)
		share->latest_arena = g_hash_table_lookup(share->arenas, GSIZE_TO_POINTER(key));
	share->latest_key = key;
	return share->latest_arena;
}

/* An arena whose blocks are freed one by one is never said to be gone. */
static struct arena *add_arena(struct share *share, uint64_t key)
{
	struct arena *arena = g_new0(struct arena, 1);

	if (g_hash_table_size(share->arenas) >= share->sweep_at) {
		g_hash_table_foreach_remove(share->arenas, is_empty, NULL);
		share->sweep_at = 2 * g_hash_table_size(share->arenas) + SWEEP_MIN_ARENAS;
	}
	blocks_init(&arena->blocks);
	arena->blocks.is_one_of_many = true;
	g_hash_table_insert(share->arenas, GSIZE_TO_POINTER(key), arena);
	return arena;
}

/* The pool's twin of an account in the heap of malloc. */
static uint32_t pooled_account(struct share *share, struct ledger *ledger, struct thread *caller,
			       uint32_t plain)
{
	uint32_t account =
		GPOINTER_TO_UINT(g_hash_table_lookup(share->accounts, GUINT_TO_POINTER(plain)));

	if (account)
		return account;

	const struct heap_thread *owner = ledger->heap.thread_of_account->pdata[plain];
	struct heap_thread *thread =
		g_hash_table_lookup(share->threads, GUINT_TO_POINTER(owner->index));

	if (!thread) {
		thread = g_new0(struct heap_thread, 1);
		thread->image = &share->image;
		thread->index = owner->index;
		g_hash_table_insert(share->threads, GUINT_TO_POINTER(owner->index), thread);
	}
	account = heap_add_scoped_account(
		&share->pool->heap, thread,
		g_array_index(ledger->heap.node_of_account, uint32_t, plain),
		thread_actor(caller)->scope);
	g_hash_table_insert(share->accounts, GUINT_TO_POINTER(plain), GUINT_TO_POINTER(account));
	return account;
}

bool pools_on_alloc(struct source *source, struct processes *processes,
		    const struct wire_pool_alloc *wire, const char *name)
{
	struct ledger *ledger = processes->ledger;
	struct image *image = source->image;

	if (!source->thread || wire->stack_id > source->known_accounts->len)
		return false;

	uint32_t plain = wire->stack_id ? g_array_index(source->known_accounts, uint32_t,
							wire->stack_id - 1) :
					  source_stack_account(source, ledger);
	struct share *share = find_share(image, name) ?: add_share(ledger, image, name);

	if (!share) {
		process_add_gap(processes, image->process, OBSTACLE_TOO_MANY_POOLS);
		return true;
	}

	struct heap *heap = &share->pool->heap;
	struct arena *arena = find_arena(share, wire->arena) ?: add_arena(share, wire->arena);

	plain = zones_account(ledger, source->thread, plain);
	if (!share->latest_account || share->latest_plain != plain)
		share->latest_account = pooled_account(share, ledger, source->thread, plain);
	share->latest_plain = plain;

	struct block block = { wire->size, share->latest_account };

	heap_allocate_in(heap, heap->thread_of_account->pdata[block.account], &arena->blocks,
			 wire->address, block);
	if (share->image.unseen_frees)
		process_add_gap(processes, image->process, OBSTACLE_POOL_MISMATCH);
	else
		arena->count++;
	share->image.unseen_frees = 0;
	return true;
}

bool pools_on_free(struct source *source, struct processes *processes,
		   const struct wire_pool_free *wire, const char *name)
{
	struct image *image = source->image;
	struct share *share = find_share(image, name);
	struct arena *arena = find_arena(share, wire->arena);

	if (arena && heap_free_in(&share->pool->heap, &share->image, &arena->blocks, wire->address)
			     .block.account)
		arena->count--;
	else if (!image->is_fork && !image->has_unknown_blocks &&
		 !(image->process->gaps & (uint64_t)1 << OBSTACLE_TOO_MANY_POOLS))
		process_add_gap(processes, image->process, OBSTACLE_POOL_MISMATCH);
	return true;
}

static void discard_block(void *data, struct block block)
{
	struct share *share = data;

	heap_debit(&share->pool->heap, &share->image, block);
}

bool pools_on_discard(struct source *source, const struct wire_pool_discard *wire, const char *name)
{
	struct share *share = find_share(source->image, name);
	struct arena *arena = find_arena(share, wire->arena);

	if (arena) {
		blocks_take_all(&arena->blocks, discard_block, share);
		g_hash_table_remove(share->arenas, GSIZE_TO_POINTER(wire->arena));
		share->latest_arena = NULL;
	}
	return true;
}

static gboolean has_either(void *key, void *value, void *indexes)
{
	return g_hash_table_contains(indexes, key) || g_hash_table_contains(indexes, value);
}

void pools_forget(struct pools *pools, const struct needs *gone)
{
	for (guint i = pools ? pools->shares->len : 0; i--;) {
		struct share *share = pools->shares->pdata[i];

		if (indexes_have(gone->images, share->image.index)) {
			g_ptr_array_remove_index_fast(pools->shares, i);
			continue;
		}
		if (share->accounts)
			g_hash_table_foreach_remove(share->accounts, has_either, gone->accounts);
		indexes_remove(share->threads, gone->threads);
	}
}
