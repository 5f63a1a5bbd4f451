#include "collector/symbols/cxx_name.h"

#include <dwarf.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "collector/base/bisect.h"
#include "collector/base/order.h"

/* Damaged DIEs may refer to each other in a circle. */
enum { MAX_LINKS = 16, MAX_STEPS = 512 };

struct cxx_namer {
	struct names *names;
	GHashTable *children; /* a DIE's address to a GPtrArray of its children's, ascending */
	GHashTable *lambda_numbers; /* by their DIEs' addresses */
	GString *text;
	int steps_left;
};

struct cxx_namer *cxx_namer_new(struct names *names)
{
	struct cxx_namer *namer = g_new0(struct cxx_namer, 1);

	namer->names = names;
	namer->children =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	namer->lambda_numbers = g_hash_table_new(NULL, NULL);
	namer->text = g_string_new(NULL);
	return namer;
}

void cxx_namer_free(struct cxx_namer *namer)
{
	g_hash_table_unref(namer->children);
	g_hash_table_unref(namer->lambda_numbers);
	g_string_free(namer->text, TRUE);
	g_free(namer);
}

static bool follow(Dwarf_Die *die, unsigned name, Dwarf_Die *ret)
{
	Dwarf_Attribute attribute;

	return dwarf_hasattr(die, name) &&
	       dwarf_formref_die(dwarf_attr(die, name, &attribute), ret);
}

Dwarf_Die die_declaration(Dwarf_Die *die)
{
	Dwarf_Die declaration = *die, next;

	for (int i = 0; i < MAX_LINKS && (follow(&declaration, DW_AT_abstract_origin, &next) ||
					  follow(&declaration, DW_AT_specification, &next) ||
					  follow(&declaration, DW_AT_signature, &next));
	     i++)
		declaration = next;
	return declaration;
}

const char *die_linkage_name(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(
		dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute) ?:
			dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
}

static const GPtrArray *children_of(struct cxx_namer *namer, Dwarf_Die *parent)
{
	GPtrArray *children = g_hash_table_lookup(namer->children, parent->addr);
	Dwarf_Die child;

	if (children)
		return children;
	children = g_ptr_array_new();
	for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child))
		g_ptr_array_add(children, child.addr);
	g_hash_table_insert(namer->children, parent->addr, children);
	return children;
}

/* The namespace, class or function around `die`. False at the top of a unit. */
static bool find_scope(struct cxx_namer *namer, Dwarf_Die *die, Dwarf_Die *ret)
{
	Dwarf_Die ancestor;
	bool found = false;

	if (!dwarf_diecu(die, &ancestor, NULL, NULL))
		return false;
	for (;;) {
		const GPtrArray *children = children_of(namer, &ancestor);
		unsigned count = BISECT(children->len, i, children->pdata[i] <= die->addr);

		if (count == 0 || children->pdata[count - 1] == die->addr)
			return found;
		ancestor = (Dwarf_Die){ .addr = children->pdata[count - 1], .cu = die->cu };
		if (dwarf_tag(&ancestor) != DW_TAG_lexical_block) {
			*ret = ancestor;
			found = true;
		}
	}
}

/* False unless `type` is a lambda's. */
static bool find_call_operator(Dwarf_Die *type, Dwarf_Die *ret)
{
	if (dwarf_hasattr(type, DW_AT_name) || dwarf_tag(type) == DW_TAG_namespace)
		return false;
	for (int end = dwarf_child(type, ret); !end; end = dwarf_siblingof(ret, ret))
		if (g_str_has_prefix(dwarf_diename(ret) ?: "", "operator()"))
			return true;
	return false;
}

struct lambda {
	void *die;
	int line, column;
};

static int compare_lambdas(const void *a, const void *b)
{
	const struct lambda *x = a, *y = b;

	return ORDER(x->line, y->line) ?: ORDER(x->column, y->column);
}

/* In the order of the source, as gcc's symbols do. That of the DIEs differs. */
static void number_lambdas(struct cxx_namer *namer, Dwarf_Die scope)
{
	g_autoptr(GArray) lambdas = g_array_new(FALSE, FALSE, sizeof(struct lambda));
	g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
	Dwarf_Die child, unused;

	g_array_append_val(blocks, scope);
	for (guint i = 0; i < blocks->len; i++)
		for (int end = dwarf_child(&g_array_index(blocks, Dwarf_Die, i), &child); !end;
		     end = dwarf_siblingof(&child, &child)) {
			struct lambda lambda = { .die = child.addr };

			if (dwarf_tag(&child) == DW_TAG_lexical_block) {
				g_array_append_val(blocks, child);
			} else if (find_call_operator(&child, &unused)) {
				dwarf_decl_line(&child, &lambda.line);
				dwarf_decl_column(&child, &lambda.column);
				g_array_append_val(lambdas, lambda);
			}
		}
	g_array_sort(lambdas, compare_lambdas);
	for (guint i = 0; i < lambdas->len; i++)
		g_hash_table_insert(namer->lambda_numbers,
				    g_array_index(lambdas, struct lambda, i).die,
				    GUINT_TO_POINTER(i + 1));
}

static unsigned number_of(struct cxx_namer *namer, Dwarf_Die *lambda)
{
	Dwarf_Die scope;

	if (!g_hash_table_contains(namer->lambda_numbers, lambda->addr) &&
	    (find_scope(namer, lambda, &scope) || dwarf_diecu(lambda, &scope, NULL, NULL)))
		number_lambdas(namer, scope);
	return GPOINTER_TO_UINT(g_hash_table_lookup(namer->lambda_numbers, lambda->addr));
}

static void append(struct cxx_namer *namer, const char *text)
{
	g_string_append(namer->text, text);
}

static void append_qualified(struct cxx_namer *namer, Dwarf_Die *die);
static void append_type_of(struct cxx_namer *namer, Dwarf_Die *owner, bool drop_qualifiers);

static bool is_const_this(Dwarf_Die *parameter)
{
	Dwarf_Die pointer, object;

	return follow(parameter, DW_AT_type, &pointer) &&
	       dwarf_peel_type(&pointer, &pointer) == 0 && follow(&pointer, DW_AT_type, &object) &&
	       dwarf_tag(&object) == DW_TAG_const_type;
}

/* Returns whether `this` points to const. */
static bool append_parameter_list(struct cxx_namer *namer, Dwarf_Die *parent)
{
	bool is_const = false;
	Dwarf_Die child;

	for (int end = dwarf_child(parent, &child); !end && namer->steps_left > 0;
	     end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_GNU_formal_parameter_pack) {
			namer->steps_left--;
			append_parameter_list(namer, &child);
		}
		if (tag != DW_TAG_formal_parameter && tag != DW_TAG_unspecified_parameters)
			continue;
		if (dwarf_hasattr(&child, DW_AT_artificial)) {
			is_const |= is_const_this(&child);
			continue;
		}
		if (namer->text->str[namer->text->len - 1] != '(')
			append(namer, ", ");
		if (tag == DW_TAG_formal_parameter)
			append_type_of(namer, &child, true);
		else
			append(namer, "...");
	}
	return is_const;
}

static bool append_parameters(struct cxx_namer *namer, Dwarf_Die *function)
{
	append(namer, "(");

	bool is_const = append_parameter_list(namer, function);

	append(namer, ")");
	return is_const;
}

static const char *base_type_name(const char *name)
{
	static const char *const spellings[][2] = {
		{ "short int", "short" },
		{ "short unsigned int", "unsigned short" },
		{ "long int", "long" },
		{ "long unsigned int", "unsigned long" },
		{ "long long int", "long long" },
		{ "long long unsigned int", "unsigned long long" },
		{ "__int128 unsigned", "unsigned __int128" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
		if (g_str_equal(name, spellings[i][0]))
			return spellings[i][1];
	return name;
}

static void append_pointer(struct cxx_namer *namer, Dwarf_Die *pointer, const char *sign)
{
	Dwarf_Die target;

	if (follow(pointer, DW_AT_type, &target) && dwarf_peel_type(&target, &target) == 0 &&
	    dwarf_tag(&target) == DW_TAG_subroutine_type) {
		append_type_of(namer, &target, false);
		g_string_append_printf(namer->text, " (%s)", sign);
		append_parameters(namer, &target);
	} else {
		append_type_of(namer, pointer, false);
		append(namer, sign);
	}
}

/* A parameter's own const and volatile are no part of the signature. */
static void append_type_of(struct cxx_namer *namer, Dwarf_Die *owner, bool drop_qualifiers)
{
	Dwarf_Die type, target;

	if (namer->steps_left-- <= 0 || !follow(owner, DW_AT_type, &type)) {
		append(namer, dwarf_hasattr(owner, DW_AT_type) ? "?" : "void");
		return;
	}

	int tag = dwarf_tag(&type);

	switch (tag) {
	case DW_TAG_const_type:
	case DW_TAG_volatile_type:
		append_type_of(namer, &type, drop_qualifiers);
		if (!drop_qualifiers)
			append(namer, tag == DW_TAG_const_type ? " const" : " volatile");
		break;
	case DW_TAG_typedef:
		/* In `typedef struct { ... } name`, the struct takes the name. */
		if (follow(&type, DW_AT_type, &target) && !dwarf_hasattr(&target, DW_AT_name) &&
		    (dwarf_tag(&target) == DW_TAG_structure_type ||
		     dwarf_tag(&target) == DW_TAG_union_type ||
		     dwarf_tag(&target) == DW_TAG_enumeration_type) &&
		    die_linkage_name(&target))
			append_qualified(namer, &type);
		else
			append_type_of(namer, &type, drop_qualifiers);
		break;
	case DW_TAG_restrict_type:
		append_type_of(namer, &type, drop_qualifiers);
		break;
	case DW_TAG_pointer_type:
		append_pointer(namer, &type, "*");
		break;
	case DW_TAG_reference_type:
		append_pointer(namer, &type, "&");
		break;
	case DW_TAG_rvalue_reference_type:
		append_pointer(namer, &type, "&&");
		break;
	case DW_TAG_array_type:
		append_type_of(namer, &type, false);
		append(namer, " []");
		break;
	case DW_TAG_base_type:
		append(namer, base_type_name(dwarf_diename(&type) ?: "?"));
		break;
	default:
		append_qualified(namer, &type);
	}
}

static void append_unnamed(struct cxx_namer *namer, Dwarf_Die *die)
{
	Dwarf_Die call;

	if (find_call_operator(die, &call)) {
		append(namer, "{lambda");
		append_parameters(namer, &call);
		g_string_append_printf(namer->text, "#%u}", number_of(namer, die));
	} else if (dwarf_hasattr(die, DW_AT_name)) {
		append(namer, "?");
	} else {
		append(namer, dwarf_tag(die) == DW_TAG_namespace ? "(anonymous namespace)" :
								   "{unnamed type}");
	}
}

/* Such as main() and what is declared extern "C". */
static bool has_c_linkage(Dwarf_Die *function, const char *name, Dwarf_Die *scope)
{
	return name && dwarf_hasattr(function, DW_AT_external) && !strchr(name, '<') &&
	       !g_str_has_prefix(name, "operator") &&
	       (!scope || dwarf_tag(scope) == DW_TAG_namespace);
}

static void append_qualified(struct cxx_namer *namer, Dwarf_Die *die)
{
	Dwarf_Die declaration = die_declaration(die), scope;
	bool is_function = dwarf_tag(&declaration) == DW_TAG_subprogram;
	const char *linkage_name = is_function ? die_linkage_name(die) : NULL;

	if (linkage_name) {
		append(namer, names_demangle(namer->names, linkage_name)->name);
		return;
	}

	const char *name = dwarf_diename(&declaration);
	bool has_scope = namer->steps_left-- > 0 && find_scope(namer, &declaration, &scope);

	if (is_function && has_c_linkage(&declaration, name, has_scope ? &scope : NULL)) {
		append(namer, name);
		return;
	}
	if (has_scope) {
		append_qualified(namer, &scope);
		append(namer, "::");
	}
	if (name)
		append(namer, name);
	else
		append_unnamed(namer, &declaration);
	if (is_function && append_parameters(namer, &declaration))
		append(namer, " const");
}

const char *cxx_namer_spell(struct cxx_namer *namer, Dwarf_Die *function)
{
	g_string_truncate(namer->text, 0);
	namer->steps_left = MAX_STEPS;
	append_qualified(namer, function);
	return namer->text->str;
}
