#include "collector/daemon/time/lock_keys.h"

#include "collector/sampling/maps.h"

/* How long a reading serves for an address that it lists, and for one that it does not. */
#define KNOWN_AGE_MAX_NS 250000000u
#define UNKNOWN_AGE_MAX_NS 1000000u

struct mapping {
	uint64_t start, end;
	struct lock_key key; /* of `start` */
};

struct map {
	GArray *mappings; /* in order */
	uint64_t read_ns;
};

static void map_free(void *data)
{
	struct map *map = data;

	g_array_unref(map->mappings);
	g_free(map);
}

void lock_keys_init(struct lock_keys *keys, const struct processes *processes)
{
	*keys = (struct lock_keys){ processes, g_hash_table_new_full(NULL, NULL, NULL, map_free) };
}

void lock_keys_deinit(struct lock_keys *keys)
{
	g_hash_table_unref(keys->maps);
}

static void add_mapping(void *mappings, const struct maps_line *line)
{
	struct mapping mapping = { line->start, line->end, { .address = line->offset } };

	/* Odd, unlike the address of an image. */
	if (line->access[3] == 's')
		mapping.key.space = stack_mix(stack_mix(line->device) + line->inode) | 1;
	g_array_append_val(mappings, mapping);
}

/* Leaves the mappings as they were if the process is gone or hidden. */
static void read_map(struct map *map, const struct process *process)
{
	guint old_count = map->mappings->len;

	if (maps_visit(process->outer_pid, add_mapping, map->mappings))
		g_array_remove_range(map->mappings, 0, old_count);
}

static int compare_address(const void *key, const void *element)
{
	const struct mapping *mapping = element;
	uint64_t address = *(const uint64_t *)key;

	return (address >= mapping->end) - (address < mapping->start);
}

static const struct mapping *search(const struct map *map, uint64_t address)
{
	return map->mappings->len ? bsearch(&address, map->mappings->data, map->mappings->len,
					    sizeof(struct mapping), compare_address) :
				    NULL;
}

static const struct map *fresh_map(struct lock_keys *keys, const struct image *image,
				   uint64_t time_ns, uint64_t age_max_ns)
{
	struct map *map = g_hash_table_lookup(keys->maps, image);

	if (!map) {
		map = g_new0(struct map, 1);
		map->mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping));
		g_hash_table_insert(keys->maps, (void *)image, map);
	}
	if ((!map->read_ns || time_ns > map->read_ns + age_max_ns) &&
	    image->process->image == image) {
		map->read_ns = clock_now_ns(&keys->processes->ledger->clock);
		read_map(map, image->process);
	}
	return map;
}

static const struct mapping *find_mapping(struct lock_keys *keys, const struct image *image,
					  uint64_t address, uint64_t time_ns)
{
	return search(fresh_map(keys, image, time_ns, KNOWN_AGE_MAX_NS), address) ?:
		       search(fresh_map(keys, image, time_ns, UNKNOWN_AGE_MAX_NS), address);
}

void lock_keys_expect(struct lock_keys *keys, const struct image *image, uint64_t time_ns)
{
	if (image && image->phase == IMAGE_RUNNING)
		fresh_map(keys, image, time_ns, KNOWN_AGE_MAX_NS);
}

struct lock_key lock_keys_find(struct lock_keys *keys, const struct image *image,
			       const struct wire_lock *lock, uint64_t time_ns)
{
	const struct mapping *mapping =
		lock->is_shared ? find_mapping(keys, image, lock->address, time_ns) : NULL;
	uint32_t parent_index = image->process->entry.parent;

	/* A child that has ended already had the lock where its parent has it. */
	if (!mapping && lock->is_shared && image->is_fork && parent_index) {
		const struct process *parent = process_at(keys->processes, parent_index);

		if (parent->image && parent->image->phase == IMAGE_RUNNING)
			mapping = find_mapping(keys, parent->image, lock->address, time_ns);
	}
	if (!mapping || !mapping->key.space)
		return (struct lock_key){ (uintptr_t)image, lock->address };
	return (struct lock_key){ mapping->key.space,
				  mapping->key.address + lock->address - mapping->start };
}

void lock_keys_forget(struct lock_keys *keys, const struct image *image)
{
	g_hash_table_remove(keys->maps, image);
}
