#include "collector/analysis/names.h"

#include "collector/base/error.h"
#include "collector/base/text.h"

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

/*
 * A runtime adds where a function is from: `fib /src/a.js:1:13`, or `py::fib:/src/a.py`. Returns
 * the character between the two parts, or NULL for other names.
 */
static const char *find_script(const char *name)
{
	const char *python = skip_prefix(name, "py::"), *colon = strrchr(name, ':');

	if (python)
		return strchr(python, ':');
	if (!colon || !colon[1] || colon[1 + strspn(colon + 1, G_CSET_DIGITS)])
		return NULL;
	return strstr(name, " /") ?: strrchr(name, ' ');
}

char *name_shorten(const char *name)
{
	const char *script = find_script(name);

	if (script)
		return g_strdup_printf("%.*s%s", (int)(script + 1 - name), name,
				       text_basename(script + 1));
	/* Brackets mean nothing in V8's patterns, or in the file's name of `app (1)+0x10a0`. */
	if (!strpbrk(name, "<(") || skip_prefix(name, "RegExp:") || strstr(name, "+0x"))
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
		} else if (skip_prefix(at, ".(") || skip_prefix(at, ".<")) {
			/* Go's `main.(*Tree).Add`, or Java's `Tree.<init>`. */
			rest = skip_brackets(name, at + 1);
			g_string_append_len(result, at, rest - at);
			at = rest;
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

struct pattern {
	const char *text;
	GPatternSpec *wildcards; /* NULL to take the text as it stands */
};

static bool text_matches(struct pattern pattern, const char *text)
{
	g_autofree char *valid =
		g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);

	return pattern.wildcards ? g_pattern_spec_match_string(pattern.wildcards, valid ?: text) :
				   g_str_equal(pattern.text, valid ?: text);
}

/* Goes on by one character, one operator, or one pair of brackets with all that is in them. */
static const char *step_over(const char *name, const char *at)
{
	return skip_operator(name, at) ?: strchr("<(", *at) ? skip_brackets(name, at) : at + 1;
}

static bool matches_without_scopes(struct pattern pattern, const char *name)
{
	for (const char *at = name; *at; at = step_over(name, at))
		if (skip_prefix(at, "::") && text_matches(pattern, at + 2))
			return true;
	return text_matches(pattern, name);
}

/* The length of a name without its parameters. */
static size_t find_parameters(const char *name)
{
	const char *at = name;

	while (*at && (*at != '(' || *skip_qualifiers(skip_brackets(name, at))))
		at = step_over(name, at);
	return (size_t)(at - name);
}

static bool function_matches(struct pattern pattern, const struct capture_function *function)
{
	const char *name = function->name, *script = find_script(name);

	if (text_matches(pattern, name) ||
	    (*function->linkage_name && text_matches(pattern, function->linkage_name)))
		return true;

	g_autofree char *short_name = name_shorten(name);

	if (matches_without_scopes(pattern, short_name))
		return true;
	/* The other forms of a compiled function's name differ only in their brackets. */
	if (!script && !strpbrk(pattern.text, "<("))
		return false;

	g_autofree char *bare =
		g_strndup(name, script ? (size_t)(script - name) : find_parameters(name));

	return matches_without_scopes(pattern, bare) ||
	       (!script && matches_without_scopes(pattern, name));
}

static bool mark_matches(const struct capture *capture, struct pattern pattern, bool *matched)
{
	bool found = false;

	for (uint32_t i = 1; i < capture->function_count; i++)
		if (function_matches(pattern, &capture->functions[i]))
			found = matched[i] = true;
	return found;
}

bool names_match(const struct capture *capture, const char *option, const char *pattern,
		 bool *matched, GError **error)
{
	g_autofree char *valid = g_utf8_make_valid(pattern, -1);
	g_autoptr(GPatternSpec) wildcards = g_pattern_spec_new(valid);

	/* `put(char*)` must not bring in `put(char const*)`. */
	if (mark_matches(capture, (struct pattern){ valid, NULL }, matched) ||
	    (strpbrk(valid, "*?") &&
	     mark_matches(capture, (struct pattern){ valid, wildcards }, matched)))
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
