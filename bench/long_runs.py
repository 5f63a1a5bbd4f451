"""Programs that are left running: snapshots, growth without --keep, and a soak with it."""

import os
import statistics
import subprocess
import time
from dataclasses import dataclass

from measure import Bench, Command, build_workloads, listening, output, running, status_bytes

MIB = 1 << 20
REDIS_KEYS, REDIS_VALUE_BYTES = 500_000, 100
GROWTH_S, SOAK_S = 40, 600
ROUNDS_PER_S = 100
# What turnover.c does in each round.
SCRATCH_PER_ROUND, FORK_EVERY, EXEC_EVERY = 128, 4, 12


def snapshot(bench: Bench, pid: int, path: str) -> float:
    """Returns the seconds that it took."""
    start = time.perf_counter()
    subprocess.run([bench.prof, "snapshot", "-q", "--pid", str(pid), "-o", path], check=True)
    return time.perf_counter() - start


def redis_snapshot(bench: Bench) -> None:
    client: Command = ["redis-cli", "-s", "redis.sock"]
    server: Command = ["./redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", ""]

    def used_memory() -> int:
        lines = output([*client, "info", "memory"]).split()
        return int(dict(line.partition(":")[::2] for line in lines)["used_memory"])

    server += ["--enable-debug-command", "local"]
    with listening(bench.profiled(server), "redis.sock") as redis:
        output([*client, "debug", "populate", str(REDIS_KEYS), "key", str(REDIS_VALUE_BYTES)])
        used = used_memory()
        seconds = snapshot(bench, redis.pid, "redis.prof")
    totals = bench.report("redis.prof")["totals"]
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
    own_bytes = status_bytes(pid, "RssAnon") + status_bytes(pid, "RssShmem")
    return Reading(
        seconds, own_bytes, len(os.listdir(f"/proc/{pid}/fd")), os.path.getsize("run.prof")
    )


def turn_over(bench: Bench, seconds: int, *options: str) -> tuple[list[Reading], int]:
    """Returns a reading of the collector for each second, and the number of rounds."""
    build_workloads("turnover")
    readings: list[Reading] = []
    with bench.daemon("prof") as profd:
        with running(bench.profiled(["./turnover"], "--socket", "prof.sock", *options)) as host:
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
        with running(bench.profiled(command)):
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
    result = bench.report()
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
