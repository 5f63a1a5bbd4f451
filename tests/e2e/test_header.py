"""prof.h works however a program is built, and other languages can call the same functions."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

from harness import BUILD, LIBRARY, ROOT, EndToEnd, require
from program import HERE

SPEAK = HERE / "programs/speak.c"
STRICT = "-Wall -Wextra -pedantic -Wshadow -Wconversion -Wcast-qual -Wformat=2 -Wundef -Werror"
CXX = "-x c++ -Wold-style-cast -Wzero-as-null-pointer-constant"
SPOKEN = {
    "zones": ["inner", "on the fiber", "outer"],
    "markers": ["mark 1", "plain"],
    "counters": ["counter"],
    "frames": ["frame"],
    "flows": ["flow"],
    "spans": ["span"],
    "tracks": ["work"],
}
SILENT = dict.fromkeys(SPOKEN, [])
RUST_HOME = {name: os.environ[name] for name in ("HOME", "RUSTUP_HOME") if name in os.environ}
LOADER = """
#include <dlfcn.h>
int main(int count, char **words) { return !dlopen(words[1], RTLD_NOW | (count > 2 ? 8 : 0)); }
"""
STARTER = """
#include "agent/prof.h"
__attribute__((constructor)) static void run(void) { prof_start(); prof_mark("in"); prof_stop(); }
"""


def example(language):
    text = (ROOT / "docs/instrumenting.md").read_text()
    return re.search(rf"```{language}\n(.*?)```", text, re.S)[1]


class Header(EndToEnd):
    def compile(self, line, name="speak", source=SPEAK, root=ROOT):
        require(line.split()[0])
        outcome = self.execute(*line.split(), "-I", root, source, "-o", name)
        self.assertEqual((outcome.status, outcome.stderr), (0, ""), line)
        return self.folder / name

    def compile_all(self, *lines):
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(self.compile, lines, (f"speak{i}" for i in range(len(lines)))))

    def spoken(self):
        report = self.capture.json()
        return {
            kind: sorted(row.get("name") or row["text"] for row in report[kind]) for kind in SPOKEN
        }

    def assert_heard(self, *command):
        self.assert_ended(self.execute(*command), stdout="0\n")
        self.assert_ended(self.execute(*self.profiled, *command), stdout="1\n")
        self.assertEqual(self.spoken(), SPOKEN)
        self.assertEqual(self.capture.json("--zone", "inner")["totals"]["alloc-bytes"], 10)

    def other_header(self, old, new):
        """The folder that has it."""
        text = (BUILD / "include/prof.h").read_text()
        self.assertRegex(text, old)
        (self.folder / "agent").mkdir(exist_ok=True)
        (self.folder / "agent/prof.h").write_text(re.sub(old, new, text, flags=re.S))
        return self.folder

    def test_it_is_clean_and_heard_in_every_kind_of_build(self):
        lines = [
            f"gcc -std=c99 -O0 -fno-pie -no-pie {STRICT}",
            f"gcc -std=c11 -O3 -flto -D_FORTIFY_SOURCE=2 -Wl,--gc-sections -s {STRICT}",
            f"g++ -std=c++98 -Os {CXX} {STRICT}",
            f"clang -std=c99 -O2 -fno-pie -no-pie {STRICT}",
            f"clang++ -std=c++20 -O0 {CXX} {STRICT}",
        ]
        for line, program in zip(lines, self.compile_all(*lines)):
            with self.subTest(line):
                self.assert_heard(program)

    def test_a_static_program_runs_as_it_would_without(self):
        program = self.compile("cc -O2 -static")
        self.assert_ended(self.execute(program), stdout="0\n")
        self.assert_ended(self.execute(*self.profiled, program), stdout="0\n")
        self.assertEqual(self.capture.gaps(), ["static"])

    def test_calls_that_could_not_be_heard_are_not_said_to_be_none(self):
        sections = "report", "--zones", "--markers", "--pools"
        for flags, answer in ("-static", "a gap may hide some"), ("-DPROF_DISABLE", "none; a"):
            self.execute(*self.profiled, self.compile(f"cc -O2 {flags}"))
            self.assertEqual(self.capture.ask(*sections).count(answer), 3)

    def test_disabling_it_leaves_nothing(self):
        program = self.compile(f"cc -O2 -DPROF_DISABLE {STRICT}")
        self.assert_ended(self.execute(*self.profiled, program), stdout="0\n")
        self.assertNotIn(b"confstr", program.read_bytes())

    def test_a_library_is_heard_from_its_constructor(self):
        library = self.compile("cc -O2 -DLIBRARY -shared -fPIC", "libspeak.so")
        (self.folder / "loader.c").write_text(LOADER)
        (self.folder / "empty.c").write_text("int main(void) {}")
        loader = self.compile("cc", "loader", "loader.c")
        self.assert_heard(loader, library)
        self.assert_heard(loader, library, "with RTLD_DEEPBIND")
        # The loader runs this constructor before that of libprof.so.
        self.assert_heard(self.compile(f"cc -Wl,--no-as-needed {library}", "linked", "empty.c"))
        report = self.capture.json()
        times = [zone["worst"]["start_ns"] for zone in report["zones"]]
        times += [marker["time_ns"] for marker in report["markers"]]
        self.assertTrue(all(0 < time < report["duration_ns"] for time in times), times)

    def test_a_library_may_be_the_only_one_that_is_linked_with_it(self):
        for name, text in ("starter", STARTER), ("loader", LOADER), ("empty", "int main() {}"):
            (self.folder / f"{name}.c").write_text(text)
        library = self.compile(
            f"cc -shared -fPIC -Wl,--no-as-needed,-rpath,{LIBRARY.parent} {LIBRARY}",
            "libstarter.so",
            "starter.c",
        )
        for command in (
            [self.compile("cc", "loader", "loader.c"), library],
            [self.compile(f"cc -Wl,--no-as-needed {library}", "linked", "empty.c")],
        ):
            self.capture.path.unlink(missing_ok=True)
            environment = {"PROF_OUTPUT": self.capture.path, "PROF_QUIET": 1}
            self.assert_ended(self.execute(*command, env=environment), stdout="")
            self.assertEqual(self.spoken()["markers"], ["in"])
            self.assertEqual(self.capture.gaps(), ["loaded-late"])

    def test_a_header_with_fewer_functions_works(self):
        root = self.other_header(
            r"hooks_size = sizeof\(struct prof_hooks_\)", "hooks_size = 19 * sizeof(void *) - 8"
        )
        self.assert_heard(self.compile("cc -O2", root=root))

    def test_a_header_of_another_version_is_refused_by_name(self):
        for level, old, new in [
            ("-O0", r"define PROF_ABI_ \d+", "define PROF_ABI_ 999"),
            ("-O2", r"define PROF_ABI_ \d+", "define PROF_ABI_ 999"),
            ("-O2", r"struct prof_hooks_ \{", "struct prof_hooks_ { void (*newer)(void);"),
        ]:
            program = self.compile(f"cc {level}", root=self.other_header(old, new))
            self.assert_ended(self.execute(*self.profiled, program), stdout="0\n")
            self.assertEqual((self.capture.gaps(), self.spoken()), (["header-version"], SILENT))
            self.assertRegex(self.capture.ask("report"), r"prof\.h\s+of\s+another\s+version")

    def test_confstr_still_answers(self):
        command = sys.executable, "-Sc", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
        self.assert_ended(
            self.execute(*self.profiled, *command), stdout=self.execute(*command).stdout
        )

    def assert_example_works(self, *command):
        self.assert_ended(self.execute(*command), stdout="")
        self.assertFalse(list(self.folder.glob("*.prof")))
        self.assert_ended(self.execute(*self.profiled, *command), stdout="")
        zones = self.capture.json("--from", "loaded")["zones"]
        self.assertIn(("request", 100), [(zone["name"], zone["count"]) for zone in zones])

    def test_the_manuals_c_example(self):
        (self.folder / "app.c").write_text(example("c"))
        self.assert_example_works(self.compile("cc -O2", "app", "app.c", BUILD / "include"))

    def test_the_manuals_python_example(self):
        self.assert_example_works(sys.executable, "-Sc", example("python"))

    def test_the_manuals_rust_example(self):
        require("rustc")
        (self.folder / "app.rs").write_text(example("rust"))
        version = self.execute("rustc", "--version", env=RUST_HOME)
        if version.status or int(version.stdout.split(".")[1]) < 77:
            self.skipTest(f"it needs Rust 1.77: {version.stdout}{version.stderr}".strip())
        outcome = self.execute("rustc", "--edition=2021", "app.rs", env=RUST_HOME)
        self.assertEqual((outcome.status, outcome.stderr), (0, ""))
        self.assert_example_works("./app")
