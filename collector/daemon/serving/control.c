#include "collector/daemon/serving/control.h"

#include "collector/base/error.h"
#include "collector/base/locked.h"
#include "collector/daemon/processes/procfs.h"

/* Twice as long as hosts wait for a collector. */
#define PATIENCE_US ((int64_t)2 * TREE_STALL_SECONDS * G_USEC_PER_SEC)

struct ticket {
	struct control_call *call;
	GError **error;
	enum control_result result;
	bool is_over;
};

void control_queue_init(struct control_queue *queue, struct tree_header *header,
			uint32_t supervisor)
{
	*queue = (struct control_queue){ .header = header, .supervisor = supervisor };
	g_mutex_init(&queue->lock);
	g_cond_init(&queue->changed);
}

static void await_turn(struct control_queue *queue, struct ticket *ticket)
{
	LOCKED(&queue->lock);

	queue->unanswered++;
	if (queue->is_closed)
		return;
	g_queue_push_tail(&queue->waiting, ticket);
	tree_ring_doorbell(queue->header);
	/* One that beats is only busy, as with a replacement of its file on a loaded machine. */
	do {
		int64_t deadline_us = g_get_monotonic_time() + PATIENCE_US;

		while (!ticket->is_over &&
		       g_cond_wait_until(&queue->changed, &queue->lock, deadline_us))
			;
	} while (!ticket->is_over &&
		 tree_heartbeat_now() - atomic_load(&queue->header->heartbeat_ms) <
			 TREE_STALL_SECONDS * 1000);
	if (g_queue_remove(&queue->waiting, ticket) || g_queue_remove(&queue->due, ticket)) {
		ticket->result = CONTROL_FAILED;
		error_set(ticket->error, "the collector is stuck, perhaps on writing its capture");
		return;
	}
	while (!ticket->is_over)
		g_cond_wait(&queue->changed, &queue->lock);
}

enum control_result control_queue_call(struct control_queue *queue, struct control_call *call,
				       GError **error)
{
	struct ticket ticket = { call, error, CONTROL_NOT_HERE, false };

	await_turn(queue, &ticket);
	call->subject = (struct control_subject){ 0 };
	call->process = NULL;
	if (ticket.result == CONTROL_DONE && call->request->finish &&
	    !call->request->finish(call, error))
		return CONTROL_FAILED;
	return ticket.result;
}

void control_queue_leave(struct control_queue *queue)
{
	LOCKED(&queue->lock);

	queue->unanswered--;
	g_cond_broadcast(&queue->changed);
}

void control_queue_take(struct control_queue *queue)
{
	LOCKED(&queue->lock);

	while (queue->waiting.head)
		g_queue_push_tail_link(&queue->due, g_queue_pop_head_link(&queue->waiting));
}

static struct process *find_process(const struct processes *processes, uint32_t pid,
				    uint32_t supervisor)
{
	struct process *process = process_find(processes, 0, pid);

	if (process && !process->is_settled)
		return process;
	if (!pid || pid == supervisor ||
	    (supervisor && procfs_read_identity(pid).ppid == supervisor))
		return processes->all->pdata[0];
	return NULL;
}

static enum control_result run_call(const struct control_queue *queue, struct control_call *call,
				    const struct control_subject *subject, GError **error)
{
	call->subject = *subject;
	call->process = find_process(subject->processes, call->pid, queue->supervisor);
	if (!call->process)
		return CONTROL_NOT_HERE;
	return call->request->run(call, error) ? CONTROL_DONE : CONTROL_FAILED;
}

void control_queue_run(struct control_queue *queue, const struct control_subject *subject)
{
	g_mutex_lock(&queue->lock);
	for (struct ticket *ticket; (ticket = g_queue_pop_head(&queue->due));) {
		g_mutex_unlock(&queue->lock);

		enum control_result result = run_call(queue, ticket->call, subject, ticket->error);

		g_mutex_lock(&queue->lock);
		ticket->result = result;
		ticket->is_over = true;
		g_cond_broadcast(&queue->changed);
	}
	g_mutex_unlock(&queue->lock);
}

void control_queue_close(struct control_queue *queue)
{
	LOCKED(&queue->lock);

	queue->is_closed = true;
	for (struct ticket *ticket;
	     (ticket = g_queue_pop_head(&queue->due) ?: g_queue_pop_head(&queue->waiting));)
		ticket->is_over = true;
	g_cond_broadcast(&queue->changed);
}

void control_queue_await_answers(struct control_queue *queue)
{
	LOCKED(&queue->lock);

	while (queue->unanswered)
		g_cond_wait(&queue->changed, &queue->lock);
}
