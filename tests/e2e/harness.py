"""Starts real processes for the end-to-end tests, and reads the captures that they leave."""

import contextlib
import fcntl
import json
import os
import re
import resource
import select
import shutil
import signal
import subprocess
import tempfile
import termios
import time
import unittest
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PROF_BUILD", ROOT / "build")).resolve()
OPTION = r"(?<![\w-])--[a-z][\w-]*"
PROF, PROF_RUN, PROFD = (BUILD / "bin" / name for name in ("prof", "prof-run", "profd"))
LIBRARY = BUILD / "lib" / "libprof.so"

# Only a hang takes this long.
TIMEOUT_S = 30
SOFT_LIMITS = {
    resource.RLIMIT_CORE: 0,
    resource.RLIMIT_DATA: 8 << 30,
    resource.RLIMIT_FSIZE: 1 << 30,
}
ENVIRONMENT = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "TERM": "xterm"}
TEXT = {"encoding": "utf-8", "errors": "surrogateescape"}


@dataclass
class Outcome:
    status: int  # negative for a fatal signal
    stdout: str
    stderr: str
    pid: int


class Process(subprocess.Popen):
    """A command in a session of its own, on pipes or on the slave side of a `terminal`."""

    def __init__(self, argv, cwd=None, env=None, terminal=None, soft_limits=SOFT_LIMITS, **streams):
        def prepare():
            # A suite that runs in the background or under nohup inherits ignored signals.
            for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
                signal.signal(number, signal.SIG_DFL)
            for limit, soft in soft_limits.items():
                hard = resource.getrlimit(limit)[1]
                resource.setrlimit(limit, (soft if hard < 0 else min(soft, hard), hard))
            if terminal:
                fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)

        super().__init__(
            [str(word) for word in argv],
            cwd=cwd,
            env={name: str(value) for name, value in (ENVIRONMENT | (env or {})).items()},
            bufsize=0,
            start_new_session=True,
            preexec_fn=prepare,
            **dict.fromkeys(("stdin", "stdout", "stderr"), terminal or subprocess.PIPE) | streams,
        )

    def read_line(self):
        return read_until(self.stdout, "\n").removesuffix("\n")

    def resume(self):
        """Lets a program go on that has said "paused"."""
        self.stdin.write(b"\n")

    def finish(self, stdin=""):
        """Waits until the command has ended, and all who share its output have closed that."""
        outputs = self.communicate(stdin.encode(), timeout=TIMEOUT_S)
        stdout, stderr = ((output or b"").decode(**TEXT) for output in outputs)
        return Outcome(self.returncode, stdout, stderr, self.pid)

    def __exit__(self, *exception):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        return super().__exit__(*exception)


def run(argv, stdin="", **options):
    with Process(argv, **options) as process:
        return process.finish(stdin)


def read_until(stream, mark=None):
    """Reads no further than `mark`, or else to the end of the stream."""
    seen = b""
    while not (mark and seen.endswith(mark.encode())):
        if not select.select([stream], [], [], TIMEOUT_S)[0]:
            raise AssertionError(f"waited in vain for {mark or 'the end'!r}, after {seen!r}")
        try:
            byte = os.read(stream.fileno(), 1)
        except OSError:  # how a terminal or a socket may end
            byte = b""
        if not byte and mark:
            raise AssertionError(f"the stream ended without {mark!r}, after {seen!r}")
        if not byte:
            break
        seen += byte
    return seen.decode(**TEXT)


def wait_for(condition, what):
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited in vain for {what}")
        time.sleep(0.01)
    return result


def process_state(pid):
    """The letter that ps shows, or None once the process is gone."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def stop_process(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: process_state(pid) == "T", f"process {pid} to stop")


def wait_until_ended(pid):
    wait_for(lambda: process_state(pid) in (None, "Z"), f"process {pid} to end")


def in_shell(script):
    """Goes before a command, which the script has as "$@"."""
    return ["sh", "-c", script, "sh"]


def require(tool):
    if not shutil.which(tool):
        raise unittest.SkipTest(f"{tool} is not installed")


def options_by_command():
    """The long options in the --help of `prof report`, `profd` and each of the others."""
    listed = run([PROF, "--help"]).stdout.split("Commands:\n")[1].split("\n\n")[0]
    commands = [f"prof {name}" for name in re.findall(r"^  (\w+)", listed, flags=re.M)]
    options = {}
    for command in commands + ["prof-run", "profd"]:
        program, *words = command.split()
        usage = run([BUILD / "bin" / program, *words, "--help"]).stdout
        options[command] = set(re.findall(rf"^ +(?:-., )?({OPTION})", usage, flags=re.M))
    return options


def ending(status):
    """The value of `exit` in a report."""
    return {"code": None, "signal": -status} if status < 0 else {"code": status, "signal": None}


def preloaded_endings(status):
    """Only a parent is sure to learn which signal ended a process."""
    return [ending(status)] + [None] * (status < 0)


class Capture:
    def __init__(self, path):
        self.path = Path(path)

    def ask(self, *arguments):
        outcome = run([PROF, *arguments, self.path])
        if outcome.status:
            raise AssertionError(f"prof {' '.join(map(str, arguments))}: {outcome}")
        return outcome.stdout

    def json(self, *options):
        return json.loads(self.ask("report", "--json", *options))

    def wait_for_live_bytes(self, expected):
        """Waits until the collector of a running program has written that much."""

        def is_written():
            # A copy, since a reader may wait for the writer.
            copy = shutil.copy(self.path, self.path.with_suffix(".copy"))
            report = run([PROF, "report", "--json", copy]).stdout
            os.unlink(copy)
            return report and json.loads(report)["totals"]["live-bytes"] == expected

        wait_for(is_written, f"{expected} live bytes in {self.path}")

    def gaps(self):
        return [gap["kind"] for gap in self.json()["coverage"]["gaps"]]

    def folded(self, metric="allocs", *options):
        lines = self.ask("export", "--format", "folded", "--metric", metric, *options).splitlines()
        return [(stack, int(value)) for stack, value in (line.rsplit(" ", 1) for line in lines)]

    def figure(self, metric, frames, *options):
        """Sums the stacks that contain `a;b;c`, where the frame `...` is any run of frames."""
        parts = (
            "(?:[^;]*;)*" if frame == "..." else re.escape(frame) + r"(?:\([^;]*)?;"
            for frame in frames.split(";")
        )
        pattern = re.compile(";" + "".join(parts))
        stacks = self.folded(metric, *options)
        return sum(value for stack, value in stacks if pattern.search(f";{stack};"))


class EndToEnd(unittest.TestCase):
    """Gives each test an empty folder to work in, and ends what the test started."""

    maxDiff = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="prof-test-")))
        self.capture = Capture(self.folder / "run.prof")
        # Each goes before a command. `env` becomes that command, so the pid is the same.
        self.profiled = [PROF_RUN, "-q", "-o", self.capture.path, "--"]
        self.preloaded = self.preloading(LIBRARY)

    def preloading(self, libraries):
        return [
            "env",
            f"LD_PRELOAD={libraries}",
            "PROF_QUIET=1",
            f"PROF_OUTPUT={self.capture.path}",
        ]

    def start(self, *argv, **options):
        return self.enterContext(Process(argv, **{"cwd": self.folder} | options))

    def execute(self, *argv, **options):
        return run(argv, **{"cwd": self.folder} | options)

    def start_on_terminal(self, *argv, **options):
        """Returns the process, and the terminal as its user has it."""
        master, slave = os.openpty()
        terminal = self.enterContext(open(master, "r+b", buffering=0))
        with open(slave, "rb"):
            return self.start(*argv, terminal=slave, **options), terminal

    def unshared(self, *arguments):
        """Goes before a command, to give it new namespaces."""
        require("unshare")
        wrapper = ["unshare", "--map-root-user", *arguments]
        if (outcome := self.execute(*wrapper, "true")).status:
            self.skipTest(outcome.stderr.strip())
        return wrapper

    def files(self):
        return sorted(path.name for path in self.folder.iterdir())

    def assert_ended(self, outcome, status=0, stdout="ok\n"):
        self.assertEqual((outcome.status, outcome.stdout), (status, stdout), outcome.stderr)

    def assert_one_line(self, text, pattern):
        self.assertRegex(text, rf"\A[^\n]*(?:{pattern})[^\n]*\n\Z")

    def assert_refused(self, outcome, status, pattern):
        self.assert_ended(outcome, status, stdout="")
        self.assert_one_line(outcome.stderr, pattern)
