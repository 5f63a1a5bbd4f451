"""SIGKILL for the host, and then for its collector, at seeded random moments."""

import contextlib
import ctypes
import json
import os
import random
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import Bench, Command, build_workloads

KILLS = 1000
# Every so many runs last for several of the collector's writes.
LONG_EVERY, LONG_S = 49, 1.3
HANG_S, POLL_S = 30, 0.0002
PR_SET_CHILD_SUBREAPER = 36
# The status of a prof-run that has not started its command.
REFUSED = 125
CAPTURE = Path("killed.prof")
SETTINGS: list[dict[str, str]] = [
    {},
    {"cpu": "timer"},
    {"leaks": "on"},
    {"heap": "sampled"},
    {"keep": "64KiB"},
]
FAULTS = "hangs", "hosts harmed", "captures unreadable"


@contextlib.contextmanager
def adopting_orphans() -> Iterator[None]:
    """So all that a run starts stays among this process's descendants, and nothing else is."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def read_proc(path: str) -> str:
    with contextlib.suppress(OSError):
        return Path("/proc", path).read_text()
    return ""


def descendants(pid: int) -> list[int]:
    """The oldest generation first."""
    children = [int(word) for word in read_proc(f"{pid}/task/{pid}/children").split()]
    return children + [later for child in children for later in descendants(child)]


def find(name: str) -> int | None:
    return next(
        (p for p in descendants(os.getpid()) if read_proc(f"{p}/comm") == f"{name}\n"), None
    )


def socket_files(pid: int) -> list[Path]:
    links = set()
    with contextlib.suppress(OSError):
        links = {os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()}
    rows = (line.split() for line in read_proc("net/unix").splitlines())
    return [Path(row[-1]) for row in rows if f"socket:[{row[6]}]" in links and row[-1][0] == "/"]


def kill(pid: int) -> bool:
    """Returns whether it was still running. A collector cannot remove its socket, so this does."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
        sockets, was_running = socket_files(pid), bool(read_proc(f"{pid}/cmdline"))
        os.kill(pid, signal.SIGKILL)
        for path in sockets:
            path.unlink(missing_ok=True)
        return was_running
    return False


def all_end(first: "subprocess.Popen[bytes]") -> bool:
    deadline = time.monotonic() + HANG_S
    while time.monotonic() < deadline:
        try:
            if first.poll() is None or not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(5 * POLL_S)
        except ChildProcessError:
            return True
    for pid in descendants(os.getpid()):
        print(f"  still there: {read_proc(f'{pid}/stat')[:40]} in {read_proc(f'{pid}/wchan')}")
        kill(pid)
    all_end(first)
    return False


@dataclass
class Run:
    command: Command
    environment: dict[str, str]
    is_preloaded: bool

    def start(self) -> "subprocess.Popen[bytes]":
        CAPTURE.unlink(missing_ok=True)
        with open("stdout.txt", "w") as stdout, open("stderr.txt", "w") as stderr:
            environment = os.environ | self.environment
            return subprocess.Popen(self.command, env=environment, stdout=stdout, stderr=stderr)

    def seconds(self) -> float:
        start = time.perf_counter()
        all_end(self.start())
        return time.perf_counter() - start


def plan(bench: Bench, number: int, rounds: int) -> Run:
    """Each setting, under prof-run and with LD_PRELOAD."""
    settings = SETTINGS[number % len(SETTINGS)] | {"output": str(CAPTURE)}
    command: Command = ["./victim", str(rounds)]
    if number % 2:
        variables = {f"PROF_{name.upper()}": value for name, value in settings.items()}
        return Run(command, variables | {"LD_PRELOAD": f"{bench.build}/lib/libprof.so"}, True)
    options = [f"--{name}={value}" for name, value in settings.items()]
    return Run([bench.build / "bin" / "prof-run", *options, "--", *command], {}, False)


def strike(run: Run, victim: str, delay_s: float) -> tuple["subprocess.Popen[bytes]", bool]:
    first = run.start()
    pid = first.pid if run.is_preloaded and victim == "victim" else None
    while not (pid := pid or find(victim)) and first.poll() is None:
        time.sleep(POLL_S)
    time.sleep(delay_s)
    return first, pid is not None and pid in descendants(os.getpid()) and kill(pid)


def judge_capture(bench: Bench) -> str:
    if not CAPTURE.exists():
        return "no capture yet"
    done = subprocess.run([bench.prof, "report", "--json", CAPTURE], capture_output=True)
    if done.returncode:
        print(" ", done.stderr.decode().strip())
        return "captures unreadable"
    return "complete" if json.loads(done.stdout)["complete"] else "incomplete"


def kill_many(bench: Bench, victim: str, title: str) -> None:
    chance, counts, number = random.Random(1), Counter[str](), 0
    short_s = min(plan(bench, 0, 2).seconds() for _ in range(5))
    lengths = {2: short_s, round(20 * LONG_S / plan(bench, 0, 20).seconds()): LONG_S}
    alone = {n: subprocess.run(["./victim", str(n)], capture_output=True) for n in lengths}
    while counts.total() - counts["hangs"] - counts["hosts harmed"] < KILLS:
        number += 1
        rounds = min(lengths) if number % LONG_EVERY else max(lengths)
        run = plan(bench, number, rounds)
        # Squared, since most happens at the start.
        first, was_hit = strike(run, victim, lengths[rounds] * 1.2 * chance.random() ** 2)
        found = [] if all_end(first) else ["hangs"]
        ending = first.returncode, Path("stdout.txt").read_bytes()
        said = Path("stderr.txt").read_text()
        is_killed = victim == "victim" and ending[0] in (-signal.SIGKILL, 128 + signal.SIGKILL)
        is_refused = not run.is_preloaded and ending == (REFUSED, b"") and "did not answer" in said
        if not (
            is_killed or is_refused or ending == (alone[rounds].returncode, alone[rounds].stdout)
        ):
            found.append("hosts harmed")
        verdict = judge_capture(bench)
        verdict = "not started" if is_refused and verdict not in FAULTS else verdict
        if verdict in FAULTS or was_hit:
            found.append(verdict)
        if set(found) & set(FAULTS):
            print(f"  run {number}, {run}: {found}, {ending}", said[-300:])
        counts.update(found)
    kinds = ", ".join(f"{count} {kind}" for kind, count in counts.items() if kind not in FAULTS)
    print(f"{title} was killed in {KILLS} of {number} runs: {kinds}")
    for fault in FAULTS:
        bench.check(f"{title} killed: {fault}", counts[fault], "")


def kills(bench: Bench) -> None:
    build_workloads("victim")
    with adopting_orphans():
        kill_many(bench, "victim", "the host")
        kill_many(bench, "profd", "the collector")


ON_REQUEST = [kills]
