"""CPU samples land on the right stacks, and add up with the rest to what the kernel charged."""

import functools
import os
import resource
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from harness import PROF_RUN, ROOT, SOFT_LIMITS, Capture, EndToEnd, require, run, stop_process
from program import build, steps

MS = 1_000_000
WORKLOADS = ROOT / "bench" / "workloads"


def burn(script, variant="burn"):
    return [build("programs/burn.c").folder / variant, *script.split()]


def denied(how):
    return [build("programs/deny_perf.c").path, how]


@functools.cache
def why_no_perf():
    with tempfile.TemporaryDirectory() as folder:
        return run([PROF_RUN, "-q", "--cpu=perf", "true"], cwd=folder).stderr


class Cpu(EndToEnd):
    def record(self, command, *options, wrapper=None, **process_options):
        wrapper = wrapper or [*self.profiled[:-1], *options]
        outcome = self.execute(*wrapper, *command, env={"PROF_CPU": self.source}, **process_options)
        self.assertEqual(outcome.status, 0, outcome.stderr)
        return outcome.stdout.split()

    def coverage(self):
        return self.capture.json()["coverage"]["cpu"]

    def assert_spent(self, frames, ms, *options):
        figure = self.capture.figure("cpu", frames, *options)
        self.assertAlmostEqual(figure / MS, ms, delta=ms / 4, msg=frames)

    def assert_adds_up(self):
        report = self.capture.json()
        cpu = report["coverage"]["cpu"]
        charged = sum(p[key] or 0 for p in report["processes"] for key in ("user_ns", "system_ns"))
        self.assertEqual(cpu["source"], self.source)
        self.assertEqual(cpu["charged"], charged)
        self.assertEqual(sum(ns for _, ns in self.capture.folded("cpu")) + cpu["profiler"], charged)
        return charged


class EitherSource:
    def test_time_goes_to_every_thread_and_child_and_none_to_sleep(self):
        script = "spin=300 sleep=100 thread=200 fork=200 child=descend=20"
        for wrapper in self.profiled, self.preloaded:
            self.record(burn(script), wrapper=wrapper)
            self.assert_spent("_start;...;main;spin", 300)
            self.assert_spent("thread_main;in_thread", 200, "--thread=spinner")
            self.assert_spent("main;in_fork", 200)
            self.assert_spent("main;" + "descend;" * 21 + "at_depth", 200)
            self.assertLess(self.capture.figure("cpu", "usleep"), 10 * MS)
            self.assertEqual(
                [len(p["threads"]) for p in self.capture.json()["processes"]], [2, 1, 1]
            )
            self.assert_adds_up()

    def test_stacks_cross_signal_frames_and_the_vdso(self):
        self.record(burn("handler clock=200"))
        self.assert_spent("main;...;raise;...;handle;in_handler", 200)
        self.assert_spent("main;read_clock", 200)

    def test_a_library_that_takes_the_place_of_another_has_its_own_names(self):
        folder = build("programs/burn.c").folder
        self.record(burn(f"in_first_plugin={folder}/first.so in_second_plugin={folder}/second.so"))
        self.assert_spent("main;...;in_first_plugin", 150)
        self.assert_spent("main;...;in_second_plugin", 150)

    def test_a_program_that_deletes_itself_keeps_its_names(self):
        for wrapper in self.profiled, self.preloaded:
            copy = shutil.copy(burn("")[0], self.folder)
            self.record([copy, "unlink", "spin=200"], wrapper=wrapper)
            self.assert_spent("_start;...;main;spin", 200)

    def test_processes_too_brief_for_a_sample_are_in_the_total(self):
        for variant in "burn", "static":
            charged = int(self.record(burn("brief-forks=400 charged", variant))[0])
            self.assertAlmostEqual(self.assert_adds_up(), charged, delta=charged / 20)

    def test_children_whose_end_no_hook_sees_count_once(self):
        command = f"system=exec {burn('', 'static')[0]} spin=30 >/dev/null"
        charged = int(self.record([*burn(""), command, "charged"])[0])
        self.assertAlmostEqual(self.assert_adds_up(), charged, delta=charged / 20)

    def test_time_from_before_the_recording_is_left_out(self):
        spend = 'i=0; while [ $i -lt 300000 ]; do i=$((i + 1)); done; exec "$@"'
        self.record(burn("spin=100"), wrapper=["sh", "-c", spend, "sh", *self.preloaded])
        self.assertAlmostEqual(self.assert_adds_up() / MS, 100, delta=25)

    def test_a_killed_program_keeps_its_samples(self):
        for wrapper in self.profiled, self.preloaded:
            outcome = self.execute(
                *wrapper, *burn("spin=200 raise=9"), env={"PROF_CPU": self.source}
            )
            self.assertEqual(outcome.status, -signal.SIGKILL)
            self.assert_spent("main;spin", 200)
            self.assert_adds_up()

    def test_the_profilers_time_is_not_the_hosts(self):
        self.record(burn("churn=600"), "--heap=off")
        without = self.coverage()["profiler"]
        self.record(burn("churn=600"))
        self.assertGreater(self.coverage()["profiler"], without)
        self.assertGreater(self.capture.figure("cpu", "main;churn;..."), 0)
        self.assertGreater(self.capture.figure("cpu", "churn;malloc"), 0)
        self.assertNotRegex(str(self.capture.folded("cpu")), "heap_note|libprof|profiler")
        self.assert_adds_up()

    def test_the_start_of_each_agent_is_the_profilers_time(self):
        self.record(["sh", "-c", "for i in $(seq 200); do /bin/true; done"], "--heap=off")
        self.assertGreater(self.coverage()["profiler"], 200 * 20_000)

    def test_the_frequency_sets_the_number_of_samples(self):
        self.record(burn("spin=600"), "--frequency=50")
        self.assertAlmostEqual(self.coverage()["samples"], 30, delta=6)
        self.assert_spent("main;spin", 600)

    def test_a_process_in_a_new_pid_namespace_is_one_with_its_samples(self):
        self.record([*self.unshared("--pid", "--fork"), *burn("thread=200 fork=200")])
        self.assert_spent("thread_main;in_thread", 200, "--thread=spinner")
        self.assert_spent("main;in_fork", 200)
        self.assertEqual([len(p["threads"]) for p in self.capture.json()["processes"]], [1, 2, 1])

    def test_nearly_all_stacks_of_real_programs_reach_the_entry(self):
        require("g++")
        require("sqlite3")
        for command in (
            ["g++", "-O1", "-S", WORKLOADS / "templates.cc", "-o", "t.s"],
            [sys.executable, WORKLOADS / "objects.py"],
            ["sqlite3", ":memory:", f".read '{WORKLOADS / 'tables.sql'}'"],
        ):
            self.record(command)
            cpu = self.coverage()
            self.assertGreater(cpu["samples"], 20)
            self.assertLessEqual(cpu["truncated_stacks"], max(1, cpu["samples"] / 100), command)


class Timer(EitherSource, Cpu):
    source = "timer"

    def test_a_static_program_is_all_unsampled(self):
        self.record(burn("spin=200", "static"))
        self.assert_spent("[unsampled]", 200)

    def test_threads_that_could_not_be_sampled_have_no_zeros(self):
        self.record(burn("spin=200 thread=200", "static"))
        threads = self.capture.json()["processes"][0]["threads"]
        self.assertEqual([thread["totals"]["cpu"] for thread in threads], [None, None])
        self.assertIn("CPU time is unsampled", self.capture.ask("diff", self.capture.path))


class Perf(EitherSource, Cpu):
    source = "perf"

    def setUp(self):
        super().setUp()
        if why_no_perf():
            self.skipTest(why_no_perf().strip())

    def test_a_static_program_and_its_children_are_sampled(self):
        for first in [], ["sh", "-c", '"$@"; true', "sh"]:
            self.record([*first, *burn("spin=200 thread=200 child=descend=3", "static")])
            self.assert_spent("_start;...;main;spin", 200)
            self.assert_spent("thread_main;in_thread", 200, "--thread=spinner")
            self.assert_spent("main;descend;...;at_depth", 200)
            report = self.capture.json()
            self.assertEqual(report["processes"][-1]["command"][1:], ["descend=3"])
            self.assertIsNone(report["processes"][-1]["totals"]["allocs"])
            self.assertEqual(self.capture.gaps(), ["static"])

    def test_a_static_child_has_its_arguments_though_the_first_look_finds_none(self):
        self.record(burn("child=incognito " * 3, "static"))
        children = self.capture.json()["processes"][1:]
        self.assertEqual([child["command"][1:] for child in children], [["incognito"]] * 3)

    def test_a_parent_that_works_briefly_between_forks_keeps_its_samples(self):
        self.record(["taskset", "-c", min(os.sched_getaffinity(0)), *burn("between-forks=500")])
        self.assertGreater(self.capture.figure("cpu", "main;between_forks"), 200 * MS)

    def test_the_vdso_of_a_32_bit_program_gets_no_names_from_ours(self):
        self.record([build("programs/narrow.c").path])
        self.assertNotIn("__vdso", str(self.capture.folded("cpu")))
        self.assertIn("linux-gate.so.1+0x", str(self.capture.folded("cpu")))

    def test_a_stack_beyond_the_copy_is_marked(self):
        self.record(burn("descend=1000"))
        self.assert_spent("[truncated];descend;...;at_depth", 200)

    def test_kernel_time_has_frames_or_is_a_figure_of_its_own(self):
        self.record(burn("zeroes=400"))
        if self.coverage()["sees_kernel"]:
            self.assertAlmostEqual(self.coverage()["sampled_in_kernel"] / MS, 400, delta=100)
            self.assert_spent("main;read_zeroes", 400)
        else:
            self.assert_spent("[kernel]", 400)
        self.assert_adds_up()

    def test_page_faults_are_counted_and_sampled(self):
        self.record(burn("pages=100000"), "--event=page-faults")
        # One sample stands for about a thousand of them.
        self.assertAlmostEqual(self.capture.json()["totals"]["page-faults"], 100000, delta=5000)
        self.assertGreater(self.capture.figure("page-faults", "main;touch_pages"), 50000)

    def test_a_hardware_event_is_measured_or_said_to_be_missing(self):
        outcome = self.execute(PROF_RUN, "-o", "run.prof", "-e", "instructions", *burn("spin=200"))
        if self.capture.json()["totals"]["instructions"] is None:
            self.assertRegex(outcome.stderr, r"instructions[^\n]*counter")
        else:
            self.assertGreater(self.capture.figure("instructions", "main;spin"), 10_000_000)
        self.assert_spent("main;spin", 200)

    def overflow_and_move(self, script):
        """Stops the collector between two pauses, and then moves the program to another CPU."""
        cpus = sorted(os.sched_getaffinity(0))
        process = self.start(*self.profiled, "taskset", "-c", cpus[0], *burn(script))
        process.read_line()
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        pids = {Path(f"/proc/{pid}/exe").readlink().name: int(pid) for pid in children}
        stop_process(pids["profd"])
        process.resume()
        process.read_line()
        os.sched_setaffinity(pids["burn"], cpus[-1:])
        os.kill(pids["profd"], signal.SIGCONT)
        return process.finish()

    def test_samples_that_a_stopped_collector_loses_become_unsampled_time(self):
        outcome = self.overflow_and_move("pause spin=500 pause child=spin=200")
        self.assert_ended(outcome, 0, "ok\nok\n")
        self.assertAlmostEqual(self.assert_adds_up() / MS, 700, delta=70)
        self.assertTrue(self.capture.json()["complete"])
        if int(os.uname().release.split(".")[0]) < 6:
            self.skipTest("this kernel tells of a loss only with the next record on its CPU")
        self.assertGreater(self.coverage()["lost_samples"], 400)
        self.assertLess(self.coverage()["lost_samples"], 800)

    def test_a_library_that_is_loaded_while_samples_are_lost_has_its_own_names(self):
        folder = build("programs/burn.c").folder
        # Samples leave a few hundred bytes of the buffer, and its record must not fit there.
        second = shutil.copy(folder / "second.so", self.folder / ("second" * 40))
        self.overflow_and_move(
            f"in_first_plugin={folder}/first.so sleep=100 pause spin=200 load={second} pause "
            f"in_second_plugin={second}"
        )
        self.assert_spent("main;...;in_first_plugin", 150)
        self.assert_spent("main;...;in_second_plugin", 150)

    def test_the_time_of_brief_threads_is_not_put_off_until_the_exit(self):
        self.record(burn("thread=0 " * 5000 + "sleep=3000"), "--heap=off")
        late = self.capture.json("--from", f"{self.capture.json()['duration_ns'] // MS - 1100}ms")
        # What is held back for late samples: 16 periods, and a tick for the one thread.
        self.assertLess(late["totals"]["cpu"] / MS, 26 + 20)

    def test_sixteen_runs_at_once_all_get_their_samples(self):
        captures = [Capture(self.folder / f"{number}.prof") for number in range(16)]
        for limit in {}, {resource.RLIMIT_MEMLOCK: 64 << 10}:
            processes = [
                self.start(
                    *(PROF_RUN, "-q", "-o", capture.path, *burn("pause spin=100")),
                    soft_limits=SOFT_LIMITS | limit,
                )
                for capture in captures
            ]
            for step in "read_line", "resume", "finish":
                for process in processes:
                    getattr(process, step)()
            for self.capture in captures:
                self.assert_spent("main;spin", 100)


class Choice(Cpu):
    source = "auto"

    def test_where_perf_is_refused_the_timer_takes_over_and_the_capture_says_why(self):
        for how in "eperm", "enosys", "kill":
            for wrapper in self.profiled, self.preloaded:
                self.record(burn("spin=200"), wrapper=[*denied(how), *wrapper])
                self.assertEqual(self.coverage()["source"], "timer")
                self.assertIn("seccomp", self.coverage()["problem"])
                self.assert_spent("main;spin", 200)

    def test_insisting_on_perf_fails_before_the_program_starts_and_loses_nothing(self):
        command = *denied("eperm"), *self.profiled[:-1], "--cpu=perf", *steps("")
        self.assert_refused(self.execute(*command), 125, "--cpu=perf.*seccomp")
        self.assertEqual(self.files(), [])
        self.capture.path.write_text("an earlier capture")
        self.assert_refused(self.execute(*command), 125, "seccomp")
        self.assertEqual(self.capture.path.read_text(), "an earlier capture")

    def test_off_gives_null_and_not_zero(self):
        self.record(burn("spin=20"), "--cpu=off")
        report = self.capture.json()
        self.assertEqual(
            (report["totals"]["cpu"], report["coverage"]["cpu_source"]), (None, "none")
        )

    def test_an_event_without_perf_is_null_and_the_rest_is_recorded(self):
        self.record(
            burn("spin=100"), wrapper=[*denied("eperm"), *self.profiled[:-1], "-epage-faults"]
        )
        self.assertIsNone(self.capture.json()["totals"]["page-faults"])
        self.assert_spent("main;spin", 100)
