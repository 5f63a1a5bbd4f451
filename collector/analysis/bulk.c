#include "collector/analysis/bulk.h"

#include "collector/base/error.h"
#include "collector/base/units.h"

bool bulk_check(double bytes, uint64_t file_bytes, const char *advice, GError **error)
{
	return bytes <= bulk_limit(file_bytes) ||
	       error_set(
		       error,
		       "written out, the stacks and names would take more than the limit of %s; %s",
		       units_bytes((int64_t)bulk_limit(file_bytes)).text, advice);
}
