#include "collector/report/json_keys.h"

#include "collector/report/labels.h"

void json_write_command(yajl_gen json, struct capture_command command)
{
	g_auto(GStrv) arguments = capture_command_split(command);

	json_open_array(json, "command");
	for (char **argument = arguments; *argument; argument++)
		json_string(json, NULL, *argument);
	json_close_array(json);
}

void json_write_function(yajl_gen json, const struct capture *capture, uint32_t function)
{
	json_string(json, "function", label_function(capture, function));
	json_string(json, "module",
		    or_null(capture->modules[capture->functions[function].module].path));
}

void json_write_site(yajl_gen json, const struct capture *capture, struct site site)
{
	json_write_function(json, capture, site.function);
	json_string(json, "file", or_null(capture->sources[site.source].path));
	json_optional(json, "line", site.line, site.line);
	if (site.via)
		json_string(json, "via", label_function(capture, site.via));
	if (site.caller)
		json_string(json, "named_caller", label_function(capture, site.caller));
	if (site.in_kernel)
		json_bool(json, "in_kernel", true);
}

void json_write_exit(yajl_gen json, uint32_t ending, uint32_t code)
{
	if (ending != CAPTURE_ENDING_EXIT && ending != CAPTURE_ENDING_SIGNAL) {
		json_null(json, "exit");
		return;
	}
	json_open_object(json, "exit");
	json_optional(json, "code", ending == CAPTURE_ENDING_EXIT, code);
	json_optional(json, "signal", ending == CAPTURE_ENDING_SIGNAL, code);
	json_close_object(json);
}

bool json_omits_metric(const struct profile *profile, enum metric metric)
{
	return metrics[metric].on_request && !profile->samplings[metric].event;
}

void json_write_totals(yajl_gen json, const char *key, const struct profile *profile,
		       const struct costs *costs,
		       bool (*has)(const struct profile *, uint32_t, enum metric), uint32_t index)
{
	json_open_object(json, key);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (!has || !json_omits_metric(profile, metric))
			json_optional(json, metrics[metric].name,
				      has ? has(profile, index, metric) :
					    profile_has(profile, metric),
				      costs->of[metric]);
	json_close_object(json);
}
