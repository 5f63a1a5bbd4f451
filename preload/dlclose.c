/* The free hook sees each unload sooner, but not in a host that has its own free(). */
#include "agent/modules.h"
#include "preload/next.h"

HOOK int dlclose(void *library)
{
	int result = NEXT(dlclose)(library);

	if (agent.obstacle)
		modules_forget_unloaded();
	return result;
}
