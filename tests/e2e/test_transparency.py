"""The command has its own status, signals, terminal, pipes and environment."""

import os
import re
import shlex
import signal
import time
from pathlib import Path

from harness import (
    LIBRARY,
    TIMEOUT_S,
    EndToEnd,
    ending,
    in_shell,
    process_state,
    read_until,
    require,
    stop_process,
    wait_for,
)
from program import build, steps

CTRL_C, CTRL_Z = b"\x03", b"\x1a"
SIGNALS = signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGTERM


def converse(terminal, *exchanges):
    for awaited, typed in exchanges:
        read_until(terminal, awaited)
        terminal.write(typed)


class Status(EndToEnd):
    def test_prof_run_exits_with_the_code_of_the_command(self):
        for code in 0, 1, 125, 127, 255:
            self.assert_ended(self.execute(*self.profiled, *steps(f"exit={code}")), code, "")

    def test_prof_run_dies_of_the_signal_that_ended_the_command(self):
        for number in *SIGNALS, signal.SIGKILL, signal.SIGPIPE, signal.SIGABRT:
            self.assert_ended(self.execute(*self.profiled, *steps(f"raise={number}")), -number, "")
            self.assertEqual(self.capture.json()["exit"], ending(-number))

    def test_a_script_with_no_interpreter_line_runs_in_the_shell(self):
        script = self.folder / "script"
        script.write_text('"$@"\nexit 4\n')
        script.chmod(0o755)
        self.assert_ended(self.execute(*self.profiled, script, *steps("keep=8")), 4)
        self.assertEqual(self.capture.figure("allocs", "main;keep"), 8)


class Containers(EndToEnd):
    def test_the_first_process_of_a_container_can_be_profiled(self):
        container = self.unshared("--pid", "--fork", "--net")
        for wrapper in self.profiled, self.preloaded:
            outcome = self.execute(*container, *wrapper, *steps("keep=3 child=keep=40 exit=5"))
            self.assert_ended(outcome, 5)
            self.assertEqual(self.capture.figure("allocs", "main;keep"), 43)
            self.assertEqual((self.capture.json()["exit"], self.capture.gaps()), (ending(5), []))

    def test_prof_run_reaps_the_orphans_of_its_container(self):
        # A zombie still takes signals.
        script = (
            "orphan=$(sleep 0.05 & echo $!); while kill -0 $orphan; do sleep 0.01; done; echo ok"
        )
        container = self.unshared("--pid", "--fork", "--kill-child")
        self.assert_ended(self.execute(*container, *self.profiled, "sh", "-c", script))


class Signals(EndToEnd):
    def assert_next_signals(self, process, screen, expected):
        """prof-run and the command take low signals first, so a high one ends the list."""
        os.kill(process.pid, signal.SIGRTMIN)
        seen = read_until(screen, str(signal.SIGRTMIN.value)).split()[:-1]
        self.assertEqual(list(map(int, seen)), expected)

    def start_listener(self):
        process = self.start(*self.profiled, *build("programs/signals.c").command)
        self.assertEqual(process.read_line(), "ready")
        self.assert_next_signals(process, process.stdout, [])
        return process

    def assert_arrives_once(self, process, screen, number, send):
        # Held back, prof-run cannot hide a second copy behind a first that is still pending.
        stop_process(process.pid)
        send()
        read_until(screen, str(number.value))
        os.kill(process.pid, signal.SIGCONT)
        self.assert_next_signals(process, screen, [])

    def test_a_signal_to_prof_run_reaches_the_command_once(self):
        process = self.start_listener()
        for number in SIGNALS:
            os.kill(process.pid, number)
            self.assert_next_signals(process, process.stdout, [number])

    def test_a_signal_to_the_group_reaches_the_command_once(self):
        process = self.start_listener()
        for number in SIGNALS:
            self.assert_arrives_once(
                process, process.stdout, number, lambda: os.killpg(process.pid, number)
            )

    def test_ctrl_c_reaches_the_command_once(self):
        process, terminal = self.start_on_terminal(
            *self.profiled, *build("programs/signals.c").command
        )
        read_until(terminal, "ready")
        self.assert_next_signals(process, terminal, [])
        self.assert_arrives_once(process, terminal, signal.SIGINT, lambda: terminal.write(CTRL_C))

    def test_ctrl_c_leaves_a_whole_capture(self):
        process, terminal = self.start_on_terminal(*self.profiled, *steps("keep=7 pause"))
        read_until(terminal, "paused")
        terminal.write(CTRL_C)
        self.assertEqual(process.finish().status, -signal.SIGINT)
        self.assertTrue(self.capture.json()["complete"])
        self.assertEqual(self.capture.figure("live-allocs", "keep"), 7)

    def type_into_a_shell(self, command, *exchanges):
        require("bash")
        env = {"PS1": "prompt> ", "HISTFILE": ""}
        terminal = self.start_on_terminal("bash", "--norc", "-i", env=env)[1]
        line = shlex.join(map(str, [*self.profiled, *command]))
        converse(terminal, ("prompt> ", f"{line}\n".encode()), *exchanges)
        return terminal

    def test_ctrl_z_stops_the_job_and_fg_continues_it(self):
        # timeout moves to a process group of its own.
        for wrapper in [], ["timeout", "60"]:
            command = [*wrapper, *steps("keep=2 pause pid pause keep=3 exit=6")]
            terminal = self.type_into_a_shell(command, ("paused\r\n", b"\n"))
            reader = int(read_until(terminal, "paused").split()[0])
            terminal.write(CTRL_Z)
            read_until(terminal, "Stopped")
            # The shell knows only of its own child. A later one may yet take what is typed.
            wait_for(lambda: process_state(reader) == "T", "the reader to stop")
            converse(
                terminal,
                ("prompt> ", b"fg; echo status=$?\n"),
                ("exit=6", b"for the command\n"),
                ("status=6", b"exit\n"),
            )
            self.assertEqual(self.capture.figure("allocs", "keep"), 5)

    def test_a_command_in_a_group_of_its_own_has_the_terminal(self):
        self.type_into_a_shell(
            ["timeout", "60", *steps("pause pause")],
            ("paused", b"a line\n"),
            ("paused", CTRL_C),
            ("prompt> ", b"echo status=$?\n"),
            ("status=130", b"exit\n"),
        )

    def test_a_command_in_a_group_of_its_own_gets_what_the_group_is_sent(self):
        process = self.start(*self.profiled, "timeout", "60", *steps("pause"))
        process.read_line()
        os.killpg(process.pid, signal.SIGTERM)
        self.assertEqual(process.wait(TIMEOUT_S), -signal.SIGTERM)

    def test_a_profiled_shell_can_suspend_itself(self):
        self.type_into_a_shell(
            ["bash", "--norc", "-i"],
            ("prompt> ", b"suspend; exit 7\n"),
            ("Stopped", b"fg; echo status=$?\n"),
            ("status=7", b"exit\n"),
        )

    def test_a_command_that_stops_itself_gives_the_shell_its_prompt_back(self):
        self.type_into_a_shell(
            steps(f"raise={signal.SIGSTOP.value} exit=7"),
            ("Stopped", b"fg; echo status=$?\n"),
            ("status=7", b"exit\n"),
        )

    def test_prof_run_stops_and_goes_on_with_the_command(self):
        process = self.start_listener()
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        command = int(children[0])
        for continued in command, process.pid, -process.pid:
            stop_process(command)
            wait_for(lambda: process_state(process.pid) == "T", "prof-run to stop")
            os.kill(continued, signal.SIGCONT)
            os.kill(process.pid, signal.SIGUSR1)
            read_until(process.stdout, str(signal.SIGUSR1.value))
        stop_process(command)
        os.kill(command, signal.SIGKILL)
        self.assertEqual(process.wait(TIMEOUT_S), -signal.SIGKILL)

    def test_the_run_ends_with_a_command_that_alone_was_continued(self):
        def ends_at_once():
            process = self.start(*self.profiled, *steps(f"pid raise={signal.SIGSTOP.value}"))
            command = int(process.read_line())
            wait_for(lambda: process_state(process.pid) == "T", "prof-run to stop")
            # By now the looks at a stopped command are half a second apart.
            time.sleep(0.55)
            os.kill(command, signal.SIGCONT)
            self.assertEqual(process.finish().status, 0)
            report = self.capture.json()
            return report["duration_ns"] - report["processes"][0]["end_ns"] < 200e6

        # A busy machine can only make a try fail, so one success is enough.
        wait_for(ends_at_once, "a run that is no longer than its command")

    def test_a_stop_is_not_passed_on_after_the_sigcont_that_followed_it(self):
        def arrives_once():
            process = self.start_listener()
            task = Path(f"/proc/{process.pid}/task/{process.pid}")
            children = map(int, (task / "children").read_text().split())
            (witness,) = (p for p in children if "witness" in Path(f"/proc/{p}/comm").read_text())
            # This holds prof-run up for a second, after it has taken a signal.
            stop_process(witness)
            os.killpg(process.pid, signal.SIGTSTP)
            read_until(process.stdout, f"{signal.SIGTSTP.value}\n")
            wait_for(lambda: f"ShdPnd:\t{0:016}" in (task / "status").read_text(), "it to be taken")
            for member in process.pid, witness:
                os.kill(member, signal.SIGCONT)
            os.kill(process.pid, signal.SIGRTMIN)
            following = int(process.read_line())
            os.kill(process.pid, signal.SIGRTMAX)
            process.finish()
            return following == signal.SIGRTMIN

        wait_for(arrives_once, "a try without a second stop")

    def test_signals_that_were_ignored_or_blocked_stay_so(self):
        altered = ["env", "--ignore-signal=HUP,CHLD", "--block-signal=USR1"]
        command = ["grep", "^Sig[BI]", "/proc/self/status"]
        alone = self.execute(*altered, *command).stdout
        self.assertRegex(alone, r"SigIgn:\t\w+0010001\n")
        for wrapper in self.profiled, self.preloaded:
            self.assert_ended(self.execute(*altered, *wrapper, *command), 0, alone)


class Pipes(EndToEnd):
    def test_stdout_ends_when_the_command_closes_it(self):
        for wrapper in self.profiled, self.preloaded:
            process = self.start(*wrapper, *steps("pause close=1 hang"))
            process.resume()
            self.assertEqual(read_until(process.stdout), "paused\n")
            self.assertIsNone(process.poll())
            process.terminate()
            process.finish()

    def test_stdin_breaks_when_the_command_closes_it(self):
        def is_broken():
            try:
                process.stdin.write(b"x")
            except BrokenPipeError:
                return True

        for wrapper in self.profiled, self.preloaded:
            process = self.start(*wrapper, *steps("close=0 hang"))
            wait_for(is_broken, "the pipe to break")
            self.assertIsNone(process.poll())
            process.terminate()
            process.finish()

    def test_the_command_gets_exactly_the_descriptors_that_were_given(self):
        script = 'exec "$@" 7</dev/null <&- 2>&-'
        command = ["ls", "/proc/self/fd"]
        alone = self.execute(*in_shell(script), *command).stdout
        self.assertIn("7", alone.split())
        for wrapper in self.profiled, self.preloaded:
            self.assert_ended(self.execute(*in_shell(script), *wrapper, *command), 0, alone)
            self.assertTrue(self.capture.json()["complete"])


class Environment(EndToEnd):
    def assert_as_given(self, preload):
        command = build("programs/environment.c").command
        # The user's own variables for prof are part of what was given.
        env = {"Z": "", "PROF_QUIET": 1, **preload, "PROF_OUTPUT": "run.prof", "A": "a=b\n'c'"}
        alone = self.execute(*command, env=env)
        self.assertEqual(alone.status, 0)
        libraries = ":".join([str(LIBRARY), *preload.values()])
        for wrapper, changes in (self.profiled, {}), ([], {"LD_PRELOAD": libraries}):
            self.assert_ended(self.execute(*wrapper, *command, env=env | changes), 0, alone.stdout)
            self.assertEqual(self.capture.gaps(), [])
            commands = [process["command"][0] for process in self.capture.json()["processes"]]
            self.assertEqual(commands.count(command[0]), 5)

    def test_the_program_and_its_children_see_what_they_were_given(self):
        self.assert_as_given({})

    def test_a_preload_of_the_user_is_kept(self):
        self.assert_as_given({"LD_PRELOAD": "libm.so.6 libdl.so.2"})

    def test_the_loader_lists_only_the_libraries_of_the_program(self):
        def listed(*command):
            return re.sub(r"0x\w+", "", self.execute(*command).stdout)

        program = steps("")[0]
        loader = re.search(r"/\S+/ld-linux\S+", listed("ldd", program))[0]
        asked = [loader, "--inhibit-cache", "--library-path", ".", "--list", program]
        for command in ["ldd", program], asked, ["env", *asked]:
            alone = listed(*command)
            self.assertIn("libc.so.6", alone)
            self.assertEqual(listed(*self.profiled, *command), alone)
            self.assertEqual(set(self.capture.gaps()) - {"32-bit"}, {"not-run"})
        self.assert_ended(self.execute(*self.profiled, loader, *steps("keep=3")))
        self.assertEqual(self.capture.figure("allocs", "keep"), 3)

    def test_an_empty_preload_is_kept(self):
        self.assert_as_given({"LD_PRELOAD": ""})


class Sandboxes(EndToEnd):
    def assert_recorded(self, arguments, allocs, gaps):
        """The main thread allocates 1 block, a thread 10, a fork child 100 and a program 1,000."""
        command = [*build("programs/sandbox.c").command, *arguments]
        for wrapper in self.profiled, self.preloaded:
            self.assert_ended(self.execute(*wrapper, *command))
            self.assertEqual(self.capture.figure("allocs", "work"), allocs)
            self.assertEqual(set(self.capture.gaps()) - {"no-timer", "unannounced"}, gaps)

    def test_a_filter_that_spares_the_profiler_hides_nothing(self):
        self.assert_recorded(["reboot"], 2111, set())

    def test_programs_are_not_entered_where_that_would_kill_them(self):
        for call in "socket", "remap_file_pages":
            self.assert_recorded([call], 111, {"confined", "shell"})

    def test_threads_and_forks_are_not_entered_where_that_would_kill_them(self):
        for call in "tgkill", "mremap":
            self.assert_recorded([call], 1, {"confined", "shell", "lost-events"})

    def test_the_filter_of_a_vfork_child_is_its_own(self):
        self.assert_recorded(["socket", "vfork"], 2111, {"confined"})

    def test_a_vfork_child_may_forbid_the_call_that_tells_it_from_its_parent(self):
        self.assert_recorded(["getpid", "vfork"], 1, {"confined", "shell", "lost-events"})
