#include "collector/cli/collector_status.h"

#include "collector/daemon/serving/board_requests.h"

char *collector_status_identify(struct control_target *target, GError **error)
{
	if (!target->pid)
		return g_strdup("");

	g_autoptr(GBytes) answer = control_ask(target, "identify", NULL, -1, error);

	return answer ? g_strdup(g_bytes_get_data(answer, NULL)) : NULL;
}

bool collector_status_fetch(struct collector_status *status, struct control_target *target,
			    const char *tree, GError **error)
{
	g_autoptr(GBytes) answer = control_ask_collector(target, "status", tree, error);

	if (!answer)
		return false;

	g_autoptr(GVariant) received = g_variant_ref_sink(
		g_variant_new_from_bytes(G_VARIANT_TYPE(BOARD_STATUS_TYPE), answer, FALSE));
	g_autoptr(GVariant) trees = NULL;

	/* In this form, once it has been laid out, every part points into the whole. */
	status->storage = g_variant_get_normal_form(received);
	g_variant_get_data(status->storage);
	g_variant_get(status->storage, "(ux^&ayt@*)", &status->pid, &status->age_ns,
		      &status->folder, &status->saved, &trees);
	status->trees = g_array_new(FALSE, FALSE, sizeof(struct board_entry));
	for (size_t i = 0; i < g_variant_n_children(trees); i++) {
		g_autoptr(GVariant) description = g_variant_get_child_value(trees, i);
		struct board_entry entry = board_entry_read(description);

		g_array_append_val(status->trees, entry);
	}
	return true;
}

void collector_status_clear(struct collector_status *status)
{
	g_clear_pointer(&status->trees, g_array_unref);
	g_clear_pointer(&status->storage, g_variant_unref);
}
