#include "collector/capture/nameless.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

char *nameless_function(const char *module_path, uint64_t address)
{
	if (!module_path)
		return g_strdup("[unknown]");
	/* No file's name is longer, so a small capture cannot ask for huge names. */
	return g_strdup_printf("%.255s+0x%" PRIx64, basename(module_path), address);
}
