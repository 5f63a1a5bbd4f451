/* The free hook sees each unload sooner, but not in a host that has its own free(). */
#include "agent/leaks.h"
#include "agent/modules.h"
#include "preload/next.h"

HOOK int dlclose(void *library)
{
	if (agent.seeks_leaks)
		leaks_check_plugins();

	int result = NEXT(dlclose)(library);

	if (agent.obstacle)
		modules_forget_unloaded();
	return result;
}
