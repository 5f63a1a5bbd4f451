#include "collector/daemon/serving/lobby.h"

#include <stdint.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/locked.h"

/* As shares of the limit on descriptors, and at most. */
enum {
	STANDING_SHARE = 8,
	STANDING_MAX = 512,
	GUEST_SHARE = 16,
	GUEST_MAX = 512,
	RESERVE_SHARE = 4
};

enum { GRACE_US = 500000, LOOK_AGAIN_US = 10000 };

static GMutex lock;
static GCond has_moved;
static GQueue standing, seated;
static bool is_closed;

static rlim_t descriptor_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur;
}

static void move(struct visit *visit, GQueue *queue)
{
	if (visit->queue)
		g_queue_unlink(visit->queue, &visit->link);
	visit->link.data = visit;
	visit->queue = queue;
	if (queue)
		g_queue_push_tail_link(queue, &visit->link);
	if (queue && is_closed)
		shutdown(visit->socket, SHUT_RD);
	g_cond_signal(&has_moved);
}

/* A program that is merely one of many gets its time to speak. */
static struct visit *choose_leaver(const struct visit *newcomer)
{
	struct visit *oldest = NULL;

	for (const GList *link = standing.head; link; link = link->next) {
		struct visit *visit = link->data;

		if (visit->is_dismissed)
			continue;
		if (visit->peer.pid == newcomer->peer.pid)
			return visit;
		if (!oldest && (visit->peer.uid != geteuid() ||
				g_get_monotonic_time() - visit->entered_us > GRACE_US))
			oldest = visit;
	}
	return oldest;
}

void lobby_enter(struct visit *visit)
{
	LOCKED(&lock);

	while (standing.length > MIN(descriptor_limit() / STANDING_SHARE, STANDING_MAX)) {
		struct visit *leaver = choose_leaver(visit);

		/* What it has sent already is still read and answered. */
		if (leaver) {
			shutdown(leaver->socket, SHUT_RD);
			leaver->is_dismissed = true;
		}
		g_cond_wait_until(&has_moved, &lock, g_get_monotonic_time() + LOOK_AGAIN_US);
	}
	visit->entered_us = g_get_monotonic_time();
	move(visit, &standing);
}

void lobby_seat(struct visit *visit)
{
	LOCKED(&lock);

	move(visit, &seated);
}

bool lobby_has_room(const struct visit *visit, GError **error)
{
	LOCKED(&lock);
	rlim_t limit = descriptor_limit(), own = 0;

	/* The kernel gives out the lowest free descriptor. */
	if ((rlim_t)visit->socket > limit - limit / RESERVE_SHARE)
		return error_set(
			error, "profd is short of descriptors; raise its limit of %ju (ulimit -n)",
			(uintmax_t)limit);
	for (const GList *link = seated.head; link; link = link->next)
		own += ((const struct visit *)link->data)->peer.uid == visit->peer.uid;
	if (visit->peer.uid != geteuid() && own >= MIN(limit / GUEST_SHARE, GUEST_MAX))
		return error_set(error, "profd takes no more than %ju streams at once from a guest",
				 (uintmax_t)own);
	return true;
}

void lobby_leave(struct visit *visit)
{
	LOCKED(&lock);

	move(visit, NULL);
}

void lobby_close(void)
{
	LOCKED(&lock);

	is_closed = true;
	for (const GList *link = standing.head; link; link = link->next)
		shutdown(((const struct visit *)link->data)->socket, SHUT_RD);
	/* One of these may be stuck in sending. */
	for (const GList *link = seated.head; link; link = link->next)
		shutdown(((const struct visit *)link->data)->socket, SHUT_RDWR);
}
