"""--pid finds the recording that holds a process, however that was started, for its owner alone."""

import os
import shutil
import signal
from pathlib import Path

from harness import BUILD, PROF, PROFD, EndToEnd, in_shell, read_until, wait_until_ended
from program import steps

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
UNDUMPABLE = "import ctypes; ctypes.CDLL(None).prctl(4, 0); print('paused', flush=True); input()"


class Control(EndToEnd):
    def status(self, pid, *options, prof=(PROF,)):
        return self.execute(*prof, "status", "--pid", pid, *options)

    def assert_found(self, pid, *options, **how):
        outcome = self.status(pid, *options, **how)
        self.assertEqual(outcome.status, 0, outcome.stderr)
        self.assertIn("run.prof", outcome.stdout)

    def start_family(self, *wrapper):
        """Returns the process that was started, the command's pid and its child's."""
        started = self.start(*wrapper, *in_shell('echo $$; "$@"; true'), *steps("pid pause"))
        pids = int(started.read_line()), int(started.read_line())
        started.read_line()
        return started, *pids

    def start_daemon(self):
        daemon = self.start(PROFD, "--socket", "prof.sock", "--dir", "captures")
        read_until(daemon.stderr, "\n")
        return daemon

    def test_any_process_of_a_tree_leads_to_it(self):
        self.start_daemon()
        shared = ["env", "PROF_SOCKET=prof.sock"]
        for wrapper in (
            self.profiled,
            self.preloaded,
            shared + self.profiled,
            shared + self.preloaded,
        ):
            started, command, child = self.start_family(*wrapper)
            for pid in started.pid, command, child:
                self.assert_found(pid)
            if wrapper[:2] == shared:
                self.assert_found(child, "--socket", "prof.sock")
            self.assert_ended(started.finish("\n"))

    def test_a_process_in_a_container_is_found_from_outside(self):
        container = self.unshared("--pid", "--fork", "--net", "--mount-proc")
        started, _, _ = self.start_family(*container, *self.profiled)
        supervisor = Path(f"/proc/{started.pid}/task/{started.pid}/children").read_text()
        self.assert_found(supervisor.strip())

    def test_a_process_that_hides_its_mappings_is_found(self):
        started = self.start(*self.preloaded, "/usr/bin/python3", "-c", UNDUMPABLE)
        started.read_line()
        self.assert_found(started.pid)

    def test_a_run_can_be_asked_the_moment_that_it_is_started(self):
        started = self.start(*self.profiled, *steps("pause"))
        outcome = self.status(started.pid)
        self.assertEqual((outcome.status, outcome.stderr), (0, ""))

    def test_each_wrong_pid_gets_its_own_error(self):
        daemon = self.start_daemon()
        self.assert_refused(self.status(daemon.pid), 2, "it is a collector")
        plain = self.start(*steps("pause"))
        plain.read_line()
        self.assert_refused(self.status(plain.pid), 2, "not being profiled")
        self.assert_refused(self.status(plain.pid, "--socket=prof.sock"), 2, "not recording it")
        self.assert_refused(self.status(plain.pid, "--socket=none"), 2, "cannot reach a profd")
        plain.finish("\n")
        self.assert_refused(self.status(plain.pid), 2, "is not running")
        for text in "0", "-4", "12 13", "nginx":
            self.assert_refused(self.status(text), 2, "takes one process id")

    def test_a_process_that_outlived_its_recording_is_told_apart(self):
        started = self.start(*self.profiled, *steps("orphan pid pause"))
        orphan = int(started.read_line())
        wait_until_ended(started.pid)
        self.assert_refused(self.status(orphan), 2, "recording has ended")
        os.kill(orphan, signal.SIGKILL)

    def test_only_the_owner_and_root_are_served(self):
        if os.geteuid():
            self.skipTest("only root can act as another user")
        self.folder.chmod(0o777)
        for part in "bin", "lib":
            shutil.copytree(BUILD / part, self.folder / part)
        stranger = [*NOBODY, "bin/prof"]
        paused = in_shell("echo paused; read line")
        mine = self.start("bin/prof-run", "-qo", "run.prof", *NOBODY, *paused)
        theirs = self.start(*NOBODY, "bin/prof-run", "-qo", "their-run.prof", *paused)
        mine.read_line(), theirs.read_line()
        command = Path(f"/proc/{mine.pid}/task/{mine.pid}/children").read_text().split()[0]
        for pid in mine.pid, command:
            self.assert_refused(self.status(pid, prof=stranger), 2, "another user")
        self.assert_found(theirs.pid, prof=stranger)
        self.assert_found(theirs.pid)
