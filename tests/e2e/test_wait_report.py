"""The summary names what held a program up, with the times that the program measured itself."""

import os
import re
import signal
import time

from hanging import Hanging
from harness import PROF, PROF_RUN, PROFD, EndToEnd, process_state, require, wait_for
from program import HERE, build, steps

CROWD = HERE / "programs/crowd.c"
NS_IN = {"s": 1e9, "ms": 1e6}
LENGTH = r" +([\d.]+) (m?s)  "


def line_of(mark):
    lines = CROWD.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))


class Findings(EndToEnd):
    def record(self, *command, options=()):
        outcome = self.execute(PROF_RUN, "-o", self.capture.path, *options, "--", *command)
        self.assertEqual(outcome.status, 0, outcome.stderr)
        return outcome

    def record_crowd(self, compiler="cc -O2", options=()):
        require(compiler.split()[0])
        built = self.execute(*compiler.split(), "-g", CROWD, "-o", "crowd", "-pthread")
        self.assertEqual(built.status, 0, built.stderr)
        return self.record("./crowd", options=options)

    def assert_lock_then_read(self, compiler, options=()):
        outcome = self.record_crowd(compiler, options)
        summary = outcome.stderr
        release = line_of("C++ releases" if "++" in compiler else "C releases")
        findings = re.search(
            r"\nWAITING .*4 idle threads hidden.*\n"
            rf"{LENGTH}lock cache_mu, \d+ waits, worst .* cache_refresh.*\n"
            rf" +held by cache_refresh\S* crowd\.c:{release}, across .* of sleep.*\n"
            rf"{LENGTH}read of a pipe +load_config\S* crowd\.c:{line_of('reads')} < main\n",
            summary,
        )
        self.assertTrue(findings, summary)
        shown = (float(findings[i]) * NS_IN[findings[i + 1]] for i in (1, 3))
        for figure, truth in zip(shown, map(int, outcome.stdout.split())):
            self.assertAlmostEqual(figure, truth, delta=truth / 10, msg=summary)
        self.assertNotIn("idler", summary.partition("\nCPU")[0])
        self.assertLessEqual(len(summary.splitlines()), 28, summary)
        return summary

    def test_the_lock_and_the_read_come_first(self):
        summary = self.assert_lock_then_read("cc -O2")
        self.assertRegex(summary, r"\nMostly waiting: on the lock cache_mu and on a read of a pipe")

    def test_with_a_child_that_feeds_and_a_semaphore(self):
        self.assert_lock_then_read("cc -O0 -DFEEDER=CHILD -DIDLE=SEMAPHORE -DHOLD_MS=40")

    def test_with_workers_that_nap_until_they_are_joined(self):
        self.assert_lock_then_read("cc -O2 -DIDLE=NAP")

    def test_in_cxx_with_workers_in_pause_and_without_perf(self):
        self.assert_lock_then_read("c++ -x c++ -O2 -DIDLE=PAUSE -DHOLD_MS=4", ["--cpu=timer"])

    def test_in_unoptimised_cxx_without_the_heap(self):
        self.assert_lock_then_read("c++ -x c++ -O0 -DREAD_MS=700", ["--heap=off"])

    def test_a_static_program_has_waits_and_no_lock_figures(self):
        self.record_crowd("cc -O2 -static")
        report = self.capture.json()
        self.assertEqual((report["totals"]["lock-wait"], report["locks"]), (None, None))
        self.assertEqual(
            [(row["kind"], row["function"]) for row in report["waits"][:2]],
            [("mutex", "cache_refresh"), ("read", "load_config")],
        )
        self.assert_refused(self.execute(PROF, "report", "--locks", "run.prof"), 2, "static")

    def test_every_way_of_reading_agrees(self):
        self.record_crowd()
        report = self.capture.json("--metric", "wait")
        totals, idle = report["totals"], report["coverage"]["wait"]["idle"]
        self.assertEqual(totals["wall"], totals["cpu"] + totals["wait"])
        for metric in "wait", "wall", "lock-wait", "lock-hold":
            self.assertEqual(sum(ns for _, ns in self.capture.folded(metric)), totals[metric])
            halves = (self.capture.json(side, "0.3s")["totals"] for side in ("--from", "--to"))
            self.assertEqual(sum(half[metric] for half in halves), totals[metric])
            listing = self.execute(PROF, "annotate", "-m", metric, "run.prof", "cache_refresh")
            self.assertIn("pthread_mutex_", listing.stdout, listing.stderr)
        self.assertEqual(sum(part["wait"] for part in report["activity"]), totals["wait"])
        threads = report["processes"][0]["threads"]
        self.assertEqual(sum(thread["totals"]["wait"] for thread in threads), totals["wait"])
        self.assertEqual(sum(lock["ns"] for lock in report["locks"]), totals["lock-wait"])
        self.assertEqual(self.capture.json("--no-idle")["totals"]["wait"], totals["wait"] - idle)
        for section in "--summary", "--waits", "--sites", "--top-down":
            arguments = "report", "--metric", "wait", section
            self.assertNotRegex(self.capture.ask(*arguments), r"\d m?s .* idler")
            self.assertRegex(self.capture.ask(*arguments, "--idle"), r"\d m?s .* idler")

    def test_a_shell_that_waits_for_its_child_is_not_the_cause(self):
        self.record("sh", "-c", "sleep 0.3; true")
        rows = [(row["kind"], row["role"]) for row in self.capture.json()["waits"]]
        self.assertEqual(rows[0], ("sleep", "cause"))
        self.assertIn(("child", "following"), rows)

    def test_waits_alone_cover_a_process(self):
        summary = self.record("sleep", "0.1", options=["--heap=off", "--cpu=off"]).stderr
        self.assertIn("COVERAGE  1 of 1 process, without the heap", summary)

    def test_without_a_record_of_waits_nothing_is_shown_as_zero(self):
        summary = self.record("sleep", "0.1", options=["--waits=off"]).stderr
        report = self.capture.json()
        self.assertNotIn("WAITING", summary)
        self.assertEqual({report["totals"][name] for name in ("wait", "wall", "lock-wait")}, {None})
        self.assertEqual({report[key] for key in ("waits", "locks", "stalls")}, {None})
        self.assert_refused(self.execute(PROF, "report", "--waits", "run.prof"), 2, "was off")


class Hangs(Hanging):
    def test_a_lock_cycle_is_named(self):
        summary = self.interrupt("cycle", signal.SIGINT, threads=3)
        self.assertRegex(
            summary, r"\nDeadlock: .*(accounts_mu and journal|journal_mu and accounts)"
        )
        self.assertRegex(
            summary, rf"\n{LENGTH}thread \d+: lock journal_mu +pay hang\.c:\d+\n +held"
        )
        self.assertRegex(summary, rf"\n{LENGTH}main thread: join of a thread +main hang\.c")
        report = self.capture.json()
        [[first, second]] = report["lock_cycles"]
        self.assertEqual((first["holder_tid"], second["holder_tid"]), (second["tid"], first["tid"]))
        self.assertEqual(
            {stall["function"] for stall in report["stalls"]}, {"pay", "audit", "main"}
        )

    def test_a_wait_for_a_lock_outlasts_a_pause(self):
        host = build("programs/hang.c").path, "self"
        process = self.start(PROF_RUN, "--paused", "-o", "run.prof", *host)
        pid = int(process.read_line())
        wait_for(lambda: process_state(pid) == "S", "the program to hang")
        for turn in "resume", "pause", "resume":
            time.sleep(0.3)
            self.assertEqual(self.execute(PROF, turn, "--pid", pid).status, 0)
        time.sleep(0.3)
        self.wait_until_stuck(self.capture, 1)
        os.kill(pid, signal.SIGKILL)
        self.assertIn("Deadlock: a thread waits for the lock accounts_mu", process.finish().stderr)
        report = self.capture.json()
        totals, recorded = report["totals"], report["duration_ns"] - report["coverage"]["paused_ns"]
        self.assertTrue(0.55e9 < totals["lock-wait"] <= recorded, (totals, recorded))
        self.assertEqual(totals["lock-hold"], totals["lock-wait"])
        self.assertEqual([lock["waits"] for lock in report["locks"]], [1])

    def test_a_thread_that_waits_for_itself(self):
        summary = self.interrupt("self", signal.SIGKILL)
        self.assertIn("Deadlock: a thread waits for the lock accounts_mu, which it holds", summary)

    def test_a_holder_that_has_exited(self):
        summary = self.interrupt("exited", signal.SIGTERM)
        self.assertIn("the lock accounts_mu, whose holder has exited.", summary)
        self.assertEqual(self.capture.json()["lock_cycles"], [])

    def test_a_read_that_never_ends_is_no_deadlock(self):
        summary = self.interrupt("read", signal.SIGTERM)
        self.assertRegex(summary, rf"\nSTUCK .*\n{LENGTH}main thread: read of a pipe +listen_in")
        self.assertNotIn("Deadlock", summary)

    def test_a_crash_is_no_hang(self):
        self.assertNotIn("STUCK", self.interrupt("read", signal.SIGSEGV))

    def test_nor_is_any_other_end_that_a_program_brings_on_itself(self):
        for number in signal.SIGABRT, signal.SIGPIPE, signal.SIGTRAP:
            self.assertNotIn("STUCK", self.interrupt("read", number))
            self.capture.path.unlink()
        outcome = self.execute(PROF_RUN, "-o", "run.prof", *steps("sleep-ms=300 _exit=255"))
        self.assertEqual(outcome.status, 255)
        self.assertNotIn("STUCK", outcome.stderr)

    def test_a_stopped_collector_leaves_the_cycle(self):
        socket = self.folder / "socket"
        daemon = self.start(PROFD, "--socket", socket, "--dir", self.folder)
        wait_for(socket.exists, "profd to listen")
        host = [build("programs/hang.c").path, "cycle"]
        self.start(PROF_RUN, "--socket", socket, "-o", "run.prof", *host).read_line()
        self.wait_until_stuck(self.capture, 3)
        daemon.terminate()
        daemon.finish()
        self.assertRegex(self.capture.ask("report", "--summary"), r"(?s)\nDeadlock: .*\nSTUCK ")
