#include "protocol/environment.h"

#include <string.h>

static const char *value_of(const char *entry, const char *name)
{
	size_t length = strlen(name);

	return !strncmp(entry, name, length) && entry[length] == '=' ? entry + length + 1 : NULL;
}

const char *environment_find(char *const envp[], const char *name)
{
	const char *found = NULL;

	for (; envp && *envp; envp++)
		found = value_of(*envp, name) ?: found;
	return found;
}

size_t environment_count(char *const envp[])
{
	size_t count = 0;

	while (envp && envp[count])
		count++;
	return count;
}

void environment_format_tree(struct line *entry, const struct tree_address *address,
			     uint32_t origin)
{
	line_add(entry, TREE_VARIABLE "=");
	line_add_number(entry, origin);
	line_add(entry, ":");
	line_add_number(entry, address->owner_uid);
	line_add(entry, ":", address->id, ":", address->token, ":", address->abstract_name, ":",
		 address->path);
}

/* Both return what follows the field's colon, or NULL. */
static const char *parse_number(const char *text, uint32_t *number)
{
	for (*number = 0; text && *text >= '0' && *text <= '9'; text++)
		*number = *number * 10 + (uint32_t)(*text - '0');
	return text && *text == ':' ? text + 1 : NULL;
}

static const char *parse_word(const char *text, struct line word)
{
	const char *end = text ? strchr(text, ':') : NULL;

	if (end)
		line_add_bytes(&word, text, (size_t)(end - text));
	return end ? end + 1 : NULL;
}

bool environment_parse_tree(const char *value, struct tree_address *address, uint32_t *origin)
{
	struct line path = LINE_OVER(address->path);

	value = parse_number(value, origin);
	value = parse_number(value, &address->owner_uid);
	value = parse_word(value, LINE_OVER(address->id));
	value = parse_word(value, LINE_OVER(address->token));
	value = parse_word(value, LINE_OVER(address->abstract_name));
	if (value)
		line_add(&path, value);
	return value != NULL;
}

const char *environment_library_name(char *const envp[], const char *library)
{
	const char *name = basename(library), *folders = environment_find(envp, "LD_LIBRARY_PATH");
	size_t length = (size_t)(name - library) - 1;

	if (!strpbrk(library, " :$"))
		return library;
	for (const char *next = folders; next; next = strchr(next, ':'), next += next != NULL)
		if (!strncmp(next, library, length) &&
		    strchr(":", next[length + (next[length] == '/')]))
			return name;
	return NULL;
}

size_t environment_preload_size(char *const envp[], const char *library)
{
	return sizeof(PRELOAD_VARIABLE "=:") + strlen(library) +
	       strlen(environment_find(envp, PRELOAD_VARIABLE) ?: "");
}

void environment_format_preload(struct line *entry, char *const envp[], const char *library)
{
	const char *given = environment_find(envp, PRELOAD_VARIABLE);

	line_add(entry, PRELOAD_VARIABLE "=", library);
	if (given)
		line_add(entry, ":", given);
}

void environment_inject(char *const envp[], char *preload_entry, char *tree_entry, char **result)
{
	const char *given = environment_find(envp, PRELOAD_VARIABLE);

	/* In place, so that the order is the given one when the entry is restored. */
	for (; envp && *envp; envp++)
		if (!value_of(*envp, TREE_VARIABLE))
			*result++ = given && value_of(*envp, PRELOAD_VARIABLE) == given ?
					    preload_entry :
					    *envp;
	if (!given)
		*result++ = preload_entry;
	*result++ = tree_entry;
	*result = NULL;
}

/* The first mention in the list of a file with the name of `library`, or NULL. */
static const char *find_preload(const char *list, const char *library)
{
	const char *name = basename(library);
	size_t name_length = strlen(name);

	for (const char *item = list, *end; *item; item = end + (*end != 0)) {
		end = item + strcspn(item, ": ");

		const char *slash = memrchr(item, '/', (size_t)(end - item));
		const char *item_name = slash ? slash + 1 : item;

		if ((size_t)(end - item_name) == name_length &&
		    memcmp(item_name, name, name_length) == 0)
			return item;
	}
	return NULL;
}

bool environment_preloads(char *const envp[], const char *library)
{
	return find_preload(environment_find(envp, PRELOAD_VARIABLE) ?: "", library);
}

/* Returns false if `library` was all there was. */
static bool remove_preload(const char *list, const char *library, struct line *entry)
{
	const char *item = find_preload(list, library);

	line_add(entry, PRELOAD_VARIABLE "=");
	if (!item) {
		line_add(entry, list);
		return true;
	}

	const char *end = item + strcspn(item, ": ");

	if (item == list && !*end)
		return false;
	line_add_bytes(entry, list, (size_t)(item - list) - !*end);
	line_add(entry, end + (*end != 0));
	return true;
}

void environment_restore(char *const envp[], const char *library, struct line *preload_entry,
			 char **result)
{
	const char *preloads = environment_find(envp, PRELOAD_VARIABLE);

	for (; *envp; envp++) {
		if (preloads && value_of(*envp, PRELOAD_VARIABLE) == preloads) {
			if (remove_preload(preloads, library, preload_entry))
				*result++ = preload_entry->text;
		} else if (!value_of(*envp, TREE_VARIABLE)) {
			*result++ = *envp;
		}
	}
	*result = NULL;
}
