"""When the program or the collector comes to grief, the other carries on and the capture opens."""

import contextlib
import json
import os
import resource
import signal
import time
from pathlib import Path

from harness import (
    PROF,
    PROF_RUN,
    EndToEnd,
    ending,
    in_shell,
    preloaded_endings,
    process_state,
    stop_process,
    wait_for,
    wait_until_ended,
)
from program import steps

# More than a ring holds, so the program has to notice that nobody is reading.
GOES_ON = "churn=1000000 child=keep=1 exit=3"
FILE_SIZE_LIMITED = in_shell('ulimit -f 8; exec "$@"')


def open_files(pid):
    with contextlib.suppress(OSError):
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                yield os.readlink(link)


def holders(path):
    return [int(pid) for pid in os.listdir("/proc") if pid.isdigit() and path in open_files(pid)]


def socket_files(pid):
    links = set(open_files(pid))
    rows = (line.split() for line in Path("/proc/net/unix").read_text().splitlines())
    return {Path(row[-1]) for row in rows if f"socket:[{row[6]}]" in links and row[-1][0] == "/"}


class Troubles:
    """Each test runs under prof-run and with LD_PRELOAD."""

    def run_steps(self, script):
        return self.execute(*self.wrapper(), *steps(script))

    def start_paused(self, script):
        """Returns the program and its collector, once 50 kept blocks are on disk."""
        program = self.start(*self.wrapper(), *steps(f"keep=50 pause {script}"))
        self.assertEqual(program.read_line(), "paused")
        self.capture.wait_for_live_bytes(5000)
        (collector,) = holders(str(self.capture.path.resolve()))
        return program, collector

    def assert_went_on_alone(self, program, cause):
        outcome = program.finish()
        self.assert_ended(outcome, 3)
        self.assert_one_line(outcome.stderr, f"{cause}.*incomplete")

    def assert_incomplete_but_readable(self):
        self.assertFalse(self.capture.json()["complete"])
        self.assertEqual(self.capture.figure("allocs", "keep"), 50)
        self.assertIn("incomplete", self.capture.ask("report").lower())

    def test_every_allocation_before_a_sudden_end_is_counted(self):
        for last_step, status in (
            ("raise=9", -9),
            ("crash", -11),
            ("_exit=5", 5),
            ("exec exit=6", 6),
        ):
            with self.subTest(last_step):
                self.assert_ended(self.run_steps(f"churn=300000 keep=77 {last_step}"), status, "")
                report = self.capture.json()
                self.assertTrue(report["complete"])
                self.assertEqual(report["totals"]["allocs"], 300077)
                self.assertEqual(report["totals"]["live-bytes"], 7700)
                self.assertIn(report["exit"], self.endings(status))

    def test_the_program_survives_a_killed_collector(self):
        program, collector = self.start_paused(GOES_ON)
        for path in socket_files(collector):
            self.addCleanup(path.unlink, missing_ok=True)
        os.kill(collector, signal.SIGKILL)
        self.assert_went_on_alone(program, "collector was killed")
        self.assert_incomplete_but_readable()

    def test_the_program_survives_a_stopped_collector(self):
        program, collector = self.start_paused(GOES_ON)
        stop_process(collector)
        try:
            self.assert_went_on_alone(program, "collector did not respond")
        finally:
            os.kill(collector, signal.SIGCONT)
        wait_until_ended(collector)
        self.assert_incomplete_but_readable()
        self.assertIn("collector-stalled", self.capture.gaps())

    def test_a_collector_that_is_stopped_for_a_moment_loses_nothing(self):
        program, collector = self.start_paused("pid churn=1000000")
        stop_process(collector)
        try:
            program.resume()
            pid = program.read_line()
            wait_for(lambda: process_state(pid) == "S", "the program to fill its ring")
        finally:
            os.kill(collector, signal.SIGCONT)
        self.assert_ended(program.finish())
        self.assertEqual(self.capture.figure("allocs", "churn"), 1000000)
        self.assertTrue(self.capture.json()["complete"])

    def test_waiting_for_the_collector_is_the_profilers_own_time(self):
        def held_ns():
            program, collector = self.start_paused("pid churn=1000000")
            # Between two requests, the collector has looked at the program.
            for _ in range(2):
                self.execute(PROF, "mark", "--pid", program.pid, "looked")
            stop_process(collector)
            try:
                program.resume()
                pid = program.read_line()
                wait_for(lambda: process_state(pid) == "S", "the program to fill its ring")
                time.sleep(0.2)
            finally:
                os.kill(collector, signal.SIGCONT)
            self.assert_ended(program.finish())
            return self.capture.json()["coverage"]["wait"]["profiler"]

        # The stop may come in the middle of a look, which then takes the time for its own.
        self.assertTrue(any(held_ns() > 0.15e9 for _ in range(4)))

    def test_the_program_survives_a_capture_that_cannot_grow(self):
        program, collector = self.start_paused(GOES_ON)
        size = self.capture.path.stat().st_size + 10
        resource.prlimit(collector, resource.RLIMIT_FSIZE, (size, size))
        self.assert_went_on_alone(program, "cannot write the capture.*File too large")
        self.assert_incomplete_but_readable()

    def test_the_program_survives_a_disk_that_fills_up(self):
        (self.folder / "disk").mkdir()
        mounted = self.unshared("--mount", *in_shell('mount -t tmpfs -o size=4k none disk && "$@"'))
        wrapper = [str(word).replace("run.prof", "disk/run.prof") for word in self.wrapper()]
        script = '"$@"; status=$?; cp disk/run.prof .; exit $status'
        command = steps("child=keep=1 " * 1000 + "exit=3")
        outcome = self.execute(*mounted, *in_shell(script), *wrapper, *command)
        self.assert_ended(outcome, 3, "ok\n" * 1000)
        self.assert_one_line(outcome.stderr, "No space left on device.*incomplete")
        self.assertFalse(self.capture.json()["complete"])

    def assert_overwriting_harms_nobody(self, step):
        for seed in 0, 1, 2, 255:
            with self.subTest(seed=seed):
                program, collector = self.start_paused(f"{step}={seed} pause {GOES_ON}")
                program.resume()
                self.assertEqual(program.read_line(), "scribbled: yes")
                # A chance for the collector to meet the damage. Any order must be harmless.
                time.sleep(0.1)
                self.assert_ended(program.finish(), 3, "paused\nok\n")
                wait_until_ended(collector)
                report = self.capture.json()
                coverage = report["coverage"]
                self.assertIn(report["exit"], [ending(3), None])
                self.assertIn(coverage["lost_events"] or 0, range(3_000_000))
                if report["totals"]["allocs"] != 1000051:
                    self.assertFalse(report["complete"], coverage)
                    # A collector that had crashed could not give the reason.
                    self.assertTrue(coverage["gaps"], coverage)

    def test_a_program_that_overwrites_its_rings_harms_nobody(self):
        self.assert_overwriting_harms_nobody("scribble-rings")

    def test_a_program_that_overwrites_all_shared_memory_harms_nobody(self):
        self.assert_overwriting_harms_nobody("scribble")


class UnderProfRun(Troubles, EndToEnd):
    def wrapper(self):
        return self.profiled

    def endings(self, status):
        return [ending(status)]

    def test_the_program_survives_a_killed_prof_run(self):
        program, collector = self.start_paused("keep=5")
        program.kill()
        self.assert_ended(program.finish(), -signal.SIGKILL)
        wait_until_ended(collector)
        self.assertEqual(self.capture.figure("allocs", "keep"), 55)

    def test_a_full_device_is_refused_before_the_program_starts(self):
        outcome = self.execute(PROF_RUN, "-o", "/dev/full", *steps(""))
        self.assert_refused(outcome, 125, "/dev/full: No space left on device")

    def test_a_tiny_file_size_limit_is_refused_before_the_program_starts(self):
        outcome = self.execute(*FILE_SIZE_LIMITED, *self.profiled, *steps(""))
        self.assert_refused(outcome, 125, "ulimit -f")


class WhenPreloaded(Troubles, EndToEnd):
    def wrapper(self):
        return self.preloaded

    def endings(self, status):
        return preloaded_endings(status)

    def test_the_program_survives_a_full_device(self):
        outcome = self.execute(*self.preloaded, "PROF_OUTPUT=/dev/full", *steps(GOES_ON))
        self.assert_ended(outcome, 3)
        self.assert_one_line(outcome.stderr, "/dev/full: No space left on device")

    def test_the_program_survives_a_tiny_file_size_limit(self):
        outcome = self.execute(*FILE_SIZE_LIMITED, *self.preloaded, *steps(GOES_ON))
        self.assert_ended(outcome, 3)
        self.assert_one_line(outcome.stderr, "ulimit -f")


class CutCapture(EndToEnd):
    def test_a_capture_cut_anywhere_opens_as_incomplete_or_says_why_not(self):
        program = self.start(*self.profiled, *steps("keep=10 pause keep=20"))
        program.read_line()
        self.capture.wait_for_live_bytes(1000)
        program.finish()
        whole = self.capture.path.read_bytes()
        counts = []
        for size in sorted({*range(40), *range(0, len(whole), len(whole) // 100), len(whole) - 1}):
            self.capture.path.write_bytes(whole[:size])
            outcome = self.execute(PROF, "report", "--json", "run.prof")
            if outcome.status and not counts:
                self.assert_refused(outcome, 2, "run.prof")
                continue
            self.assertEqual(outcome.status, 0, f"cut at {size}: {outcome.stderr}")
            report = json.loads(outcome.stdout)
            self.assertFalse(report["complete"], f"cut at {size}")
            counts.append(report["totals"]["allocs"] or 0)
        self.assertEqual(counts, sorted(counts))
        self.assertIn(counts[-1], range(10, 31))
