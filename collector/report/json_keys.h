/* The keys that several parts of the JSON have: commands, code, endings and totals. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/json_writer.h"

static inline const char *or_null(const char *text)
{
	return *text ? text : NULL;
}

void json_write_command(yajl_gen json, struct capture_command command);
void json_write_function(yajl_gen json, const struct capture *capture, uint32_t function);
void json_write_site(yajl_gen json, const struct capture *capture, struct site site);
void json_write_exit(yajl_gen json, uint32_t ending, uint32_t code);

/* Whether it is an event that nobody asked for. */
bool json_omits_metric(const struct profile *profile, enum metric metric);
/*
 * The metrics, with null where `has` says that one was not measured at `index`. Without `has` they
 * are the whole profile's, which alone lists the events that nobody asked for.
 */
void json_write_totals(yajl_gen json, const char *key, const struct profile *profile,
		       const struct costs *costs,
		       bool (*has)(const struct profile *, uint32_t, enum metric), uint32_t index);
