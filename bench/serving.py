"""One profd with many trees, what a stream adds, and what prof top costs as a run grows old."""

import contextlib
import os
import time
from pathlib import Path

from measure import TIMEOUT_S, Bench, Command, build_workloads, running, status_bytes

TREES, ALLOCS, IDLE_S = 200, 100_000, 5
# Waits are looked at less often once a run is this old.
SETTLE_S = 6


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)


def resident_mib(pid: int) -> float:
    return status_bytes(pid, "RssAnon") / (1 << 20)


def cpu_percent(pid: int, seconds: float) -> float:
    before = cpu_seconds(pid)
    time.sleep(seconds)
    return (cpu_seconds(pid) - before) / seconds * 100


def profd_trees(bench: Bench) -> None:
    build_workloads("await")
    command: Command = [bench.build / "bin/prof-run", "-q", "--socket=trees.sock", "./await"]
    with bench.daemon("trees") as profd, contextlib.ExitStack() as stack:
        pid = profd.pid
        trees = [stack.enter_context(running([*command, str(ALLOCS)])) for _ in range(TREES)]
        started = sum(tree.stdout.readline() == "\n" for tree in trees if tree.stdout)
        bench.check("trees that one profd records at once", started, "", least=TREES)
        time.sleep(SETTLE_S)
        bench.check("its CPU time while they idle", cpu_percent(pid, IDLE_S), "%", most=15)
        descriptors = len(os.listdir(f"/proc/{pid}/fd")) / TREES
        most = 16 + len(os.sched_getaffinity(0))
        bench.check("its descriptors for each tree", descriptors, "", most=most)
        bench.check("its memory for each tree", resident_mib(pid) / TREES, "MiB", most=2)
        with running([bench.prof, "top", "--socket=trees.sock"]) as top:
            time.sleep(2)
            bench.check("prof top on them", cpu_percent(top.pid, 3), "%", most=5)
        for tree in trees:
            if tree.stdin:
                tree.stdin.close()
        for tree in trees:
            tree.wait(TIMEOUT_S)
    reports = [bench.report(path) for path in Path("trees").iterdir()]
    exact = sum(each["complete"] and each["totals"]["allocs"] == ALLOCS for each in reports)
    bench.check("captures that are complete and exact", exact, "", least=TREES)


def stream(bench: Bench) -> None:
    streamed = "--socket=streams.sock", "--transport=stream"
    with bench.daemon("streams"):
        for name in "python", "cc1plus":
            command = bench.workloads[name]
            local, sent = bench.best(bench.profiled(command), bench.profiled(command, *streamed))
            bench.check(f"{name}: time that a stream adds", (sent / local - 1) * 100, "%", most=5)


def top_refresh(bench: Bench) -> None:
    costs = []
    with running(bench.profiled(["./churn", "1", str(10**12)])) as host:
        start = time.monotonic()
        time.sleep(1)
        with running([bench.prof, "top", f"--pid={host.pid}", "--limit=1"]) as top:
            for age_s in 25, 115:
                time.sleep(start + age_s - time.monotonic())
                costs.append((cpu_percent(top.pid, 10) * 10, resident_mib(top.pid)))
    (young_ms, young_mib), (old_ms, old_mib) = costs
    bench.check("a refresh of prof top, 30 s into a run", young_ms, "ms", most=30)
    bench.check("its time at four times that age", old_ms / young_ms, "x", most=1.3)
    bench.check("its memory then", old_mib / young_mib, "x", most=1.3)


SECTIONS = [profd_trees, stream, top_refresh]
