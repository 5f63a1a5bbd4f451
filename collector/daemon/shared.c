#include "collector/daemon/shared.h"

#include <sys/resource.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "protocol/control.h"

/* Under a limit on file sizes, rings shrink to leave at least this many. */
enum { RINGS_WANTED = 1024, RINGS_MIN = 2 };

/* The memory is a sparse file, so it costs only what is touched, but RLIMIT_FSIZE applies. */
static void choose_layout(struct tree_layout *layout)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	getrlimit(RLIMIT_FSIZE, &limit);
	layout->slot_size = TREE_SLOT_MAX;
	while (layout->slot_size > TREE_SLOT_MIN &&
	       limit.rlim_cur / layout->slot_size <= RINGS_WANTED)
		layout->slot_size /= 2;
	layout->ring_count =
		(uint32_t)CLAMP(limit.rlim_cur / layout->slot_size, 1, TREE_MAX_RINGS + 1) - 1;
}

static void *map(const struct shared *shared, uint64_t offset, size_t size)
{
	void *start =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, shared->fd, (off_t)offset);

	return start == MAP_FAILED ? NULL : start;
}

static void take_office(struct shared *shared)
{
	size_t size;

	sys(get_robust_list, 0, &shared->former_robust_head, &size);
	shared->robust_entry.next = &shared->robust_head.list;
	shared->robust_head = (struct robust_list_head){
		.list.next = &shared->robust_entry,
		.futex_offset = (char *)&shared->header->collector - (char *)&shared->robust_entry,
	};
	sys(set_robust_list, &shared->robust_head, sizeof(shared->robust_head));
	atomic_store(&shared->header->collector, (uint32_t)gettid());
	shared_beat(shared);
}

bool shared_create(struct shared *shared, const struct tree_address *address, GError **error)
{
	g_autofree char *name = g_strdup_printf(CONTROL_MEMORY_PREFIX "%s %s %s", address->id,
						address->abstract_name, address->path);

	*shared = (struct shared){ .fd = -1 };
	choose_layout(&shared->layout);
	if (shared->layout.ring_count < RINGS_MIN)
		return error_set(error, "the limit on file sizes (ulimit -f) is below %u KiB",
				 (RINGS_MIN + 1) * TREE_SLOT_MIN >> 10);
	shared->fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	/* Sealed, or a host could shrink it and crash the collector and its other hosts. */
	if (shared->fd < 0 ||
	    ftruncate(shared->fd,
		      (off_t)tree_ring_offset(&shared->layout, shared->layout.ring_count)) != 0 ||
	    fcntl(shared->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
	    !(shared->header = map(shared, 0, sizeof(*shared->header))))
		return error_set(error, "cannot make shared memory: %s", g_strerror(errno));
	take_office(shared);
	return true;
}

void shared_resign(struct shared *shared)
{
	if (shared->former_robust_head)
		sys(set_robust_list, shared->former_robust_head, sizeof(shared->robust_head));
}

void shared_destroy(struct shared *shared)
{
	if (shared->header)
		munmap(shared->header, sizeof(*shared->header));
	if (shared->fd >= 0)
		close(shared->fd);
}

void *shared_map_ring(const struct shared *shared, uint32_t index, size_t size)
{
	return map(shared, tree_ring_offset(&shared->layout, index), size);
}
