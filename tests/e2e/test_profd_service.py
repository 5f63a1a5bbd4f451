"""profd as a service: what it says of itself, does with finished captures, and puts up with."""

import os
import re
import shutil
import socket

from daemons import NOBODY, WithDaemon
from harness import (
    BUILD,
    PROF,
    PROF_RUN,
    PROFD,
    ROOT,
    TIMEOUT_S,
    in_shell,
    read_until,
    require,
    wait_for,
)
from program import steps

CLIENT = PROF_RUN, "-q", "--socket=prof.sock"
STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ profd: "


class Service(WithDaemon):
    def record(self, script="keep=1"):
        pid = self.execute(*CLIENT, *steps(f"pid {script}")).stdout.split()[0]
        return f"steps.{pid}.prof"

    def stored(self):
        return {path.name for path in (self.folder / "captures").iterdir()}

    def test_status_and_the_log_tell_of_each_tree(self):
        daemon = self.start_daemon()
        self.record()
        read_until(daemon.stderr, "saved ")
        program = self.start(*CLIENT, "--label=a\033b", *steps("pid keep=7 pause"))
        pid = int(program.read_line())
        (tree,) = self.await_live_bytes(700)
        path = f"{self.folder}/captures/steps.{pid}.prof"
        self.assertEqual(
            [tree[key] for key in ("pid", "label", "capture", "processes", "transport")],
            [pid, "a\033b", path, 1, "shm"],
        )
        self.assertEqual((self.status()["saved"], self.status()["pid"]), (1, daemon.pid))
        text = self.execute(PROF, "status", env={"PROF_SOCKET": "prof.sock"}).stdout
        self.assertRegex(text, rf'(?s)saved 1 capture.* {pid} .* 700 B .*{path}, label "a\\x1bb"')
        log = self.stop_daemon(daemon)
        for event in f"recording .*, pid {pid}, into {path}", f"saved {path}", "stopped":
            self.assertRegex(log, f"\n{STAMP}{event}\n")

    def test_status_tells_of_a_pause_and_has_no_zero_for_it(self):
        def state():
            return [(tree["paused"], tree["live_bytes"]) for tree in self.status()["trees"]]

        self.start_daemon()
        for transport in "shm", "stream":
            options = "--paused", f"--transport={transport}"
            program = self.start(*CLIENT, *options, *steps("keep=7 pause keep=2 pause"))
            program.read_line()
            wait_for(lambda: state() == [(True, None)], "a paused tree")
            self.assertIn(", paused", self.execute(PROF, "status", "--socket=prof.sock").stdout)
            self.execute(PROF, "resume", "--pid", program.pid)
            program.resume()
            wait_for(lambda: state() == [(False, 200)], "a resumed tree")
            program.finish("\n")

    def test_status_marks_an_estimate(self):
        self.start_daemon()
        self.start(*CLIENT, "--heap=sampled", "--sample-bytes=1", *steps("keep=7 pause"))
        (tree,) = self.await_live_bytes(700)
        self.assertIs(tree["estimated"], True)
        self.assertIn(" ~700 B ", self.execute(PROF, "status", "--socket=prof.sock").stdout)

    def test_the_command_gets_each_finished_capture_as_one_argument(self):
        folder = self.folder / "a b;$(touch owned)"
        script = 'cp "$2" "$1/"; grep Sig[BI] /proc/self/status >signals; exit 3'
        command = f"sh -c '{script}' sh {self.folder} {{}} unused"
        daemon = self.start_daemon("--dir", folder, "--on-capture", command)
        name = self.record("keep=9")
        self.execute(*CLIENT, "-o", "/dev/null", "true")
        log = self.stop_daemon(daemon)
        self.assertEqual(self.files(), sorted([folder.name, name, "signals"]))
        self.assertEqual((self.folder / name).read_bytes(), (folder / name).read_bytes())
        # glibc's posix_spawn ignores its own signals 32 and 33, and nothing can take that back.
        masks = (self.folder / "signals").read_text().split()[1::2]
        self.assertEqual([int(mask, 16) & ~(3 << 31) for mask in masks], [0, 0])
        self.assertEqual(
            re.findall("warning: .*", log),
            [f"warning: sh failed on {folder / name}: it ended with exit 3"],
        )

    def test_retention_removes_the_oldest_finished_captures_and_nothing_else(self):
        (self.folder / "captures").mkdir()
        others = {"baseline.prof", "notes.1.txt"}
        old = [f"app.{number}.prof" for number in range(4)]
        for age, name in enumerate([*others, *old]):
            (self.folder / "captures" / name).write_bytes(bytes(400_000))
            os.utime(self.folder / "captures" / name, (age, age))
        daemon = self.start_daemon("--retain=1M")
        wait_for(lambda: self.stored() == {*others, *old[2:]}, "the first sweep")
        running = self.start(*CLIENT, *steps("pid pause"))
        being_written = f"steps.{running.read_line()}.prof"
        (self.folder / "captures/big.9.prof").write_bytes(bytes(2 << 20))
        newest = self.record()
        wait_for(lambda: self.stored() == {*others, being_written, newest}, "the next")
        self.assertIn("/big.9.prof, to stay within 1.00 MiB", self.stop_daemon(daemon))

    def test_retention_waits_for_the_command(self):
        os.mkfifo(self.folder / "go")
        upload = """sh -c 'test -e first || { touch first; read line <go; }; cp "$0" .'"""
        daemon = self.start_daemon("--retain=1M", "--on-capture", upload)
        names = self.record(), self.record()
        bulk = self.folder / "captures/bulk.1.prof"
        bulk.write_bytes(bytes(2 << 20))
        (self.folder / "go").write_text("\n")
        self.stop_daemon(daemon)
        self.assertEqual((set(names) - set(self.files()), self.stored()), (set(), {bulk.name}))

    def test_a_capture_outlasts_retention_and_profd_until_the_command_succeeds(self):
        options = "--retain=1M", "--on-capture=cp {} store/"
        daemon = self.start_daemon(*options)
        names = {self.record(), self.record()}
        read_until(daemon.stderr, "cp failed on")
        bulk = self.folder / "captures/bulk.1.prof"
        bulk.write_bytes(bytes(2 << 20))
        self.stop_daemon(daemon)
        self.assertEqual(self.stored(), {bulk.name, *names, *(f".{n}.pending" for n in names)})
        (self.folder / "store").mkdir()
        self.stop_daemon(self.start_daemon(*options))
        self.assertEqual(set(os.listdir(self.folder / "store")), names)
        self.assertEqual(self.stored(), {bulk.name})

    def test_options_that_cannot_work_are_refused(self):
        for option, cause in (
            ("--retain=lots", "--retain must be a size"),
            ("--allow=no-such-user", "no user 'no-such-user'"),
            ("--allow=@no-such-group", "no group"),
            ("--on-capture=no-such-program", "no-such-program"),
            ("--on-capture=echo 'open", "--on-capture"),
            ("--on-capture=cat {} | gzip", "no shell"),
            ("--on-capture=cp {} copies/{}.old", "word of its own"),
        ):
            self.assert_refused(self.execute(PROFD, "--socket=s", "--dir=.", option), 2, cause)

    def test_help_is_plain_ascii_in_the_c_locale(self):
        for command in [PROFD], [PROF, "top"], [PROF, "status"]:
            text = self.execute(*command, "--help", env={"LC_ALL": "C"}).stdout
            self.assertRegex(text, r"\AUsage:\n .* \[OPTION\.\.\.\]")
            self.assertTrue(text.isascii())

    def test_guests_may_stream_and_nothing_else(self):
        if os.geteuid():
            self.skipTest("only root can act as another user")
        self.folder.chmod(0o1777)
        for part in "bin", "lib":
            shutil.copytree(BUILD / part, self.folder / part)
        guest = [*NOBODY, "bin/prof-run", "-q", "--socket=prof.sock"]
        for options in [], ["--allow=daemon,@daemon"]:
            daemon = self.start_daemon(*options)
            self.assert_refused(self.execute(*guest, "--transport=stream", "true"), 125, "--allow")
            self.stop_daemon(daemon)
        for name in "nobody", "@65534":
            daemon = self.start_daemon("--allow", name)
            self.assert_ended(self.execute(*guest, "--transport=stream", "true"), 0, "")
            self.assert_refused(self.execute(*guest, "true"), 125, "--transport=stream")
            asking = self.execute(*NOBODY, "bin/prof", "status", "--socket=prof.sock")
            self.assert_refused(asking, 2, "another user")
            self.stop_daemon(daemon)
        self.assertEqual([capture.json()["complete"] for capture in self.captures()], [True] * 2)

    def test_a_flood_of_silent_clients_and_a_full_log_harm_nobody(self):
        daemon = self.start_daemon(wrapper=in_shell('ulimit -n 256; exec "$@"'))
        with open(f"/proc/{daemon.pid}/fd/2", "wb", buffering=0) as log:
            os.set_blocking(log.fileno(), False)
            log.write(bytes(1 << 20))
        bystander = self.start(*CLIENT, *steps("keep=1 pause child=keep=2"))
        bystander.read_line()
        for _ in range(600):
            peer = self.enterContext(socket.socket(socket.AF_UNIX))
            peer.connect(str(self.folder / "prof.sock"))
            peer.send(b"pr")
        self.record("keep=3")
        self.assert_ended(bystander.finish("\n"), 0, "ok\nok\n")
        found = [(each.figure("allocs", "keep"), each.gaps()) for each in self.captures()]
        self.assertEqual(found, [(3, [])] * 2)
        self.assertRegex(self.stop_daemon(daemon), r"lines left out of this log: \d\d\d")

    def test_short_of_descriptors_it_refuses_new_trees_and_finishes_the_others(self):
        self.start_daemon(wrapper=in_shell('ulimit -n 128; exec "$@"'))
        programs = []
        while True:
            program = self.start(*CLIENT, "--cpu=off", *steps("keep=1 pause child=keep=2"))
            if not program.stdout.read(1):
                break
            programs.append(program)
        self.assert_refused(program.finish(), 125, "short of descriptors")
        for program in programs:
            self.assertEqual(program.finish("\n").status, 0)
        self.assertEqual([each.gaps() for each in self.captures()], [[]] * len(programs))

    def test_a_host_outlives_a_restart_and_its_capture_says_where_recording_ended(self):
        daemon = self.start_daemon()
        program = self.start(*CLIENT, *steps("keep=5 pause churn=300000 child=keep=1 exit=3"))
        self.await_live_bytes(500)
        daemon.kill()
        daemon.finish()
        self.start_daemon()
        outcome = program.finish("\n")
        self.assert_ended(outcome, 3, "paused\nok\n")
        self.assert_one_line(outcome.stderr, "collector was killed")
        (capture,) = self.captures()
        self.assertFalse(capture.json()["complete"])
        self.assertRegex(
            " ".join(capture.ask("report").split()),
            r"INCOMPLETE.* It ends at [\d.]+ m?s, on \d{4}-\S+ \S+ UTC",
        )

    def test_the_installed_unit_starts_a_daemon_that_reports_ready(self):
        require("make")
        prefix = self.folder / "my tools"
        self.execute(
            "make", "-C", ROOT, "--old-file=all", f"BUILD={BUILD}", f"PREFIX={prefix}", "install"
        )
        unit = (prefix / "share/systemd/user/profd.service").read_text()
        command = re.search("^ExecStart=(.*)", unit, re.M)[1].replace("%t", ".").replace("%S", ".")
        name, value = re.search('^Environment="(.*?)=(.*)"', unit, re.M).groups()
        manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.settimeout(TIMEOUT_S)
        manager.bind(str(self.folder / "notify"))
        self.start("sh", "-c", command, env={name: value, "NOTIFY_SOCKET": self.folder / "notify"})
        self.assertEqual(manager.recv(100), b"READY=1")
        self.assertEqual(self.status()["folder"], f"{self.folder}/prof")
