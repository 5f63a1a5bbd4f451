/* The old system calls that aarch64 never had. Each gets a number that no thread shows. */
#pragma once

#include <sys/syscall.h>

enum {
	SYS_poll = -100,
	SYS_select,
	SYS_epoll_wait,
	SYS_pause,
	SYS_vfork,
	SYS_open,
	SYS_rename,
	SYS_unlink,
	SYS_mkdir,
};
