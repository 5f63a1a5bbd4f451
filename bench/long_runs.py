"""Programs that are left running: snapshots, growth without --keep, and a soak with it."""

import contextlib
import json
import os
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measure import WORKLOADS, Bench, Command, output

MIB = 1 << 20
REDIS_KEYS, REDIS_VALUE_BYTES = 500_000, 100
GROWTH_S, SOAK_S = 40, 600
ROUNDS_PER_S = 100
# What turnover.c does in each round.
SCRATCH_PER_ROUND, FORK_EVERY, EXEC_EVERY = 128, 4, 12


@contextlib.contextmanager
def started(command: Command) -> Iterator["subprocess.Popen[str]"]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def report(bench: Bench, path: str) -> Any:
    return json.loads(output([bench.prof, "report", "--json", path]))


def snapshot(bench: Bench, pid: int, path: str) -> float:
    """Returns the seconds that it took."""
    start = time.perf_counter()
    subprocess.run([bench.prof, "snapshot", "-q", "--pid", str(pid), "-o", path], check=True)
    return time.perf_counter() - start


def await_socket(path: str) -> None:
    for _ in range(3000):
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(path) == 0:
                return
        time.sleep(0.01)
    raise TimeoutError(f"nothing listens on {path}")


def redis_snapshot(bench: Bench) -> None:
    client: Command = ["redis-cli", "-s", "redis.sock"]
    server: Command = ["./redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", ""]

    def used_memory() -> int:
        lines = output([*client, "info", "memory"]).split()
        return int(dict(line.partition(":")[::2] for line in lines)["used_memory"])

    with started(bench.profiled([*server, "--enable-debug-command", "local"])) as redis:
        await_socket("redis.sock")
        output([*client, "debug", "populate", str(REDIS_KEYS), "key", str(REDIS_VALUE_BYTES)])
        used = used_memory()
        seconds = snapshot(bench, redis.pid, "redis.prof")
    totals = report(bench, "redis.prof")["totals"]
    live, blocks = totals["live-bytes"], totals["live-allocs"]
    export: Command = [bench.prof, "export", "--format", "folded", "--metric", "live-bytes"]
    stacks = [line.rsplit(" ", 1) for line in output([*export, "redis.prof"]).splitlines()]
    dataset = sum(int(size) for stack, size in stacks if ";debugCommand;" in stack)
    print(f"redis: used_memory {used:,}; the snapshot has {live:,} bytes in {blocks:,} blocks")
    bench.check("redis: live bytes under the command that made them", dataset / live * 100, "%", 95)
    bench.check("redis: used_memory less the live bytes, per block", (used - live) / blocks, "B", 0)
    # jemalloc's classes are 16 bytes apart up to 128, and nearly all blocks are that small.
    bench.check("redis: the same", (used - live) / blocks, "B", most=15)
    bench.check("redis: a snapshot takes", seconds * 1000, "ms", most=1000)


@dataclass
class Reading:
    seconds: float
    own_bytes: int
    descriptors: int
    file_bytes: int


def read_collector(pid: int, seconds: float) -> Reading:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = dict(line.split(":", 1) for line in lines)
    own_bytes = sum(int(status[name].split()[0]) for name in ("RssAnon", "RssShmem")) << 10
    return Reading(
        seconds, own_bytes, len(os.listdir(f"/proc/{pid}/fd")), os.path.getsize("run.prof")
    )


def turn_over(bench: Bench, seconds: int, *options: str) -> tuple[list[Reading], int]:
    """Returns a reading of the collector for each second, and the number of rounds."""
    output(["cc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", WORKLOADS / "turnover.c", "-o", "turn"])
    daemon: Command = [bench.build / "bin" / "profd", "--socket", "prof.sock", "--dir", "."]
    readings: list[Reading] = []
    with started(daemon) as profd:
        await_socket("prof.sock")
        with started(bench.profiled(["./turn"], "--socket", "prof.sock", *options)) as host:
            assert host.stdin and host.stdout
            host.stdout.readline()
            start = time.monotonic()
            while (now := time.monotonic() - start) < seconds:
                readings.append(read_collector(profd.pid, now))
                print(ROUNDS_PER_S, 200, file=host.stdin, flush=True)
                host.stdout.readline()
                if len(readings) % 30 == 0:
                    snapshot(bench, host.pid, "snapshot.prof")
                time.sleep(max(0, start + now + 1 - time.monotonic()))
            host.communicate()
    return readings, len(readings) * ROUNDS_PER_S


def growth_per_hour(bench: Bench) -> None:
    def check(name: str, sizes: list[tuple[float, int]], most: float) -> None:
        slope = statistics.linear_regression(*zip(*sizes[len(sizes) * 3 // 5 :])).slope
        bench.check(f"capture of {name}", slope * 3600 / MIB, "MiB/h", most=most)

    programs: dict[str, tuple[Command, float]] = {
        "a sleeping program": (["sleep", "infinity"], 2),
        "one busy thread": (["sha256sum", "/dev/zero"], 40),
        "one that allocates from 4,096 stacks": (["./churn", "1", str(10**12)], 500),
    }
    for name, (command, most) in programs.items():
        with started(bench.profiled(command)):
            sizes = []
            for second in range(GROWTH_S):
                time.sleep(1)
                sizes.append((float(second), os.path.getsize("run.prof")))
        check(name, sizes, most)
    readings, _ = turn_over(bench, GROWTH_S)
    sizes = [(reading.seconds, reading.file_bytes) for reading in readings]
    check(f"{ROUNDS_PER_S} new threads a second", sizes, 600)


def soak(bench: Bench) -> None:
    readings, rounds = turn_over(bench, SOAK_S, "--keep", "32M")
    fifth = len(readings) // 5
    parts = [readings[i * fifth : (i + 1) * fifth] for i in range(5)]
    memory = [statistics.median(reading.own_bytes for reading in part) / MIB for part in parts]
    descriptors = [statistics.median(reading.descriptors for reading in part) for part in parts]
    highest = max(reading.own_bytes for reading in readings) / MIB
    result = report(bench, "run.prof")
    allocs = {site["function"]: site["totals"]["allocs"] for site in result["sites"]}
    expected = rounds * SCRATCH_PER_ROUND + rounds // EXEC_EVERY
    processes = sum(process["count"] for process in result["processes"])
    print(f"soak: {rounds:,} threads and {rounds // FORK_EVERY:,} processes in {SOAK_S} s")
    print("soak: the collector's MiB in each fifth:", *(f"{size:.1f}" for size in memory))
    print("soak: its descriptors in each fifth:", *descriptors)
    bench.check("soak: memory, last fifth less second", memory[4] - memory[1], "MiB", most=2)
    bench.check("soak: memory at its highest", highest, "MiB", most=200)
    bench.check("soak: descriptors, likewise", descriptors[4] - descriptors[1], "", most=2)
    bench.check("soak: largest file", max(r.file_bytes for r in readings) / MIB, "MiB", most=32)
    bench.check("soak: history dropped", result["history"]["from_ns"] / 1e9, "s", least=1)
    bench.check("soak: events lost", result["coverage"]["lost_events"], "")
    bench.check("soak: allocations miscounted", abs(allocs["scratch"] - expected), "")
    bench.check("soak: processes miscounted", abs(processes - 1 - rounds // FORK_EVERY), "")


SECTIONS = [redis_snapshot, growth_per_hour]
ON_REQUEST = [soak]
