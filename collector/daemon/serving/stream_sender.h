/*
 * A private collector's end of --transport=stream. The recording writes its file as always, and a
 * thread sends what that gains, so no link can hold a host up or lose what was recorded.
 */
#pragma once

#include "collector/daemon/history/archive.h"
#include "collector/daemon/serving/board.h"
#include "protocol/handshake.h"

struct stream_sender;

/* Fails unless profd agrees. `open` has `size` bytes, and tells profd of the run. */
struct stream_sender *stream_sender_new(const char *socket_path, const struct packet_open *open,
					size_t size, GError **error);
/* Goes on until all has been sent, the link has failed or `is_interrupted`, if not NULL, is set. */
void stream_sender_free(struct stream_sender *sender, const _Atomic bool *is_interrupted);

/* Those that profd had at the start. */
struct archive_limits stream_sender_limits(const struct stream_sender *sender);

/* The capture has whole chunks up to its end. Another file than before replaces that one. */
void stream_sender_offer(struct stream_sender *sender, int fd, struct tree_figures figures);
/* What was last offered is finished. It is removed once profd has it, if it `is_spool`. */
void stream_sender_finish(struct stream_sender *sender, const char *path, bool is_spool);
/* Whether so many finished captures wait that no more should be made. */
bool stream_sender_is_behind(struct stream_sender *sender);

/*
 * For the end of the run. Waits while the link makes progress, but only a few seconds once `beat`,
 * which it calls meanwhile, returns false. Returns the last capture's path on profd's side; or
 * NULL, with an error that says where it is instead.
 */
char *stream_sender_await(struct stream_sender *sender, bool (*beat)(void *), void *data,
			  GError **error);
