#include "collector/sampling/address_space.h"

#include "collector/base/bisect.h"
#include "collector/sampling/maps.h"

#define DELETED_SUFFIX " (deleted)"

/* One call of mmap, shared by the pieces that are left of it and by fork children. */
struct origin {
	uint64_t start, size, offset;
	struct mapped_file file;
	bool is_resolved;
	struct code_file code;
	uint64_t bias; /* from the process's addresses to the file's */
	char path[];
};

struct mapping {
	uint64_t start, end;
	struct origin *origin;
};

struct address_space {
	uint32_t pid;
	struct file_finder finder;
	GArray *mappings;		     /* in order, and apart */
	uint64_t program_start, program_end; /* of the first file, which is never unloaded */
};

static struct mapping *mapping_at(const struct address_space *space, guint index)
{
	return &g_array_index(space->mappings, struct mapping, index);
}

static void mapping_clear(void *data)
{
	g_rc_box_release(((struct mapping *)data)->origin);
}

static void insert(struct address_space *space, guint index, struct mapping mapping)
{
	g_rc_box_acquire(mapping.origin);
	g_array_insert_val(space->mappings, index, mapping);
}

struct address_space *address_space_new(uint32_t pid, const struct address_space *parent,
					struct file_finder finder)
{
	struct address_space *space = g_new(struct address_space, 1);

	*space = parent ? *parent : (struct address_space){ 0 };
	space->pid = pid;
	space->finder = finder;
	space->mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping));
	g_array_set_clear_func(space->mappings, mapping_clear);
	for (guint i = 0; parent && i < parent->mappings->len; i++)
		insert(space, i, *mapping_at(parent, i));
	return space;
}

void address_space_free(struct address_space *space)
{
	g_array_unref(space->mappings);
	g_free(space);
}

static guint first_ending_after(const struct address_space *space, uint64_t address)
{
	return BISECT(space->mappings->len, i, mapping_at(space, i)->end <= address);
}

/* Returns the index of the first mapping from `address` on, after splitting any that holds it. */
static guint split_at(struct address_space *space, uint64_t address)
{
	guint index = first_ending_after(space, address);

	if (index == space->mappings->len || mapping_at(space, index)->start >= address)
		return index;

	struct mapping upper = *mapping_at(space, index);

	mapping_at(space, index)->end = upper.start = address;
	insert(space, index + 1, upper);
	return index + 1;
}

/* Servers copy their code to anonymous memory at the same address, to have it on huge pages. */
static bool is_copy_of_program(const struct address_space *space, uint64_t start, uint64_t end,
			       const char *path)
{
	return start >= space->program_start && end <= space->program_end &&
	       (!*path || g_str_has_prefix(path, "//anon") ||
		g_str_has_prefix(path, "/anon_hugepage"));
}

void address_space_map(struct address_space *space, uint64_t start, uint64_t size, uint64_t offset,
		       const struct mapped_file *file)
{
	static const struct mapped_file narrow_vdso = { .path = NARROW_VDSO_NAME };

	if (start + size <= start || is_copy_of_program(space, start, start + size, file->path))
		return;
	if (!space->program_end && (file->inode || file->wire.build_id_size)) {
		space->program_start = start;
		space->program_end = start + size;
	}
	/* That of a 32-bit process is other code than the collector's own. */
	if (g_str_equal(file->path, "[vdso]") && !(start >> 32))
		file = &narrow_vdso;

	size_t length = strlen(file->path) -
			(g_str_has_suffix(file->path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0);
	struct origin *origin = g_rc_box_alloc0(sizeof(*origin) + length + 1);
	guint first = split_at(space, start), end = split_at(space, start + size);

	*origin = (struct origin){ start, size, offset, *file, .is_resolved = false };
	origin->file.path = memcpy(origin->path, file->path, length);
	g_array_remove_range(space->mappings, first, end - first);
	insert(space, first, (struct mapping){ start, start + size, origin });
	g_rc_box_release(origin);
}

static void map_if_code(void *space, const struct maps_line *line)
{
	if (line->access[2] == 'x')
		address_space_map(
			space, line->start, line->end - line->start, line->offset,
			&(struct mapped_file){ .inode = line->inode, .path = line->name });
}

void address_space_read_maps(struct address_space *space)
{
	maps_visit(space->pid, map_if_code, space);
}

static void resolve(const struct address_space *space, struct origin *origin)
{
	origin->is_resolved = true;
	origin->code = space->finder.find(space->finder.context, space->pid, &origin->file);
	if (origin->code.module)
		origin->bias = origin->offset - origin->start;
	if (origin->code.table)
		origin->bias += unwind_table_bias(origin->code.table, origin->offset, origin->size);
}

bool address_space_find(struct address_space *space, uint64_t address, struct code_address *found)
{
	guint index = first_ending_after(space, address);

	if (index == space->mappings->len || mapping_at(space, index)->start > address)
		return false;

	struct origin *origin = mapping_at(space, index)->origin;

	if (!origin->is_resolved)
		resolve(space, origin);
	*found = (struct code_address){ origin->code, address + origin->bias };
	return true;
}
