#include "collector/daemon/time/lock_names.h"

/* An array of locks must not fill the capture: past this many, the rest are one, with no offset. */
#define OFFSETS_MAX 1024
/* The stack still names those in the heap, and an object has few locks of its own. */
#define BLOCK_OFFSETS_MAX 16

struct lock_place {
	struct module *module;
	uint64_t offset;
	uint32_t node, kind;
};

static guint hash_place(const void *key)
{
	const struct lock_place *place = key;

	return (guint)stack_mix(stack_mix((uintptr_t)place->module + place->node) + place->offset);
}

static gboolean equal_places(const void *left, const void *right)
{
	return !memcmp(left, right, sizeof(struct lock_place));
}

void lock_names_init(struct lock_names *names, struct ledger *ledger)
{
	*names = (struct lock_names){
		ledger,
		g_hash_table_new_full(hash_place, equal_places, g_free, NULL),
		g_hash_table_new_full(hash_place, equal_places, g_free, NULL),
	};
}

void lock_names_deinit(struct lock_names *names)
{
	g_hash_table_unref(names->causes);
	g_hash_table_unref(names->families);
}

static uint32_t find(GHashTable *table, struct lock_place place)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(table, &place));
}

static uint32_t put(GHashTable *table, struct lock_place place, uint32_t value)
{
	g_hash_table_insert(table, g_memdup2(&place, sizeof(place)), GUINT_TO_POINTER(value));
	return value;
}

static uint32_t add_cause(struct lock_names *names, struct lock_place place)
{
	struct ledger *ledger = names->ledger;
	struct capture_lock entry = { .kind = place.kind,
				      .node = place.node,
				      .offset = place.offset };
	uint32_t lock = place.module ? modules_add_lock(ledger->modules, place.module, entry) :
				       capture_add_lock(ledger->writer, &entry);

	return put(names->causes, place,
		   samples_cause(&ledger->samples,
				 (struct capture_cause){ CAPTURE_CAUSE_LOCK, .lock = lock }));
}

static uint32_t cause_of(struct lock_names *names, struct lock_place place)
{
	struct lock_place family = { place.module, 0, place.node, place.kind };
	uint32_t cause = find(names->causes, place);

	if (cause)
		return cause;

	uint32_t count = find(names->families, family);

	if (count >= (place.node ? BLOCK_OFFSETS_MAX : OFFSETS_MAX))
		return find(names->causes, family) ?: add_cause(names, family);
	put(names->families, family, count + 1);
	return add_cause(names, place);
}

static bool has_same_block(const struct image *image, const struct lock_name *name)
{
	struct block block = name->block_start ?
				     blocks_peek(&image->heap.blocks, name->block_start) :
				     name->block;

	return block.account == name->block.account && block.size == name->block.size;
}

bool lock_names_update(struct lock_names *names, const struct image *image,
		       const struct wire_lock_wait *wire, struct lock_name *name)
{
	struct lock_place place = {
		wire->module < image->modules->len ? image->modules->pdata[wire->module] : NULL,
		wire->lock.address,
		.kind = wire->lock.is_rwlock ? CAPTURE_LOCK_RWLOCK : CAPTURE_LOCK_MUTEX,
	};

	if (wire->module && !place.module)
		return false;
	if (name->cause && name->is_rwlock == wire->lock.is_rwlock &&
	    name->module == place.module && has_same_block(image, name))
		return true;
	*name = (struct lock_name){ .is_rwlock = wire->lock.is_rwlock, .module = place.module };
	if (place.module) {
		place.offset = wire->module_address;
	} else if ((name->block_start = blocks_find_around(&image->heap.blocks, place.offset))) {
		name->block = blocks_peek(&image->heap.blocks, name->block_start);
		place.node = g_array_index(names->ledger->heap.node_of_account, uint32_t,
					   name->block.account);
		place.offset -= name->block_start;
	}
	name->cause = cause_of(names, place);
	return true;
}
