"""Generated code has the names that its runtime gave it at the time, or none."""

import os
import re
import unittest
from pathlib import Path

from harness import PROF_RUN, EndToEnd, in_shell, require
from program import build

SCRIPT = """\
function inner() {
  let sum = 0;
  for (let i = 0; i < 1e6; i++) sum += Math.sqrt(i);
  return sum;
}
function outer() {
  while (process.cpuUsage().user < 800e3) inner();
}
outer();
console.log("ok");
"""
JAVA = """\
public class Hot {
  static double inner() {
    double sum = 0;
    for (int i = 0; i < 100000; i++) sum += Math.sqrt(i);
    return sum;
  }
  public static void main(String[] words) {
    double sum = 0;
    for (int i = 0; i < 3000; i++) sum += inner();
    System.out.println(sum > 0 ? "ok" : "");
  }
}
"""
# A line for the code of programs/toy_jit.c.
PLANTED = "echo 70000000 8 planted >"


class Jit(EndToEnd):
    """Samples through perf."""

    sampler = "perf"

    def setUp(self):
        super().setUp()
        self.profiled = [PROF_RUN, "-q", f"--cpu={self.sampler}", "-o", self.capture.path, "--"]

    def record(self, *command):
        self.assert_ended(self.execute(*self.profiled, *command))
        report = self.capture.json()
        for process in report["processes"]:
            Path(f"/tmp/perf-{process['pid']}.map").unlink(missing_ok=True)
        if "cpu" not in report["totals"] or report["totals"]["cpu"] is None:
            self.skipTest(f"there are no samples by {self.sampler} here")

    def record_toy(self, steps, *wrapper):
        self.record(*wrapper, build("programs/toy_jit.c").path, *steps.split())

    def callers(self, function, metric="cpu"):
        """The names of the generated code that called this function of the toy."""
        pattern = re.compile(rf";main;([^;]*);{function}(?:;|$)")
        matches = (pattern.search(stack) for stack, _ in self.capture.folded(metric))
        return {match[1] for match in matches if match}

    def assert_mostly(self, part, whole):
        stacks = [(stack, cpu) for stack, cpu in self.capture.folded("cpu") if whole in stack]
        matching = sum(cpu for stack, cpu in stacks if re.search(part, stack))
        self.assertGreater(matching, 0.9 * sum(cpu for _, cpu in stacks), stacks)

    def record_node(self, flag):
        require("node")
        (script := self.folder / "hot.js").write_text(SCRIPT)
        self.record(
            "node", flag, "--interpreted-frames-native-stack", "--no-turbo-inlining", script
        )
        where = re.escape(str(script))
        self.assert_mostly(
            rf";node::Start\(.*;\(anonymous\) {where}:1:1;outer {where}:6:15;inner {where}:1:15",
            ";inner ",
        )

    def test_node_is_named_from_its_map(self):
        self.record_node("--perf-basic-prof")

    def test_node_has_lines_from_its_dump(self):
        self.record_node("--perf-prof")
        site = self.capture.json("--metric", "cpu", "--focus", "inner *")["sites"][0]
        self.assertEqual((site["file"], site["line"]), (str(self.folder / "hot.js"), 3))

    def test_java_is_named_from_the_map_that_it_writes_at_exit(self):
        require("javac")
        (self.folder / "Hot.java").write_text(JAVA)
        self.assert_ended(self.execute("javac", "Hot.java"), stdout="")
        flags = "UnlockDiagnosticVMOptions", "DumpPerfMapAtExit", "PreserveFramePointer"
        self.record("java", "-Xmx64m", *(f"-XX:+{flag}" for flag in flags), "Hot")
        self.assert_mostly(r";JavaMain;.*;double Hot\.inner\(\)", "Hot.inner")

    def test_heap_stacks_are_named_too(self):
        self.record_toy("map code=one first")
        self.assertEqual(self.callers("first", "allocs"), {"one"})

    def test_heap_stacks_lose_the_name_of_an_address_that_was_reused(self):
        self.record_toy("dump code=one first code=two second")
        self.assertEqual(self.callers("second", "allocs"), {"[unknown]"})

    def test_late_dump_tells_code_at_one_address_apart(self):
        self.record_toy("dump code=one first code=two second")
        self.assertEqual((self.callers("first"), self.callers("second")), ({"one"}, {"two"}))

    def test_map_gives_no_sample_the_name_of_other_code(self):
        self.record_toy("map code=one first code=two second")
        self.assertLessEqual(self.callers("first"), {"one", "[unknown]"})
        self.assertLessEqual(self.callers("second"), {"two", "[unknown]"})
        self.assertTrue(self.callers("second"))

    def test_fork_child_has_its_parents_code(self):
        for kind in "map", "dump":
            with self.subTest(kind):
                self.record_toy(f"{kind} code=one fork fork first")
                self.assertEqual(self.callers("first"), {"one"})

    def test_map_is_found_as_the_process_sees_it(self):
        wrapper = self.unshared("--pid", "--fork", "--mount")
        self.record_toy("own-tmp map code=one first code=one", *wrapper)
        self.assertEqual(self.callers("first"), {"one"})

    def assert_planted(self, script, name):
        self.record_toy("code=one first", *in_shell(f'map=/tmp/perf-$$.map; {script}; exec "$@"'))
        self.assertEqual(self.callers("first"), {name})

    def test_only_a_fresh_plain_file_is_believed(self):
        self.assert_planted(f"{PLANTED}$map", "planted")
        for script in (
            f"{PLANTED}$map; touch -d '1 minute ago' $map",
            f"{PLANTED}other; ln -s $PWD/other $map",
            "mkfifo $map",
        ):
            with self.subTest(script):
                self.assert_planted(script, "[unknown]")

    @unittest.skipIf(os.geteuid(), "only root can give a file away")
    def test_another_users_map_is_not_believed(self):
        self.assert_planted(f"{PLANTED}$map; chown 12345 $map", "[unknown]")


class JitByTimer(Jit):
    sampler = "timer"
