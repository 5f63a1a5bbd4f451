/* The requests of `prof status` and `prof top`. */
#pragma once

#include "collector/daemon/serving/board.h"
#include "collector/daemon/serving/control.h"

/* The answer is the id of the process's tree. */
bool board_request_identify(struct control_call *call, GError **error);

/*
 * The text is a tree's id, or empty for all. The answer is a GVariant: the
 * collector's pid, its age in nanoseconds, its folder, the captures that it has saved, the trees.
 */
bool board_request_status(struct control_call *call, GError **error);
#define BOARD_STATUS_TYPE "(uxayta" BOARD_ENTRY_TYPE ")"

/* The text is "ID FILE OFFSET", and the answer that of boards_read(). */
bool board_request_follow(struct control_call *call, GError **error);
