"""Time off the CPU goes to the stack that waited, and agrees with what the program measures."""

import os
import signal
import time

from harness import EndToEnd, require, stop_process
from program import build, steps

MS = 1_000_000
WAYS = "in_sleep in_fread in_alloca in_poll in_socket in_file_lock in_futex in_join in_waitpid"
GO_NAP = """package main

import "syscall"

func main() { syscall.Nanosleep(&syscall.Timespec{Nsec: 300e6}, nil) }
"""


def sleeper(ways, variant="sleeper"):
    return [build("programs/sleeper.c").folder / variant, *ways.split()]


class Waits(EndToEnd):
    def record(self, *command):
        outcome = self.execute(*command)
        self.assertEqual(outcome.status, 0, outcome.stderr)
        return {way: int(ns) for way, ns in map(str.split, outcome.stdout.splitlines())}

    def assert_as_measured(self, truth, tolerance=0.1):
        first = f"--process={self.capture.json()['processes'][0]['pid']}"
        for way, ns in truth.items():
            figure = self.capture.figure("wait", f"_start;...;main;{way}", first)
            self.assertAlmostEqual(figure / MS, ns / MS, delta=tolerance * ns / MS, msg=way)

    def test_each_kind_of_wait_has_its_stack_and_its_time(self):
        self.assert_as_measured(self.record(*self.profiled, *sleeper(WAYS + " in_depth")))
        self.assertGreater(
            self.capture.figure("wait", "in_depth;" + "descend;" * 1001 + "usleep"), 0
        )

    def test_a_wait_in_vfork_has_its_callers(self):
        self.assert_as_measured(self.record(*self.profiled, *sleeper("in_vfork")), tolerance=0.5)

    def test_causes_name_the_pipe_the_socket_and_the_file(self):
        self.record(*self.profiled, *sleeper("in_fread in_socket in_file_lock"))
        report = self.capture.ask("report", "--json")
        for thing in "a pipe", r"TCP 127\.0\.0\.1:\d+", "/lock file":
            self.assertRegex(report, thing)

    def test_it_takes_neither_perf_nor_a_wrapper_nor_a_hook(self):
        denied = build("programs/deny_perf.c").path, "eperm"
        for wrapper, variant in (
            ([*denied, *self.profiled], "sleeper"),
            ([*denied, *self.preloaded], "sleeper"),
            ([*self.profiled[:-1], "--cpu=off", "--heap=off"], "static"),
        ):
            self.assert_as_measured(self.record(*wrapper, *sleeper("in_fread in_futex", variant)))

    def test_code_that_needs_its_frame_pointer_unwinds_without_it(self):
        for variant in "unoptimized", "with-frame-pointers", "clang":
            ways = "in_poll in_alloca in_futex"
            self.assert_as_measured(self.record(*self.profiled, *sleeper(ways, variant)))
            self.assertEqual(
                self.capture.figure("wait", "main;in_alloca;read_over_old_frames"),
                self.capture.figure("wait", "read_over_old_frames"),
            )

    def test_go_has_no_stale_frames(self):
        require("go")
        (self.folder / "nap.go").write_text(GO_NAP)
        built = self.execute("go", "build", "nap.go", env={"HOME": self.folder})
        self.assertEqual(built.status, 0, built.stderr)
        self.record(*self.profiled, "./nap")
        for frames in (
            "main.main;syscall.Nanosleep;syscall.Syscall;syscall.RawSyscall6",
            "runtime.stopm;...;runtime.notesleep;runtime.futexsleep",
        ):
            self.assertGreater(self.capture.figure("wait", frames), 0, frames)

    def test_sleeps_far_shorter_than_the_looks_add_up(self):
        if os.environ.get("PROF_TEST_EMULATED"):
            self.skipTest("the emulator's cores take turns, so few looks end within such a sleep")
        truth = self.record(*self.profiled, *sleeper("in_short_sleeps"))["in_short_sleeps"]
        placed = self.capture.figure("wait", "main;in_short_sleeps")
        self.assertGreater(placed, truth / 2)
        self.assertAlmostEqual(
            placed + self.capture.figure("wait", "[unknown]"), truth, delta=truth / 5
        )

    def test_threads_that_come_and_go_between_looks_keep_their_time(self):
        truth = self.record(*self.profiled, *sleeper("in_brief_threads"))["brief"]
        threads = self.capture.json()["processes"][0]["threads"][1:]
        self.assertAlmostEqual(sum(t["totals"]["wait"] for t in threads), truth, delta=truth / 4)

    def test_a_wait_for_a_lock_that_no_look_found_is_in_one_row(self):
        self.record(*self.profiled, *sleeper("in_brief_contention"))
        report = self.capture.json()
        rows = sum(row["ns"] for row in report["waits"] if row["kind"] in ("lock", "unknown"))
        threads = (thread["totals"] for thread in report["processes"][0]["threads"])
        self.assertLessEqual(rows, sum(max(each["wait"], each["lock-wait"]) for each in threads))
        self.assertGreaterEqual(rows, report["coverage"]["wait"]["unknown"])

    def test_stacks_are_found_after_the_first_thread_has_ended(self):
        self.record(*self.profiled, *sleeper("in_orphan"))
        self.assertGreater(self.capture.figure("wait", "outlive_main;usleep"), 250 * MS)

    def test_waiting_for_a_cpu_is_told_apart(self):
        asleep = self.record(*self.profiled, *sleeper("in_queue"))["in_queue"]
        self.assertGreater(self.capture.figure("wait", "[runnable]"), 450 * MS - asleep)
        self.assertLess(self.capture.figure("wait", "in_queue"), asleep + 30 * MS)

    def test_wall_is_the_time_that_a_thread_lived(self):
        self.record(*self.profiled, *sleeper("in_sleep in_short_sleeps"))
        process = self.capture.json()["processes"][0]
        lived = process["end_ns"] - process["start_ns"]
        self.assertAlmostEqual(process["totals"]["wall"], lived, delta=lived / 10 + 30 * MS)

    def test_a_process_that_may_not_be_looked_into_has_its_time_and_a_gap(self):
        if os.geteuid() == 0:
            self.skipTest("root may look into any process")
        truth = self.record(*self.profiled, *sleeper("in_hiding"))["in_hiding"]
        self.assertAlmostEqual(self.capture.figure("wait", "[unknown]"), truth, delta=truth / 10)
        self.assertEqual(self.capture.gaps(), ["untraceable"])

    def test_a_stopped_process_is_said_to_be_so(self):
        process = self.start(*self.profiled, *steps("pid churn=300000000"))
        pid = int(process.read_line())
        stop_process(pid)
        time.sleep(0.3)
        os.kill(pid, signal.SIGKILL)
        process.finish()
        self.assertRegex(self.capture.ask("report", "--json"), "stopped")

    def test_a_wait_that_ends_before_a_normal_exit_is_no_stall(self):
        for command, kinds in (
            (sleeper("in_company"), ["signal"]),
            (sleeper("in_sleep", "static"), []),
            (steps("sleep-ms=200 exec"), []),
        ):
            self.assertEqual(self.execute(*self.profiled, *command).status, 0)
            self.assertEqual([stall["kind"] for stall in self.capture.json()["stalls"]], kinds)

    def test_off_gives_null_and_not_zero(self):
        self.record(*self.profiled[:-1], "--waits=off", *sleeper("in_sleep"))
        totals = self.capture.json()["totals"]
        self.assertEqual({totals[name] for name in ("wait", "wall", "lock-wait")}, {None})
