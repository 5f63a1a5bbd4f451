/* x86-64 has every system call that the collector knows by name. */
#pragma once

#include <sys/syscall.h>
