#include "collector/symbols/dwarf_unit.h"

#include <dwarf.h>

#include "collector/base/text.h"
#include "collector/symbols/line_table.h"
#include "collector/symbols/symbols.h"

#define NO_SCOPE UINT32_MAX
enum { MAX_NESTING = 1024 };

/* A function's code, or one inlined call in it. */
struct scope {
	void *die;
	uint32_t caller; /* NO_SCOPE for a real function */
	uint16_t depth;	 /* the number of callers */
	bool is_described;
	struct source_line call;
	struct function_name function;
	const char *home; /* as in struct symbol_place */
};

/* Inlined calls are most of a unit, so a function's are read when an address first lies in it. */
struct function {
	void *die;
	GArray *scopes;		/* its own, then its inlined calls. NULL until read. */
	struct range_map calls; /* to indexes of `scopes` */
};

struct dwarf_unit {
	const struct dwarf_context *context;
	struct line_table *lines;
	Dwarf_CU *handle; /* of the split unit, if there is one */
	const uint8_t *end;
	int language;
	GArray *functions;
	struct range_map extents; /* to indexes of `functions` */
	GHashTable *copies;	  /* a C++ declaration to the address of its own code */
	GHashTable *described;	  /* an abstract function to a scope with its name */
};

static bool is_cxx(int language)
{
	/* The first ones are C++17 and C++20, which older headers lack. */
	return language == 0x2a || language == 0x2b || language == DW_LANG_C_plus_plus ||
	       language == DW_LANG_C_plus_plus_03 || language == DW_LANG_C_plus_plus_11 ||
	       language == DW_LANG_C_plus_plus_14;
}

static struct function *function_at(const struct dwarf_unit *unit, uint32_t index)
{
	return &g_array_index(unit->functions, struct function, index);
}

static struct scope *scope_at(const struct function *function, uint32_t index)
{
	return &g_array_index(function->scopes, struct scope, index);
}

uint64_t dwarf_add_ranges(const struct dwarf_file *file, Dwarf_Die *die, struct range_map *map,
			  uint32_t value)
{
	Dwarf_Addr base, start, end, first = 0;

	if (!dwarf_hasattr(die, DW_AT_low_pc) && !dwarf_hasattr(die, DW_AT_ranges))
		return 0;
	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (dwarf_file_has_code_at(file, start)) {
			range_map_add(map, start, end, value);
			first = first ?: start;
		}
	return first;
}

static void add_function(struct dwarf_unit *unit, Dwarf_Die *die)
{
	struct function function = { .die = die->addr };
	uint64_t start =
		dwarf_add_ranges(unit->context->file, die, &unit->extents, unit->functions->len);

	if (!start)
		return;
	if (is_cxx(unit->language))
		g_hash_table_insert(unit->copies, die_declaration(die).addr,
				    GSIZE_TO_POINTER(start));
	g_array_append_val(unit->functions, function);
}

/* Returns the new scope's index, or NO_SCOPE if it has no code. */
static uint32_t add_call(const struct dwarf_unit *unit, struct function *function, Dwarf_Die *die,
			 uint32_t caller)
{
	struct scope scope = { .die = die->addr,
			       .caller = caller,
			       .depth = scope_at(function, caller)->depth + 1 };

	if (!dwarf_add_ranges(unit->context->file, die, &function->calls, function->scopes->len))
		return NO_SCOPE;
	g_array_append_val(function->scopes, scope);
	return function->scopes->len - 1;
}

static bool is_block(int tag)
{
	return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

/* Most of a C++ unit is classes, and only those local to a function have code inside them. */
static bool may_hold_functions(const struct dwarf_unit *unit, int tag, bool in_function)
{
	switch (tag) {
	case DW_TAG_subprogram:
	case DW_TAG_namespace:
	case DW_TAG_module:
		return true;
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return in_function || unit->language == DW_LANG_Rust || unit->language == DW_LANG_D;
	default:
		return is_block(tag);
	}
}

/* What a walk looks for: functions, or with `function` set the calls inlined into `caller`. */
struct walk {
	struct function *function;
	uint32_t caller;
	bool in_function;
	int nesting;
};

/* Returns whether to go on into the children, and makes `walk` theirs. */
static bool visit(struct dwarf_unit *unit, Dwarf_Die *die, struct walk *walk)
{
	int tag = dwarf_tag(die);

	if (walk->function) {
		if (tag != DW_TAG_inlined_subroutine)
			return is_block(tag);
		walk->caller = add_call(unit, walk->function, die, walk->caller);
		return walk->caller != NO_SCOPE;
	}
	if (tag == DW_TAG_subprogram) {
		add_function(unit, die);
		walk->in_function = true;
	}
	return may_hold_functions(unit, tag, walk->in_function);
}

/*
 * Indexes a list of siblings and returns the address after it. Going on from there saves asking for
 * the parent's sibling, which in LLVM's output means reading all its descendants again.
 */
static uint8_t *index_siblings(struct dwarf_unit *unit, uint8_t *position, struct walk walk)
{
	while (position && position < unit->end && *position) {
		Dwarf_Die die = { .addr = position, .cu = unit->handle }, next;
		struct walk inner = walk;

		if (visit(unit, &die, &inner) && inner.nesting++ < MAX_NESTING &&
		    dwarf_child(&die, &next) == 0)
			position = index_siblings(unit, next.addr, inner);
		else
			position = dwarf_siblingof(&die, &next) >= 0 ? next.addr : NULL;
	}
	return position && position < unit->end ? position + 1 : NULL;
}

static struct function *read_function(struct dwarf_unit *unit, uint32_t index)
{
	struct function *function = function_at(unit, index);
	struct scope own = { .die = function->die, .caller = NO_SCOPE };
	Dwarf_Die die = { .addr = function->die, .cu = unit->handle }, child;

	if (function->scopes)
		return function;
	function->scopes = g_array_new(FALSE, FALSE, sizeof(struct scope));
	g_array_append_val(function->scopes, own);
	if (dwarf_child(&die, &child) == 0)
		index_siblings(unit, child.addr, (struct walk){ .function = function });
	range_map_sort(&function->calls);
	return function;
}

static void index_functions(struct dwarf_unit *unit, Dwarf_Die *root)
{
	Dwarf_Off root_offset = dwarf_dieoffset(root), next_offset;
	Dwarf_Die child;

	unit->handle = root->cu;
	unit->language = dwarf_srclang(root);
	if (dwarf_child(root, &child) != 0 ||
	    dwarf_nextcu(dwarf_cu_getdwarf(root->cu), root_offset - dwarf_cuoffset(root),
			 &next_offset, NULL, NULL, NULL, NULL) != 0)
		return;

	/* The length is untrusted, and libdw takes an address only if it is in the section. */
	Dwarf_Die last;
	uint8_t *end = (uint8_t *)root->addr + (next_offset - root_offset);

	if (!dwarf_die_addr_die(dwarf_cu_getdwarf(root->cu), end - 1, &last) || last.cu != root->cu)
		return;
	unit->end = end;
	index_siblings(unit, child.addr, (struct walk){ 0 });
	range_map_sort(&unit->extents);
}

/* Link-time optimisation mixes languages in a unit, and dwz's shared units state none. */
static bool is_declared_in_cxx(const struct dwarf_unit *unit, Dwarf_Die *declaration)
{
	Dwarf_Die root;
	int language = dwarf_diecu(declaration, &root, NULL, NULL) ? dwarf_srclang(&root) : -1;

	return is_cxx(language > 0 ? language : unit->language);
}

/* Rust's legacy symbols tell a function's closures apart only by a hash. DWARF numbers them. */
static struct function_name number_closure(struct names *names, struct function_name function,
					   Dwarf_Die *die)
{
	if (!g_str_has_suffix(function.name, "{{closure}}"))
		return function;

	const char *sign = strchr(dwarf_diename(die) ?: "", '#');
	unsigned long number = sign ? strtoul(sign + 1, NULL, 10) : 0;
	g_autofree char *numbered = g_strdup_printf("%s#%lu", function.name, number);

	if (number)
		function.name = names_intern(names, numbered);
	return function;
}

static struct function_name name_function(const struct dwarf_unit *unit, Dwarf_Die *die)
{
	const struct dwarf_context *context = unit->context;
	const char *linkage_name = die_linkage_name(die);

	if (linkage_name)
		return number_closure(context->names,
				      *symbol_table_name(context->symbols, linkage_name), die);

	const char *name = dwarf_diename(die);
	Dwarf_Die declaration = die_declaration(die);

	if (!name)
		return (struct function_name){ 0 };
	/* In Go, what looks like a clone's suffix is a function of a package. */
	if (unit->language == DW_LANG_Go)
		return (struct function_name){ .name = names_intern(context->names, name) };
	if (!is_declared_in_cxx(unit, &declaration))
		return *symbol_table_name(context->symbols, name);

	/* A copy that was not inlined has a symbol, and both must bear the same name. */
	uint64_t copy = GPOINTER_TO_SIZE(g_hash_table_lookup(unit->copies, declaration.addr));
	const struct function_name *symbol =
		copy ? symbol_table_find(context->symbols, copy) : NULL;

	if (symbol)
		return *symbol;
	return (struct function_name){
		.name = names_intern(context->names, cxx_namer_spell(context->cxx_namer, die))
	};
}

static uint32_t read_number(Dwarf_Die *die, unsigned name, uint32_t otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : otherwise;
}

/* With link-time optimisation or dwz, the number may be one of another unit's files. */
static const char *find_path(const struct dwarf_unit *unit, Dwarf_Attribute *file)
{
	Dwarf_Word number;
	Dwarf_Die root;
	Dwarf_Files *files;

	if (dwarf_formudata(file, &number) != 0)
		return NULL;
	if (file->cu == unit->handle)
		return line_table_path(unit->lines, number);
	return dwarf_cu_die(file->cu, &root, NULL, NULL, NULL, NULL, NULL, NULL) &&
			       dwarf_getsrcfiles(&root, &files, NULL) == 0 ?
		       dwarf_filesrc(files, number, NULL, NULL) :
		       NULL;
}

/* Folders are left out, since each unit that includes a header may spell them differently. */
static const char *find_home(const struct dwarf_unit *unit, Dwarf_Die *function)
{
	Dwarf_Attribute file;

	/* Rust's names are unique, and it calls one function local in some units only. */
	if (unit->language == DW_LANG_Rust || dwarf_hasattr_integrate(function, DW_AT_external))
		return NULL;

	const char *path = find_path(unit, dwarf_attr_integrate(function, DW_AT_decl_file, &file));

	return path ? names_intern(unit->context->names, text_basename(path)) : NULL;
}

static const struct scope *describe_scope(struct dwarf_unit *unit, struct scope *scope)
{
	Dwarf_Die die = { .addr = scope->die, .cu = unit->handle }, origin;
	Dwarf_Attribute attribute;

	if (scope->is_described)
		return scope;
	scope->is_described = true;
	scope->call.file = read_number(&die, DW_AT_call_file, UINT32_MAX);
	scope->call.line = read_number(&die, DW_AT_call_line, 0);
	if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &origin))
		origin = die;

	const struct scope *namesake = g_hash_table_lookup(unit->described, origin.addr);

	scope->function = namesake ? namesake->function : name_function(unit, &origin);
	scope->home = namesake ? namesake->home : find_home(unit, &origin);
	if (!namesake)
		g_hash_table_insert(unit->described, origin.addr, scope);
	return scope;
}

struct dwarf_unit *dwarf_unit_read(const struct dwarf_context *context, Dwarf_Die *root)
{
	struct dwarf_unit *unit = g_new0(struct dwarf_unit, 1);
	Dwarf_Die split;
	uint8_t type;

	unit->context = context;
	unit->lines = line_table_read(context->file, root, context->names);
	unit->functions = g_array_new(FALSE, FALSE, sizeof(struct function));
	unit->copies = g_hash_table_new(NULL, NULL);
	unit->described = g_hash_table_new(NULL, NULL);

	bool is_split = dwarf_cu_info(root->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 &&
			type == DW_UT_skeleton && split.addr;

	index_functions(unit, is_split ? &split : root);
	/* libdw maps a .dwo file itself. Take all we need now, before a build can truncate it. */
	for (uint32_t i = 0; is_split && i < unit->functions->len; i++) {
		const struct function *function = read_function(unit, i);

		for (uint32_t j = 0; j < function->scopes->len; j++)
			describe_scope(unit, scope_at(function, j));
	}
	return unit;
}

void dwarf_unit_free(struct dwarf_unit *unit)
{
	line_table_free(unit->lines);
	for (uint32_t i = 0; i < unit->functions->len; i++) {
		g_clear_pointer(&function_at(unit, i)->scopes, g_array_unref);
		range_map_deinit(&function_at(unit, i)->calls);
	}
	g_array_unref(unit->functions);
	range_map_deinit(&unit->extents);
	g_hash_table_unref(unit->copies);
	g_hash_table_unref(unit->described);
	g_free(unit);
}

static uint32_t innermost_scope(const struct function *function, uint64_t address)
{
	uint32_t best = 0;

	for (const struct range *extent = range_map_find(&function->calls, address); extent;
	     extent = range_map_next(&function->calls, extent, address))
		if (scope_at(function, extent->value)->depth > scope_at(function, best)->depth)
			best = extent->value;
	return best;
}

bool dwarf_unit_resolve(struct dwarf_unit *unit, uint64_t address, GArray *places)
{
	struct source_line source = { .file = UINT32_MAX };
	const struct range *extent = range_map_find(&unit->extents, address);

	if (!line_table_find(unit->lines, address, &source) && !extent)
		return false;

	const struct function *function = extent ? read_function(unit, extent->value) : NULL;
	uint32_t index = function ? innermost_scope(function, address) : NO_SCOPE;
	unsigned depth = function ? scope_at(function, index)->depth : 0;

	g_array_set_size(places, depth + 1);
	for (unsigned i = depth + 1; i-- > 0;) {
		struct symbol_place *place = &g_array_index(places, struct symbol_place, i);

		if (i > 0)
			*place = (struct symbol_place){ 0 };
		place->source = line_table_path(unit->lines, source.file);
		place->line = source.line;
		if (index == NO_SCOPE)
			break;

		const struct scope *scope = describe_scope(unit, scope_at(function, index));

		place->home = scope->home;
		/* Of functions merged for having the same code, name the one whose lines these are.
		 */
		if (place->name && !(names_is_mangled(place->linkage_name) &&
				     names_is_mangled(scope->function.linkage_name)))
			break;
		place->name = scope->function.name;
		place->linkage_name = scope->function.linkage_name;
		source = scope->call;
		index = scope->caller;
		/* Without dwz's shared file names are missing. The caller's line still holds. */
		if (i > 0 && !place->name)
			g_array_remove_index(places, i);
	}
	return true;
}
