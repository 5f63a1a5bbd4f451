"""Starting, stopping and pausing a recording, from the program and from outside."""

import sys
from pathlib import Path

from harness import LIBRARY, PROF, PROF_RUN, Capture, EndToEnd
from program import build

BURN_NS = 60e6


def script(steps, variant=""):
    return [f"{build('programs/lifetime.c').path}{variant}", *steps.split()]


def linked(steps):
    return ["env", "PROF_QUIET=1", "PROF_OUTPUT=run.prof", *script(steps, "-linked")]


class Lifetime(EndToEnd):
    def supervised(self, steps, *options):
        return [PROF_RUN, "-q", "-o", "run.prof", *options, *script(steps)]

    def assert_seen(self, times, capture=None, slack=0.5):
        """The capture has that many runs of seen(), and nothing of unseen()."""
        capture = capture or self.capture
        report = capture.json()
        self.assertEqual((report["complete"], report["coverage"]["gaps"]), (True, []))
        self.assertEqual(capture.figure("allocs", "seen"), 100 * times)
        self.assertEqual([pool["name"] for pool in report["pools"]], ["seen"])
        self.assertAlmostEqual(report["totals"]["cpu"] / BURN_NS, times, delta=slack)
        for metric in "allocs", "cpu":
            self.assertEqual(capture.figure(metric, "unseen"), 0, metric)
        self.assertEqual(capture.figure("wait", "unseen;usleep"), 0)
        return report

    def test_nothing_happens_until_it_is_asked_for(self):
        self.assert_ended(self.execute(*script("start ask stop")), stdout="not started\n0\nok\n")
        host = self.start(*linked("hold pause resume stop ask wait"))
        self.assertEqual((host.read_line(), host.read_line()), ("0", "paused"))
        own = Path(f"/proc/{host.pid}")
        self.assertIn("libprof.so", (own / "maps").read_text())
        self.assertNotIn("memfd", (own / "maps").read_text())
        self.assertEqual(len(list((own / "fd").iterdir())), 3)
        self.assertEqual(host.finish("\n").stderr, "")
        self.assertEqual(self.files(), [])

    def test_a_pause_leaves_out_heap_time_and_zones(self):
        for cpu in "auto", "timer":
            steps = "seen begin pause ask unseen child-unseen resume ask end child-seen"
            outcome = self.execute(*self.supervised(steps, f"--cpu={cpu}"))
            self.assert_ended(outcome, stdout="0\n1\nok\n")
            report = self.assert_seen(2)
            (pause,) = report["coverage"]["pauses"]
            self.assertEqual(pause["by_pid"], report["processes"][0]["pid"])
            self.assertEqual(pause["to_ns"] - pause["from_ns"], report["coverage"]["paused_ns"])
            self.assertGreater(report["coverage"]["paused_ns"], 2 * BURN_NS)
            self.assertRegex(self.capture.ask("report"), r"PAUSED for .*; the figures are of")
            self.assertEqual(report["processes"][1]["totals"]["cpu"], 0)
            self.assertNotIn("cpu >", self.capture.ask("report"))
        zones = self.capture.json()["zones"]
        self.assertEqual([(zone["name"], zone["count"]) for zone in zones], [("seen", 2)])

    def test_the_zones_of_new_threads_know_of_pauses(self):
        self.assert_ended(self.execute(*self.supervised("pause peekers resume visitors")))
        zones = self.capture.json()["zones"]
        self.assertEqual([(zone["name"], zone["count"]) for zone in zones], [("visit", 300)])

    def test_what_a_pause_hides_is_not_said_to_be_missing(self):
        self.assert_ended(self.execute(*self.supervised("begin send pause resume receive end")))
        text = self.capture.ask("report", "--zones", "--flows", "--pools")
        self.assertIn("ZONES     none that lay outside the pauses", text)
        self.assertIn("POOLS     none was used outside the pauses", text)
        self.assertRegex(text, r"letter\s+\(1\s+met\s+a\s+pause\s+or\s+never\s+ended\)")

    def test_a_zone_without_heap_samples_has_no_zeros(self):
        options = "--heap=sampled", "--sample-bytes=64M", "--sample-seed=1"
        self.assert_ended(self.execute(*self.supervised("begin hold end", *options)))
        self.assertRegex(self.capture.ask("report", "--zones"), r"- +-  across\n")

    def test_a_counter_leaves_a_pause_at_its_latest_value(self):
        self.assert_ended(
            self.execute(*self.supervised("count pause count count resume pause count"))
        )
        (level,) = self.capture.json()["counters"]
        self.assertEqual([level[key] for key in ("count", "lowest", "last")], [2, 1, 3])

    def test_blocks_across_a_pause_are_never_falsely_live(self):
        for heap in "--heap=exact", "--heap=sampled --sample-bytes=1":
            steps = "hold pause release hold resume release"
            self.assert_ended(self.execute(*self.supervised(steps, *heap.split())))
            self.assertEqual(self.capture.figure("allocs", "hold"), 100)
            self.assertEqual(self.capture.figure("live-bytes", "hold"), 0)
            self.assertEqual(self.capture.gaps(), [])

    def test_what_only_an_unrecorded_block_points_to_is_no_leak(self):
        for command in (
            self.supervised("pause anchor resume hang lose", "--leaks=on"),
            self.supervised("anchor start hang lose", "--leaks=on", "--paused"),
            self.supervised("anchor hang lose pause anchor", "--leaks=on"),
            self.supervised("anchor hang lose hold pause release lose resume", "--leaks=on"),
            ["env", "PROF_LEAKS=on", *linked("anchor start hang lose")],
            ["env", "PROF_LEAKS=on", *linked("start anchor hang lose stop anchor")],
        ):
            self.assert_ended(self.execute(*command))
            self.assertEqual(self.capture.figure("live-allocs", "hang"), 100, command)
            leaked = self.capture.json()["totals"]["leaked-allocs"]
            self.assertEqual(self.capture.figure("leaked-allocs", "lose"), leaked, command)
            self.assertTrue(90 <= leaked <= 100, (command, leaked))

    def test_pauses_show_in_a_merge_a_diff_and_an_export(self):
        paths = []
        for name in "first.prof", "second.prof":
            self.assert_ended(self.execute(*self.supervised("hold pause hold resume hold")))
            paths.append(self.capture.path.rename(self.folder / name))
        self.execute(PROF, "merge", "-o", self.capture.path, *paths)
        first, second = (Capture(path).json()["coverage"]["paused_ns"] for path in paths)
        both = self.capture.json()
        self.assertEqual(both["coverage"]["paused_ns"], first + second)
        self.assertEqual(
            [pause["by_pid"] for pause in both["coverage"]["pauses"]],
            [process["pid"] for process in both["processes"]],
        )
        self.assertEqual(self.capture.figure("allocs", "hold"), 400)
        self.assertEqual(self.execute(PROF, "diff", *paths).stdout.count("PAUSED for"), 2)
        outcome = self.execute(PROF, "export", "--format", "callgrind", paths[0])
        self.assertIn("PAUSED for", outcome.stdout)
        self.assertIn("recording was paused", outcome.stderr)

    def test_a_run_that_is_never_resumed_has_no_figures(self):
        self.assert_ended(self.execute("env", "PROF_PAUSED=1", *self.preloaded, *script("hold")))
        self.assertEqual(set(self.capture.json()["totals"].values()), {None})
        self.assertIn("PAUSED all the time", self.capture.ask("report"))

    def test_it_is_controlled_from_outside(self):
        host = self.start(*self.supervised("unseen wait seen wait hold wait unseen", "--paused"))
        for command in ["resume"], ["mark", "half", "way"], ["pause"]:
            self.assertEqual(host.read_line(), "paused")
            outcome = self.execute(PROF, *command, "--pid", host.pid)
            self.assertEqual((outcome.status, outcome.stderr), (0, ""))
            if command == ["pause"]:
                again = self.execute(PROF, "pause", "--pid", host.pid)
                self.assert_refused(again, 0, "was paused already")
                self.assert_refused(self.execute(PROF, "mark", "--pid", host.pid), 2, "no text")
            host.resume()
        self.assert_ended(host.finish())
        pauses = self.assert_seen(1)["coverage"]["pauses"]
        self.assertEqual([pause["by_pid"] for pause in pauses], [None, None])
        self.assertEqual(self.capture.json("--from", "half way")["totals"]["allocs"], 100)

    def test_a_stop_leaves_a_whole_capture_and_a_new_start_adds_to_it(self):
        steps = "hold begin unseen start release end seen stop wait unseen start seen stop unseen"
        host = self.start(*linked(steps))
        self.assertEqual(host.read_line(), "paused")
        self.assert_seen(1)
        self.assert_ended(host.finish("\n"))
        self.assertEqual(self.assert_seen(2)["exit"]["code"], 0)

    def test_start_and_stop_bracket_a_region_under_prof_run(self):
        self.assert_ended(
            self.execute(*self.supervised("unseen start seen stop unseen", "--paused"))
        )
        self.assert_seen(1)

    def test_a_late_start_takes_in_the_threads_that_are_there(self):
        self.assert_ended(self.execute(*linked("hire order start order stop order")))
        self.assert_seen(1, slack=0.9)
        self.assertGreater(self.capture.figure("cpu", "obey;seen"), 0)

    def test_children_are_followed_and_do_not_stop_their_parent(self):
        self.assert_ended(self.execute(*linked("start child-stop child-bracket seen stop")))
        self.assertEqual(len(self.assert_seen(2)["processes"]), 3)

    def test_a_child_that_starts_by_itself_has_its_own_capture(self):
        self.assert_ended(self.execute("env", "PROF_QUIET=1", *script("child-bracket", "-linked")))
        (name,) = self.files()
        self.assert_seen(1, Capture(self.folder / name))

    def test_a_start_that_fails_says_why(self):
        outcome = self.execute("env", "PROF_OUTPUT=no/run.prof", *script("start", "-linked"))
        self.assert_ended(outcome, stdout="not started\nok\n")
        self.assert_one_line(outcome.stderr, "no/run.prof")

    def test_calls_that_race_with_start_stop_and_exit_are_harmless(self):
        for command in 3 * [linked("chatter flicker start"), self.supervised("chatter flicker")]:
            outcome = self.execute(*command)
            self.assertEqual((outcome.status, outcome.stdout, outcome.stderr), (0, "ok\n", ""))
            report = self.capture.json()
            self.assertTrue(report["complete"])
            self.assertLessEqual(set(self.capture.gaps()), {"unbalanced"})
            self.assertLessEqual(self.capture.figure("live-allocs", "chatter"), 2)

    def test_python_can_open_the_library_and_start(self):
        code = f"""import ctypes
prof = ctypes.CDLL("{LIBRARY}")
assert prof.prof_start() == 0
prof.prof_pool_alloc(b"rows", None, ctypes.c_void_p(64), ctypes.c_size_t(24))
prof.prof_stop()
print("ok")"""
        environment = {"PROF_OUTPUT": "run.prof", "PROF_QUIET": 1}
        self.assert_ended(self.execute(sys.executable, "-c", code, env=environment))
        report = self.capture.json()
        self.assertEqual(self.capture.gaps(), ["loaded-late"])
        self.assertIsNone(report["totals"]["allocs"])
        self.assertEqual(report["pools"][0]["totals"]["live-bytes"], 24)
        self.assertEqual(self.capture.json("--pool", "rows")["totals"]["live-bytes"], 24)
