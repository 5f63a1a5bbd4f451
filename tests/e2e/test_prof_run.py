"""prof-run's options, its messages and the file that it writes."""

import os
import stat

from harness import PROF, PROF_RUN, PROFD, TIMEOUT_S, Capture, EndToEnd, in_shell, read_until
from program import build, steps

COLOUR = "\x1b["


class Refusals(EndToEnd):
    def test_a_missing_command_is_127(self):
        self.assert_refused(self.execute(PROF_RUN, "no-such-app"), 127, "no-such-app: .*not found")
        self.assertEqual(self.files(), [])

    def test_a_missing_interpreter_is_127_and_named_as_the_cause(self):
        (self.folder / "script").write_text("#!/no/such/shell\n")
        (self.folder / "script").chmod(0o755)
        self.assert_refused(self.execute(PROF_RUN, "./script"), 127, "script.*interpreter")
        self.assertEqual(self.files(), ["script"])

    def test_a_script_with_windows_line_ends_is_told_so(self):
        (self.folder / "script").write_bytes(b"#!/bin/sh\r\n")
        (self.folder / "script").chmod(0o755)
        self.assert_refused(self.execute(PROF_RUN, "./script"), 127, "script.*carriage return")

    def test_the_habits_of_other_tools_get_a_hint(self):
        self.assert_refused(self.execute(PROF_RUN, "A=1", "true"), 127, "A=1.*before prof-run")
        self.assert_refused(self.execute(PROF, "record", "true"), 2, "`prof-run PROGRAM`")

    def test_a_file_that_is_no_capture_is_not_overwritten(self):
        script = self.folder / "job.sh"
        script.write_text("echo ok\n")
        outcome = self.execute(PROF_RUN, "-o", "job.sh", "sh", "job.sh")
        self.assert_refused(outcome, 125, "job.sh exists and is no capture")
        self.assert_ended(self.execute(*self.preloaded, "PROF_OUTPUT=job.sh", "sh", "job.sh"))
        self.assertEqual(script.read_text(), "echo ok\n")
        script.write_text("")
        for count in 5, 6:
            self.assert_ended(self.execute(PROF_RUN, "-o", "job.sh", *steps(f"keep={count}")))
            self.assertEqual(Capture(script).figure("allocs", "keep"), count)

    def test_a_file_that_cannot_be_run_is_126(self):
        (self.folder / "plain").touch()
        (self.folder / "folder").mkdir()
        for name in "./plain", "./folder":
            self.assert_refused(self.execute(PROF_RUN, name), 126, f"{name}: Permission denied")
        self.assertEqual(self.files(), ["folder", "plain"])

    def test_a_mistake_in_the_options_is_125_and_runs_nothing(self):
        for options, cause in (
            (["--bogus"], "no option --bogus"),
            (["--heap", "most"], "--heap must be exact.*'most'"),
            (["--until=never"], "--until must be command"),
            (["--cpu", "fast"], "--cpu must be auto.*'fast'"),
            (["--frequency", "0"], "--frequency must be a whole number from 1 to 20000"),
            (["--frequency", "99999999999"], "--frequency must be"),
            (["-F", "1.5"], "--frequency must be.*'1.5'"),
            (["--event", "cycles,flops"], "--event takes some of cycles.*'flops'"),
            (["-o", ""], "needs a value"),
            (["-o", "-q"], "'-q' looks like an option"),
            (["-o", "--"], "'--' looks like an option"),
            (["-o", "-"], "/dev/stdout"),
            (["-heap=off"], "write --heap"),
            (["-heep=off"], "no option -heep"),
            (["-output=a.prof"], "write --output"),
            (["--quiet=very"], "--quiet must be"),
            (["--label", "x" * 2000], "label must be shorter"),
            (["--socket", "absent.sock"], "absent.sock.*profd --socket"),
        ):
            with self.subTest(cause):
                self.assert_refused(self.execute(PROF_RUN, *options, *steps("")), 125, cause)
                self.assertEqual(self.files(), [])

    def test_a_mistake_in_a_twin_names_the_variable(self):
        outcome = self.execute(PROF_RUN, *steps(""), env={"PROF_HEAP": "most"})
        self.assert_refused(outcome, 125, "PROF_HEAP must be")

    def test_no_command_is_125(self):
        self.assert_refused(self.execute(PROF_RUN, "-q"), 125, "no command")
        self.assert_refused(self.execute(PROF_RUN, "-o"), 125, "-o needs a value")

    def test_an_unwritable_output_is_refused_before_the_program_starts(self):
        (self.folder / "plain").touch()
        for output in "absent/run.prof", "plain/run.prof", ".":
            outcome = self.execute(PROF_RUN, "-o", output, *steps(""))
            self.assert_refused(outcome, 125, f"cannot write the capture {output}")

    def test_a_capture_survives_a_command_that_is_not_found(self):
        self.execute(*self.profiled, *steps("keep=5"))
        before = self.capture.path.read_bytes()
        self.assertEqual(self.execute(*self.profiled, "no-such-app").status, 127)
        self.assertEqual(self.capture.path.read_bytes(), before)

    def test_a_capture_that_another_run_is_writing_is_refused(self):
        first = self.start(*self.profiled, *steps("keep=5 pause keep=6"))
        first.read_line()
        self.assert_refused(self.execute(*self.profiled, *steps("")), 125, "another run")
        self.assert_ended(first.finish())
        self.assertEqual(self.capture.figure("allocs", "keep"), 11)


class Output(EndToEnd):
    def test_the_default_name_is_the_program_and_its_pid(self):
        pid = self.execute(PROF_RUN, *steps("pid")).stdout.split()[0]
        self.assertEqual(self.files(), [f"steps.{pid}.prof"])

    def test_percent_p_is_the_pid_of_the_command(self):
        pid = self.execute(PROF_RUN, "-o", "a-%p-%%p.prof", *steps("pid")).stdout.split()[0]
        self.assertEqual(self.files(), [f"a-{pid}-%p.prof"])
        report = Capture(self.folder / self.files()[0]).json()
        self.assertEqual(report["processes"][0]["pid"], int(pid))

    def test_only_its_owner_can_read_a_capture(self):
        for is_there_already in False, True:
            if is_there_already:
                self.capture.path.chmod(0o666)
            self.execute(*in_shell('umask 0; exec "$@"'), *self.profiled, *steps(""))
            self.assertEqual(stat.S_IMODE(self.capture.path.stat().st_mode), 0o600)

    def test_a_pipe_whose_reader_has_gone_is_a_failed_write(self):
        reader, writer = os.pipe()
        command = PROF_RUN, "-q", "-o", f"/dev/fd/{writer}", *steps("pause keep=5")
        with open(writer, "wb"), open(reader, "rb"):
            process = self.start(*command, pass_fds=[writer])
            process.read_line()
        outcome = process.finish()
        self.assert_ended(outcome)
        self.assert_one_line(outcome.stderr, "Broken pipe")

    def test_a_longer_file_is_replaced_whole(self):
        self.capture.path.write_bytes(b"x" * 100_000)
        self.execute(*self.profiled, *steps("keep=5"))
        self.assertTrue(self.capture.json()["complete"])


class Options(EndToEnd):
    def each_spelling(self, name, value):
        """Yields prof-run with the option, then with its twin, then LD_PRELOAD with the twin."""
        twin = f"PROF_{name.upper()}={value}"
        yield [*self.profiled[:-1], f"--{name}", value]
        yield ["env", twin, *self.profiled]
        yield [*self.preloaded, twin]

    def test_output_names_the_capture(self):
        for wrapper in self.each_spelling("output", "other.prof"):
            wrapper = [word for word in wrapper if word not in ("-o", self.capture.path)]
            self.assert_ended(self.execute(*wrapper, *steps("")))
            self.assertEqual(self.files(), ["other.prof"])
            (self.folder / "other.prof").unlink()

    def test_label_names_the_run(self):
        for wrapper in self.each_spelling("label", 'test "get" é'):
            self.execute(*wrapper, *steps(""))
            self.assertEqual(self.capture.json()["label"], 'test "get" é')

    def test_heap_off_gives_null_and_not_zero(self):
        for wrapper in self.each_spelling("heap", "off"):
            self.assert_ended(self.execute(*wrapper, *steps("keep=5 child=keep=5")), 0, "ok\nok\n")
            report = self.capture.json()
            self.assertEqual(len(report["processes"]), 2)
            for holder in report, *report["processes"]:
                known = {name for name, value in holder["totals"].items() if value is not None}
                self.assertEqual(known - {"wait", "wall"}, {"cpu", "lock-wait", "lock-hold"})
            export = self.execute(PROF, "export", "--format=folded", "--metric=allocs", "run.prof")
            self.assert_refused(export, 2, "not measured")

    def test_until_all_records_a_child_that_outlives_the_command(self):
        for wrapper in self.each_spelling("until", "all"):
            self.assert_ended(self.execute(*wrapper, *steps("keep=1 orphan sleep-ms=100 keep=20")))
            self.assertEqual(self.capture.figure("allocs", "keep"), 21)
            self.assertEqual(self.capture.gaps(), [])

    def test_by_default_a_child_that_outlives_the_command_is_a_gap(self):
        process = self.start(*self.profiled, *steps("keep=1 orphan pause keep=20"))
        self.assertEqual(process.read_line(), "paused")
        process.wait(TIMEOUT_S)
        self.assert_ended(process.finish())
        self.assertEqual(self.capture.figure("allocs", "keep"), 1)
        self.assertEqual(self.capture.gaps(), ["outlived"])

    def test_an_option_beats_its_twin(self):
        self.execute(*self.profiled[:-1], "--label=option", *steps(""), env={"PROF_LABEL": "twin"})
        self.assertEqual(self.capture.json()["label"], "option")

    def test_a_twin_that_is_overruled_or_not_needed_may_be_wrong(self):
        for option in "--heap=off", "--help":
            outcome = self.execute(*self.profiled[:-1], option, "true", env={"PROF_HEAP": "most"})
            self.assertEqual((outcome.status, outcome.stderr), (0, ""))

    def test_usual_spellings_are_understood(self):
        env = {"PROF_QUIET": "1", "PROF_WAITS": "0", "PROF_HEAP": "No"}
        outcome = self.execute(PROF_RUN, "-o=run.prof", "--quiet=0", *steps(""), env=env)
        self.assertIn("Saved run.prof", outcome.stderr)
        totals = self.capture.json()["totals"]
        self.assertEqual((totals["wait"], totals["allocs"]), (None, None))

    def test_a_stray_tree_variable_is_ignored(self):
        for value in "", "1":
            self.assert_ended(self.execute(*self.preloaded, f"PROF_TREE={value}", *steps("keep=4")))
            self.assertEqual(self.capture.figure("allocs", "keep"), 4)
            self.capture.path.unlink()

    def test_options_after_the_command_are_its_own(self):
        command = ["printf", "%s,", "-q", "--help", "--", "a b", ""]
        outcome = self.execute(*self.profiled[:-1], *command)
        self.assert_ended(outcome, 0, "-q,--help,--,a b,,")
        self.assertEqual(self.capture.json()["command"], command)

    def test_help_has_examples_and_version_is_one_line(self):
        for program in PROF_RUN, PROFD, PROF:
            outcome = self.execute(program, "--help")
            self.assertEqual((outcome.status, outcome.stderr), (0, ""))
            self.assertRegex(outcome.stdout, rf"(?s)Usage:.*Examples:.*{program.name} ")
            version = self.execute(program, "--version").stdout
            self.assertRegex(version, rf"\A{program.name} \d+\.\d+\.\d+\n\Z")
        self.assertEqual(self.files(), [])


class Summary(EndToEnd):
    def test_it_goes_to_stderr_with_the_answer_and_the_next_step(self):
        outcome = self.execute(PROF_RUN, "-o", "run.prof", *steps("churn=1234 keep=3 exit=4"))
        self.assert_ended(outcome, 4, "")
        for fact in "exit 4", "1,237 allocations", r"1,234 .* churn steps\.c:", "300 B in 3 blocks":
            self.assertRegex(outcome.stderr, fact)
        self.assertTrue(outcome.stderr.endswith("prof view run.prof\n"), outcome.stderr)
        self.assertNotIn(COLOUR, outcome.stderr)

    def test_quiet_prints_nothing(self):
        for wrapper in [PROF_RUN, "-q"], [PROF_RUN, "--quiet"], ["env", "PROF_QUIET=1", PROF_RUN]:
            self.assertEqual(self.execute(*wrapper, *steps("keep=1")).stderr, "")

    def test_a_heap_that_was_not_seen_is_explained_and_not_shown_as_zero(self):
        summary = self.execute(PROF_RUN, *build("hosts/first_static.c").command).stderr
        self.assertIn("statically linked", summary)
        self.assertNotRegex(summary, r"\b0 (allocations|B)\b")

    def test_a_terminal_gets_colour_unless_the_user_declines(self):
        for env, is_coloured in ({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False):
            for command in [PROF_RUN, "-o", "run.prof", *steps("keep=9")], [PROF, "report"]:
                with self.subTest(command[0].name, env=env):
                    screen = read_until(self.start_on_terminal(*command, env=env)[1])
                    self.assertIn("900 B in all", screen)
                    self.assertEqual(COLOUR in screen, is_coloured)

    def test_a_stderr_that_nobody_reads_does_not_change_the_status(self):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer, "wb") as stderr:
            self.assert_ended(self.execute(PROF_RUN, *steps("exit=3"), stderr=stderr), 3, "")
