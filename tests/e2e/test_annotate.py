"""prof annotate, on programs whose costs are known line by line."""

import json
import os
import re
import shutil
import time

from harness import PROF, PROF_RUN, read_until
from workshop import Workshop, line_of


def costs_by_line(annotation):
    lines = (line for source in annotation["sources"] for line in source["lines"])
    return {line["line"]: (line["self"], line["total"]) for line in lines if line["total"]}


def instructions(annotation):
    return [row for part in annotation["code"] for row in part["instructions"]]


def texts(annotation):
    return [line["text"] for line in annotation["sources"][0]["lines"]]


class Annotating(Workshop):
    def text(self, *arguments, **options):
        outcome = self.prof("annotate", self.capture.path, *arguments, **options)
        self.assertEqual((outcome.status, outcome.stderr), (0, ""))
        return outcome.stdout

    def json(self, *arguments, **options):
        return json.loads(self.text("--json", *arguments, **options))

    def candidates(self, *arguments):
        outcome = self.prof("annotate", "--json", self.capture.path, *arguments)
        self.assertEqual(outcome.status, 2)
        self.assert_one_line(outcome.stderr, "--pick N")
        return json.loads(outcome.stdout)["candidates"]

    def prepare(self, *flags):
        self.compile(*flags)
        self.record()


class Namesakes(Annotating):
    def test_local_functions_of_two_files_stay_apart(self):
        (self.folder / "shared.h").write_text(
            "#include <stdlib.h>\nextern void *volatile kept;\n"
            "static inline void shared(void) { kept = malloc(1); }\n"
        )
        for name, count, path in ("a", 10, "shared.h"), ("b", 20, "./shared.h"):
            (self.folder / f"{name}.c").write_text(
                f'#include "{path}"\n'
                f"static void init(void) {{ for (int i = 0; i < {count}; i++) shared(); }}\n"
                f"void {name}(void) {{ init(); }}\n"
            )
        (self.folder / "main.c").write_text(
            "void *volatile kept;\nvoid a(void), b(void);\nint main(void) { a(); b(); }\n"
        )
        for flags in "cc -O0", "cc -O2", "cc -O2 -flto", "c++ -O0", "c++ -O2":
            with self.subTest(flags):
                self.tool(*flags.split(), "-g", "a.c", "b.c", "main.c", "-o", self.binary)
                self.record()
                for rows in self.candidates("init"), self.capture.json()["functions"]:
                    inits = [row for row in rows if row["function"].startswith("init")]
                    self.assertCountEqual(
                        [(os.path.basename(row["file"]), row["total"]) for row in inits],
                        [("a.c", 10), ("b.c", 20)],
                    )
                self.assertEqual(self.json("shared")["total"], 30)
                self.assertIn("(b.c in app)", self.prof("annotate", self.capture.path).stdout)


class Figures(Annotating):
    MIXED = {
        line_of("direct"): (10, 10),
        line_of("call"): (0, 20),
        line_of("inlined-call"): (0, 30),
        line_of("indirect"): (0, 40),
    }

    def test_each_line_has_its_own_cost_and_that_of_its_calls(self):
        self.prepare()
        mixed = self.json("mixed")
        self.assertEqual((mixed["metric"], mixed["self"], mixed["total"]), ("allocs", 10, 100))
        self.assertEqual(costs_by_line(mixed), self.MIXED)
        self.assertEqual(
            [
                (callee["function"], callee["inlined"], callee["total"])
                for callee in mixed["callees"]
            ],
            [("helper(int)", False, 60), ("inlined(int)", True, 30)],
        )
        self.assertRegex(texts(mixed)[0], "^KEEP void mixed")
        self.assertRegex(texts(mixed)[-1], "end-of-mixed")
        self.assertRegex(self.text("mixed"), r"\n +20% +20 +\d+ +helper\(20\);.*\n +↳ 20 in helper")

    def test_metrics_and_filters_apply(self):
        self.prepare()
        self.assertEqual(self.json("-m", "alloc-bytes", "mixed")["total"], 160 + 6000 + 240)
        self.assertEqual(self.json("--ignore", "helper", "mixed")["total"], 40)
        refusal = self.prof("annotate", "-m", "cpu", self.capture.path, "mixed")
        self.assert_refused(refusal, 2, "cpu was not measured")
        refusal = self.prof("annotate", "--focus", "recurse", self.capture.path, "mixed")
        self.assert_refused(refusal, 2, "'mixed' has no allocs within the filters")

    def test_recursion_counts_once(self):
        self.prepare()
        recurse = self.json("--asm", "recurse")
        self.assertEqual((recurse["self"], recurse["total"]), (10, 10))
        expected = {line_of("at-each-level"): (10, 10), line_of("recursion"): (0, 9)}
        self.assertEqual(costs_by_line(recurse), expected)
        self.assertEqual(sum(row["self"] for row in instructions(recurse)), 10)
        self.assertLessEqual(max(row["total"] for row in instructions(recurse)), 10)
        self.assertIn("It recurses", self.text("recurse"))
        self.assertNotIn("It recurses", self.text("mixed"))

    def test_an_inlined_function_whose_name_is_abridged_has_its_own_instructions(self):
        name = "f" * 5000
        (self.folder / "long.c").write_text(
            "#include <stdlib.h>\n"
            "void *volatile kept;\n"
            f"static inline __attribute__((always_inline)) void {name}(void) {{\n"
            "kept = malloc(8); }\n"
            f"int main(void) {{ {name}(); return 0; }}\n"
        )
        self.assert_ended(self.execute("cc", "-O2", "-g", "long.c", "-o", "long"), stdout="")
        self.assert_ended(self.execute(PROF_RUN, "-q", "-o", "long.prof", "./long"), stdout="")
        found = json.loads(
            self.prof("annotate", "--json", "--asm", "-m", "allocs", "long.prof", "fff*").stdout
        )
        self.assertGreater(len(instructions(found)), 1)
        self.assertEqual({row["line"] for row in instructions(found)} - {3}, {4})

    def test_a_function_that_is_only_inlined_sums_its_copies(self):
        self.prepare()
        inlined = self.json("--asm", "inlined")
        self.assertEqual(costs_by_line(inlined), {line_of("in-inlined"): (35, 35)})
        copies = [(copy["inlined_into"], copy["total"]) for copy in inlined["copies"]]
        self.assertEqual(copies, [("mixed(void (*)(int))", 30), ("other_host()", 5)])
        own_lines = range(line_of("in-inlined") - 3, line_of("in-inlined") + 2)
        self.assertEqual([row for row in instructions(inlined) if row["line"] not in own_lines], [])

    def test_cpu_time_is_the_default_and_agrees_with_the_report(self):
        self.compile()
        self.record(self.binary, "300", options=())
        spin = self.json("--asm", "spin")
        functions = self.capture.json("--metric", "cpu")["functions"]
        reported = next(row for row in functions if row["function"] == "spin(long)")
        self.assertEqual(spin["metric"], "cpu")
        self.assertEqual((spin["self"], spin["total"]), (reported["self"], reported["total"]))
        self.assertEqual(sum(row["total"] for row in instructions(spin)), spin["total"])
        self.assertGreater(costs_by_line(spin)[line_of("hot-loop")][0], spin["self"] * 0.9)

    def test_a_long_function_is_cut_to_its_hot_regions(self):
        filler = "".join(f"never = {i};\n" for i in range(100))
        self.source.write_text(
            "#include <cstdlib>\nvolatile int never; void *volatile sink;\nint main()\n{\n"
            f"{filler}sink = malloc(1);\n{filler}}}\n"
        )
        self.prepare()
        for option, unit in ([], "lines"), (["--asm"], "instructions"):
            brief = self.text(*option, "main")
            self.assertEqual(len(re.findall(rf"… \d+ {unit}", brief)), 2, brief)
            self.assertLess(brief.count("\n"), 40)
            self.assertIn("malloc(1)", brief)
            self.assertEqual(self.text("--all", *option, "main").count("never = "), 200)


class Choosing(Annotating):
    def test_overloads_templates_and_parts_of_names_are_listed(self):
        self.prepare()
        for pattern, expected in {
            "overloaded": {"overloaded(char const*)", "overloaded(int)"},
            "generic": {"generic<char>()", "generic<double>()"},
            "RECUR": {"recurse(int)"},
        }.items():
            self.assertEqual({row["function"] for row in self.candidates(pattern)}, expected)
        self.assertEqual(self.candidates()[0]["function"], "helper(int)")
        listed = self.prof("annotate", self.capture.path, "overloaded").stdout
        self.assertRegex(listed, r"\n +2 +1 +1  overloaded\(int\)")
        for choice in ["--pick", "2", "overloaded"], ["overloaded(int)"], ["_Z10overloadedi"]:
            self.assertEqual(self.json(*choice)["function"], "overloaded(int)")

    def test_modules_with_one_name_are_told_apart(self):
        for folder, flag in ("one", "-O1"), ("two", "-O2"):
            (self.folder / folder).mkdir()
            self.compile(flag, out=f"{folder}/app")
        self.record("sh", "-c", "one/app; two/app; two/app")
        listed = self.prof("annotate", self.capture.path, "mixed").stdout
        self.assertRegex(listed, r" 200  mixed.*two/app\)\n.* 100  mixed.*one/app\)\n")
        self.assertEqual(self.json("--module", "one/app", "mixed")["total"], 100)

    def test_misuse_gets_one_line(self):
        self.prepare()
        for arguments, pattern in (
            (["run.prof", "nothing_like_it"], "no function like"),
            (["run.prof", "mixed", "more"], "one capture and one function"),
            (["mixed", "run.prof"], "the capture comes first"),
            (["run.prof", "overloaded", "--pick", "3"], "from 1 to 2"),
            (["run.prof", "mixed", "--module", "libz"], "--module 'libz'"),
            (["run.prof", "mixed", "--source-dir", "none"], "not a folder"),
            (["run.prof", "mixed", "--binary-dir", "none"], "No such file"),
            (["none.prof", "mixed"], "No such file"),
            (["--bogus"], "--help"),
        ):
            self.assert_refused(self.prof("annotate", *arguments), 2, pattern)
        self.assertIn("Examples:", self.prof("annotate", "--help").stdout)
        self.assertIn("helper(20)", self.prof("annotate", "mixed").stdout)


class Instructions(Annotating):
    def objdump(self):
        """The instructions of mixed() and its cold part, and the names of their targets."""
        listing = self.tool("objdump", "-dC", "--no-show-raw-insn", self.binary)
        bodies = re.findall(r"^\w+ <mixed\(.*>:\n((?:.+\n)+)", listing, flags=re.M)
        rows = re.findall(r"^ +(\w+):\t(\S+)(.*)", "".join(bodies), flags=re.M)
        return {int(address, 16): (mnemonic, rest) for address, mnemonic, rest in rows}

    def test_they_are_those_of_objdump(self):
        for flags, suffix in (
            ([], "@plt"),
            (["-fno-plt"], "@got"),
            (["-no-pie", "-fcf-protection", "-Wl,-z,now,-z,ibtplt"], "@plt"),
        ):
            with self.subTest(flags=flags):
                self.prepare(*flags)
                mixed, expected = self.json("--intel", "mixed"), self.objdump()
                rows = {row["address"]: row for row in instructions(mixed)}
                self.assertEqual([part["suffix"] for part in mixed["code"]], ["", ".cold"])
                self.assertLessEqual(set(rows), set(expected))
                for address, (mnemonic, rest) in expected.items():
                    # Padding follows a function.
                    if re.search("nop|xchg", mnemonic + rest):
                        continue
                    self.assertTrue(mnemonic.startswith(rows[address]["mnemonic"]), rows[address])
                    target = re.search(r"(\w+) <", rest)
                    self.assertEqual(rows[address]["target"], target and int(target[1], 16))
                calls = {
                    (row["target_name"], row["total"]) for row in rows.values() if row["total"]
                }
                malloc = "malloc" + suffix
                self.assertEqual(
                    calls, {(malloc, 10), (malloc, 30), ("helper(int)", 20), (None, 40)}
                )
                self.assertIn("sink", {row["target_name"] for row in rows.values()})

    def test_jumps_have_labels_and_lines_are_interleaved(self):
        self.prepare()
        listing = self.text("--asm", "--all", "mixed")
        jumps = re.findall(r" j\w+ +(L\d+) [↑↓] (\w+)", listing)
        self.assertTrue(jumps)
        for label, address in jumps:
            self.assertIn(f" {address}  {label}: ", listing)
        self.assertRegex(listing, rf"app.cc:{line_of('call')}  helper\(20\);")
        self.assertRegex(listing, r"call\w* +\*%\w+\n +↳ 40 in helper")

    def test_without_debug_information_they_are_shown_unasked(self):
        self.prepare("-g0")
        mixed = self.json("mixed")
        self.assertEqual((mixed["sources"], mixed["without_line"]["total"]), ([], 100))
        self.assertRegex(self.text("mixed"), r"(?s)with -g.*malloc@plt")

    def test_a_stripped_function_goes_by_its_offset(self):
        self.compile()
        start = min(address for address, row in self.objdump().items() if row[0] == "push")
        self.tool("strip", self.binary)
        self.record()
        rows = instructions(self.json(f"app+{start:#x}"))
        self.assertEqual((rows[0]["address"], sum(row["total"] for row in rows)), (start, 100))


class ChangedFiles(Annotating):
    def assert_source(self, state, *options, **settings):
        mixed = self.json("--asm", "mixed", *options, **settings)
        self.assertEqual(mixed["sources"][0]["state"], state)
        self.assertEqual(costs_by_line(mixed), Figures.MIXED)
        self.assertEqual(bool(mixed["warnings"]), state != "matches", mixed["warnings"])
        for view in [], ["--asm", "--all"]:
            is_shown = "helper(20)" in self.text("mixed", *view, *options, **settings)
            self.assertEqual(is_shown, state not in ("changed", "missing"))

    def test_an_edited_source_is_withheld_whatever_its_size_and_time(self):
        self.prepare()
        before = self.source.stat()
        self.source.write_text(self.source.read_text().replace("malloc(16)", "malloc(32)"))
        os.utime(self.source, ns=(before.st_atime_ns, before.st_mtime_ns))
        self.assert_source("changed")
        self.assertIn("has changed since the run", self.text("-w", "mixed"))

    def test_a_source_that_was_only_touched_matches(self):
        self.prepare()
        os.utime(self.source, (time.time() + 5,) * 2)
        self.assert_source("matches")

    def test_a_source_newer_than_its_binary_is_suspect(self):
        self.compile()
        os.utime(self.source, (time.time() - 50,) * 2)
        os.utime(self.binary, (time.time() - 100,) * 2)
        self.record()
        self.assert_source("newer-than-binary")

    def test_moved_sources_are_found_and_a_namesake_is_passed_over(self):
        self.prepare()
        self.move(self.source, "checkout")
        self.assert_source("missing")
        self.source.write_text("another file\n" * 100)
        self.assert_source("matches", "--source-dir", "checkout")
        self.assert_source("matches", cwd=self.folder / "checkout")

    def test_a_source_that_the_run_never_saw_is_unchecked(self):
        self.compile()
        self.move(self.source, "checkout")
        self.record()
        self.assert_source("unchecked", "--source-dir", "checkout")
        shutil.copy(self.folder / "checkout" / "app.cc", self.source)
        os.utime(self.source, (time.time() + 5,) * 2)
        self.assert_source("changed")

    def test_a_rebuilt_binary_is_not_disassembled(self):
        for flag in "-Wl,--build-id", "-Wl,--build-id=none":
            self.prepare(flag)
            expected = self.json("--asm", "mixed")["code"]
            kept = self.move(self.binary, flag[1:])
            self.compile(flag, "-O1")
            mixed = self.json("--asm", "mixed")
            self.assertEqual(mixed["binary"], "changed")
            self.assertEqual({row["mnemonic"] for row in instructions(mixed)}, {None})
            self.assertEqual(sum(row["total"] for row in instructions(mixed)), 100)
            self.assertIn("has changed since the run", self.text("-w", "mixed"))
            found = self.json("--asm", "--binary-dir", kept.parent, "mixed")
            self.assertEqual((found["binary"], found["code"]), ("matches", expected))

    def test_fifos_and_devices_are_left_alone(self):
        self.prepare()
        for make in os.mkfifo, lambda path: path.symlink_to("/dev/zero"):
            for path in self.source, self.binary:
                path.unlink()
                make(path)
            mixed = self.json("--asm", "mixed")
            self.assertEqual(costs_by_line(mixed), Figures.MIXED)
            self.assertEqual(
                ["not a regular file" in line for line in mixed["warnings"]], [True] * 2
            )

    def test_a_fifo_as_a_source_does_not_hold_up_the_run(self):
        self.compile()
        self.source.unlink()
        os.mkfifo(self.source)
        self.record()
        self.assert_source("missing")

    def test_odd_bytes_in_a_source_stay_text(self):
        odd = self.source.read_bytes().replace(b"// call", b"// \x1b[2J \xff \0 \xe2\x80\xae end")
        self.source.write_bytes(b"\xef\xbb\xbf" + odd.replace(b"\n", b"\r\n"))
        self.prepare("-w")
        for view in [], ["--asm", "--all"]:
            listing = self.text("mixed", *view)
            self.assertRegex(
                listing, r"helper\(20\); +// \\x1b\[2J \\xff \\x00 \\xe2\\x80\\xae end\n"
            )
            self.assertNotRegex(listing, r"[\0-\t\v-\x1f]|\\x0d")
        narrow = self.text("--asm", "--all", "mixed", env={"COLUMNS": 60, "LC_ALL": "C"})
        self.assertTrue(narrow.isascii())
        self.assertLessEqual(max(map(len, narrow.splitlines())), 60)

    def test_only_a_terminal_gets_colour(self):
        self.prepare()
        _, terminal = self.start_on_terminal(PROF, "annotate", self.capture.path, "mixed")
        self.assertIn("\x1b[", read_until(terminal))
        self.assertNotIn("\x1b", self.text("mixed"))
