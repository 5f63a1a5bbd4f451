#include "collector/analysis/gate/test_programs.h"

#include <glib.h>

#include "collector/base/text.h"

/* Each list has a space on both sides of every name. */
static const char runners[] =
	" ctest cmake make gmake bmake remake ninja samu meson mesonbuild.mesonmain muon scons waf"
	" cargo cargo-nextest rustup rustdoc go bazel bazelisk just prove lit llvm-lit kyua runtest"
	" gtester ginsttest-runner gtest-parallel parallel bats npm npm-cli.js npx npx-cli.js yarn"
	" pnpm tox nox ";
static const char shells[] = " sh bash dash ash ksh mksh zsh csh tcsh fish busybox prof-run ";
static const char launchers[] =
	" env timeout time nice ionice nohup"
	" setsid setarch stdbuf taskset chrt flock xargs find sudo su runuser setpriv unshare chroot"
	" fakeroot script xvfb-run dbus-run-session ";
static const char compilers[] =
	" cc c++ cpp gcc g++ gfortran clang clang++ c89 c99 cc1 cc1plus collect2 lto1 as nasm yasm ld"
	" ld.bfd ld.gold ld.lld lld mold ar gcc-ar llvm-ar ranlib gcc-ranlib llvm-ranlib nm strip"
	" objcopy objdump readelf ccache sccache distcc rustc clippy-driver build-script-build javac"
	" pkg-config pkgconf aclocal autoconf autoheader autom4te automake autoreconf m4 bison yacc"
	" flex gcov ldconfig dpkg dpkg-architecture dpkg-query lsb_release prof profd ";
/* Common words, which a project may well give to programs of its own. */
static const char utilities[] =
	" [ arch awk base64 basename bc bzip2 cat chgrp chmod chown cksum cmp comm cp cut date dd df"
	" diff dirname du echo egrep expand expr false fgrep file fold gawk getconf getopt git grep"
	" gunzip gzip head hexdump hostname id install join kill ldd ln locale ls mawk md5sum mkdir"
	" mkfifo mktemp mv nl nproc od paste patch printenv printf ps pwd readlink realpath rm rmdir"
	" sed seq sha1sum sha256sum sleep sort split stat stty sync tac tail tar tee test touch tput"
	" tr true truncate tty uname uniq unzip wc which whoami xxd xz yes zcat ";
/* Runners and compilers whose names a project may well give to a test. */
static const char namesakes[] = " ar as c89 c99 cpp flex go lit nm parallel prove strip ";
static const char interpreters[] =
	" python pypy node nodejs deno bun perl ruby java php lua luajit tclsh guile dotnet mono ";

static bool is_listed(const char *list, const char *name)
{
	char word[48];
	size_t length = strlen(name);

	if (!length || length > sizeof(word) - 3 || strchr(name, ' '))
		return false;
	*stpcpy(stpcpy(stpcpy(word, " "), name), " ") = 0;
	return strstr(list, word) != NULL;
}

/* `gcc` for /usr/bin/x86_64-linux-gnu-gcc-12, and `python` for python3.11. */
static char *plain_name(const char *path)
{
	const char *name = text_basename(path), *target_end = strstr(name, "-linux-gnu-");
	char *plain = g_strdup(target_end ? target_end + strlen("-linux-gnu-") : name);
	size_t length = strlen(plain);

	while (length && (g_ascii_isdigit(plain[length - 1]) || plain[length - 1] == '.'))
		length--;

	char version_start = plain[length];

	plain[length] = 0;
	if (length && version_start && plain[length - 1] == '-')
		plain[length - 1] = 0;
	else if (!is_listed(interpreters, plain))
		plain[length] = version_start;
	return plain;
}

/* Found through PATH, or where a system keeps its programs. */
static bool is_installed(const char *path)
{
	static const char *const folders[] = { "/bin/",	     "/sbin/",		"/usr/bin/",
					       "/usr/sbin/", "/usr/local/bin/", "/usr/lib",
					       "/nix/store/" };

	for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
		if (g_str_has_prefix(path, folders[i]))
			return true;
	return !strchr(path, '/');
}

const char *test_program_script(char *const *arguments)
{
	for (char *const *word = arguments + 1; *word; word++) {
		if (g_str_equal(*word, "-c") || g_str_equal(*word, "-e"))
			return NULL;
		if (**word != '-')
			return *word;
	}
	return NULL;
}

enum program_kind test_program_kind(char *const *arguments)
{
	const char *path = arguments[0] ?: "";
	g_autofree char *name = plain_name(path);

	if (is_listed(interpreters, name)) {
		const char *script = test_program_script(arguments);
		g_autofree char *script_name = plain_name(script ?: "");

		return is_listed(runners, script_name)	 ? PROGRAM_RUNNER :
		       is_listed(compilers, script_name) ? PROGRAM_TOOL :
							   PROGRAM_INTERPRETED;
	}
	/* `./make` is the project's own. */
	if (*path != '/' && strchr(path, '/'))
		return PROGRAM_NATIVE;
	/* ctest and meson start a test by its whole path. A toolchain anywhere has a bin folder. */
	if (is_listed(namesakes, name) && !is_installed(path) && !strstr(path, "/bin/"))
		return PROGRAM_NATIVE;
	if (is_listed(runners, name))
		return PROGRAM_RUNNER;
	if (is_listed(compilers, name))
		return PROGRAM_TOOL;
	if (is_listed(shells, name) || (is_installed(path) && is_listed(launchers, name)))
		return PROGRAM_LAUNCHER;
	return is_installed(path) && is_listed(utilities, name) ? PROGRAM_TOOL : PROGRAM_NATIVE;
}
