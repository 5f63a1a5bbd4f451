"""The gate on a CMake project under ctest -j4, as its code changes."""

import shutil
import tempfile
from pathlib import Path

from gating import RECORD, Gating, line_with
from harness import PROF, require, run

PROJECT = Path(__file__).parent / "programs" / "kv"
TESTS = "get", "load kv.h <dir>", "overwrite", "put", "save <tmp>", "threads"
LOOKUP = "struct entry *entry = *find(kv, key);"
COPYING_LOOKUP = "char *copy = xdup(key);\nstruct entry *entry = *find(kv, copy);\nfree(copy);"


def must(*argv, **options):
    outcome = run(argv, **options)
    assert outcome.status == 0, outcome


def check_out(folder, *options):
    shutil.copytree(PROJECT, folder)
    # The compiler is known to work, and finding that out is half of the time.
    known = "-DCMAKE_C_COMPILER_WORKS=1", "-DCMAKE_C_ABI_COMPILED=1"
    must("cmake", "-Bbuild", "-DCMAKE_BUILD_TYPE=RelWithDebInfo", *known, *options, cwd=folder)
    must("cmake", "--build", "build", cwd=folder)
    return folder


def record_ctest(checkout, capture):
    must(*RECORD, "--leaks=on", "-o", capture, "ctest", "-j4", cwd=checkout / "build")
    return capture


class GateOnCtest(Gating):
    @classmethod
    def setUpClass(cls):
        require("cmake")
        top = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="prof-test-")))
        cls.original, cls.base = check_out(top / "kv"), top / "prof.baseline"
        runs = [record_ctest(cls.original, top / f"{number}.prof") for number in range(2)]
        must(PROF, "baseline", "-o", cls.base, *runs)
        cls.other = check_out(top / "another checkout" / "with-a-far-longer-name")
        cls.source = cls.other / "kv.c"

    def run_edited(self, *replacements):
        text = (PROJECT / "kv.c").read_text()
        for old, new in replacements:
            self.assertIn(old, text)
            text = text.replace(old, new)
        self.source.write_text(text)
        # A coarse clock may give the source the time of its object.
        for stale in self.other.rglob("kv.c.o"):
            stale.unlink()
        must("cmake", "--build", "build", cwd=self.other)
        return "-b", self.base, "--root", self.other, record_ctest(self.other, self.capture.path)

    def assert_all_pass(self, *arguments):
        results = [(test["name"], test["result"]) for test in self.verdict(0, *arguments)["tests"]]
        self.assertEqual(results, [(f"kv_test {name}", "pass") for name in TESTS])

    def test_unchanged_runs_pass(self):
        for _ in range(3):
            self.assert_all_pass("-b", self.base, record_ctest(self.original, self.capture.path))

    def test_shifted_lines_in_another_folder_pass(self):
        self.assert_all_pass(*self.run_edited(("enum {", "\n" * 17 + "enum {")))

    def test_other_inlining_passes(self):
        outlined = "static ", "__attribute__((noinline)) static "
        self.assert_all_pass(*self.run_edited(outlined))

    def test_an_allocation_in_a_hot_function_fails(self):
        text = self.check(1, *self.run_edited((LOOKUP, COPYING_LOOKUP))).stdout
        line = line_with(self.source, "char *copy = xdup(key)")
        self.assertEqual(
            text.splitlines()[:4],
            [
                f"prof check: 2 regressions in 6 tests, against {self.base}",
                f'kv.c:{line}: error: test "kv_test get": kv_get makes 100,000 new allocations'
                " (3,002 -> 103,002)",
                f"    xdup < kv_get kv.c:{line} < main kv_test.c:62",
                "    allowed +0: the count was the same in 2 of 2 baseline runs",
            ],
        )
        self.assertIn('test "kv_test save <tmp>": kv_get makes 1 new allocation', text)

    def test_a_leak_of_six_bytes_fails(self):
        arguments = self.run_edited(("free((*link)->value);", "(*link)->value = NULL;"))
        line = line_with(self.source, "value = xdup(value)")
        self.assertEqual(
            self.regressions(*arguments, keys=("test", "function", "file", "line")),
            [("kv_test overwrite", "kv_put", "kv.c", line)],
        )
        self.assertIn("new leak, 6 B in 1 block", self.check(1, *arguments).stdout)

    def test_a_capture_for_each_test_gives_the_same_tests(self):
        launcher = ";".join(map(str, [*RECORD, "--leaks=on", "-o", self.folder / "%p.prof", "--"]))
        hooks = "CMAKE_TEST_LAUNCHER", "CMAKE_CROSSCOMPILING_EMULATOR"
        build = self.original / "build"
        self.addCleanup(must, "cmake", *(f"-U{hook}" for hook in hooks), build)
        must("cmake", *(f"-D{hook}={launcher}" for hook in hooks), build)
        must("ctest", "-j4", cwd=build)
        verdict = self.verdict(0, "-b", self.base, self.folder)
        # The hook wraps only those tests whose command is a target.
        self.assertEqual(verdict["missing_tests"], ["kv_test save <tmp>"])
        self.assertEqual(verdict["new_tests"], [])
