"""prof baseline and prof check: what is a test, what fails, and what cannot be judged."""

import re
import shutil
import signal
from xml.etree import ElementTree

from gating import Gating, line_with
from harness import PROF, ROOT, Capture, require
from program import build, steps

SOURCE = ROOT / "tests" / "e2e" / "programs" / "budget.c"


class GateIdentity(Gating):
    def names(self, script, *options):
        shutil.copy(steps("")[0], self.folder / "unit")
        self.record("run.prof", "sh", "-c", script)
        return re.findall(r'^test "(.*)"$', self.baseline(*options, "run.prof"), flags=re.M)

    def test_runners_shells_and_tools_are_no_tests(self):
        require("make")
        (self.folder / "Makefile").write_text("check:\n\tenv ./unit keep=1 | cat\n\t./unit\n")
        self.assertEqual(self.names("make check; ls"), ["unit", "unit keep=1"])
        listed = Capture(self.folder / "run.prof").json()["tests"]
        allocs = [test["totals"]["allocs"] for test in listed]
        self.assertEqual(allocs, [allocs[0], allocs[0] + 1])

    def test_a_test_may_have_the_name_of_a_tool(self):
        script = (
            'mkdir bin; for to in parallel cpp bin/cpp; do cp unit $to; "$PWD/$to" keep=1; done'
        )
        self.assertEqual(self.names(script), ["cpp keep=1", "parallel keep=1"])
        self.assertNotIn("repeats", (self.folder / "base").read_text())

    def test_what_differs_between_runs_is_left_out_of_names(self):
        script = './unit "$PWD/in.txt" "$(mktemp -u)" --seed=$$ out-deadbeef0123456789.log'
        self.assertEqual(self.names(script), ["unit in.txt <tmp> --seed=<seed> out-<hash>.log"])

    def test_so_is_what_mktemp_makes_from_a_template(self):
        script = './unit $(mktemp "$PWD/log-XXXXXX.txt") $(mktemp -d out.XXXXXX)/a out.longer1'
        self.assertEqual(self.names(script), ["unit <tmp> <tmp>/a out.longer1"])

    def test_a_label_names_a_test_and_its_children_are_part_of_it(self):
        script = "PROF_LABEL=first ./unit keep=1; ./unit child=keep=2"
        self.assertEqual(self.names(script), ["first", "unit child=keep=2"])

    def test_the_user_can_choose(self):
        script = "./unit keep=1; ./unit keep=2; sort /dev/null"
        chosen = self.names(script, "--exclude", "*keep=2", "--include", "sort")
        self.assertEqual(chosen, ["sort null", "unit keep=1"])
        self.assertEqual(self.verdict(0, "-b", "base", "run.prof")["new_tests"], [])


class GateRules(Gating):
    def test_the_spread_of_several_runs_is_allowed(self):
        runs = [self.budget(f"{count}.prof", f"mix={count}") for count in (1000, 1004)]
        low, high = map(int, re.search(r"allocs (\d+)\.\.(\d+)", self.baseline(*runs)).groups())
        self.assertEqual(high - low, 4)
        self.check(0, "-b", "base", self.budget("near.prof", "mix=1010"))
        far = self.budget("far.prof", "mix=1100")
        self.assertEqual(self.regressions("-b", "base", far), [("unit", "allocs", low + 100)])
        self.check(0, "-b", "base", "--allow", "allocs=10%", "--no-metric", "alloc-bytes", far)

    def test_a_repeat_that_skips_itself_lends_nothing_to_the_others(self):
        script = "sh", "-c", 'for step in $1; do PROF_LABEL=unit "$0" $step; done'
        script += (build("programs/budget.c").path,)
        self.baseline(self.record("old.prof", *script, "mix=100 mix=100"))
        self.check(1, "-b", "base", self.record("new.prof", *script, "mix=190 exit=77"))
        skipped = self.record("skipped.prof", *script, "exit=77 exit=77")
        self.assertIn("no test ran", self.check(2, "-b", "base", skipped).stderr)

    def test_sites_may_move_while_the_totals_hold(self):
        self.baseline(self.budget("old.prof", "mix=2 draw=1"))
        self.check(0, "-b", "base", self.budget("new.prof", "hold=100 hold=100 hold=200"))

    def test_a_larger_block_fails(self):
        self.baseline(self.budget("old.prof", "hold=100000"))
        new = self.budget("new.prof", "hold=110000")
        found = self.regressions("-b", "base", new, keys=("metric", "function"))
        self.assertEqual(found, [("alloc-bytes", "hold")])

    def test_each_line_of_a_function_is_held_against_its_own_past(self):
        self.baseline("--metric", "mapped-bytes", self.budget("old.prof", "spread=10"))
        found = self.verdict(1, "-b", "base", self.budget("new.prof", "spread=30"))["regressions"]
        growth = {each["metric"]: [site["growth"] for site in each["sites"]] for each in found}
        self.assertEqual(growth["allocs"], [100, 40, 20])
        self.assertEqual(growth["leaked-allocs"], [20])
        self.assertEqual(growth["mapped-bytes"], [20 << 20])

    def test_the_caller_of_a_system_library_is_blamed(self):
        self.baseline(self.budget("old.prof", "greet=1"))
        new = self.budget("new.prof", "greet=5")
        found = self.regressions("-b", "base", new, keys=("function", "line"))
        self.assertEqual(found[0], ("greet", line_with(SOURCE, "// greeting")))

    def test_improved_new_and_missing_tests_are_reported(self):
        self.baseline(self.budget("a.prof", "mix=50", "a"), self.budget("b.prof", "", "b"))
        runs = self.budget("a.prof", "mix=10", "a"), self.budget("c.prof", "", "c")
        results = {t["name"]: t["result"] for t in self.verdict(0, "-b", "base", *runs)["tests"]}
        self.assertEqual(results, {"a": "improved", "b": "missing", "c": "new"})
        self.check(2, "-b", "base", "--require-all", *runs)

    def test_leaks_need_no_baseline_and_can_be_suppressed(self):
        run = self.budget("run.prof", "lose=3")
        self.assertEqual(self.regressions(run, keys=("function",)), [("lose",)])
        (self.folder / "lsan.supp").write_text("leak:lose\nleak:gone\n")
        text = self.check(0, "--suppressions", "lsan.supp", run).stdout
        self.assertIn("Unused suppression: leak:gone (lsan.supp:2)", text)

    def test_limits_hold_for_tests_functions_and_zones(self):
        runs = self.budget("a.prof", "mix=7 draw=5", "a"), self.budget(
            "b.prof", "hold=3000000", "b"
        )
        for limits, expected in {
            ("allocs=7,function=mix", "allocs=5,zone=frame", "peak-bytes=3M"): [],
            ("allocs=6,function=mix",): [("a", 7)],
            ("alloc-bytes=999,zone=frame",): [("a", 1000)],
            ("alloc-bytes=1M,function=h*,test=b",): [("b", 3000000)],
            ("peak-bytes=1M", "peak-bytes=4M,test=b"): [],
        }.items():
            with self.subTest(limits):
                verdict = self.verdict(len(expected), *(f"--max={text}" for text in limits), *runs)
                self.assertEqual(
                    [(r["test"], r["value"]) for r in verdict["regressions"]], expected
                )

    def test_a_limit_holds_for_the_processes_of_a_test_together(self):
        run = self.budget("run.prof", f"pair={30 << 20}")
        for metric, scope in (
            ("peak-bytes", ""),
            ("mapped-bytes", ""),
            ("peak-bytes", ",function=pair"),
        ):
            with self.subTest(metric + scope):
                ((value,),) = self.regressions(f"--max={metric}=40M{scope}", run, keys=["value"])
                self.assertEqual(value >> 20, 60)
                self.check(0, f"--max={metric}=61M{scope}", run)
        own = re.search(r"^  peak-bytes (\d+)", self.baseline(run), flags=re.M)[1]
        self.assertEqual(int(own) >> 20, 30)

    def test_peaks_that_follow_each_other_are_not_added_up(self):
        script = f'"$0" hold={30 << 20}; "$0" hold={30 << 20}; true'
        program = build("programs/budget.c").path
        run = self.record("run.prof", "sh", "-c", script, program, options=["--label=unit"])
        self.check(0, "--max=peak-bytes=31M", run)
        text = self.check(1, "--max=peak-bytes=20M", run).stdout
        self.assertIn("is 30.0 MiB, over the limit of 20.0 MiB; hold has most", text)

    def test_a_peak_that_a_larger_test_hides_does_not_pass(self):
        script = f'PROF_LABEL=a "$0" pair={30 << 20}; PROF_LABEL=b "$0" spread=100'
        run = self.record("run.prof", "sh", "-c", script, build("programs/budget.c").path)
        refusal = self.check(2, "--max=mapped-bytes=40M,test=a", run).stderr
        self.assertIn("between 30.0 MiB and 60.0 MiB", refusal)
        self.check(0, "--max=mapped-bytes=60M,test=a", run)

    def test_a_baseline_keeps_its_filters(self):
        old = self.budget("old.prof", "mix=1 draw=5 carve=3")
        outside = self.budget("outside.prof", "mix=99 draw=5 carve=3")
        inside = self.budget("inside.prof", "mix=1 draw=6 carve=6")
        for option in "--zone=frame", "--focus=draw", "--pool=arena":
            with self.subTest(option):
                self.baseline(option, old)
                self.check(0, "-b", "base", outside)
                self.assertEqual(self.regressions("-b", "base", inside), [("unit", "allocs", 6)])

    def test_a_focused_function_that_took_nothing_is_held_to_that(self):
        other = self.budget("other.prof", "mix=1", "other")
        self.baseline("--focus=mix", other, self.budget("run.prof", ""))
        found = self.regressions("-b", "base", other, self.budget("run.prof", "mix=1"))
        self.assertEqual(found, [("unit", "allocs", 1)])


class GateRefusals(Gating):
    def setUp(self):
        super().setUp()
        self.baseline(self.budget("good.prof", "mix=10"))

    def assert_unjudged(self, pattern, *arguments):
        self.assert_one_line(self.check(2, *arguments).stderr, pattern)

    def test_a_capture_that_is_not_whole_and_exact_never_passes(self):
        whole = (self.folder / "good.prof").read_bytes()
        (self.folder / "cut.prof").write_bytes(whole[:-9])
        (self.folder / "empty").mkdir()
        for capture, pattern in {
            "absent.prof": "absent.prof",
            "empty": "has no",
            "cut.prof": "incomplete",
            self.budget("sampled.prof", "mix=10", options=["--heap=sampled"]): "sampled",
            self.budget("off.prof", "mix=10", options=["--heap=off"]): "not measured",
            self.budget("paused.prof", "mix=10", options=["--paused"]): "paused",
            self.budget("partly.prof", "mix=10 unseen=500"): "paused",
            self.budget("crashed.prof", f"raise={signal.SIGABRT:d}"): "SIGABRT",
            self.record("shell.prof", "sh", "-c", ":"): "no test ran",
        }.items():
            for rules in ("-b", "base"), ("--max", "allocs=1M"):
                with self.subTest(capture=capture, rules=rules):
                    self.assert_unjudged(pattern, *rules, capture)

    def test_a_metric_that_was_not_measured_never_passes(self):
        unscanned = self.budget("unscanned.prof", "mix=10", options=())
        self.assert_unjudged("leaked-allocs was not measured", "-b", "base", unscanned)
        self.assert_unjudged("nothing to judge by", unscanned)
        self.assert_unjudged("cpu was not measured", "--max", "cpu=1s", "good.prof")
        self.assert_unjudged("baseline has no cpu", "-b", "base", "-m", "cpu", "good.prof")

    def test_only_a_baseline_excuses_a_scan_that_is_missing_or_may_miss_leaks(self):
        leaky = build("programs/leaky.c").path
        for scene, cause in ("exits_directly", "past the hooks"), ("forks_bare", "may be missed"):
            with self.subTest(scene):
                runs = "good.prof", self.record("new.prof", leaky, scene)
                self.baseline("good.prof")
                self.assert_unjudged(cause, "-b", "base", *runs)
                self.assert_unjudged(cause, "--max", "leaked-allocs=1M", *runs)
                self.assertIn("unscanned 1", self.baseline(*runs))
                notes = self.verdict(0, "-b", "base", *runs)["notes"]
                self.assertRegex(" ".join(notes), f"Not gated: some leaks .*{cause}")

    def test_a_baseline_accepts_only_the_signal_that_it_has_seen(self):
        self.baseline(self.budget("stopped.prof", f"raise={signal.SIGTERM:d}"))
        self.check(0, "-b", "base", "stopped.prof")
        crashed = self.budget("crashed.prof", f"raise={signal.SIGSEGV:d}")
        self.assert_unjudged("SIGSEGV", "-b", "base", crashed)

    def test_a_labelled_script_hides_no_crash(self):
        script = "sh", "-c", '"$0" "$1"; true', build("programs/budget.c").path
        self.baseline(self.record("old.prof", *script, "mix=10", options=["--label=unit"]))
        self.record("new.prof", *script, f"raise={signal.SIGSEGV:d}", options=["--label=unit"])
        self.assert_unjudged("SIGSEGV", "-b", "base", "new.prof")

    def test_the_crash_of_a_child_is_no_improvement(self):
        script = "sh", "-c", '"$0" "$1"; true', steps("")[0]
        for name, step in ("old.prof", "churn=10"), ("new.prof", "crash"):
            self.record(name, *script, step, options=["--label=unit"])
        self.baseline("--include=sh", "old.prof")
        verdict = self.verdict(0, "-b", "base", "new.prof")
        self.assertEqual(verdict["improvements"], [])
        self.assertRegex(verdict["notes"][0], 'child crashed in test "unit"')

    def test_a_limit_on_a_function_needs_symbols(self):
        self.execute("strip", "-o", "stripped", build("programs/budget.c").path)
        stripped = self.record("stripped.prof", "./stripped", "mix=10")
        self.assert_unjudged("no symbols", "--max", "allocs=0,function=mix", stripped)
        both = stripped, "good.prof"
        self.assert_unjudged("no symbols", "--max", "allocs=0,function=mix,test=strip*", *both)
        notes = self.verdict(0, "--max", "allocs=10,function=mix", *both)["notes"]
        self.assertEqual(
            notes, ['Not gated: the functions of test "stripped mix=10" (it is stripped)']
        )
        script = "sh", "-c", '"$0"; true', build("programs/budget.c").path
        for capture in "good.prof", self.record("sh.prof", *script, options=["--label=unit"]):
            self.check(0, "--max", "allocs=0,function=draw", capture)

    def test_a_rule_that_holds_nothing_never_passes(self):
        self.assert_unjudged("matches no test", "--max", "allocs=1,test=typo", "good.prof")
        self.assert_unjudged("typo", "--max", "allocs=1,zone=typo", "good.prof")
        self.assert_unjudged("no figure", "--max", "allocs=many", "good.prof")
        self.assert_unjudged("none of the baseline's", "-b", "base", self.budget("x.prof", "", "x"))

    def test_no_output_replaces_a_capture(self):
        self.assert_unjudged("is a capture", "-b", "base", "--junit", "good.prof", "good.prof")
        outcome = self.execute(PROF, "baseline", "-o", "good.prof", "good.prof")
        self.assert_refused(outcome, 2, "is a capture")

    def test_a_baseline_reads_as_editors_save_it(self):
        text = (self.folder / "base").read_text()
        saved = "\ufeff" + text.replace("\n", " \r\n\r\n# a remark\r\n").replace("  ", "\t")
        (self.folder / "saved").write_bytes(saved.encode())
        worse = self.budget("worse.prof", "mix=11")
        self.check(0, "-b", "saved", "good.prof")
        self.assertEqual(*(self.regressions("-b", name, worse) for name in ("saved", "base")))

    def test_a_bad_line_is_named(self):
        lines = (self.folder / "base").read_text().splitlines()
        for bad, pattern in ("<<<<<<< HEAD", "conflict"), ("allocs many", "many"), ("x 1", "'x'"):
            (self.folder / "bad").write_text("\n".join([*lines[:6], bad, *lines[6:]]))
            self.assert_unjudged(rf"bad:7\b.*{pattern}", "-b", "bad", "good.prof")


class GateOutputs(Gating):
    LABEL = 'a<b>&"c"|`d`,%0A\x1b[31m\n::error::e'

    def setUp(self):
        super().setUp()
        self.baseline(self.budget("old.prof", "", self.LABEL), self.budget("fine.prof", "", "fine"))
        new = self.budget("new.prof", "greet=2", self.LABEL)
        self.arguments = "-b", "base", "--root", build("programs/budget.c").source.parent, new
        self.line = line_with(SOURCE, "// greeting")

    def test_junit(self):
        self.check(1, "--junit", "out.xml", *self.arguments)
        suite = ElementTree.parse(self.folder / "out.xml").find("testsuite")
        self.assertEqual([suite.get(key) for key in ("tests", "failures", "skipped")], [*"211"])
        case = suite.find("testcase[failure]")
        self.assertTrue(case.get("name").startswith('a<b>&"c"|`d`'))
        self.assertEqual((case.get("file"), case.get("line")), ("budget.c", str(self.line)))
        self.check(2, "--junit", "out.xml", "-b", "base", "absent.prof")
        error = ElementTree.parse(self.folder / "out.xml").find(".//error")
        self.assertIn("absent.prof", error.get("message"))

    def test_markdown(self):
        require("cmark-gfm")
        self.check(1, "--markdown", "out.md", *self.arguments)
        html = self.execute("cmark-gfm", "--unsafe", "-e", "table", "out.md").stdout
        page = ElementTree.fromstring(f"<page>{html.replace('<br>', '')}</page>")
        name, place, _ = ("".join(cell.itertext()) for cell in page.iter("td"))
        self.assertTrue(name.startswith('a<b>&"c"|`d`'))
        self.assertEqual(place, f"budget.c:{self.line}")

    def test_github_gets_one_command_for_each_regression(self):
        count = len(self.regressions(*self.arguments))
        text = self.check(1, *self.arguments, env={"GITHUB_ACTIONS": "true"}).stdout
        commands = re.findall(r"^\s*::.*", text, flags=re.M)
        self.assertEqual(len(commands), count)
        self.assertTrue(commands[0].startswith(f"::error file=budget.c,line={self.line},title="))
        self.assertIn("%250A", commands[0])
        self.assertNotIn("\x1b", text)
        self.assertNotRegex(self.check(1, *self.arguments).stdout, r"(?m)^\s*::")

    def test_the_suggested_command_accepts_the_change(self):
        command = self.check(1, *self.arguments).stdout.partition("If this is intended: ")[2]
        self.execute("sh", "-c", command, env={"PATH": f"{PROF.parent}:/bin"})
        self.check(0, *self.arguments)
