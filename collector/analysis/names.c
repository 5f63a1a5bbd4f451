#include "collector/analysis/names.h"

#include "collector/base/error.h"

static bool is_identifier(char character)
{
	return g_ascii_isalnum(character) || character == '_';
}

static const char *skip_prefix(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static const char *skip_word(const char *text, const char *word)
{
	const char *rest = skip_prefix(text, word);

	return rest && !is_identifier(*rest) ? rest : NULL;
}

/* Returns the end of the operator's name that starts at `at`, or NULL if none does. */
static const char *skip_operator(const char *name, const char *at)
{
	const char *rest = *at == 'o' ? skip_word(at, "operator") : NULL;

	if (!rest || (at > name && is_identifier(at[-1])))
		return NULL;
	if (skip_prefix(rest, "()") || skip_prefix(rest, "[]"))
		return rest + 2;
	/* new, delete, or a conversion to some type */
	if (*rest == ' ')
		return rest + strcspn(rest, "(<");
	/* No operator has a `<` but at its start, so a later one opens template arguments. */
	rest += strspn(rest, "<");
	return rest + strspn(rest, "+-*/%^&|~!=>,");
}

/* Returns what follows the bracket that closes the one at `at`. */
static const char *skip_brackets(const char *name, const char *at)
{
	unsigned parentheses = 0, angles = 0;

	do {
		const char *after_operator = skip_operator(name, at);

		if (after_operator) {
			at = after_operator;
			continue;
		}
		/* Inside parentheses, angles may be comparisons. So is the one in `(a)<(b)`. */
		if (*at == '(')
			parentheses++;
		else if (*at == ')' && parentheses)
			parentheses--;
		else if (*at == '<' && !parentheses && !(angles && skip_prefix(at - 1, ")<(")))
			angles++;
		else if (*at == '>' && !parentheses && angles && at[-1] != '-')
			angles--;
		at++;
	} while (*at && (parentheses || angles));
	return at;
}

static const char *skip_qualifiers(const char *at)
{
	while (*at == ' ') {
		const char *rest = skip_word(at, " const")	      ?:
					   skip_word(at, " volatile") ?:
					   skip_prefix(at, " &&")     ?:
									skip_prefix(at, " &");

		if (!rest)
			break;
		at = rest;
	}
	return at;
}

/* Rust writes a method as `<Type as Trait>::method`. The type says more, unless it is generic. */
static const char *append_rust_owner(GString *result, const char *name)
{
	static const char path[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_:";
	const char *end = skip_brackets(name, name);
	const char *owner = name + strspn(name, "<&*");

	owner = skip_prefix(owner, "mut ") ?: skip_prefix(owner, "dyn ") ?: owner;
	if (!memchr(owner, ':', strspn(owner, path))) {
		const char *trait = g_strstr_len(name, end - name, " as ");

		owner = trait ? trait + strlen(" as ") : owner;
	}
	g_string_append_len(result, owner, (gssize)strspn(owner, path));
	return end;
}

char *name_shorten(const char *name)
{
	if (!strpbrk(name, "<("))
		return g_strdup(name);

	GString *result = g_string_new(NULL);
	const char *at = *name == '<' ? append_rust_owner(result, name) : name;

	while (*at) {
		const char *rest;

		if ((rest = skip_operator(name, at))) {
			g_string_append_len(result, at, rest - at);
			at = rest + (skip_prefix(rest, " <") != NULL);
		} else if ((rest = skip_prefix(at, "(anonymous namespace)::"))) {
			at = rest;
		} else if (skip_prefix(at, "[abi:") || skip_prefix(at, " [clone ")) {
			at = strchrnul(at, ']');
			at += *at != '\0';
		} else if (skip_prefix(at, "::<")) {
			at = skip_brackets(name, at + 2);
		} else if (*at == '<' || *at == '(') {
			at = skip_qualifiers(skip_brackets(name, at));
		} else if (*at == ' ') {
			/* All so far was the return type. */
			g_string_truncate(result, 0);
			at++;
		} else {
			g_string_append_c(result, *at++);
		}
	}
	if (!result->len)
		g_string_assign(result, name);
	return g_string_free(result, FALSE);
}

static bool text_matches(GPatternSpec *pattern, const char *text)
{
	if (g_utf8_validate(text, -1, NULL))
		return g_pattern_spec_match_string(pattern, text);

	g_autofree char *valid = g_utf8_make_valid(text, -1);

	return g_pattern_spec_match_string(pattern, valid);
}

static bool function_matches(GPatternSpec *pattern, const struct capture_function *function)
{
	if (text_matches(pattern, function->name) ||
	    (*function->linkage_name && text_matches(pattern, function->linkage_name)))
		return true;

	g_autofree char *short_name = name_shorten(function->name);
	/* A runtime adds where it is from: `fib /src/a.js:1:13`. */
	char *location = strstr(short_name, " /") ?: strstr(short_name, " node:");

	if (location)
		*location = 0;
	for (const char *tail = short_name;; tail += 2) {
		if (text_matches(pattern, tail))
			return true;
		tail = strstr(tail, "::");
		if (!tail)
			return false;
	}
}

bool names_match(const struct capture *capture, const char *option, const char *pattern,
		 bool *matched, GError **error)
{
	g_autofree char *valid = g_utf8_make_valid(pattern, -1);
	g_autoptr(GPatternSpec) compiled = g_pattern_spec_new(valid);
	bool found = false;

	for (uint32_t i = 1; i < capture->function_count; i++)
		if (function_matches(compiled, &capture->functions[i]))
			found = matched[i] = true;
	if (found)
		return true;
	for (uint32_t i = 1; i < capture->function_count; i++) {
		g_autofree char *similar = name_shorten(capture->functions[i].name);

		if (strstr(similar, pattern))
			return error_set(error,
					 "%s '%s' matches no function; '*%s*' would match %.80s",
					 option, pattern, pattern, similar);
	}
	return error_set(
		error,
		"%s '%s' matches no function in this capture; `prof report --functions -n 0` lists them",
		option, pattern);
}
