/* `LOCKED(&mutex);` holds a GMutex to the end of the block. */
#pragma once

#include <glib.h>

#define LOCKED(mutex) G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(mutex)
