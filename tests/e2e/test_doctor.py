"""prof doctor, held against what recording really does under the same conditions."""

import os
import pwd
import re
import shutil

from harness import BUILD, PROF, Capture, in_shell, read_until, require
from program import build
from workshop import Workshop


def findings_in(text):
    """By topic: the verdict, then the text and the fixes on one line."""
    found = re.findall(r"^(ok|limited|FAILED) +(.+?)  (.*(?:\n .*)*)", text, flags=re.M)
    return {topic: " ".join([verdict, *rest.split()]) for verdict, topic, rest in found}


class Doctor(Workshop):
    def setUp(self):
        super().setUp()
        # Another user may not be able to reach the build.
        self.folder.chmod(0o777)
        for name in "bin", "lib":
            shutil.copytree(BUILD / name, self.folder / name)

    def examine(self, *arguments, under=(), **options):
        outcome = self.execute(*under, "bin/prof", "doctor", *arguments, **options)
        self.assertEqual((outcome.status, outcome.stderr), (0, ""))
        return findings_in(outcome.stdout)

    def ordinary_user(self):
        if os.geteuid():
            return []
        require("setpriv")
        users = {user.pw_name: user for user in pwd.getpwall()}
        user = users.get("tester") or users["nobody"]
        return ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]

    def try_recording(self, under, *options):
        self.capture.path.unlink(missing_ok=True)
        recorder = "bin/prof-run", "-q", *options, "-o", self.capture.path
        if self.execute(*under, *recorder, build("programs/annotated.cc").path, "100").status:
            return None
        return Capture(self.capture.path)

    def test_verdicts_agree_with_recording(self):
        build("programs/annotated.cc").folder.chmod(0o755)
        for under in [], self.ordinary_user():
            found = self.examine(under=under)
            self.assertRegex(found["recording"], f"^ok .*{self.folder.name}")
            self.assertRegex(
                found["glibc"], "^ok .*" + os.confstr("CS_GNU_LIBC_VERSION").split()[1]
            )
            for source in "perf", "timer":
                capture = self.try_recording(under, f"--cpu={source}")
                has_samples = bool(capture and capture.figure("cpu", "spin"))
                self.assertEqual(found[source].startswith("ok"), has_samples, found[source])

    def test_an_ordinary_user_is_told_how_to_see_the_kernel(self):
        found = self.examine(under=self.ordinary_user())
        with open("/proc/sys/kernel/perf_event_paranoid") as setting:
            if int(setting.read()) != 2 or not found["perf"].startswith("ok"):
                self.skipTest("this needs perf, at kernel.perf_event_paranoid=2")
        self.assertRegex(found["kernel"], "^limited .* sudo sysctl kernel.perf_event_paranoid=1")
        self.assertIn("can sample", found["counters"])

    def test_a_seccomp_filter_is_named_even_if_it_kills(self):
        deny = build("programs/deny_perf.c").path
        if self.execute(deny, "eperm", "true").status:
            self.skipTest("seccomp filters are not available")
        for refusal in "eperm", "enosys", "kill":
            found = self.examine(under=[deny, refusal])
            self.assertRegex(found["perf"], "^limited A seccomp filter.*--cap-add PERFMON")
            self.assertRegex(found["recording"], "^ok")

    def test_the_limit_that_it_asks_for_is_enough(self):
        def examine_at(limit):
            script = f'ulimit -S -l {limit} && exec "$@"'
            return self.examine(under=[*self.ordinary_user(), *in_shell(script)])

        fix = re.search(r"^limited .*fix: ulimit -l (\d+)", examine_at(0).get("locked memory", ""))
        if not fix:
            self.skipTest("perf is refused, needs no locked memory, or needs more than the limit")
        self.assertRegex(examine_at(fix[1])["locked memory"], "^ok")

    def test_a_missing_or_broken_part_is_found(self):
        for part in "lib/libprof.so", "bin/profd":
            path = self.folder / part
            path.unlink()
            self.assertRegex(self.examine()["recording"], f"^FAILED .*{part}.*make install")
            path.write_text("damaged")
            path.chmod(0o755)
            self.assertRegex(self.examine()["recording"], "^FAILED A trial run")
            shutil.copy(BUILD / part, path)

    def test_it_ignores_recording_options_and_leaves_nothing(self):
        before = self.files()
        env = {"PROF_SOCKET": self.folder / "none", "PROF_HEAP": "off", "TMPDIR": self.folder}
        self.assertRegex(self.examine(env=env)["recording"], "^ok")
        self.assertEqual(self.files(), before)

    def test_it_agrees_with_a_run_on_the_environment(self):
        for variable, works in ("PROF_HEAP=exactly", False), (f"TMPDIR={self.folder}/none", True):
            found = self.examine(under=["env", variable])
            self.assertEqual(self.try_recording(["env", variable]) is not None, works)
            self.assertRegex(found["recording"], "^ok")
            self.assertRegex(found.get("options", ""), "^$" if works else "^FAILED PROF_HEAP must")

    def test_a_program_and_its_libraries_are_examined(self):
        self.compile()
        found = self.examine("app")
        self.assertRegex(found["app"], "^ok Names, lines")
        self.assertIn("libc.so.6", found)
        self.compile("-g0", "-static")
        found = self.examine("app")
        self.assertRegex(found["program"], "^limited .*statically linked")
        self.assertRegex(found["app"], "^limited Function names, but no lines.*with -g")

    def test_the_debian_package_is_named(self):
        require("dpkg-query")
        found = self.examine("ls")["ls"]
        if found.startswith("ok"):
            self.skipTest("ls has debug information here")
        self.assertIn("coreutils-dbgsym", found)

    def test_a_capture_is_told_what_symbolize_can_add(self):
        self.compile()
        self.tool("objcopy", "--only-keep-debug", "app", "app.debug")
        self.tool("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")
        hidden = self.move(self.folder / "app.debug", "hidden")
        self.record()
        self.assertRegex(self.examine("run.prof")["app"], "^limited Stripped")
        self.move(hidden, ".")
        found = self.examine("run.prof")
        self.assertIn("here now", found["app"])
        self.assertIn("prof symbolize run.prof", " ".join(found.values()))
        self.prof("symbolize", "run.prof")
        self.assertRegex(self.examine("run.prof")["app"], "^ok")

    def test_misuse_gets_one_line_and_only_a_terminal_gets_colour(self):
        os.mkfifo(self.folder / "fifo")
        for arguments, pattern in (
            (["no-such-thing"], "neither a file nor a command"),
            (["./fifo"], "neither a file nor a command"),
            (["app.cc"], "not a prof capture"),
            (["ls", "ls"], "one program or one capture"),
        ):
            self.assert_refused(self.prof("doctor", *arguments), 2, pattern)
        self.assertIn("Examples:", self.prof("doctor", "--help").stdout)
        self.assertNotIn("\x1b", self.prof("doctor").stdout)
        self.assertIn("\x1b[", read_until(self.start_on_terminal(PROF, "doctor")[1]))
