#include "collector/export/pprof_file.h"

#include "collector/base/pairs.h"
#include "collector/base/text.h"
#include "collector/export/output.h"
#include "collector/export/stacks.h"

enum { MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_BUILD_ID };
enum { MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINE_FRAMES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };

struct pprof_file {
	FILE *out;
	const struct capture *capture;
	GHashTable *strings;	/* to their indexes */
	GHashTable *cut_frames; /* from a frame and one of its inlined calls, to a location */
	uint32_t *locations;	/* by frame: that of all its calls, or 0 */
	uint32_t location_count;
	uint32_t *routines;
	bool *has_function, *has_mapping; /* by routine and by module */
	GString *head;
};

struct pprof_file *pprof_file_new(FILE *out, const struct capture *capture)
{
	struct pprof_file *file = g_new(struct pprof_file, 1);

	*file = (struct pprof_file){
		.out = out,
		.capture = capture,
		.strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.cut_frames = pairs_new(),
		.locations = g_new0(uint32_t, capture->frame_count),
		.routines = routines_find(capture),
		.has_function = g_new0(bool, capture->place_count),
		.has_mapping = g_new0(bool, capture->module_count),
		.head = g_string_new(NULL),
	};
	/* The format wants this one first. */
	pprof_string(file, "");
	return file;
}

void pprof_file_free(struct pprof_file *file)
{
	g_hash_table_unref(file->strings);
	g_hash_table_unref(file->cut_frames);
	g_free(file->locations);
	g_free(file->routines);
	g_free(file->has_function);
	g_free(file->has_mapping);
	g_string_free(file->head, TRUE);
	g_free(file);
}

void pprof_put_part(struct pprof_file *file, enum profile_field field, GString *part)
{
	add_part(g_string_truncate(file->head, 0), field, part);
	put_string(file->out, file->head);
}

void pprof_put_number(struct pprof_file *file, enum profile_field field, uint64_t value)
{
	add_number(g_string_truncate(file->head, 0), field, value);
	put_string(file->out, file->head);
}

/* pprof prints names to a terminal as they are, so they are escaped for that. */
uint32_t pprof_string(struct pprof_file *file, const char *bytes)
{
	void *index;

	if (!g_hash_table_lookup_extended(file->strings, bytes, NULL, &index)) {
		g_autofree char *escaped = text_escape(bytes, true);
		g_autoptr(GString) text = g_string_new(escaped);

		index = GUINT_TO_POINTER(g_hash_table_size(file->strings));
		g_hash_table_insert(file->strings, g_strdup(bytes), index);
		pprof_put_part(file, PROFILE_STRING, text);
	}
	return GPOINTER_TO_UINT(index);
}

/* A mapping of the whole address space tells pprof that addresses are those of the ELF file. */
uint32_t pprof_mapping(struct pprof_file *file, uint32_t index)
{
	if (!index || file->has_mapping[index])
		return index;

	const struct capture_module *module = &file->capture->modules[index];
	g_autoptr(GString) mapping = g_string_new(NULL);

	add_number(mapping, MAPPING_ID, index);
	add_number(mapping, MAPPING_LIMIT, UINT64_MAX);
	add_number(mapping, MAPPING_FILE, pprof_string(file, module->path));
	add_number(mapping, MAPPING_BUILD_ID, pprof_string(file, module->build_id));
	/* Without all of these, pprof goes looking for the file. */
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
		add_number(mapping, field, true);
	pprof_put_part(file, PROFILE_MAPPING, mapping);
	file->has_mapping[index] = true;
	return index;
}

static uint64_t function_of(struct pprof_file *file, uint32_t place)
{
	const struct capture *capture = file->capture;
	uint32_t routine = file->routines[place];
	uint64_t id = (uint64_t)routine + 1;

	if (file->has_function[routine])
		return id;

	g_autoptr(GString) function = g_string_new(NULL);

	add_number(function, FUNCTION_ID, id);
	add_number(function, FUNCTION_NAME, pprof_string(file, place_name(capture, place)));
	add_number(function, FUNCTION_SYSTEM_NAME,
		   pprof_string(file,
				capture->functions[capture->places[place].function].linkage_name));
	add_number(function, FUNCTION_FILE, pprof_string(file, place_path(capture, place)));
	pprof_put_part(file, PROFILE_FUNCTION, function);
	file->has_function[routine] = true;
	return id;
}

static uint32_t put_location(struct pprof_file *file, uint32_t index, uint32_t place)
{
	const struct capture *capture = file->capture;
	const struct capture_frame *frame = &capture->frames[index];
	g_autoptr(GString) location = g_string_new(NULL), line = g_string_new(NULL);

	add_number(location, LOCATION_ID, ++file->location_count);
	add_number(location, LOCATION_MAPPING, pprof_mapping(file, frame->module));
	add_number(location, LOCATION_ADDRESS, frame->address);
	do {
		add_number(line, LINE_FUNCTION, function_of(file, place));
		add_number(line, LINE_NUMBER, capture->places[place].line);
		add_part(location, LOCATION_LINE, line);
		place = capture->places[place].caller;
	} while (place);
	pprof_put_part(file, PROFILE_LOCATION, location);
	return file->location_count;
}

uint32_t pprof_location(struct pprof_file *file, uint32_t frame)
{
	if (!file->locations[frame])
		file->locations[frame] =
			put_location(file, frame, file->capture->frames[frame].place);
	return file->locations[frame];
}

uint32_t pprof_location_at(struct pprof_file *file, uint32_t frame, uint32_t place)
{
	if (place == file->capture->frames[frame].place)
		return pprof_location(file, frame);

	uint32_t location = pairs_find(file->cut_frames, frame, place);

	if (!location) {
		location = put_location(file, frame, place);
		pairs_add(file->cut_frames, frame, place, location);
	}
	return location;
}
