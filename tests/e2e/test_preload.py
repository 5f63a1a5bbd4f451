"""LD_PRELOAD alone is enough, and the capture is ready as soon as the shell goes on."""

import json
import os
import re

from harness import LIBRARY, PROF, Capture, EndToEnd, ending, require, wait_for, wait_until_ended
from program import steps

ROUNDS = 25


class Preload(EndToEnd):
    def assert_never_races(self, ending):
        script = '"$@" >/dev/null; exec "$0" report --json run.prof'
        for count in range(1, ROUNDS + 1):
            command = steps(f"churn=20000 keep={count} {ending}")
            outcome = self.execute("sh", "-c", script, PROF, *self.preloaded, *command)
            self.assertEqual(outcome.status, 0, outcome.stderr)
            report = json.loads(outcome.stdout)
            self.assertEqual(
                (report["complete"], report["totals"]["allocs"], report["totals"]["live-allocs"]),
                (True, 20000 + count, count),
            )

    def test_a_report_straight_after_a_return_from_main_is_whole(self):
        self.assert_never_races("")

    def test_a_report_straight_after_underscore_exit_is_whole(self):
        self.assert_never_races("_exit=1")

    def test_a_report_straight_after_a_crash_is_whole(self):
        self.assert_never_races("crash")

    def test_a_report_straight_after_sigkill_is_whole(self):
        self.assert_never_races("raise=9")

    def test_success_past_the_hooks_is_known_before_the_parent_has_waited(self):
        if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (5, 17):
            self.skipTest("/proc does not tell before Linux 5.17")
        wait_until_ended(self.start(*self.preloaded, *steps("raw-exit")).pid)
        self.assertEqual(self.capture.json()["exit"], ending(0))

    def test_with_no_set_up_the_tree_gets_one_capture_and_one_summary(self):
        outcome = self.execute(*steps("keep=3 child=keep=40"), env={"LD_PRELOAD": LIBRARY})
        self.assert_ended(outcome, 0, "ok\nok\n")
        self.assertEqual(self.files(), [f"steps.{outcome.pid}.prof"])
        self.assertEqual(outcome.stderr.count("43 allocations"), 1, outcome.stderr)
        self.assertEqual(Capture(self.folder / self.files()[0]).figure("allocs", "keep"), 43)

    def test_a_kill_before_the_file_is_handed_over_leaves_no_empty_capture(self):
        require("strace")
        # The lock is the first thing after the file has been made.
        tracer = "strace", "-o/dev/null", "-einject=flock:signal=KILL", f"-ELD_PRELOAD={LIBRARY}"
        for env in {}, {"PROF_OUTPUT": "run.%p.prof"}:
            self.assertEqual(self.execute(*tracer, "true", env=env).status, -9)
            wait_for(lambda: not self.files(), "the empty file to go")

    def test_a_setting_that_cannot_work_is_reported_and_the_program_runs(self):
        for setting, cause in (
            ("PROF_OUTPUT=absent/run.prof", "cannot write the capture absent/run.prof"),
            ("PROF_HEAP=most", "PROF_HEAP must be"),
            ("PROF_SOCKET=absent.sock", "cannot reach a collector at absent.sock"),
        ):
            with self.subTest(setting):
                outcome = self.execute(*self.preloaded, setting, *steps("child=keep=1 exit=3"))
                self.assert_ended(outcome, 3)
                self.assert_one_line(outcome.stderr, f"{cause}.*without the profiler")
                self.assertEqual(self.files(), [])
