"""The CPU profile beside `perf record`, which also copies stacks but unwinds them afterwards."""

import re
import shlex
from collections import Counter
from pathlib import Path

from measure import Bench, Command, output, seconds

PERF: Command = [*"perf record -q -F 999 --call-graph dwarf,32768 -o perf.data --".split()]
PERF_REPORT = "perf report --stdio -i perf.data"
PROGRAMS = "python", "sqlite", "cc1plus"
TOP = 10


def cpu_overhead(bench: Bench) -> None:
    print(f"{'workload':18}{'native':>9}{'prof-run':>10}{'timer':>10}{'perf':>10}")
    added = {}
    for name in "crunch", *PROGRAMS:
        command = bench.workloads.get(name, ["./crunch"])
        native, ours, timer, peer = bench.best(
            command,
            bench.profiled(command, "--heap=off"),
            bench.profiled(command, "--heap=off", "--cpu=timer"),
            PERF + command,
        )
        ratios = (f"{time / native:9.3f}x" for time in (ours, timer, peer))
        print(f"{name:18}{native:8.2f}s", *ratios, sep="")
        added[name] = (ours / native - 1) * 100
    bench.check("added to a CPU-bound program, with --heap=off", added["crunch"], "%", most=3)


def cpu_report(bench: Bench) -> None:
    for name in PROGRAMS:
        command = bench.workloads[name]
        lines = (
            f"{shlex.join(map(str, bench.profiled(command, '--heap=off')))} && {bench.prof} report",
            f"{shlex.join(map(str, PERF + command))} && {PERF_REPORT}",
        )
        ours, peer = bench.best(["sh", "-c", lines[0]], ["sh", "-c", lines[1]])
        bench.check(f"{name}: perf's time to a report over our {ours:.2f} s", peer / ours, "x", 2)
        size, peer_size = Path("run.prof").stat().st_size, Path("perf.data").stat().st_size
        bench.check(f"{name}: perf's file over our {size / 1e3:.0f} kB", peer_size / size, "x", 100)


def plain_name(symbol: str) -> str:
    """Without what tells the aliases of one function apart."""
    return re.sub(r"[(.@].*|^(__GI)?_+(libc_)?", "", symbol).replace("memmove", "memcpy")


def cpu_agreement(bench: Bench) -> None:
    """Both sample the very same run, often enough that chance moves a share by little."""
    for name in PROGRAMS:
        flat: Command = [*"perf record -q -F 4999 -e cpu-clock:u -o perf.data --".split()]
        seconds(flat + bench.profiled(bench.workloads[name], "--heap=off", "--frequency=5003"))
        theirs: Counter[str] = Counter()
        script = "perf script -i perf.data -F comm,ip,sym".split()
        for comm, _, symbol in (line.split(None, 2) for line in output([*script]).splitlines()):
            if not comm.startswith(("prof", "pool")):
                theirs[plain_name(symbol)] += 1
        ours: Counter[str] = Counter()
        for line in output([bench.build / "tests/oracle/dump_leaves", "run.prof"]).splitlines():
            ours[plain_name(line) or "[unknown]"] += 1
        top = [function for function, _ in theirs.most_common() if function != "[unknown]"][:TOP]
        gap = max(abs(ours[f] / ours.total() - theirs[f] / theirs.total()) for f in top) * 100
        bench.check(f"{name}: widest gap to perf's top ten shares", gap, "pts", most=1.5)


def cpu_unwinding(bench: Bench) -> None:
    ours, peer = map(int, output([bench.build / "tests/oracle/step_unwinder"]).split()[2:])
    bench.check(f"libunwind's time for a stack over our {ours} ns", peer / ours, "x", 2)


SECTIONS = [cpu_overhead, cpu_report, cpu_agreement, cpu_unwinding]
