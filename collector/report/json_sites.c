#include "collector/report/json_sites.h"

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
