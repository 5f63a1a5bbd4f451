#include "collector/cli/doctor_findings.h"

static void finding_free(void *data)
{
	struct finding *finding = data;

	g_free(finding->topic);
	g_free(finding->text);
	g_ptr_array_unref(finding->fixes);
	g_free(finding);
}

GPtrArray *findings_new(void)
{
	return g_ptr_array_new_with_free_func(finding_free);
}

struct finding *findings_add(GPtrArray *findings, enum verdict verdict, const char *topic,
			     const char *format, ...)
{
	struct finding *finding = g_new(struct finding, 1);
	va_list arguments;

	va_start(arguments, format);
	*finding = (struct finding){ verdict, g_strdup(topic), g_strdup_vprintf(format, arguments),
				     g_ptr_array_new_with_free_func(g_free) };
	va_end(arguments);
	g_ptr_array_add(findings, finding);
	return finding;
}

void finding_fix(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_ptr_array_add(finding->fixes, g_strdup_vprintf(format, arguments));
	va_end(arguments);
}
