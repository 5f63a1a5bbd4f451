/* Short names, patterns, and which functions count as wrappers. */
#include "collector/analysis/names.h"
#include "collector/analysis/wrappers.h"
#include "tests/unit/unit.h"

static void test_names_lose_all_but_their_scopes(G_GNUC_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "kv_get", "kv_get" },
		{ "void std::vector<int, std::allocator<int> >::_M_realloc_insert<int const&>(int*, int const&)",
		  "std::vector::_M_realloc_insert" },
		{ "std::map<int, int>::operator[](int const&)", "std::map::operator[]" },
		{ "std::ostream& std::operator<< <char>(std::ostream&, char const*)",
		  "std::operator<<" },
		{ "operator new[](unsigned long, std::nothrow_t const&)", "operator new[]" },
		{ "Text::operator bool() const", "Text::operator bool" },
		{ "run(int)::{lambda(int)#1}::operator()(int) const",
		  "run::{lambda#1}::operator()" },
		{ "(anonymous namespace)::Parser::name[abi:cxx11]() const &", "Parser::name" },
		{ "std::enable_if<(3)<(4), int>::type pick<3>()", "pick" },
		{ "decltype (f((a)->b)) call<F>(F&&)", "call" },
		{ "cooperator<int>(int)", "cooperator" },
		{ "<alloc::vec::Vec<T,A> as core::clone::Clone>::clone", "alloc::vec::Vec::clone" },
		{ "<T as alloc::string::ToString>::to_string",
		  "alloc::string::ToString::to_string" },
		{ "<&mut app::Reader as std::io::Read>::read", "app::Reader::read" },
		{ "alloc::slice::<impl [T]>::to_vec", "alloc::slice::to_vec" },
		{ "app::load::<fn() -> u8>::{closure#0}", "app::load::{closure#0}" },
		{ "((<<", "((<<" },
		{ "app (1)+0x10a0", "app (1)+0x10a0" },
		{ "run<(lambda at /src/a.cc:3:4)>(int)", "run" },
		{ "example.org/app/index.(*Tree).Add", "example.org/app/index.(*Tree).Add" },
		{ "void app.Tree.<init>(int)", "app.Tree.<init>" },
		{ "py::load.<locals>.<lambda>:/src/a.py", "py::load.<locals>.<lambda>:a.py" },
		{ "py::<module>:<frozen os>", "py::<module>:<frozen os>" },
		{ "get size /src/a (1).js:1:18", "get size a (1).js:1:18" },
		{ "(anonymous) node:internal/main/run:1:1", "(anonymous) run:1:1" },
		{ "RegExp:(a|b)<c d", "RegExp:(a|b)<c d" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = name_shorten(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
}

static void test_a_pattern_fits_each_form_of_a_name(G_GNUC_UNUSED void **state)
{
	static const char *const names[] = {
		"",
		"io::put(char*)",
		"io::put(char const*)",
		"Box<double>::get<int>() const",
		"Box<ns::put>::get<long>() const",
		"Box<double>::operator*()",
		"Box<double>::operator()(int)",
		"py::K.load:/src/a.py",
		"load /src/a (1).js:1:18",
	};
	/* Each with the indexes of what it matches. */
	static const char *const cases[][2] = {
		{ "put", "12" },
		{ "io::put(char*)", "1" },
		{ "put(char*)", "1" },
		{ "put(*)", "12" },
		{ "Box::get", "34" },
		{ "get<int>", "3" },
		{ "Box<double>::get<int>", "3" },
		{ "Box<*>::get<long>", "4" },
		{ "put>::get<long>", "" },
		{ "operator*", "5" },
		{ "Box::op*", "56" },
		{ "Box<double>::operator()", "6" },
		{ "K.load", "7" },
		{ "py::K.load:a.py", "7" },
		{ "load", "8" },
	};
	struct capture_function functions[G_N_ELEMENTS(names)];
	struct capture capture = { .functions = functions, .function_count = G_N_ELEMENTS(names) };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		functions[i] = (struct capture_function){ .name = names[i], .linkage_name = "" };
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		bool matched[G_N_ELEMENTS(names)] = { 0 };

		assert_int_equal(names_match(&capture, "", cases[i][0], matched, NULL),
				 *cases[i][1] != 0);
		for (int j = 1; j < (int)G_N_ELEMENTS(names); j++)
			if (matched[j] != (strchr(cases[i][1], '0' + j) != NULL))
				fail_msg("%s is wrong about %s", cases[i][0], names[j]);
	}
}

static void assert_roles(enum role role, const char *const *names)
{
	for (; *names; names++)
		if (wrappers_classify(*names, "/bin/app", "app.c") != role)
			fail_msg("%s does not have role %d", *names, role);
}

#define ASSERT_ROLES(role, ...) assert_roles(role, (const char *const[]){ __VA_ARGS__, NULL })

static void test_wrappers_are_known_by_the_words_in_their_names(G_GNUC_UNUSED void **state)
{
	ASSERT_ROLES(ROLE_WRAPPER, "xmalloc", "xstrdup", "xdup", "g_malloc0_n", "ztrymalloc_usable",
		     "sqlite3Malloc", "sqlite3DbMallocRawNN", "_PyObject_Malloc",
		     "PyMem_RawRealloc", "ngx_palloc", "CRYPTO_zalloc", "luaM_realloc_", "l_alloc",
		     "alloc_or_die", "llvm::allocate_memory(unsigned long)",
		     "Pool<int>::allocate(unsigned long)", "Node::operator new(unsigned long)");
}

static void test_functions_that_say_what_they_allocate_are_blamed(G_GNUC_UNUSED void **state)
{
	ASSERT_ROLES(ROLE_PROGRAM, "main", "alloc_node", "allocateBuffers", "small_allocs",
		     "dealloc", "remove_duplicates", "Allocator::report()",
		     "std::vector<int> make_list<int>()",
		     "<app::Tree as core::clone::Clone>::clone");
}

static void test_the_runtime_is_known_by_scope_module_or_source(G_GNUC_UNUSED void **state)
{
	ASSERT_ROLES(ROLE_RUNTIME, "std::allocator<char>::allocate(unsigned long)", "__rust_alloc",
		     "alloc::raw_vec::RawVec<T,A>::grow_one", "int* std::copy<int*>(int*)");
	assert_int_equal(wrappers_classify("fopen", "/lib/libc.so.6", ""), ROLE_RUNTIME);
	assert_int_equal(wrappers_classify("push_back", "app", "/usr/include/c++/12/vector"),
			 ROLE_RUNTIME);
	assert_int_equal(wrappers_classify("open", "/lib/libcurl.so.4", ""), ROLE_PROGRAM);
	assert_int_equal(wrappers_classify("open", "/bin/static", ""), ROLE_RUNTIME);
	assert_int_equal(wrappers_classify("open", "/bin/static", "door.c"), ROLE_PROGRAM);
}

static void test_allocation_functions_are_known_under_their_aliases(G_GNUC_UNUSED void **state)
{
	ASSERT_ROLES(ROLE_ALLOCATOR, "malloc", "__libc_calloc", "operator new(unsigned long)",
		     "operator new[](unsigned long, std::align_val_t)", "je_mallocx");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_names_lose_all_but_their_scopes),
		cmocka_unit_test(test_a_pattern_fits_each_form_of_a_name),
		cmocka_unit_test(test_wrappers_are_known_by_the_words_in_their_names),
		cmocka_unit_test(test_functions_that_say_what_they_allocate_are_blamed),
		cmocka_unit_test(test_the_runtime_is_known_by_scope_module_or_source),
		cmocka_unit_test(test_allocation_functions_are_known_under_their_aliases),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
