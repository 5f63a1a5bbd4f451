/* The keys that name code in JSON. */
#pragma once

#include "collector/analysis/sites.h"
#include "collector/report/json_writer.h"

static inline const char *or_null(const char *text)
{
	return *text ? text : NULL;
}

void json_write_command(yajl_gen json, struct capture_command command);
void json_write_function(yajl_gen json, const struct capture *capture, uint32_t function);
void json_write_site(yajl_gen json, const struct capture *capture, struct site site);
