#include "collector/daemon/generated.h"

struct generated {
	struct ledger *ledger;
	GHashTable *frames; /* by address */
};

struct generated *generated_new(struct ledger *ledger, G_GNUC_UNUSED uint32_t pid,
				G_GNUC_UNUSED struct generated *parent)
{
	struct generated *generated = g_new(struct generated, 1);

	*generated = (struct generated){ ledger, g_hash_table_new(NULL, NULL) };
	return generated;
}

void generated_free(struct generated *generated)
{
	g_hash_table_unref(generated->frames);
	g_free(generated);
}

uint32_t generated_frame(struct generated *generated, uint64_t address,
			 G_GNUC_UNUSED uint64_t time_ns)
{
	void *key = GSIZE_TO_POINTER(address);
	uint32_t frame = GPOINTER_TO_UINT(g_hash_table_lookup(generated->frames, key));

	if (!frame) {
		frame = capture_add_frame(generated->ledger->writer,
					  &(struct capture_frame){ .address = address });
		g_hash_table_insert(generated->frames, key, GUINT_TO_POINTER(frame));
	}
	return frame;
}

void generated_note_dump(G_GNUC_UNUSED struct generated *generated, G_GNUC_UNUSED const char *path)
{
}

void generated_update(G_GNUC_UNUSED struct generated *generated, G_GNUC_UNUSED bool has_ended)
{
}
