"""Times commands in turn, and holds figures against their targets."""

import contextlib
import errno
import json
import os
import resource
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Command = list[str | Path]

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS = ROOT / "bench" / "workloads"
TIMEOUT_S = 300
LIMITS = {resource.RLIMIT_DATA: 12 << 30, resource.RLIMIT_FSIZE: 8 << 30}
ENVIRONMENT = os.environ | {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0"}
# Added time below this share of the native time cannot be told from noise.
NOISE = 0.02


def seconds(command: Command) -> float:
    words = [str(word) for word in command]
    start = time.perf_counter()
    done = subprocess.run(
        words, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, timeout=TIMEOUT_S
    )
    if done.returncode:
        sys.exit(f"{shlex.join(words)} exited {done.returncode}: {done.stderr[-300:]!r}")
    return time.perf_counter() - start


def output(command: Command) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def peak_memory(command: Command) -> int:
    """In KiB. A child of this process would start with its peak."""
    output(["time", "--format=%M", "--output=memory.txt", *command])
    return int(Path("memory.txt").read_text())


def status_bytes(pid: int, field: str) -> int:
    """A size in /proc/PID/status, such as VmHWM."""
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) << 10


def build_workloads(*names: str) -> None:
    compiler: Command = ["cc", "-O2", "-g", "-pthread", "-D_GNU_SOURCE", "-I", ROOT]
    for name in names:
        output([*compiler, WORKLOADS / f"{name}.c", "-o", name])


@contextlib.contextmanager
def running(command: Command) -> Iterator["subprocess.Popen[str]"]:
    pipe, null = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=null, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def listening(command: Command, path: str) -> Iterator["subprocess.Popen[str]"]:
    """Runs a server, and waits until its Unix socket answers."""
    with running(command) as process, socket.socket(socket.AF_UNIX) as probe:
        while probe.connect_ex(path) in (errno.ENOENT, errno.ECONNREFUSED):
            if process.poll() is not None:
                sys.exit(f"{shlex.join(map(str, command))} exited {process.returncode}")
            time.sleep(0.01)
        probe.close()
        yield process


@dataclass
class Bench:
    """Works in the current folder."""

    build: Path
    runs: int
    missed: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for limit, size in LIMITS.items():
            hard = resource.getrlimit(limit)[1]
            resource.setrlimit(limit, (size if hard < 0 else min(size, hard), hard))
        self.prof = self.build / "bin" / "prof"
        build_workloads("churn", "crunch", "hold")
        # Debian's redis-server package is this link, and a service that nobody has asked for.
        Path("redis-server").symlink_to("/usr/bin/redis-check-rdb")
        output(["c++", "-E", WORKLOADS / "templates.cc", "-o", "t.ii"])
        compiler = output(["c++", "-print-prog-name=cc1plus"]).strip()
        query = '[range(120000) | {id: ., name: "item-\\(.)"}] | group_by(.id % 97) | map(length)'
        self.workloads: dict[str, Command] = {
            "churn": ["./churn", "1", "10000000"],
            "churn-2-threads": ["./churn", "2", "10000000"],
            "python": [sys.executable, WORKLOADS / "objects.py"],
            "sqlite": ["sqlite3", ":memory:", f".read '{WORKLOADS / 'tables.sql'}'"],
            "cc1plus": [compiler, "-quiet", "-fpreprocessed", "-O1", "t.ii", "-o", "/dev/null"],
            "jq": ["jq", "-n", query],
        }

    def profiled(self, command: Command, *options: str) -> Command:
        return [self.build / "bin" / "prof-run", "-q", "-o", "run.prof", *options, "--", *command]

    def daemon(self, name: str) -> contextlib.AbstractContextManager["subprocess.Popen[str]"]:
        """A profd on NAME.sock, which writes to the folder NAME."""
        profd = self.build / "bin" / "profd"
        return listening([profd, f"--socket={name}.sock", f"--dir={name}"], f"{name}.sock")

    def report(self, path: str | Path = "run.prof") -> Any:
        return json.loads(output([self.prof, "report", "--json", path]))

    def best(self, *commands: Command, repeat: int = 1) -> list[float]:
        """The least time of each. They take turns, so that noise meets them all."""
        rounds = [[seconds(command) for command in commands] for _ in range(self.runs * repeat)]
        return [min(times) for times in zip(*rounds)]

    def check(
        self, name: str, value: float, unit: str, least: float | None = None, most: float = 0
    ) -> None:
        is_met = value <= most if least is None else value >= least
        target = f"at most {most:g}" if least is None else f"at least {least:g}"
        print(f"{name:52}{value:9.2f} {unit:5} {target:14}{'' if is_met else 'MISSED'}")
        if not is_met:
            self.missed.append(name)
